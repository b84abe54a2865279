"""The feed of events, a page at a time.

No index can serve a label selector or a search, so one request examines at most MOST_EXAMINED events. If
that leaves the page short, `next` goes on from where the search stopped, as a Kubernetes list does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import In
from django.http import QueryDict
from django.urls import reverse

from collector.events import EventKind, EventType
from collector.models import ClusterSnapshot, Event, Source
from collector.store.columns import split_labels
from collector.store.events import report_of
from collector.store.json_arrays import ADDRESS
from collector.store.machines import CLUSTER_ADDRESS
from collector.store.matching import unindexed
from collector.times import exact_stamp
from dashboard.queries.addresses import Address, pages_of
from dashboard.queries.answers import Events, FleetEvent
from dashboard.queries.event_parameters import (
    AFTER,
    BEFORE,
    MAX_ID,
    OWN_CONDITIONS,
    SINCE,
    TYPE,
    UNTIL,
    Cursor,
)
from dashboard.queries.filters import DEFAULT_LIMIT, Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import NAME, NAMESPACE, SOURCE
from dashboard.queries.sources import missing_sources

MOST_EXAMINED, ROWS_IN_MEMORY = 10_000, 2000
# Each value of an indexed filter costs a query.
MOST_INDEXED_VALUES = 8
_COLUMNS = [field.name for field in Event._meta.fields]
_WITHOUT_DETAIL = {
    EventType.SOURCE_FAILED: "The source could not be read.",
    EventType.SOURCE_RECOVERED: "The source can be read again.",
}


class _Found(NamedTuple):
    rows: list[Event]
    # The last event that was examined, if there are more to examine.
    last: Cursor | None


def list_events(fleet: Fleet, filters: Filters) -> Events:
    size = filters.limit or DEFAULT_LIMIT
    rows, last = _page(fleet, filters, size)
    since, until = _period(fleet, filters)
    cuts = [view.pruned_before for view in fleet.named(filters) if view.pruned_before]
    return Events(
        items=tuple(_item(fleet, row) for row in rows),
        next=last and (f"before={last}" if filters[AFTER] is None else f"after={last.id}"),
        since=since,
        until=until,
        searched_to=last.at if last and len(rows) < size else None,
        pruned_before=max(cuts, default=None),
        missing_sources=missing_sources(fleet, filters),
    )


def with_next(answer: Events, path: str, query: QueryDict) -> Events:
    """Makes a URL of `next`. An age becomes a time, so that the period does not slide between pages."""
    if answer.next is None:
        return answer
    following = query.copy()
    name, _, place = answer.next.partition("=")
    following[name] = place
    for bound, time in ((SINCE, answer.since), (UNTIL, answer.until)):
        if time:
            following[bound.name] = exact_stamp(time)
    return msgspec.structs.replace(answer, next=f"{path}?{following.urlencode(safe=':/,')}")


def event_chunks(fleet: Fleet, filters: Filters) -> Iterator[list[FleetEvent]]:
    """Every match, in at least one chunk."""
    while True:
        rows, last = _page(fleet, filters, ROWS_IN_MEMORY)
        yield [_item(fleet, row) for row in rows]
        if last is None:
            return
        place: dict[Any, Any] = {BEFORE: last} if filters[AFTER] is None else {AFTER: last.id}
        filters = replace(filters, given={**filters.given, **place})


def events_of(fleet: Fleet, cluster: ClusterSnapshot, most: int) -> list[FleetEvent]:
    """Newest first. The snapshot must come from a query on `fleet`, which applies the scope."""
    same = {field: getattr(cluster, field) for field in ("source_id", "namespace", "uid")}
    # SQLite would as soon go through all the events of the source.
    rows = Event.objects.filter(unindexed(Q(kind=EventKind.CLUSTER, **same)), name=cluster.name)
    rows = rows.filter(at__lte=fleet.at) if fleet.at else rows
    found = list(rows.order_by("-at", "-pk")[:most])
    for row in found:
        row.source = fleet.views[cluster.source_id].row
    return [_item(fleet, row) for row in found]


def _page(fleet: Fleet, filters: Filters, size: int) -> _Found:
    examined, last = _by_time(fleet, filters) if filters[AFTER] is None else _by_id(filters[AFTER] or 0)
    matching = examined.filter(unindexed(_condition(fleet, filters)))
    found = _with_source(Event.objects.filter(pk__in=matching.values("pk")[: size + 1]))
    if filters[AFTER] is None:
        rows = sorted(found, key=_place, reverse=True)
    else:
        rows = sorted(found, key=lambda row: row.pk)
    return _Found(rows[:size], _place(rows[size - 1]) if rows[size:] else last)


def _with_source(rows: QuerySet[Event]) -> QuerySet[Event]:
    """Of the source only its name, since the rest is large."""
    return rows.select_related("source").only(*_COLUMNS, "source__name")


def _place(row: Event) -> Cursor:
    return Cursor(row.at, row.pk)


def _by_id(after: int) -> tuple[QuerySet[Event], Cursor | None]:
    rows = Event.objects.filter(pk__gt=after).order_by("pk")
    last = _last_of(rows, MOST_EXAMINED)
    return (rows.filter(pk__lte=last.id) if last else rows), last


def _by_time(fleet: Fleet, filters: Filters) -> tuple[QuerySet[Event], Cursor | None]:
    """Ids are not in the order of time: an ingested dump can be older than the last poll."""
    rows = Event.objects.filter(_in_period(fleet, filters)).order_by("-at", "-pk")
    column, values = _indexed_filter(fleet, filters)
    runs = [rows.filter(**{column: value}) for value in values] or [rows]
    last = max(filter(None, (_last_of(run, MOST_EXAMINED // len(runs) or 1) for run in runs)), default=None)
    if values:
        rows = rows.filter(**{f"{column}__in": values})
    if last:
        rows = rows.filter(unindexed(Q(at__gt=last.at) | Q(pk__gte=last.id)), at__gte=last.at)
    return rows, last


def _last_of(rows: QuerySet[Event], count: int) -> Cursor | None:
    """Where the first `count` rows end. None if they are all."""
    edge = list(rows.values_list("at", "pk")[count - 1 : count + 1])
    return Cursor(*edge[0]) if edge[1:] else None


def _indexed_filter(fleet: Fleet, filters: Filters) -> tuple[str, Sequence[object]]:
    """The column whose index is likely to narrow the search most, and the values that a match can have."""
    granted = {grant.namespace for grant in fleet.scope.grants}
    named = [view.id for view in fleet.named(filters)] if filters[SOURCE] or fleet.scope.is_limited else []
    candidates: dict[str, Sequence[object]] = {
        "name": filters[NAME],
        # A source's events have no namespace.
        "namespace": filters[NAMESPACE] or (() if None in granted else ("", *granted)),
        "type": filters[TYPE],
        "source": named,
    }
    usable = (each for each in candidates.items() if 0 < len(each[1]) <= MOST_INDEXED_VALUES)
    return next(usable, ("", ()))


def _condition(fleet: Fleet, filters: Filters) -> Q:
    condition = fleet.visible_events() & _in_period(fleet, filters)
    if filters[SOURCE]:
        condition &= Q(source__in=Source.objects.filter(name__in=filters[SOURCE]))
    condition &= Q(*(met(filters[each]) for each, met in OWN_CONDITIONS.items() if each in filters.given))
    if of_cluster := filters.without(*OWN_CONDITIONS).where(ClusterSnapshot):
        clusters = fleet.clusters(fleet.named(filters)).filter(of_cluster)
        condition &= Q(_is_among(fleet, clusters), kind=EventKind.CLUSTER)
    return condition


def _is_among(fleet: Fleet, clusters: QuerySet[ClusterSnapshot]) -> Exists | In:
    """Only current clusters have an index by which to look each up. Past ones are read once."""
    if fleet.at:
        return In(CLUSTER_ADDRESS, clusters.values(address=CLUSTER_ADDRESS).query)
    return Exists(clusters.filter(**{column: OuterRef(column) for column in ADDRESS}))


def _period(fleet: Fleet, filters: Filters) -> list[datetime | None]:
    bounds = filters[SINCE], filters[UNTIL]
    return [fleet.now - bound if isinstance(bound, timedelta) else bound for bound in bounds]


def _in_period(fleet: Fleet, filters: Filters) -> Q:
    """With one upper bound, since SQLite starts its way through an index at any one of several."""
    since, until = _period(fleet, filters)
    ends = [filters[BEFORE], until and Cursor(until, MAX_ID), fleet.at and Cursor(fleet.at, MAX_ID)]
    period = Q(at__gte=since) if since else Q()
    if end := min(filter(None, ends), default=None):
        period &= Q(unindexed(Q(at__lt=end.at) | Q(pk__lt=end.id)), at__lte=end.at)
    return period


def _item(fleet: Fleet, row: Event) -> FleetEvent:
    fields: dict[str, Any] = msgspec.structs.asdict(report_of(row))
    fields |= {"url": _url(row), "reason": row.reason or None}
    if row.kind == EventKind.SOURCE and fleet.scope.namespaces_in(fields["source"]) is not None:
        fields |= {"message": _WITHOUT_DETAIL[fields["type"]], "cause": None, "object": None, "reason": None}
    return FleetEvent(**fields, labels=split_labels(row.labels))


def _url(row: Event) -> str:
    """The page as it was then. For a cluster or class that went, that is a moment before."""
    at = row.at - timedelta(microseconds=1) if row.subject_went else row.at
    if row.source is None:
        return f"{reverse('plan', args=[row.name])}?at={exact_stamp(at)}"
    if row.kind == EventKind.SOURCE:
        return (
            f"{reverse('sources')}?{urlencode({'source': row.source.name, 'at': exact_stamp(at)}, safe=':')}"
        )
    base = pages_of("cluster" if row.kind == EventKind.CLUSTER else "class")
    return Address(row.source.name, row.namespace, row.name).under(base, at)
