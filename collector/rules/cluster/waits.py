"""What an upgrade is waiting for, lifted from the Machine or MachineSet that knows."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from collector.objects.providers import ROUTINE_HOOKS, provider_of
from collector.objects.records import Base, Cluster, Condition, Machine
from collector.reports import Activity, ObjectRef, Side, Wait, WaitReason
from collector.rules.cluster.causes import kubectl_line
from collector.rules.cluster.facts import GroupMachine, Groups, NodeGroup
from collector.rules.cluster.health import MEMBER_ROLL_UPS, is_handing_over, machine_problem
from collector.rules.conditions import TOPOLOGY_FAULTS, explain

HOLDS = (
    WaitReason.PAUSED,
    WaitReason.DEFERRED,
    WaitReason.UPGRADE_HOOK,
    WaitReason.ON_DELETE,
    WaitReason.WORKERS_NOT_ASKED,
)
# Waits with no foreseeable end: while one lasts, the pace so far cannot give an estimate.
BLOCKS = (
    WaitReason.TOPOLOGY_ERROR,
    WaitReason.MACHINE_FAILED,
    WaitReason.DRAIN_BLOCKED,
    WaitReason.MACHINE_HOOK,
    WaitReason.CONTROL_PLANE_UNHEALTHY,
)
# A rollout of a thousand Machines has a thousand small waits, of which the first few tell the story.
MAX_WAITS = 20

_RANK = {reason: rank for rank, reason in enumerate(WaitReason)}
# By the reason of a Machine's new-style Deleting condition, or the type of an old-style one.
_DELETION_STAGES = {
    "WaitingForPreDrainHook": WaitReason.MACHINE_HOOK,
    "DrainingNode": WaitReason.DRAINING,
    "WaitingForVolumeDetach": WaitReason.VOLUME_DETACH,
    "WaitingForPreTerminateHook": WaitReason.MACHINE_HOOK,
    "PreDrainDeleteHookSucceeded": WaitReason.MACHINE_HOOK,
    "DrainingSucceeded": WaitReason.DRAINING,
    "VolumeDetachSucceeded": WaitReason.VOLUME_DETACH,
    "PreTerminateDeleteHookSucceeded": WaitReason.MACHINE_HOOK,
}
_JOIN_CONDITIONS = ("BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy", "Ready")
_CONTROL_PLANE_CHECKS = (*MEMBER_ROLL_UPS, "Available")
_EVICTION_REFUSED = re.compile(r"disruption ?budget|cannot evict|failed to evict", re.IGNORECASE)
_HOOKS_NAMED = re.compile(r"\(hooks: ([^)]*)\)")


def wait_on(reason: WaitReason, record: Base, message: str, since: datetime | None) -> Wait:
    subject = ObjectRef(record.kind, record.name)
    kubectl = kubectl_line(record.group, record.kind, record.namespace, record.name)
    return Wait(reason=reason, object=subject, message=message, since=since, kubectl=kubectl)


def quoting(reason: WaitReason, record: Base, condition: Condition) -> Wait:
    return wait_on(reason, record, explain(condition), condition.changed_at)


def most_telling_first(waits: Iterable[Wait], *, held: bool) -> tuple[Wait, ...]:
    """A hold on one group comes last while another group is moving."""

    def rank(wait: Wait) -> tuple[bool, int, float, str]:
        since = wait.since.timestamp() if wait.since else float("inf")
        return (wait.reason in HOLDS) != held, _RANK[wait.reason], since, wait.object.name

    return tuple(sorted(dict.fromkeys(waits), key=rank)[:MAX_WAITS])


def find_waits(cluster: Cluster | None, groups: Groups) -> Iterator[Wait]:
    if cluster and (found := cluster.condition("TopologyReconciled")) and found.reason in TOPOLOGY_FAULTS:
        yield quoting(WaitReason.TOPOLOGY_ERROR, cluster, found)
    for group in groups:
        if group.hold and (record := group.record or cluster):
            yield _hold_wait(cluster or record, group, group.hold)
        yield from group_waits(group)
    if not any(group.rolling for group in groups):
        # A group counts as upgrading until its last replacement has joined.
        joining = (m for group in groups if not group.work for m in group.machines if not m.joined)
        yield from filter(None, map(_machine_wait, joining))


def group_waits(group: NodeGroup) -> Iterator[Wait]:
    """What keeps a group's Machines from being replaced, holds aside."""
    if group.side is Side.CONTROL_PLANE:
        yield from _control_plane_waits(group)
    if group.activity is Activity.MOVING:
        yield from _preflight_waits(group)
    # The Machines of a queued worker group delay nothing. Those of a control plane delay every group.
    if group.activity is Activity.MOVING or group.side is Side.CONTROL_PLANE:
        yield from filter(None, map(_machine_wait, group.machines))


def _changed_at(record: Base, type_: str, status: str) -> datetime | None:
    return found.changed_at if (found := record.condition(type_)) and found.status == status else None


