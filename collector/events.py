"""The things that happen to a fleet, as JSON and templates give them."""

from datetime import datetime
from enum import StrEnum

from collector.reports import ObjectRef, Report


class EventType(StrEnum):
    UPGRADE_STARTED = "UpgradeStarted"
    UPGRADE_HELD = "UpgradeHeld"
    UPGRADE_STALLED = "UpgradeStalled"
    UPGRADE_RESUMED = "UpgradeResumed"
    UPGRADE_FINISHED = "UpgradeFinished"
    ROLLOUT_STARTED = "RolloutStarted"
    ROLLOUT_HELD = "RolloutHeld"
    ROLLOUT_STALLED = "RolloutStalled"
    ROLLOUT_RESUMED = "RolloutResumed"
    ROLLOUT_FINISHED = "RolloutFinished"
    HEALTH_CHANGED = "HealthChanged"
    FINDING_RAISED = "FindingRaised"
    FINDING_CLEARED = "FindingCleared"
    CLUSTER_SEEN = "ClusterSeen"
    CLUSTER_GONE = "ClusterGone"
    CLASS_CHANGED = "ClassChanged"
    PROVIDER_CHANGED = "ProviderChanged"
    SOURCE_FAILED = "SourceFailed"
    SOURCE_RECOVERED = "SourceRecovered"
    RING_PASSED = "RingPassed"
    PLAN_AT_RISK = "PlanAtRisk"


class EventKind(StrEnum):
    """What an event's `name` names."""

    CLUSTER = "Cluster"
    CLUSTER_CLASS = "ClusterClass"
    SOURCE = "Source"
    PLAN = "Plan"


class EventReport(Report, frozen=True, kw_only=True):
    # Rises in the order of commit.
    id: int
    at: datetime
    type: EventType
    kind: EventKind
    # A plan's event has no source or namespace, and a source's has no namespace or name.
    source: str | None
    namespace: str | None
    name: str | None
    # What happened, with its versions, in one sentence.
    message: str
    # The reason, the object and the controller's own words, as one text.
    cause: str | None
    object: ObjectRef | None
    # The page that tells more.
    url: str | None
