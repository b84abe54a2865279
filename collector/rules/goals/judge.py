"""Whether a cluster meets a goal. The gate, the wave and its chart all ask `judge`."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from collector.objects.version import Version
from collector.reports import RolloutState, UpgradeState
from collector.rules.goals.goal import Goal
from collector.rules.goals.machines import has_image
from collector.rules.goals.runtimes import meets_floors
from collector.rules.goals.verdict import (
    UPGRADE_POSITIONS,
    GateFacts,
    Position,
    Verdict,
    next_floor,
    position,
    verdict_on,
    with_assumptions,
)

_WORST_FIRST = (Verdict.NOT_DONE, Verdict.UNKNOWN, Verdict.SKIPPED, Verdict.DONE)
ROLLOUT_POSITIONS = {
    RolloutState.ROLLING: Position.MOVING,
    RolloutState.PENDING: Position.PENDING,
    RolloutState.HELD: Position.HELD,
    RolloutState.STALLED: Position.STALLED,
}


class Subject(NamedTuple):
    """A cluster, as far as a goal asks about it. All of it is in the columns of a snapshot."""

    facts: GateFacts
    state: UpgradeState
    rollout: RolloutState | None = None
    # `namespace/name`, or empty.
    cluster_class: str = ""
    # The snapshot's `oldest_machine_at` is not after the goal's `created_after`.
    has_older_machine: bool = False


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    position: Position
    # The version for which the cluster has yet to be asked, if any. Readiness is checked against it.
    next_version: Version | None = None
    # The verdict rests on versions that `accept_unconfirmed` took on trust.
    assumed: bool = False


def judge(goal: Goal, subject: Subject) -> Ruling:
    """Done needs proof. It says nothing of the source's age, which the caller must also check."""
    if subject.state is UpgradeState.DELETING:
        return Ruling(Verdict.SKIPPED, "It is being deleted", Position.SKIPPED)
    rulings = [_on_version(goal, subject)] if goal.version else []
    if goal.to_class:
        rulings.append(_on_class(goal.to_class, subject))
    if goal.is_about_machines:
        rulings.append(_on_machines(goal, subject))
    worst = min(rulings, key=lambda ruling: _WORST_FIRST.index(ruling.verdict))
    reasons = dict.fromkeys(ruling.reason for ruling in rulings if ruling.verdict is worst.verdict)
    return worst._replace(reason=". ".join(reasons), assumed=rulings[0].assumed)


def verdict_but_for_upgrade(goal: Goal, subject: Subject) -> Verdict:
    """Tells a cluster that is behind from one that only has an upgrade open, as to a later version.

    This is for wording. No gate may pass on it.
    """
    ruling = judge(goal, subject)
    if not subject.facts.open_upgrade or ruling.position is Position.NOT_ASKED:
        return ruling.verdict
    return judge(goal, subject._replace(facts=replace(subject.facts, open_upgrade=False))).verdict


def _on_version(goal: Goal, subject: Subject) -> Ruling:
    facts, state, floors = subject.facts, subject.state, goal.floors
    assumed = goal.accept_unconfirmed and facts.assumed is not None
    if assumed:
        facts, state = with_assumptions(facts, state)
    place = position(facts, state, *floors)
    floor = next_floor(facts, *floors) if place is Position.NOT_ASKED else None
    return Ruling(*verdict_on(facts, state, *floors), place, floor, assumed)


def is_class(qualified: str, wanted: str) -> bool:
    return wanted in (qualified, qualified.rpartition("/")[2])


def _on_class(wanted: str, subject: Subject) -> Ruling:
    facts, used = subject.facts, subject.cluster_class
    if not is_class(used, wanted):
        reason = f"It uses the class {used}" if used else "It uses no class"
        return Ruling(Verdict.NOT_DONE, reason, Position.NOT_ASKED)
    if subject.state is UpgradeState.PROVISIONING:
        return Ruling(Verdict.SKIPPED, "It is being created", Position.SKIPPED)
    if facts.open_rollout or facts.class_applied is False:
        reason = (
            "Its rollout has not finished" if facts.open_rollout else "Its class has not been applied yet"
        )
        waiting = Position.HELD if facts.paused else Position.PENDING
        return Ruling(Verdict.NOT_DONE, reason, _position_of_change(subject) or waiting)
    if facts.class_applied is None or facts.machines is None:
        return Ruling(Verdict.UNKNOWN, "Nothing says whether its class has been applied", Position.UNKNOWN)
    if facts.machines.unread:
        return Ruling(Verdict.UNKNOWN, "Part of it could not be read", Position.UNKNOWN)
    # Machines that the upgrade will replace are in no rollout, though they may be from the former class.
    if facts.open_upgrade:
        place = _position_of_change(subject) or Position.MOVING
        return Ruling(Verdict.NOT_DONE, "Its upgrade has not finished", place)
    return Ruling(Verdict.DONE, f"The class {used} is applied", Position.DONE)


def _on_machines(goal: Goal, subject: Subject) -> Ruling:
    if behind := next(_machines_behind(goal, subject), None):
        return Ruling(Verdict.NOT_DONE, behind, _position_of_change(subject) or Position.NOT_ASKED)
    if subject.state is UpgradeState.PROVISIONING:
        return Ruling(Verdict.SKIPPED, "It is being created", Position.SKIPPED)
    if doubt := next(_machine_doubts(goal, subject.facts), None):
        return Ruling(Verdict.UNKNOWN, doubt, _position_of_change(subject) or Position.UNKNOWN)
    return Ruling(Verdict.DONE, "Every Machine meets the goal", Position.DONE)


def _machines_behind(goal: Goal, subject: Subject) -> Iterator[str]:
    if machines := subject.facts.machines:
        for runtime in machines.runtimes:
            if meets_floors(runtime, goal.runtime_floors) is False:
                yield f"It still runs {runtime}"
        for image in machines.os_images:
            if goal.os_image and image and not has_image(image, goal):
                yield f"It still runs {image}"
    if goal.created_after and subject.has_older_machine:
        yield "It still has an older Machine"


def _machine_doubts(goal: Goal, facts: GateFacts) -> Iterator[str]:
    if (machines := facts.machines) is None:
        yield "It was recorded by a release that kept too little of its Machines"
        return
    if machines.unread:
        yield "Part of it could not be read"
    if machines.machineless_workers:
        yield "Some of its workers have no Machines, so nothing reports on them"
    if not machines.runtimes:
        yield "It has no Machine in service"
    for runtime in machines.runtimes if goal.runtime else ():
        if meets_floors(runtime, goal.runtime_floors) is None:
            yield f"No floor can be compared with {runtime}" if runtime else "A Machine reports no runtime"
    if goal.os_image and "" in machines.os_images:
        yield "A Machine reports no OS image"
    if goal.created_after and machines.undated:
        yield "A Machine has no time of creation"


def _position_of_change(subject: Subject) -> Position | None:
    """An upgrade replaces Machines just as a rollout does."""
    if subject.state in UPGRADE_POSITIONS and subject.state is not UpgradeState.DRIFTED:
        return UPGRADE_POSITIONS[subject.state]
    return ROLLOUT_POSITIONS[subject.rollout] if subject.rollout else None
