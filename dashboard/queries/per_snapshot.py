"""Keeps what is made of each cluster's summary in the process, so that only new snapshots are fetched."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

from collector.models import ClusterDocument
from collector.reports import ClusterSummary
from collector.store.bulk import chunks
from collector.store.columns import check_format, unpack
from collector.store.json_arrays import typed_rows
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet

T = TypeVar("T")
# Its id and when it began. A database that was restored gives the same ids to other snapshots.
_Snapshot = tuple[int, str]
# The metrics of one take about 2 kB. A larger fleet is fetched anew each time.
_MOST_CLUSTERS = 20_000

_parts: LRUCache[Hashable, dict[_Snapshot, Any]] = LRUCache(_MOST_CLUSTERS, lambda part: len(part) + 1)
_lock = Lock()


def per_snapshot(fleet: Fleet, question: Hashable, make: Callable[[str, ClusterSummary], T]) -> list[T]:
    """What `make` gives for the source's name and the summary of each counted cluster.

    It must use no message and no finding's date, since those change within a snapshot. `question` must hold
    all else that it depends on.
    """
    sources = fleet.counted(Filters())
    keys = {
        view.id: (question, view.row.revision, view.id, fleet.scope.namespaces_in(view.report.name))
        for view in sources
    }
    with _lock:
        before = {source: _parts.get(key, {}) for source, key in keys.items()}
    parts: dict[int, dict[_Snapshot, T]] = defaultdict(dict)
    new: dict[int, tuple[int, _Snapshot]] = {}
    for source, pk, since in typed_rows(fleet.clusters(sources), source=int, pk=int, valid_from=str):
        if (snapshot := (pk, since)) in before[source]:
            parts[source][snapshot] = before[source][snapshot]
        else:
            new[pk] = source, snapshot
    for ids in chunks(sorted(new)):
        documents = ClusterDocument.objects.filter(snapshot__in=ids)
        for pk, stored_format, summary in documents.values_list("snapshot", "format", "summary"):
            check_format(stored_format)
            source, snapshot = new[pk]
            parts[source][snapshot] = make(fleet.views[source].report.name, unpack(summary, ClusterSummary))
    for source, key in keys.items():
        with _lock, suppress(ValueError):  # Raised for a part that is larger than the whole cache.
            _parts[key] = parts[source]
    return [value for source in keys for value in parts[source].values()]
