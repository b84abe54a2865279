"""Upgrade records, as they stand or as they stood."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Upgrade
from collector.objects.version import Version
from collector.reports import Outcome, Period, UpgradeRecord, UpgradeState
from collector.store import load
from dashboard.queries.answers import Page
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import any_of, described, identified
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
    rows = fleet.upgrades(filters).filter(identified(fleet, filters))
    if filters.version:
        rows = rows.filter(any_of(map(_went_to, filters.version)))
    if filters.outcome:
        unfinished = Q(finished_at=None) | (Q(finished_at__gt=fleet.at) if fleet.at else Q())
        ended = Q(outcome__in=filters.outcome) & ~unfinished
        rows = rows.filter(ended | unfinished if Outcome.IN_PROGRESS in filters.outcome else ended)
    about_clusters = Filters(
        cluster_class=filters.cluster_class,
        provider=filters.provider,
        state=filters.state,
        health=filters.health,
        finding=filters.finding,
        cause=filters.cause,
    )
    if condition := described(fleet, about_clusters):
        same = {field: OuterRef(field) for field in ("source", "namespace", "name", "uid")}
        rows = rows.filter(Exists(fleet.clusters(list(fleet.views.values())).filter(condition, **same)))
    return rows


def _went_to(version: Version) -> Q:
    if version.patch is not None:
        return Q(to_order=version.order)
    return Q(to_order__startswith=version.order[: len("000001000034")])


def _rewind(at: datetime, rows: list[Upgrade], records: list[UpgradeRecord]) -> None:
    """Takes out of the records that were then open whatever happened later."""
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
        records[place] = _as_it_stood(records[place], by_cluster[row.source_id, row.namespace, row.name], at)


def _as_it_stood(record: UpgradeRecord, snapshots: list[ClusterSnapshot], at: datetime) -> UpgradeRecord:
    def seconds(spans: Iterable[tuple[datetime, datetime | None]]) -> int:
        lengths = (min(end or at, at) - max(start, record.started_at) for start, end in spans)
        return int(sum((length for length in lengths if length > timedelta()), timedelta()).total_seconds())

    control_plane = record.control_plane_finished_at
    return replace(
        record,
        outcome=Outcome.IN_PROGRESS,
        finished_at=None,
        control_plane_finished_at=control_plane if control_plane and control_plane <= at else None,
        percent=(snapshots[-1].percent or 0) if snapshots else 0,
        held_seconds=seconds((s.valid_from, s.valid_to) for s in snapshots if s.state == UpgradeState.HELD),
        stalled_seconds=seconds(
            (s.valid_from, s.valid_to) for s in snapshots if s.state == UpgradeState.STALLED
        ),
        missed_polls=tuple(Period(p.start, min(p.end, at)) for p in record.missed_polls if p.start < at),
    )
