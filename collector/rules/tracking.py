"""Follows a cluster from reading to reading, and keeps the record of each of its upgrades."""

from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from collector.objects.kinds import CAPI
from collector.reports import (
    Activity,
    Bucket,
    ClusterReport,
    ControlPlaneReport,
    Estimate,
    GroupReport,
    ObjectRef,
    Outcome,
    Period,
    Report,
    Side,
    Step,
    StepState,
    UpgradeRecord,
    UpgradeState,
    UpgradeStatus,
    Wait,
    WaitReason,
)
from collector.rules import versions
from collector.rules.steps import in_order, percent_of
from collector.rules.upgrade import WORKING_STATES
from collector.rules.waits import kubectl_line, most_telling_first

# One Machine says little about the pace of the next.
MACHINES_FOR_ESTIMATE = 2

_OUTCOMES = {
    UpgradeState.UP_TO_DATE: Outcome.COMPLETED,
    UpgradeState.DRIFTED: Outcome.COMPLETED_WITH_DRIFT,
    UpgradeState.UNKNOWN: Outcome.UNCONFIRMED,
}
_CONTROL_PLANE = "ControlPlane"


class Tracker(Report, frozen=True, kw_only=True):
    """An upgrade record, and what is needed to carry it on."""

    record: UpgradeRecord
    steps: tuple[Step, ...] = ()
    # How many Machines each part must have again before the upgrade is over.
    expected: dict[str, int] = {}
    old_machines: int = 0
    manifests_applied: int | None = None
    # Machine-steps that were done before `startedAt`, and so say nothing about the pace.
    done_before: int = 0
    last_progress_at: datetime
    # The last progress, moved forward by the time held since.
    idle_since: datetime
    # Time held and stalled is added up to here.
    counted_to: datetime
    held: bool = False


class Poll(NamedTuple):
    at: datetime
    # When the source was last read before, if ever.
    previous_at: datetime | None
    stall_after: timedelta
    fresh_for: timedelta

    def follows_within(self, limit: timedelta) -> bool:
        return self.previous_at is not None and self.at - self.previous_at <= limit


class Tracked(NamedTuple):
    status: UpgradeStatus
    open: Tracker | None
    closed: list[Tracker]


def track(
    tracker: Tracker | None, before: ClusterReport | None, report: ClusterReport, poll: Poll
) -> Tracked:
    """`before` is the cluster's previous report, and `tracker` its open upgrade."""
    closed = []
    state = report.upgrade.state
    if tracker is not None and state is UpgradeState.DELETING:
        return Tracked(report.upgrade, None, [close(tracker, Outcome.CLUSTER_DELETED, poll)])
    if tracker is not None and state not in WORKING_STATES and (_is_blind(report) or state not in _OUTCOMES):
        return Tracked(replace(report.upgrade, percent=tracker.record.percent), tracker, [])

    if (
        tracker is not None
        and not _is_blind(report)
        and not _still_aims_at(report, tracker.record.to_version)
    ):
        # Kinds are read one after another, so a new Machine can be seen just before the spec that made it.
        if tracker.record.from_version == tracker.record.to_version and state in WORKING_STATES:
            tracker = replace(
                tracker, record=replace(tracker.record, to_version=report.upgrade.to_version), steps=()
            )
        else:
            closed.append(close(tracker, Outcome.SUPERSEDED, poll))
            tracker = before = None
    if tracker is None:
        tracker = _open(before, report, poll, witnessed=bool(closed))
    if tracker is None:
        return Tracked(report.upgrade, None, closed)

    status = report.upgrade if state in WORKING_STATES else _awaiting_replacements(tracker, report)
    if status is None:
        return Tracked(report.upgrade, None, [*closed, _finish(tracker, _OUTCOMES[state], poll)])
    tracker = _advance(tracker, report, status, poll)
    return Tracked(_with_history(status, tracker, poll.stall_after), tracker, closed)


def close(tracker: Tracker, outcome: Outcome, poll: Poll) -> Tracker:
    record = record_at(tracker, poll.at, poll.stall_after)
    return replace(tracker, record=replace(record, outcome=outcome, finished_at=poll.at), counted_to=poll.at)


