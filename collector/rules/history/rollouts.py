"""Follows a cluster from reading to reading, and keeps the record of each of its rollouts."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from collector.objects.records import ConfigPool
from collector.reports import (
    ClassRef,
    ClusterReport,
    Outcome,
    RolloutRecord,
    RolloutState,
    RolloutStatus,
)
from collector.rules.cluster import rollout
from collector.rules.cluster.facts import CONTROL_PLANE_KEY, ClusterFacts, Groups
from collector.rules.cluster.outdated import UNEXPLAINED, Differences, rolling_condition
from collector.rules.history import old_machines, timing
from collector.rules.history.estimate import estimate
from collector.rules.history.gaps import hides_everything, lacks_objects, sees_as_much
from collector.rules.history.old_machines import OldMachine
from collector.rules.history.replacements import key_of, nodes_due, replacement_waits, shortfall
from collector.rules.history.stalls import with_deadlines
from collector.rules.history.timing import Poll, Timer, close

# Controllers may put names in their messages, which must not fill a record.
_MOST_REASONS = 10


class RolloutTracker(Timer, frozen=True, kw_only=True):
    """A rollout record, and what is needed to carry it on."""

    record: RolloutRecord
    old: dict[str, OldMachine] = {}
    # By the key of each unfinished group: how many Machines it must have again, and the most that were new.
    expected: dict[str, int] = {}
    arrived: dict[str, int] = {}
    begun: bool = False
    # Machines that were replaced at no known time, and so say nothing about the pace.
    done_before: int = 0

    @property
    def replaced(self) -> int:
        return self.record.machines or 0


class TrackedRollout(NamedTuple):
    report: ClusterReport
    open: RolloutTracker | None
    closed: list[RolloutTracker]


class _Reading(NamedTuple):
    before: ClusterReport | None
    report: ClusterReport
    facts: ClusterFacts
    differences: dict[str, Differences]
    # The class that the cluster has just left.
    rebased_from: ClassRef | None


class _WorkLeft(NamedTuple):
    """By the keys of node groups."""

    # How many Machines each must have again, and how many of those it lacks.
    expected: dict[str, int]
    short: dict[str, int]
    # An upgrade has taken over its Machines.
    upgrading: set[str]
    # It says that it rolls, and no Machine says that it is outdated.
    unnamed: set[str]
    unfinished: set[str]


def track_rollout(
    tracker: RolloutTracker | None,
    before: ClusterReport | None,
    report: ClusterReport,
    facts: ClusterFacts,
    differences: dict[str, Differences],
    poll: Poll,
) -> TrackedRollout:
    """`before` is the cluster's previous report, and `tracker` its open rollout."""
    rebased_from = _former_class(before, report)
    if rebased_from and report.class_applied is False:
        report = replace(report, rebased_from=rebased_from)
    reading = _Reading(before, report, facts, differences, rebased_from)
    if facts.deleting:
        return TrackedRollout(
            report, None, [close(tracker, Outcome.CLUSTER_DELETED, poll)] if tracker else []
        )
    if tracker is None:
        tracker = _new_rollout(reading, poll)
        return _carry_on(tracker, reading, poll) if tracker else TrackedRollout(report, None, [])
    if _is_unreadable(tracker, facts):
        last = before.rollout if before else None
        status = last and replace(last, outdated=None, waiting_on=(), stalls_at=None, estimate=None)
        return TrackedRollout(replace(report, rollout=status), timing.while_unreadable(tracker, poll), [])
    tracker, poll = timing.readable_again(tracker, poll)
    return _carry_on(tracker, reading, poll)


def _former_class(before: ClusterReport | None, report: ClusterReport) -> ClassRef | None:
    former = (before.rebased_from or before.cluster_class) if before else None
    return former if report.cluster_class not in (None, former) else None


def _is_unreadable(tracker: RolloutTracker, facts: ClusterFacts) -> bool:
    # As when `clusterctl move` has taken the Machines, or a dump leaves them out.
    machines_gone = lacks_objects(facts.missing) and (
        not facts.machines
        or any(
            group.key in tracker.expected and group.unseen and not group.machines for group in facts.groups
        )
    )
    pools_gone = not facts.node_configs and any(machine.in_pool for machine in tracker.old.values())
    return facts.unreadable or hides_everything(facts.missing) or machines_gone or pools_gone


def _new_rollout(reading: _Reading, poll: Poll) -> RolloutTracker | None:
    before, report, facts, differences, _ = reading
    if facts.provisioning or facts.unreadable:
        return None
    if any(differences.values()):
        old = old_machines.outdated_machines(facts, differences)
        return None if old_machines.are_leftovers(old, before, differences) else _open(old, reading, poll)
    # With no previous reading, `before` can differ only because the rules do.
    if before is None or poll.previous_at is None or before.rollout or before.missing or report.missing:
        return None
    if not (old := old_machines.replaced_unseen(before, report)):
        return None
    tracker, groups = _open(old, reading, poll), {machine.group for machine in old.values()}
    return replace(
        tracker,
        record=replace(tracker.record, started_at=poll.previous_at, start_witnessed=False),
        expected={key_of(part): nodes_due(part) for part in before.parts if key_of(part) in groups},
    )


