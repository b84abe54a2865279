"""Gives each part of a Cluster API cluster its target, and finds the work that remains."""

from dataclasses import dataclass

from msgspec.structs import replace

from collector.objects.records import ControlPlane, Machine, Topology, WorkerEntry
from collector.objects.version import is_distribution, parse_version
from collector.reports import Bucket, Distribution, Side, VersionCount, WaitReason
from collector.rules import versions
from collector.rules.cluster.node_groups import Member, NodeGroup
from collector.rules.cluster.ownership import Holding, Layout
from collector.rules.conditions import current

_HOOK_MARKERS = ("hooks are blocking upgrade", "is blocking:")
# By kind and name.
Entries = dict[tuple[str, str | None], WorkerEntry]


@dataclass(frozen=True, slots=True)
class Target:
    """A version to reach. An inherited one says nothing about which vendor build is wanted."""

    version: str | None
    inherited: bool = False
    implied_suffix: str = ""

    def differs_from(self, declared: str | None) -> bool:
        if self.inherited:
            return bool(versions.compare(declared, self.version))
        return versions.specs_differ(declared, self.version, self.implied_suffix)

    def has_work_for(self, machine: Machine) -> bool:
        if (declared := declared_version(machine)) is None:
            return versions.is_older(machine.kubelet_version, self.version)
        return self.differs_from(declared) or (
            machine.updating_in_place and machine.kubelet_version != declared
        )

    def bucket_of(self, machine: Machine) -> Bucket:
        if not (machine.node_name or machine.kubelet_version):
            return Bucket.JOINING
        if self.differs_from(declared := declared_version(machine)):
            return Bucket.OFF_TARGET
        # No kubelet can confirm a distribution's version; one that runs at all is the best evidence.
        if machine.kubelet_version and is_distribution(declared) and is_distribution(self.version):
            return Bucket.AT_TARGET
        return self.bucket_of_version(machine.kubelet_version)

    def bucket_of_version(self, running: str | None) -> Bucket:
        order = versions.compare(running, self.version)
        return Bucket.UNKNOWN if order is None else Bucket.OFF_TARGET if order else Bucket.AT_TARGET


def declared_version(machine: Machine) -> str | None:
    """A pool Machine's version is only a copy of its kubelet's."""
    return machine.version if machine.pool_name is None else None


def distribution_of(layout: Layout) -> Distribution | None:
    record = layout.control_plane
    if record is None or record.distribution is None:
        return None
    asked = layout.topology.version if layout.topology else None
    target = asked if is_distribution(asked) else record.distribution_version
    return Distribution(record.distribution, record.current_distribution_version, target)


def node_groups_of(layout: Layout, *, machines_readable: bool) -> tuple[NodeGroup, list[NodeGroup]]:
    control_plane = _control_plane(layout, machines_readable)
    entries = _entries_of(layout.topology)
    groups = [_group(layout, holding, entries, control_plane, machines_readable) for holding in layout.groups]
    hook_blocks = _hook_blocks(layout, control_plane)
    cluster_paused = layout.cluster is not None and layout.cluster.paused
    for part in (control_plane, *groups):
        if part.work and (cluster_paused or (part.record is not None and part.record.paused)):
            part.hold = WaitReason.PAUSED
        elif part.work and hook_blocks and part.in_topology and not part.rolling and not part.hold:
            part.hold = WaitReason.UPGRADE_HOOK
    return control_plane, groups


def _hook_blocks(layout: Layout, control_plane: NodeGroup) -> bool:
    if (topology := layout.topology) is None:
        return False
    if reconciled := current(layout.cluster, "TopologyReconciled", "False"):
        message = reconciled.message or ""
        if reconciled.reason == "LifecycleHookBlocking" or any(marker in message for marker in _HOOK_MARKERS):
            return True
        # The controller has seen the annotation and goes on, so the upgrade was under way before it.
        if reconciled.reason == "ClusterUpgrading" and message:
            return False
    return bool(topology.upgrade_hooks) and control_plane.work and not control_plane.rolling