def record_at(tracker: Tracker, now: datetime, stall_after: timedelta) -> UpgradeRecord:
    """The record, with the time held or stalled since the cluster last changed."""
    record = tracker.record
    if record.finished_at is not None:
        return record
    if tracker.held:
        return replace(record, held_seconds=record.held_seconds + _seconds(tracker.counted_to, now))
    stalled_since = max(tracker.counted_to, tracker.idle_since + stall_after)
    return replace(record, stalled_seconds=record.stalled_seconds + _seconds(stalled_since, now))


def with_missed_polls(tracker: Tracker, period: Period) -> Tracker:
    return replace(
        tracker, record=replace(tracker.record, missed_polls=(*tracker.record.missed_polls, period))
    )


def _seconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds()))


def _is_blind(report: ClusterReport) -> bool:
    return any(missing.unreadable for missing in report.missing)


def _still_aims_at(report: ClusterReport, version: str | None) -> bool:
    targets = [part.target_version for part in report.parts]
    targets += [report.distribution.target_version] if report.distribution else []
    return version is None or any(
        versions.compare(version, target) == 0 and not versions.specs_differ(version, target)
        for target in targets
    )


def _key(part: ControlPlaneReport | GroupReport) -> str:
    return f"{part.kind}/{part.name}" if isinstance(part, GroupReport) else _CONTROL_PLANE


def _done(steps: tuple[Step, ...]) -> int:
    return sum(step.machines_done for step in steps)


def _left(steps: tuple[Step, ...]) -> int:
    return sum(step.machines for step in steps) - _done(steps)


def _old_machines(report: ClusterReport) -> int:
    return sum(part.progress.off_target for part in report.parts)


def _unseen_upgrade(before: ClusterReport, report: ClusterReport) -> tuple[str | None, str | None] | None:
    """The ends of an upgrade that began and ended between two readings."""
    if before.upgrade.state not in _OUTCOMES or report.upgrade.state not in _OUTCOMES:
        return None
    if _is_blind(report):
        return None
    if before.distribution and report.distribution:
        ends = before.distribution.version, report.distribution.version
        return ends if versions.specs_differ(*ends) else None
    earlier = {_key(part): part for part in before.parts}
    for part in report.parts:
        was = earlier.get(_key(part))
        if (
            was is None
            or part.kind in (None, "Machine", "MachineSet")
            or not (was.segments and part.segments)
        ):
            continue
        if versions.specs_differ(was.spec_version, part.spec_version) and was.segments != part.segments:
            return was.spec_version, part.spec_version
    return None


def _open(
    before: ClusterReport | None, report: ClusterReport, poll: Poll, *, witnessed: bool
) -> Tracker | None:
    status = report.upgrade
    if status.state in WORKING_STATES:
        ends = status.from_version, status.to_version
        witnessed |= before is not None and not _is_blind(before)
        witnessed &= poll.follows_within(min(poll.fresh_for, poll.stall_after))
    elif before is not None and (unseen := _unseen_upgrade(before, report)):
        ends, witnessed = unseen, False
    else:
        return None

    started_at = last_progress_at = poll.at
    done_before = _done(status.steps)
    if not witnessed:
        earliest = poll.previous_at if before is not None and not _is_blind(before) else None
        started_at = min(poll.at, max(filter(None, (status.started_at, earliest)), default=poll.at))
        if status.state is not UpgradeState.HELD:
            last_progress_at = min(poll.at, max(started_at, status.last_progress_at or poll.at))
        done_before = max(0, done_before - _joined_since(report, started_at))
    missed = before is not None and poll.previous_at is not None and not poll.follows_within(poll.fresh_for)
    return Tracker(
        record=UpgradeRecord(
            namespace=report.namespace,
            name=report.name,
            uid=report.uid,
            distribution=report.distribution.name if report.distribution else None,
            from_version=ends[0],
            to_version=ends[1],
            started_at=started_at,
            start_witnessed=witnessed,
            missed_polls=(Period(poll.previous_at, poll.at),) if missed and poll.previous_at else (),
        ),
        steps=status.steps,
        expected={} if status.steps else {_key(part): part.progress.desired or 0 for part in report.parts},
        old_machines=_old_machines(report),
        manifests_applied=status.manifests_applied,
        done_before=done_before,
        last_progress_at=last_progress_at,
        idle_since=last_progress_at,
        counted_to=last_progress_at,
    )