def _open(old: dict[str, OldMachine], reading: _Reading, poll: Poll) -> RolloutTracker:
    _, report, facts, differences, _ = reading
    groups = rollout.rolling_groups(facts, old, ())
    own_start = rollout.started_at(groups, differences)
    follows = _had_not_begun(old, own_start, reading, poll)
    witnessed = follows and poll.follows_closely
    start = progress = poll.at
    if not witnessed:
        earliest = poll.previous_at if follows else None
        start = min(poll.at, max(filter(None, (own_start, earliest)), default=poll.at))
        if not all(group.hold for group in groups):
            own = rollout.last_progress_at(facts, groups, differences)
            progress = min(poll.at, max(start, own or poll.at))
    done = _replaced_before(groups, reading, follows=follows)
    return RolloutTracker(
        record=RolloutRecord(
            namespace=report.namespace,
            name=report.name,
            uid=report.uid,
            reasons=(),
            machines=done,
            started_at=start,
            start_witnessed=witnessed,
            missed_polls=(poll.missed,) if follows and poll.missed else (),
        ),
        old=old,
        done_before=done if start == poll.at else 0,
        last_progress_at=progress,
        idle_since=progress,
        counted_to=progress,
    )


def _had_not_begun(
    old: dict[str, OldMachine], own_start: datetime | None, reading: _Reading, poll: Poll
) -> bool:
    """Whether the previous reading shows that. It must have been able to tell of these Machines."""
    if (before := reading.before) is None or not sees_as_much(before, reading.report):
        return False
    later = own_start is not None and poll.previous_at is not None and own_start >= poll.previous_at
    return later or any(m.outdated is not None for m in before.machines if m.name in old)


def _replaced_before(groups: Groups, reading: _Reading, *, follows: bool) -> int:
    """How many Machines were replaced or updated before the first reading that shows the rollout."""
    start, count = rollout.started_at(groups, reading.differences), 0
    earlier = {key_of(part): part.machines for part in reading.before.parts} if reading.before else {}
    for group in groups:
        others = [machine.record for machine in group.machines if not machine.work]
        if isinstance(group.record, ConfigPool):
            count += sum(reading.differences.get(machine.name) == () for machine in others)
        elif follows:
            count += len(
                {m.name for m in earlier.get(group.key, ())} - {m.name for m in group.machine_records}
            )
        elif start:
            made = sum(machine.created_at is not None and machine.created_at >= start for machine in others)
            count += min(made, max(0, group.size - sum(machine.work for machine in group.machines)))
    return count


def _carry_on(tracker: RolloutTracker, reading: _Reading, poll: Poll) -> TrackedRollout:
    _, report, facts, differences, _ = reading
    fates = old_machines.follow(tracker.old, facts, differences)
    outdated = old_machines.outdated_machines(facts, differences)
    old = outdated | fates.left
    left = _work_left(tracker, old, reading)
    moved = fates.replaced > 0 or any(
        now.moving > tracker.old[name].moving for name, now in fates.left.items()
    )
    record = replace(
        tracker.record,
        reasons=_reasons(tracker.record.reasons, reading),
        machines=tracker.replaced + fates.replaced,
    )
    if not fates.left and (fates.released or (left.upgrading and not old and not left.short)):
        return _supersede(replace(tracker, record=record), outdated, reading, poll)
    record, unfinished, short = _with_control_plane_date(record, left, poll), left.unfinished, left.short
    if not unfinished:
        finished = replace(tracker, record=replace(record, percent=100), old={})
        return TrackedRollout(report, None, [close(finished, Outcome.COMPLETED, poll)])
    expected = {key: size for key, size in left.expected.items() if key in unfinished}
    tracker = replace(tracker, record=record, old=old, expected=expected)
    groups = rollout.rolling_groups(facts, old, unfinished)
    tracker = _advance(tracker, groups, short, reading, poll, moved=moved)
    status = _status(tracker, groups, short, reading, poll)
    status = with_deadlines(replace(status, outdated=None) if left.unnamed else status, facts.clock)
    tracker = timing.note_state(tracker, status.state, status.waiting_on, poll)
    return TrackedRollout(replace(old_machines.with_outdated(report, old), rollout=status), tracker, [])


def _work_left(tracker: RolloutTracker, old: dict[str, OldMachine], reading: _Reading) -> _WorkLeft:
    groups, parts = reading.facts.groups, {key_of(part): part for part in reading.report.parts}
    upgrading = {group.key for group in groups if group.work} & tracker.expected.keys()
    with_old = {machine.group for machine in old.values()}
    still_there = parts.keys() - (upgrading - with_old)
    # A group's size when the rollout first found work in it. What is added later is no replacement.
    expected = {key: nodes_due(parts[key]) for key in with_old & parts.keys()}
    expected |= {key: size for key, size in tracker.expected.items() if key in still_there}
    short = {key: count for key in expected if (count := shortfall(expected, parts[key]))}
    unnamed = {g.key for g in groups[:1] if g.key in expected and rolling_condition(g)} - with_old
    return _WorkLeft(expected, short, upgrading, unnamed, with_old | short.keys() | unnamed)


