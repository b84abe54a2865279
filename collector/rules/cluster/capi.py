"""Gathers the facts about one Cluster API cluster from its objects."""

from collections.abc import Iterator

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.providers import profile_kind_of, short_name
from collector.objects.reading import Gap
from collector.objects.records import Cluster, Malformed, Record
from collector.reports import Bucket, Distribution, Missing
from collector.rules import versions
from collector.rules.clock import Clock
from collector.rules.cluster.confirmation import unless_only_late
from collector.rules.cluster.facts import ClusterFacts, Groups, NodeGroup
from collector.rules.cluster.hidden_workers import as_missing, hidden_groups_of
from collector.rules.cluster.ownership import ClusterObjects, oldest_first, sort_objects
from collector.rules.cluster.progress import upgrade_work
from collector.rules.cluster.targets import distribution_of, node_groups_of
from collector.rules.history.gaps import hides_everything, lacks_objects, unreadable, unreadable_kinds
from collector.rules.source_facts import SourceFacts


def cluster_facts(
    namespace: str, name: str, records: list[Record], source_facts: SourceFacts, clock: Clock
) -> ClusterFacts:
    objects = sort_objects(records)
    cluster, topology, distribution = objects.cluster, objects.topology, distribution_of(objects)
    gaps = [gap for gap in source_facts.gaps if gap.reaches(namespace) and _matters(gap, cluster)]
    groups = node_groups_of(objects, machines_readable="Machine" not in {gap.kind for gap in gaps})
    groups = tuple(unless_only_late(group, source_facts, clock) for group in groups)
    found_class = source_facts.classes.get(topology.class_key) if topology else None
    provisioning = _is_provisioning(objects, groups[0])
    # While a cluster is being created or deleted, absent objects are to be expected.
    established = not (provisioning or (cluster and cluster.deleted_at))
    missing = unreadable(gaps, oldest_first(records, Malformed))
    if established and not lacks_objects(missing):
        missing += map(Missing, _absences(name, objects, groups))
    if established:
        hidden = hidden_groups_of(objects, records)
        groups += hidden
        missing += map(as_missing, hidden)
    providers = _providers(cluster, groups[0])
    return ClusterFacts(
        namespace=namespace,
        name=name,
        uid=_uid(cluster, records),
        record=cluster,
        providers=providers,
        distribution=distribution,
        groups=groups,
        machines=[machine for group in groups for machine in group.machine_records],
        owners=objects.owners,
        missing=tuple(missing),
        provisioning=provisioning,
        unreadable=hides_everything(missing) or _work_is_in_doubt(groups, unreadable_kinds(missing)),
        confirmed=_is_confirmed(groups[0], distribution),
        work=upgrade_work(objects, groups, found_class.kubernetes_versions if found_class else ()),
        clock=clock,
        support=source_facts.support_for(providers),
        stall_after=source_facts.stall_after,
        unseen_workers=_unseen_workers(objects) if established else 0,
        etcd_machines=tuple(objects.etcd_machines),
        cluster_class=found_class,
        class_missing=_class_is_missing(cluster, source_facts),
        objects=objects,
    )


def _matters(gap: Gap, cluster: Cluster | None) -> bool:
    if gap.group in (CAPI, LEGACY):
        return gap.kind != "ClusterClass" and (cluster is None or cluster.group == gap.group)
    ref = cluster.control_plane if cluster else None
    needed = (ref, profile_kind_of(ref.group, ref.kind)) if ref else ()
    return any(kind and (kind.group, kind.kind) == (gap.group, gap.kind) for kind in needed)


def _uid(cluster: Cluster | None, records: list[Record]) -> str | None:
    candidates = [cluster] if cluster else oldest_first(records, Malformed)
    return next((record.uid for record in candidates if record.kind == "Cluster"), None)


def _providers(cluster: Cluster | None, control_plane: NodeGroup) -> tuple[str, ...]:
    kinds = cluster.infrastructure_kind if cluster else None, control_plane.kind
    return tuple(dict.fromkeys(short_name(kind) for kind in kinds if kind))


