"""What keeps a node group from replacing its Machines, whatever the reason for replacing them."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from collector.objects.records import Base
from collector.reports import Side, Wait, WaitReason
from collector.rules.cluster.excuses import is_handing_over
from collector.rules.cluster.facts import NodeGroup
from collector.rules.cluster.machine_waits import machine_wait
from collector.rules.cluster.refusals import (
    MEMBER_CHECKS,
    is_at_rest,
    is_preflight,
    plain_type,
    refusals,
    remark,
)
from collector.rules.cluster.waits import changed_at, quoting, wait_on
from collector.rules.conditions import explain


def group_waits(group: NodeGroup, *, replacing: bool) -> list[Wait]:
    """Holds aside. The Machines of idle workers delay nothing; those of a control plane delay every group."""
    if not replacing and group.side is Side.WORKERS:
        return []
    of_machines = list(filter(None, map(machine_wait, group.machines)))
    waits = [*_control_plane_waits(group), *of_machines]
    if replacing:
        waits += _preflight_waits(group)
        for record in controllers_of(group):
            waits += refusal_waits(record, waits)
    return waits


def controllers_of(group: NodeGroup) -> list[Base]:
    """The MachineSet that makes the group's new Machines, and the group. An old set may lack its template."""
    newest = [found.record for found in group.sets if found.record.version == group.spec][-1:]
    return [record for record in (*newest, group.record) if record is not None]


def refusal_waits(record: Base, known: Sequence[Wait]) -> list[Wait]:
    """The object's refusals that add something to the `known` waits."""
    found = refusals(record, (wait.object.name for wait in known))
    rolling_since = changed_at(record, "RollingOut", "True")
    waits = [
        wait_on(
            WaitReason.CONTROLLER_ERROR, record, explain(c), rolling_since if is_at_rest(c) else c.changed_at
        )
        for c in found
    ]
    if record.failure:
        waits.append(wait_on(WaitReason.CONTROLLER_ERROR, record, record.failure, None))
    said = {wait.message for wait in known}
    return [wait for message, wait in {w.message: w for w in waits}.items() if message not in said]


def pending_wait(reason: WaitReason, record: Base, to_do: str, since: datetime | None) -> Wait:
    """For an object that reports no failure: its own words if it has any, or else what it has yet to do."""
    found = remark(record)
    return quoting(reason, record, found) if found else wait_on(reason, record, to_do, since)


def next_move(group: NodeGroup) -> str:
    """What a group has yet to do while none of its Machines is coming or going."""
    subject, present = f"{group.ref.kind} {group.ref.name}", len(group.machines)
    if group.desired is not None and present > group.desired:
        return f"{subject} has not scaled down from {present} Machines to {group.desired}"
    if group.desired is not None and present + group.unseen < group.desired:
        return f"{subject} has not scaled up from {present} to {group.desired} Machines"
    outdated = sum(machine.work for machine in group.machines) or group.unseen
    return f"{subject} has yet to update {outdated or 'some'} of its Machines"


def _control_plane_waits(group: NodeGroup) -> Iterator[Wait]:
    if group.side is not Side.CONTROL_PLANE or (record := group.record) is None or _is_excused(group):
        return
    failed = {plain_type(found): found for found in record.conditions if found.status == "False"}
    if type_ := next((type_ for type_ in (*MEMBER_CHECKS, "Available") if type_ in failed), None):
        yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, record, failed[type_])


def _is_excused(group: NodeGroup) -> bool:
    """A resize alone excuses a failed check only if the members' own checks vouch for them."""
    changing = any(not machine.joined or machine.record.deleted_at for machine in group.machines)
    vouched = any(m.condition("EtcdMemberHealthy", "APIServerPodHealthy") for m in group.machine_records)
    return (changing or vouched) and is_handing_over(group.record, group.machine_records)


def _preflight_waits(group: NodeGroup) -> Iterator[Wait]:
    for machine_set in group.sets:
        if failed := next(filter(is_preflight, machine_set.record.conditions), None):
            yield quoting(WaitReason.PREFLIGHT_FAILED, machine_set.record, failed)
