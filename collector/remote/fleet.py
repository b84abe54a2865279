"""A running dashboard's clusters, classes and sources, in the types that a local report has."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from collector.addresses import segment
from collector.remote.client import NoAnswer, get
from collector.reports import (
    ClassReport,
    ClusterReport,
    ClusterSummary,
    FleetListing,
    FleetReport,
    Report,
    SourceReport,
)

T = TypeVar("T")
Query = Mapping[str, Any]
PAGE_SIZE = 1000
_REQUESTS_AT_ONCE = 4
_TRIES = 3


class _Page(Report, Generic[T], frozen=True):
    items: tuple[T, ...]
    total: int


class _Doubt(Report, frozen=True):
    message: str


class _Summary(Report, frozen=True):
    missing_sources: tuple[_Doubt, ...]


@dataclass(frozen=True)
class Dashboard:
    url: str
    # The `at` parameter, or nothing for the present.
    at: Query

    def listing(self, asked: Query) -> tuple[FleetListing, list[str]]:
        """The chosen clusters, and the reasons why they may not be all, or not as they are."""
        of_sources = {**self.at, "source": asked["source"]}
        clusters = self._every("clusters", asked, _Page[ClusterSummary])
        classes = self._every("clusterclasses", of_sources, _Page[ClassReport])
        if asked["namespace"] or asked["name"] or asked["selector"]:
            used = {(c.source, of.namespace, of.name) for c in clusters if (of := c.cluster_class)}
            classes = tuple(each for each in classes if (each.source, each.namespace, each.name) in used)
        sources = get(self.url, "sources", of_sources, _Page[SourceReport]).items
        missing = get(self.url, "summary", of_sources, _Summary).missing_sources
        doubts = [doubt.message for doubt in missing] + list(_unmatched(asked, clusters))
        return FleetListing(clusters=clusters, cluster_classes=classes, sources=sources), doubts

    def cluster(self, listed: ClusterSummary) -> ClusterReport:
        address = "/".join(map(segment, (listed.source, listed.namespace, listed.name)))
        return get(self.url, f"clusters/{address}", self.at, ClusterReport)

    def in_full(self, listing: FleetListing) -> FleetReport:
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            clusters = tuple(pool.map(self.cluster, listing.clusters))
        return FleetReport(
            clusters=clusters, cluster_classes=listing.cluster_classes, sources=listing.sources
        )

    def _every(self, route: str, query: Query, page: type[_Page[T]]) -> tuple[T, ...]:
        """An item that comes or goes between two pages shifts the rest, so the list is then read again."""
        query = {**query, **self.at, "sort": "name", "limit": PAGE_SIZE}
        for _ in range(_TRIES):
            first = get(self.url, route, query, page)
            offsets = range(PAGE_SIZE, first.total, PAGE_SIZE)
            pages = [first, *(get(self.url, route, query | {"offset": start}, page) for start in offsets)]
            if all(each.total == first.total for each in pages):
                return tuple(item for each in pages for item in each.items)
        raise NoAnswer(
            f"The {route} of {self.url} changed each time they were read. Try again, or give --at."
        )


def _unmatched(asked: Query, clusters: Sequence[ClusterSummary]) -> Iterator[str]:
    if not clusters:
        yield "No cluster matches."
        return
    for field in ("source", "namespace", "name"):
        found = {getattr(cluster, field) for cluster in clusters}
        yield from (f"No cluster matches --{field} {value}." for value in asked[field] if value not in found)
