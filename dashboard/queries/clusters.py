"""Cluster lists, single clusters, and their history."""

from collections.abc import Iterable
from datetime import datetime
from itertools import groupby

from django.db.models import F, Max, Q, QuerySet
from django.urls import reverse
from msgspec.structs import replace

from collector.models import ClusterSnapshot
from collector.owners import links_of
from collector.reports import (
    Change,
    ChangeKind,
    ClusterReport,
    ClusterSummary,
)
from collector.store import load
from collector.store.json_arrays import typed_rows
from dashboard.queries.addresses import Address
from dashboard.queries.answers import ClusterHistory, MachineCount, Page, VersionsAt
from dashboard.queries.cluster_order import in_order
from dashboard.queries.documents import documents
from dashboard.queries.events import events_of
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.records import records_of
from dashboard.queries.totals import decode_release_counts

MAX_SNAPSHOTS, MAX_CHANGES = 1000, 200


def summaries(fleet: Fleet, ids: Iterable[int]) -> dict[int, ClusterSummary]:
    """Loads summaries by snapshot id. The ids must come from a query on `fleet`, which applies the scope."""
    base, found = reverse("api:clusters"), {}
    for pk, source, packed in documents(fleet, ids, "summary"):
        cluster = load.cluster_summary(packed, fleet.views[source])
        address = Address(cluster.source, cluster.namespace, cluster.name)
        found[pk] = replace(cluster, url=address.under(base, fleet.at))
    return found


def list_clusters(fleet: Fleet, filters: Filters) -> Page[ClusterSummary]:
    return page_of(fleet, *in_order(fleet, filters))


def page_of(fleet: Fleet, ids: list[int], total: int) -> Page[ClusterSummary]:
    found = summaries(fleet, ids)
    return Page(items=tuple(found[pk] for pk in ids), total=total)


def get_cluster(fleet: Fleet, address: Address) -> ClusterReport | None:
    row = fleet.cluster_history(address).select_related("document").first()
    if row is None or fleet.has_ended(row):
        return None
    report = load.cluster_report(row, fleet.views[row.source_id])
    url = address.under(reverse("api:clusters"), fleet.at)
    return replace(report, url=url, links=links_of(report, fleet.settings.links))


def last_seen(fleet: Fleet, address: Address) -> datetime | None:
    """A time at which a cluster that is gone can still be viewed."""
    return (
        fleet.cluster_history(address)
        .filter(valid_to__gt=F("valid_from"))
        .values_list("valid_from", flat=True)
        .first()
    )


def viewing_times(fleet: Fleet, addresses: set[Address]) -> dict[Address, datetime | None]:
    """An `at` for each cluster's page: the fleet's own, or its last if it is gone and not pruned."""
    sources = list(fleet.views.values())

    def addressed(rows: QuerySet[ClusterSnapshot], wanted: set[Address]) -> dict[Address, datetime]:
        near = rows.filter(namespace__in={a.namespace for a in wanted}, name__in={a.name for a in wanted})
        found = near.values_list("source", "namespace", "name").annotate(last=Max("valid_from"))
        return {Address(fleet.views[pk].report.name, ns, name): last for pk, ns, name, last in found}

    present = addressed(fleet.clusters(sources), addresses).keys()
    ended = fleet.clusters_so_far(sources).filter(valid_to__gt=F("valid_from"))
    return {**addressed(ended, addresses - present), **dict.fromkeys(present, fleet.at)}


def cluster_history(fleet: Fleet, address: Address) -> ClusterHistory | None:
    """The history of the last cluster that had this name, even if that cluster is gone."""
    latest = fleet.cluster_history(address).first()
    if latest is None:
        return None
    # Found in the index alone, so that a long history costs no more than a short one.
    starts = fleet.cluster_history(address).order_by("-valid_from").values_list("valid_from", flat=True)
    cut = starts[MAX_SNAPSHOTS:].first()
    recent = fleet.cluster_history(address).filter(Q(valid_from__gte=cut) if cut else Q(), uid=latest.uid)
    samples = sorted(typed_rows(recent, valid_from=datetime, pk=int, release_counts=str), reverse=True)
    changed = recent.exclude(document__changes=[]).values_list("document__changes", flat=True)
    changes = [change for stored in changed[: MAX_CHANGES + 1] for change in load.changes(stored)]
    gone_at = latest.valid_to if fleet.has_ended(latest) else None
    if gone_at:
        changes.insert(0, Change(at=gone_at, kind=ChangeKind.GONE))
    upgrades, rollouts = records_of(fleet, latest)
    events = events_of(fleet, latest, MAX_CHANGES + 1)
    return ClusterHistory(
        events=tuple(events[:MAX_CHANGES]),
        changes=tuple(changes[:MAX_CHANGES]),
        truncated=len(samples) > MAX_SNAPSHOTS or max(len(changes), len(events)) > MAX_CHANGES,
        versions=tuple(
            VersionsAt(next(run)[0], tuple(_machine_counts(release_counts)))
            for release_counts, run in groupby(reversed(samples[:MAX_SNAPSHOTS]), key=lambda entry: entry[2])
        ),
        until=gone_at or fleet.views[latest.source_id].report.observed_at or latest.valid_from,
        upgrades=upgrades,
        rollouts=rollouts,
    )


def _machine_counts(release_counts: str) -> Iterable[MachineCount]:
    return (
        MachineCount(s.release, s.running, s.joining, s.unconfirmed)
        for s in decode_release_counts(release_counts)
    )
