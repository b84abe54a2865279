"""The result types. One definition serves storage, JSON, OpenAPI and templates."""

from datetime import date, datetime
from enum import StrEnum

import msgspec

# Stored beside every report. Raise it, and migrate, when stored reports or columns would be misread.
REPORT_FORMAT = 2


class Report(msgspec.Struct, frozen=True, rename="camel", gc=False):
    pass


class UpgradeState(StrEnum):
    DELETING = "Deleting"
    PROVISIONING = "Provisioning"
    HELD = "Held"
    STALLED = "Stalled"
    UPGRADING = "Upgrading"
    PENDING = "Pending"
    DRIFTED = "Drifted"
    UNKNOWN = "Unknown"
    UP_TO_DATE = "UpToDate"


# No upgrade, creation or deletion is under way.
AT_REST = (UpgradeState.UP_TO_DATE, UpgradeState.DRIFTED, UpgradeState.UNKNOWN)


class RolloutState(StrEnum):
    HELD = "Held"
    STALLED = "Stalled"
    ROLLING = "Rolling"
    PENDING = "Pending"


class Health(StrEnum):
    HEALTHY = "Healthy"
    DEGRADED = "Degraded"
    UNAVAILABLE = "Unavailable"
    UNKNOWN = "Unknown"


class Meaning(StrEnum):
    BAD = "Bad"
    WARNING = "Warning"
    UNKNOWN = "Unknown"
    ACTIVITY = "Activity"
    GOOD = "Good"
    NEUTRAL = "Neutral"


class Severity(StrEnum):
    ERROR = "Error"
    WARNING = "Warning"
    INFO = "Info"


class Bucket(StrEnum):
    AT_TARGET = "atTarget"
    OFF_TARGET = "offTarget"
    JOINING = "joining"
    UNKNOWN = "unknown"


class Evidence(StrEnum):
    """How far a version is known to run. Unconfirmed: it has a Node, but no kubelet reports a version."""

    RUNNING = "Running"
    JOINING = "Joining"
    UNCONFIRMED = "Unconfirmed"


class Activity(StrEnum):
    """What a control plane or group is doing about an upgrade. Idle: it has no work left."""

    MOVING = "Moving"
    QUEUED = "Queued"
    HELD = "Held"
    IDLE = "Idle"


class Side(StrEnum):
    CONTROL_PLANE = "ControlPlane"
    WORKERS = "Workers"


class MachineRole(StrEnum):
    """Etcd: a member of an external etcd cluster, which runs no kubelet."""

    CONTROL_PLANE = "ControlPlane"
    WORKER = "Worker"
    ETCD = "Etcd"


class StepState(StrEnum):
    DONE = "Done"
    RUNNING = "Running"
    WAITING = "Waiting"


class WaitReason(StrEnum):
    PAUSED = "Paused"
    DEFERRED = "Deferred"
    UPGRADE_HOOK = "UpgradeHook"
    ON_DELETE = "OnDelete"
    WORKERS_NOT_ASKED = "WorkersNotAsked"
    LIFECYCLE_HOOK = "LifecycleHook"
    TOPOLOGY_ERROR = "TopologyError"
    MACHINE_FAILED = "MachineFailed"
    DRAIN_BLOCKED = "DrainBlocked"
    MACHINE_HOOK = "MachineHook"
    VOLUME_DETACH = "VolumeDetach"
    NODE_DEGRADED = "NodeDegraded"
    ETCD_NOT_READY = "EtcdNotReady"
    CONTROL_PLANE_UNHEALTHY = "ControlPlaneUnhealthy"
    PREFLIGHT_FAILED = "PreflightFailed"
    CONTROLLER_ERROR = "ControllerError"
    INFRASTRUCTURE_NOT_READY = "InfrastructureNotReady"
    NODE_NOT_JOINED = "NodeNotJoined"
    DRAINING = "Draining"
    MACHINE_DELETING = "MachineDeleting"
    IN_PLACE_UPDATE = "InPlaceUpdate"
    PROVIDER_UPDATE = "ProviderUpdate"
    OPERATORS_UPDATING = "OperatorsUpdating"
    CONTROLLER_PENDING = "ControllerPending"


