"""What is wrong with a cluster. A finding is one function here, and one row of `finding_codes.py`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from collector.objects.capi import ACKNOWLEDGED_UNTIL
from collector.objects.records import Base, ControlPlane
from collector.objects.version import Version, parse_version
from collector.reports import Activity, Bucket, Finding, ObjectRef, Side, UpgradeState
from collector.rules import versions
from collector.rules.classes import blocking_findings
from collector.rules.cluster.acknowledgement import read_term
from collector.rules.cluster.facts import ClusterFacts, NodeGroup, Span
from collector.rules.cluster.state import upgrade_state
from collector.rules.cluster.targets import declared_version
from collector.rules.conditions import current
from collector.rules.expiry import end_of_day, end_of_life_codes, start_of_notice
from collector.rules.finding_codes import finding, listing, one_finding, worst_first
from collector.rules.reconciliation import overdue_edit

# Each affected object, with the rest of a sentence that begins with the object's kind and name.
Cases = Iterator[tuple[ObjectRef, str]]
Rule = Callable[[ClusterFacts], Cases]
_RULES: list[tuple[str, Rule, bool]] = []
# A cluster that is being deleted has only these, since it still runs what it ran, and can be stuck.
_WHILE_DELETING = ("EndOfLife", "EndOfLifeSoon", "CertificatesExpiring", "UnreadableAcknowledgement")
_CERTIFICATE_NOTICE = timedelta(days=30)
_AT_REST = (UpgradeState.HELD, UpgradeState.DRIFTED, UpgradeState.UNKNOWN, UpgradeState.UP_TO_DATE)
# When each calendar finding began. The store dates the others, by the reading that first showed them.
_DATES: dict[str, Callable[[ClusterFacts], datetime]] = {
    "EndOfLife": lambda facts: end_of_day(min(_last_days(facts, "EndOfLife").values())),
    "EndOfLifeSoon": lambda facts: start_of_notice(min(_last_days(facts, "EndOfLifeSoon").values())),
    "CertificatesExpiring": lambda facts: min(_certificates(facts))[0] - _CERTIFICATE_NOTICE,
}


def finds(code: str, *, whole_message: bool = False) -> Callable[[Rule], None]:
    """Ties a rule to its code. With `whole_message`, each case's text is the message of its own finding."""
    return lambda rule: _RULES.append((code, rule, whole_message))


def find_all(facts: ClusterFacts) -> tuple[Finding, ...]:
    found = list(blocking_findings(facts.cluster_class)) if facts.cluster_class else []
    for code, rule, whole_message in _RULES:
        if cases := list(rule(facts)):
            found += [finding(code, *case) for case in cases] if whole_message else one_finding(code, cases)
    found = [replace(f, since=_DATES[f.code](facts)) if f.code in _DATES else f for f in found]
    return worst_first(each for each in found if each.code in _WHILE_DELETING or not facts.deleting)


def allowed_lag(kubelet: Version) -> int:
    """How many minors the skew policy lets a kubelet be behind the newest API server."""
    return 3 if kubelet.minor >= 25 else 2


def _ref(record: Base | ObjectRef) -> ObjectRef:
    return ObjectRef(record.kind, record.name)


def _worker_spans(facts: ClusterFacts) -> Iterator[tuple[ObjectRef, Span, Span]]:
    """Each worker group with the span of its kubelets and of the API servers, where both are known."""
    if servers := facts.groups[0].span:
        yield from ((group.ref, group.span, servers) for group in facts.groups[1:] if group.span)


@finds("ControlPlaneSkew")
def _control_plane_skew(facts: ClusterFacts) -> Cases:
    if (span := facts.groups[0].span) and span[1].minor - span[0].minor > 1:
        yield facts.groups[0].ref, f"runs both {span[0].release} and {span[1].release}"


@finds("KubeletNewerThanControlPlane")
def _kubelets_too_new(facts: ClusterFacts) -> Cases:
    for group, (_, kubelet), (server, _) in _worker_spans(facts):
        if kubelet.minor > server.minor:
            yield group, f"runs kubelet {kubelet.release}, newer than the control plane's {server.release}"


@finds("KubeletTooOld")
def _kubelets_too_old(facts: ClusterFacts) -> Cases:
    for group, (kubelet, _), (_, server) in _worker_spans(facts):
        if (lag := server.minor - kubelet.minor) > allowed_lag(kubelet):
            behind = f"{lag} minors behind the control plane's {server.release}"
            yield group, f"runs kubelet {kubelet.release}, {behind}"


