"""What an upgrade is waiting for, lifted from the Machine or MachineSet that knows."""

import re
import shlex
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.objects.records import Base, Condition, Machine
from collector.reports import Activity, ObjectRef, Side, UpgradeState, UpgradeStatus, Wait, WaitReason
from collector.rules.cluster.health import MEMBER_ROLL_UPS, is_handing_over, machine_problem
from collector.rules.cluster.node_groups import Member, NodeGroup
from collector.rules.cluster.ownership import Layout
from collector.rules.conditions import TOPOLOGY_FAULTS, explain

HOLDS = (
    WaitReason.PAUSED,
    WaitReason.DEFERRED,
    WaitReason.UPGRADE_HOOK,
    WaitReason.ON_DELETE,
    WaitReason.WORKERS_NOT_ASKED,
)
# Nothing tells when these will end, so the pace so far says nothing of the time to finish.
BLOCKS = (
    WaitReason.TOPOLOGY_ERROR,
    WaitReason.MACHINE_FAILED,
    WaitReason.DRAIN_BLOCKED,
    WaitReason.MACHINE_HOOK,
    WaitReason.CONTROL_PLANE_UNHEALTHY,
)
# Cluster API, too, begins to name a drain's cause after this long.
DRAIN_PATIENCE = timedelta(minutes=5)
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
# Control planes put these on every Machine, and take them off once it has left etcd.
_ROUTINE_HOOKS = ("/kcp-cleanup", "/rke2-cleanup")


def kubectl_line(group: str, kind: str, namespace: str, name: str) -> str:
    resource = f"{kind.lower()}.{group}" if group else kind.lower()
    return shlex.join(
        ["kubectl", *(["-n", namespace] if namespace else []), "describe", f"{resource}/{name}"]
    )


def wait_on(reason: WaitReason, record: Base, message: str, since: datetime | None) -> Wait:
    return Wait(
        reason=reason,
        object=ObjectRef(record.kind, record.name),
        message=message,
        since=since,
        kubectl=kubectl_line(record.group, record.kind, record.namespace, record.name),
    )


def quoting(reason: WaitReason, record: Base, condition: Condition) -> Wait:
    return wait_on(reason, record, explain(condition), condition.changed_at)


def most_telling_first(waits: Iterable[Wait], *, held: bool) -> tuple[Wait, ...]:
    """A hold on one group comes last while another group is moving."""

    def rank(wait: Wait) -> tuple[bool, int, float, str]:
        since = wait.since.timestamp() if wait.since else float("inf")
        return (wait.reason in HOLDS) != held, _RANK[wait.reason], since, wait.object.name

    return tuple(sorted(dict.fromkeys(waits), key=rank)[:MAX_WAITS])


def overdue(status: UpgradeStatus, now: datetime | None) -> tuple[Wait, ...]:
    """Its waits, with each drain that has gone on too long called blocked, whether or not it says why."""
    if now is None or not any(wait.reason is WaitReason.DRAINING for wait in status.waiting_on):
        return status.waiting_on
    stalled = status.stalls_at is not None and status.stalls_at <= now
    waits = (
        replace(wait, reason=WaitReason.DRAIN_BLOCKED)
        if wait.reason is WaitReason.DRAINING
        and (stalled or (wait.since is not None and now - wait.since >= DRAIN_PATIENCE))
        else wait
        for wait in status.waiting_on
    )
    return most_telling_first(waits, held=status.state is UpgradeState.HELD)


def find_waits(layout: Layout, parts: list[NodeGroup]) -> Iterator[Wait]:
    cluster = layout.cluster
    if (
        cluster
        and (reconciled := cluster.condition("TopologyReconciled"))
        and reconciled.reason in TOPOLOGY_FAULTS
    ):
        yield quoting(WaitReason.TOPOLOGY_ERROR, cluster, reconciled)
    for part in parts:
        if part.hold and (record := part.record or cluster):
            yield _hold(layout, part, part.hold, record)
        if part.side is Side.CONTROL_PLANE:
            yield from _control_plane_waits(part)
        if part.activity is Activity.MOVING:
            yield from _preflight_waits(part)
        # A queued group's comings and goings are not the upgrade's; a control plane's stop everything.
        if part.activity is Activity.MOVING or part.side is Side.CONTROL_PLANE:
            yield from filter(None, map(_machine_wait, part.members))
    if not any(part.rolling for part in parts):
        # A group counts as upgrading until its last replacement is there.
        joining = (member for part in parts if not part.work for member in part.members if not member.joined)
        yield from filter(None, map(_machine_wait, joining))


def _changed_at(record: Base, type_: str, status: str) -> datetime | None:
    return found.changed_at if (found := record.condition(type_)) and found.status == status else None


