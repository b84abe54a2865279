"""Keeps each source's part of a query's result in the process, so that a page reads only what has changed."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
from cachetools import TTLCache
from django.db.models import Count, QuerySet

from collector.store.load import SourceView
from dashboard.queries.fleet import Fleet

T = TypeVar("T")
Rows = Callable[[list[SourceView]], QuerySet[Any]]
# Measured as MessagePack. As Python objects, the parts take about four times as much.
_MOST_BYTES, _KEPT_SECONDS = 24 * 2**20, 60 * 60
_BYTES_PER_ENTRY = 200


class _Part(NamedTuple):
    edition: Hashable
    value: Any


def _size(part: _Part) -> int:
    """An object that MessagePack cannot encode counts as one number."""
    return _BYTES_PER_ENTRY + len(msgspec.msgpack.encode(part.value, enc_hook=id))


_parts: TTLCache[Hashable, _Part] = TTLCache(_MOST_BYTES, _KEPT_SECONDS, getsizeof=_size)
_lock = Lock()


def per_source(
    fleet: Fleet, sources: list[SourceView], question: Hashable, rows: Rows, fold: Callable[[list[Any]], T]
) -> dict[int, T]:
    """By source id: what `fold` makes of the source's rows.

    `rows` gives a `values_list` of some sources that begins with `source`, and `fold` gets the other cells.
    """

    def read(some: list[SourceView]) -> dict[int, T]:
        cells: dict[int, list[Any]] = {view.id: [] for view in some}
        for row in rows(some):
            cells[row[0]].append(row[1:])
        return {pk: fold(own) for pk, own in cells.items()}

    return kept(fleet, sources, (fold.__qualname__, question), read)


def kept(
    fleet: Fleet,
    sources: list[SourceView],
    question: Hashable,
    read: Callable[[list[SourceView]], dict[int, T]],
    *,
    with_polls: bool = False,
) -> dict[int, T]:
    """By source id. `read` is asked only for sources that changed. Requests share the values: change none.

    `question` must hold all that they depend on, but for the reader's scope and the time. `with_polls` is for
    values that each poll changes, even one that finds nothing.
    """
    keys = {
        view.id: (question, fleet.at, view.id, fleet.scope.namespaces_in(view.report.name))
        for view in sources
    }
    with _lock:
        parts = {pk: _parts.get(key) for pk, key in keys.items()}
    editions = {view.id: _edition(fleet, view, with_polls) for view in sources}
    found = {pk: part.value for pk, part in parts.items() if part and part.edition == editions[pk]}
    if changed := [view for view in sources if view.id not in found]:
        for pk, value in read(changed).items():
            found[pk] = value
            _keep(keys[pk], _Part(editions[pk], value))
    return {pk: found[pk] for pk in keys}


def kept_whole(fleet: Fleet, sources: list[SourceView], question: Hashable, read: Callable[[], T]) -> T:
    """For an answer that cannot be split by source. It is kept until any of them changes."""
    editions = tuple((view.id, _edition(fleet, view, with_polls=False)) for view in sources)
    key = question, fleet.at, fleet.scope
    with _lock:
        part = _parts.get(key)
    if part is None or part.edition != editions:
        _keep(key, part := _Part(editions, read()))
    return cast(T, part.value)


def _keep(key: Hashable, part: _Part) -> None:
    with _lock, suppress(ValueError):  # Raised for a part that is larger than the whole cache.
        _parts[key] = part


def count_rows(fleet: Fleet, sources: list[SourceView], question: Hashable, rows: Rows) -> int:
    def counted(some: list[SourceView]) -> QuerySet[Any]:
        counts: QuerySet[Any] = rows(some).values_list("source").annotate(count=Count("*"))
        return counts

    return sum(per_source(fleet, sources, question, counted, _only_count).values())


def _only_count(rows: list[tuple[int]]) -> int:
    return rows[0][0] if rows else 0


def _edition(fleet: Fleet, view: SourceView, with_polls: bool) -> Hashable:
    """Sources are read before their rows, so a part is never older than the edition that it is kept under."""
    row = view.row
    if row.pruned_before and fleet.now < row.pruned_before:
        # Its rows may be being deleted. This value equals no other, so the part is never used again.
        return object()
    if fleet.at:
        return view.revision_at(fleet.at), row.pruned_before
    # A worker's clock can be ahead, and then more of what it stored comes into sight as time passes.
    polls = [min(time, fleet.now) for time in (row.observed_at, row.judged_at) if time and with_polls]
    return row.revision, row.edition, row.pruned_before, *polls
