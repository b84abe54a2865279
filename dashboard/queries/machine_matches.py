"""Which Machines match a query, and how many of them run each `NodeSoftware`."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from typing import Any

from django.db.models import Count, F, Q, QuerySet

from collector.models import ClusterSnapshot, MachineSnapshot, NodeSoftware
from collector.objects.version import parse_version
from collector.store.json_arrays import InArray, json_arrays, rows_of
from collector.store.load import SourceView
from collector.store.machines import CLUSTER_ADDRESS
from collector.store.matching import unindexed
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.machine_parameters import MACHINE_SEARCH, ROLE
from dashboard.queries.matching import cluster_search, has_words, search_words
from dashboard.queries.per_source import per_source

# Up to this many matches, to look each up costs less than to go through the Machines in order.
MOST_LOOKED_UP = 5000
MachineRows = Callable[[list[SourceView]], QuerySet[MachineSnapshot]]


def matching_machines(fleet: Fleet, filters: Filters, sources: list[SourceView]) -> QuerySet[MachineSnapshot]:
    def in_clusters(condition: Q) -> Q:
        clusters = fleet.clusters(sources).filter(condition).annotate(address=CLUSTER_ADDRESS)
        return Q(cluster_address__in=clusters.values("address"))

    rows = fleet.machines(sources).filter(filters.where(MachineSnapshot))
    of_cluster = filters.where(ClusterSnapshot)
    # Current Machines are indexed by cluster, so those of a few sources are found through their clusters.
    if _are_few(fleet, sources):
        rows = rows.filter(in_clusters(of_cluster))
    elif of_cluster:
        # For a page's first rows, PostgreSQL would compare each Machine with every cluster.
        rows = rows.filter(unindexed(in_clusters(of_cluster)))
    if of_software := filters.where(NodeSoftware):
        # PostgreSQL would expect one match, and go through every Machine again for each.
        rows = rows.filter(unindexed(Q(software__in=NodeSoftware.objects.filter(of_software))))
    for word in search_words(filters[MACHINE_SEARCH]):
        # Kubernetes allows only lower case in names, and to fold the case takes most of a search's time.
        own = Q(name__contains=word) | Q(node_name__contains=word) | Q(provider_id__icontains=word)
        rows = rows.filter(in_clusters(_in_cluster(word)) | own | _runs(word))
    return rows


def _are_few(fleet: Fleet, sources: list[SourceView]) -> bool:
    return fleet.at is None and 2 * len(sources) < len(fleet.views)


def _in_cluster(word: str) -> Q:
    """A version is asked of the Machine itself, since its cluster may run several."""
    return has_words(word, "cluster_class") if parse_version(word) else cluster_search(word)


def _runs(word: str) -> Q:
    if (version := parse_version(word)) is None:
        return Q(pk__in=())
    number = version.release.removeprefix("v")
    # SQLite runs a regular expression in Python, so `contains` first passes over most rows.
    return Q(kubelet_version__contains=number, kubelet_version__regex=rf"^v?{re.escape(number)}([^0-9]|$)")


def count_matches(fleet: Fleet, filters: Filters, sources: list[SourceView]) -> Counter[int]:
    """By the id of their software. Not for a search: see `counts_and_rows`."""

    def grouped(some: list[SourceView]) -> QuerySet[Any]:
        if _are_few(fleet, some) and not filters.without(ROLE).narrowing(MachineSnapshot, ClusterSnapshot):
            # The index by software holds all that these counts need.
            software = NodeSoftware.objects.filter(filters.where(NodeSoftware))
            rows = fleet.machines(some).filter(filters.where(MachineSnapshot), software__in=software)
        else:
            rows = matching_machines(fleet, filters, some)
        return rows.values_list("source", "software").annotate(count=Count("*"))

    return _added(per_source(fleet, sources, question_of(filters), grouped, dict).values())


def counts_and_rows(fleet: Fleet, filters: Filters) -> tuple[Counter[int], MachineRows]:
    """A search is slow to repeat, so its rows are given by id."""
    sources = fleet.listed(filters)
    if not filters[MACHINE_SEARCH]:
        return count_matches(fleet, filters, sources), partial(matching_machines, fleet, filters)

    def found(some: list[SourceView]) -> QuerySet[Any]:
        rows = matching_machines(fleet, filters, some)
        return rows.values_list("source").annotate(**json_arrays("pk", "software"))

    def by_id(some: list[SourceView]) -> QuerySet[MachineSnapshot]:
        ids = [pk for view in some for pk in parts[view.id][0]]
        if len(ids) <= MOST_LOOKED_UP:
            return with_ids(ids)
        return matching_machines(fleet, Filters(), some).filter(unindexed(Q(InArray(F("pk"), ids))))

    parts = per_source(fleet, sources, question_of(filters), found, _ids_and_counts)
    return _added(counts for _, counts in parts.values()), by_id


def with_ids(ids: list[int]) -> QuerySet[MachineSnapshot]:
    return MachineSnapshot.objects.filter(InArray(F("pk"), ids))


def _added(parts: Iterable[Mapping[int, int]]) -> Counter[int]:
    counts = Counter[int]()
    for part in parts:
        counts.update(part)
    return counts


def question_of(filters: Filters) -> Hashable:
    conditions = filters.narrowing(MachineSnapshot, ClusterSnapshot, NodeSoftware)
    return MachineSnapshot, conditions, filters[MACHINE_SEARCH]


def _ids_and_counts(rows: list[tuple[str, str]]) -> tuple[list[int], Counter[int]]:
    software = dict(rows_of(rows[0])) if rows else {}
    return list(software), Counter(software.values())
