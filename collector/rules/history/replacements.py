"""An upgrade or rollout whose old Machines are gone is not over until the new ones have joined."""

from collections.abc import Iterator, Mapping

from msgspec.structs import asdict, replace

from collector.objects.kinds import CAPI
from collector.objects.providers import CONTROL_PLANE_GROUP, PROVIDERS
from collector.objects.records import OPENSHIFT_NAMESPACE, Base, Condition, Machine
from collector.reports import (
    Bucket,
    ClusterReport,
    ConditionReport,
    ControlPlaneReport,
    GroupReport,
    MachineReport,
    Side,
    Step,
    StepState,
    UpgradeState,
    UpgradeStatus,
    Wait,
    WaitReason,
)
from collector.rules.cluster.facts import CONTROL_PLANE_KEY
from collector.rules.cluster.group_waits import pending_wait, refusal_waits
from collector.rules.cluster.machine_waits import arrival_wait
from collector.rules.cluster.refusals import is_preflight
from collector.rules.cluster.waits import changed_at, most_telling_first, quoting, wait_on

PartReport = ControlPlaneReport | GroupReport
# Each a part, and how many Machines it lacks.
_Shortfalls = list[tuple[PartReport, int]]


def key_of(part: PartReport) -> str:
    return f"{part.kind}/{part.name}" if isinstance(part, GroupReport) else CONTROL_PLANE_KEY


def nodes_due(part: PartReport) -> int:
    """A control plane that is up with no Machine joined runs no kubelets, though it does not say so."""
    nodeless = part.machines and all(machine.bucket is Bucket.JOINING for machine in part.machines)
    return 0 if nodeless and isinstance(part, ControlPlaneReport) else part.progress.desired or 0


def shortfall(expected: Mapping[str, int], part: PartReport) -> int:
    """What an autoscaler has added since is no replacement, and what it has removed needs none."""
    progress = part.progress
    due = expected.get(key_of(part), 0)
    if progress.desired is not None:
        due = min(due, progress.desired)
    leaving = sum(machine.deleting and machine.bucket is not Bucket.JOINING for machine in part.machines)
    present = progress.at_target + progress.off_target + progress.unknown - leaving
    if part.kind != "MachinePool" and not (isinstance(part, ControlPlaneReport) and part.managed):
        # A counter that lags behind the Machines must not stand in for one.
        present -= sum(segment.replicas or 0 for segment in part.segments) - len(part.machines)
    return max(0, due - present)


def awaiting_replacements(
    expected: Mapping[str, int], planned: tuple[Step, ...], report: ClusterReport
) -> UpgradeStatus | None:
    """None once each part has as many Machines again as `expected` gives for its key."""
    short = [(part, count) for part in report.parts if (count := shortfall(expected, part))]
    if sum(count for _, count in short) <= _perhaps_unreadable(report, short) or not report.machines:
        return None
    waits = [
        *_pauses(report),
        *(wait for part, count in short for wait in replacement_waits(report, part, count)),
    ]
    return replace(
        report.upgrade,
        state=UpgradeState.HELD if report.paused else UpgradeState.UPGRADING,
        steps=tuple(_steps_left(planned, short)),
        waiting_on=most_telling_first(waits, held=report.paused),
    )


def _perhaps_unreadable(report: ClusterReport, short: _Shortfalls) -> int:
    """A Machine that cannot be read may be the one that is awaited, and would be awaited for ever."""
    joining = any(machine.bucket is Bucket.JOINING for part, _ in short for machine in part.machines)
    return 0 if joining or report.paused else sum(entry.kind == "Machine" for entry in report.missing)


def _steps_left(planned: tuple[Step, ...], short: _Shortfalls) -> Iterator[Step]:
    """Each side's last step runs until that side's Machines have come."""
    lacking = dict.fromkeys(Side, 0)
    for part, count in short:
        lacking[Side.WORKERS if isinstance(part, GroupReport) else Side.CONTROL_PLANE] += count
    last = {step.part: step for step in planned}
    for step in planned:
        left = min(step.machines, lacking[step.part]) if step is last[step.part] else 0
        state = StepState.RUNNING if left else StepState.DONE
        yield replace(step, state=state, machines_done=step.machines - left)


def replacement_waits(report: ClusterReport, part: PartReport, lacking: int) -> list[Wait]:
    """The Machines that are on their way, and whatever keeps the part from making the others."""
    waits = [arrival_wait(_as_machine(report, m)) for m in part.machines if m.bucket is Bucket.JOINING]
    record = _as_record(report, part.kind or "ControlPlane", part.name or "", part.conditions)
    sets = part.machine_sets if isinstance(part, GroupReport) else ()
    newest = [found for found in sets if found.spec_version == part.spec_version][-1:]
    for maker in (_as_record(report, "MachineSet", found.name, found.conditions) for found in newest):
        waits += [
            quoting(WaitReason.PREFLIGHT_FAILED, maker, c) for c in maker.conditions if is_preflight(c)
        ][:1]
        waits += refusal_waits(maker, waits)
    waits += refusal_waits(record, waits)
    to_do = f"{record.kind} {record.name} has yet to make {lacking} of its replacement Machines"
    since = changed_at(record, "ScalingUp", "True")
    return waits or [pending_wait(WaitReason.CONTROLLER_PENDING, record, to_do, since)]


def _pauses(report: ClusterReport) -> list[Wait]:
    cluster = _as_record(report, "Cluster", report.name, report.conditions)
    since = changed_at(cluster, "Paused", "True")
    return (
        [wait_on(WaitReason.PAUSED, cluster, f"Cluster {report.name} is paused", since)]
        if report.paused
        else []
    )


def _as_record(report: ClusterReport, kind: str, name: str, conditions: tuple[ConditionReport, ...]) -> Base:
    """As much of an object as its report keeps, so that the rules for waits can read it."""
    kept = tuple(
        Condition(
            c.type, c.status, c.reason, c.message, c.severity, c.last_transition_time, None, bool(c.severity)
        )
        for c in conditions
    )
    return Base(
        group=_api_group(report, kind), kind=kind, name=name, namespace=report.namespace, conditions=kept
    )


def _as_machine(report: ClusterReport, machine: MachineReport) -> Machine:
    known = asdict(_as_record(report, machine.kind, machine.name, machine.conditions))
    failure = machine.problem if machine.phase == "Failed" else None
    return replace(Machine(**known), phase=machine.phase, failure=failure, created_at=machine.created_at)


def _api_group(report: ClusterReport, kind: str) -> str:
    if report.namespace == OPENSHIFT_NAMESPACE:
        return "machineconfiguration.openshift.io" if kind == "MachineConfigPool" else "machine.openshift.io"
    if kind != report.control_plane.kind:
        return CAPI
    return next((row.group for row in PROVIDERS if row.kind == kind), CONTROL_PLANE_GROUP)
