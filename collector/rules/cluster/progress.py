"""How far the upgrade of a Cluster API cluster has come, and when it last advanced."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from collector.objects.providers import provider_of
from collector.objects.records import Cluster, Machine, Topology
from collector.objects.version import is_distribution
from collector.reports import Activity, Distribution, Side, Step, StepState
from collector.rules import versions
from collector.rules.cluster.facts import GroupMachine, Groups, NodeGroup, UpgradeWork
from collector.rules.cluster.ownership import ClusterObjects
from collector.rules.cluster.steps import distribution_steps, level_of, plan_steps, starting_version
from collector.rules.cluster.targets import distribution_of
from collector.rules.cluster.waits import find_waits
from collector.rules.conditions import current

_ROLLOUT_SIGNS = (("RollingOut", "True"), ("MachinesUpToDate", "False"), ("MachinesSpecUpToDate", "False"))


def upgrade_work(objects: ClusterObjects, groups: Groups, offered: tuple[str, ...]) -> UpgradeWork | None:
    """`offered` are the versions that the cluster's class lists."""
    if not any(group.work for group in groups):
        return None
    start, distribution = starting_version(groups), distribution_of(objects)
    if distribution is not None and distribution.target_version is not None:
        start = versions.lowest((distribution.version, None if versions.kubernetes(start) else start))
        steps = distribution_steps(groups, distribution.target_version)
    else:
        steps = plan_steps(groups, start, objects.topology, offered)
    begun = any(step.machines_done for step in steps) or any(map(_has_begun, groups))
    if not begun:
        steps = tuple(
            replace(s, state=StepState.WAITING) if s.state is StepState.RUNNING else s for s in steps
        )
    held, waits = _is_held(objects.topology, groups, steps), tuple(find_waits(objects.cluster, groups))
    times = _times(objects.cluster, groups, start, steps)
    return UpgradeWork(held, begun, start, _destination(groups, distribution), steps, waits, *times)


def _destination(groups: Groups, distribution: Distribution | None) -> str | None:
    """The cluster's target, unless only worker groups are moving, to versions of their own."""
    asked = distribution.target_version if distribution else None
    if groups[0].work:
        return asked or groups[0].target
    targets = (group.target for group in groups if group.work)
    return versions.highest(asked if asked and not is_distribution(target) else target for target in targets)


def _is_held(topology: Topology | None, groups: Groups, steps: tuple[Step, ...]) -> bool:
    """Nothing moves, and whatever is next in line waits for a person."""
    if any(group.activity is Activity.MOVING for group in groups):
        return False
    step = next((step for step in steps if step.state is not StepState.DONE), None)
    if (waiting := _next_in_line(groups, step)) and all(group.hold for group in waiting):
        return True
    # A group that is held halfway through its rollout still uses one of the topology's concurrent slots.
    slots = topology.concurrency if topology and (step is None or step.part is Side.WORKERS) else 1
    return sum(group.in_topology and group.rolling for group in groups[1:]) >= slots


def _next_in_line(groups: Groups, step: Step | None) -> list[NodeGroup]:
    side = step.part if step else Side.WORKERS
    waiting = [group for group in groups if group.work and group.side is side]
    if step is None or side is not Side.WORKERS:
        return waiting
    # In a chained upgrade, a group that has finished this step waits until the other groups have too.
    return [group for group in waiting if group.rolling or group.spec != step.version] or waiting


def _has_begun(group: NodeGroup) -> bool:
    if not group.rolling:
        return False
    # With no Machine to replace, the provider starts as soon as the spec changes.
    replaces = any(machine.work and machine.record.version for machine in group.machines)
    return not replaces or any(_is_moving(machine, group.spec) for machine in group.machine_records)


def _is_moving(machine: Machine, spec: str | None) -> bool:
    version = machine.version
    at_spec = versions.compare(version, spec) == 0 and not versions.specs_differ(version, spec)
    return at_spec or machine.updating_in_place or machine.deleted_at is not None


def _times(
    cluster: Cluster | None, groups: Groups, start: str | None, steps: tuple[Step, ...]
) -> tuple[datetime | None, datetime | None]:
    """When the upgrade began and when it last advanced, by the objects' own timestamps."""
    old, new = _old_and_new(groups, start, {step.version for step in steps})
    asked_at = list(filter(None, _spec_changes(cluster, groups)))
    created_at = [machine.record.created_at for machine in new if machine.record.created_at]
    # A new Machine is no progress until it joins, or replacing a failing Machine for ever would never stall.
    advanced = [_joined_at(machine.record) for machine in new if machine.joined] + [m.deleted_at for m in old]
    last = max(filter(None, (*asked_at, *advanced)), default=None) or min(created_at, default=None)
    if last is not None and (resumed := current(cluster, "Paused", "False")) and resumed.changed_at:
        last = max(last, resumed.changed_at)
    return min((*asked_at, *created_at), default=last), last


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


def _spec_changes(cluster: Cluster | None, groups: Groups) -> Iterator[datetime | None]:
    """When the Cluster and its rolling groups were given their new versions."""
    if reconciling := current(cluster, "TopologyReconciled", "False"):
        yield reconciling.changed_at
    for group in groups:
        if group.rolling:
            signs = (*_ROLLOUT_SIGNS, *provider_of(group.record).rollout_signs)
            yield from (found.changed_at for sign in signs if (found := current(group.record, *sign)))
            new_sets = (found for found in group.sets if group.spec and found.record.version == group.spec)
            yield from (found.record.created_at for found in new_sets)


def _joined_at(machine: Machine) -> datetime | None:
    ready = machine.condition("NodeHealthy", "NodeReady", "Ready")
    return (ready.changed_at if ready and ready.status == "True" else None) or machine.created_at
