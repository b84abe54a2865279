"""The word, tone and icon of every state, declared together so that colour is never the only signal."""

from enum import Enum
from typing import NamedTuple

from collector.events import EventType
from collector.reports import (
    Activity,
    Bucket,
    ClassReach,
    ClassState,
    Health,
    Meaning,
    Outcome,
    RolloutState,
    Severity,
    SourceState,
    StepState,
    UpgradeState,
)
from collector.rules.finding_codes import FINDING_CODES
from collector.rules.goals.plans import RingState
from collector.rules.goals.verdict import Position
from dashboard.queries.answers import GateVerdict


class Badge(NamedTuple):
    word: str
    tone: str
    icon: str


_UNKNOWN = Badge("Unknown", "quiet", "question")
_STALLED = Badge("Stalled", "bad", "stop")
_HELD = Badge("Held", "warn", "pause")
_DRIFTED = Badge("Drifted", "warn", "differs")
_PENDING = Badge("Pending", "busy", "clock")
_UPGRADING = Badge("Upgrading", "busy", "up")
_DONE = Badge("Done", "good", "check")
_WARNING = Badge("Warning", "warn", "warning")

# By enum first: members of different enums that are spelled alike are equal as keys.
_BADGES: dict[type[Enum], dict[Enum, Badge]] = {
    UpgradeState: {
        UpgradeState.STALLED: _STALLED,
        UpgradeState.HELD: _HELD,
        UpgradeState.DRIFTED: _DRIFTED,
        UpgradeState.UNKNOWN: _UNKNOWN,
        UpgradeState.UPGRADING: _UPGRADING,
        UpgradeState.PENDING: _PENDING,
        UpgradeState.PROVISIONING: Badge("Provisioning", "quiet", "plus"),
        UpgradeState.DELETING: Badge("Deleting", "quiet", "cross"),
        # The state is about versions only. `causes.earned_badge` makes it green if nothing else is wrong.
        UpgradeState.UP_TO_DATE: Badge("At target", "quiet", "check"),
    },
    RolloutState: {
        RolloutState.STALLED: _STALLED._replace(word="Rollout stalled"),
        RolloutState.HELD: _HELD._replace(word="Rollout held"),
        RolloutState.ROLLING: Badge("Rolling out", "busy", "cycle"),
        RolloutState.PENDING: _PENDING._replace(word="Rollout pending"),
    },
    ClassReach: {
        ClassReach.DONE: _DONE,
        ClassReach.NOT_APPLIED: Badge("Not yet applied", "busy", "clock"),
        ClassReach.ROLLING: Badge("Pending or rolling", "busy", "cycle"),
        ClassReach.HELD: _HELD,
        ClassReach.STALLED: _STALLED,
        ClassReach.UNKNOWN: _UNKNOWN,
    },
    Health: {
        Health.UNAVAILABLE: Badge("Unavailable", "bad", "stop"),
        Health.DEGRADED: Badge("Degraded", "warn", "warning"),
        Health.UNKNOWN: Badge("Health unknown", "quiet", "question"),
        Health.HEALTHY: Badge("Healthy", "good", "check"),
    },
    Meaning: {
        Meaning.BAD: Badge("Bad", "bad", "stop"),
        Meaning.WARNING: _WARNING,
        Meaning.UNKNOWN: _UNKNOWN,
        Meaning.ACTIVITY: Badge("Activity", "busy", "clock"),
        Meaning.GOOD: Badge("Good", "good", "check"),
        Meaning.NEUTRAL: Badge("Neutral", "quiet", "dash"),
    },
    Severity: {
        Severity.ERROR: Badge("Error", "bad", "stop"),
        Severity.WARNING: _WARNING,
        Severity.INFO: Badge("Info", "quiet", "info"),
    },
    Bucket: {
        Bucket.AT_TARGET: Badge("At target", "good", "check"),
        Bucket.OFF_TARGET: Badge("Off target", "quiet", "differs"),
        Bucket.JOINING: Badge("Joining", "busy", "plus"),
        Bucket.UNKNOWN: Badge("Unconfirmed", "quiet", "question"),
    },
    Activity: {
        Activity.MOVING: _UPGRADING,
        Activity.HELD: _HELD,
        Activity.QUEUED: Badge("Queued", "quiet", "clock"),
        Activity.IDLE: Badge("No work left", "quiet", "dash"),
    },
    StepState: {
        StepState.DONE: _DONE,
        StepState.RUNNING: _UPGRADING,
        StepState.WAITING: Badge("To come", "quiet", "clock"),
    },
    Outcome: {
        Outcome.IN_PROGRESS: _UPGRADING,
        Outcome.COMPLETED: Badge("Completed", "good", "check"),
        Outcome.COMPLETED_WITH_DRIFT: Badge("Completed with drift", "warn", "differs"),
        Outcome.UNCONFIRMED: Badge("Unconfirmed", "quiet", "question"),
        Outcome.SUPERSEDED: Badge("Superseded", "quiet", "dash"),
        Outcome.CLUSTER_DELETED: Badge("Cluster deleted", "quiet", "cross"),
        Outcome.NO_LONGER_SEEN: Badge("No longer seen", "quiet", "question"),
    },
    ClassState: {
        ClassState.BROKEN: Badge("Broken", "bad", "stop"),
        ClassState.PAUSED: Badge("Paused", "warn", "pause"),
        ClassState.OUTDATED: Badge("Outdated", "warn", "warning"),
        ClassState.UNKNOWN: Badge("Not validated", "quiet", "question"),
        ClassState.VALID: Badge("Valid", "good", "check"),
    },
    SourceState: {
        SourceState.FAILED: Badge("Failed", "bad", "stop"),
        SourceState.PARTIAL: Badge("Partial", "warn", "warning"),
        SourceState.WAITING: Badge("Waiting", "busy", "clock"),
        SourceState.OK: Badge("Ok", "good", "check"),
        SourceState.PRUNED: Badge("Pruned", "quiet", "clock"),
        SourceState.RETIRED: Badge("Retired", "quiet", "dash"),
    },
    Position: {
        Position.DONE: _DONE,
        Position.SOAKING: Badge("Soaking", "busy", "clock"),
        Position.UNHEALTHY: Badge("Unhealthy", "bad", "warning"),
        Position.MOVING: _UPGRADING,
        Position.PENDING: _PENDING,
        Position.HELD: _HELD,
        Position.STALLED: _STALLED,
        Position.DRIFTED: _DRIFTED,
        Position.NOT_ASKED: Badge("Not yet asked", "quiet", "ring"),
        Position.UNKNOWN: _UNKNOWN,
        Position.SKIPPED: Badge("Skipped", "quiet", "dash"),
    },
    RingState: {
        RingState.PASSED: Badge("Passed", "good", "check"),
        RingState.SOAKING: Badge("Soaking", "busy", "clock"),
        RingState.UNKNOWN: _UNKNOWN._replace(tone="warn"),
        RingState.OPEN: Badge("Open", "busy", "up"),
        RingState.WAITING: Badge("Waiting", "quiet", "ring"),
    },
    EventType: {
        EventType.UPGRADE_STARTED: Badge("Upgrade started", "busy", "up"),
        EventType.UPGRADE_HELD: _HELD._replace(word="Upgrade held"),
        EventType.UPGRADE_STALLED: _STALLED._replace(word="Upgrade stalled"),
        EventType.UPGRADE_RESUMED: Badge("Upgrade resumed", "busy", "up"),
        EventType.UPGRADE_FINISHED: _DONE._replace(word="Upgrade finished"),
        EventType.ROLLOUT_STARTED: Badge("Rollout started", "busy", "cycle"),
        EventType.ROLLOUT_HELD: _HELD._replace(word="Rollout held"),
        EventType.ROLLOUT_STALLED: _STALLED._replace(word="Rollout stalled"),
        EventType.ROLLOUT_RESUMED: Badge("Rollout resumed", "busy", "cycle"),
        EventType.ROLLOUT_FINISHED: _DONE._replace(word="Rollout finished"),
        EventType.HEALTH_CHANGED: Badge("Health changed", "quiet", "differs"),
        EventType.FINDING_RAISED: _WARNING._replace(word="Finding raised"),
        EventType.FINDING_CLEARED: _DONE._replace(word="Finding cleared"),
        EventType.CLUSTER_SEEN: Badge("Cluster seen", "quiet", "plus"),
        EventType.CLUSTER_GONE: Badge("Cluster gone", "quiet", "cross"),
        EventType.CLASS_CHANGED: Badge("Class changed", "quiet", "differs"),
        EventType.PROVIDER_CHANGED: Badge("Provider changed", "quiet", "differs"),
        EventType.SOURCE_FAILED: Badge("Source failed", "bad", "stop"),
        EventType.SOURCE_RECOVERED: _DONE._replace(word="Source recovered"),
        EventType.RING_PASSED: _DONE._replace(word="Ring passed"),
        EventType.PLAN_AT_RISK: _WARNING._replace(word="Plan at risk"),
    },
    GateVerdict: {
        GateVerdict.DONE: _DONE,
        GateVerdict.NOT_DONE: Badge("Not done", "busy", "clock"),
        GateVerdict.UNKNOWN: Badge("Cannot tell", "warn", "question"),
    },
}


def badge_of(state: Enum) -> Badge:
    return _BADGES[type(state)][state]


def badge_of_event(kind: EventType, reason: str | None) -> Badge:
    """The type gives the word. The new health, a finding's severity or an outcome gives the tone and icon."""
    news: Enum | None = kind
    if kind is EventType.HEALTH_CHANGED:
        news = next((health for health in Health if health == reason), None)
    elif kind in (EventType.UPGRADE_FINISHED, EventType.ROLLOUT_FINISHED):
        news = next((outcome for outcome in Outcome if outcome == reason), Outcome.UNCONFIRMED)
    elif kind is EventType.FINDING_RAISED and reason in FINDING_CODES:
        news = FINDING_CODES[reason].severity
    return badge_of(news or kind)._replace(word=badge_of(kind).word)


def in_display_order(kind: type[Enum]) -> list[Enum]:
    return list(_BADGES[kind])
