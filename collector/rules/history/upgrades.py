"""Follows a cluster from reading to reading, and keeps the record of each of its upgrades."""

from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from collector.reports import (
    Activity,
    Bucket,
    ClusterReport,
    Outcome,
    Side,
    Step,
    StepState,
    UpgradeRecord,
    UpgradeState,
    UpgradeStatus,
)
from collector.rules import versions
from collector.rules.clock import Clock
from collector.rules.cluster.state import WORKING_STATES
from collector.rules.cluster.steps import percent_of
from collector.rules.history import timing
from collector.rules.history.estimate import estimate, machines_done, machines_left, merge_steps
from collector.rules.history.gaps import (
    aims_at,
    lacks_objects,
    may_hide_work,
    sees_as_much,
    target_of,
    unreadable_kinds,
)
from collector.rules.history.replacements import awaiting_replacements, key_of, nodes_due, shortfall
from collector.rules.history.stalls import with_deadlines
from collector.rules.history.timing import Poll, Timer, close

_OUTCOMES = {
    UpgradeState.UP_TO_DATE: Outcome.COMPLETED,
    UpgradeState.DRIFTED: Outcome.COMPLETED_WITH_DRIFT,
    UpgradeState.UNKNOWN: Outcome.UNCONFIRMED,
}
# From and to.
Ends = tuple[str | None, str | None]


class Tracker(Timer, frozen=True, kw_only=True):
    """An upgrade record, and what is needed to carry it on."""

    record: UpgradeRecord
    steps: tuple[Step, ...] = ()
    # How many Machines each part must have again before the upgrade is over.
    expected: dict[str, int] = {}
    has_machines: bool = False
    old_machines: int = 0
    manifests_applied: int | None = None
    # Machine-steps that were done before `startedAt`, and so say nothing about the pace.
    done_before: int = 0


class Tracked(NamedTuple):
    # Finished: nothing but its age is added later.
    report: ClusterReport
    open: Tracker | None
    closed: list[Tracker]


def track(
    tracker: Tracker | None, before: ClusterReport | None, report: ClusterReport, poll: Poll, clock: Clock
) -> Tracked:
    """`before` is the cluster's previous report, and `tracker` its open upgrade."""
    status = report.upgrade
    closed: list[Tracker] = []
    if tracker is None:
        tracker = _new_upgrade(before, report, poll)
    elif status.state is UpgradeState.DELETING:
        return Tracked(report, None, [close(tracker, Outcome.CLUSTER_DELETED, poll)])
    elif status.state not in WORKING_STATES and _is_unreadable(tracker, before, report):
        tracker = timing.while_unreadable(tracker, poll)
        return Tracked(replace(report, upgrade=replace(status, percent=tracker.record.percent)), tracker, [])
    else:
        tracker, poll = timing.readable_again(tracker, poll)
        tracker, closed = _follow_target(tracker, report, poll)

    if tracker is not None and status.state not in WORKING_STATES:
        if (awaiting := awaiting_replacements(tracker.expected, tracker.steps, report)) is None:
            return Tracked(report, None, [*closed, _finish(tracker, _OUTCOMES[status.state], poll)])
        status = awaiting
    if tracker is not None:
        tracker = _advance(tracker, report, status, poll)
        status = _with_history(status, report, tracker, poll)
    elif status.state in WORKING_STATES:
        status = _without_record(status, before, poll)
    status = with_deadlines(status, clock)
    tracker = tracker and timing.note_state(tracker, status.state, status.waiting_on, poll)
    return Tracked(replace(report, upgrade=status), tracker, closed)


def _new_upgrade(before: ClusterReport | None, report: ClusterReport, poll: Poll) -> Tracker | None:
    if report.upgrade.state in WORKING_STATES and not _is_false_start(report):
        follows = before is not None and sees_as_much(before, report)
        return _open(report, (_origin(before, report), report.upgrade.to_version), poll, follows=follows)
    # With no previous reading, `before` can differ only because the rules do.
    ends = _unseen_upgrade(before, report) if before and poll.previous_at else None
    return _open(report, ends, poll, follows=True) if ends else None


