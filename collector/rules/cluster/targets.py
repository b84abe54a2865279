"""Gives each node group of a Cluster API cluster its target, and finds the work that remains."""

from typing import NamedTuple

from msgspec.structs import replace

from collector.objects.providers import provider_of
from collector.objects.records import Cluster, ControlPlane, Machine, MachineGroup, Topology, WorkerEntry
from collector.objects.version import is_distribution, parse_version
from collector.reports import Bucket, Distribution, Side, VersionCount, WaitReason
from collector.rules import versions
from collector.rules.cluster import confirmation
from collector.rules.cluster.facts import GroupMachine, Groups, NodeGroup, bucket_of
from collector.rules.cluster.ownership import ClusterObjects, WorkerObjects
from collector.rules.conditions import current

_HOOK_MARKERS = ("hooks are blocking upgrade", "is blocking:")


class Target(NamedTuple):
    """A version to reach. A version inherited from the control plane asks for no vendor build."""

    version: str | None
    inherited: bool = False
    implied_suffix: str = ""
    # Only the minor has to match: in a spec, and in what runs.
    spec_by_minor: bool = False
    running_by_minor: bool = False
    bare_machine_matches: bool = False

    @property
    def to_run(self) -> str | None:
        return versions.without_patch(self.version) if self.running_by_minor else self.version

    def differs_from(self, declared: str | None) -> bool:
        if self.spec_by_minor:
            return bool(versions.compare(declared, versions.without_patch(self.version)))
        if self.inherited:
            return bool(versions.compare(declared, self.version))
        return versions.specs_differ(declared, self.version, self.implied_suffix)

    def _differs_from_machine(self, declared: str | None) -> bool:
        if self.bare_machine_matches and not versions.build_of(declared):
            return bool(versions.compare(declared, self.version))
        return self.differs_from(declared)

    def has_work_for(self, machine: Machine) -> bool:
        if (declared := declared_version(machine)) is None:
            return versions.is_older(machine.kubelet_version, self.to_run)
        updating = machine.updating_in_place and machine.kubelet_version != declared
        return updating or self._differs_from_machine(declared)

    def bucket_of(self, machine: Machine, running: str | None) -> Bucket:
        """Of a Machine that has joined."""
        if self._differs_from_machine(declared := declared_version(machine)):
            return Bucket.OFF_TARGET
        # No kubelet can confirm a distribution's version, so any running kubelet counts.
        if machine.kubelet_version and is_distribution(declared) and is_distribution(self.version):
            return Bucket.AT_TARGET
        return bucket_of(running, self.to_run)


def declared_version(machine: Machine) -> str | None:
    """A pool Machine's version is only a copy of its kubelet's."""
    return (machine.applied_version or machine.version) if machine.pool_name is None else None


def distribution_of(objects: ClusterObjects) -> Distribution | None:
    record = objects.control_plane
    if record is None or (name := provider_of(record).distribution or record.distribution) is None:
        return None
    asked = objects.topology.version if objects.topology else None
    target = asked if is_distribution(asked) else record.distribution_version
    return Distribution(name, record.current_distribution_version, target)


def node_groups_of(objects: ClusterObjects, *, machines_readable: bool) -> Groups:
    control_plane = _control_plane(objects, machines_readable)
    workers = [_worker_group(objects, found, control_plane, machines_readable) for found in objects.workers]
    return tuple(
        replace(group, hold=_hold(objects, group, control_plane)) if group.work else group
        for group in (control_plane, *workers)
    )


def _judge(
    machine: Machine,
    target: Target,
    spec_target: Target,
    stranded: bool,
    control_plane: ControlPlane | None = None,
) -> GroupMachine:
    """`control_plane` is given for that control plane's own Machines."""
    machine = confirmation.with_applied_version(machine, control_plane)
    rolling = not stranded and spec_target.has_work_for(machine)
    work = rolling or (not stranded and target.has_work_for(machine))
    vouched = confirmation.version_without_kubelet(machine, control_plane)
    joined = (
        machine.node_name or machine.kubelet_version or confirmation.runs_no_kubelet(machine, control_plane)
    )
    bucket = target.bucket_of(machine, machine.kubelet_version or vouched) if joined else Bucket.JOINING
    return GroupMachine(machine, bucket, work, rolling, stranded, vouched)


