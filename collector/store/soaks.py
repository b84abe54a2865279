"""Soaks, from the narrow columns of as few snapshots as they need."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from typing import NamedTuple, get_args

from django.db.models import Max, OuterRef, Q, QuerySet, Subquery

from collector.models import ClusterSnapshot, Coverage, Source
from collector.models.history import valid_within
from collector.rules.goals.goal import Goal
from collector.rules.goals.observed import Readings
from collector.rules.goals.soak import (
    Condition,
    Hitch,
    Past,
    Soak,
    SoFar,
    Stretch,
    Terms,
    condition_of,
    soak_so_far,
    soaks_at,
    soaks_so_far,
)
from collector.store.bulk import CHUNK
from collector.store.json_arrays import ADDRESS, AtAddresses, Line, typed_rows
from collector.store.matching import row_in, unindexed
from collector.store.subjects import (
    IDENTITY,
    SUBJECT,
    Identity,
    SubjectCells,
    subject_of,
    with_subject,
)

# Up to this many clusters are looked up one by one. More are found by time.
_MOST_SEEKS = 600
# The first look goes back this much further than the soak, since the clock may have stood still.
_MARGIN, _LEAST_LOOK = 1.1, timedelta(hours=1)


class _Row(NamedTuple):
    valid_from: datetime
    valid_to: datetime | None
    last_read_at: datetime | None
    judged_again: bool
    pk: int
    condition: Condition


_COLUMNS = {
    **dict(zip(IDENTITY, (int, str, str, str), strict=True)),
    **{name: _Row.__annotations__[name] for name in _Row._fields[:-1]},
    **dict(zip(SUBJECT, get_args(SubjectCells), strict=True)),
    "gate_facts": Line,
}
_Histories = dict[Identity, list[_Row]]
_Runs = list[tuple[datetime, datetime]]


def load_soaks(clusters: Iterable[Identity], goal: Goal, terms: Terms, at: datetime) -> dict[Identity, Soak]:
    """`clusters` are judged together, and are values of IDENTITY. They may be of several sources."""
    return soaks_at(load_so_far(clusters, goal, terms, at), at)


def load_so_far(
    clusters: Iterable[Identity], goal: Goal, terms: Terms, at: datetime
) -> dict[Identity, SoFar]:
    return soaks_so_far(_Loader(goal, terms, at).pasts(clusters), terms, at)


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
            histories = self._rows(wanted, starts)
            runs = _runs(histories, self.at)
            for pk, rows in histories.items():
                found |= _since(sources[pk], rows, runs[pk], starts[pk])
            pasts |= found
            wanted = {key for key, past in found.items() if self._needs_more(past, starts[key[0]])}
            look *= 2
        return pasts

    def _needs_more(self, past: Past, start: datetime) -> bool:
        if past.stretches[0].start > start:
            return False
        if any(each.condition.hitch is Hitch.OFF_GOAL for each in past.stretches):
            return False
        soak = soak_so_far(past, self.terms, self.at).soak
        return not (soak.is_served or soak.restarted_by)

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
        """Can give earlier clusters of the same name too."""
        snapshots = _snapshots(clusters, start, self.at)
        own, subject = len(IDENTITY), -len(SUBJECT)
        for cells in typed_rows(with_subject(snapshots, self.goal), **_COLUMNS):
            yield cells[:own], _Row._make((*cells[own:subject], self.condition(cells[subject:])))


def _snapshots(clusters: list[Identity], start: datetime, end: datetime) -> QuerySet[ClusterSnapshot]:
    """At least those of these clusters that were valid in that period."""
    if len(clusters) > _MOST_SEEKS:
        return ClusterSnapshot.objects.filter(unindexed(Q(AtAddresses(clusters))), valid_within(start, end))
    own = ClusterSnapshot.objects.filter(AtAddresses(clusters))
    # The index on addresses has `valid_from`, so older snapshots are passed over without being opened.
    before = own.filter(valid_from__lte=start).values(*ADDRESS).annotate(latest=Max("valid_from"))
    at_start = ClusterSnapshot.objects.filter(row_in((*ADDRESS, "valid_from"), before))
    later = own.filter(valid_from__gt=start, valid_from__lte=end)
    # For an OR of the two, PostgreSQL would read the whole table.
    return ClusterSnapshot.objects.filter(pk__in=at_start.values("pk").union(later.values("pk"), all=True))


@lru_cache(maxsize=16384)
def _condition(goal: Goal, cells: SubjectCells) -> Condition:
    return condition_of(goal, subject_of(cells))


def _unbroken(rows: list[_Row]) -> list[_Row]:
    rows.sort(key=lambda row: (row.valid_from, row.pk))
    breaks = (n for n in range(len(rows) - 1, 0, -1) if rows[n - 1].valid_to != rows[n].valid_from)
    return rows[next(breaks, 0) :]


def _runs(histories: Mapping[int, _Histories], end: datetime) -> dict[int, _Runs]:
    """By source: its runs of whole readings, from the last one that began before any of the snapshots."""
    start = min((rows[0].valid_from for own in histories.values() for rows in own.values()), default=end)
    runs = Coverage.objects.filter(complete=True, first_at__lte=end)
    earlier = runs.filter(source=OuterRef("pk"), first_at__lt=start).order_by("-first_at", "-pk")
    before = Source.objects.filter(pk__in=histories).values(run=Subquery(earlier.values("pk")[:1]))
    found: dict[int, _Runs] = defaultdict(list)
    for some in (runs.filter(pk__in=before), runs.filter(source__in=histories, first_at__gte=start)):
        for source, first, last in typed_rows(some, source=int, first_at=datetime, last_at=datetime):
            found[source].append((first, last))
    return found


def _since(source: Source, rows: _Histories, runs: _Runs, start: datetime) -> dict[Identity, Past]:
    readings = Readings(sorted(runs), source.fresh_for)
    whole_since = max(start, source.pruned_before or start)
    new = [each[0] for each in rows.values() if each[0].valid_from > whole_since]
    created = _creation_times(new, readings)
    return {
        key: Past(_stretches(each, readings), readings, created.get(each[0].pk)) for key, each in rows.items()
    }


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
