"""What is gathered about a cluster of any kind: its node groups, and the facts around them."""

from collections import Counter
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from collector import reports
from collector.objects.records import Base, Cluster, ClusterClass, ConfigPool, ControlPlane, Machine, Node
from collector.objects.version import Version
from collector.reports import Activity, Bucket, ObjectRef, Side, VersionCount, WaitReason
from collector.rules import versions
from collector.rules.clock import Clock
from collector.rules.cluster.ownership import ClusterObjects, MachineSet
from collector.rules.expiry import Support

# The oldest and the newest version that a node group runs.
Span = tuple[Version, Version]
CONTROL_PLANE_KEY = "ControlPlane"
_NO_OBJECTS = ClusterObjects(None, None, [], [], [], [])


def bucket_of(running: str | None, target: str | None) -> Bucket:
    order = versions.compare(running, target)
    return Bucket.UNKNOWN if order is None else Bucket.OFF_TARGET if order else Bucket.AT_TARGET


class GroupMachine(Struct, frozen=True):
    """A Machine, judged against its node group's target."""

    record: Machine
    bucket: Bucket
    # A controller has yet to replace or update the Machine.
    work: bool = False
    # That work is already in the group's spec.
    rolling: bool = False
    # No controller will ever replace or update the Machine.
    stranded: bool = False
    # What the provider confirms of a Machine that runs no kubelet.
    provider_version: str | None = None

    @property
    def running_version(self) -> str | None:
        return self.record.kubelet_version or self.provider_version

    @property
    def joined(self) -> bool:
        return self.bucket is not Bucket.JOINING


class NodeGroup(Struct, frozen=True, kw_only=True, dict=True):
    """A control plane or a worker group."""

    side: Side
    kind: str | None
    name: str | None
    record: Base | None
    # The version in the group's own spec, which during a chained upgrade is not yet its target.
    spec: str | None = None
    target: str | None = None
    # What the provider applies in place of the spec, after the cloud's own upgrade.
    sent: str | None = None
    # Neither the group nor its control plane names a version, so no controller will move the group.
    unasked: bool = False
    # The provider chooses the patch, so what runs is held only against the target's minor.
    by_minor: bool = False
    desired: int | None = None
    machines: tuple[GroupMachine, ...] = ()
    sets: tuple[MachineSet, ...] = ()
    reported: tuple[VersionCount, ...] | None = None
    # What runs on no Machines: a managed control plane, or the Nodes of a pool.
    machineless: tuple[VersionCount, ...] = ()
    # Replicas that exist, but of which nothing is known.
    unseen: int = 0
    # The group has unseen replicas, and not even their number is known.
    uncounted: bool = False
    managed: bool = False
    in_topology: bool = False
    # Work that no Machine need show: the spec has yet to get the target, or the provider is applying it.
    awaits_target: bool = False
    provider_busy: bool = False
    hold: WaitReason | None = None
    # Why the provider can never report the running version, or its patch.
    unconfirmable: str | None = None

    @cached_property
    def rolling(self) -> bool:
        """The group's spec asks for work that is not finished."""
        behind = not self.unasked and self._runs_below(self.sent or self.spec or self.target)
        return self.provider_busy or behind or any(machine.rolling for machine in self.machines)

    @cached_property
    def work(self) -> bool:
        behind = self._runs_below(self.target)
        return self.rolling or self.awaits_target or behind or any(machine.work for machine in self.machines)

    def _runs_below(self, version: str | None) -> bool:
        return any(versions.is_older(entry.version, self.binding(version)) for entry in self.machineless)

    def binding(self, version: str | None) -> str | None:
        """As much of a version as what runs has to match."""
        return versions.without_patch(version) if self.by_minor else version

    @property
    def key(self) -> str:
        """Names the group from one reading to the next."""
        return CONTROL_PLANE_KEY if self.side is Side.CONTROL_PLANE else f"{self.kind}/{self.name}"

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind or "ControlPlane", self.name or "")

    @cached_property
    def machine_records(self) -> list[Machine]:
        return [machine.record for machine in self.machines]

    @property
    def size(self) -> int:
        """How many Machines one step of an upgrade counts for this group."""
        if self.managed:
            return 1
        return self.desired or len(self.machines) or self.unseen or len(self.machineless)

    @property
    def activity(self) -> Activity:
        if not self.work:
            return Activity.IDLE
        return Activity.HELD if self.hold else Activity.MOVING if self.rolling else Activity.QUEUED

    @cached_property
    def running(self) -> list[str]:
        """The versions that are confirmed to run, oldest first."""
        found = {m.running_version for m in self.machines} | {e.version for e in self.machineless}
        return sorted((text for text in found if text and versions.kubernetes(text)), key=versions.sort_key)

    @cached_property
    def span(self) -> Span | None:
        found = list(filter(None, map(versions.kubernetes, self.running)))
        return (found[0], found[-1]) if found else None

    @cached_property
    def buckets(self) -> Counter[Bucket]:
        """Holds a bucket, at zero, also for a version that is reported without a count."""
        counts = Counter(machine.bucket for machine in self.machines)
        for entry in self.machineless:
            counts[bucket_of(entry.version, self.binding(self.target))] += entry.replicas or 0
        if self.unseen or self.uncounted:
            counts[Bucket.UNKNOWN] += self.unseen
        return counts


# A cluster's node groups. The control plane comes first.
Groups = tuple[NodeGroup, ...]


class UpgradeWork(NamedTuple):
    """How far an unfinished upgrade has come."""

    held: bool
    begun: bool
    from_version: str | None
    to_version: str | None
    steps: tuple[reports.Step, ...]
    waits: tuple[reports.Wait, ...]
    started_at: datetime | None
    last_progress_at: datetime | None
    manifests_applied: int | None = None


class NodeConfig(NamedTuple):
    """An OpenShift Node, and the pool that configures it."""

    node: Node
    pool: ConfigPool


class ClusterFacts(Struct, frozen=True, kw_only=True):
    """All that the state ladder, health, the findings and the report builder read."""

    namespace: str
    name: str
    uid: str | None
    # The Cluster, or OpenShift's ClusterVersion.
    record: Base | None
    providers: tuple[str, ...]
    distribution: reports.Distribution | None
    groups: Groups
    machines: list[Machine]
    # The records of the cluster and of every group of its Machines.
    owners: list[Base]
    missing: tuple[reports.Missing, ...]
    provisioning: bool
    # Objects that the upgrade state depends on could not be read.
    unreadable: bool
    # Something reports the version that the control plane runs.
    confirmed: bool
    work: UpgradeWork | None
    clock: Clock
    support: Support
    # How long anything may start, leave or stand still.
    stall_after: timedelta
    # The replicas of worker groups that the Cluster lists, but that were not read.
    unseen_workers: int = 0
    etcd_machines: tuple[Machine, ...] = ()
    cluster_class: ClusterClass | None = None
    class_missing: bool = False
    # Only of Cluster API.
    objects: ClusterObjects = _NO_OBJECTS
    # Only of OpenShift, by Machine name.
    node_configs: dict[str, NodeConfig] = {}

    @property
    def cluster(self) -> Cluster | None:
        return self.record if isinstance(self.record, Cluster) else None

    @property
    def control_plane_record(self) -> ControlPlane | None:
        return record if isinstance(record := self.groups[0].record, ControlPlane) else None

    @property
    def deleting(self) -> bool:
        return self.cluster is not None and self.cluster.deleted_at is not None
