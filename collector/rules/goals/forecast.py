"""When a plan's rings will pass, from the pace so far and the soaks to come, and which dates they miss."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from collector.reports import Report
from collector.rules.goals.plans import Plan, Ring, RingState, deadline

# One cluster's upgrade says nothing of how soon the next follows.
LEAST_MOVED = 2
_NO_TIME, _MINUTE, _HOUR, _DAY = timedelta(), timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
# A slow pace times a large fleet must still be a date.
_FURTHEST = 36500 * _DAY


class RingWork(NamedTuple):
    """Where a ring stands now."""

    ring: Ring
    state: RingState
    # Its clusters that do not meet the goal.
    left: int
    # While it is Soaking.
    soak_left: timedelta | None = None
    passed_at: datetime | None = None
    # A source that could hold its clusters is stale or partly read.
    unread: bool = False


class Count(NamedTuple):
    at: datetime
    done: int
    total: int


class RingForecast(Report, frozen=True, kw_only=True):
    name: str
    # When its last cluster meets the goal. Null if they all do.
    done_at: datetime | None
    passes_at: datetime


class Forecast(Report, frozen=True, kw_only=True):
    finishes_at: datetime
    # What it rests on, in a sentence.
    basis: str
    # Those that have not passed, in order.
    rings: tuple[RingForecast, ...]


class MissedDate(Report, frozen=True, kw_only=True):
    # Null: the date is the plan's own.
    ring: str | None
    due: date
    # Null if there is no forecast, or the ring has passed.
    expected_at: datetime | None
    # No pace would help: the date has gone by, or the soaks to come end after it.
    certain: bool
    message: str


class Outlook(NamedTuple):
    forecast: Forecast | None
    # Why there is no forecast. None if there is one, or every ring has passed.
    no_forecast: str | None
    missed: tuple[MissedDate, ...]


class _Pace(NamedTuple):
    moved: int
    working: timedelta
    soaking: timedelta


class _Ending(NamedTuple):
    """When a ring or a plan passed, or else when it can and when it is expected to."""

    passed_at: datetime | None
    earliest: datetime | None = None
    expected: datetime | None = None


def outlook(plan: Plan, rings: Sequence[RingWork], history: Sequence[Count], now: datetime) -> Outlook:
    """`rings` are in the plan's order. `history` counts their clusters, from the first upgrade until now."""
    to_come = [work for work in rings if work.state is not RingState.PASSED]
    pace = _pace(rings, history, now)
    lacking = _why_none(to_come, pace)
    forecast = _forecast(to_come, pace, now) if to_come and not lacking else None
    return Outlook(forecast, lacking, tuple(_missed_dates(plan, rings, forecast, now)))


def _pace(rings: Sequence[RingWork], history: Sequence[Count], now: datetime) -> _Pace:
    """Clusters that move out of order during a soak are left out along with its time."""
    if not history:
        return _Pace(0, _NO_TIME, _NO_TIME)
    soaks = _soaks_served(rings, history[0].at, now)
    moved = sum(
        _moved(before, after)
        for before, after in pairwise(history)
        if not any(start <= before.at and after.at <= end for start, end in soaks)
    )
    soaking = sum((end - start for start, end in soaks), _NO_TIME)
    return _Pace(moved, now - history[0].at - soaking, soaking)


def _moved(before: Count, after: Count) -> int:
    """A cluster that is created on the goal, or deleted short of it, has not moved."""
    more_done = after.done - before.done
    fewer_left = (before.total - before.done) - (after.total - after.done)
    return min(more_done, fewer_left, key=abs) if more_done * fewer_left > 0 else 0


def _soaks_served(
    rings: Sequence[RingWork], since: datetime, now: datetime
) -> list[tuple[datetime, datetime]]:
    """In order, and without overlap."""
    spans = [(work.passed_at - work.ring.soak, work.passed_at) for work in rings if work.passed_at]
    spans += [(now - (work.ring.soak - _soak_to_come(work)), now) for work in rings if not work.passed_at]
    served = []
    for start, end in sorted(spans):
        if end > max(start, since):
            served.append((max(start, since), end))
            since = end
    return served


def _soak_to_come(work: RingWork) -> timedelta:
    return work.ring.soak if work.soak_left is None else work.soak_left


