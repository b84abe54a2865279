"""The results of queries over many reports. Like the reports, each serves JSON, OpenAPI and templates."""

from datetime import date, datetime
from enum import StrEnum
from typing import Generic, TypeVar

from collector.events import EventReport
from collector.reports import (
    Change,
    ClusterSummary,
    Finding,
    Health,
    Report,
    RolloutRecord,
    RolloutState,
    Severity,
    SourceState,
    UpgradeRecord,
    UpgradeState,
    WaitReason,
)
from collector.rules.goals.goal import Goal
from collector.rules.goals.machines import MachineInTheWay
from collector.rules.goals.plans import RingState
from collector.rules.goals.readiness import NOT_CHECKED, Blocker, BlockerReason, Caution
from collector.rules.goals.soak import Hitch
from collector.rules.goals.unconfirmed import AssumedPart
from collector.rules.goals.verdict import Position, Verdict

T = TypeVar("T")


class Page(Report, Generic[T], frozen=True, kw_only=True):
    items: tuple[T, ...]
    total: int
    next: str | None = None


class SourceDoubt(Report, frozen=True, kw_only=True):
    """A source that an answer lacks, or has only an old or partial reading of."""

    name: str
    # Null: there is no such source.
    state: SourceState | None
    stale: bool
    last_success_at: datetime | None
    message: str


class VersionTotal(Report, frozen=True, kw_only=True):
    """Machines are counted apart by how far the version is known to run on them."""

    # Null: the Machines that report no version.
    version: str | None
    clusters: int
    machines: int
    joining: int
    unconfirmed: int


class MinorTotal(VersionTotal, frozen=True, kw_only=True):
    # The Kubernetes project's date. The two counts also heed each source's own, and each cloud's.
    end_of_life: date | None
    end_of_life_clusters: int
    end_of_life_soon_clusters: int


class DistributionTotal(Report, frozen=True):
    version: str
    clusters: int


class Acknowledged(Report, frozen=True, kw_only=True):
    """The part of a summary's counts that is of acknowledged clusters."""

    clusters: int
    states: dict[UpgradeState, int]
    rollouts: dict[RolloutState, int]
    health: dict[Health, int]


class ClusterCount(Report, frozen=True, kw_only=True):
    clusters: int
    # Lists exactly these clusters. Null if no filter can name the label's value.
    url: str | None = None


class LabelTotal(ClusterCount, frozen=True, kw_only=True):
    # Null: the clusters that lack the label.
    value: str | None
    # By filter, such as `state`, and then by each of its values that occurs.
    counts: dict[str, dict[str, ClusterCount]]


class LabelTotals(Report, frozen=True):
    label: str
    rows: tuple[LabelTotal, ...]


class NeedsLook(Report, frozen=True, kw_only=True):
    """What someone coming on call should see. Acknowledged clusters are left out."""

    # As `needsLook=true` lists them. The next four are among them, and may overlap.
    clusters: int
    health_unknown: int
    error_findings: int
    end_of_life: int
    certificates_expiring: int
    # Broken ClusterClasses, and sources that cannot be relied on. Only the `source` filter narrows these.
    classes: int
    sources: int


class Summary(Report, frozen=True, kw_only=True):
    at: datetime
    clusters: int
    machines: int
    states: dict[UpgradeState, int]
    rollouts: dict[RolloutState, int]
    # UpToDate, with no rollout.
    settled: int
    health: dict[Health, int]
    acknowledged: Acknowledged
    needs_look: NeedsLook
    minors: tuple[MinorTotal, ...]
    versions: tuple[VersionTotal, ...]
    distribution_versions: tuple[DistributionTotal, ...]
    by: LabelTotals | None = None
    missing_sources: tuple[SourceDoubt, ...]


class MachineCount(Report, frozen=True):
    version: str | None
    machines: int
    joining: int
    unconfirmed: int


class VersionsAt(Report, frozen=True):
    """Holds until the next entry."""

    at: datetime
    versions: tuple[MachineCount, ...]


class FleetEvent(EventReport, frozen=True, kw_only=True):
    # The reason of a wait, the new health, or a finding's code.
    reason: str | None
    # The cluster's, at the time.
    labels: dict[str, str]


class Events(Report, frozen=True, kw_only=True):
    """There is no total, since a count would have to read every event."""

    items: tuple[FleetEvent, ...]
    next: str | None
    since: datetime | None
    until: datetime | None
    # The page is short because the search stopped at this time. `next` goes on from there.
    searched_to: datetime | None
    # Earlier events are past the retention limit.
    pruned_before: datetime | None
    missing_sources: tuple[SourceDoubt, ...]


class ClassHistory(Report, frozen=True, kw_only=True):
    # Newest first.
    changes: tuple[Change, ...]
    # Older entries exist. Ask again with `at` to see them.
    truncated: bool


class ClusterHistory(ClassHistory, frozen=True, kw_only=True):
    # Newest first.
    events: tuple[FleetEvent, ...]
    # Oldest first.
    versions: tuple[VersionsAt, ...]
    until: datetime
    upgrades: tuple[UpgradeRecord, ...]
    rollouts: tuple[RolloutRecord, ...]


class Holder(StrEnum):
    SOURCE = "Source"
    CLUSTER_CLASS = "ClusterClass"
    CLUSTER = "Cluster"


