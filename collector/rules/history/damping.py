"""Which changes of a cluster, class or source the feed is told of.

A subject has topics, such as its health or one finding, and each topic has a value. The feed is not told of
a flapping topic's every change, nor of a value that moved only because less could be read or a dump is old.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from collector.reports import Health, Report
from collector.rules.clock import Clock

# A topic flaps from this many changes in a row with less than STEADY_AFTER between them. The number is odd,
# so that what began well is left showing its trouble.
FLAPPING_CHANGES = 5
STEADY_AFTER = timedelta(minutes=30)
HEALTH = "health"
# The findings that come by the date alone.
_CALENDAR_TOPICS = ("EndOfLife", "EndOfLifeSoon", "CertificatesExpiring", "ClusterAPIEndOfLife")

# By topic. An absent topic has the value "".
Values = dict[str, str]


class Run(Report, frozen=True, kw_only=True):
    """Changes of one topic that followed each other closely."""

    changes: int = 0
    last_at: datetime
    # The values that the feed was given during the run, the latest last.
    told: tuple[str, ...] = ()
    # How far the upgrade or rollout had come. Holds with progress between them are no flapping.
    percent: int | None = None

    @property
    def flapping(self) -> bool:
        return self.changes >= FLAPPING_CHANGES


class LastSight(Report, frozen=True):
    """The values as the feed has them, while more kinds are unreadable than `unread`."""

    values: Values
    unread: frozenset[str]
    # By code, since when each finding among the values has stood.
    since: dict[str, datetime] = {}


class Ahead(Report, frozen=True):
    """The calendar topics as they were judged at `at`, while the newest dump is older than that."""

    values: Values
    at: datetime


class Memory(Report, frozen=True, kw_only=True):
    runs: dict[str, Run] = {}
    last_sight: LastSight | None = None
    ahead: Ahead | None = None
    # The worst state of a source's present outage.
    outage: str = ""


class Comparison(NamedTuple):
    before: Values
    after: Values
    memory: Memory


class Shift(NamedTuple):
    """A change to announce."""

    topic: str
    was: str
    now: str
    flapping: bool = False
    settled: bool = False


def _changes(before: Values, after: Values) -> Values:
    topics = sorted(before.keys() | after.keys())
    return {topic: after.get(topic, "") for topic in topics if before.get(topic, "") != after.get(topic, "")}


def afresh(compared: Comparison, topic: str) -> Comparison:
    """Forgets a topic's past, as when the upgrade whose holds it follows has ended."""
    before, after, memory = compared
    sight = memory.last_sight and replace(memory.last_sight, values=memory.last_sight.values | {topic: ""})
    runs = {name: run for name, run in memory.runs.items() if name != topic}
    return Comparison(before | {topic: ""}, after, replace(memory, runs=runs, last_sight=sight))


def without_backdating(compared: Comparison, judged_at: datetime | None, clock: Clock) -> Comparison:
    """`judged_at` is when `before` was judged, if that is later than this reading."""
    before, after, memory = compared
    ahead = memory.ahead
    if ahead is None and judged_at and not _changes(before, after).keys().isdisjoint(_CALENDAR_TOPICS):
        ahead = Ahead({topic: before.get(topic, "") for topic in _CALENDAR_TOPICS}, judged_at)
    if ahead is None:
        return compared
    if clock.is_past(ahead.at):
        return Comparison(before | ahead.values, after, replace(memory, ahead=None))
    return Comparison(before | ahead.values, after | ahead.values, replace(memory, ahead=ahead))


def within_sight(
    compared: Comparison, was_unread: frozenset[str], unread: frozenset[str], *, silent: bool
) -> Comparison:
    """Leaves out what differs only because other kinds were read. With `silent`, nothing else counts either.

    What really changed while a kind was unreadable is told once the kind can be read again.
    """
    before, after, memory = compared
    sight = memory.last_sight or (LastSight(before, was_unread) if unread - was_unread else None)
    if sight is None:
        return Comparison(after if silent or unread != was_unread else before, after, memory)
    if unread <= sight.unread:
        return Comparison(sight.values, after, replace(memory, last_sight=None))
    changes = _changes(before, after)
    if unread != was_unread:
        # Reading less never makes a cluster Unavailable.
        changes, silent = (
            {HEALTH: Health.UNAVAILABLE} if changes.get(HEALTH) == Health.UNAVAILABLE else {},
            False,
        )
    values = sight.values | changes
    memory = replace(memory, last_sight=replace(sight, values=values))
    return Comparison(values if silent else sight.values, values, memory)


def damp(
    compared: Comparison, clock: Clock, percents: dict[str, int] | None = None
) -> tuple[list[Shift], Memory]:
    """The clock is asked to come back when a flapping topic will have been steady for long enough."""
    before, after, memory = compared
    changes, runs, shifts = _changes(before, after), dict(memory.runs), []
    for topic, value in changes.items():
        run = _run_so_far(runs.get(topic), clock.now, (percents or {}).get(topic))
        was = run.told[-1] if run.flapping else before.get(topic, "")
        later = replace(run, changes=min(run.changes + 1, FLAPPING_CHANGES), last_at=clock.now)
        # A value that is new to the run is news even now, such as an outage of a cluster that flaps.
        if not run.flapping or value not in run.told:
            shifts.append(Shift(topic, was, value, flapping=later.flapping and not run.flapping))
            later = replace(later, told=(*run.told, value))
        runs[topic] = later
    for topic in _settled(runs, clock):
        shifts.append(Shift(topic, runs.pop(topic).told[-1], after.get(topic, ""), settled=True))
    return shifts, replace(memory, runs=runs)


def _run_so_far(run: Run | None, now: datetime, percent: int | None) -> Run:
    if run and abs(now - run.last_at) < STEADY_AFTER and (run.flapping or run.percent == percent):
        return run
    return Run(last_at=now, percent=percent)


def _settled(runs: dict[str, Run], clock: Clock) -> Iterable[str]:
    return [
        topic for topic, run in runs.items() if run.flapping and clock.read_after(run.last_at + STEADY_AFTER)
    ]
