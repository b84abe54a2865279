"""Records of upgrades and rollouts, as they stand or as they stood."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar, cast

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Rollout, Upgrade
from collector.reports import (
    ChangeRecord,
    Outcome,
    Period,
    RolloutRecord,
    RolloutStatus,
    UpgradeRecord,
    UpgradeState,
)
from collector.rules.history.timing import seconds_between, with_delays
from collector.store import load
from collector.store.columns import split_labels
from dashboard.queries.answers import Page
from dashboard.queries.documents import documents
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, Row
from dashboard.queries.ordering import Key, ordering, unless_empty
from dashboard.queries.record_totals import Records, sum_up

Record = TypeVar("Record", bound=ChangeRecord)
_SORT_KEYS: dict[str, Key] = {
    "started": F("started_at"),
    "finished": F("finished_at"),
    "from": unless_empty("from_order"),
    "to": unless_empty("to_order"),
}
_NEWEST = {"": "-started", "newest": "-started", "-newest": "started"}


def list_upgrades(fleet: Fleet, filters: Filters) -> Page[UpgradeRecord]:
    return _list(fleet, filters, Upgrade.objects.all(), load.upgrade_record)


def list_rollouts(fleet: Fleet, filters: Filters) -> Page[RolloutRecord]:
    return _list(fleet, filters, Rollout.objects.all(), load.rollout_record)


def records_of(
    fleet: Fleet, cluster: ClusterSnapshot
) -> tuple[tuple[UpgradeRecord, ...], tuple[RolloutRecord, ...]]:
    """The newest of each kind. The snapshot must come from a query on `fleet`, which applies the scope."""
    same = Q(**{field: getattr(cluster, field) for field in ("source_id", "namespace", "name", "uid")})
    so_far = same & Q(started_at__lte=fleet.at) if fleet.at else same
    return (
        _in_window(fleet, Filters(), Upgrade.objects.filter(so_far), load.upgrade_record),
        _in_window(fleet, Filters(), Rollout.objects.filter(so_far), load.rollout_record),
    )


def review_upgrades(fleet: Fleet, filters: Filters) -> Records[UpgradeRecord]:
    return _review(fleet, filters, Upgrade.objects.all(), load.upgrade_record)


def review_rollouts(fleet: Fleet, filters: Filters) -> Records[RolloutRecord]:
    return _review(fleet, filters, Rollout.objects.all(), load.rollout_record)


def all_records(fleet: Fleet, table: QuerySet[Row]) -> QuerySet[Any]:
    """With `outcome_then`, the outcome at the fleet's time, as a column."""
    return _matching(fleet, Filters(), table).annotate(outcome_then=F("outcome_then"))


def _review(
    fleet: Fleet, filters: Filters, table: QuerySet[Row], read: Callable[[Row, load.SourceView], Record]
) -> Records[Record]:
    """A page with the totals of the whole selection. Only open records are decoded for the totals."""
    matching, unfinished = _matching(fleet, filters, table), _unfinished(fleet)
    rows = list(matching.filter(unfinished))
    still_open = [read(row, fleet.views[row.source_id]) for row in rows]
    if fleet.at is not None:
        still_open = _with_delays_then(fleet, rows, still_open)
    page = _list(fleet, filters, table, read)
    return Records(
        items=page.items, total=page.total, totals=sum_up(matching.exclude(unfinished), still_open)
    )


def _with_delays_then(fleet: Fleet, rows: list[Row], records: list[Record]) -> list[Record]:
    """Cheaper than `_rewind` for all: only a record that has totals with no delays needs its snapshots."""
    plain, old_rows, old_records = [], [], []
    for row, record in zip(rows, records, strict=True):
        bare = with_delays(record, ())
        if bare.held_seconds or bare.stalled_seconds:
            old_rows.append(row)
            old_records.append(record)
        else:
            plain.append(_as_it_stood(record, [], fleet.now))
    _rewind(fleet, old_rows, old_records)
    return plain + old_records


def _unfinished(fleet: Fleet) -> Q:
    return Q(finished_at=None) | (Q(finished_at__gt=fleet.at) if fleet.at else Q())


def _list(
    fleet: Fleet, filters: Filters, table: QuerySet[Row], read: Callable[[Row, load.SourceView], Record]
) -> Page[Record]:
    matching = _matching(fleet, filters, table)
    return Page(items=_in_window(fleet, filters, matching, read), total=matching.count())


def _in_window(
    fleet: Fleet, filters: Filters, matching: QuerySet[Row], read: Callable[[Row, load.SourceView], Record]
) -> tuple[Record, ...]:
    order = ordering(fleet, _NEWEST.get(filters.sort, filters.sort), _SORT_KEYS)
    rows = list(matching.order_by(*order)[filters.window])
    records = [read(row, fleet.views[row.source_id]) for row in rows]
    if fleet.at is not None:
        _rewind(fleet, rows, records)
    return tuple(replace(r, labels=split_labels(row.labels)) for r, row in zip(records, rows, strict=True))


def _matching(fleet: Fleet, filters: Filters, table: QuerySet[Row]) -> QuerySet[Row]:
    unfinished = _unfinished(fleet)
    outcome = Case(
        When(unfinished, then=Value(Outcome.IN_PROGRESS.value)), default="outcome", output_field=TextField()
    )
    rows = fleet.records(table, filters).alias(outcome_then=outcome).filter(filters.where(table.model))
    # A filter that a record has no column for is asked of the record's cluster.
    if condition := filters.not_for(table.model).where(ClusterSnapshot):
        same = {field: OuterRef(field) for field in ("source", "namespace", "name", "uid")}
        rows = rows.filter(Exists(fleet.clusters(list(fleet.views.values())).filter(condition, **same)))
    return cast("QuerySet[Row]", rows)


def _rewind(fleet: Fleet, rows: list[Row], records: list[Record]) -> None:
    """Removes what happened after the fleet's time from the records that were open at that time."""
    at = fleet.now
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
        record = _as_it_stood(records[place], history, at)
        if isinstance(record, RolloutRecord):
            then = _rollout_in(fleet, history[-1]) if history else None
            record = cast(Record, _with_status(record, then))
        records[place] = record


def _rollout_in(fleet: Fleet, snapshot: ClusterSnapshot) -> RolloutStatus | None:
    ((_, source, packed),) = documents(fleet, [snapshot.pk], "summary")
    return load.cluster_summary(packed, fleet.views[source]).rollout


def _with_status(record: RolloutRecord, status: RolloutStatus | None) -> RolloutRecord:
    """A snapshot's `percent` may be an upgrade's, and no snapshot counts the Machines replaced so far."""
    if status is None:
        return replace(record, percent=0, machines=None)
    return replace(record, percent=status.percent, reasons=status.reasons, machines=None)


def _as_it_stood(record: Record, snapshots: list[ClusterSnapshot], at: datetime) -> Record:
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
