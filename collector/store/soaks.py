"""Soaks, from the narrow columns of as few snapshots as they need."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from django.db.models import Case, Q

from collector.models import ClusterSnapshot, Coverage, Source
from collector.models.history import SPANS
from collector.rules.goals.goal import Goal
from collector.rules.goals.observed import Readings
from collector.rules.goals.soak import (
    Condition,
    Hitch,
    Past,
    Soak,
    Stretch,
    Terms,
    condition_of,
    soak_of,
    soaks_of,
)
from collector.store.matching import unindexed
from collector.store.objects import CHUNK
from collector.store.subjects import (
    IDENTITY,
    SUBJECT,
    Identity,
    SubjectCells,
    at_addresses,
    subject_of,
    with_subject,
)

# A few clusters are looked up by address. More are found by time, and then picked out by name.
_FEW, _MOST_NAMED = 10, 3000
_BEGINNING = datetime(1970, 1, 1, tzinfo=UTC)
# The first look goes back this much further than the soak, since the clock may have stood still.
_MARGIN, _LEAST_LOOK = 1.1, timedelta(hours=1)


class _Row(NamedTuple):
    valid_from: datetime
    valid_to: datetime | None
    last_read_at: datetime | None
    judged_again: bool
    pk: int
    condition: Condition


_Histories = dict[Identity, list[_Row]]


def load_soaks(clusters: Iterable[Identity], goal: Goal, terms: Terms, at: datetime) -> dict[Identity, Soak]:
    """`clusters` are judged together, and are values of IDENTITY. They may be of several sources."""
    return soaks_of(_Loader(goal, terms, at).pasts(clusters), terms, at)


class _Loader:
    def __init__(self, goal: Goal, terms: Terms, at: datetime) -> None:
        self.goal, self.terms, self.at = goal, terms, at
        self.condition: Callable[[SubjectCells], Condition] = cache(partial(_condition, goal))

    def pasts(self, clusters: Iterable[Identity]) -> dict[Identity, Past]:
        """Each goes back far enough to tell the cluster's soak."""
        wanted, look = set(clusters), max(self.terms.soak * _MARGIN, _LEAST_LOOK)
        sources = Source.objects.defer("cursors").in_bulk({cluster[0] for cluster in wanted})
        pasts: dict[Identity, Past] = {}
        while wanted := {cluster for cluster in wanted if cluster[0] in sources}:
            starts = {pk: min(self.at, each.observed_at or self.at) - look for pk, each in sources.items()}
            found: dict[Identity, Past] = {}
            for pk, rows in self._rows(wanted, starts).items():
                found |= self._since(sources[pk], rows, starts[pk])
            pasts |= found
            wanted = {key for key, past in found.items() if self._needs_more(past, starts[key[0]])}
            look *= 2
        return pasts

    def _needs_more(self, past: Past, start: datetime) -> bool:
        if past.stretches[0].start > start:
            return False
        if any(each.condition.hitch is Hitch.OFF_GOAL for each in past.stretches):
            return False
        soak = soak_of(past, self.terms, self.at)
        return not (soak.is_served or soak.restarted_by)

    def _since(self, source: Source, rows: _Histories, start: datetime) -> dict[Identity, Past]:
        readings = _readings(source, min(each[0].valid_from for each in rows.values()), self.at)
        whole_since = max(start, source.pruned_before or start)
        new = [each[0] for each in rows.values() if each[0].valid_from > whole_since]
        created = _creation_times(new, readings)
        return {
            key: Past(_stretches(each, readings), readings, created.get(each[0].pk))
            for key, each in rows.items()
        }

    def _rows(self, wanted: Collection[Identity], starts: Mapping[int, datetime]) -> dict[int, _Histories]:
        """By source: each cluster's snapshots since it was last missing, oldest first."""
        # One query serves the sources that were read at about the same time.
        by_day: dict[int, list[Identity]] = defaultdict(list)
        for cluster in wanted:
            by_day[(self.at - starts[cluster[0]]).days].append(cluster)
        found: _Histories = defaultdict(list)
        for clusters in by_day.values():
            for key, row in self._query(clusters, min(starts[cluster[0]] for cluster in clusters)):
                if key in wanted and (row.valid_to is None or row.valid_to > starts[key[0]]):
                    found[key].append(row)
        by_source: dict[int, _Histories] = defaultdict(dict)
        for key, rows in found.items():
            by_source[key[0]][key] = _unbroken(rows)
        return by_source

    def _query(self, clusters: list[Identity], start: datetime) -> Iterator[tuple[Identity, _Row]]:
        """Can give other clusters of the same sources too."""
        snapshots = ClusterSnapshot.objects.filter(_valid_within(start, self.at), _narrowed_to(clusters))
        columns = (*IDENTITY, *_Row._fields[:-1], *SUBJECT)
        own, subject = len(IDENTITY), -len(SUBJECT)
        cells: tuple[Any, ...]
        for cells in with_subject(snapshots, self.goal).values_list(*columns).iterator():
            yield cells[:own], _Row._make((*cells[own:subject], self.condition(cells[subject:])))


