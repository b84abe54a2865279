"""The results of the list of Machines, for JSON, OpenAPI and templates."""

from datetime import datetime

import msgspec

from collector.reports import MachineRole, Report
from dashboard.queries.answers import SourceDoubt


class FleetMachine(Report, frozen=True, kw_only=True):
    """The CSV has its columns in this order, so a new field goes last."""

    source: str
    namespace: str
    cluster: str
    name: str
    node_name: str | None
    role: MachineRole
    group: str | None
    kubelet_version: str | None
    os_image: str | None
    kernel_version: str | None
    container_runtime_version: str | None
    failure_domain: str | None
    provider_id: str | None = msgspec.field(name="providerID")
    created_at: datetime | None
    outdated: bool | None
    # Node, on OpenShift hosts that have no Machine.
    kind: str
    cluster_url: str
    # Those of the cluster's labels that the configuration's `labels` names.
    labels: dict[str, str] = {}
    observed_at: datetime | None
    stale: bool


class SoftwareTotal(Report, frozen=True):
    # Null: the Machines that report none.
    value: str | None
    machines: int
    # Lists exactly these Machines.
    url: str | None = None


class ClusterName(Report, frozen=True):
    source: str
    namespace: str
    name: str


class UnlistedNodes(Report, frozen=True, kw_only=True):
    """Nodes for which no Machine is seen, in the clusters that the cluster filters keep."""

    nodes: int
    clusters: int
    # How many clusters may have more such Nodes, of unknown number, and the first of those clusters.
    uncounted_clusters: int
    uncounted_in: tuple[ClusterName, ...]


class Machines(Report, frozen=True, kw_only=True):
    items: tuple[FleetMachine, ...]
    total: int
    next: str | None = None
    # By `osImage`, `kernel` and `runtime`: the most common first, and unknown last.
    totals: dict[str, tuple[SoftwareTotal, ...]]
    unlisted: UnlistedNodes
    missing_sources: tuple[SourceDoubt, ...]