def _joined_since(report: ClusterReport, start: datetime) -> int:
    planned = {step.version for step in report.upgrade.steps}
    return sum(
        machine.bucket is not Bucket.JOINING and machine.spec_version in planned
        for machine in report.machines
        if machine.created_at is not None and machine.created_at >= start
    )


def _shortfall(tracker: Tracker, part: ControlPlaneReport | GroupReport) -> int:
    """What an autoscaler has added since is no replacement, and what it has removed needs none."""
    progress = part.progress
    expected = tracker.expected.get(_key(part), 0)
    if progress.desired is not None:
        expected = min(expected, progress.desired)
    unseen = sum(segment.replicas or 0 for segment in part.segments) - len(part.machines)
    leaving = sum(machine.deleting and machine.bucket is not Bucket.JOINING for machine in part.machines)
    present = progress.at_target + progress.off_target + progress.unknown - leaving
    # A counter that lags behind the Machines must not stand in for one.
    return max(
        0, expected - present + (unseen if part.kind != "MachinePool" and not _is_managed(part) else 0)
    )


def _is_managed(part: ControlPlaneReport | GroupReport) -> bool:
    return isinstance(part, ControlPlaneReport) and part.managed


def _awaiting_replacements(tracker: Tracker, report: ClusterReport) -> UpgradeStatus | None:
    """The old Machines are gone, but an upgrade is not over until those that replace them have joined."""
    short = [(part, count) for part in report.parts if (count := _shortfall(tracker, part))]
    if not short or not report.machines:
        return None
    last = {step.part: step for step in tracker.steps}
    steps = []
    for step in tracker.steps:
        on_side = (
            count
            for part, count in short
            if (_key(part) == _CONTROL_PLANE) == (step.part is Side.CONTROL_PLANE)
        )
        left = min(step.machines, sum(on_side)) if step is last[step.part] else 0
        steps.append(
            replace(
                step, state=StepState.RUNNING if left else StepState.DONE, machines_done=step.machines - left
            )
        )
    waits = [
        _wait(
            WaitReason.NODE_NOT_JOINED,
            report,
            "Machine",
            machine.name,
            machine.problem or "It has no Node yet",
            machine.created_at,
        )
        for part, _ in short
        for machine in part.machines
        if machine.bucket is Bucket.JOINING
    ]
    if report.paused:
        waits.append(
            _wait(WaitReason.PAUSED, report, "Cluster", report.name, f"Cluster {report.name} is paused", None)
        )
    return replace(
        report.upgrade,
        state=UpgradeState.HELD if report.paused else UpgradeState.UPGRADING,
        steps=tuple(steps),
        waiting_on=most_telling_first(waits, held=report.paused),
    )


def _wait(
    reason: WaitReason, report: ClusterReport, kind: str, name: str, message: str, since: datetime | None
) -> Wait:
    line = kubectl_line(CAPI, kind, report.namespace, name)
    return Wait(reason=reason, object=ObjectRef(kind, name), message=message, since=since, kubectl=line)


def _merge_steps(known: tuple[Step, ...], seen: tuple[Step, ...]) -> tuple[Step, ...]:
    """A reading no longer shows the steps that every Machine has passed."""
    first = versions.lowest(step.version for step in seen)
    passed = (step for step in known if versions.is_older(step.version, first))
    return in_order(
        (*(replace(step, state=StepState.DONE, machines_done=step.machines) for step in passed), *seen)
    )


