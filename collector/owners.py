"""Whose a cluster is: the labels that say so, and the links to its owners' own tools."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from collector.reports import ClusterBase, Link

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
ADDRESS_PLACEHOLDERS = ("source", "namespace", "name")
LABEL_PLACEHOLDER = "labels."
# A browser follows these as steps in the path, even when they are percent-encoded.
_DOT_SEGMENTS = (".", "..")


def metric_label(key: str) -> str:
    return f"label_{re.sub('[^A-Za-z0-9_]', '_', key)}"


def links_of(cluster: ClusterBase, templates: Iterable[Link]) -> tuple[Link, ...]:
    """Leaves out a link that needs a label which the cluster lacks."""
    values = {name: getattr(cluster, name) for name in ADDRESS_PLACEHOLDERS}
    values |= {LABEL_PLACEHOLDER + key: value for key, value in cluster.labels.items()}
    escaped = {
        name: quote(text, safe="") for name, text in values.items() if text not in ("", *_DOT_SEGMENTS)
    }
    return tuple(
        Link(link.name, PLACEHOLDER.sub(lambda found: escaped[found[1]], link.url))
        for link in templates
        if escaped.keys() >= set(PLACEHOLDER.findall(link.url))
    )