def _is_provisioning(objects: ClusterObjects, control_plane: NodeGroup) -> bool:
    """Any sign of life outweighs the initialized flags, which Rancher leaves False on running clusters."""
    cluster = objects.cluster
    flags = [found.initialized for found in (cluster, objects.control_plane) if found is not None]
    if cluster is not None and (initialized := cluster.condition("ControlPlaneInitialized")):
        flags.append({"True": True, "False": False}.get(initialized.status))
    if True in flags or _shows_life(objects, control_plane):
        return False
    # A Cluster has a phase before it has Machines, unless its status was lost in a move or left out.
    early = ("Pending", "Provisioning") if control_plane.machines else (None, "Pending", "Provisioning")
    return False in flags or (cluster is not None and cluster.group != LEGACY and cluster.phase in early)


def _shows_life(objects: ClusterObjects, control_plane: NodeGroup) -> bool:
    if control_plane.machineless or any(machine.joined for machine in control_plane.machines):
        return True
    if (record := objects.control_plane) and (record.ready or record.current_distribution_version):
        return True
    cluster = objects.cluster
    return cluster is not None and (cluster.says("Available", "True") or cluster.says("Ready", "True"))


def _work_is_in_doubt(groups: Groups, unread: set[str | None]) -> bool:
    """If the object that holds a Machine's target is unreadable, the Machine may only look outdated."""
    control_plane, *workers = groups
    if not any(group.work for group in groups):
        return False
    if control_plane.work and (
        unread.isdisjoint(("Cluster", control_plane.kind))
        or versions.is_older(versions.lowest(control_plane.running), control_plane.target)
    ):
        return False
    return all(
        unread & {"Cluster", group.kind, "MachineSet"}
        or (control_plane.kind in unread and not group.in_topology)
        for group in workers
        if group.work
    )


def _is_confirmed(control_plane: NodeGroup, distribution: Distribution | None) -> bool:
    if distribution and versions.compare(distribution.version, distribution.target_version) is None:
        return False
    if control_plane.managed:
        return bool(distribution or (control_plane.buckets and Bucket.UNKNOWN not in control_plane.buckets))
    return any(machine.joined for machine in control_plane.machines)


def _unseen_workers(objects: ClusterObjects) -> int:
    """The replicas of worker groups that the Cluster lists, but that are not among the objects."""
    present = {(group.kind, group.record.topology_name) for group in objects.workers if group.record}
    if any(group.record is None and group.kind != "Machine" for group in objects.workers):
        return 0
    entries = objects.topology.workers if objects.topology else ()
    absent = [entry for entry in entries if (entry.kind, entry.name) not in present]
    counted = objects.cluster.worker_replicas if objects.cluster and not objects.workers else None
    return counted or sum(1 if entry.replicas is None else entry.replicas for entry in absent)


def _absences(name: str, objects: ClusterObjects, groups: Groups) -> Iterator[str]:
    if objects.cluster is None:
        yield f"Cluster {name} itself is not among the objects read."
    for group in groups:
        if group.record is None and group.kind not in (None, "Machine"):
            yield f"{group.kind} {group.name} is not among the objects read."
        elif group.unseen and group.kind != "MachinePool":
            subject = f"{group.unseen} of the Machines of {group.kind} {group.name}"
            yield f"{subject} are not among the objects read."
    if _unseen_workers(objects):
        yield "Some of the Cluster's worker groups are not among the objects read."


def _class_is_missing(cluster: Cluster | None, source_facts: SourceFacts) -> bool:
    topology = cluster.topology if cluster else None
    if not (cluster and topology) or topology.class_key in source_facts.classes:
        return False
    if None in source_facts.class_scopes or topology.class_namespace in source_facts.class_scopes:
        return True
    # The class lies outside the namespaces that were read, so only the controller can tell.
    said = (found.message or "") if (found := cluster.condition("TopologyReconciled")) else ""
    return "ClusterClass" in said and f'"{topology.class_name}" not found' in said
