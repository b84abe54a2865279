"""The rows of each list before its filters. A list's menus, and the M of its "N of M", come from these."""

from django.db.models import Exists, OuterRef, Q, QuerySet

from collector.models import ClassSnapshot, ClusterSnapshot, MachineSnapshot
from collector.store.load import SourceView
from collector.store.machines import CLUSTER_ADDRESS
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.machine_matches import count_matches
from dashboard.queries.per_source import count_rows


def sources(fleet: Fleet, filters: Filters) -> list[SourceView]:
    """A retired source is among them only while the filters name it."""
    return list({view.id: view for view in (*fleet.counted(Filters()), *fleet.listed(filters))}.values())


def clusters(fleet: Fleet, filters: Filters) -> QuerySet[ClusterSnapshot]:
    return fleet.clusters(sources(fleet, filters))


def classes(fleet: Fleet, filters: Filters) -> QuerySet[ClassSnapshot]:
    return fleet.classes(sources(fleet, filters))


def machines(fleet: Fleet, filters: Filters) -> QuerySet[MachineSnapshot]:
    return fleet.machines(sources(fleet, filters))


def count_clusters(fleet: Fleet, filters: Filters) -> int:
    return count_rows(fleet, sources(fleet, filters), ClusterSnapshot, fleet.clusters)


def count_machines(fleet: Fleet, filters: Filters) -> int:
    return count_matches(fleet, Filters(), sources(fleet, filters)).total()


def clusters_with_machines(fleet: Fleet, filters: Filters) -> QuerySet[ClusterSnapshot]:
    rows, all_machines = clusters(fleet, filters).alias(address=CLUSTER_ADDRESS), machines(fleet, filters)
    if fleet.at:
        # Past Machines are indexed only by time, so they are read once and not for each cluster.
        found = Q(address__in=all_machines.values("cluster_address"))
    else:
        found = Q(Exists(all_machines.filter(cluster_address=OuterRef("address"))))
    # The first condition spares most clusters the search.
    return rows.filter(Q(oldest_machine_at__isnull=False) | found)