class Outcome(StrEnum):
    IN_PROGRESS = "InProgress"
    COMPLETED = "Completed"
    COMPLETED_WITH_DRIFT = "CompletedWithDrift"
    UNCONFIRMED = "Unconfirmed"
    SUPERSEDED = "Superseded"
    CLUSTER_DELETED = "ClusterDeleted"
    NO_LONGER_SEEN = "NoLongerSeen"


class ClassState(StrEnum):
    """Unknown: the controller has not validated the class as it now stands."""

    BROKEN = "Broken"
    PAUSED = "Paused"
    OUTDATED = "Outdated"
    UNKNOWN = "Unknown"
    VALID = "Valid"


class ClassReach(StrEnum):
    """How far a class, as it now stands, has reached a cluster. Rolling includes what is still pending."""

    DONE = "Done"
    NOT_APPLIED = "NotApplied"
    ROLLING = "Rolling"
    HELD = "Held"
    STALLED = "Stalled"
    UNKNOWN = "Unknown"


class RefsOrigin(StrEnum):
    CONTRACT_LABELS = "ContractLabels"
    CONDITION = "Condition"


class SourceState(StrEnum):
    OK = "Ok"
    PARTIAL = "Partial"
    FAILED = "Failed"
    WAITING = "Waiting"
    RETIRED = "Retired"
    # Only in a view of the past.
    PRUNED = "Pruned"


class ObjectRef(Report, frozen=True):
    kind: str
    name: str


class ClassRef(Report, frozen=True):
    namespace: str
    name: str


class VersionCount(Report, frozen=True):
    """An entry of Cluster API's `status.versions`. Null replicas are not counted, not zero."""

    version: str
    replicas: int | None


class Segment(Report, frozen=True):
    """A piece of a version bar. A control plane without Machines has no replicas."""

    version: str | None
    replicas: int | None
    evidence: Evidence


class Progress(Report, frozen=True):
    desired: int | None = None
    at_target: int = 0
    off_target: int = 0
    joining: int = 0
    unknown: int = 0


class ConditionReport(Report, frozen=True, kw_only=True):
    """A stale condition describes an older spec, so its meaning is Unknown."""

    type: str
    status: str
    reason: str | None
    message: str | None
    severity: str | None
    last_transition_time: datetime | None
    stale: bool
    meaning: Meaning


class Finding(Report, frozen=True, kw_only=True):
    """A cluster, class or source has at most one finding of each code."""

    code: str
    severity: Severity
    object: ObjectRef
    message: str
    why: str
    action: str
    # Since when it has stood. Null: unknown, as when the first reading already showed it.
    since: datetime | None = None


class MachineReport(Report, frozen=True, kw_only=True):
    # Node, on OpenShift hosts that have no Machine.
    kind: str = "Machine"
    name: str
    node_name: str | None
    spec_version: str | None
    # Where an upgrade in place has taken the Machine without changing its spec.
    applied_version: str | None = None
    kubelet_version: str | None
    # Null in these seven: nothing reports the value, or the snapshot is from a release that did not keep it.
    os_image: str | None = None
    kernel_version: str | None = None
    container_runtime_version: str | None = None
    failure_domain: str | None = None
    provider_id: str | None = msgspec.field(default=None, name="providerID")
    role: MachineRole | None = None
    # The name of its control plane or worker group.
    group: str | None = None
    bucket: Bucket
    machine_set: str | None = None
    phase: str | None = None
    deleting: bool = False
    # Not yet in service, and still within its time to start.
    starting: bool = False
    # An upgrade or rollout has yet to replace or update the Machine. Null: nothing tells.
    outdated: bool | None = None
    # Why the Machine is unhealthy, if it is.
    problem: str | None = None
    created_at: datetime | None = None
    certificates_expire_at: datetime | None = None
    conditions: tuple[ConditionReport, ...] = ()


