"""The rows of each list before its filters. A list's menus, and the M of its "N of M", come from these."""

from django.db.models import Exists, OuterRef, QuerySet

from collector.models import ClassSnapshot, ClusterSnapshot, MachineSnapshot
from collector.store.load import SourceView
from collector.store.machines import CLUSTER_ADDRESS
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet


def sources(fleet: Fleet, filters: Filters) -> list[SourceView]:
    """A retired source is among them only while the filters name it."""
    return list({view.id: view for view in (*fleet.counted(Filters()), *fleet.listed(filters))}.values())


def clusters(fleet: Fleet, filters: Filters) -> QuerySet[ClusterSnapshot]:
    return fleet.clusters(sources(fleet, filters))


def classes(fleet: Fleet, filters: Filters) -> QuerySet[ClassSnapshot]:
    return fleet.classes(sources(fleet, filters))


def machines(fleet: Fleet, filters: Filters) -> QuerySet[MachineSnapshot]:
    return fleet.machines(sources(fleet, filters))


def clusters_with_machines(fleet: Fleet, filters: Filters) -> QuerySet[ClusterSnapshot]:
    own = machines(fleet, filters).filter(cluster_address=OuterRef("address"))
    return clusters(fleet, filters).alias(address=CLUSTER_ADDRESS).filter(Exists(own))
