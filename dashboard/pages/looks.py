"""The word, tone and icon of every state, declared together so that colour is never the only signal."""

from enum import Enum
from typing import NamedTuple

from collector.reports import (
    Activity,
    Bucket,
    ClassState,
    Health,
    Meaning,
    Outcome,
    Severity,
    SourceState,
    StepState,
    UpgradeState,
)
from collector.rules.standing import Position
from dashboard.queries.answers import GateVerdict


class Look(NamedTuple):
    word: str
    tone: str
    icon: str


_UNKNOWN = Look("Unknown", "quiet", "question")
_STALLED = Look("Stalled", "bad", "stop")
_HELD = Look("Held", "warn", "pause")
_DRIFTED = Look("Drifted", "warn", "differs")
_PENDING = Look("Pending", "busy", "clock")
_MOVING = Look("Moving", "busy", "up")
_DONE = Look("Done", "good", "check")
_WARNING = Look("Warning", "warn", "warning")

# By enum first: members of different enums that are spelled alike are equal as keys.
_LOOKS: dict[type[Enum], dict[Enum, Look]] = {
    UpgradeState: {
        UpgradeState.STALLED: _STALLED,
        UpgradeState.HELD: _HELD,
        UpgradeState.DRIFTED: _DRIFTED,
        UpgradeState.UNKNOWN: _UNKNOWN,
        UpgradeState.UPGRADING: Look("Upgrading", "busy", "up"),
        UpgradeState.PENDING: _PENDING,
        UpgradeState.PROVISIONING: Look("Provisioning", "quiet", "plus"),
        UpgradeState.DELETING: Look("Deleting", "quiet", "cross"),
        UpgradeState.UP_TO_DATE: Look("Up to date", "good", "check"),
    },
    Health: {
        Health.UNAVAILABLE: Look("Unavailable", "bad", "stop"),
        Health.DEGRADED: Look("Degraded", "warn", "warning"),
        Health.UNKNOWN: Look("Health unknown", "quiet", "question"),
        Health.HEALTHY: Look("Healthy", "good", "check"),
    },
    Meaning: {
        Meaning.BAD: Look("Bad", "bad", "stop"),
        Meaning.WARNING: _WARNING,
        Meaning.UNKNOWN: _UNKNOWN,
        Meaning.ACTIVITY: Look("Activity", "busy", "clock"),
        Meaning.GOOD: Look("Good", "good", "check"),
        Meaning.NEUTRAL: Look("Neutral", "quiet", "dash"),
    },
    Severity: {
        Severity.ERROR: Look("Error", "bad", "stop"),
        Severity.WARNING: _WARNING,
        Severity.INFO: Look("Info", "quiet", "info"),
    },
    Bucket: {
        Bucket.AT_TARGET: Look("At target", "good", "check"),
        Bucket.OFF_TARGET: Look("Off target", "quiet", "differs"),
        Bucket.JOINING: Look("Joining", "busy", "plus"),
        Bucket.UNKNOWN: Look("Unconfirmed", "quiet", "question"),
    },
    Activity: {
        Activity.MOVING: _MOVING,
        Activity.HELD: _HELD,
        Activity.QUEUED: Look("Queued", "quiet", "clock"),
        Activity.IDLE: Look("No work left", "quiet", "dash"),
    },
    StepState: {
        StepState.DONE: _DONE,
        StepState.RUNNING: Look("Running", "busy", "up"),
        StepState.WAITING: Look("To come", "quiet", "clock"),
    },
    Outcome: {
        Outcome.IN_PROGRESS: Look("In progress", "busy", "up"),
        Outcome.COMPLETED: Look("Completed", "good", "check"),
        Outcome.COMPLETED_WITH_DRIFT: Look("Completed with drift", "warn", "differs"),
        Outcome.UNCONFIRMED: Look("Unconfirmed", "quiet", "question"),
        Outcome.SUPERSEDED: Look("Superseded", "quiet", "dash"),
        Outcome.CLUSTER_DELETED: Look("Cluster deleted", "quiet", "cross"),
        Outcome.NO_LONGER_SEEN: Look("No longer seen", "quiet", "question"),
    },
    ClassState: {
        ClassState.BROKEN: Look("Broken", "bad", "stop"),
        ClassState.PAUSED: Look("Paused", "warn", "pause"),
        ClassState.OUTDATED: Look("Outdated", "warn", "warning"),
        ClassState.UNKNOWN: Look("Not validated", "quiet", "question"),
        ClassState.VALID: Look("Valid", "good", "check"),
    },
    SourceState: {
        SourceState.FAILED: Look("Failed", "bad", "stop"),
        SourceState.PARTIAL: Look("Partial", "warn", "warning"),
        SourceState.WAITING: Look("Waiting", "busy", "clock"),
        SourceState.OK: Look("Ok", "good", "check"),
        SourceState.RETIRED: Look("Retired", "quiet", "dash"),
    },
    Position: {
        Position.DONE: _DONE,
        Position.MOVING: _MOVING,
        Position.PENDING: _PENDING,
        Position.HELD: _HELD,
        Position.STALLED: _STALLED,
        Position.DRIFTED: _DRIFTED,
        Position.NOT_ASKED: Look("Not yet asked", "quiet", "ring"),
        Position.UNKNOWN: _UNKNOWN,
        Position.SKIPPED: Look("Skipped", "quiet", "dash"),
    },
    GateVerdict: {
        GateVerdict.DONE: _DONE,
        GateVerdict.NOT_DONE: Look("Not done", "busy", "clock"),
        GateVerdict.UNKNOWN: Look("Cannot tell", "warn", "question"),
    },
}


def look_of(state: Enum) -> Look:
    return _LOOKS[type(state)][state]


def in_display_order(kind: type[Enum]) -> list[Enum]:
    return list(_LOOKS[kind])