class MachineSetReport(Report, frozen=True, kw_only=True):
    name: str
    spec_version: str | None
    desired: int | None
    versions: tuple[VersionCount, ...]
    reported_versions: tuple[VersionCount, ...] | None
    # Its deployment's selector no longer matches it, so nothing will scale it down.
    left_behind: bool = False
    conditions: tuple[ConditionReport, ...] = ()


class SideSummary(Report, frozen=True, kw_only=True):
    versions: tuple[VersionCount, ...]
    segments: tuple[Segment, ...]
    progress: Progress


class GroupReport(SideSummary, frozen=True, kw_only=True):
    kind: str
    name: str
    in_topology: bool = False
    spec_version: str | None
    target_version: str | None
    reported_versions: tuple[VersionCount, ...] | None
    # Why the provider can never report the running version, or its patch. Null where it can.
    unconfirmable: str | None = None
    activity: Activity
    conditions: tuple[ConditionReport, ...]
    machine_sets: tuple[MachineSetReport, ...] = ()
    machines: tuple[MachineReport, ...]


class ControlPlaneReport(SideSummary, frozen=True, kw_only=True):
    kind: str | None
    name: str | None
    # It runs on no Machines of this cluster.
    managed: bool
    # The lowest current version.
    version: str | None
    spec_version: str | None
    target_version: str | None
    reported_versions: tuple[VersionCount, ...] | None
    # Why the provider can never report the running version, or its patch. Null where it can.
    unconfirmable: str | None = None
    activity: Activity
    conditions: tuple[ConditionReport, ...]
    machines: tuple[MachineReport, ...]


class WorkersReport(SideSummary, frozen=True, kw_only=True):
    reported_versions: tuple[VersionCount, ...] | None
    groups: tuple[GroupReport, ...]


class EtcdReport(Report, frozen=True, kw_only=True):
    """The Machines of an external etcd cluster. They run no kubelet, so they are in no count of versions."""

    machines: tuple[MachineReport, ...]


class Distribution(Report, frozen=True):
    name: str
    version: str | None
    target_version: str | None


class Step(Report, frozen=True):
    part: Side
    version: str
    state: StepState
    machines: int
    machines_done: int


class Cause(Report, frozen=True, kw_only=True):
    """Why something is not green: the object, its controller's own words, and the command to look further."""

    object: ObjectRef
    message: str
    since: datetime | None
    kubectl: str


class Wait(Cause, frozen=True, kw_only=True):
    reason: WaitReason


class Estimate(Report, frozen=True, kw_only=True):
    finish_at: datetime
    seconds_left: int
    machines_done: int
    machines_left: int
    seconds_per_machine: int
    basis: str


class UpgradeStatus(Report, frozen=True, kw_only=True):
    state: UpgradeState
    # Always a Kubernetes version; a distribution's target is in `distribution`.
    target_version: str | None
    # The ends of the upgrade under way. They are distribution versions where the cluster has one.
    from_version: str | None = None
    to_version: str | None = None
    percent: int | None = None
    steps: tuple[Step, ...] = ()
    # The most telling cause comes first.
    waiting_on: tuple[Wait, ...] = ()
    # Why the state is Drifted or Unknown.
    cause: Cause | None = None
    started_at: datetime | None = None
    last_progress_at: datetime | None = None
    stalls_at: datetime | None = None
    estimate: Estimate | None = None
    # OpenShift updates its operators before any Node; this count shows that it is moving.
    manifests_applied: int | None = None


class RolloutStatus(Report, frozen=True, kw_only=True):
    """Machines are being replaced or updated with no change of Kubernetes version."""

    state: RolloutState
    # What differs, as far as the objects tell.
    reasons: tuple[str, ...]
    # How many Machines are left to replace. Null: the objects do not say which.
    outdated: int | None
    percent: int = 0
    waiting_on: tuple[Wait, ...] = ()
    started_at: datetime | None = None
    last_progress_at: datetime | None = None
    stalls_at: datetime | None = None
    estimate: Estimate | None = None


