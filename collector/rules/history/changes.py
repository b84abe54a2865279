"""What changed between two reports, for a cluster's or a class's timeline."""

from collections.abc import Iterator
from datetime import datetime

from collector.reports import (
    Change,
    ChangeKind,
    ClassReport,
    ClusterReport,
    ConditionReport,
    Meaning,
    RolloutState,
)
from collector.rules.history.gaps import target_of

# These flip with every Machine of a rollout, and would bury the rest.
_ROUTINE = ("ScalingUp", "ScalingDown", "ControlPlaneMachinesReady", "WorkerMachinesReady")


def cluster_changes(before: ClusterReport | None, after: ClusterReport, at: datetime) -> list[Change]:
    if before is None:
        return [Change(at=at, kind=ChangeKind.SEEN, after=after.upgrade.state)]
    waits = after.upgrade.waiting_on
    specs = {(group.kind, group.name): group.spec_version for group in before.workers.groups}
    facts = [
        (ChangeKind.TARGET, None, target_of(before), target_of(after), None),
        (ChangeKind.CLASS, None, _class(before), _class(after), None),
        (
            ChangeKind.STATE,
            None,
            before.upgrade.state,
            after.upgrade.state,
            waits[0].message if waits else None,
        ),
        (ChangeKind.ROLLOUT, None, _rollout_state(before), _rollout_state(after), _rollout_message(after)),
        (ChangeKind.HEALTH, None, before.health, after.health, after.health_reason),
        *(
            (ChangeKind.TARGET, f"{group.kind} {group.name}", was, group.spec_version, None)
            for group in after.workers.groups
            if (was := specs.get((group.kind, group.name))) and group.spec_version and group.kind != "Machine"
        ),
    ]
    changes = [
        Change(at=at, kind=kind, subject=subject, before=old, after=new, message=message)
        for kind, subject, old, new, message in facts
        if old != new
    ]
    conditions = _condition_changes(before.conditions, after.conditions, at)
    return changes + [change for change in conditions if change.subject not in _ROUTINE]


def class_changes(before: ClassReport | None, after: ClassReport, at: datetime) -> list[Change]:
    changes = list(
        _condition_changes(before.conditions if before else (), after.conditions, at, messages=True)
    )
    if before is None:
        return [Change(at=at, kind=ChangeKind.SEEN, after=after.state), *changes]
    if before.state != after.state:
        return [Change(at=at, kind=ChangeKind.STATE, before=before.state, after=after.state), *changes]
    return changes


def _rollout_state(report: ClusterReport) -> str | None:
    return report.rollout.state if report.rollout else None


def _rollout_message(report: ClusterReport) -> str | None:
    """What holds the rollout up, or else what it is for."""
    if (rollout := report.rollout) is None:
        return None
    if rollout.state in (RolloutState.HELD, RolloutState.STALLED) and rollout.waiting_on:
        return rollout.waiting_on[0].message
    return "; ".join(rollout.reasons)


def _class(report: ClusterReport) -> str | None:
    return f"{report.cluster_class.namespace}/{report.cluster_class.name}" if report.cluster_class else None


def _condition_changes(
    before: tuple[ConditionReport, ...],
    after: tuple[ConditionReport, ...],
    at: datetime,
    *,
    messages: bool = False,
) -> Iterator[Change]:
    earlier = {condition.type: condition for condition in before}
    for condition in after:
        was = earlier.get(condition.type)
        if was is None:
            changed = messages or condition.meaning in (Meaning.BAD, Meaning.WARNING)
        else:
            changed = (was.status, was.reason) != (condition.status, condition.reason)
            changed |= messages and was.message != condition.message
        if changed:
            yield Change(
                at=at,
                kind=ChangeKind.CONDITION,
                subject=condition.type,
                before=was.status if was else None,
                after=condition.status,
                message=condition.message or condition.reason,
            )
