"""When a failing condition or a missing replica is routine, and for how long."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from collector.objects.providers import provider_of
from collector.objects.records import Base, Condition, ControlPlane, Machine, MachineGroup
from collector.reports import Cause
from collector.rules import reconciliation
from collector.rules.classes import blocking_findings
from collector.rules.cluster.causes import cause_in
from collector.rules.cluster.facts import ClusterFacts, GroupMachine, NodeGroup
from collector.rules.cluster.machine_health import (
    delay_of,
    etcd_members,
    has_never_been_ready,
    has_time_left,
    is_starting,
    own_words,
)
from collector.rules.conditions import SUMMARIES

# A control plane's summaries of its checks on each of its Machines.
_MEMBER_ROLL_UPS = ("EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
_CONTROL_PLANE_SUMMARIES = ("ControlPlaneAvailable", "ControlPlaneReady", *SUMMARIES)
_SERVING = ("APIServerPodHealthy", "EtcdMemberHealthy")
_MEMBER_CHECKS = (*_SERVING, "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdPodHealthy")
_STARTING_UP = ("Provisioning", "PodProvisioning")
# A Machine gets its first conditions within seconds.
_FIRST_STATUS = timedelta(minutes=1)

# A sign is a condition's type and status.
_RESIZING = (("ScalingUp", "True"), ("ScalingDown", "True"), ("Resized", "False"))
_GROWING = (("RollingOut", "True"), ("ScalingUp", "True"))
_ROLLING = (("RollingOut", "True"), ("MachinesSpecUpToDate", "False"))
_SHORT = (
    *((type_, "False") for type_ in (*SUMMARIES, "MachinesReady", "ReplicasReady", "Resized")),
    *(("ScalingUp", "True"), ("Remediating", "True")),
)
_POOL_UNREADY = (("ReplicasReady", "False"),)
# Old-style conditions stay False with these reasons while a group has all its replicas, or more.
_NOT_SHORT_REASONS = ("RollingUpdateInProgress", "ScalingDown")


def _showing(records: Iterable[Base | None], signs: Sequence[tuple[str, str]]) -> list[Condition]:
    conditions = (found for record in records if record for found in record.conditions)
    return [found for found in conditions if (found.type, found.status) in signs]


def _newest(times: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None)


def _arrived_at(machine: Machine) -> datetime | None:
    ready = _showing([machine], (("Ready", "True"), ("NodeHealthy", "True")))
    return _newest((machine.created_at, *(found.changed_at for found in ready)))


def _is_recent(facts: ClusterFacts, signs: Iterable[Condition], machines: Iterable[GroupMachine]) -> bool:
    """Whether a sign appeared, or a Machine came or went, within the starting time."""
    moves = (machine.record.deleted_at or _arrived_at(machine.record) for machine in machines)
    return has_time_left(facts, _newest((*moves, *(sign.changed_at for sign in signs))))


def every_machine(facts: ClusterFacts) -> list[GroupMachine]:
    """In the order in which they depend on each other: etcd, the control plane, the workers."""
    return [*etcd_members(facts), *(machine for group in facts.groups for machine in group.machines)]


def is_new_node(facts: ClusterFacts, machine: GroupMachine) -> bool:
    """The Machine's Node is not ready yet, as is usual in a rollout or a scale-up."""
    record = machine.record
    return bool(record.node_name) and has_never_been_ready(record) and is_starting(facts, machine)


def _staying_members(machines: Sequence[Machine]) -> list[Machine]:
    members = (m for m in machines if m.control_plane and m.node_name and m.deleted_at is None)
    return [member for member in members if not _is_joining_etcd(member)]


def _is_joining_etcd(member: Machine) -> bool:
    """A new member has a Node before it has its pods. It has then been unready since it was made."""
    ready = member.condition("Ready")
    if not (ready and ready.status == "False" and ready.changed_at and member.created_at):
        return False
    return ready.changed_at - member.created_at <= _FIRST_STATUS


def is_handing_over(control_plane: Base | None, machines: Sequence[Machine]) -> bool:
    """A control-plane Machine is joining or leaving, which always fails the roll-ups; the rest are well."""
    staying = _staying_members(machines)
    resizing = control_plane is not None and any(control_plane.says(*sign) for sign in _RESIZING)
    changing = resizing or len(staying) < sum(machine.control_plane for machine in machines)
    checks = filter(None, (machine.condition(type_) for machine in staying for type_ in _MEMBER_CHECKS))
    return changing and not any(c.status == "False" and c.reason not in _STARTING_UP for c in checks)


def may_be_updating(record: ControlPlane | None) -> bool:
    """The control plane is not ready, which its provider also says during every update."""
    if record is None or record.ready is not False or record.failure:
        return False
    return provider_of(record).unready_while_updating


def excused_conditions(facts: ClusterFacts) -> tuple[str, ...]:
    """The condition types that the Cluster and its control plane may fail for now."""
    return (*_during_control_plane_change(facts), *_after_class_edit(facts))


def _after_class_edit(facts: ClusterFacts) -> tuple[str, ...]:
    found = facts.cluster.condition("TopologyReconciled") if facts.cluster else None
    if not (found and found.changed_at and reconciliation.waits_for_class(found)):
        return ()
    broken = facts.cluster_class is not None and any(blocking_findings(facts.cluster_class))
    if broken or facts.clock.read_after(found.changed_at + reconciliation.PATIENCE):
        return ()
    return ("TopologyReconciled",)


