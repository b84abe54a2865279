"""The steps of an upgrade: the control plane through each minor, and the workers when their turn comes."""

from collections import defaultdict
from collections.abc import Iterable

from collector.objects.records import Topology
from collector.objects.version import is_distribution
from collector.reports import Bucket, Side, Step, StepState
from collector.rules import versions
from collector.rules.cluster.node_groups import Member, NodeGroup
from collector.rules.cluster.targets import declared_version

# The skew policy lets workers lag this far, so by default they move at every third minor.
WORKER_STRIDE = 3
# Bounds the steps that a mistyped version can make up.
_LONGEST_CHAIN = 30


def level_of(member: Member) -> str | None:
    """How far a Machine has been taken. In place, its spec moves before its kubelet does."""
    machine = member.machine
    declared = None if machine.updating_in_place else declared_version(machine)
    return declared or machine.kubelet_version


def starting_version(parts: Iterable[NodeGroup]) -> str | None:
    levels: list[str | None] = []
    for part in parts:
        if part.work:
            own = [level_of(member) for member in part.members if member.work]
            levels += own or [entry.version for entry, _ in part.machineless] or [part.spec]
    return versions.lowest(levels)


def plan_steps(
    control_plane: NodeGroup,
    groups: list[NodeGroup],
    start: str | None,
    topology: Topology | None,
    offered: tuple[str, ...],
) -> tuple[Step, ...]:
    """Steps that ended before the oldest Machine in sight are not known here; upgrade records keep them."""
    stops = _control_plane_stops(control_plane, start, topology, offered)
    worker_stops = _worker_stops(groups, stops, topology)
    takers: dict[tuple[Side, str], list[NodeGroup]] = defaultdict(list)
    for part in (control_plane, *groups):
        if part.target is None or not (
            part.work or (_was_moved(part) and versions.is_older(start, part.target))
        ):
            continue
        on_the_way = stops if part is control_plane else worker_stops if part.in_topology else []
        for version in (*(stop for stop in on_the_way if versions.is_older(stop, part.target)), part.target):
            takers[part.side, version].append(part)
    return in_order(_step(side, version, parts) for (side, version), parts in takers.items())


def distribution_steps(control_plane: NodeGroup, groups: list[NodeGroup], version: str) -> tuple[Step, ...]:
    """Under a hosted control plane, workers may be on their way to an earlier patch."""
    asked = versions.highest(part.target for part in groups if part.work and is_distribution(part.target))
    theirs = asked or version
    taking = [
        part
        for part in groups
        if part.work or (part.buckets[Bucket.AT_TARGET] and not versions.compare(part.target, theirs))
    ]
    first = _step(Side.CONTROL_PLANE, version, [control_plane], final=True)
    return (first, _step(Side.WORKERS, theirs, taking, final=True)) if taking else (first,)


def in_order(steps: Iterable[Step]) -> tuple[Step, ...]:
    return tuple(
        sorted(steps, key=lambda step: (versions.sort_key(step.version)[1], step.part, step.version))
    )


def percent_of(steps: tuple[Step, ...]) -> int:
    planned = sum(step.machines for step in steps)
    return min(99, 100 * sum(step.machines_done for step in steps) // planned) if planned else 0


def _was_moved(part: NodeGroup) -> bool:
    return part.managed or bool(part.machineless) or any(not member.stranded for member in part.members)


def _between(candidates: Iterable[str | None], start: str | None, end: str | None) -> list[str]:
    """One spelling of each release, oldest first."""
    found: dict[str, str] = {}
    for text in candidates:
        if text and versions.is_older(start, text) and versions.is_older(text, end):
            found.setdefault(versions.sort_key(text)[1], text)
    return [found[order] for order in sorted(found)]


def _control_plane_stops(
    part: NodeGroup, start: str | None, topology: Topology | None, offered: tuple[str, ...]
) -> list[str]:
    first, last = versions.kubernetes(start), versions.kubernetes(part.target)
    if topology is None or first is None or last is None:
        return []
    # Workers may start from further back than the control plane does, in the same minor.
    seen = (part.spec, *(level_of(member) for member in part.members))
    known = [text for text in seen if (found := versions.kubernetes(text)) and found.minor > first.minor]
    stops = _between((*topology.control_plane_plan, *known), start, part.target)
    covered = {found.minor for text in stops if (found := versions.kubernetes(text))}
    for minor in range(max(first.minor + 1, last.minor - _LONGEST_CHAIN), last.minor):
        if minor not in covered:
            line = f"v1.{minor}"
            stops.append(
                versions.highest(text for text in offered if versions.compare(text, line) == 0) or line
            )
    return sorted(stops, key=versions.sort_key)


def _worker_stops(groups: list[NodeGroup], stops: list[str], topology: Topology | None) -> list[str]:
    managed = [part for part in groups if part.in_topology]
    start = starting_version(managed)
    if topology is None or (first := versions.kubernetes(start)) is None:
        return []
    planned = topology.workers_plan or [
        stop
        for stop in stops
        if (found := versions.kubernetes(stop)) and (found.minor - first.minor) % WORKER_STRIDE == 0
    ]
    return _between((*planned, *(part.spec for part in managed if part.rolling)), start, topology.version)


def _step(side: Side, version: str, parts: list[NodeGroup], *, final: bool = False) -> Step:
    done, behind, running = 0, False, False
    for part in parts:
        if final or version == part.target:
            arrived, left = _tally_at_target(part)
            handed = final or part.spec is None or not versions.specs_differ(part.spec, version)
        else:
            arrived, left = _tally_on_the_way(part, version)
            handed = versions.compare(part.spec, version) == 0
        done += min(arrived, part.size) if left or part.members else part.size
        behind |= left
        running |= left and handed and part.rolling
    state = StepState.DONE if not behind else StepState.RUNNING if running or done else StepState.WAITING
    return Step(side, version, state, sum(part.size for part in parts), done)


def _tally_at_target(part: NodeGroup) -> tuple[int, bool]:
    arrived = sum(member.joined and not member.work and not member.stranded for member in part.members)
    if not part.managed:
        arrived += sum(
            entry.replicas or 0 for entry, bucket in part.machineless if bucket is Bucket.AT_TARGET
        )
    return arrived, part.work


def _tally_on_the_way(part: NodeGroup, version: str) -> tuple[int, bool]:
    levels = [(level_of(member), int(member.joined)) for member in part.members if not member.stranded]
    levels += [(entry.version, 0 if part.managed else entry.replicas or 0) for entry, _ in part.machineless]
    left = versions.is_older(part.spec, version) or any(
        versions.is_older(level, version) for level, _ in levels
    )
    return sum(weight for level, weight in levels if not versions.is_older(level, version)), left
