"""Upgrade records, as they stand or as they stood."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Upgrade
from collector.reports import Outcome, Period, UpgradeRecord, UpgradeState
from collector.rules.history.timing import seconds_between, with_delays
from collector.store import load
from dashboard.queries.answers import Page
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.ordering import Key, ordering, unless_empty

_SORT_KEYS: dict[str, Key] = {
    "started": F("started_at"),
    "finished": F("finished_at"),
    "from": unless_empty("from_order"),
    "to": unless_empty("to_order"),
}
_NEWEST = {"": "-started", "newest": "-started", "-newest": "started"}


def list_upgrades(fleet: Fleet, filters: Filters) -> Page[UpgradeRecord]:
    matching = _matching(fleet, filters)
    order = ordering(fleet, _NEWEST.get(filters.sort, filters.sort), _SORT_KEYS)
    rows = list(matching.order_by(*order)[filters.window])
    records = [load.upgrade_record(row, fleet.views[row.source_id]) for row in rows]
    if fleet.at is not None:
        _rewind(fleet.at, rows, records)
    return Page(items=tuple(records), total=matching.count())


def _matching(fleet: Fleet, filters: Filters) -> QuerySet[Upgrade]:
    unfinished = Q(finished_at=None) | (Q(finished_at__gt=fleet.at) if fleet.at else Q())
    outcome = Case(
        When(unfinished, then=Value(Outcome.IN_PROGRESS.value)), default="outcome", output_field=TextField()
    )
    rows = fleet.upgrades(filters).alias(outcome_then=outcome).filter(filters.where(Upgrade))
    # A filter that an upgrade record has no column for is asked of the record's cluster.
    if condition := filters.not_for(Upgrade).where(ClusterSnapshot):
        same = {field: OuterRef(field) for field in ("source", "namespace", "name", "uid")}
        rows = rows.filter(Exists(fleet.clusters(list(fleet.views.values())).filter(condition, **same)))
    return rows


def _rewind(at: datetime, rows: list[Upgrade], records: list[UpgradeRecord]) -> None:
    """Removes what happened after `at` from the records of upgrades that were open at that time."""
    later = {place: row for place, row in enumerate(rows) if row.finished_at is None or row.finished_at > at}
    if not later:
        return
    snapshots = ClusterSnapshot.objects.filter(
        Q(valid_to=None) | Q(valid_to__gt=min(row.started_at for row in later.values())),
        source__in={row.source_id for row in later.values()},
        namespace__in={row.namespace for row in later.values()},
        name__in={row.name for row in later.values()},
        valid_from__lte=at,
    )
    by_cluster: dict[tuple[int, str, str], list[ClusterSnapshot]] = defaultdict(list)
    for snapshot in snapshots.order_by("valid_from", "pk"):
        by_cluster[snapshot.source_id, snapshot.namespace, snapshot.name].append(snapshot)
    for place, row in later.items():
        history = by_cluster[row.source_id, row.namespace, row.name]
        records[place] = _as_it_stood(records[place], history, at)


def _as_it_stood(record: UpgradeRecord, snapshots: list[ClusterSnapshot], at: datetime) -> UpgradeRecord:
    def without_delay(state: UpgradeState, total: int) -> int:
        """Report format 1 kept only the totals, so the snapshots must say how much of them lay before."""
        spans = ((s.valid_from, s.valid_to or at) for s in snapshots if s.state == state)
        return min(
            total,
            sum(seconds_between(max(start, record.started_at), min(end, at)) for start, end in spans),
        )

    bare, control_plane = with_delays(record, ()), record.control_plane_finished_at
    then = replace(
        bare,
        outcome=Outcome.IN_PROGRESS,
        finished_at=None,
        control_plane_finished_at=control_plane if control_plane and control_plane <= at else None,
        percent=(snapshots[-1].percent or 0) if snapshots else 0,
        held_seconds=without_delay(UpgradeState.HELD, bare.held_seconds),
        stalled_seconds=without_delay(UpgradeState.STALLED, bare.stalled_seconds),
        missed_polls=tuple(Period(p.start, min(p.end, at)) for p in record.missed_polls if p.start < at),
    )
    return with_delays(then, tuple(replace(d, end=min(d.end, at)) for d in record.delays if d.start <= at))
