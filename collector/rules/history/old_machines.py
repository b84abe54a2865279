"""Remembers a rollout's old Machines by name, since their own conditions do not last until they are gone."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from collector.objects.records import Machine
from collector.reports import ClusterReport, MachineReport, Report
from collector.rules.cluster.facts import ClusterFacts, NodeGroup
from collector.rules.cluster.outdated import IN_PLACE, Differences, rolling_condition
from collector.rules.history.gaps import unreadable_kinds
from collector.rules.history.replacements import key_of


class OldMachine(Report, frozen=True, kw_only=True):
    # The key of its group.
    group: str
    # Some providers give a replacement the name of the Machine that it replaces.
    created_at: datetime | None
    # Changes when the Machine is updated in place.
    revision: str = ""
    # It is being deleted, or updated in place.
    moving: bool = False
    # An OpenShift pool configures its Node.
    in_pool: bool = False


class Fates(NamedTuple):
    """What has become of the old Machines since the last reading."""

    left: dict[str, OldMachine]
    # Gone, or updated in place.
    replaced: int
    # Taken over by an upgrade, or up to date again because the change was called off.
    released: int


def outdated_machines(facts: ClusterFacts, differences: Mapping[str, Differences]) -> dict[str, OldMachine]:
    return {
        machine.name: OldMachine(
            group=group.key,
            created_at=machine.created_at,
            revision=_revision(facts, machine),
            moving=_is_moving(machine),
            in_pool=machine.name in facts.node_configs,
        )
        for group in facts.groups
        for machine in group.machine_records
        if differences.get(machine.name)
    }


def _revision(facts: ClusterFacts, machine: Machine) -> str:
    config = facts.node_configs.get(machine.name)
    return str(config.node.current_config if config else machine.generation)


def _is_moving(machine: Machine) -> bool:
    return machine.deleted_at is not None or machine.updating_in_place


def follow(
    old: Mapping[str, OldMachine], facts: ClusterFacts, differences: Mapping[str, Differences]
) -> Fates:
    present = {m.record.name: (group, m) for group in facts.groups for m in group.machines}
    malformed = {entry.name for entry in facts.missing if entry.unreadable}
    left, replaced, released = {}, 0, 0
    for name, was in old.items():
        group, machine = present.get(name, (None, None))
        if name in malformed:
            left[name] = was
        elif group is None or machine is None or machine.record.created_at != was.created_at:
            replaced += 1
        elif machine.work:
            released += 1
        elif was.in_pool and differences[name] is None:
            left[name] = was
        elif _may_be_outdated(facts, group, machine.record, differences[name]):
            left[name] = replace(was, moving=was.moving or _is_moving(machine.record))
        elif was.moving or _revision(facts, machine.record) != was.revision:
            replaced += 1
        else:
            released += 1
    return Fates(left, replaced, released)


def _may_be_outdated(facts: ClusterFacts, group: NodeGroup, machine: Machine, found: Differences) -> bool:
    """Only evidence lets an old Machine off."""
    if found or machine.deleted_at or group.record is None:
        return True
    unread = unreadable_kinds(facts.missing)
    if group.kind in unread or (group.kind == "MachineDeployment" and "MachineSet" in unread):
        return True
    return found is None and bool(machine.condition("UpToDate") or rolling_condition(group))


def are_leftovers(
    old: Mapping[str, OldMachine], before: ClusterReport | None, differences: Mapping[str, Differences]
) -> bool:
    """Whether these Machines are only finishing what an upgrade, or a rollout that was called off, began."""
    if before is None or before.rollout is not None:
        return False
    earlier = {machine.name for machine in before.machines if machine.outdated}
    return all(
        name in earlier and (was.moving or all(each.reason == IN_PLACE for each in differences[name] or ()))
        for name, was in old.items()
    )


def replaced_unseen(before: ClusterReport, report: ClusterReport) -> dict[str, OldMachine]:
    """The Machines of each deployment that has moved wholly to another MachineSet of the same version."""
    earlier = {key_of(group): group for group in before.workers.groups}
    found: dict[str, OldMachine] = {}
    for group in (each for each in report.workers.groups if each.kind == "MachineDeployment"):
        was = earlier.get(key_of(group))
        if was and was.spec_version == group.spec_version and _are_successors(was.machines, group.machines):
            found |= {m.name: OldMachine(group=key_of(group), created_at=m.created_at) for m in was.machines}
    return found


def _are_successors(old: tuple[MachineReport, ...], new: tuple[MachineReport, ...]) -> bool:
    if not (old and new) or old[0].machine_set == new[0].machine_set:
        return False
    return (
        all(machine.outdated is False and machine.machine_set for machine in (*old, *new))
        and {machine.machine_set for machine in old}.isdisjoint(machine.machine_set for machine in new)
        and {machine.name for machine in old}.isdisjoint(machine.name for machine in new)
    )


def with_outdated(report: ClusterReport, old: Mapping[str, OldMachine]) -> ClusterReport:
    """Marks the old Machines that no longer say so themselves."""
    if all(machine.outdated for machine in report.machines if machine.name in old):
        return report

    def marked(machines: tuple[MachineReport, ...]) -> tuple[MachineReport, ...]:
        return tuple(replace(m, outdated=True) if m.name in old else m for m in machines)

    groups = tuple(replace(group, machines=marked(group.machines)) for group in report.workers.groups)
    return replace(
        report,
        control_plane=replace(report.control_plane, machines=marked(report.control_plane.machines)),
        workers=replace(report.workers, groups=groups),
    )
