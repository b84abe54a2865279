"""What a cluster's Machines run and when they were made, for the goals that ask about each Machine."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from collector.reports import ClusterReport, MachineReport, Report
from collector.rules.goals.goal import Goal
from collector.rules.goals.runtimes import floor_for, meets_floors
from collector.rules.goals.unconfirmed import was_wholly_read
from collector.rules.versions import kubernetes
from collector.times import stamp


class MachineFacts(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """The distinct values among the judged Machines. An empty text stands for one that reports none."""

    runtimes: tuple[str, ...] = ()
    os_images: tuple[str, ...] = ()
    undated: bool = False
    # Some workers are not Machines, as in a managed pool.
    machineless_workers: bool = False
    unread: bool = False


class MachineInTheWay(Report, frozen=True):
    name: str
    # The key of the goal that the Machine misses, and its own value. Null: it reports none.
    goal: str
    value: str | None


def judged_machines(report: ClusterReport, *, open_upgrade: bool) -> list[MachineReport]:
    """A starting Machine counts only while Machines are being replaced. A deleting Machine still runs."""
    machines = [*report.machines, *(report.etcd.machines if report.etcd else ())]
    return machines if open_upgrade or report.rollout else [each for each in machines if not each.starting]


def machine_facts_of(report: ClusterReport, *, open_upgrade: bool) -> MachineFacts:
    machines = judged_machines(report, open_upgrade=open_upgrade)
    return MachineFacts(
        runtimes=_distinct(each.container_runtime_version for each in machines),
        os_images=_distinct(each.os_image for each in machines),
        undated=any(each.created_at is None for each in machines),
        machineless_workers=_has_machineless_workers(report),
        unread=not was_wholly_read(report),
    )


def oldest_machine_at(report: ClusterReport, *, open_upgrade: bool) -> datetime | None:
    machines = judged_machines(report, open_upgrade=open_upgrade)
    return min((each.created_at for each in machines if each.created_at), default=None)


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({value or "" for value in values}))


def _has_machineless_workers(report: ClusterReport) -> bool:
    counts = [segment.replicas for segment in report.workers.segments]
    machines = sum(len(group.machines) for group in report.workers.groups)
    return None in counts or sum(filter(None, counts)) > machines


def has_image(image: str, goal: Goal) -> bool:
    return any(text.lower() in image.lower() for text in goal.os_image)


def machines_in_the_way(goal: Goal, machines: Iterable[MachineReport]) -> list[MachineInTheWay]:
    """Each Machine once, for the first value that misses. Those that only report no value come last."""
    found = (min(_misses(goal, machine), key=_is_silent, default=None) for machine in machines)
    return sorted(filter(None, found), key=_is_silent)


def _is_silent(miss: MachineInTheWay) -> bool:
    return miss.value is None


def _misses(goal: Goal, machine: MachineReport) -> Iterator[MachineInTheWay]:
    kubelet, runtime, made = machine.kubelet_version, machine.container_runtime_version, machine.created_at
    if _is_below_floor(goal, kubelet):
        yield MachineInTheWay(machine.name, "version", kubelet)
    if goal.to_class and machine.outdated:
        yield MachineInTheWay(machine.name, "toClass", "outdated")
    if goal.runtime and not meets_floors(runtime or "", goal.runtime_floors):
        yield MachineInTheWay(machine.name, "runtime", runtime)
    if goal.os_image and not has_image(machine.os_image or "", goal):
        yield MachineInTheWay(machine.name, "osImage", machine.os_image)
    if goal.created_after and not (made and made > goal.created_after):
        yield MachineInTheWay(machine.name, "createdAfter", stamp(made) if made else None)


def _is_below_floor(goal: Goal, kubelet: str | None) -> bool:
    floors = [floor for floor in goal.floors if floor.is_kubernetes]
    version = kubernetes(kubelet) if floors else None
    return version is not None and version.compare(floor_for(version, floors)) < 0
