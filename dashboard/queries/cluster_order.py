"""The order of the cluster list. Where many clusters share a place, each source's are kept by place."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any

import msgspec
from django.db.models import Count, F, Q

from collector.models import ClusterSnapshot
from collector.reports import Health, RolloutState, UpgradeState
from collector.store.json_arrays import json_arrays, rows_of
from collector.store.load import SourceView
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.ordering import TIE_BREAKERS, Key, ordering, ranked, unless_empty
from dashboard.queries.per_source import count_rows, per_source
from dashboard.queries.trouble import COMING_OR_GOING, Symptoms, attention_rank

_ADDRESSES = json_arrays(*TIE_BREAKERS)
_BY_URGENCY = (
    Q(state=UpgradeState.STALLED) | Q(rollout=RolloutState.STALLED),
    Q(state=UpgradeState.HELD) | Q(rollout=RolloutState.HELD),
    Q(state=UpgradeState.DRIFTED),
    Q(state=UpgradeState.UPGRADING),
    Q(rollout=RolloutState.ROLLING),
    Q(state=UpgradeState.PENDING) | Q(rollout=RolloutState.PENDING),
    *(Q(state=state) for state in (UpgradeState.UNKNOWN, *COMING_OR_GOING)),
)
_BY_HEALTH = tuple(Q(health=each) for each in (Health.UNAVAILABLE, Health.DEGRADED, Health.UNKNOWN))


class _Peers(msgspec.Struct, dict=True):
    """One source's clusters in one place. A page reaches few places, so they are decoded when first shown."""

    size: int = 0
    groups: list[list[str]] = []

    @cached_property
    def by_address(self) -> list[tuple[Any, ...]]:
        return sorted(chain.from_iterable(map(rows_of, self.groups)))


Places = dict[Any, _Peers]


# Compared by identity, which is quicker than by its expressions.
@dataclass(frozen=True, eq=False)
class _Ranking:
    columns: tuple[str | Key, ...]
    # Makes a cluster's place of those cells. None is unknown.
    place: Callable[..., Any] = lambda cell: cell

    def places(self, groups: list[Any]) -> Places:
        """Each group has the ranking's cells, its size, and an array for each of TIE_BREAKERS."""
        found: Places = defaultdict(_Peers)
        own = len(self.columns)
        for group in groups:
            peers, (size, *cells) = found[self.place(*group[:own])], group[own:]
            peers.size += size
            peers.groups.append(cells)
        return dict(found)


_RANKINGS = {
    "attention": _Ranking(
        ("acknowledged", *Symptoms._fields),
        lambda acknowledged, *symptoms: attention_rank(Symptoms(*symptoms), acknowledged),
    ),
    "state": _Ranking((ranked(_BY_URGENCY),)),
    "health": _Ranking((ranked(_BY_HEALTH),)),
    "version": _Ranking((unless_empty("version_order"),)),
    "target": _Ranking((unless_empty("target_order"),)),
}
_OTHER_KEYS: dict[str, Key] = {"class": unless_empty("cluster_class"), "progress": F("last_progress_at")}


def ranking_of(filters: Filters) -> _Ranking | None:
    """None for an order in which few clusters share a place."""
    return _RANKINGS.get(filters.sort.removeprefix("-") or "attention")


def in_order(fleet: Fleet, filters: Filters) -> tuple[list[int], int]:
    """The snapshot ids in the window, and the total."""
    if ranking := ranking_of(filters):
        return window_of(_by_place(fleet, filters, ranking), filters)
    sources, rows = fleet.listed(filters), partial(matching_clusters, fleet, filters)
    ordered = rows(sources).order_by(*ordering(fleet, filters.sort, _OTHER_KEYS))
    total = count_rows(fleet, sources, filters.narrowing(ClusterSnapshot), rows)
    return list(ordered.values_list("pk", flat=True)[filters.window]), total


def _by_place(fleet: Fleet, filters: Filters, ranking: _Ranking) -> list[Places]:
    def alike(sources: list[SourceView]) -> Any:
        groups = matching_clusters(fleet, filters, sources).values_list("source", *ranking.columns)
        return groups.annotate(size=Count("*"), **_ADDRESSES)

    question = ranking, filters.narrowing(ClusterSnapshot)
    return list(per_source(fleet, fleet.listed(filters), question, alike, ranking.places).values())


def window_of(parts: list[Places], filters: Filters) -> tuple[list[int], int]:
    """Each part is of one source. What is unknown comes last in both directions."""
    known = sorted(set().union(*parts) - {None}, reverse=filters.sort.startswith("-"))
    start, stop = filters.window.start, filters.window.stop or sys.maxsize
    ids: list[int] = []
    total = 0
    for place in (*known, None):
        peers = [part[place] for part in parts if place in part]
        before, total = total, total + sum(each.size for each in peers)
        if before < stop and total > start:
            rows = heapq.merge(*(each.by_address for each in peers))
            ids += (row[-1] for row in islice(rows, max(start - before, 0), stop - before))
    return ids, total