@finds("WorkersBehind")
def _workers_behind(facts: ClusterFacts) -> Cases:
    for group, (kubelet, _), (server, _) in _worker_spans(facts):
        if kubelet.minor < server.minor and upgrade_state(facts) in _AT_REST:
            fault = f"runs {kubelet.release} under a control plane at {server.release}, and nothing is moving"
            yield group, fault


@finds("KubeletDiffersFromSpec")
def _kubelets_off_spec(facts: ClusterFacts) -> Cases:
    for group in facts.groups:
        for machine in group.machine_records:
            differs = versions.compare(machine.kubelet_version, group.binding(declared_version(machine)))
            if differs and not machine.updating_in_place:
                yield _ref(machine), f"declares {machine.version} but runs kubelet {machine.kubelet_version}"


@finds("SuffixOnlyMismatch")
def _suffix_mismatches(facts: ClusterFacts) -> Cases:
    """A vendor suffix alone is normal, so only where Cluster API takes it for an unfinished update."""
    reconciled = current(facts.record, "TopologyReconciled", "False")
    stuck = reconciled is not None and reconciled.reason == "ClusterUpgrading" and facts.work is None
    for group in facts.groups:
        for subject, running, declared in _taken_for_updating(group, stuck):
            if versions.compare(running, declared) == 0 and versions.specs_differ(running, declared):
                yield subject, f"runs {running}, which differs from {declared} only in its vendor suffix"


def _taken_for_updating(group: NodeGroup, stuck: bool) -> Iterator[tuple[ObjectRef, str | None, str | None]]:
    for machine in group.machine_records:
        updating = stuck or ((found := machine.condition("UpToDate")) and found.reason == "Updating")
        if updating and not machine.updating_in_place:
            yield _ref(machine), machine.kubelet_version, declared_version(machine) or group.spec
    if stuck and not group.managed:
        yield from ((group.ref, entry.version, group.spec) for entry in group.machineless)


@finds("AheadOfTarget")
def _ahead_of_target(facts: ClusterFacts) -> Cases:
    for group in facts.groups:
        running = versions.highest(group.running)
        if group.activity is Activity.IDLE and versions.is_older(group.binding(group.target), running):
            yield group.ref, f"runs {running}, above its target of {group.target}"
        elif isinstance(record := group.record, ControlPlane):
            running, target = record.current_distribution_version, record.distribution_version
            if versions.is_older(target, running):
                yield group.ref, f"runs {running}, above the target {target}"


@finds("UnreadableVersion")
def _unreadable_versions(facts: ClusterFacts) -> Cases:
    for group in facts.groups:
        fields: list[tuple[Base | ObjectRef, str, str | None]] = [(group.ref, "version", group.spec)]
        if group.target != group.spec and (group.in_topology or group.side is Side.WORKERS):
            fields.append((group.ref, "target version", group.target))
        if isinstance(group.record, ControlPlane):
            fields.append((group.ref, "current version", group.record.current_version))
        fields += [(group.ref, "reported version", entry.version) for entry in group.machineless]
        for machine in group.machine_records:
            fields += [(machine, "version", machine.version), (machine, "kubelet", machine.kubelet_version)]
        for subject, field, text in fields:
            if text and parse_version(text) is None:
                yield _ref(subject), f'gives its {field} as "{text[:80]}", which is not a version'


@finds("MachinesLeftBehind")
def _left_behind(facts: ClusterFacts) -> Cases:
    for group in facts.groups:
        for machine in group.machines:
            if machine.stranded and machine.bucket is Bucket.OFF_TARGET and not machine.record.deleted_at:
                at = machine.record.kubelet_version or machine.record.version
                yield _ref(machine.record), f"is at {at}, and nothing will take it to {group.target}"


@finds("MachinesNotAdopted")
def _not_adopted(facts: ClusterFacts) -> Cases:
    """A dump may merely lack the owners, so the control plane must also show that it counts no Machines."""
    record, cluster = facts.control_plane_record, facts.cluster
    if record is None or cluster is None or record.paused or cluster.paused or record.replicas:
        return
    if record.replicas == 0 or cluster.initialized is False:
        for machine in facts.groups[0].machine_records:
            if machine.node_name and (machine.owner is None or machine.owner.kind == "Cluster"):
                yield _ref(machine), f"runs, but {record.kind} {record.name} does not own it"


