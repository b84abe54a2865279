"""Sorts a cluster's objects into its control plane and worker groups, each Machine exactly once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from collector.objects.records import Base, Cluster, ControlPlane, Group, Machine, Record, Topology

R = TypeVar("R", bound=Base)

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
# The order in which Cluster API merges the workers' versions.
_GROUP_KINDS = ("MachinePool", "MachineDeployment", "MachineSet", "Machine")


@dataclass(slots=True)
class MachineSet:
    record: Group
    machines: list[Machine] = field(default_factory=list)
    left_behind: bool = False


@dataclass(slots=True)
class Holding:
    """A worker group. It has no record if it is a lone Machine, or is known only from its Machines."""

    kind: str
    name: str
    record: Group | None = None
    sets: list[MachineSet] = field(default_factory=list)
    machines: list[Machine] = field(default_factory=list)

    @property
    def serves_control_plane(self) -> bool:
        return self.record is not None and self.record.control_plane


@dataclass(slots=True)
class Layout:
    namespace: str
    name: str
    cluster: Cluster | None
    control_plane: ControlPlane | None
    control_plane_machines: list[Machine]
    # Rancher keeps its control-plane Machines in MachineDeployments.
    control_plane_groups: list[Holding]
    groups: list[Holding]

    @property
    def topology(self) -> Topology | None:
        return self.cluster.topology if self.cluster else None


def oldest_first(records: Iterable[Record], type_: type[R]) -> list[R]:
    matching = (record for record in records if isinstance(record, type_))
    return sorted(matching, key=lambda record: (record.created_at or _LONG_AGO, record.name, record.group))


def lay_out(namespace: str, name: str, records: list[Record]) -> Layout:
    """Membership goes by owner first and by label second: a restore from backup drops the owners."""
    cluster = next(iter(oldest_first(records, Cluster)), None)
    holdings: dict[tuple[str, str], Holding] = {}

    def holding(kind: str, name: str) -> Holding:
        return holdings.setdefault((kind, name), Holding(kind, name))

    sets: dict[str, tuple[Holding, MachineSet]] = {}
    for group in oldest_first(records, Group):
        parent = _deployment_of(group) if group.kind == "MachineSet" else None
        home = holding("MachineDeployment", parent) if parent else holding(group.kind, group.name)
        if not parent:
            home.record = group
        if group.kind == "MachineSet":
            home.sets.append(MachineSet(group))
            sets[group.name] = home, home.sets[-1]

    control_plane_machines = []
    for machine in oldest_first(records, Machine):
        if machine.control_plane:
            control_plane_machines.append(machine)
        elif (set_name := set_of(machine)) in sets:
            home, machine_set = sets[set_name]
            machine_set.machines.append(machine)
            home.machines.append(machine)
        # External etcd members run no kubelet, so they would look as if they were joining for ever.
        elif not machine.etcd_only or machine.node_name:
            holding(*_home_of(machine)).machines.append(machine)

    groups = sorted(holdings.values(), key=lambda group: (_GROUP_KINDS.index(group.kind), group.name))
    for found in groups:
        _mark_left_behind(found)
    return Layout(
        namespace,
        name,
        cluster,
        _control_plane(cluster, oldest_first(records, ControlPlane)),
        control_plane_machines,
        [found for found in groups if found.serves_control_plane and not found.machines],
        [found for found in groups if not found.serves_control_plane or found.machines],
    )


def _control_plane(cluster: Cluster | None, candidates: list[ControlPlane]) -> ControlPlane | None:
    if cluster is not None and (ref := cluster.control_plane) is not None:
        candidates = [
            candidate
            for candidate in candidates
            if candidate.kind == ref.kind
            and ref.group in ("", candidate.group)
            and ref.name in ("", candidate.name)
        ]
    return candidates[-1] if candidates else None


def _deployment_of(machine_set: Group) -> str | None:
    if machine_set.owner is not None:
        return machine_set.owner.name if machine_set.owner.kind == "MachineDeployment" else None
    return machine_set.deployment_name


def set_of(machine: Machine) -> str:
    if machine.owner is not None:
        return machine.owner.name if machine.owner.kind == "MachineSet" else ""
    return machine.set_name or ""


def _home_of(machine: Machine) -> tuple[str, str]:
    if machine.owner is not None and machine.owner.kind == "MachinePool":
        return "MachinePool", machine.owner.name
    if machine.pool_name:
        return "MachinePool", machine.pool_name
    if machine.deployment_name:
        return "MachineDeployment", machine.deployment_name
    return ("MachineSet", name) if (name := set_of(machine)) else ("Machine", machine.name)


def _mark_left_behind(group: Holding) -> None:
    if group.kind != "MachineDeployment" or group.record is None:
        return
    by_match: dict[bool, list[MachineSet]] = defaultdict(list)
    for machine_set in group.sets:
        by_match[all(term.matches(machine_set.record.labels) for term in group.record.selector)].append(
            machine_set
        )
    # Until a new set matches, the deployment has not yet acted on its new selector.
    if by_match[True]:
        for machine_set in by_match[False]:
            machine_set.left_behind = True
