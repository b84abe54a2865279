"""Sorts a cluster's objects into its control plane and worker groups, each Machine exactly once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from collector.objects.records import Base, Cluster, ControlPlane, Machine, MachineGroup, Record, Topology

R = TypeVar("R", bound=Base)

_LONG_AGO = datetime.min.replace(tzinfo=UTC)
# The order in which Cluster API merges the workers' versions.
_GROUP_KINDS = ("MachinePool", "MachineDeployment", "MachineSet", "Machine")


class MachineSet(NamedTuple):
    record: MachineGroup
    machines: list[Machine]
    left_behind: bool = False


class WorkerObjects(NamedTuple):
    """A worker group. A lone Machine has no record, nor has a group known only from its Machines."""

    kind: str
    name: str
    record: MachineGroup | None
    sets: tuple[MachineSet, ...]
    machines: list[Machine]


class ClusterObjects(NamedTuple):
    cluster: Cluster | None
    control_plane: ControlPlane | None
    control_plane_machines: list[Machine]
    # Rancher keeps its control-plane Machines in MachineDeployments.
    control_plane_deployments: list[MachineGroup]
    workers: list[WorkerObjects]
    # The members of an external etcd cluster that run no kubelet.
    etcd_machines: list[Machine]

    @property
    def topology(self) -> Topology | None:
        return self.cluster.topology if self.cluster else None

    @property
    def owners(self) -> list[Base]:
        groups = (*self.control_plane_deployments, *(group.record for group in self.workers))
        return [record for record in (self.cluster, self.control_plane, *groups) if record]


def oldest_first(records: Iterable[Record], type_: type[R]) -> list[R]:
    matching = (record for record in records if isinstance(record, type_))
    return sorted(matching, key=lambda record: (record.created_at or _LONG_AGO, record.name, record.group))


def sort_objects(records: list[Record]) -> ClusterObjects:
    """Membership goes by owner first and by label second: a restore from backup drops the owners."""
    cluster = next(iter(oldest_first(records, Cluster)), None)
    machines = oldest_first(records, Machine)
    deployments, workers = [], []
    for group in _groups(oldest_first(records, MachineGroup), [m for m in machines if not m.control_plane]):
        if group.record and group.record.control_plane and not group.machines:
            deployments.append(group.record)
        else:
            workers.append(group)
    control_plane = _control_plane(cluster, oldest_first(records, ControlPlane))
    control_plane_machines = [machine for machine in machines if machine.control_plane]
    etcd = [machine for machine in machines if machine.etcd_only and not machine.node_name]
    return ClusterObjects(cluster, control_plane, control_plane_machines, deployments, workers, etcd)


def _groups(records: list[MachineGroup], machines: list[Machine]) -> Iterator[WorkerObjects]:
    sets = {record.name: record for record in records if record.kind == "MachineSet"}
    records_of, machines_of, machines_of_set = defaultdict(list), defaultdict(list), defaultdict(list)
    for record in records:
        records_of[_top_owner(record)].append(record)
    for machine in machines:
        if machine_set := sets.get(set_of(machine)):
            machines_of_set[machine_set.key].append(machine)
            machines_of[_top_owner(machine_set)].append(machine)
        # External etcd members run no kubelet, so they would look as if they were joining for ever.
        elif not machine.etcd_only or machine.node_name:
            machines_of[_group_of(machine)].append(machine)
    for key in sorted({*records_of, *machines_of}, key=lambda key: (_GROUP_KINDS.index(key[0]), key[1])):
        top = next((record for record in reversed(records_of[key]) if record.kind == key[0]), None)
        own_sets = [MachineSet(r, machines_of_set[r.key]) for r in records_of[key] if r.kind == "MachineSet"]
        yield WorkerObjects(*key, top, _with_left_behind(top, own_sets), machines_of[key])


def _control_plane(cluster: Cluster | None, candidates: list[ControlPlane]) -> ControlPlane | None:
    if cluster is not None and (ref := cluster.control_plane) is not None:
        named = (found for found in candidates if found.kind == ref.kind and ref.name in ("", found.name))
        candidates = [found for found in named if ref.group in ("", found.group)]
    return candidates[-1] if candidates else None


def _top_owner(record: MachineGroup) -> tuple[str, str]:
    """The kind and name of a MachineSet's deployment, or else the record's own."""
    parent = record.deployment_name
    if record.owner is not None:
        parent = record.owner.name if record.owner.kind == "MachineDeployment" else None
    is_set = record.kind == "MachineSet"
    return ("MachineDeployment", parent) if parent and is_set else (record.kind, record.name)


def set_of(machine: Machine) -> str:
    if machine.owner is not None:
        return machine.owner.name if machine.owner.kind == "MachineSet" else ""
    return machine.set_name or ""


def _group_of(machine: Machine) -> tuple[str, str]:
    if machine.owner is not None and machine.owner.kind == "MachinePool":
        return "MachinePool", machine.owner.name
    if machine.pool_name:
        return "MachinePool", machine.pool_name
    if machine.deployment_name:
        return "MachineDeployment", machine.deployment_name
    return ("MachineSet", name) if (name := set_of(machine)) else ("Machine", machine.name)


def _with_left_behind(owner: MachineGroup | None, sets: list[MachineSet]) -> tuple[MachineSet, ...]:
    selector = owner.selector if owner and owner.kind == "MachineDeployment" else ()
    selected = [all(term.matches(found.record.labels) for term in selector) for found in sets]
    # Until a new set matches, the deployment has not yet acted on its new selector.
    return tuple(
        found._replace(left_behind=any(selected) and not matches)
        for found, matches in zip(sets, selected, strict=True)
    )
