"""The end of an upgrade: the old Machines are gone, but it is not over until the new ones have joined."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from collector.objects.kinds import CAPI
from collector.reports import (
    Bucket,
    ClusterReport,
    ControlPlaneReport,
    GroupReport,
    ObjectRef,
    Side,
    Step,
    StepState,
    UpgradeState,
    UpgradeStatus,
    Wait,
    WaitReason,
)
from collector.rules.cluster.causes import kubectl_line
from collector.rules.cluster.waits import most_telling_first

PartReport = ControlPlaneReport | GroupReport


def key_of(part: PartReport) -> str:
    return f"{part.kind}/{part.name}" if isinstance(part, GroupReport) else "ControlPlane"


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
    waits = list(_waits(report, [part for part, _ in short]))
    # A Machine that cannot be read may be the one that is awaited, and would be awaited for ever.
    unread = 0 if waits else sum(entry.kind == "Machine" for entry in report.missing)
    if sum(count for _, count in short) <= unread or not report.machines:
        return None
    lacking = dict.fromkeys(Side, 0)
    for part, count in short:
        lacking[Side.WORKERS if isinstance(part, GroupReport) else Side.CONTROL_PLANE] += count
    last = {step.part: step for step in planned}
    steps = []
    for step in planned:
        left = min(step.machines, lacking[step.part]) if step is last[step.part] else 0
        state = StepState.RUNNING if left else StepState.DONE
        steps.append(replace(step, state=state, machines_done=step.machines - left))
    return replace(
        report.upgrade,
        state=UpgradeState.HELD if report.paused else UpgradeState.UPGRADING,
        steps=tuple(steps),
        waiting_on=most_telling_first(waits, held=report.paused),
    )


def _waits(report: ClusterReport, parts: list[PartReport]) -> Iterator[Wait]:
    def wait(reason: WaitReason, kind: str, name: str, message: str, since: datetime | None) -> Wait:
        line = kubectl_line(CAPI, kind, report.namespace, name)
        return Wait(reason=reason, object=ObjectRef(kind, name), message=message, since=since, kubectl=line)

    for machine in (machine for part in parts for machine in part.machines):
        if machine.bucket is Bucket.JOINING:
            reason = WaitReason.MACHINE_FAILED if machine.phase == "Failed" else WaitReason.NODE_NOT_JOINED
            message = machine.problem or "It has no Node yet"
            yield wait(reason, "Machine", machine.name, message, machine.created_at)
    if report.paused:
        yield wait(WaitReason.PAUSED, "Cluster", report.name, f"Cluster {report.name} is paused", None)