class Missing(Report, frozen=True):
    """Something that the report had to do without: unreadable, or else absent from what was read."""

    message: str
    unreadable: bool = False
    # What was unreadable or cannot be seen: one object, or (with no name) every object of that kind.
    kind: str | None = None
    name: str | None = None


class Acknowledgement(Report, frozen=True):
    """A team accepts a cluster's known trouble through that day."""

    until: date
    note: str | None


class ClassOffer(Report, frozen=True):
    """The versions to which a cluster's class can take it. Empty: any, one minor at a time."""

    versions: tuple[str, ...]
    plans_by_extension: bool


class ClusterBase(Report, frozen=True, kw_only=True):
    source: str = ""
    namespace: str
    name: str
    uid: str | None
    url: str | None = None
    observed_at: datetime | None = None
    stale: bool = False
    labels: dict[str, str]
    cluster_class: ClassRef | None
    # The controllers have applied the class as it now stands. Null: there is none, or nothing tells.
    class_applied: bool | None = None
    # Short names of the infrastructure and control-plane providers, such as AWS and Kubeadm.
    providers: tuple[str, ...]
    paused: bool
    acknowledgement: Acknowledgement | None = None
    incomplete: bool
    missing: tuple[Missing, ...]
    health: Health
    health_reason: str | None
    health_cause: Cause | None = None
    distribution: Distribution | None
    upgrade: UpgradeStatus
    rollout: RolloutStatus | None = None
    findings: tuple[Finding, ...]

    @property
    def change(self) -> UpgradeStatus | RolloutStatus:
        """What a list shows: an upgrade, creation or deletion under way, or else the rollout."""
        return self.rollout if self.rollout and self.upgrade.state in AT_REST else self.upgrade


class ClusterSummary(ClusterBase, frozen=True, kw_only=True):
    """A cluster in a list."""

    control_plane: SideSummary
    workers: SideSummary


class Link(Report, frozen=True):
    name: str
    url: str


class ClusterReport(ClusterBase, frozen=True, kw_only=True):
    created_at: datetime | None
    class_offer: ClassOffer | None
    # The class that the cluster has left, until the controllers have applied the new class.
    rebased_from: ClassRef | None = None
    control_plane: ControlPlaneReport
    workers: WorkersReport
    etcd: EtcdReport | None = None
    conditions: tuple[ConditionReport, ...]
    # The configuration's `links`. They are filled in when the report is served.
    links: tuple[Link, ...] = ()

    @property
    def parts(self) -> tuple[ControlPlaneReport | GroupReport, ...]:
        return (self.control_plane, *self.workers.groups)

    @property
    def machines(self) -> list[MachineReport]:
        return [machine for part in self.parts for machine in part.machines]

    def summary(self) -> ClusterSummary:
        def side(full: SideSummary) -> SideSummary:
            return SideSummary(versions=full.versions, segments=full.segments, progress=full.progress)

        shared = {name: getattr(self, name) for name in ClusterBase.__struct_fields__}
        return ClusterSummary(**shared, control_plane=side(self.control_plane), workers=side(self.workers))


class OutdatedRef(Report, frozen=True):
    kind: str
    # The draft message format names no template.
    name: str | None
    current: str
    latest: str


class TemplateRefReport(Report, frozen=True, kw_only=True):
    path: str
    group: str
    kind: str
    name: str
    current: str
    latest: str | None
    outdated: bool | None


class ClassUser(Report, frozen=True, kw_only=True):
    namespace: str
    name: str
    url: str | None = None
    # The lowest version that runs anywhere in the cluster.
    version: str | None
    state: UpgradeState
    rollout: RolloutState | None = None
    class_applied: bool | None = None
    reach: ClassReach = ClassReach.UNKNOWN


