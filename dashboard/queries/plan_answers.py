"""The results of the queries in `dashboard.queries.plans`."""

from datetime import date, datetime

from collector.reports import Health, Report, RolloutState
from collector.rules.goals.forecast import Forecast, MissedDate
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import RingState, Selection
from collector.rules.goals.verdict import Position, Verdict
from dashboard.queries.answers import DoneAt, Page, SourceDoubt


class PlanCluster(Report, frozen=True, kw_only=True):
    source: str
    namespace: str
    name: str
    url: str
    # Null: it is in no ring.
    ring: str | None
    position: Position
    verdict: Verdict
    reason: str
    health: Health


class PlanRow(PlanCluster, frozen=True, kw_only=True):
    """A cluster with its dates."""

    ring_state: RingState | None
    out_of_order: bool
    # Null unless the cluster has yet to be asked for a version.
    ready: bool | None
    # Why it stops its ring, or troubles a ring that has passed.
    causes: tuple[str, ...]
    # Why it is not ready.
    blockers: tuple[str, ...]
    # Since when it has met the goal, as far back as history goes. Null if it does not.
    done_at: datetime | None
    # These three are its ring's. `due` is the plan's where the ring has none.
    soak_ends_at: datetime | None
    passed_at: datetime | None
    due: date | None
    # Those of the configured labels that the cluster has.
    labels: dict[str, str] = {}
    # The codes of its findings, and the state of its rollout if one is open.
    findings: tuple[str, ...] = ()
    rollout: RolloutState | None = None


class ClusterSample(Report, frozen=True, kw_only=True):
    total: int = 0
    # The first few, by address.
    items: tuple[PlanCluster, ...] = ()


class CauseGroup(ClusterSample, frozen=True, kw_only=True):
    # A WaitReason, BlockerReason, Position or Hitch.
    cause: str
    # What is said of most of the group's clusters.
    message: str


class RingProgress(Selection, frozen=True, kw_only=True):
    name: str
    state: RingState
    # The state's cause, in a sentence.
    reason: str
    # Without the clusters that are skipped, as the gate counts.
    total: int
    done: int
    positions: dict[Position, int]
    due: date | None
    soak_seconds: int
    # While Soaking: when the soak will end if all goes well, and how much is left to observe.
    soak_ends_at: datetime | None = None
    soak_left_seconds: int | None = None
    # Why the soak's clock is not running. `soakEndsAt` is then null.
    clock_stopped: str | None = None
    passed_at: datetime | None = None
    # How many of its clusters are now off the goal or Unavailable, although it has passed.
    troubled: int = 0
    # How many have since set off on another upgrade. They are not done, and are no trouble.
    moved_on: int = 0
    # How many have moved although the ring is Waiting.
    out_of_order: int = 0
    # Those that could hold clusters of this ring.
    missing_sources: tuple[SourceDoubt, ...] = ()


class RingDetail(RingProgress, frozen=True, kw_only=True):
    # Until it has passed: the clusters that are not done or hold up the soak, by cause, largest group first.
    stops: tuple[CauseGroup, ...] = ()
    # Of the clusters not yet asked: how many can go now, and the others by blocker.
    ready: int = 0
    not_ready: tuple[CauseGroup, ...] = ()
    # The `troubled` clusters, by cause.
    trouble: tuple[CauseGroup, ...] = ()


class PlanBase(Selection, frozen=True, kw_only=True):
    name: str
    url: str
    goal: Goal
    due: date | None
    at: datetime
    # Over all its rings.
    total: int
    done: int
    # When its last ring passed. Null while the plan is open.
    passed_at: datetime | None
    # The reader's token or groups hide part of the fleet, if there is more. All is judged over the rest.
    limited: bool
    missing_sources: tuple[SourceDoubt, ...]


class PlanSummary(PlanBase, frozen=True, kw_only=True):
    rings: tuple[RingProgress, ...]
    # As in PlanDetail.
    missed: tuple[MissedDate, ...] = ()


class Plans(Page[PlanSummary], frozen=True, kw_only=True):
    """All of them, on one page."""

    missing_sources: tuple[SourceDoubt, ...]


class PlanDetail(PlanBase, frozen=True, kw_only=True):
    soak_tolerance_seconds: int
    rings: tuple[RingDetail, ...]
    # The clusters that the plan selects and no ring does.
    unassigned: ClusterSample
    out_of_order: ClusterSample
    # Null until there is a basis, and once every ring has passed.
    forecast: Forecast | None = None
    # Why an open plan has no forecast.
    no_forecast: str | None = None
    # The due dates that were missed, or will be. Some are known without a forecast.
    missed: tuple[MissedDate, ...] = ()
    # `done` and `total` at each time. Empty until a cluster has been asked.
    history: tuple[DoneAt, ...] = ()


class OpenPlan(Report, frozen=True, kw_only=True):
    name: str
    url: str
    goal: Goal
    due: date | None
    total: int
    done: int
    # The first ring that has not passed, and its state.
    ring: str
    state: RingState


class Membership(Report, frozen=True, kw_only=True):
    """A plan that selects a cluster."""

    plan: str
    url: str
    goal: Goal
    # Null: no ring of the plan matches the cluster.
    ring: str | None
    due: date | None
