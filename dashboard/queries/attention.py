"""The cluster list's default order: by what needs a look, and then by address."""

import heapq
import sys
from collections import defaultdict
from functools import cached_property
from itertools import chain, islice
from typing import Any

import msgspec
from django.db.models import Count

from collector.models import ClusterSnapshot
from collector.store.json_arrays import json_arrays, rows_of
from collector.store.load import SourceView
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.ordering import TIE_BREAKERS
from dashboard.queries.per_source import per_source
from dashboard.queries.trouble import Symptoms, attention_rank

_ADDRESSES = json_arrays(*TIE_BREAKERS)


class _Peers(msgspec.Struct, dict=True):
    """One source's clusters of one rank. A page reaches few ranks, so they are decoded when first shown."""

    size: int = 0
    groups: list[list[str]] = []

    @cached_property
    def in_order(self) -> list[tuple[Any, ...]]:
        return sorted(chain.from_iterable(map(rows_of, self.groups)))


def by_attention(fleet: Fleet, filters: Filters) -> tuple[list[int], int]:
    """The snapshot ids in the window, and the total."""

    def alike(sources: list[SourceView]) -> Any:
        groups = matching_clusters(fleet, filters, sources).values_list(
            "source", "acknowledged", *Symptoms._fields
        )
        return groups.annotate(size=Count("*"), **_ADDRESSES)

    parts = per_source(fleet, fleet.listed(filters), filters.narrowing(ClusterSnapshot), alike, _by_rank)
    ranks = sorted(set().union(*parts.values()), reverse=filters.sort.startswith("-"))
    ids: list[int] = []
    start, stop, total = filters.window.start, filters.window.stop or sys.maxsize, 0
    for rank in ranks:
        peers = [part[rank] for part in parts.values() if rank in part]
        before, total = total, total + sum(each.size for each in peers)
        if before < stop and total > start:
            rows = heapq.merge(*(each.in_order for each in peers))
            ids += (row[-1] for row in islice(rows, max(start - before, 0), stop - before))
    return ids, total


def _by_rank(rows: list[Any]) -> dict[int, _Peers]:
    found: dict[int, _Peers] = defaultdict(_Peers)
    for acknowledged, *rest in rows:
        symptoms, (size, *cells) = rest[: len(Symptoms._fields)], rest[len(Symptoms._fields) :]
        peers = found[attention_rank(Symptoms(*symptoms), acknowledged)]
        peers.size += size
        peers.groups.append(cells)
    return dict(found)
