"""Machines across the fleet: a page of them with totals, or all of them a chunk at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from django.db.models import F, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.http import QueryDict
from django.urls import reverse
from msgspec.structs import replace

from collector.models import ClusterSnapshot, MachineSnapshot, NodeSoftware
from collector.reports import MachineRole
from collector.store.bulk import chunks
from collector.store.columns import split_labels
from collector.store.load import SourceView
from dashboard.queries.addresses import Address
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.machine_answers import (
    ClusterName,
    FleetMachine,
    Machines,
    SoftwareTotal,
    UnlistedNodes,
)
from dashboard.queries.machine_matches import (
    MOST_LOOKED_UP,
    MachineRows,
    counts_and_rows,
    matching_machines,
    question_of,
    with_ids,
)
from dashboard.queries.machine_parameters import EXACT, SOFTWARE, UNKNOWN
from dashboard.queries.matching import any_of
from dashboard.queries.per_source import kept_whole, per_source
from dashboard.queries.sources import missing_sources

ROWS_IN_MEMORY = 2000
# SQLite refuses a union of more than 500 queries.
_MOST_IN_UNION = 100
MOST_UNCOUNTED = 20
# No key changes during a Machine's life, so a poll during an export cannot make it repeat or skip one.
_ORDERS = {
    "cluster": ("cluster_address", "name", "kind"),
    "name": ("name", "cluster_address", "kind"),
    "created": ("created", "cluster_address", "name", "kind"),
}
_NEVER, _LONG_AGO = datetime(9000, 1, 1, tzinfo=UTC), datetime(1000, 1, 1, tzinfo=UTC)


def list_machines(fleet: Fleet, filters: Filters) -> Machines:
    counts, rows = counts_and_rows(fleet, filters)
    total, software = sum(counts.values()), _software(counts)
    return Machines(
        items=tuple(_items(fleet, _ids_in_window(fleet, filters, rows) if total else [])),
        total=total,
        totals={name: _totals(counts, software, column) for name, column in SOFTWARE.items()},
        unlisted=_unlisted(fleet, filters),
        missing_sources=missing_sources(fleet, filters, fleet.with_malformed_objects(filters)),
    )


def _ids_in_window(fleet: Fleet, filters: Filters, rows: MachineRows) -> list[int]:
    """An early page is among the first rows of each source, so only a source that changed is sorted again."""
    sources, window = fleet.listed(filters), filters.window
    question = question_of(filters), filters.sort, window.start, window.stop

    def ids(among: QuerySet[MachineSnapshot], wanted: slice) -> QuerySet[Any]:
        ordered: QuerySet[Any] = _ordered(among, filters.sort).values_list("pk", flat=True)[wanted]
        return ordered

    def firsts(some: list[SourceView]) -> QuerySet[Any]:
        # SQLite allows a limit in a subquery, but not directly in a part of a union.
        first, *others = (
            MachineSnapshot.objects.filter(pk__in=ids(rows([view]), slice(window.stop))).values_list(
                "source", "pk"
            )
            for view in some
        )
        return first.union(*others, all=True)

    # Past Machines are indexed only by time, so a query for one source would read those of all.
    if fleet.at or window.stop is None or len(sources) > min(_MOST_IN_UNION, MOST_LOOKED_UP // window.stop):
        return kept_whole(fleet, sources, question, lambda: list(ids(rows(sources), window)))
    parts = per_source(fleet, sources, question, firsts, list)
    return list(ids(with_ids([pk for part in parts.values() for (pk,) in part]), window))


def machine_chunks(fleet: Fleet, filters: Filters) -> Iterator[list[FleetMachine]]:
    """Every match, in at least one chunk. Each query starts after the last row of the chunk before."""
    rows, keys = (
        _ordered(matching_machines(fleet, filters, fleet.listed(filters)), filters.sort),
        _keys(filters.sort),
    )
    rest = rows
    while True:
        found = list(rest.values_list("pk", *keys)[:ROWS_IN_MEMORY])
        yield list(_items(fleet, [row[0] for row in found]))
        if len(found) < ROWS_IN_MEMORY:
            return
        rest = rows.filter(_after(dict(zip(keys, found[-1][1:], strict=True)), filters.sort))


def with_links(answer: Machines, path: str, query: QueryDict) -> Machines:
    """Gives each total the URL that narrows this query to exactly its Machines."""

    unpaged = {name: values for name, values in query.lists() if name != "offset"}

    def linked(name: str, total: SoftwareTotal) -> SoftwareTotal:
        if total.value is None:
            narrowed = {UNKNOWN.name: list(dict.fromkeys((*unpaged.get(UNKNOWN.name, ()), name)))}
        else:
            narrowed = {EXACT[name].name: [total.value]}
        return replace(total, url=f"{path}?{urlencode(unpaged | narrowed, doseq=True, safe=':/,')}")

    totals = {name: tuple(linked(name, total) for total in found) for name, found in answer.totals.items()}
    return replace(answer, totals=totals)


def _keys(sort: str) -> tuple[str, ...]:
    return _ORDERS[sort.removeprefix("-") or "cluster"]


def _ordered(rows: QuerySet[MachineSnapshot], sort: str) -> QuerySet[Any]:
    """An unknown time of creation comes last in both directions."""
    falling = sort.startswith("-")
    dated = rows.annotate(created=Coalesce("created_at", Value(_LONG_AGO if falling else _NEVER)))
    return dated.order_by(*(F(key).desc() if falling else F(key).asc() for key in _keys(sort)))


def _after(last: dict[str, Any], sort: str) -> Q:
    beyond, keys = "lt" if sort.startswith("-") else "gt", list(last.items())
    later = any_of(Q(*keys[:place], (f"{key}__{beyond}", value)) for place, (key, value) in enumerate(keys))
    # The bound on the first key adds no condition, but lets the database start midway in an index.
    return Q((f"{keys[0][0]}__{beyond}e", keys[0][1])) & later


def _items(fleet: Fleet, ids: list[int]) -> Iterator[FleetMachine]:
    """The ids must come from a query on `fleet`, which applies the scope."""
    base = reverse("api:clusters")
    for chunk in chunks(ids):
        rows = MachineSnapshot.objects.in_bulk(chunk)
        software = _software({row.software_id for row in rows.values()})
        labels = _cluster_labels(fleet, list(rows.values()))
        for row in filter(None, map(rows.get, chunk)):
            item = _item(fleet, row, software[row.software_id], base)
            yield replace(item, labels=labels.get((row.source_id, row.namespace, row.cluster), {}))


def _cluster_labels(fleet: Fleet, rows: list[MachineSnapshot]) -> dict[tuple[int, str, str], dict[str, str]]:
    if not (keys := fleet.settings.labels):
        return {}
    clusters = fleet.clusters([fleet.views[pk] for pk in {row.source_id for row in rows}]).filter(
        namespace__in={row.namespace for row in rows}, name__in={row.cluster for row in rows}
    )
    return {
        (pk, namespace, name): {key: value for key, value in split_labels(labels).items() if key in keys}
        for pk, namespace, name, labels in clusters.values_list("source", "namespace", "name", "labels")
    }


def _item(fleet: Fleet, row: MachineSnapshot, software: NodeSoftware, base: str) -> FleetMachine:
    source = fleet.views[row.source_id].age_of(row.kind, row.namespace)
    return FleetMachine(
        source=source.name,
        namespace=row.namespace,
        cluster=row.cluster,
        name=row.name,
        kind=row.kind,
        node_name=row.node_name or None,
        role=MachineRole(row.role),
        group=row.group or None,
        kubelet_version=row.kubelet_version or None,
        os_image=software.os_image or None,
        kernel_version=software.kernel_version or None,
        container_runtime_version=software.container_runtime_version or None,
        failure_domain=row.failure_domain or None,
        provider_id=row.provider_id or None,
        created_at=row.created_at,
        outdated=row.outdated,
        cluster_url=Address(source.name, row.namespace, row.cluster).under(base, fleet.at),
        observed_at=source.observed_at,
        stale=source.stale,
    )


def _software(ids: Iterable[int]) -> dict[int, NodeSoftware]:
    return NodeSoftware.objects.in_bulk(list(ids))


def _totals(
    counts: dict[int, int], software: dict[int, NodeSoftware], column: str
) -> tuple[SoftwareTotal, ...]:
    by_value = Counter[str]()
    for pk, count in counts.items():
        by_value[getattr(software[pk], column)] += count
    values = sorted(by_value, key=lambda value: (not value, -by_value[value], value))
    return tuple(SoftwareTotal(value or None, by_value[value]) for value in values)


def _unlisted(fleet: Fleet, filters: Filters) -> UnlistedNodes:
    """No filter on Machines applies, not even a search: any of these Nodes could be a match."""

    def rows(sources: list[SourceView]) -> QuerySet[Any]:
        having = Q(unlisted_nodes__gt=0) | Q(has_uncounted_nodes=True)
        clusters = matching_clusters(fleet, filters, sources).filter(having)
        return clusters.values_list("source", "name", "namespace", "unlisted_nodes", "has_uncounted_nodes")

    question = UnlistedNodes, filters.narrowing(ClusterSnapshot)
    parts = per_source(fleet, fleet.listed(filters), question, rows, list)
    found: list[Any] = [(pk, *row) for pk, part in parts.items() for row in part]
    uncounted = sorted(
        (name, namespace, pk) for pk, name, namespace, _, is_uncounted in found if is_uncounted
    )
    counted = [nodes for *_, nodes, _ in found if nodes]
    return UnlistedNodes(
        nodes=sum(counted),
        clusters=len(counted),
        uncounted_clusters=len(uncounted),
        uncounted_in=tuple(
            ClusterName(fleet.views[pk].report.name, namespace, name)
            for name, namespace, pk in uncounted[:MOST_UNCOUNTED]
        ),
    )
