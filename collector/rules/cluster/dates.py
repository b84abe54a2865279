"""When an upgrade began and when it last advanced, as far as the objects' own timestamps prove it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from collector.objects.providers import provider_of
from collector.objects.records import Machine
from collector.reports import Activity, Bucket, Side, Step
from collector.rules import versions
from collector.rules.cluster.facts import GroupMachine, Groups, NodeGroup
from collector.rules.cluster.group_waits import controllers_of
from collector.rules.cluster.ownership import ClusterObjects
from collector.rules.cluster.refusals import is_at_rest, refusals, remark
from collector.rules.cluster.steps import level_of, never_ran
from collector.rules.cluster.upgrade_waits import is_paused_for_etcd, updating_condition
from collector.rules.conditions import current

_ROLLOUT_SIGNS = (("RollingOut", "True"), ("MachinesUpToDate", "False"), ("MachinesSpecUpToDate", "False"))


def upgrade_times(
    objects: ClusterObjects, groups: Groups, start: str | None, steps: tuple[Step, ...]
) -> tuple[datetime | None, datetime | None]:
    """The start and the last progress. Either is None if nothing proves it."""
    old, new = _old_and_new(groups, start, {step.version for step in steps}) if start else ([], [])
    abandoned = _abandoned(groups)
    made = [*(machine.record for machine in new), *abandoned]
    dated = {machine.name for machine in (*made, *(m for m in old if m.deleted_at))}
    asked = [(group, _asked_at(objects, group, dated)) for group in groups if group.rolling]
    asked_at = [
        *chain.from_iterable(times for _, times in asked),
        *_false_since(objects, "TopologyReconciled"),
    ]
    created_at = [machine.created_at for machine in made if machine.created_at]
    last = max((*asked_at, *_advances(old, new, abandoned)), default=None) or min(created_at, default=None)
    if last is not None:
        last = max((last, *_false_since(objects, "Paused")))
    unproven = any(_may_have_just_moved(group, times, dated) for group, times in asked)
    return min((*asked_at, *created_at), default=last), None if unproven else last


def _abandoned(groups: Groups) -> list[Machine]:
    return [m.record for group in groups for m in group.machines if never_ran(m, group)]


def _false_since(objects: ClusterObjects, type_: str) -> list[datetime]:
    """When that condition of the Cluster turned False, if it is."""
    found = current(objects.cluster, type_, "False")
    return [found.changed_at] if found and found.changed_at else []


def _advances(old: list[Machine], new: list[GroupMachine], abandoned: list[Machine]) -> Iterator[datetime]:
    """A new Machine is no progress until it joins, or replacing a failing one for ever would never stall."""
    joined = [joined_at(machine.record) for machine in new if machine.joined]
    return filter(None, (*joined, *(machine.deleted_at for machine in (*old, *abandoned))))


def _asked_at(objects: ClusterObjects, group: NodeGroup, dated: set[str]) -> list[datetime]:
    """When a rolling group was given its version. `dated` names the Machines that date the upgrade."""
    if signs := list(filter(None, _rollout_starts(group))):
        return signs
    if group.side is Side.CONTROL_PLANE and is_paused_for_etcd(objects):
        return sorted(filter(None, _etcd_changes(objects)))[-1:]
    if any(machine.name in dated for machine in group.machine_records):
        return []
    return sorted(filter(None, _refused_at(group)))[-1:]


def _rollout_starts(group: NodeGroup) -> Iterator[datetime | None]:
    signs = (*_ROLLOUT_SIGNS, *provider_of(group.record).rollout_signs)
    yield from (found.changed_at for sign in signs if (found := current(group.record, *sign)))
    if updating := updating_condition(group.record):
        yield updating.changed_at
    # A rollback uses an earlier MachineSet again, whose age says nothing.
    if group.spec and group.sets and (newest := group.sets[-1].record).version == group.spec:
        yield newest.created_at


def _etcd_changes(objects: ClusterObjects) -> Iterator[datetime | None]:
    for machine in objects.etcd_machines:
        yield from (joined_at(machine), machine.deleted_at)
    if summary := current(objects.cluster, "ManagedEtcdReady", "False"):
        yield summary.changed_at


def _refused_at(group: NodeGroup) -> Iterator[datetime | None]:
    for record in controllers_of(group):
        # A controller that only waits keeps one transition time through all its progress.
        waiting = None if _has_arrivals(group) else remark(record)
        for found in refusals(record) or filter(None, (waiting,)):
            # A condition that has never changed predates the upgrade.
            if not is_at_rest(found) and found.changed_at != record.created_at:
                yield found.changed_at


def _has_arrivals(group: NodeGroup) -> bool:
    return group.buckets[Bucket.AT_TARGET] > 0


def _may_have_just_moved(group: NodeGroup, asked_at: list[datetime], dated: set[str]) -> bool:
    """Whether the group can have been asked, or have advanced, later than any timestamp shows."""
    if group.activity is not Activity.MOVING or any(m.name in dated for m in group.machine_records):
        return False
    # A pool's Nodes leave no timestamps when they arrive.
    if group.machineless and not group.managed and _has_arrivals(group):
        return not any(map(refusals, controllers_of(group)))
    # Outside a topology a person asks each group, at any time after the one before has finished.
    return not asked_at and not group.in_topology


def _old_and_new(
    groups: Groups, start: str | None, planned: set[str]
) -> tuple[list[Machine], list[GroupMachine]]:
    """The Machines that are still at the starting version, and those that the upgrade has created."""
    machines = [machine for group in groups for machine in group.machines if not machine.stranded]
    old = [m.record for m in machines if m.work and m.joined and level_of(m) == start]
    if provider_of(groups[0].record).upgrades_in_place:
        return old, []
    newest_old = max(filter(None, (machine.created_at for machine in old)), default=None)
    return old, [m for m in machines if level_of(m) != start and _is_replacement(m, planned, newest_old)]


def _is_replacement(machine: GroupMachine, planned: set[str], newest_old: datetime | None) -> bool:
    # A Machine that is no newer than the old Machines was updated in place, so its age says nothing.
    if (created := machine.record.created_at) is None or (newest_old and created <= newest_old):
        return False
    return any(versions.compare(level_of(machine), version) == 0 for version in planned)


def joined_at(machine: Machine) -> datetime | None:
    ready = machine.condition("NodeHealthy", "NodeReady", "Ready")
    return (ready.changed_at if ready and ready.status == "True" else None) or machine.created_at