def _advance(tracker: Tracker, report: ClusterReport, status: UpgradeStatus, poll: Poll) -> Tracker:
    steps = _merge_steps(tracker.steps, status.steps)
    progressed = (
        _left(steps) < _left(tracker.steps)
        or _old_machines(report) < tracker.old_machines
        or (status.manifests_applied or 0) > (tracker.manifests_applied or 0)
    )
    record = record_at(tracker, poll.at, poll.stall_after)
    last_progress_at, idle_since = tracker.last_progress_at, tracker.idle_since
    if progressed:
        last_progress_at = idle_since = _time_of_progress(status, poll)
        if not poll.follows_within(poll.fresh_for):
            # It may have moved all through the polls that were missed.
            record = replace(record, stalled_seconds=tracker.record.stalled_seconds)
    elif tracker.held:
        idle_since += poll.at - tracker.counted_to

    working = (part for part in report.parts if part.activity is not Activity.IDLE)
    tracker = replace(
        tracker,
        steps=steps,
        expected=tracker.expected | {_key(part): _replacements_due(tracker, part) for part in working},
        old_machines=_old_machines(report),
        manifests_applied=max(status.manifests_applied or 0, tracker.manifests_applied or 0) or None,
        last_progress_at=last_progress_at,
        idle_since=idle_since,
        counted_to=poll.at,
        held=status.state is UpgradeState.HELD,
    )
    control_plane_steps = [step.state for step in steps if step.part is Side.CONTROL_PLANE]
    if set(control_plane_steps) == {StepState.DONE} and not _shortfall(tracker, report.control_plane):
        record = replace(record, control_plane_finished_at=record.control_plane_finished_at or poll.at)
    return replace(tracker, record=replace(record, percent=max(record.percent, percent_of(steps))))


def _replacements_due(tracker: Tracker, part: ControlPlaneReport | GroupReport) -> int:
    """A part's size when the upgrade first found work in it."""
    return tracker.expected.get(_key(part), part.progress.desired or 0)


def _time_of_progress(status: UpgradeStatus, poll: Poll) -> datetime:
    """Now, unless the last reading is so old that the objects' own timestamps tell better."""
    own = status.last_progress_at
    if own and poll.previous_at and own > poll.previous_at and not poll.follows_within(poll.stall_after):
        return min(own, poll.at)
    return poll.at


def _finish(tracker: Tracker, outcome: Outcome, poll: Poll) -> Tracker:
    finished = close(tracker, outcome, poll)
    record = replace(finished.record, percent=100)
    if not poll.follows_within(poll.fresh_for):
        record = replace(record, stalled_seconds=tracker.record.stalled_seconds)
    if not tracker.steps or any(step.part is Side.CONTROL_PLANE for step in tracker.steps):
        record = replace(record, control_plane_finished_at=record.control_plane_finished_at or poll.at)
    return replace(finished, record=record)


def _with_history(status: UpgradeStatus, tracker: Tracker, stall_after: timedelta) -> UpgradeStatus:
    record = tracker.record
    begun = status.state is UpgradeState.PENDING and _done(tracker.steps) > 0
    return replace(
        status,
        state=UpgradeState.UPGRADING if begun else status.state,
        from_version=record.from_version,
        to_version=record.to_version,
        percent=record.percent,
        steps=tracker.steps,
        started_at=record.started_at,
        last_progress_at=tracker.last_progress_at,
        stalls_at=None if tracker.held else tracker.idle_since + stall_after,
        estimate=None if tracker.held else _estimate(tracker),
    )


def _estimate(tracker: Tracker) -> Estimate | None:
    done, left = _done(tracker.steps) - tracker.done_before, _left(tracker.steps)
    active = _seconds(tracker.record.started_at, tracker.idle_since) - tracker.record.held_seconds
    if done < MACHINES_FOR_ESTIMATE or active <= 0 or not left:
        return None
    pace = max(1, active // done)
    # A year is past any use, and keeps the date in range.
    seconds_left = min(left * pace, 365 * 24 * 3600)
    return Estimate(
        finish_at=tracker.idle_since + timedelta(seconds=seconds_left),
        seconds_left=seconds_left,
        machines_done=done,
        machines_left=left,
        seconds_per_machine=pace,
        basis=f"{done} Machines took {max(1, round(active / 60))} min; {left} to go",
    )
