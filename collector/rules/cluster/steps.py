"""The steps of an upgrade: the control plane through each minor, and the workers when their turn comes."""

from collections import defaultdict
from collections.abc import Iterable

from collector.objects.records import Topology
from collector.objects.version import is_distribution
from collector.reports import Bucket, Side, Step, StepState
from collector.rules import versions
from collector.rules.cluster.facts import GroupMachine, Groups, NodeGroup
from collector.rules.cluster.targets import declared_version

# The skew policy lets workers lag this far, so by default they move at every third minor.
WORKER_STRIDE = 3
# Bounds the steps that a mistyped version can make up.
_LONGEST_CHAIN = 30


def level_of(machine: GroupMachine) -> str | None:
    """The version that a Machine has reached. Updated in place, its spec moves before its kubelet does."""
    declared = None if machine.record.updating_in_place else declared_version(machine.record)
    return declared or machine.record.kubelet_version


def never_ran(machine: GroupMachine, group: NodeGroup) -> bool:
    """The Machine was made for a version that has since been taken back, and did not join."""
    ahead = versions.sort_key(machine.record.version) > versions.sort_key(group.target)
    return machine.work and not machine.joined and machine.record.version is not None and ahead


def starting_version(groups: Iterable[NodeGroup]) -> str | None:
    levels: list[str | None] = []
    for group in groups:
        if group.work:
            own = [None if never_ran(m, group) else level_of(m) for m in group.machines if m.work]
            levels += own or [entry.version for entry in group.machineless] or [group.spec]
    return versions.lowest(levels)


def plan_steps(
    groups: Groups, start: str | None, topology: Topology | None, offered: tuple[str, ...]
) -> tuple[Step, ...]:
    """Only the steps after `start`, the oldest version that still runs. Upgrade records keep earlier ones."""
    control_plane, *workers = groups
    stops = _control_plane_stops(control_plane, start, topology, offered)
    worker_stops = _worker_stops(workers, stops, topology)
    takers: dict[tuple[Side, str], list[NodeGroup]] = defaultdict(list)
    for group in groups:
        involved = group.work or (_was_moved(group) and _lies_ahead(start, group.target, groups))
        if group.target is None or not involved:
            continue
        route = stops if group is control_plane else worker_stops if group.in_topology else []
        for version in [stop for stop in route if versions.is_older(stop, group.target)] + [group.target]:
            takers[group.side, version].append(group)
    return in_order(_step(side, version, groups) for (side, version), groups in takers.items())


def distribution_steps(groups: Groups, version: str) -> tuple[Step, ...]:
    """Under a hosted control plane, workers may be on their way to an earlier patch."""
    control_plane, *workers = groups
    asked = (group.target for group in workers if group.work and is_distribution(group.target))
    theirs = versions.highest(asked) or version
    taking = [
        group
        for group in workers
        if group.work or (group.buckets[Bucket.AT_TARGET] and not versions.compare(group.target, theirs))
    ]
    first = _step(Side.CONTROL_PLANE, version, [control_plane], final=True)
    return (first, _step(Side.WORKERS, theirs, taking, final=True)) if taking else (first,)


def in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(sorted(steps, key=lambda s: (versions.sort_key(s.version)[1], s.part, s.version)))


def percent_of(steps: tuple[Step, ...]) -> int:
    planned = sum(step.machines for step in steps)
    return min(99, 100 * sum(step.machines_done for step in steps) // planned) if planned else 0


def finished_steps(groups: Groups) -> tuple[Step, ...]:
    """The last steps of an upgrade in which every group has arrived."""
    takers: dict[tuple[Side, str], list[NodeGroup]] = defaultdict(list)
    for group in groups:
        if group.target and group.in_topology and _was_moved(group):
            takers[group.side, group.target].append(group)
    return in_order(_step(side, version, taking) for (side, version), taking in takers.items())


def _lies_ahead(start: str | None, target: str | None, groups: Groups) -> bool:
    """Builds of one release have no reliable order, so a build is ahead if some group is moving to it."""
    if versions.compare(start, target) != 0:
        return versions.is_older(start, target)
    return versions.specs_differ(start, target) and any(g.work and g.target == target for g in groups)


def _was_moved(group: NodeGroup) -> bool:
    return group.managed or bool(group.machineless) or any(not machine.stranded for machine in group.machines)


def _between(candidates: Iterable[str | None], start: str | None, end: str | None) -> list[str]:
    """One spelling of each release, oldest first."""
    found: dict[str, str] = {}
    for text in candidates:
        if text and versions.is_older(start, text) and versions.is_older(text, end):
            found.setdefault(versions.sort_key(text)[1], text)
    return [found[order] for order in sorted(found)]


def _control_plane_stops(
    group: NodeGroup, start: str | None, topology: Topology | None, offered: tuple[str, ...]
) -> list[str]:
    first, last = versions.kubernetes(start), versions.kubernetes(group.target)
    if topology is None or first is None or last is None:
        return []
    # Workers may start from further back than the control plane does, in the same minor.
    seen = (group.spec, *(level_of(machine) for machine in group.machines))
    known = [text for text in seen if (found := versions.kubernetes(text)) and found.minor > first.minor]
    stops = _between((*topology.control_plane_plan, *known), start, group.target)
    covered = {found.minor for text in stops if (found := versions.kubernetes(text))}
    for minor in range(max(first.minor + 1, last.minor - _LONGEST_CHAIN), last.minor):
        if minor not in covered:
            line = f"v1.{minor}"
            patches = (text for text in offered if versions.compare(text, line) == 0)
            stops.append(versions.highest(patches) or line)
    return sorted(stops, key=versions.sort_key)


def _worker_stops(workers: list[NodeGroup], stops: list[str], topology: Topology | None) -> list[str]:
    managed = [group for group in workers if group.in_topology]
    start = starting_version(managed)
    if topology is None or (first := versions.kubernetes(start)) is None:
        return []
    planned = topology.workers_plan or [
        stop
        for stop in stops
        if (found := versions.kubernetes(stop)) and (found.minor - first.minor) % WORKER_STRIDE == 0
    ]
    return _between((*planned, *(group.spec for group in managed if group.rolling)), start, topology.version)


def _step(side: Side, version: str, groups: list[NodeGroup], *, final: bool = False) -> Step:
    done, behind, running = 0, False, False
    for group in groups:
        if final or version == group.target:
            arrived, left = _tally_at_target(group)
            in_spec = final or group.spec is None or not versions.specs_differ(group.spec, version)
        else:
            arrived, left = _tally_on_the_way(group, version)
            in_spec = versions.compare(group.spec, version) == 0
        done += min(arrived, group.size) if left or group.machines else group.size
        behind |= left
        running |= left and in_spec and group.rolling
    state = StepState.DONE if not behind else StepState.RUNNING if running or done else StepState.WAITING
    return Step(side, version, state, sum(group.size for group in groups), done)


def _tally_at_target(group: NodeGroup) -> tuple[int, bool]:
    arrived = sum(machine.joined and not machine.work and not machine.stranded for machine in group.machines)
    if not group.managed and group.machineless:
        arrived += group.buckets[Bucket.AT_TARGET]
    return arrived, group.work


def _tally_on_the_way(group: NodeGroup, version: str) -> tuple[int, bool]:
    levels = [(level_of(machine), int(machine.joined)) for machine in group.machines if not machine.stranded]
    levels += [(entry.version, 0 if group.managed else entry.replicas or 0) for entry in group.machineless]
    left = any(versions.is_older(level, version) for level, _ in ((group.spec, 0), *levels))
    return sum(weight for level, weight in levels if not versions.is_older(level, version)), left