def _why_none(to_come: Sequence[RingWork], pace: _Pace) -> str | None:
    for work in to_come:
        if work.unread:
            return f"A source of ring {work.ring.name} is not wholly read, so the work left is not known."
        if work.state is RingState.UNKNOWN:
            cause = "has clusters that cannot be confirmed" if work.left else "has no cluster to judge"
            return f"Ring {work.ring.name} {cause}, and cannot pass as it stands."
    if any(work.left for work in to_come) and (pace.moved < LEAST_MOVED or pace.working <= _NO_TIME):
        return f"There is no pace until {LEAST_MOVED} clusters have been seen to reach the goal."
    return None


def _forecast(to_come: Sequence[RingWork], pace: _Pace, now: datetime) -> Forecast:
    rings = _schedule(to_come, pace.working / max(pace.moved, 1), now)
    return Forecast(
        finishes_at=max(ring.passes_at for ring in rings), basis=_basis(to_come, pace), rings=rings
    )


def _schedule(to_come: Sequence[RingWork], per_cluster: timedelta, now: datetime) -> tuple[RingForecast, ...]:
    """A ring opens when those before it have passed. A soak that has begun goes on meanwhile."""
    rings, opens = [], _NO_TIME
    for work in to_come:
        done = min(opens + per_cluster * work.left, _FURTHEST) if work.left else _NO_TIME
        passes = min(done + _soak_to_come(work), _FURTHEST)
        done_at = now + done if work.left else None
        rings.append(RingForecast(name=work.ring.name, done_at=done_at, passes_at=now + passes))
        opens = max(opens, passes)
    return tuple(rings)


def _basis(to_come: Sequence[RingWork], pace: _Pace) -> str:
    if not (left := sum(work.left for work in to_come)):
        longest = max(map(_soak_to_come, to_come))
        return f"Every cluster meets the goal, and {_about(longest)} of soak remains, if all stay healthy."
    soak = sum(map(_soak_to_come, to_come), _NO_TIME)
    served = f", not counting {_about(pace.soaking)} of soak" if pace.soaking else ""
    to_serve = f", with {_about(soak)} of soak to come" if soak else ""
    return (
        f"{pace.moved:,} clusters reached the goal in {_about(pace.working)}{served}; at that pace the "
        f"remaining {left:,} will take {_about(pace.working / pace.moved * left)}{to_serve}."
    )


def _missed_dates(
    plan: Plan, rings: Sequence[RingWork], forecast: Forecast | None, now: datetime
) -> Iterator[MissedDate]:
    to_come = [work for work in rings if work.state is not RingState.PASSED]
    earliest = {ring.name: ring.passes_at for ring in _schedule(to_come, _NO_TIME, now)}
    expected = {ring.name: ring.passes_at for ring in forecast.rings} if forecast else {}
    for work in rings:
        name = work.ring.name
        ending = _Ending(work.passed_at, earliest.get(name), expected.get(name))
        if work.ring.due and (missed := _missed(name, work.ring.due, ending, now)):
            yield missed
    ending = _Ending(
        None if to_come else max((work.passed_at for work in rings if work.passed_at), default=None),
        max(earliest.values(), default=None),
        max(expected.values(), default=None),
    )
    if plan.due and (missed := _missed(None, plan.due, ending, now)):
        yield missed


def _missed(ring: str | None, due: date, ending: _Ending, now: datetime) -> MissedDate | None:
    limit, certain = deadline(due), True
    if ending.passed_at and ending.passed_at > limit:
        verb, cause = "missed", f"it passed on {_day(ending.passed_at)}"
    elif ending.earliest is None:
        return None
    elif now > limit:
        verb, cause = "has missed", "it has not passed yet"
    elif ending.earliest > limit:
        verb, cause = "will miss", f"the soaks to come alone last until {_day(ending.earliest)}"
    elif ending.expected and ending.expected > limit:
        verb, cause = "will miss", f"at the pace so far it passes on {_day(ending.expected)}"
        certain = False
    else:
        return None
    message = f"{f'Ring {ring}' if ring else 'The plan'} {verb} its due date of {_day(due)}: {cause}."
    return MissedDate(ring=ring, due=due, expected_at=ending.expected, certain=certain, message=message)


def _day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def _about(length: timedelta) -> str:
    for unit, name in ((_DAY, "days"), (_HOUR, "hours"), (_MINUTE, "minutes")):
        if length >= 2 * unit:
            return f"{length / unit:,.1f}".removesuffix(".0") + f" {name}"
    return "under 2 minutes"