class FleetFinding(Finding, frozen=True, kw_only=True):
    """A finding with what has it. A source's own has no namespace, name or URL."""

    kind: Holder
    source: str
    namespace: str | None
    name: str | None
    url: str | None
    stale: bool
    labels: dict[str, str] = {}


class FindingGroup(Report, frozen=True, kw_only=True):
    code: str
    severity: Severity
    count: int
    # What `count` is made of.
    clusters: int
    classes: int
    sources: int
    why: str
    action: str


class Findings(Page[FleetFinding], frozen=True, kw_only=True):
    """The items come in the order of the groups."""

    groups: tuple[FindingGroup, ...]
    missing_sources: tuple[SourceDoubt, ...]


class GateVerdict(StrEnum):
    DONE = "Done"
    NOT_DONE = "NotDone"
    UNKNOWN = "Unknown"


class JudgedScope(Report, frozen=True, kw_only=True):
    selector: str
    sources: tuple[str, ...]
    # Empty: all that the reader may see.
    namespaces: tuple[str, ...]
    # The reader's token or groups hide part of the fleet, if there is more.
    limited: bool
    # The sources that read only some namespaces, and which. Clusters in the others were not judged.
    source_namespaces: dict[str, tuple[str, ...]]


class ClusterSoak(Report, frozen=True, kw_only=True):
    """Of a soak that was served long ago, only as much history is read as proves it."""

    # Since when it has been healthy on the goal, and how much of that time was observed.
    since: datetime | None
    served_seconds: int
    # What last started its time again.
    restarted_by: Hitch | None
    restarted_at: datetime | None
    # Null while the clock runs.
    stopped_by: Hitch | None
    # It was created on the goal after the others met it, and needs no soak of its own.
    exempt: bool


class WaveCluster(ClusterSummary, frozen=True, kw_only=True):
    position: Position
    verdict: Verdict
    reason: str
    # Null unless the cluster has yet to be asked for a version.
    ready: bool | None
    blockers: tuple[Blocker, ...]
    cautions: tuple[Caution, ...]
    # The first few Machines that miss the goal, and how many do.
    machines_in_the_way: tuple[MachineInTheWay, ...] = ()
    machines_in_the_way_total: int = 0
    # Both are null unless a soak is asked for. The time is when it ended, or the earliest that it can.
    soak: ClusterSoak | None = None
    soak_ends_at: datetime | None = None


class AcceptedCluster(Report, frozen=True):
    source: str
    namespace: str
    name: str
    parts: tuple[AssumedPart, ...]


class Judged(Report, frozen=True, kw_only=True):
    verdict: GateVerdict
    reason: str
    # The goal's versions, with spaces between them. Null if it has none.
    version: str | None
    goal: Goal
    # What `acceptUnconfirmed` took on trust. The list stops at `limit`; the total counts clusters.
    accepted: tuple[AcceptedCluster, ...]
    accepted_total: int
    at: datetime
    scope: JudgedScope
    # The clusters that match, less those that are skipped.
    counted: int
    done: int
    missing_sources: tuple[SourceDoubt, ...]
    # The polled sources that have not been wholly read since `readAfter`.
    awaited_sources: tuple[str, ...]
    # What looks mistyped in the question. With any, the verdict is not Done.
    warnings: tuple[str, ...]
    # Whether health was asked for, as a soak does.
    healthy: bool = False
    soak_seconds: int | None = None
    # When the last cluster's soak ended, or the earliest that it can. Null until all have begun.
    soak_ends_at: datetime | None = None
    # The first few clusters that are Done although Degraded or Unavailable, and how many are.
    done_unhealthy: tuple[WaveCluster, ...] = ()
    done_unhealthy_total: int = 0


class GateRing(Report, frozen=True, kw_only=True):
    name: str
    state: RingState
    verdict: GateVerdict
    reason: str
    soak_ends_at: datetime | None
    passed_at: datetime | None


class Gate(Judged, frozen=True, kw_only=True):
    """Both lists stop at `limit`."""

    blocking: tuple[WaveCluster, ...]
    skipped: tuple[WaveCluster, ...]
    skipped_total: int
    # The plan that was asked about, and those of its rings that were judged.
    plan: str | None = None
    rings: tuple[GateRing, ...] = ()


class Stall(Report, frozen=True):
    # Null: no cause is known.
    reason: WaitReason | None
    clusters: int
    examples: tuple[WaveCluster, ...]


class BlockerTotal(Report, frozen=True):
    reason: BlockerReason
    clusters: int


class DoneAt(Report, frozen=True):
    at: datetime
    done: int
    counted: int


class Wave(Judged, frozen=True, kw_only=True):
    positions: dict[Position, int]
    by: LabelTotals | None = None
    stalls: tuple[Stall, ...]
    # Clusters that are stalled on an upgrade short of the goal, so that their position is not Stalled.
    earlier_stalls: tuple[Stall, ...]
    # How many of those not yet asked can go now, and what stops the others.
    ready: int
    blockers: tuple[BlockerTotal, ...]
    not_checked: str = NOT_CHECKED
    # The wave's `done` and `counted` at each time, without a soak. Empty until a cluster has been asked.
    history: tuple[DoneAt, ...]
    items: tuple[WaveCluster, ...]
    total: int
    next: str | None = None