def _hold_wait(cluster: Base, group: NodeGroup, hold: WaitReason) -> Wait:
    """`cluster` is the group's own record if the Cluster was not read."""
    subject, since = group.record or cluster, _changed_at(cluster, "TopologyReconciled", "False")
    match hold:
        case WaitReason.PAUSED:
            subject = cluster if cluster.paused else subject
            message = f"{subject.kind} {subject.name} is paused"
            since = _changed_at(subject, "Paused", "True")
        case WaitReason.UPGRADE_HOOK:
            subject, message = cluster, _hook_message(cluster)
        case WaitReason.DEFERRED:
            message = (
                "Deferred by a defer-upgrade or hold-upgrade-sequence annotation in the Cluster's topology"
            )
        case WaitReason.ON_DELETE:
            message = "Its strategy is OnDelete: each old Machine stays until somebody deletes it"
            since = _changed_at(subject, "RollingOut", "True")
        case _:
            message, since = f"Its template is still at {group.spec}; set it to {group.target}", None
    return wait_on(hold, subject, message, since)


def _hook_message(cluster: Base) -> str:
    reconciled = cluster.condition("TopologyReconciled")
    lines = (reconciled.message or "").splitlines() if reconciled else []
    hooks = cluster.topology.upgrade_hooks if isinstance(cluster, Cluster) and cluster.topology else ()
    said = next((line.strip(" *") for line in lines if "blocking" in line), None)
    return said or f"A hook blocks the upgrade: {', '.join(hooks) or 'see the Cluster'}"


def _control_plane_waits(group: NodeGroup) -> Iterator[Wait]:
    if (record := group.record) is None:
        return
    if not is_handing_over(record, group.machine_records):
        failed = next((type_ for type_ in _CONTROL_PLANE_CHECKS if record.says(type_, "False")), None)
        if failed and (condition := record.condition(failed)):
            yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, record, condition)
    if group.activity is Activity.MOVING and (group.managed or not any(m.work for m in group.machines)):
        updating = record.condition(*provider_of(record).updating)
        message = record.failure or "The provider has not yet reported the new version"
        yield wait_on(WaitReason.PROVIDER_UPDATE, record, message, updating.changed_at if updating else None)


def _preflight_waits(group: NodeGroup) -> Iterator[Wait]:
    for machine_set in group.sets:
        for condition in machine_set.record.conditions:
            said = "preflight check failed" in (condition.message or "")
            if said or condition.reason == "PreflightCheckFailed":
                yield quoting(WaitReason.PREFLIGHT_FAILED, machine_set.record, condition)
                break
    if group.machineless and group.side is Side.WORKERS and group.record is not None:
        message = "The provider is replacing the pool's Nodes"
        yield wait_on(WaitReason.PROVIDER_UPDATE, group.record, message, None)


def _machine_wait(machine: GroupMachine) -> Wait | None:
    record = machine.record
    if machine.stranded:
        return None
    if record.deleted_at is not None:
        return _deletion_wait(record)
    if record.failure or record.phase == "Failed":
        return wait_on(WaitReason.MACHINE_FAILED, record, machine_problem(record) or "", record.created_at)
    if not machine.joined:
        return wait_on(WaitReason.NODE_NOT_JOINED, record, _join_message(record), record.created_at)
    if record.updating_in_place:
        message = f"It is being updated in place to {record.version}"
        return wait_on(WaitReason.IN_PLACE_UPDATE, record, message, _changed_at(record, "Updating", "True"))
    if not machine.work and (problem := machine_problem(record)):
        return wait_on(WaitReason.NODE_DEGRADED, record, problem, _changed_at(record, "Ready", "False"))
    return None


def _join_message(machine: Machine) -> str:
    conditions = filter(None, map(machine.condition, _JOIN_CONDITIONS))
    return next((c.message for c in conditions if c.status != "True" and c.message), "It has no Node yet")


def _deletion_stage(machine: Machine) -> tuple[WaitReason, Condition | None]:
    if (deleting := machine.condition("Deleting")) and deleting.status == "True":
        return _DELETION_STAGES.get(deleting.reason or "", WaitReason.MACHINE_DELETING), deleting
    for condition in machine.conditions:
        if condition.type in _DELETION_STAGES and condition.status == "False":
            return _DELETION_STAGES[condition.type], condition
    return WaitReason.MACHINE_HOOK if machine.deletion_hooks else WaitReason.MACHINE_DELETING, None


def _deletion_wait(machine: Machine) -> Wait:
    reason, stage = _deletion_stage(machine)
    said = stage.message if stage else None
    if reason is WaitReason.MACHINE_HOOK:
        reason, said = _deletion_hook(machine, stage)
    elif reason is WaitReason.DRAINING and stage:
        refused = stage.reason == "DrainingFailed" or _EVICTION_REFUSED.search(said or "")
        reason = WaitReason.DRAIN_BLOCKED if refused else reason
    return wait_on(reason, machine, said or "It is being deleted", machine.deleted_at)


def _deletion_hook(machine: Machine, stage: Condition | None) -> tuple[WaitReason, str | None]:
    said = stage.message if stage else None
    named = _HOOKS_NAMED.search(said or "")
    hooks = [hook.strip() for hook in named[1].split(",")] if named else machine.deletion_hooks
    before_drain = stage is not None and "PreDrain" in f"{stage.type}{stage.reason}"
    if machine.control_plane and not before_drain and all(hook.endswith(ROUTINE_HOOKS) for hook in hooks):
        return WaitReason.MACHINE_DELETING, "It is leaving the control plane"
    listed = f"Waiting for hooks: {', '.join(hooks)}" if hooks else None
    return WaitReason.MACHINE_HOOK, listed if said is None else said
