"""The report of one Cluster API cluster: a pure function of its objects."""

from collections.abc import Iterator

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.providers import short_name
from collector.objects.reading import Gap
from collector.objects.records import Malformed, Record
from collector.reports import (
    Bucket,
    ClassOffer,
    ClassRef,
    ClusterReport,
    Distribution,
    Finding,
    Health,
    Missing,
    ObjectRef,
    UpgradeState,
    UpgradeStatus,
)
from collector.rules import versions
from collector.rules.classes import blocking_findings
from collector.rules.cluster.findings import version_findings
from collector.rules.cluster.health import assess_health
from collector.rules.cluster.node_groups import NodeGroup, control_plane_report, workers_report
from collector.rules.cluster.ownership import Layout, lay_out, oldest_first
from collector.rules.cluster.state import is_provisioning, settled_state, working_status
from collector.rules.cluster.targets import distribution_of, node_groups_of
from collector.rules.conditions import report_conditions
from collector.rules.finding_codes import finding, worst_first
from collector.rules.history.gaps import hides_everything, unreadable, unreadable_kinds
from collector.rules.source_facts import SourceFacts


def assess_cluster(
    namespace: str, name: str, records: list[Record], source_facts: SourceFacts
) -> ClusterReport:
    layout = lay_out(namespace, name, records)
    cluster, topology = layout.cluster, layout.topology
    gaps = [gap for gap in source_facts.gaps if _matters(gap, layout)]
    malformed = oldest_first(records, Malformed)
    control_plane, groups = node_groups_of(
        layout, machines_readable=not any(gap.kind == "Machine" for gap in gaps)
    )
    parts = [control_plane, *groups]
    distribution = distribution_of(layout)
    cluster_class = (
        source_facts.classes.get((topology.class_namespace, topology.class_name)) if topology else None
    )

    deleting = cluster is not None and cluster.deleted_at is not None
    provisioning = is_provisioning(layout, control_plane)
    missing = unreadable(gaps, malformed)
    unseen_workers = 0 if deleting or provisioning else _unseen_workers(layout)
    if not (deleting or provisioning or missing):
        missing += map(Missing, _absences(layout, parts, unseen_workers))

    if deleting or provisioning:
        state = UpgradeState.DELETING if deleting else UpgradeState.PROVISIONING
        upgrade = UpgradeStatus(state=state, target_version=control_plane.target)
    elif hides_everything(missing) or _work_is_in_doubt(parts, unreadable_kinds(missing)):
        upgrade = UpgradeStatus(state=UpgradeState.UNKNOWN, target_version=control_plane.target)
    elif any(part.work for part in parts):
        upgrade = working_status(
            layout, parts, distribution, cluster_class.kubernetes_versions if cluster_class else ()
        )
    else:
        confirmed = not missing and _is_confirmed(control_plane, distribution)
        upgrade = UpgradeStatus(
            state=settled_state(parts, confirmed=confirmed), target_version=control_plane.target
        )

    health, health_reason = _health(layout, parts, gaps, provisioning)
    current_version = layout.control_plane.current_version if layout.control_plane else None
    provider_kinds = (cluster.infrastructure_kind if cluster else None, control_plane.kind)
    return ClusterReport(
        namespace=namespace,
        name=name,
        uid=cluster.uid
        if cluster
        else next((found.uid for found in malformed if found.kind == "Cluster"), None),
        created_at=cluster.created_at if cluster else None,
        labels=cluster.labels if cluster else {},
        cluster_class=ClassRef(topology.class_namespace, topology.class_name) if topology else None,
        class_offer=ClassOffer(cluster_class.kubernetes_versions, cluster_class.plans_by_extension)
        if cluster_class
        else None,
        providers=tuple(dict.fromkeys(short_name(kind) for kind in provider_kinds if kind)),
        paused=cluster is not None and cluster.paused,
        incomplete=bool(missing),
        missing=tuple(missing),
        health=health,
        health_reason=health_reason,
        distribution=distribution,
        control_plane=control_plane_report(
            control_plane, current_version if versions.kubernetes(current_version) else None
        ),
        workers=workers_report(
            groups, versions.as_reported(cluster.worker_versions) if cluster else None, unseen_workers
        ),
        upgrade=upgrade,
        conditions=report_conditions(cluster),
        findings=()
        if deleting
        else worst_first(
            (*version_findings(cluster, parts, upgrade.state), *_class_findings(layout, source_facts))
        ),
    )


