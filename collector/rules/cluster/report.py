"""Builds a cluster's report from the facts that were gathered about it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from collector import reports
from collector.objects.version import is_distribution
from collector.reports import Bucket, Evidence, Segment, VersionCount
from collector.rules import versions
from collector.rules.cluster.acknowledgement import acknowledgement_of
from collector.rules.cluster.facts import ClusterFacts, GroupMachine, NodeGroup
from collector.rules.cluster.findings import find_all
from collector.rules.cluster.health import assess_health
from collector.rules.cluster.machine_health import etcd_members, is_starting, lateness, machine_fault
from collector.rules.cluster.outdated import Differences
from collector.rules.cluster.ownership import MachineSet, set_of
from collector.rules.cluster.state import upgrade_status
from collector.rules.conditions import report_conditions
from collector.rules.reconciliation import class_is_applied

_EVIDENCE_ORDER = {evidence: rank for rank, evidence in enumerate(Evidence)}


def build_report(facts: ClusterFacts, differences: dict[str, Differences]) -> reports.ClusterReport:
    cluster, control_plane, found = facts.cluster, facts.groups[0], facts.cluster_class
    topology = cluster.topology if cluster else None
    diagnosis = assess_health(facts)
    return reports.ClusterReport(
        namespace=facts.namespace,
        name=facts.name,
        uid=facts.uid,
        created_at=facts.record.created_at if facts.record else None,
        labels=cluster.labels if cluster else {},
        cluster_class=reports.ClassRef(*topology.class_key) if topology else None,
        class_offer=reports.ClassOffer(found.kubernetes_versions, found.plans_by_extension)
        if found
        else None,
        class_applied=class_is_applied(cluster, facts.cluster_class),
        providers=facts.providers,
        paused=cluster is not None and cluster.paused,
        acknowledgement=acknowledgement_of(cluster, facts.clock),
        incomplete=bool(facts.missing),
        missing=facts.missing,
        health=diagnosis.health,
        health_reason=diagnosis.reason,
        health_cause=diagnosis.cause,
        distribution=facts.distribution,
        control_plane=reports.ControlPlaneReport(
            kind=control_plane.kind,
            name=control_plane.name,
            managed=control_plane.managed,
            version=_control_plane_version(facts),
            **_group_fields(facts, control_plane, differences),
        ),
        workers=_workers(facts, differences),
        etcd=_etcd(facts),
        upgrade=upgrade_status(facts),
        conditions=report_conditions(facts.record),
        findings=find_all(facts),
    )


def _control_plane_version(facts: ClusterFacts) -> str | None:
    """The oldest version that runs. The provider's own status is only a fallback."""
    group, record = facts.groups[0], facts.control_plane_record
    fallback = record.current_version if record and versions.kubernetes(record.current_version) else None
    counted = [entry.version for entry in _versions(group) if versions.kubernetes(entry.version)]
    if not group.machines:
        return versions.lowest((*counted, *group.running) or (fallback,))
    kubelets = [machine.running_version for machine in group.machines if machine.joined]
    return versions.lowest(group.running if all(kubelets) else counted) or (fallback if kubelets else None)


def _workers(facts: ClusterFacts, differences: dict[str, Differences]) -> reports.WorkersReport:
    workers, unseen = facts.groups[1:], facts.unseen_workers
    groups = tuple(_worker_group(facts, group, differences) for group in workers)
    reported = versions.as_reported(facts.cluster.worker_versions) if facts.cluster else None
    counted = versions.merge(entry for group in groups for entry in group.versions)
    buckets = sum((group.buckets for group in workers), Counter({Bucket.UNKNOWN: unseen}))
    desired = [group.desired for group in workers]
    return reports.WorkersReport(
        versions=reported or () if unseen and not groups else counted,
        reported_versions=reported,
        segments=_merge_segments((segment for group in groups for segment in group.segments), unseen),
        progress=_progress(buckets, None if None in desired or unseen else sum(filter(None, desired))),
        groups=groups,
    )


def _etcd(facts: ClusterFacts) -> reports.EtcdReport | None:
    machines = tuple(_machine(facts, machine, None, None) for machine in etcd_members(facts))
    return reports.EtcdReport(machines=machines) if machines else None


def _worker_group(
    facts: ClusterFacts, group: NodeGroup, differences: dict[str, Differences]
) -> reports.GroupReport:
    return reports.GroupReport(
        kind=group.ref.kind,
        name=group.ref.name,
        in_topology=group.in_topology,
        machine_sets=tuple(_machine_set(machine_set, group) for machine_set in group.sets),
        **_group_fields(facts, group, differences),
    )