def _hold(layout: Layout, part: NodeGroup, hold: WaitReason, record: Base) -> Wait:
    cluster = layout.cluster or record
    reconciled = cluster.condition("TopologyReconciled")
    since = _changed_at(cluster, "TopologyReconciled", "False")
    match hold:
        case WaitReason.PAUSED:
            paused = cluster if cluster.paused else record
            return wait_on(
                hold, paused, f"{paused.kind} {paused.name} is paused", _changed_at(paused, "Paused", "True")
            )
        case WaitReason.UPGRADE_HOOK:
            lines = (reconciled.message or "").splitlines() if reconciled else []
            hooks = ", ".join(layout.topology.upgrade_hooks) if layout.topology else ""
            said = next((line.strip(" *") for line in lines if "blocking" in line), None)
            return wait_on(
                hold, cluster, said or f"A hook blocks the upgrade: {hooks or 'see the Cluster'}", since
            )
        case WaitReason.DEFERRED:
            message = (
                "Deferred by a defer-upgrade or hold-upgrade-sequence annotation in the Cluster's topology"
            )
            return wait_on(hold, record, message, since)
        case WaitReason.ON_DELETE:
            message = "Its strategy is OnDelete: each old Machine stays until somebody deletes it"
            return wait_on(hold, record, message, _changed_at(record, "RollingOut", "True"))
        case _:
            return wait_on(
                hold, record, f"Its template is still at {part.spec}; set it to {part.target}", None
            )


def _control_plane_waits(part: NodeGroup) -> Iterator[Wait]:
    if (record := part.record) is None:
        return
    if not is_handing_over(record, part.machines):
        failed = next((type_ for type_ in _CONTROL_PLANE_CHECKS if record.says(type_, "False")), None)
        if failed and (condition := record.condition(failed)):
            yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, record, condition)
    if part.activity is Activity.MOVING and (part.managed or not any(member.work for member in part.members)):
        updating = record.condition("EKSControlPlaneUpdating", "ROSAControlPlaneUpgrading")
        message = record.failure or "The provider has not yet reported the new version"
        yield wait_on(WaitReason.PROVIDER_UPDATE, record, message, updating.changed_at if updating else None)


def _preflight_waits(part: NodeGroup) -> Iterator[Wait]:
    for machine_set in part.sets:
        for condition in machine_set.record.conditions:
            if (
                "preflight check failed" in (condition.message or "")
                or condition.reason == "PreflightCheckFailed"
            ):
                yield quoting(WaitReason.PREFLIGHT_FAILED, machine_set.record, condition)
                break
    if part.machineless and part.side is Side.WORKERS and part.record is not None:
        yield wait_on(
            WaitReason.PROVIDER_UPDATE, part.record, "The provider is replacing the pool's Nodes", None
        )


def _machine_wait(member: Member) -> Wait | None:
    machine = member.machine
    if member.stranded:
        return None
    if machine.deleted_at is not None:
        return _deletion_wait(machine)
    if machine.failure or machine.phase == "Failed":
        return wait_on(WaitReason.MACHINE_FAILED, machine, machine_problem(machine) or "", machine.created_at)
    if not member.joined:
        pending = (machine.condition(type_) for type_ in _JOIN_CONDITIONS)
        said = next(
            (found.message for found in pending if found and found.status != "True" and found.message), None
        )
        return wait_on(WaitReason.NODE_NOT_JOINED, machine, said or "It has no Node yet", machine.created_at)
    if machine.updating_in_place:
        since = _changed_at(machine, "Updating", "True")
        return wait_on(
            WaitReason.IN_PLACE_UPDATE, machine, f"It is being updated in place to {machine.version}", since
        )
    if not member.work and (problem := machine_problem(machine)):
        return wait_on(WaitReason.NODE_DEGRADED, machine, problem, _changed_at(machine, "Ready", "False"))
    return None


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
    if reason is WaitReason.DRAINING:
        if (stage and stage.reason == "DrainingFailed") or _EVICTION_REFUSED.search(said or ""):
            reason = WaitReason.DRAIN_BLOCKED
    elif reason is WaitReason.MACHINE_HOOK:
        named = _HOOKS_NAMED.search(said or "")
        hooks = [hook.strip() for hook in named[1].split(",")] if named else machine.deletion_hooks
        before_drain = stage is not None and "PreDrain" in f"{stage.type}{stage.reason}"
        if machine.control_plane and not before_drain and all(h.endswith(_ROUTINE_HOOKS) for h in hooks):
            reason, said = WaitReason.MACHINE_DELETING, "It is leaving the control plane"
        elif said is None and hooks:
            said = f"Waiting for hooks: {', '.join(hooks)}"
    return wait_on(reason, machine, said or "It is being deleted", machine.deleted_at)
