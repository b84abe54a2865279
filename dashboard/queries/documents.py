"""Fetches packed reports and summaries, and keeps each in the process until a poll changes its source."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from threading import Lock
from typing import Literal, NamedTuple

from cachetools import TTLCache

from collector.models import ClusterDocument
from collector.store.bulk import chunks
from collector.store.columns import check_format
from dashboard.queries.fleet import Fleet

_MOST_BYTES, _KEPT_SECONDS = 4 * 2**20, 60 * 60


class _Document(NamedTuple):
    source: int
    edition: Hashable
    packed: bytes


_kept: TTLCache[Hashable, _Document] = TTLCache(
    _MOST_BYTES, _KEPT_SECONDS, getsizeof=lambda document: len(document.packed)
)
_lock = Lock()


def documents(
    fleet: Fleet, snapshots: Iterable[int], column: Literal["summary", "report"]
) -> Iterator[tuple[int, int, bytes]]:
    """Each snapshot's id, source and document. The ids must come from `fleet`, which applies the scope."""
    # Not by `at`: a new message is written into the current snapshot, which a past view can show too.
    editions = {pk: (view.row.revision, view.row.edition) for pk, view in fleet.views.items()}
    missing = []
    for pk in snapshots:
        with _lock:
            known = _kept.get((pk, column))
        if known and known.edition == editions.get(known.source):
            yield pk, known.source, known.packed
        else:
            missing.append(pk)
    for chunk in chunks(missing):
        rows = ClusterDocument.objects.filter(snapshot__in=chunk)
        for pk, source, stored_format, blob in rows.values_list(
            "snapshot", "snapshot__source", "format", column
        ):
            check_format(stored_format)
            document = _Document(source, editions[source], bytes(blob))
            with _lock, suppress(ValueError):  # Raised for a document that is larger than the whole cache.
                _kept[pk, column] = document
            yield pk, source, document.packed