@finds("DuplicateNode")
def _duplicate_nodes(facts: ClusterFacts) -> Cases:
    by_node: dict[str, list[Base]] = defaultdict(list)
    for machine in (machine for group in facts.groups for machine in group.machine_records):
        # On bare metal a replacement may take over the host while the old Machine is still leaving.
        if machine.node_name and machine.deleted_at is None:
            by_node[machine.node_name].append(machine)
    for node, (first, *others) in by_node.items():
        if others:
            yield _ref(first), f"shares Node {node} with {listing([other.name for other in others])}"


@finds("EndOfLife")
def _past_end_of_life(facts: ClusterFacts) -> Cases:
    return _support(facts, "EndOfLife", "ended")


@finds("EndOfLifeSoon")
def _near_end_of_life(facts: ClusterFacts) -> Cases:
    return _support(facts, "EndOfLifeSoon", "ends")


def _running_versions(facts: ClusterFacts) -> list[Version]:
    running = (found for group in facts.groups for found in map(versions.kubernetes, group.running) if found)
    return sorted(running, key=lambda version: version.order)


def _last_days(facts: ClusterFacts, code: str) -> dict[str, date]:
    """Of the running minors that have that finding."""
    minors = dict.fromkeys(version.line for version in _running_versions(facts))
    codes = end_of_life_codes(minors, facts.support.last_days, facts.clock)
    return {minor: facts.support.last_days[minor] for minor in codes if codes[minor] == code}


def _support(facts: ClusterFacts, code: str, verb: str) -> Cases:
    def last_day(minor: str) -> str:
        whose = f"{cloud}'s standard " if (cloud := facts.support.clouds.get(minor)) else ""
        return f"{minor} ({whose}support {verb} on {facts.support.last_days[minor]})"

    if due := [last_day(minor) for minor in _last_days(facts, code)]:
        yield ObjectRef("Cluster", facts.name), f"runs Kubernetes {listing(due)}"


@finds("BehindLatestPatch")
def _behind_latest_patch(facts: ClusterFacts) -> Cases:
    """A distribution such as OpenShift ports fixes back, so its Kubernetes patch says little."""
    if facts.distribution or not (latest := facts.support.latest_patches):
        return
    behind = {
        f"{version.release} (the latest upstream patch is {latest[version.line]})": None
        for version in _running_versions(facts)
        if versions.is_older(version.release, latest.get(version.line))
    }
    if behind:
        yield ObjectRef("Cluster", facts.name), f"runs Kubernetes {listing(list(behind))}"


def _certificates(facts: ClusterFacts) -> list[tuple[datetime, str]]:
    return [(at, m.name) for m in facts.machines if (at := m.certificates_expire_at) and not m.deleted_at]


@finds("CertificatesExpiring", whole_message=True)
def _certificates_expiring(facts: ClusterFacts) -> Cases:
    dated = _certificates(facts)
    if dated and facts.clock.is_past(min(dated)[0] - _CERTIFICATE_NOTICE):
        at, name = min(dated)
        verb = "expired" if facts.clock.is_past(at) else "expire"
        yield ObjectRef("Machine", name), f"The certificates of Machine {name} {verb} on {at.date()}."


@finds("NotReconciled")
def _not_reconciled(facts: ClusterFacts) -> Cases:
    if facts.cluster and (fault := overdue_edit(facts.cluster, facts.clock)):
        yield _ref(facts.cluster), fault


@finds("UnreadableAcknowledgement")
def _unreadable_acknowledgement(facts: ClusterFacts) -> Cases:
    if facts.cluster and (text := facts.cluster.acknowledged_until) is not None and not read_term(text):
        yield _ref(facts.cluster), f'gives {ACKNOWLEDGED_UNTIL} as "{text}", which is not a year-month-day'


@finds("ClassMissing", whole_message=True)
def _class_missing(facts: ClusterFacts) -> Cases:
    if facts.class_missing and facts.cluster and (topology := facts.cluster.topology):
        message = f"ClusterClass {topology.class_namespace}/{topology.class_name} does not exist."
        yield ObjectRef("ClusterClass", topology.class_name), message
