"""A control plane or worker group, judged against its target, and the report that it gives."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from collector.objects.records import Base, Machine
from collector.objects.version import is_distribution
from collector.reports import (
    Activity,
    Bucket,
    ControlPlaneReport,
    Evidence,
    GroupReport,
    MachineReport,
    MachineSetReport,
    ObjectRef,
    Progress,
    Segment,
    Side,
    VersionCount,
    WaitReason,
    WorkersReport,
)
from collector.rules import versions
from collector.rules.cluster.health import machine_problem
from collector.rules.cluster.ownership import MachineSet, set_of
from collector.rules.conditions import report_conditions

_EVIDENCE_ORDER = {evidence: rank for rank, evidence in enumerate(Evidence)}


@dataclass(slots=True)
class Member:
    machine: Machine
    bucket: Bucket
    # A controller has yet to replace or update it.
    work: bool = False
    # No controller will.
    stranded: bool = False

    @property
    def joined(self) -> bool:
        return self.bucket is not Bucket.JOINING


@dataclass(slots=True, kw_only=True)
class NodeGroup:
    side: Side
    kind: str | None
    name: str | None
    record: Base | None
    # The version that it has been handed, which during a chained upgrade is not yet its target.
    spec: str | None = None
    target: str | None = None
    desired: int | None = None
    members: list[Member] = field(default_factory=list)
    sets: list[MachineSet] = field(default_factory=list)
    reported: tuple[VersionCount, ...] | None = None
    # What runs on no Machines: a managed control plane, or the Nodes of a pool.
    machineless: list[tuple[VersionCount, Bucket]] = field(default_factory=list)
    # Replicas that exist, but of which nothing is known.
    unseen: int = 0
    managed: bool = False
    in_topology: bool = False
    work: bool = False
    # It has been handed work that is not finished.
    rolling: bool = False
    hold: WaitReason | None = None

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind or "ControlPlane", self.name or "")

    @property
    def machines(self) -> list[Machine]:
        return [member.machine for member in self.members]

    @property
    def size(self) -> int:
        """How many Machine-steps one step of an upgrade takes here."""
        if self.managed:
            return 1
        return self.desired or len(self.members) or self.unseen or len(self.machineless)

    @property
    def activity(self) -> Activity:
        if not self.work:
            return Activity.IDLE
        return Activity.HELD if self.hold else Activity.MOVING if self.rolling else Activity.QUEUED

    @property
    def running(self) -> list[str]:
        """The versions that are confirmed to run."""
        kubelets = {member.machine.kubelet_version for member in self.members}
        found = kubelets | {entry.version for entry, _ in self.machineless}
        return sorted((text for text in found if text and versions.kubernetes(text)), key=versions.sort_key)

    @property
    def buckets(self) -> Counter[Bucket]:
        counts = Counter(member.bucket for member in self.members)
        for entry, bucket in self.machineless:
            counts[bucket] += entry.replicas or 0
        counts[Bucket.UNKNOWN] += self.unseen
        return counts


def _versions(part: NodeGroup) -> tuple[VersionCount, ...]:
    if part.members:
        return versions.count(part.machines)
    # A group that has just been emptied still reports its last Machines for a moment.
    return () if part.desired == 0 and not part.machineless else part.reported or ()


def _segment(member: Member) -> Segment:
    machine = member.machine
    if machine.kubelet_version:
        return Segment(machine.kubelet_version, 1, Evidence.RUNNING)
    declared = None if is_distribution(machine.version) else machine.version
    return Segment(declared, 1, Evidence.UNCONFIRMED if member.joined else Evidence.JOINING)


def _merge_segments(segments: Iterable[Segment]) -> tuple[Segment, ...]:
    totals: Counter[tuple[str | None, Evidence]] = Counter()
    for segment in segments:
        totals[segment.version, segment.evidence] += segment.replicas or 0
    ordered = sorted(totals, key=lambda key: (versions.sort_key(key[0]), _EVIDENCE_ORDER[key[1]]))
    return tuple(
        Segment(version, totals[version, evidence] or None, evidence) for version, evidence in ordered
    )


def _segments(part: NodeGroup) -> tuple[Segment, ...]:
    segments = [_segment(member) for member in part.members]
    segments += [Segment(entry.version, entry.replicas, Evidence.RUNNING) for entry, _ in part.machineless]
    if part.unseen:
        segments.append(Segment(None, part.unseen, Evidence.UNCONFIRMED))
    return _merge_segments(segments)


def _progress(buckets: Counter[Bucket], desired: int | None) -> Progress:
    return Progress(
        desired,
        buckets[Bucket.AT_TARGET],
        buckets[Bucket.OFF_TARGET],
        buckets[Bucket.JOINING],
        buckets[Bucket.UNKNOWN],
    )


def _machines(part: NodeGroup) -> tuple[MachineReport, ...]:
    return tuple(
        MachineReport(
            kind=(machine := member.machine).kind,
            name=machine.name,
            node_name=machine.node_name,
            spec_version=machine.version,
            kubelet_version=machine.kubelet_version,
            bucket=member.bucket,
            machine_set=set_of(machine) or None,
            phase=machine.phase,
            deleting=machine.deleted_at is not None,
            problem=machine_problem(machine),
            created_at=machine.created_at,
            certificates_expire_at=machine.certificates_expire_at,
            conditions=report_conditions(machine),
        )
        for member in part.members
    )


def _machine_set(machine_set: MachineSet, part: NodeGroup) -> MachineSetReport:
    record = machine_set.record
    reported = versions.as_reported(record.reported_versions)
    return MachineSetReport(
        name=record.name,
        spec_version=record.version,
        desired=record.desired,
        versions=reported or () if part.unseen and not part.members else versions.count(machine_set.machines),
        reported_versions=reported,
        left_behind=machine_set.left_behind,
        conditions=report_conditions(record),
    )


def control_plane_report(part: NodeGroup, fallback_version: str | None) -> ControlPlaneReport:
    counted = _versions(part)
    running = [entry.version for entry in counted if versions.kubernetes(entry.version)]
    if part.members and all(member.machine.kubelet_version for member in part.members if member.joined):
        running = part.running
    return ControlPlaneReport(
        kind=part.kind,
        name=part.name,
        managed=part.managed,
        version=versions.lowest(running if part.members else (*running, *part.running) or (fallback_version,))
        or (fallback_version if any(member.joined for member in part.members) else None),
        spec_version=part.spec,
        target_version=part.target,
        versions=counted,
        reported_versions=part.reported,
        segments=_segments(part),
        progress=_progress(part.buckets, part.desired),
        activity=part.activity,
        conditions=report_conditions(part.record),
        machines=_machines(part),
    )


def _group_report(part: NodeGroup) -> GroupReport:
    return GroupReport(
        kind=part.ref.kind,
        name=part.ref.name,
        in_topology=part.in_topology,
        spec_version=part.spec,
        target_version=part.target,
        versions=_versions(part),
        reported_versions=part.reported,
        segments=_segments(part),
        progress=_progress(part.buckets, part.desired),
        activity=part.activity,
        conditions=report_conditions(part.record),
        machine_sets=tuple(_machine_set(machine_set, part) for machine_set in part.sets),
        machines=_machines(part),
    )


def workers_report(
    parts: list[NodeGroup], reported: tuple[VersionCount, ...] | None, unseen: int = 0
) -> WorkersReport:
    """`unseen` are the replicas of groups that the Cluster tells of, but that were not read."""
    groups = tuple(_group_report(part) for part in parts)
    buckets = sum((part.buckets for part in parts), Counter({Bucket.UNKNOWN: unseen}))
    desired = [part.desired for part in parts]
    segments = [segment for group in groups for segment in group.segments]
    if unseen:
        segments.append(Segment(None, unseen, Evidence.UNCONFIRMED))
    counted = versions.merge(entry for group in groups for entry in group.versions)
    return WorkersReport(
        versions=reported or () if unseen and not groups else counted,
        reported_versions=reported,
        segments=_merge_segments(segments),
        progress=_progress(buckets, None if None in desired or unseen else sum(filter(None, desired))),
        groups=groups,
    )