def _unseen(desired: int | None, replicas: int | None, seen: int, machines_readable: bool) -> int:
    """Counters lag behind Machines, so only what is both wanted and counted is taken to exist."""
    if not machines_readable:
        return (desired or 0) if replicas is None else replicas
    return max(0, min(replicas or 0, (replicas or 0) if desired is None else desired) - seen)


def _enrol(part: NodeGroup, machines: list[Machine], aim: Target, handed: Target, stranded: set[str]) -> None:
    for machine in machines:
        replaced = machine.name not in stranded
        work = replaced and (aim.has_work_for(machine) or handed.has_work_for(machine))
        part.members.append(Member(machine, aim.bucket_of(machine), work, stranded=not replaced))
        part.rolling |= replaced and handed.has_work_for(machine)
        part.work |= work or (replaced and aim.differs_from(part.spec))


def _enrol_machineless(part: NodeGroup, entries: list[VersionCount], aim: Target, handed: Target) -> None:
    part.machineless = [(entry, aim.bucket_of_version(entry.version)) for entry in entries]
    part.rolling = any(versions.is_older(entry.version, handed.version) for entry in entries)
    part.work = part.rolling or any(versions.is_older(entry.version, aim.version) for entry in entries)


def _control_plane(layout: Layout, machines_readable: bool) -> NodeGroup:
    record, cluster, machines = layout.control_plane, layout.cluster, layout.control_plane_machines
    owner = next(
        (m.owner for m in machines if m.owner and m.owner.kind not in ("Cluster", "MachineSet")), None
    )
    identity = record or (cluster.control_plane if cluster else None) or owner
    spec = record.version if record else versions.highest(machine.version for machine in machines)
    asked = layout.topology.version if layout.topology else None
    target = asked if asked and not is_distribution(asked) else spec
    reported = record.reported_versions if record else cluster.control_plane_versions if cluster else None
    part = NodeGroup(
        side=Side.CONTROL_PLANE,
        kind=identity.kind if identity else None,
        name=identity.name if identity else None,
        record=record,
        spec=spec,
        target=target,
        reported=versions.as_reported(reported),
        managed=record is not None and not record.has_machines and not machines,
        in_topology=layout.topology is not None,
    )
    implied = record.implied_suffix if record else ""
    aim, handed = Target(target, implied_suffix=implied), Target(spec or target, implied_suffix=implied)
    if record is not None and part.managed:
        _judge_managed(part, record, aim, handed)
    else:
        _enrol(part, machines, aim, handed, set() if identity else {machine.name for machine in machines})
        part.desired = _control_plane_desired(layout, has_controller=identity is not None)
        part.unseen = _unseen(
            part.desired, record.replicas if record else None, len(machines), machines_readable
        )
    if record is not None:
        _add_provider_work(part, record, distribution_of(layout), aim)
    return part


def _control_plane_desired(layout: Layout, *, has_controller: bool) -> int | None:
    if layout.control_plane is not None and layout.control_plane.desired is not None:
        return layout.control_plane.desired
    if layout.control_plane_groups:
        return sum(group.record.desired or 0 for group in layout.control_plane_groups if group.record)
    return None if has_controller else len(layout.control_plane_machines) or None


def _judge_managed(part: NodeGroup, record: ControlPlane, aim: Target, handed: Target) -> None:
    entries = list(part.reported or ())
    if not entries and record.current_version and versions.kubernetes(record.current_version):
        entries = [VersionCount(record.current_version, None)]
    _enrol_machineless(part, entries, aim, handed)
    if any(entry.replicas for entry in entries):
        part.desired = record.desired
    # Above its target, as after the cloud's own upgrade, it has nothing left to do.
    ahead = any(versions.is_older(aim.version, entry.version) for entry in entries)
    part.work |= aim.differs_from(part.spec) and not ahead


def _add_provider_work(
    part: NodeGroup, record: ControlPlane, distribution: Distribution | None, aim: Target
) -> None:
    """Work that shows in the provider's own fields, whether or not any Machine does."""
    in_flight = aim.differs_from(record.applied_version)
    if part.unseen and not part.members:
        in_flight |= versions.is_older(record.current_version, part.spec)
        part.work |= aim.differs_from(part.spec)
    if distribution is not None:
        in_flight |= versions.is_older(distribution.version, record.distribution_version)
        part.work |= versions.is_older(distribution.version, distribution.target_version)
    part.rolling |= in_flight
    part.work |= in_flight