def _group_fields(
    facts: ClusterFacts, group: NodeGroup, differences: dict[str, Differences]
) -> dict[str, Any]:
    """The fields that the reports of a control plane and of a worker group share."""
    machineless = (Segment(entry.version, entry.replicas, Evidence.RUNNING) for entry in group.machineless)
    uncounted = [Segment(None, None, Evidence.UNCONFIRMED)] if group.uncounted else []
    return {
        "spec_version": group.spec,
        "target_version": group.target,
        "versions": _versions(group),
        "reported_versions": group.reported,
        "segments": _merge_segments((*map(_segment, group.machines), *machineless, *uncounted), group.unseen),
        "progress": _progress(group.buckets, group.desired),
        "unconfirmable": group.unconfirmable,
        "activity": group.activity,
        "conditions": report_conditions(group.record),
        "machines": tuple(_machine(facts, m, group, differences.get(m.record.name)) for m in group.machines),
    }


def _versions(group: NodeGroup) -> tuple[VersionCount, ...]:
    if group.machines:
        return versions.count(group.machine_records)
    # A group that has just been emptied still reports its last Machines for a moment.
    return () if group.desired == 0 and not group.machineless else group.reported or ()


def _segment(machine: GroupMachine) -> Segment:
    if machine.running_version:
        return Segment(machine.running_version, 1, Evidence.RUNNING)
    declared = None if is_distribution(machine.record.version) else machine.record.version
    return Segment(declared, 1, Evidence.UNCONFIRMED if machine.joined else Evidence.JOINING)


def _merge_segments(segments: Iterable[Segment], unseen: int) -> tuple[Segment, ...]:
    totals: dict[tuple[str | None, Evidence], int] = defaultdict(int)
    if unseen:
        totals[None, Evidence.UNCONFIRMED] = unseen
    for segment in segments:
        totals[segment.version, segment.evidence] += segment.replicas or 0
    ordered = sorted(totals, key=lambda key: (versions.sort_key(key[0]), _EVIDENCE_ORDER[key[1]]))
    return tuple(Segment(version, totals[version, proof] or None, proof) for version, proof in ordered)


def _progress(buckets: Counter[Bucket], desired: int | None) -> reports.Progress:
    order = Bucket.AT_TARGET, Bucket.OFF_TARGET, Bucket.JOINING, Bucket.UNKNOWN
    return reports.Progress(desired, *(buckets[bucket] for bucket in order))


def _role(facts: ClusterFacts, group: NodeGroup | None) -> reports.MachineRole:
    if group is None:
        return reports.MachineRole.ETCD
    return reports.MachineRole.CONTROL_PLANE if group is facts.groups[0] else reports.MachineRole.WORKER


def _machine(
    facts: ClusterFacts, machine: GroupMachine, group: NodeGroup | None, differences: Differences
) -> reports.MachineReport:
    problem = machine_fault(machine.record) or lateness(facts, machine)
    return reports.MachineReport(
        kind=(record := machine.record).kind,
        name=record.name,
        node_name=record.node_name,
        spec_version=record.version,
        applied_version=record.applied_version,
        kubelet_version=record.kubelet_version,
        os_image=record.os_image,
        kernel_version=record.kernel_version,
        container_runtime_version=record.container_runtime_version,
        failure_domain=record.failure_domain,
        provider_id=record.provider_id,
        role=_role(facts, group),
        group=group.name if group else None,
        bucket=machine.bucket,
        machine_set=set_of(record) or None,
        phase=record.phase,
        deleting=record.deleted_at is not None,
        outdated=machine.work or (None if differences is None else bool(differences)),
        starting=is_starting(facts, machine),
        problem=problem.message if problem else None,
        created_at=record.created_at,
        certificates_expire_at=record.certificates_expire_at,
        conditions=report_conditions(record),
    )


def _machine_set(machine_set: MachineSet, group: NodeGroup) -> reports.MachineSetReport:
    record, all_unseen = machine_set.record, group.unseen and not group.machines
    reported = versions.as_reported(record.reported_versions)
    return reports.MachineSetReport(
        name=record.name,
        spec_version=record.version,
        desired=record.desired,
        versions=reported or () if all_unseen else versions.count(machine_set.machines),
        reported_versions=reported,
        left_behind=machine_set.left_behind,
        conditions=report_conditions(record),
    )
