"""How far the upgrade of a Cluster API cluster has come, and when it last advanced."""

from msgspec.structs import replace

from collector.objects.records import Machine, Topology
from collector.objects.version import is_distribution
from collector.reports import Activity, Distribution, Side, Step, StepState
from collector.rules import versions
from collector.rules.cluster.dates import upgrade_times
from collector.rules.cluster.facts import Groups, NodeGroup, UpgradeWork
from collector.rules.cluster.ownership import ClusterObjects
from collector.rules.cluster.steps import distribution_steps, finished_steps, plan_steps, starting_version
from collector.rules.cluster.targets import distribution_of
from collector.rules.cluster.upgrade_waits import closing_hook_wait, find_waits, is_paused_for_etcd


def upgrade_work(objects: ClusterObjects, groups: Groups, offered: tuple[str, ...]) -> UpgradeWork | None:
    """`offered` are the versions that the cluster's class lists."""
    if not any(group.work for group in groups):
        return _held_open(objects, groups)
    if is_paused_for_etcd(objects):
        groups = (replace(groups[0], hold=None), *groups[1:])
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
    held, waits = _is_held(objects.topology, groups, steps), tuple(find_waits(objects, groups))
    times = upgrade_times(objects, groups, start, steps)
    return UpgradeWork(held, begun, start, _destination(groups, distribution), steps, waits, *times)


def _held_open(objects: ClusterObjects, groups: Groups) -> UpgradeWork | None:
    """Every group has arrived, but Cluster API accepts no other version until its last hook lets go."""
    if (wait := closing_hook_wait(objects.cluster)) is None:
        return None
    return UpgradeWork(True, True, None, groups[0].target, finished_steps(groups), (wait,), wait.since, None)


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