def _unseen(desired: int | None, replicas: int | None, seen: int, machines_readable: bool) -> int:
    """Counters lag behind Machines, so only what is both wanted and counted is taken to exist."""
    if not machines_readable:
        return (desired or 0) if replicas is None else replicas
    return max(0, min(replicas or 0, (replicas or 0) if desired is None else desired) - seen)


def _control_plane(objects: ClusterObjects, machines_readable: bool) -> NodeGroup:
    record, machines = objects.control_plane, objects.control_plane_machines
    kind, name = _controller(objects)
    spec, target, spec_target = _control_plane_targets(objects)
    managed = record is not None and not machines and not provider_of(record).runs_on_machines(record)
    reported = _control_plane_reported(objects)
    machineless: tuple[VersionCount, ...] = ()
    desired, unseen = _control_plane_desired(objects, kind), 0
    if record and managed:
        machineless = confirmation.managed_versions(record, reported)
        if target.version is None:
            target = target._replace(version=versions.highest(entry.version for entry in machineless))
        desired = record.desired if any(entry.replicas for entry in machineless) else None
        # Above its target, as after the cloud's own upgrade, a control plane has nothing left to do.
        follows_spec = not any(versions.is_older(target.version, entry.version) for entry in machineless)
    else:
        unseen = _unseen(desired, record.replicas if record else None, len(machines), machines_readable)
        follows_spec = kind is not None and bool(machines or unseen)
    return NodeGroup(
        side=Side.CONTROL_PLANE,
        kind=kind,
        name=name,
        record=record,
        spec=spec,
        target=target.version,
        by_minor=target.running_by_minor,
        desired=desired,
        machines=tuple([_judge(machine, target, spec_target, kind is None, record) for machine in machines]),
        reported=reported,
        machineless=machineless,
        unseen=unseen,
        managed=managed,
        in_topology=objects.topology is not None,
        awaits_target=(follows_spec and target.differs_from(spec)) or _distribution_lags(objects),
        provider_busy=_provider_is_busy(objects, target, unseen),
        unconfirmable=provider_of(record).unconfirmable,
    )


def _controller(objects: ClusterObjects) -> tuple[str | None, str | None]:
    """The kind and name of the control plane's object, even if that object was not read."""
    owners = (machine.owner for machine in objects.control_plane_machines if machine.owner)
    owner = next((owner for owner in owners if owner.kind not in ("Cluster", "MachineSet")), None)
    found = objects.control_plane or (objects.cluster.control_plane if objects.cluster else None) or owner
    return (found.kind, found.name) if found else (None, None)


def _control_plane_targets(objects: ClusterObjects) -> tuple[str | None, Target, Target]:
    """The version in the spec, the final target, and the spec's version as a target."""
    record, machines = objects.control_plane, objects.control_plane_machines
    spec = record.version if record else versions.highest(machine.version for machine in machines)
    asked = objects.topology.version if objects.topology else None
    target = asked if asked and not is_distribution(asked) else spec
    provider = provider_of(record)
    final = Target(
        target,
        implied_suffix=provider.implied_suffix,
        spec_by_minor=provider.moves_by_minor,
        running_by_minor=provider.moves_by_minor or provider.installs_by_minor,
        bare_machine_matches=provider.bare_machine_matches,
    )
    return spec, final, final._replace(version=spec or target)


def _control_plane_reported(objects: ClusterObjects) -> tuple[VersionCount, ...] | None:
    if objects.control_plane:
        return versions.as_reported(objects.control_plane.reported_versions)
    return versions.as_reported(objects.cluster.control_plane_versions) if objects.cluster else None


def _control_plane_desired(objects: ClusterObjects, controller_kind: str | None) -> int | None:
    if objects.control_plane is not None and objects.control_plane.desired is not None:
        return objects.control_plane.desired
    if objects.control_plane_deployments:
        return sum(deployment.desired or 0 for deployment in objects.control_plane_deployments)
    return (len(objects.control_plane_machines) or None) if controller_kind is None else None


def _distribution_lags(objects: ClusterObjects) -> bool:
    found = distribution_of(objects)
    return found is not None and versions.is_older(found.version, found.target_version)