def _narrowed_to(clusters: list[Identity]) -> Q | Case:
    if len(clusters) <= _FEW:
        return at_addresses(clusters)
    named = Q(name__in={each[2] for each in clusters}) if len(clusters) <= _MOST_NAMED else Q()
    return unindexed(Q(source__in={each[0] for each in clusters}) & named)


@lru_cache(maxsize=16384)
def _condition(goal: Goal, cells: SubjectCells) -> Condition:
    return condition_of(goal, subject_of(cells))


def _valid_within(start: datetime, end: datetime) -> Q:
    condition = Q(span=None, valid_from__lte=end)
    for span, bound in enumerate(SPANS):
        earliest = start - min(bound, max(start - _BEGINNING, timedelta()))
        condition |= Q(span=span, valid_from__range=(earliest, end), valid_to__gt=start)
    return condition


def _unbroken(rows: list[_Row]) -> list[_Row]:
    rows.sort(key=lambda row: (row.valid_from, row.pk))
    breaks = (n for n in range(len(rows) - 1, 0, -1) if rows[n - 1].valid_to != rows[n].valid_from)
    return rows[next(breaks, 0) :]


def _readings(source: Source, start: datetime, end: datetime) -> Readings:
    """From the last run that began before `start`."""
    runs = Coverage.objects.filter(source=source, complete=True, first_at__lte=end).order_by("first_at", "pk")
    before = runs.filter(first_at__lt=start).values_list("first_at", flat=True).last()
    times = runs.filter(first_at__gte=before or start).values_list("first_at", "last_at")
    return Readings(list(times), source.fresh_for)


def _stretches(rows: list[_Row], readings: Readings) -> list[Stretch]:
    starts = [n for n, row in enumerate(rows) if not n or row.condition != rows[n - 1].condition]
    ends = [*starts[1:], len(rows)]
    return [_stretch(rows[start], rows[end - 1], readings) for start, end in zip(starts, ends, strict=True)]


def _stretch(first: _Row, last: _Row, readings: Readings) -> Stretch:
    first_read = readings.surely_after(first.valid_from) if first.judged_again else first.valid_from
    last_read = (
        (last.last_read_at or readings.surely_before(last.valid_to)) if last.valid_to else readings.latest
    )
    return Stretch(first.condition, first.valid_from, last.valid_to, first_read, last_read)


def _creation_times(firsts: list[_Row], readings: Readings) -> dict[int, datetime]:
    """By first snapshot. To appear is not enough: a source or a namespace may only now be read."""
    created = {row.pk: row.valid_from for row in firsts if row.condition.hitch is Hitch.CREATING}
    absent_at = {row.pk: at for row in firsts if (at := readings.surely_before(row.valid_from))}
    ids = list(absent_at.keys() - created.keys())
    for offset in range(0, len(ids), CHUNK):
        rows = ClusterSnapshot.objects.filter(pk__in=ids[offset : offset + CHUNK])
        for pk, seen_at, oldest in rows.values_list("pk", "valid_from", "oldest_machine_at"):
            if oldest and oldest >= absent_at[pk]:
                created[pk] = min(oldest, seen_at)
    return created
