"""A cluster's upgrade state, as far as one reading can tell. Time and history are added later."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from collector.objects.kinds import LEGACY
from collector.objects.records import Machine
from collector.objects.version import is_distribution
from collector.reports import (
    Activity,
    Bucket,
    Distribution,
    Side,
    Step,
    StepState,
    UpgradeState,
    UpgradeStatus,
)
from collector.rules import versions
from collector.rules.cluster.node_groups import NodeGroup
from collector.rules.cluster.ownership import Layout
from collector.rules.cluster.steps import (
    distribution_steps,
    level_of,
    percent_of,
    plan_steps,
    starting_version,
)
from collector.rules.cluster.waits import find_waits, most_telling_first
from collector.rules.conditions import current

WORKING_STATES = (UpgradeState.HELD, UpgradeState.STALLED, UpgradeState.UPGRADING, UpgradeState.PENDING)
_ROLLOUT_SIGNS = (
    ("RollingOut", "True"),
    ("MachinesUpToDate", "False"),
    ("MachinesSpecUpToDate", "False"),
    ("EKSControlPlaneUpdating", "True"),
)


def is_provisioning(layout: Layout, control_plane: NodeGroup) -> bool:
    """Any sign of life outweighs the flags, which Rancher leaves False on running clusters."""
    cluster, record = layout.cluster, layout.control_plane
    flags = [found.initialized for found in (cluster, record) if found is not None]
    if cluster is not None and (initialized := cluster.condition("ControlPlaneInitialized")):
        flags.append({"True": True, "False": False}.get(initialized.status))
    alive = control_plane.machineless or any(member.joined for member in control_plane.members)
    if (
        alive
        or True in flags
        or (record is not None and (record.ready or record.current_distribution_version))
    ):
        return False
    if cluster is not None and (cluster.says("Available", "True") or cluster.says("Ready", "True")):
        return False
    # A Cluster has a phase before it has Machines, unless its status was lost in a move or left out.
    early = ("Pending", "Provisioning") if control_plane.members else (None, "Pending", "Provisioning")
    unborn = cluster is not None and cluster.group != LEGACY and cluster.phase in early
    return unborn or False in flags


def settled_state(parts: list[NodeGroup], *, confirmed: bool) -> UpgradeState:
    """The state of a cluster that has no work left."""
    buckets = {member.bucket for part in parts for member in part.members}
    buckets |= {bucket for part in parts if not part.managed for _, bucket in part.machineless}
    if Bucket.OFF_TARGET in buckets:
        return UpgradeState.DRIFTED
    if not confirmed or Bucket.UNKNOWN in buckets or any(part.unseen for part in parts):
        return UpgradeState.UNKNOWN
    return UpgradeState.UP_TO_DATE


def working_status(
    layout: Layout, parts: list[NodeGroup], distribution: Distribution | None, offered: tuple[str, ...]
) -> UpgradeStatus:
    control_plane, *groups = parts
    start = starting_version(parts)
    if distribution is not None and distribution.target_version is not None:
        start = versions.lowest((distribution.version, None if versions.kubernetes(start) else start))
        steps = distribution_steps(control_plane, groups, distribution.target_version)
    else:
        steps = plan_steps(control_plane, groups, start, layout.topology, offered)
    held = _is_held(layout, parts, steps)
    begun = _has_begun(parts, steps)
    state = UpgradeState.HELD if held else UpgradeState.UPGRADING if begun else UpgradeState.PENDING
    if not begun:
        steps = tuple(
            replace(step, state=StepState.WAITING) if step.state is StepState.RUNNING else step
            for step in steps
        )
    started_at, last_progress_at = _times(layout, parts, start, steps)
    return UpgradeStatus(
        state=state,
        target_version=control_plane.target,
        from_version=start,
        to_version=_destination(parts, distribution),
        percent=percent_of(steps),
        steps=steps,
        waiting_on=most_telling_first(find_waits(layout, parts), held=held),
        started_at=started_at,
        last_progress_at=last_progress_at,
    )


def _destination(parts: list[NodeGroup], distribution: Distribution | None) -> str | None:
    """The cluster's target, unless only groups are moving, to versions of their own."""
    asked = distribution.target_version if distribution else None
    if parts[0].work:
        return asked or parts[0].target
    return versions.highest(
        asked if asked and not is_distribution(part.target) else part.target for part in parts if part.work
    )