def _provider_is_busy(objects: ClusterObjects, target: Target, unseen: int) -> bool:
    """Whether the provider's own fields show work, whether or not any Machine does."""
    if (record := objects.control_plane) is None:
        return False
    all_unseen = unseen and not objects.control_plane_machines
    if all_unseen and versions.is_older(record.current_version, record.version):
        return True
    if confirmation.status_lags(record, objects.control_plane_machines):
        return True
    lags = versions.is_older(record.current_distribution_version, record.distribution_version)
    return lags or target.differs_from(record.applied_version)


def _worker_group(
    objects: ClusterObjects, found: WorkerObjects, control_plane: NodeGroup, machines_readable: bool
) -> NodeGroup:
    record = found.record
    spec = record.version if record else versions.highest(map(declared_version, found.machines))
    target, sent, unasked = _worker_target(objects, found, control_plane, spec)
    spec_target = (
        target._replace(version=spec, inherited=False) if spec else Target(None) if unasked else target
    )
    stranded, records = _stranded(objects, found), confirmation.with_release_annotations(objects, found)
    machines = tuple([_judge(m, target, spec_target, m.name in stranded) for m in records])
    machineless, unseen = _replicas_without_machines(found, machines_readable)
    hidden = found.kind != "MachineSet" and bool(unseen or machineless)
    follows_spec = hidden or not all(machine.stranded for machine in machines)
    return NodeGroup(
        side=Side.WORKERS,
        kind=found.kind,
        name=found.name,
        record=record,
        spec=spec,
        target=target.version,
        sent=sent,
        unasked=unasked,
        by_minor=target.running_by_minor,
        desired=_workers_desired(found),
        machines=machines,
        sets=found.sets,
        reported=versions.as_reported(record.reported_versions) if record else None,
        machineless=machineless,
        unseen=unseen,
        in_topology=_in_topology(objects, found),
        awaits_target=follows_spec and target.differs_from(sent or spec),
        unconfirmable=confirmation.why_pool_is_unconfirmable(objects, found) if machines_readable else None,
    )


def _worker_target(
    objects: ClusterObjects, found: WorkerObjects, control_plane: NodeGroup, spec: str | None
) -> tuple[Target, str | None, bool]:
    """The target, the version that the cloud has sent, and whether nobody has asked for any version."""
    target = _topology_target(objects, found) or _own_target(spec, control_plane, distribution_of(objects))
    sent = _sent_by_cloud(objects, found, spec or target.version)
    if versions.is_older(target.version, sent):
        target = Target(sent, inherited=True)
    unasked = control_plane.managed and target.inherited and not (spec or sent or control_plane.spec)
    return _with_precision(target, objects, found, unasked), sent, unasked


def _workers_desired(found: WorkerObjects) -> int | None:
    if found.record:
        return found.record.desired
    return 1 if found.kind == "Machine" else None


def _sent_by_cloud(objects: ClusterObjects, found: WorkerObjects, asked: str | None) -> str | None:
    """The version of the cloud's own upgrade, for a pool that asks for less."""
    automatic = objects.control_plane.auto_upgrade_version if objects.control_plane else None
    return automatic if found.kind == "MachinePool" and versions.is_older(asked, automatic) else None


def _with_precision(target: Target, objects: ClusterObjects, found: WorkerObjects, unasked: bool) -> Target:
    """The target of a worker group, cut to the minor wherever nothing would act on its patch."""
    provider = provider_of(objects.control_plane)
    by_minor = unasked or (provider.pools_move_by_minor and found.kind == "MachinePool")
    running_by_minor = (
        by_minor or provider.installs_by_minor or (target.inherited and provider.moves_by_minor)
    )
    return target._replace(spec_by_minor=by_minor, running_by_minor=running_by_minor)


def _in_topology(objects: ClusterObjects, found: WorkerObjects) -> bool:
    labelled = found.record is not None and found.record.topology_name is not None
    return labelled and objects.topology is not None and found.kind != "MachineSet"


def _entry_of(topology: Topology | None, record: MachineGroup | None) -> WorkerEntry | None:
    """The group's entry in the topology, marked as deferred if an earlier entry holds the sequence."""
    if topology is None or record is None:
        return None
    found, held = None, False
    for entry in topology.workers:
        held |= entry.kind == record.kind and entry.holds_sequence
        if entry.name == record.topology_name and entry.kind == record.kind:
            found = replace(entry, deferred=True) if held else entry
    return found


