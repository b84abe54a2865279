"""What each state and verdict means. The page /glossary shows this table, and docs/glossary.md repeats it."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from django.utils.text import slugify

from collector.reports import (
    ClassReach,
    ClassState,
    Evidence,
    Health,
    Outcome,
    RolloutState,
    SourceState,
    UpgradeState,
)
from collector.rules.goals.plans import RingState
from collector.rules.goals.verdict import Position
from dashboard.queries.answers import GateVerdict


class Topic(NamedTuple):
    title: str
    lead: str
    meanings: Mapping[Enum, str]

    @property
    def anchor(self) -> str:
        return slugify(self.title)


UPGRADES = Topic(
    "Upgrade states",
    "These are about versions only. The first that applies is the cluster's state. "
    "Work remains while a part has yet to be moved to its target version. The stall time is the source's "
    "`stallAfter`, by default 30 minutes.",
    {
        UpgradeState.DELETING: "The Cluster is being deleted.",
        UpgradeState.PROVISIONING: "The control plane has not yet come up for the first time.",
        UpgradeState.HELD: "Work remains, nothing is moving, and the next part waits for a person. "
        "An `AfterClusterUpgrade` hook that blocks the end also holds it.",
        UpgradeState.STALLED: "Work remains, and there has been no progress for the stall time.",
        UpgradeState.UPGRADING: "Work has begun and remains, or the last replacements have yet to join.",
        UpgradeState.PENDING: "A new target is set, and no Machine has moved.",
        UpgradeState.DRIFTED: "No work remains, yet a kubelet is off target, as with a stale image.",
        UpgradeState.UNKNOWN: "Part of the cluster reports no running version, or could not be read.",
        UpgradeState.UP_TO_DATE: "Everything that runs is confirmed at its target.",
    },
)
ROLLOUTS = Topic(
    "Rollout states",
    "A rollout replaces Machines with no change of Kubernetes version.",
    {
        RolloutState.PENDING: "Machines are outdated, and none has been made, deleted or updated yet.",
        RolloutState.ROLLING: "The rollout has begun.",
        RolloutState.HELD: "Every group with work left is paused, or waits for a person to delete a Machine.",
        RolloutState.STALLED: "No old Machine has left, and no replacement has joined, for the stall time.",
    },
)
HEALTH = Topic(
    "Health",
    "Health is judged apart from upgrades.",
    {
        Health.UNAVAILABLE: "The control plane is not available, or cannot be reached.",
        Health.DEGRADED: "A Machine has failed, a Node is not ready, a condition reports a fault, "
        "or something takes too long to come or go.",
        Health.UNKNOWN: "Nothing reports readiness, or the cluster is unreadable, being created or being "
        "deleted.",
        Health.HEALTHY: "None of these applies.",
    },
)
BARS = Topic(
    "Version bars",
    "`CP` is the control plane and `W` the workers. A release has the same colour on every page.",
    {
        Evidence.RUNNING: "Solid: a kubelet, or a managed control plane, reports this version.",
        Evidence.JOINING: "Striped: the Machine is declared at this version, and has no Node yet.",
        Evidence.UNCONFIRMED: "Hollow: nothing confirms a version.",
    },
)
VERDICTS = Topic(
    "Gate verdicts",
    "The gate asks whether the matching clusters meet a goal.",
    {
        GateVerdict.DONE: "At least one cluster matches, each is confirmed to meet the goal with no upgrade "
        "open, and every source in scope is fresh and wholly read.",
        GateVerdict.NOT_DONE: "A matching cluster had not got there when it was last read.",
        GateVerdict.UNKNOWN: "Neither can be shown, as when a source is down or the question looks mistyped.",
    },
)
POSITIONS = Topic(
    "Wave positions",
    "A cluster has been asked once its target meets the goal. "
    "A soak is a time for which it must stay healthy on the goal.",
    {
        Position.DONE: "The cluster passes the gate.",
        Position.SOAKING: "It meets the goal, but has not served its soak.",
        Position.UNHEALTHY: "It meets the goal, but lacks the required health.",
        Position.MOVING: "It is upgrading or rolling out.",
        Position.PENDING: "It has been asked, and has not begun.",
        Position.HELD: "Its upgrade or rollout is held.",
        Position.STALLED: "Its upgrade or rollout is stalled.",
        Position.DRIFTED: "It has been asked and has no work left, yet runs something older.",
        Position.NOT_ASKED: "Its target is older, or it misses another goal with nothing under way.",
        Position.UNKNOWN: "It cannot be confirmed, or was done at a reading that is now too old.",
        Position.SKIPPED: "It is being deleted, or created on the goal, and is not judged.",
    },
)
RINGS = Topic(
    "Ring states",
    "The first that applies is the ring's state.",
    {
        RingState.PASSED: "At some time it had clusters, all had met the goal and served the soak, "
        "and its sources were fresh and wholly read.",
        RingState.SOAKING: "It has clusters, and all of them meet the goal.",
        RingState.UNKNOWN: "It matches no cluster, or one cannot be confirmed and none is known to be "
        "behind.",
        RingState.OPEN: "Every earlier ring has passed.",
        RingState.WAITING: "An earlier ring has yet to pass.",
    },
)
OUTCOMES = Topic(
    "Outcomes",
    "Each record of an upgrade or rollout has one.",
    {
        Outcome.IN_PROGRESS: "The record is still open.",
        Outcome.COMPLETED: "The upgrade ended at its target, or the rollout replaced its last Machine.",
        Outcome.COMPLETED_WITH_DRIFT: "The upgrade ended with the cluster `Drifted`.",
        Outcome.UNCONFIRMED: "The upgrade ended with the cluster `Unknown`.",
        Outcome.SUPERSEDED: "It was called off, or gave way to a new target.",
        Outcome.CLUSTER_DELETED: "The cluster's deletion cut it short.",
        Outcome.NO_LONGER_SEEN: "The cluster vanished without a deletion, as after `clusterctl move`.",
    },
)
CLASSES = Topic(
    "Class states",
    "The first that applies is the ClusterClass's state.",
    {
        ClassState.BROKEN: "It has an error finding.",
        ClassState.PAUSED: "It is paused.",
        ClassState.OUTDATED: "A template ref names an old API version.",
        ClassState.UNKNOWN: "The controller has not validated it as it now stands.",
        ClassState.VALID: "None of these applies.",
    },
)
REACH = Topic(
    "Class reach",
    "The first that applies says how far a class, as it now stands, has reached a cluster.",
    {
        ClassReach.STALLED: "The cluster's rollout or upgrade is stalled.",
        ClassReach.HELD: "Its rollout or upgrade is held. The Machines that an upgrade will replace may "
        "lack the edit.",
        ClassReach.NOT_APPLIED: "The controllers have not yet applied the class.",
        ClassReach.ROLLING: "A rollout or upgrade is open, or the cluster is being created.",
        ClassReach.UNKNOWN: "Nothing tells, part of the cluster is unconfirmed, or it is being deleted.",
        ClassReach.DONE: "None of these applies.",
    },
)
SOURCES = Topic(
    "Source states",
    "A source is a management cluster. It is also stale when its last reading is older than `staleAfter`.",
    {
        SourceState.OK: "The last poll succeeded.",
        SourceState.PARTIAL: "The last poll could read only part of it.",
        SourceState.FAILED: "The last poll failed, or polls have stopped.",
        SourceState.WAITING: "It has not been read yet.",
        SourceState.RETIRED: "It is no longer configured. Its history stays.",
        SourceState.PRUNED: "Its history of that past time has been pruned.",
    },
)
TOPICS = (UPGRADES, ROLLOUTS, HEALTH, BARS, VERDICTS, POSITIONS, RINGS, OUTCOMES, CLASSES, REACH, SOURCES)

# Where the link in a page's heading leads, by the name of the page's route.
TOPIC_OF_PAGE = {
    "fleet": UPGRADES,
    "cluster": UPGRADES,
    "changes": UPGRADES,
    "wave": VERDICTS,
    "plans": RINGS,
    "plan": RINGS,
    "plan-clusters": POSITIONS,
    "upgrades": OUTCOMES,
    "rollouts": OUTCOMES,
    "classes": CLASSES,
    "class": CLASSES,
    "sources": SOURCES,
}