def _is_held(layout: Layout, parts: list[NodeGroup], steps: tuple[Step, ...]) -> bool:
    """Nothing moves, and whatever is next in line waits for a person."""
    if any(part.activity is Activity.MOVING for part in parts):
        return False
    step = next((step for step in steps if step.state is not StepState.DONE), None)
    side = step.part if step else Side.WORKERS
    next_in_line = [part for part in parts if part.work and part.side is side]
    if step is not None and side is Side.WORKERS:
        # In a chain, a group that has taken this step waits for the others, not for its next one.
        due = (part for part in next_in_line if part.rolling or part.spec != step.version)
        next_in_line = list(due) or next_in_line
    if next_in_line and all(part.hold for part in next_in_line):
        return True
    # A group that is held in mid-roll keeps its turn from those behind it.
    occupying = sum(part.in_topology and part.rolling for part in parts if part.side is Side.WORKERS)
    turns = layout.topology.concurrency if layout.topology and side is Side.WORKERS else 1
    return occupying >= turns


def _has_begun(parts: list[NodeGroup], steps: tuple[Step, ...]) -> bool:
    if any(step.machines_done for step in steps):
        return True
    for part in parts:
        # With no Machine to replace, the provider has the work as soon as it is handed out.
        if part.rolling and not any(member.work and member.machine.version for member in part.members):
            return True
        if part.rolling and any(_is_moving(member.machine, part) for member in part.members):
            return True
    return False


def _is_moving(machine: Machine, part: NodeGroup) -> bool:
    at_step = versions.compare(machine.version, part.spec) == 0 and not versions.specs_differ(
        machine.version, part.spec
    )
    return at_step or machine.updating_in_place or machine.deleted_at is not None


def _times(
    layout: Layout, parts: list[NodeGroup], start: str | None, steps: tuple[Step, ...]
) -> tuple[datetime | None, datetime | None]:
    """When the upgrade began and when it last advanced, by the objects' own timestamps."""
    members = [member for part in parts for member in part.members if not member.stranded]
    old = [
        member.machine for member in members if member.work and member.joined and level_of(member) == start
    ]
    # A Machine that is no newer than the old ones was updated in place; its age says nothing.
    newest_old = max((machine.created_at for machine in old if machine.created_at), default=None)
    in_place = layout.control_plane is not None and layout.control_plane.upgrades_in_place
    planned = {step.version for step in steps}
    moved = [
        member
        for member in members
        if not in_place
        and level_of(member) != start
        and any(versions.compare(level_of(member), version) == 0 for version in planned)
        and (created := member.machine.created_at)
        and (newest_old is None or created > newest_old)
    ]
    handed_out = list(filter(None, _handed_out_at(layout, parts)))
    created_at = [member.machine.created_at for member in moved if member.machine.created_at]
    advanced = [_joined_at(member.machine) for member in moved if member.joined]
    advanced += [machine.deleted_at for machine in old]
    # A new Machine is no progress until it joins, or one that is replaced for ever would never stall.
    last = max(filter(None, (*handed_out, *advanced)), default=None) or min(created_at, default=None)
    if last is not None and (resumed := current(layout.cluster, "Paused", "False")) and resumed.changed_at:
        last = max(last, resumed.changed_at)
    return min((*handed_out, *created_at), default=last), last


def _handed_out_at(layout: Layout, parts: list[NodeGroup]) -> Iterator[datetime | None]:
    if reconciling := current(layout.cluster, "TopologyReconciled", "False"):
        yield reconciling.changed_at
    for part in parts:
        if part.rolling:
            yield from (found.changed_at for sign in _ROLLOUT_SIGNS if (found := current(part.record, *sign)))
            new_sets = (
                found.record for found in part.sets if part.spec and found.record.version == part.spec
            )
            yield from (record.created_at for record in new_sets)


def _joined_at(machine: Machine) -> datetime | None:
    ready = machine.condition("NodeHealthy", "NodeReady", "Ready")
    return (ready.changed_at if ready and ready.status == "True" else None) or machine.created_at