def _with_control_plane_date(record: RolloutRecord, left: _WorkLeft, poll: Poll) -> RolloutRecord:
    if CONTROL_PLANE_KEY in left.unfinished:
        return replace(record, control_plane_finished_at=None)
    return (
        replace(record, control_plane_finished_at=poll.at) if CONTROL_PLANE_KEY in left.expected else record
    )


def _supersede(
    tracker: RolloutTracker, outdated: dict[str, OldMachine], reading: _Reading, poll: Poll
) -> TrackedRollout:
    """A change that is taken back half way makes its own new Machines outdated, which is another rollout."""
    closed = close(replace(tracker, old={}), Outcome.SUPERSEDED, poll)
    if all(machine.moving for machine in outdated.values()):
        return TrackedRollout(reading.report, None, [closed])
    successor = _open(outdated, reading, poll)
    successor = replace(successor, record=replace(successor.record, machines=0), done_before=0)
    following = _carry_on(successor, reading, poll)
    return following._replace(closed=[closed, *following.closed])


def _reasons(known: Iterable[str], reading: _Reading) -> tuple[str, ...]:
    found = [*known]
    if (former := reading.rebased_from) and (new := reading.report.cluster_class):
        same = former.namespace == new.namespace
        names = [ref.name if same else f"{ref.namespace}/{ref.name}" for ref in (former, new)]
        found.append(f"Rebased from class {names[0]} to {names[1]}")
    found += (each.reason for differences in reading.differences.values() for each in differences or ())
    particular = [reason for reason in dict.fromkeys(found) if reason != UNEXPLAINED]
    return tuple(particular[:_MOST_REASONS]) or (UNEXPLAINED,)


def _machines_done(tracker: RolloutTracker, short: dict[str, int]) -> int:
    """An old Machine is done with once it is gone and its replacement has a Node."""
    leaving = Counter(machine.group for machine in tracker.old.values() if machine.moving)
    lacking = sum(max(0, count - leaving[key]) for key, count in short.items())
    return max(0, tracker.replaced - lacking)


def _advance(
    tracker: RolloutTracker,
    groups: Groups,
    short: dict[str, int],
    reading: _Reading,
    poll: Poll,
    *,
    moved: bool,
) -> RolloutTracker:
    record, facts, arrived = tracker.record, reading.facts, dict(tracker.arrived)
    # A new Machine is no progress until it joins, or replacing a failing Machine for ever would never stall.
    for group in groups:
        joined = sum(machine.joined and not machine.work for machine in group.machines)
        joined = min(joined, tracker.expected.get(group.key, 0))
        moved |= joined > arrived.get(group.key, joined)
        arrived[group.key] = max(joined, arrived.get(group.key, 0))
    held, progress_at = bool(groups) and all(group.hold for group in groups), None
    if moved:
        own = None if held else rollout.last_progress_at(facts, groups, reading.differences)
        progress_at = timing.time_of_progress(own, poll)
    percent = min(99, 100 * _machines_done(tracker, short) // max(1, tracker.replaced + len(tracker.old)))
    return replace(
        timing.advance(tracker, poll, progress_at, held=held),
        record=replace(record, percent=max(record.percent, percent)),
        arrived=arrived,
        begun=tracker.begun or tracker.replaced > 0 or rollout.has_begun(facts, groups, record.started_at),
    )


def _status(
    tracker: RolloutTracker, groups: Groups, short: dict[str, int], reading: _Reading, poll: Poll
) -> RolloutStatus:
    record, report = tracker.record, reading.report
    working = tuple(group for group in groups if group.work or group.hold)
    waits = rollout.rollout_waits(reading.facts, working, reading.differences) if working else []
    for part in report.parts:
        if key_of(part) in {group.key for group in groups} - {group.key for group in working}:
            waits += replacement_waits(report, part, short.get(key_of(part), 1))
    done = _machines_done(tracker, short)
    left = tracker.replaced + len(tracker.old) - done
    pace = estimate(done - tracker.done_before, left, tracker.active_seconds, tracker.idle_since)
    state = RolloutState.ROLLING if tracker.begun else RolloutState.PENDING
    return RolloutStatus(
        state=RolloutState.HELD if tracker.held else state,
        reasons=record.reasons,
        outdated=len(tracker.old),
        percent=record.percent,
        waiting_on=tuple(waits),
        started_at=record.started_at,
        last_progress_at=tracker.last_progress_at,
        stalls_at=tracker.stalls_at(poll),
        estimate=None if any(group.hold for group in groups) else pace,
    )
