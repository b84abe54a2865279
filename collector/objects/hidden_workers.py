"""Workers that a cloud runs with no Machine and no MachinePool. A provider's row names its own."""

from typing import NamedTuple

from collector.objects.common import Item
from collector.objects.kinds import FARGATE_PROFILE, Kind
from collector.objects.records import WorkerProfile


class HiddenWorkers(NamedTuple):
    """With neither `flag` nor `profile`, they exist whenever the cluster has no MachinePool."""

    # Shown as the kind of their worker group.
    kind: str
    # Why nothing confirms their version.
    reason: str
    # The control plane's field that turns them on.
    flag: tuple[str, ...] = ()
    # The kind of which each object stands for a group of them.
    profile: Kind | None = None


AUTOPILOT = HiddenWorkers(
    "Autopilot",
    "GKE Autopilot runs the Nodes, and no object reports their version.",
    flag=("spec.enableAutopilot",),
)
FARGATE = HiddenWorkers(
    FARGATE_PROFILE.kind,
    "A Fargate Node keeps its version until its Pod is replaced, and no object reports that version.",
    profile=FARGATE_PROFILE,
)
ROSA_DEFAULT_POOLS = HiddenWorkers(
    "DefaultPools",
    "No MachinePool stands for ROSA's default pools, so no object reports their version. "
    "The AWS provider creates those MachinePools from v2.9.2 on.",
)


def worker_profile(item: Item) -> WorkerProfile:
    fields = item.base()
    fields["cluster_name"] = item.name_at("spec.clusterName") or fields["cluster_name"]
    return WorkerProfile(**fields)
