"""What confirms a version where a provider's fields cannot be taken at their word, and what never can."""

from msgspec.structs import replace

from collector.objects.providers import provider_of
from collector.objects.records import ControlPlane, Machine
from collector.reports import VersionCount
from collector.rules import versions
from collector.rules.clock import Clock
from collector.rules.cluster.facts import NodeGroup
from collector.rules.cluster.ownership import ClusterObjects, WorkerObjects
from collector.rules.source_facts import SourceFacts

_SILENT_POOL = "Before Cluster API v1.14, a MachinePool without Machines reports no version"
_HOST_IS_UP = ("Provisioned", "Running")


def managed_versions(
    record: ControlPlane, reported: tuple[VersionCount, ...] | None
) -> tuple[VersionCount, ...]:
    """What a control plane without Machines runs."""
    entries = reported or ()
    if not entries and record.current_version and versions.kubernetes(record.current_version):
        entries = (VersionCount(record.current_version, None),)
    if (automatic := record.auto_upgrade_version) and versions.kubernetes(automatic):
        running = versions.highest(entry.version for entry in entries)
        if running is None or versions.is_older(running, automatic):
            entries = (VersionCount(automatic, None),)
    if provider_of(record).echoes_patch:
        return versions.merge(replace(e, version=versions.without_patch(e.version)) for e in entries)
    return entries


def version_without_kubelet(machine: Machine, record: ControlPlane | None) -> str | None:
    """The control plane's own word for a Machine that will never have a Node, once its host is up."""
    if not (record and runs_no_kubelet(machine, record)) or machine.updating_in_place:
        return None
    return record.current_version if versions.kubernetes(record.current_version) else None


def runs_no_kubelet(machine: Machine, record: ControlPlane | None) -> bool:
    """Whether a control-plane Machine has joined as far as it ever will, though it has no Node."""
    if record is None or not record.runs_no_kubelets or machine.node_name or machine.kubelet_version:
        return False
    serving = record.ready or record.initialized or record.says("Available", "True")
    return bool(serving) and (machine.phase in _HOST_IS_UP or machine.says("InfrastructureReady", "True"))


def with_applied_version(machine: Machine, record: ControlPlane | None) -> Machine:
    """A control-plane Machine, with the version that an upgrade in place has taken it to past its spec."""
    if record is None or not provider_of(record).machine_spec_lags or machine.updating_in_place:
        return machine
    running = machine.kubelet_version or version_without_kubelet(machine, record)
    finished = record.current_version
    if versions.compare(running, finished) == 0:
        # Only the status tells the build.
        newer = versions.is_older(machine.version, finished) or _has_older_build(machine.version, finished)
        return replace(machine, applied_version=finished) if newer else machine
    asked = (
        versions.without_patch(record.version) if provider_of(record).installs_by_minor else record.version
    )
    if not versions.is_older(machine.version, running) or versions.is_older(asked, running):
        return machine
    arrived = versions.compare(running, asked) == 0
    return replace(machine, applied_version=record.version if arrived else running)


def _has_older_build(version: str | None, other: str | None) -> bool:
    return versions.compare(version, other) == 0 and "" < versions.build_of(version) < versions.build_of(
        other
    )


def status_lags(record: ControlPlane, machines: list[Machine]) -> bool:
    """Whether the status has yet to confirm what no kubelet can: a build, or a controller's version."""
    provider, current = provider_of(record), record.current_version
    if versions.is_older(current, record.version):
        return any(runs_no_kubelet(machine, record) for machine in machines)
    if not provider.reports_build or versions.compare(current, record.version) != 0:
        return False
    if provider.bare_machine_matches and not all(versions.build_of(m.version) for m in machines):
        return False
    implied = provider.implied_suffix
    return versions.build_of(current, implied) < versions.build_of(record.version, implied)


def with_release_annotations(objects: ClusterObjects, found: WorkerObjects) -> list[Machine]:
    """A group's Machines. Those of a MachineSet that is upgraded in place have their annotated release."""
    if not is_upgraded_in_place(objects, found):
        return found.machines
    return [replace(machine, applied_version=machine.annotated_release or None) for machine in found.machines]


def is_upgraded_in_place(objects: ClusterObjects, found: WorkerObjects) -> bool:
    was_read = all(machine.annotated_release is not None for machine in found.machines)
    annotates = provider_of(objects.control_plane).release_annotation is not None
    return annotates and found.kind == "MachineSet" and was_read


def why_pool_is_unconfirmable(objects: ClusterObjects, found: WorkerObjects) -> str | None:
    if found.kind != "MachinePool" or found.machines or (pool := found.record) is None:
        return None
    if pool.deleted_at or not (pool.desired if pool.replicas is None else pool.replicas):
        return None
    provider = provider_of(objects.control_plane)
    # A kubelet's version does not tell a distribution's release.
    if pool.reported_versions:
        return provider.unconfirmable_pools if provider.distribution else None
    return provider.unconfirmable_pools or (None if _reports_version_lists(objects) else _SILENT_POOL)


def unless_only_late(group: NodeGroup, source_facts: SourceFacts, clock: Clock) -> NodeGroup:
    """A silent pool is only late where a newer Cluster API is installed, or while the pool is new."""
    if group.unconfirmable != _SILENT_POOL:
        return group
    installed = (each.version for each in source_facts.inventory if each.type_ == "CoreProvider")
    if any(versions.kubernetes(text) and not versions.is_older(text, "v1.14") for text in installed):
        return replace(group, unconfirmable=None)
    made = group.record.created_at if group.record else None
    is_new = made is not None and not clock.read_after(made + source_facts.stall_after)
    return replace(group, unconfirmable=None) if is_new else group


def _reports_version_lists(objects: ClusterObjects) -> bool:
    """Cluster API writes these from v1.14, where a pool that has none is only late."""
    cluster = objects.cluster
    if cluster and (cluster.control_plane_versions or cluster.worker_versions):
        return True
    return any(group.record and group.record.reported_versions for group in objects.workers)
