"""The fleet page's totals and its list. Where the order allows, one scan of a source serves both."""

from typing import Any

from django.db.models import Case, Count, QuerySet, Value, When

from collector.models import ClusterSnapshot
from collector.reports import ClusterSummary
from collector.store.json_arrays import json_arrays
from collector.store.load import SourceView
from dashboard.queries import cluster_order, clusters, totals
from dashboard.queries.answers import Page, Summary
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.ordering import TIE_BREAKERS
from dashboard.queries.per_source import per_source

_ARRAYS = json_arrays("release_counts", *TIE_BREAKERS)


def overview(fleet: Fleet, totalled: Filters, listed: Filters) -> tuple[Summary, Page[ClusterSummary]]:
    """`listed` are the filters of `totalled`, and perhaps more."""
    sources, ranking = fleet.counted(totalled), cluster_order.ranking_of(listed)
    if ranking is None or len(fleet.listed(listed)) != len(sources):
        return totals.summarise(fleet, totalled), clusters.list_clusters(fleet, listed)

    def alike(some: list[SourceView]) -> QuerySet[Any]:
        narrower = listed.without(*totalled.given).where(ClusterSnapshot)
        is_listed = Case(When(narrower, then=True), default=False) if narrower else Value(True)
        rows = matching_clusters(fleet, totalled, some)
        groups = rows.values_list("source", *totals.ALIKE, is_listed, *ranking.columns)
        return groups.annotate(size=Count("*"), **_ARRAYS)

    def fold(groups: list[Any]) -> tuple[totals.Tallies, cluster_order.Places]:
        own, counted, placed = len(totals.ALIKE), [], []
        for *cells, size, release_counts, name, namespace, source, pk in groups:
            counted.append((*cells[:own], size, release_counts))
            if cells[own]:
                placed.append((*cells[own + 1 :], size, name, namespace, source, pk))
        return totals.tally(counted), ranking.places(placed)

    question = ranking, totalled.narrowing(ClusterSnapshot), listed.narrowing(ClusterSnapshot)
    parts = per_source(fleet, sources, question, alike, fold).values()
    return (
        totals.summary_of(fleet, totalled, (tallies for tallies, _ in parts)),
        clusters.page_of(fleet, *cluster_order.window_of([places for _, places in parts], listed)),
    )