def _during_control_plane_change(facts: ClusterFacts) -> tuple[str, ...]:
    record, members = facts.control_plane_record, facts.groups[0].machines
    if may_be_updating(record):
        return _CONTROL_PLANE_SUMMARIES
    if not is_handing_over(record, facts.machines):
        return ()
    if not _is_recent(facts, _showing([record], _RESIZING), members):
        return ()
    # For a moment the quorum still counts the member that has left, so the remaining members decide.
    staying = _staying_members(facts.machines)
    if staying and all(machine.says(type_, "True") for machine in staying for type_ in _SERVING):
        return (*_MEMBER_ROLL_UPS, *_CONTROL_PLANE_SUMMARIES)
    return _MEMBER_ROLL_UPS


def roll_ups_are_excused(facts: ClusterFacts, owner: Base) -> bool:
    """Whether the owner's summaries of its Machines may be False. Another group's change is no excuse."""
    if owner is facts.record and _after_class_edit(facts):
        return True
    owners, machines = _summed_up_by(facts, owner)
    moving = (m for m in machines if m.record.deleted_at or is_starting(facts, m))
    if any(moving) or any(has_time_left(facts, record.deleted_at) for record in owners):
        return True
    # A pool may have no Machines to show that its replicas come and go.
    growing = _showing(owners, (*_GROWING, *_POOL_UNREADY))
    if growing and _is_recent(facts, growing, machines):
        return True
    return _all_in_service(owners, machines) and _roll_ups_lag(facts, owners, machines)


def _all_in_service(owners: list[Base], machines: Sequence[GroupMachine]) -> bool:
    desired = sum(o.desired or 0 for o in owners if isinstance(o, MachineGroup | ControlPlane))
    if not 0 < desired <= len(machines) or any(map(delay_of, machines)):
        return False
    return all(m.record.says("Ready", "True") for m in machines if m.record.node_name)


def _summed_up_by(facts: ClusterFacts, owner: Base) -> tuple[list[Base], Sequence[GroupMachine]]:
    if owner is facts.record:
        return facts.owners, every_machine(facts)
    # An owner that is no group's record is one of the deployments that hold Rancher's control plane.
    group = next((group for group in facts.groups if group.record is owner), facts.groups[0])
    return [owner], group.machines


def _roll_ups_lag(facts: ClusterFacts, owners: list[Base], machines: Sequence[GroupMachine]) -> bool:
    """Every Machine is there and in service, but an owner has not noticed, or never will."""
    conditions = (found for owner in owners for found in owner.conditions)
    lagging = [c for c in conditions if c.type.endswith("MachinesReady") and c.status == "False"]
    # A paused object's status stands still, and a Machine that by design has no Node never counts as ready.
    paused = any(record and record.paused for record in (facts.record, *owners))
    if paused or (lagging and not all(machine.record.node_name for machine in machines)):
        return True
    return bool(lagging) and _is_recent(facts, lagging, machines)


def shortages(facts: ClusterFacts) -> Iterator[Cause]:
    """The groups that have been out of step for too long, or (with no `since`) for an unknown time."""
    for group in facts.groups:
        if (record := group.record) is None or group.managed:
            continue
        if record.deleted_at is None:
            yield from _shortage(facts, group, record)
        elif not _is_recent_deletion(facts, group, record):
            yield _quoting(record, "It is still being deleted", record.deleted_at)


def _is_recent_deletion(facts: ClusterFacts, group: NodeGroup, record: Base) -> bool:
    return has_time_left(facts, _newest(found.deleted_at for found in (record, *group.machine_records)))


def _shortage(facts: ClusterFacts, group: NodeGroup, record: Base) -> Iterator[Cause]:
    desired = group.desired or 0
    serving = [machine.record for machine in group.machines if delay_of(machine) is None]
    uncounted = _replicas_without_machines(group)
    message = f"It has {len(serving) + uncounted} of its {desired} replicas"
    if len(group.machines) + uncounted < desired:
        began = _short_since(group, record)
    elif any(is_starting(facts, m) for m in group.machines) and (
        began := _oldest(_signs_of_shortage(record))
    ):
        # In a loop of remediations each Machine is young, and only the group's conditions show the age.
        message += ", and no new one gets ready"
    elif desired and not group.machines and (began := _oldest(_showing([record], _POOL_UNREADY))):
        message = "Its replicas are still not ready"
    else:
        return
    # Each Machine that gets ready is progress. A rollout may first drain a Machine, and then start the next.
    since = _newest((began, *map(_arrived_at, serving))) if began else None
    if not has_time_left(facts, since, 2 if group.rolling or _showing([record], _ROLLING) else 1):
        yield _quoting(record, message, since)


def _replicas_without_machines(group: NodeGroup) -> int:
    return group.unseen + sum(entry.replicas or 0 for entry in group.machineless)


def _signs_of_shortage(record: Base) -> list[Condition]:
    return [sign for sign in _showing([record], _SHORT) if sign.reason not in _NOT_SHORT_REASONS]


def _short_since(group: NodeGroup, record: Base) -> datetime | None:
    signs = _signs_of_shortage(record) or _showing((found.record for found in group.sets), _SHORT)
    return _oldest(signs) or _last_change(group, record)


def _oldest(signs: Iterable[Condition]) -> datetime | None:
    return min(filter(None, (sign.changed_at for sign in signs)), default=None)


def _last_change(group: NodeGroup, record: Base) -> datetime | None:
    """None if the controller has yet to see the group's spec, because an edit leaves no timestamp."""
    if record.observed_generation is not None and record.observed_generation < (record.generation or 0):
        return None
    records = (record, *(found.record for found in group.sets), *group.machine_records)
    times = (found.deleted_at or found.created_at for found in records)
    return _newest((*times, *(found.changed_at for found in record.conditions)))


def _quoting(record: Base, message: str, since: datetime | None) -> Cause:
    scaling = record.condition("ScalingUp")
    said = (scaling.message if scaling and scaling.status == "True" else None) or own_words(record)
    return cause_in(record, f"{message}: {said}" if said else message, since)
