"""What is wrong with a cluster's versions and Machines, whatever the date."""

from collections import defaultdict
from collections.abc import Iterator

from collector.objects.records import Base, ControlPlane
from collector.objects.version import Version, parse_version
from collector.reports import Activity, Bucket, Finding, ObjectRef, Side, UpgradeState
from collector.rules import versions
from collector.rules.cluster.node_groups import NodeGroup
from collector.rules.cluster.targets import declared_version
from collector.rules.conditions import current
from collector.rules.finding_codes import listing, one_finding

Case = tuple[ObjectRef, str]
_AT_REST = (UpgradeState.HELD, UpgradeState.DRIFTED, UpgradeState.UNKNOWN, UpgradeState.UP_TO_DATE)


def allowed_lag(kubelet: Version) -> int:
    """How many minors the skew policy lets a kubelet be behind the newest API server."""
    return 3 if kubelet.minor >= 25 else 2


def version_findings(cluster: Base | None, parts: list[NodeGroup], state: UpgradeState) -> list[Finding]:
    """`parts` begins with the control plane."""
    found = [
        *one_finding("KubeletDiffersFromSpec", list(_kubelets_off_spec(parts))),
        *one_finding("SuffixOnlyMismatch", list(_suffix_mismatches(cluster, parts))),
        *one_finding("AheadOfTarget", list(_ahead_of_target(parts))),
        *one_finding("UnreadableVersion", list(_unreadable_versions(parts))),
        *one_finding("MachinesLeftBehind", list(_left_behind(parts))),
        *one_finding("DuplicateNode", list(_duplicate_nodes(parts))),
    ]
    control_plane, *groups = parts
    if servers := sorted(
        filter(None, map(versions.kubernetes, control_plane.running)), key=lambda v: v.order
    ):
        found += _skew(control_plane, groups, servers[0], servers[-1], state)
    return found


def _skew(
    control_plane: NodeGroup, groups: list[NodeGroup], oldest: Version, newest: Version, state: UpgradeState
) -> list[Finding]:
    cases: dict[str, list[Case]] = defaultdict(list)
    if newest.minor - oldest.minor > 1:
        cases["ControlPlaneSkew"].append(
            (control_plane.ref, f"runs both {oldest.release} and {newest.release}")
        )
    for part in groups:
        if not (kubelets := list(filter(None, map(versions.kubernetes, part.running)))):
            continue
        first, last = kubelets[0], kubelets[-1]
        if last.minor > oldest.minor:
            fault = f"runs kubelet {last.release}, newer than the control plane's {oldest.release}"
            cases["KubeletNewerThanControlPlane"].append((part.ref, fault))
        if (lag := newest.minor - first.minor) > allowed_lag(first):
            fault = f"runs kubelet {first.release}, {lag} minors behind the control plane's {newest.release}"
            cases["KubeletTooOld"].append((part.ref, fault))
        if first.minor < oldest.minor and state in _AT_REST:
            fault = f"runs {first.release} under a control plane at {oldest.release}, and nothing is moving"
            cases["WorkersBehind"].append((part.ref, fault))
    return [found for code, of_code in cases.items() for found in one_finding(code, of_code)]


def _ref(record: Base) -> ObjectRef:
    return ObjectRef(record.kind, record.name)


def _kubelets_off_spec(parts: list[NodeGroup]) -> Iterator[Case]:
    for machine in (machine for part in parts for machine in part.machines):
        if not machine.updating_in_place and versions.compare(
            machine.kubelet_version, declared_version(machine)
        ):
            yield _ref(machine), f"declares {machine.version} but runs kubelet {machine.kubelet_version}"


def _suffix_mismatches(cluster: Base | None, parts: list[NodeGroup]) -> Iterator[Case]:
    """Only where Cluster API shows that it minds: a vendor suffix alone is normal."""
    reconciled = current(cluster, "TopologyReconciled", "False")
    stuck = (
        reconciled is not None and reconciled.reason == "ClusterUpgrading" and not any(p.work for p in parts)
    )
    for part in parts:
        pairs: list[tuple[ObjectRef, str | None, str | None, Base | None]]
        pairs = [
            (_ref(m), m.kubelet_version, declared_version(m) or part.spec, m)
            for m in part.machines
            if not m.updating_in_place
        ]
        pairs += [
            (part.ref, entry.version, part.spec, None) for entry, _ in part.machineless if not part.managed
        ]
        for subject, running, declared, machine in pairs:
            up_to_date = machine.condition("UpToDate") if machine else None
            minded = stuck or (up_to_date is not None and up_to_date.reason == "Updating")
            if (
                minded
                and versions.compare(running, declared) == 0
                and versions.specs_differ(running, declared)
            ):
                yield subject, f"runs {running}, which differs from {declared} only in its vendor suffix"


def _ahead_of_target(parts: list[NodeGroup]) -> Iterator[Case]:
    for part in parts:
        running = versions.highest(part.running)
        if part.activity is Activity.IDLE and versions.is_older(part.target, running):
            yield part.ref, f"runs {running}, above its target of {part.target}"
        elif isinstance(record := part.record, ControlPlane) and versions.is_older(
            record.distribution_version, record.current_distribution_version
        ):
            yield (
                part.ref,
                f"runs {record.current_distribution_version}, above the target {record.distribution_version}",
            )


def _unreadable_versions(parts: list[NodeGroup]) -> Iterator[Case]:
    for part in parts:
        fields = [(part.ref, "version", part.spec)]
        if part.target != part.spec and (part.in_topology or part.side is Side.WORKERS):
            fields.append((part.ref, "target version", part.target))
        if isinstance(part.record, ControlPlane):
            fields.append((part.ref, "current version", part.record.current_version))
        fields += [(part.ref, "reported version", entry.version) for entry, _ in part.machineless]
        for machine in part.machines:
            fields += [
                (_ref(machine), "version", machine.version),
                (_ref(machine), "kubelet", machine.kubelet_version),
            ]
        for subject, field, text in fields:
            if text and parse_version(text) is None:
                yield subject, f'gives its {field} as "{text[:80]}", which is not a version'


def _left_behind(parts: list[NodeGroup]) -> Iterator[Case]:
    for part in parts:
        for member in part.members:
            if member.stranded and member.bucket is Bucket.OFF_TARGET and member.machine.deleted_at is None:
                machine = member.machine
                at = machine.kubelet_version or machine.version
                yield _ref(machine), f"is at {at}, and nothing will take it to {part.target}"


def _duplicate_nodes(parts: list[NodeGroup]) -> Iterator[Case]:
    by_node: dict[str, list[Base]] = defaultdict(list)
    for machine in (machine for part in parts for machine in part.machines):
        # On bare metal a replacement may take over the host while the old Machine is still leaving.
        if machine.node_name and machine.deleted_at is None:
            by_node[machine.node_name].append(machine)
    for node, (first, *others) in by_node.items():
        if others:
            yield _ref(first), f"shares Node {node} with {listing([other.name for other in others])}"