def _matters(gap: Gap, layout: Layout) -> bool:
    if not gap.reaches(layout.namespace):
        return False
    if gap.group in (CAPI, LEGACY):
        return gap.kind != "ClusterClass" and (layout.cluster is None or layout.cluster.group == gap.group)
    ref = layout.cluster.control_plane if layout.cluster else None
    return ref is not None and (ref.group, ref.kind) == (gap.group, gap.kind)


def _work_is_in_doubt(parts: list[NodeGroup], unread: set[str | None]) -> bool:
    """Without the object that gives it its target, a Machine can look like work and be none."""
    control_plane, *groups = parts
    if not any(part.work for part in parts):
        return False
    if control_plane.work and (
        unread.isdisjoint(("Cluster", control_plane.kind))
        or versions.is_older(versions.lowest(control_plane.running), control_plane.target)
    ):
        return False
    return all(
        unread & {"Cluster", group.kind, "MachineSet"}
        or (control_plane.kind in unread and not group.in_topology)
        for group in groups
        if group.work
    )


def _is_confirmed(control_plane: NodeGroup, distribution: Distribution | None) -> bool:
    if (
        distribution is not None
        and versions.compare(distribution.version, distribution.target_version) is None
    ):
        return False
    if control_plane.managed:
        buckets = [bucket for _, bucket in control_plane.machineless]
        return distribution is not None or (bool(buckets) and Bucket.UNKNOWN not in buckets)
    return any(member.joined for member in control_plane.members)


def _unseen_workers(layout: Layout) -> int:
    """The replicas of worker groups that the Cluster tells of, but that are not among the objects."""
    present = {(group.kind, group.record.topology_name) for group in layout.groups if group.record}
    if any(group.record is None and group.kind != "Machine" for group in layout.groups):
        return 0
    entries = layout.topology.workers if layout.topology else ()
    absent = [entry for entry in entries if (entry.kind, entry.name) not in present]
    counted = layout.cluster.worker_replicas if layout.cluster and not layout.groups else None
    return counted or sum(1 if entry.replicas is None else entry.replicas for entry in absent)


def _absences(layout: Layout, parts: list[NodeGroup], unseen_workers: int) -> Iterator[str]:
    if layout.cluster is None:
        yield f"Cluster {layout.name} itself is not among the objects read."
    for part in parts:
        if part.record is None and part.kind not in (None, "Machine"):
            yield f"{part.kind} {part.name} is not among the objects read."
        elif part.unseen and part.kind != "MachinePool":
            yield f"{part.unseen} of the Machines of {part.kind} {part.name} are not among the objects read."
    if unseen_workers:
        yield "Some of the Cluster's worker groups are not among the objects read."


def _health(
    layout: Layout, parts: list[NodeGroup], gaps: list[Gap], provisioning: bool
) -> tuple[Health, str | None]:
    if unread := next((gap for gap in gaps if gap.kind == "Cluster"), None):
        return Health.UNKNOWN, unread.message
    if layout.cluster is not None and layout.cluster.deleted_at is not None:
        return Health.UNKNOWN, "It is being deleted"
    return assess_health(
        layout.cluster,
        layout.control_plane,
        [group.record for group in (*layout.control_plane_groups, *layout.groups) if group.record],
        [machine for part in parts for machine in part.machines],
        provisioning=provisioning,
    )


def _class_findings(layout: Layout, source_facts: SourceFacts) -> Iterator[Finding]:
    if layout.cluster is None or (topology := layout.topology) is None:
        return
    key = topology.class_namespace, topology.class_name
    if key in source_facts.classes:
        if record := source_facts.classes[key]:
            yield from blocking_findings(record)
        return
    # The class may also lie outside what was read, and then only the controller can tell.
    reconciled = layout.cluster.condition("TopologyReconciled")
    said = (reconciled.message or "") if reconciled else ""
    listed = None in source_facts.class_scopes or topology.class_namespace in source_facts.class_scopes
    if listed or ("ClusterClass" in said and f'"{topology.class_name}" not found' in said):
        message = f"ClusterClass {topology.class_namespace}/{topology.class_name} does not exist."
        yield finding("ClassMissing", ObjectRef("ClusterClass", topology.class_name), message)
