"""The times of a record: its last progress, its holds and stalls, and the gaps in which nobody looked.

Time counts as held or stalled only between two readings that both show that state, and that are at most the
source's `staleAfter` apart.
"""

from datetime import datetime, timedelta
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from collector.reports import ChangeRecord, Delay, Outcome, Period, Report, UpgradeState, Wait

# Past this many delays a new cause starts no new delay, so that a flapping cause cannot fill a record.
_MOST_CAUSES = 100


class Poll(NamedTuple):
    at: datetime
    # When the source was read before. None on a first poll, and when stored records are judged again.
    previous_at: datetime | None
    stall_after: timedelta
    fresh_for: timedelta

    def follows_within(self, limit: timedelta) -> bool:
        return self.previous_at is not None and self.at - self.previous_at <= limit

    @property
    def follows_closely(self) -> bool:
        """Whether what changed since the last reading can be dated by this one."""
        return self.follows_within(min(self.fresh_for, self.stall_after))

    @property
    def missed(self) -> Period | None:
        if self.previous_at is None or self.follows_within(self.fresh_for):
            return None
        return Period(self.previous_at, self.at)


class Timer(Report, frozen=True, kw_only=True):
    """A record, and what is needed to carry its times on."""

    record: ChangeRecord
    last_progress_at: datetime
    # The last progress, moved forward by the time held since. The stall time counts from here.
    idle_since: datetime
    # The reading up to which `idle_since` and `paused_seconds` are counted.
    counted_to: datetime
    held: bool = False
    # All the time that may have been held, observed or not. It is no part of the pace.
    paused_seconds: int = 0
    # The hold or stall that lasts up to the last reading.
    delay: Delay | None = None
    # When the cluster was last readable. None while it is readable.
    unseen_since: datetime | None = None

    def stalls_at(self, poll: Poll) -> datetime | None:
        return None if self.held else self.idle_since + poll.stall_after

    @property
    def active_seconds(self) -> int:
        return seconds_between(self.record.started_at, self.idle_since) - self.paused_seconds


T = TypeVar("T", bound=Timer)
R = TypeVar("R", bound=ChangeRecord)


def seconds_between(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds()))


def advance(timer: T, poll: Poll, progress_at: datetime | None, *, held: bool) -> T:
    """`progress_at` is the time of the progress that this reading shows, if it shows any."""
    paused = poll.at - timer.counted_to if timer.held else timedelta()
    return replace(
        timer,
        last_progress_at=progress_at or timer.last_progress_at,
        idle_since=progress_at or timer.idle_since + paused,
        paused_seconds=timer.paused_seconds + round(paused.total_seconds()),
        counted_to=poll.at,
        held=held,
    )


def time_of_progress(own: datetime | None, poll: Poll) -> datetime:
    """Now, unless the last reading is so old that `own`, the objects' own timestamp, tells better."""
    if poll.follows_within(poll.stall_after) or not (own and poll.previous_at and own > poll.previous_at):
        return poll.at
    return min(own, poll.at)


def note_state(timer: T, state: str, waits: tuple[Wait, ...], poll: Poll) -> T:
    """Begins, carries on or ends a hold or stall, by the state that this reading shows."""
    delay = None
    if state in (UpgradeState.HELD, UpgradeState.STALLED):
        delay = Delay(state=UpgradeState(state), start=poll.at, end=poll.at)
        for wait in waits[:1]:
            delay = replace(delay, cause=wait.reason, object=wait.object, message=wait.message)
    was = timer.delay
    if was is None or delay is None or was.state != delay.state:
        return replace(_end_delay(timer, poll.previous_at or poll.at), delay=delay)
    same_cause = (was.cause, was.object) == (delay.cause, delay.object)
    if same_cause or len(timer.record.delays) >= _MOST_CAUSES:
        return timer
    return replace(_end_delay(timer, poll.at) if was.start < poll.at else timer, delay=delay)


def close(timer: T, outcome: Outcome, poll: Poll) -> T:
    timer = _end_delay(timer, poll.previous_at or poll.at)
    return replace(timer, record=replace(timer.record, outcome=outcome, finished_at=poll.at))


def with_missed_polls(timer: T, period: Period) -> T:
    # While the cluster is unreadable, one gap is recorded when it can be read again.
    if timer.unseen_since is not None:
        return timer
    # If the reading after the gap shows another state, `note_state` drops this delay.
    resumed = timer.delay and replace(timer.delay, start=period.end, end=period.end)
    record = record_at(timer, period.start)
    return replace(timer, record=replace(record, missed_polls=(*record.missed_polls, period)), delay=resumed)


def while_unreadable(timer: T, poll: Poll) -> T:
    return replace(timer, unseen_since=timer.unseen_since or poll.previous_at or poll.at)


def readable_again(timer: T, poll: Poll) -> tuple[T, Poll]:
    """For a cluster that was unreadable, the previous reading is the last one that could read it."""
    if timer.unseen_since is None:
        return timer, poll
    poll = poll._replace(previous_at=timer.unseen_since)
    timer = replace(timer, unseen_since=None)
    return with_missed_polls(timer, poll.missed) if poll.missed else timer, poll


def record_at(timer: Timer, read_at: datetime) -> ChangeRecord:
    """The record, with its open hold or stall counted up to that reading of its source."""
    end = min(read_at, timer.unseen_since or read_at)
    if timer.delay is None or end < timer.delay.start:
        return timer.record
    return with_delays(timer.record, (*timer.record.delays, replace(timer.delay, end=end)))


def with_delays(record: R, delays: tuple[Delay, ...]) -> R:
    """The totals move by the difference, since records of report format 1 have totals and no delays."""

    def gained(state: UpgradeState) -> int:
        return seconds_in(delays, state) - seconds_in(record.delays, state)

    return replace(
        record,
        delays=delays,
        held_seconds=record.held_seconds + gained(UpgradeState.HELD),
        stalled_seconds=record.stalled_seconds + gained(UpgradeState.STALLED),
    )


def seconds_in(delays: tuple[Delay, ...], state: UpgradeState) -> int:
    return int(sum((delay.end - delay.start).total_seconds() for delay in delays if delay.state is state))


def _end_delay(timer: T, read_at: datetime) -> T:
    return replace(timer, record=record_at(timer, read_at), delay=None)