class ClassReport(Report, frozen=True, kw_only=True):
    source: str = ""
    namespace: str
    name: str
    uid: str | None
    url: str | None = None
    observed_at: datetime | None = None
    stale: bool = False
    labels: dict[str, str]
    state: ClassState
    kubernetes_versions: tuple[str, ...]
    refs: tuple[TemplateRefReport, ...]
    outdated_refs: tuple[OutdatedRef, ...]
    # Null: nothing could tell, so an empty `outdatedRefs` is not a clean bill.
    outdated_refs_from: RefsOrigin | None
    conditions: tuple[ConditionReport, ...]
    findings: tuple[Finding, ...]
    clusters: tuple[ClassUser, ...] = ()
    # How many of `clusters` have each reach.
    reach: dict[ClassReach, int] = {}


class ProviderReport(Report, frozen=True, kw_only=True):
    name: str
    type: str | None
    version: str | None
    deprecated_contract: bool | None


class Management(Report, frozen=True, kw_only=True):
    """What is installed on a management cluster."""

    cluster_api_version: str | None = None
    api_version: str | None = None
    providers: tuple[ProviderReport, ...] = ()
    findings: tuple[Finding, ...] = ()


class SourceReport(Report, frozen=True, kw_only=True):
    name: str
    state: SourceState
    stale: bool
    ingested: bool = False
    # The last complete poll, the last that read anything, and the last that was tried.
    last_success_at: datetime | None
    observed_at: datetime | None
    last_poll_at: datetime | None
    last_poll_seconds: float | None = None
    error: str | None
    warnings: tuple[str, ...] = ()
    management: Management


class FleetReport(Report, frozen=True, kw_only=True):
    """What `capiscope report -o json` prints."""

    clusters: tuple[ClusterReport, ...]
    cluster_classes: tuple[ClassReport, ...]
    sources: tuple[SourceReport, ...]


class FleetListing(Report, frozen=True, kw_only=True):
    """A fleet with no groups or Machines, which is enough for a table."""

    clusters: tuple[ClusterSummary, ...]
    cluster_classes: tuple[ClassReport, ...]
    sources: tuple[SourceReport, ...]


class Period(Report, frozen=True):
    start: datetime
    end: datetime


class Delay(Report, frozen=True, kw_only=True):
    """A hold or stall with one cause, from the first reading that showed it to the last."""

    state: UpgradeState
    start: datetime
    end: datetime
    cause: WaitReason | None = None
    object: ObjectRef | None = None
    message: str | None = None


class ChangeRecord(Report, frozen=True, kw_only=True):
    """How a change to a cluster's Machines went."""

    source: str = ""
    namespace: str
    name: str
    uid: str | None
    started_at: datetime
    # False: the change was under way when first seen, and `startedAt` is the objects' best evidence.
    start_witnessed: bool
    control_plane_finished_at: datetime | None = None
    finished_at: datetime | None = None
    outcome: Outcome = Outcome.IN_PROGRESS
    percent: int = 0
    held_seconds: int = 0
    stalled_seconds: int = 0
    delays: tuple[Delay, ...] = ()
    missed_polls: tuple[Period, ...] = ()
    # The cluster's, during the change. They are filled in when the record is served.
    labels: dict[str, str] = {}


class UpgradeRecord(ChangeRecord, frozen=True, kw_only=True):
    # Names the distribution when `from` and `to` are its versions.
    distribution: str | None = None
    from_version: str | None = msgspec.field(name="from")
    to_version: str | None = msgspec.field(name="to")


class RolloutRecord(ChangeRecord, frozen=True, kw_only=True):
    reasons: tuple[str, ...]
    # How many Machines the rollout has replaced or updated. Null in a past view of an open rollout.
    machines: int | None = 0


class ChangeKind(StrEnum):
    SEEN = "Seen"
    TARGET = "Target"
    STATE = "State"
    ROLLOUT = "Rollout"
    HEALTH = "Health"
    CLASS = "Class"
    CONDITION = "Condition"
    GONE = "Gone"


class Change(Report, frozen=True, kw_only=True):
    at: datetime
    kind: ChangeKind
    # What changed: a condition's type, or the part whose target moved.
    subject: str | None = None
    before: str | None = None
    after: str | None = None
    message: str | None = None