def _topology_target(objects: ClusterObjects, found: WorkerObjects) -> Target | None:
    if not (objects.topology and objects.topology.version and _in_topology(objects, found)):
        return None
    entry = _entry_of(objects.topology, found.record)
    return Target((entry.version if entry else None) or objects.topology.version)


def _own_target(spec: str | None, control_plane: NodeGroup, distribution: Distribution | None) -> Target:
    """Outside a topology, a group's target is its own spec, unless that lags the control plane's target."""
    leader = distribution.target_version if distribution and is_distribution(spec) else control_plane.target
    own, led = parse_version(spec), parse_version(leader)
    if own and led and (control_plane.managed or control_plane.by_minor):
        lags = own.is_kubernetes == led.is_kubernetes and own[:2] < led[:2]
    else:
        lags = versions.is_older(spec, leader)
    return Target(leader, inherited=True) if spec is None or lags else Target(spec)


def _stranded(objects: ClusterObjects, found: WorkerObjects) -> set[str]:
    """The names of the Machines that no controller will replace or update."""
    if provider_of(objects.control_plane).upgrades_in_place or confirmation.is_upgraded_in_place(
        objects, found
    ):
        return set()
    if found.kind in ("MachineSet", "Machine"):
        return {machine.name for machine in found.machines}
    return {machine.name for lost in found.sets if lost.left_behind for machine in lost.machines}


def _replicas_without_machines(found: WorkerObjects, readable: bool) -> tuple[tuple[VersionCount, ...], int]:
    """The versions that a pool without Machines reports of its Nodes, and the count of unseen replicas."""
    if (record := found.record) is None or record.deleted_at is not None:
        return (), 0
    if found.kind != "MachinePool" or found.machines:
        return (), _unseen(record.desired, record.replicas, len(found.machines), readable)
    size = (record.desired or 0) if record.replicas is None else record.replicas
    entries = versions.as_reported(record.reported_versions) or ()
    if len(entries) == 1 and entries[0].replicas is None and size:
        entries = (VersionCount(entries[0].version, size),)
    return entries, max(0, size - sum(entry.replicas or 0 for entry in entries))


def replacement_hold(cluster: Cluster | None, group: NodeGroup) -> WaitReason | None:
    """Why a group waits for a person before it replaces a Machine, whatever the reason for replacing it."""
    if any(record and record.paused for record in (cluster, group.record)):
        return WaitReason.PAUSED
    if not isinstance(record := group.record, MachineGroup) or record.deleted_at:
        return None
    if record.rollout_paused:
        return WaitReason.PAUSED
    replacing = any(not machine.joined or machine.record.deleted_at for machine in group.machines)
    return WaitReason.ON_DELETE if record.on_delete and group.rolling and not replacing else None


def _hold(objects: ClusterObjects, group: NodeGroup, control_plane: NodeGroup) -> WaitReason | None:
    """Why a group's upgrade waits for a person."""
    if (hold := replacement_hold(objects.cluster, group)) or group.rolling:
        return hold
    live = group.record if isinstance(group.record, MachineGroup) and not group.record.deleted_at else None
    if live and (hold := _worker_hold(objects, live, group)):
        return hold
    return WaitReason.UPGRADE_HOOK if group.in_topology and _hook_blocks(objects, control_plane) else None


def _worker_hold(objects: ClusterObjects, record: MachineGroup, group: NodeGroup) -> WaitReason | None:
    if (entry := _entry_of(objects.topology, record)) and entry.deferred:
        return WaitReason.DEFERRED
    # A topology still moves its groups when the Cluster is not among the objects read.
    asked = group.in_topology or (objects.cluster is None and record.topology_name is not None)
    return None if asked else WaitReason.WORKERS_NOT_ASKED


def _hook_blocks(objects: ClusterObjects, control_plane: NodeGroup) -> bool:
    if reconciled := current(objects.cluster, "TopologyReconciled", "False"):
        message = reconciled.message or ""
        if reconciled.reason == "LifecycleHookBlocking" or any(marker in message for marker in _HOOK_MARKERS):
            return True
        # The controller has seen the hook annotation and goes on, so the upgrade began before it was set.
        if reconciled.reason == "ClusterUpgrading" and message:
            return False
    annotated = bool(objects.topology and objects.topology.upgrade_hooks)
    return annotated and control_plane.work and not control_plane.rolling
