"""What one Machine is waiting for, as it joins, runs or leaves."""

import re
from collections.abc import Iterable, Iterator

from collector.objects.providers import ROUTINE_HOOKS
from collector.objects.records import Condition, Machine, Node
from collector.reports import Wait, WaitReason
from collector.rules.cluster.facts import GroupMachine
from collector.rules.cluster.machine_health import machine_problem
from collector.rules.cluster.refusals import has_words, names_failure
from collector.rules.cluster.waits import changed_at, wait_on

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
STUCK_STATES = ("Degraded", "Unreconcilable")
_JOIN_CONDITIONS = ("BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy", "Ready")
_EVICTION_REFUSED = re.compile(r"disruption ?budget|cannot evict|failed to evict", re.IGNORECASE)
_HOOKS_NAMED = re.compile(r"\(hooks: ([^)]*)\)")


def machine_wait(machine: GroupMachine) -> Wait | None:
    record = machine.record
    if machine.stranded:
        return None
    if record.deleted_at is not None:
        return deletion_wait(record)
    if has_failed(record) or not machine.joined:
        return arrival_wait(record)
    if record.updating_in_place:
        message = f"It is being updated in place to {record.version}"
        return wait_on(WaitReason.IN_PLACE_UPDATE, record, message, changed_at(record, "Updating", "True"))
    if not machine.work and (problem := machine_problem(record)):
        return wait_on(WaitReason.NODE_DEGRADED, record, problem, changed_at(record, "Ready", "False"))
    return None


def has_failed(machine: Machine) -> bool:
    return bool(machine.failure) or machine.phase == "Failed"


def arrival_wait(machine: Machine) -> Wait:
    reason = WaitReason.MACHINE_FAILED if has_failed(machine) else WaitReason.NODE_NOT_JOINED
    message = machine.failure or _obstacle(machine) or machine_problem(machine) or "It has no Node yet"
    return wait_on(reason, machine, message, machine.created_at)


def etcd_waits(machines: Iterable[Machine]) -> Iterator[Wait]:
    """An external etcd member never gets a Node, so its own readiness decides."""
    for machine in machines:
        if machine.deleted_at is not None:
            yield deletion_wait(machine)
        elif has_failed(machine):
            yield arrival_wait(machine)
        elif not _etcd_is_up(machine):
            message = _obstacle(machine) or "The etcd member has not come up yet"
            since = changed_at(machine, "Ready", "False") or machine.created_at
            yield wait_on(WaitReason.ETCD_NOT_READY, machine, message, since)


def _etcd_is_up(machine: Machine) -> bool:
    if machine.says("InfrastructureReady", "False"):
        return False
    return machine.says("Ready", "True") or (
        machine.phase == "Running" and not machine.says("Ready", "False")
    )


def _obstacle(machine: Machine) -> str | None:
    """Of the steps that a new Machine has yet to pass, the first that failed, or else the first."""
    unmet = [c for c in filter(None, map(machine.condition, _JOIN_CONDITIONS)) if c.status != "True"]
    telling = [condition for condition in unmet if has_words(condition) or names_failure(condition)]
    found = min(telling, key=lambda c: (c.type == "Ready", not names_failure(c)), default=None)
    if found is None:
        return None
    return found.message if has_words(found) else f"{found.type} is {found.status} ({found.reason})"


def _deletion_stage(machine: Machine) -> tuple[WaitReason, Condition | None]:
    if (deleting := machine.condition("Deleting")) and deleting.status == "True":
        return _DELETION_STAGES.get(deleting.reason or "", WaitReason.MACHINE_DELETING), deleting
    for condition in machine.conditions:
        if condition.type in _DELETION_STAGES and condition.status == "False":
            return _DELETION_STAGES[condition.type], condition
    return WaitReason.MACHINE_HOOK if machine.deletion_hooks else WaitReason.MACHINE_DELETING, None


def deletion_wait(machine: Machine) -> Wait:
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


def node_waits(nodes: list[Node]) -> Iterator[Wait]:
    """Of OpenShift Nodes that have yet to get their pool's configuration."""
    # In a stall every drain counts as blocked, and would outrank the Nodes that name the cause.
    explained = any(node.config_state in STUCK_STATES for node in nodes)
    return filter(None, (_node_wait(node, explained) for node in nodes))


def _node_wait(node: Node, explained: bool) -> Wait | None:
    if node.config_state in STUCK_STATES:
        reason = WaitReason.DRAIN_BLOCKED if node.draining else WaitReason.NODE_DEGRADED
        return wait_on(reason, node, node.config_reason or f"Its state is {node.config_state}", None)
    if node.draining and not explained:
        return wait_on(WaitReason.DRAINING, node, "It is draining", None)
    updating = node.current_config != node.desired_config
    return wait_on(WaitReason.IN_PLACE_UPDATE, node, "It is updating", None) if updating else None