def _is_false_start(report: ClusterReport) -> bool:
    """The only work is a newer Machine with no Node: its spec was not read yet, or was set back."""
    start, end = report.upgrade.from_version, report.upgrade.to_version
    never_ran = start is None and any(
        machine.bucket is Bucket.JOINING and versions.specs_differ(machine.spec_version, part.target_version)
        for part in report.parts
        for machine in part.machines
    )
    return (never_ran or versions.is_older(end, start)) and not _old_machines(report)


def _without_record(status: UpgradeStatus, before: ClusterReport | None, poll: Poll) -> UpgradeStatus:
    """A false start opens no record, yet can stall. The previous report carries its clock."""
    if status.state is UpgradeState.HELD:
        return status
    was, seen = before.upgrade if before else None, None
    if (
        was
        and was.stalls_at
        and (was.from_version, was.to_version) == (status.from_version, status.to_version)
    ):
        seen = was.last_progress_at
    elif was:
        seen = poll.at if poll.follows_closely else poll.previous_at
    last = min(poll.at, max(filter(None, (seen, status.last_progress_at)), default=poll.at))
    return replace(status, last_progress_at=last, stalls_at=last + poll.stall_after)


def _is_unreadable(tracker: Tracker, before: ClusterReport | None, report: ClusterReport) -> bool:
    # A kind that has only just failed will most likely be back, and then confirm the outcome.
    known = before.missing if before else ()
    new_gap = any(entry.unreadable and entry.name is None and entry not in known for entry in report.missing)
    # As when `clusterctl move` has taken the Machines, or a dump leaves them out.
    machines_gone = tracker.has_machines and lacks_objects(report.missing) and not report.machines
    return (
        report.upgrade.state not in _OUTCOMES
        or new_gap
        or machines_gone
        or may_hide_work(report, tracker.record.to_version, tracker.expected)
    )


def _follow_target(
    tracker: Tracker, report: ClusterReport, poll: Poll
) -> tuple[Tracker | None, list[Tracker]]:
    """The upgrade that is open now, and the one that another target has superseded."""
    record, status = tracker.record, report.upgrade
    raised = versions.is_older(record.to_version, target_of(report))
    if aims_at(report, record.to_version) or (lacks_objects(report.missing) and not raised):
        return tracker, []
    ends = status.from_version, status.to_version
    if status.state not in WORKING_STATES:
        # Either it was called off, or the next one has begun and ended since the last reading.
        successor = (
            _open(report, (record.to_version, target_of(report)), poll, follows=True) if raised else None
        )
        return successor, [close(tracker, Outcome.SUPERSEDED, poll)]
    successor = None if _is_false_start(report) else _open(report, ends, poll, follows=True)
    return successor, [close(tracker, Outcome.SUPERSEDED, poll)]


def _old_machines(report: ClusterReport) -> int:
    return sum(part.progress.off_target for part in report.parts)


def _origin(before: ClusterReport | None, report: ClusterReport) -> str | None:
    """A chain may have left its first minors behind since the last reading."""
    start = report.upgrade.from_version
    was = before.control_plane.spec_version if before else None
    moved = versions.is_older(was, report.control_plane.spec_version)
    return was if moved and (start is None or versions.is_older(was, start)) else start


def _unseen_upgrade(before: ClusterReport, report: ClusterReport) -> Ends | None:
    """The ends of an upgrade that began and ended between two readings."""
    if before.upgrade.state not in _OUTCOMES or report.upgrade.state not in _OUTCOMES:
        return None
    if before.distribution and report.distribution:
        ends = before.distribution.version, report.distribution.version
        return ends if versions.specs_differ(*ends) else None
    return None if may_hide_work(report, None, ()) else _first_moved_spec(before, report)


def _first_moved_spec(before: ClusterReport, report: ClusterReport) -> Ends | None:
    # Where a group's own object is unread, its spec is only a guess from its Machines.
    unsure = {None, "Machine", "MachineSet"} | unreadable_kinds((*before.missing, *report.missing))
    earlier = {key_of(part): part for part in before.parts if part.kind not in unsure and part.segments}
    for part in report.parts:
        was = earlier.get(key_of(part))
        moved = was is not None and part.segments and was.segments != part.segments
        if was is not None and moved and versions.specs_differ(was.spec_version, part.spec_version):
            return was.spec_version, part.spec_version
    return None


