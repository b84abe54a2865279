"""How reports become columns and blobs, and back."""

import hashlib
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
from zlib_ng import zlib_ng

from collector.objects.version import parse_version
from collector.reports import (
    REPORT_FORMAT,
    ClassReport,
    ClusterReport,
    Report,
)
from collector.rules import versions
from collector.rules.goals.machines import oldest_machine_at
from collector.rules.goals.verdict import gate_facts_of
from collector.rules.reach import reach_of
from collector.rules.unlisted_nodes import has_uncounted_nodes, unlisted_nodes
from collector.rules.version_totals import release_counts_of

T = TypeVar("T")

Labelled = ClusterReport | ClassReport
MAX_CAUSE_WORDS_LENGTH = 600
_MESSAGE = re.compile(rb'"(?:message|healthReason|problem)":(?:null|"(?:[^"\\]+|\\.)*+")')


class FormatError(Exception):
    pass


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def pack(report: Report) -> bytes:
    return zlib_ng.compress(msgspec.json.encode(report))


def differ_only_in_messages(a: Labelled, b: Labelled) -> bool:
    first, second = (_MESSAGE.sub(b"", msgspec.json.encode(report)) for report in (a, b))
    # A label may be named `message` too.
    return first == second and a.labels == b.labels


def unpack(blob: bytes | memoryview, type_: type[T]) -> T:
    return msgspec.json.decode(zlib_ng.decompress(blob), type=type_)


def check_format(stored: int) -> None:
    if stored > REPORT_FORMAT:
        raise FormatError(
            f"The database holds reports of format {stored}, from a newer capiscope. Upgrade this one."
        )


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def tag(text: str) -> str:
    """What to look for, as a substring, in a column made by `tags`."""
    return f"\n{text.replace(chr(10), ' ')}\n"


def tags(texts: Iterable[str]) -> str:
    """A set of short texts in one column, which both databases can search without a join."""
    return "\n" + "".join(tag(text)[1:] for text in dict.fromkeys(texts))


def split_tags(column: str) -> list[str]:
    return column.split("\n")[1:-1]


def label_tags(labels: dict[str, str]) -> str:
    return tags(f"{key}={value}" for key, value in labels.items())


def split_labels(column: str) -> dict[str, str]:
    return {key: value for key, _, value in (text.partition("=") for text in split_tags(column))}


def order_of(text: str | None) -> str:
    return version.order if (version := parse_version(text)) else ""


def document_of(report: ClusterReport) -> dict[str, Any]:
    """The fields of ClusterDocument that follow from a report."""
    return {"format": REPORT_FORMAT, "report": pack(report), "summary": pack(report.summary())}


def cause_words(report: ClusterReport) -> str:
    """Each word of the causes once, in lower case. The row must stay narrow, so the last may be cut off."""
    waits = [wait for status in (report.upgrade, report.rollout) if status for wait in status.waiting_on]
    drift = report.upgrade.cause
    texts = (
        *(wait.reason for wait in waits),
        *(wait.message for wait in waits[:1]),
        report.health_reason or "",
        drift.message if drift else "",
        *(report.rollout.reasons if report.rollout else ()),
        *(wait.message for wait in waits[1:]),
    )
    return " ".join(dict.fromkeys(" ".join(texts).lower().split()))[:MAX_CAUSE_WORDS_LENGTH]


def cluster_columns(report: ClusterReport, *, open_upgrade: bool) -> dict[str, Any]:
    """The fields of ClusterSnapshot that follow from a report."""
    upgrade, distribution = report.upgrade, report.distribution
    counts = release_counts_of(report.control_plane, report.workers)
    # A version to which Machines are only joining does not run yet.
    releases = [each.release for each in counts if each.running or each.unconfirmed or not each.joining]
    named = filter(None, map(parse_version, (*releases, distribution.version if distribution else None)))
    return {
        "state": upgrade.state,
        "health": report.health,
        "acknowledged": report.acknowledgement is not None,
        "labels": label_tags(report.labels),
        "findings": tags(found.code for found in report.findings),
        "cluster_class": f"{ref.namespace}/{ref.name}" if (ref := report.cluster_class) else "",
        "class_applied": report.class_applied,
        "class_reach": reach_of(report),
        "providers": tags(report.providers),
        "versions": tags(text for version in named for text in (version.release, version.line)),
        "release_counts": as_text(counts),
        "gate_facts": as_text(gate_facts_of(report, open_upgrade=open_upgrade)),
        "oldest_machine_at": oldest_machine_at(report, open_upgrade=open_upgrade),
        "version_order": order_of(versions.lowest(releases)),
        "target_order": order_of(
            upgrade.target_version or (distribution.target_version if distribution else None)
        ),
        "unlisted_nodes": unlisted_nodes(report),
        "has_uncounted_nodes": has_uncounted_nodes(report),
        "rollout": report.rollout.state if report.rollout else "",
        "percent": report.change.percent,
        "cause": next((wait.reason for wait in report.change.waiting_on), ""),
        "cause_words": cause_words(report),
        "last_progress_at": report.change.last_progress_at,
    }
