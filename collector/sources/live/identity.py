"""Notices that a source now reads another management cluster.

A URL or a CA proves nothing alone: both change in a cluster's life, and a proxy can give many clusters the
same ones. A uid survives those changes and a restore of etcd, and never occurs in a second cluster.
"""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from collector.objects.kinds import CAPI, DEFINITIONS, LEGACY, Kind
from collector.sources.live.cursors import Cursor, Identity

WARN_FOR = timedelta(days=30)
_CLUSTER_KINDS = ((CAPI, "Cluster"), (LEGACY, "Cluster"), ("config.openshift.io", "ClusterVersion"))


def identifies(kind: Kind) -> bool:
    return kind == DEFINITIONS or (kind.group, kind.kind) in _CLUSTER_KINDS


def uid_checksum(item: dict[str, Any]) -> int:
    """0 for an object with no uid."""
    with suppress(KeyError, TypeError, AttributeError, UnicodeError):
        return zlib.crc32(item["metadata"]["uid"].encode())
    return 0


def identity_of(server: str, namespaces: Iterable[str], cursors: Iterable[Cursor]) -> Identity:
    clusters: set[int] = set()
    definitions: set[int] = set()
    for cursor in cursors:
        uids = definitions if cursor.target.kind == DEFINITIONS else clusters
        uids.update(filter(None, (cursor.uids or {}).values()))
    return Identity(server, frozenset(namespaces), frozenset(clusters), frozenset(definitions))


def is_another_cluster(before: Identity, now: Identity) -> bool:
    """Takes two signs of three, and no uid in common: each sign alone has an everyday cause."""
    if before.shares_a_uid(now):
        return False
    other_server = before.server != now.server
    other_definitions = bool(before.definitions and now.definitions)
    other_clusters = bool(before.clusters and now.clusters) and before.namespaces == now.namespaces
    return other_server + other_definitions + other_clusters >= 2


def warnings(switched_at: datetime | None) -> list[str]:
    if switched_at is None or datetime.now(UTC) - switched_at > WARN_FOR:
        return []
    return [
        f"Since {switched_at:%Y-%m-%d %H:%M} UTC this source reads another management cluster. Its earlier "
        "history is of other clusters, even where names are the same. If that was not meant, correct the "
        "kubeconfig's context; to keep two fleets apart, give each a source name of its own."
    ]