def _open(report: ClusterReport, ends: Ends, poll: Poll, *, follows: bool) -> Tracker:
    """With `follows`, the previous reading showed that this upgrade had not begun."""
    status = report.upgrade
    witnessed = follows and poll.follows_closely and status.state in WORKING_STATES
    started_at = last_progress_at = poll.at
    done_before = machines_done(status.steps)
    if not witnessed:
        earliest = poll.previous_at if follows else None
        started_at = min(poll.at, max(filter(None, (status.started_at, earliest)), default=poll.at))
        if status.state is not UpgradeState.HELD:
            last_progress_at = min(poll.at, max(started_at, status.last_progress_at or poll.at))
        done_before = max(0, done_before - _joined_since(report, started_at))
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
            missed_polls=(poll.missed,) if follows and poll.missed else (),
        ),
        steps=status.steps,
        expected={} if status.steps else {key_of(part): nodes_due(part) for part in report.parts},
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


def _advance(tracker: Tracker, report: ClusterReport, status: UpgradeStatus, poll: Poll) -> Tracker:
    steps = merge_steps(tracker.steps, status.steps)
    held, progress_at = status.state is UpgradeState.HELD, None
    if _has_progressed(tracker, report, status, steps):
        progress_at = timing.time_of_progress(None if held else status.last_progress_at, poll)
    record = tracker.record
    working = (part for part in report.parts if part.activity is not Activity.IDLE)
    # A part's size when the upgrade first found work in it.
    expected = {key_of(part): nodes_due(part) for part in working} | tracker.expected
    control_plane_states = {step.state for step in steps if step.part is Side.CONTROL_PLANE}
    if control_plane_states == {StepState.DONE} and not shortfall(expected, report.control_plane):
        record = replace(record, control_plane_finished_at=record.control_plane_finished_at or poll.at)
    return replace(
        timing.advance(tracker, poll, progress_at, held=held),
        record=replace(record, percent=max(record.percent, percent_of(steps))),
        steps=steps,
        expected=expected,
        has_machines=tracker.has_machines or bool(report.machines),
        old_machines=_old_machines(report),
        manifests_applied=max(status.manifests_applied or 0, tracker.manifests_applied or 0) or None,
    )


def _has_progressed(
    tracker: Tracker, report: ClusterReport, status: UpgradeStatus, steps: tuple[Step, ...]
) -> bool:
    return (
        machines_left(steps) < machines_left(tracker.steps)
        or _old_machines(report) < tracker.old_machines
        or (status.manifests_applied or 0) > (tracker.manifests_applied or 0)
    )


def _finish(tracker: Tracker, outcome: Outcome, poll: Poll) -> Tracker:
    finished = close(tracker, outcome, poll)
    record = replace(finished.record, percent=100)
    if not tracker.steps or any(step.part is Side.CONTROL_PLANE for step in tracker.steps):
        record = replace(record, control_plane_finished_at=record.control_plane_finished_at or poll.at)
    return replace(finished, record=record)


def _with_history(
    status: UpgradeStatus, report: ClusterReport, tracker: Tracker, poll: Poll
) -> UpgradeStatus:
    record, steps = tracker.record, tracker.steps
    begun = any(step.machines_done or step.state is StepState.RUNNING for step in steps)
    active = tracker.active_seconds
    done = machines_done(steps) - tracker.done_before
    expected = None if tracker.held else estimate(done, machines_left(steps), active, tracker.idle_since)
    if expected and any(part.activity is Activity.HELD for part in report.parts):
        expected = replace(expected, basis=f"{expected.basis}, if the holds ahead are released in time")
    return replace(
        status,
        state=UpgradeState.UPGRADING if begun and status.state is UpgradeState.PENDING else status.state,
        from_version=record.from_version,
        to_version=record.to_version,
        percent=record.percent,
        steps=steps,
        started_at=record.started_at,
        last_progress_at=tracker.last_progress_at,
        stalls_at=tracker.stalls_at(poll),
        estimate=expected,
        cause=None,
    )