def _entries_of(topology: Topology | None) -> Entries:
    """Each is marked as deferred if an entry before it holds the sequence."""
    entries: Entries = {}
    held_kinds = set()
    for entry in topology.workers if topology else ():
        if entry.holds_sequence:
            held_kinds.add(entry.kind)
        entries[entry.kind, entry.name] = replace(entry, deferred=entry.deferred or entry.kind in held_kinds)
    return entries


def _aim_outside_topology(
    spec: str | None, control_plane: NodeGroup, distribution: Distribution | None
) -> Target:
    leader = distribution.target_version if distribution and is_distribution(spec) else control_plane.target
    own, led = parse_version(spec), parse_version(leader)
    if own and led and control_plane.managed:
        lags = own.is_kubernetes == led.is_kubernetes and own[:2] < led[:2]
    else:
        lags = versions.is_older(spec, leader)
    return Target(leader, inherited=True) if spec is None or lags else Target(spec)


def _group(
    layout: Layout, holding: Holding, entries: Entries, control_plane: NodeGroup, machines_readable: bool
) -> NodeGroup:
    record, topology = holding.record, layout.topology
    spec = record.version if record else versions.highest(map(declared_version, holding.machines))
    entry = entries.get((holding.kind, record.topology_name)) if record else None
    in_topology = topology is not None and record is not None and record.topology_name is not None
    in_topology &= holding.kind != "MachineSet"
    if in_topology and topology is not None and topology.version:
        aim = Target((entry.version if entry else None) or topology.version)
    else:
        aim = _aim_outside_topology(spec, control_plane, distribution_of(layout))
    part = NodeGroup(
        side=Side.WORKERS,
        kind=holding.kind,
        name=holding.name,
        record=record,
        spec=spec,
        target=aim.version,
        desired=record.desired if record else 1 if holding.kind == "Machine" else None,
        sets=holding.sets,
        reported=versions.as_reported(record.reported_versions) if record else None,
        in_topology=in_topology,
    )
    handed = Target(spec) if spec else aim
    _enrol(part, holding.machines, aim, handed, _stranded(layout, holding))
    if record is None or record.deleted_at is not None:
        return part

    if holding.kind == "MachinePool" and not holding.machines:
        _judge_machineless_pool(part, record.replicas, aim, handed)
    else:
        part.unseen = _unseen(record.desired, record.replicas, len(holding.machines), machines_readable)
    if holding.kind != "MachineSet" and (part.unseen or part.machineless):
        part.work |= aim.differs_from(spec)

    if not part.work:
        return part
    if record.rollout_paused:
        part.hold = WaitReason.PAUSED
    elif part.rolling:
        replacing = any(not member.joined or member.machine.deleted_at for member in part.members)
        part.hold = WaitReason.ON_DELETE if record.on_delete and not replacing else None
    elif entry is not None and entry.deferred:
        part.hold = WaitReason.DEFERRED
    # Without its Cluster among the objects, a topology's group is still the topology's to move.
    elif not in_topology and (layout.cluster is not None or record.topology_name is None):
        part.hold = WaitReason.WORKERS_NOT_ASKED
    return part


def _stranded(layout: Layout, holding: Holding) -> set[str]:
    """The Machines that no controller will replace or update."""
    if layout.control_plane is not None and layout.control_plane.upgrades_in_place:
        return set()
    if holding.kind in ("MachineSet", "Machine"):
        return {machine.name for machine in holding.machines}
    return {machine.name for lost in holding.sets if lost.left_behind for machine in lost.machines}


def _judge_machineless_pool(part: NodeGroup, replicas: int | None, aim: Target, handed: Target) -> None:
    """Its `status.versions` comes from its Nodes' kubelets. Its counters say nothing about versions."""
    size = (part.desired or 0) if replicas is None else replicas
    entries = list(part.reported or ())
    if len(entries) == 1 and entries[0].replicas is None and size:
        entries = [VersionCount(entries[0].version, size)]
    _enrol_machineless(part, entries, aim, handed)
    part.unseen = max(0, size - sum(entry.replicas or 0 for entry in entries))
