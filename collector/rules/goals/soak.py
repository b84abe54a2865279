"""How long clusters have been seen healthy on a goal. Only observed time counts."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from collector.reports import Health, UpgradeState
from collector.rules.goals.goal import Goal
from collector.rules.goals.judge import ROLLOUT_POSITIONS, Ruling, Subject, judge
from collector.rules.goals.observed import ZERO, Readings
from collector.rules.goals.verdict import Position, Verdict

DEFAULT_TOLERANCE = timedelta(minutes=15)
K = TypeVar("K", bound=Hashable)


class Terms(NamedTuple):
    soak: timedelta
    # How long a cluster may be Degraded on end before its time starts again.
    tolerance: timedelta = DEFAULT_TOLERANCE


class Hitch(StrEnum):
    """Why time does not count."""

    OFF_GOAL = "OffGoal"
    UNAVAILABLE = "Unavailable"
    ROLLOUT = "Rollout"
    DEGRADED = "Degraded"
    UNCONFIRMED = "Unconfirmed"
    HEALTH_UNKNOWN = "HealthUnknown"
    CREATING = "Creating"
    DELETING = "Deleting"
    UNOBSERVED = "Unobserved"


_STARTS_AGAIN = (Hitch.OFF_GOAL, Hitch.UNAVAILABLE, Hitch.ROLLOUT)
_SKIPPED = (Hitch.CREATING, Hitch.DELETING)


class Condition(NamedTuple):
    on_goal: bool
    # None while the cluster is on the goal and healthy.
    hitch: Hitch | None


def condition_of(goal: Goal, subject: Subject) -> Condition:
    verdict = judge(goal, subject).verdict
    if verdict is Verdict.SKIPPED:
        return Condition(False, Hitch.DELETING if subject.state is UpgradeState.DELETING else Hitch.CREATING)
    if verdict is Verdict.NOT_DONE:
        return Condition(False, Hitch.OFF_GOAL)
    on_goal = verdict is Verdict.DONE
    return Condition(on_goal, health_hitch(subject) or (None if on_goal else Hitch.UNCONFIRMED))


def health_hitch(subject: Subject) -> Hitch | None:
    """What keeps a cluster from being healthy with no rollout open."""
    health = subject.facts.health
    if health is Health.UNAVAILABLE:
        return Hitch.UNAVAILABLE
    if subject.rollout or subject.facts.open_rollout:
        return Hitch.ROLLOUT
    return {Health.DEGRADED: Hitch.DEGRADED, Health.UNKNOWN: Hitch.HEALTH_UNKNOWN}.get(health)


def with_health(ruling: Ruling, subject: Subject) -> Ruling:
    """The ruling when a cluster must also be healthy, with no rollout open."""
    hitch = health_hitch(subject)
    if ruling.verdict is not Verdict.DONE or hitch is None:
        return ruling
    if hitch is Hitch.HEALTH_UNKNOWN:
        return Ruling(Verdict.UNKNOWN, "It meets the goal, but its health is unknown", Position.UNKNOWN)
    if hitch is Hitch.ROLLOUT:
        place = ROLLOUT_POSITIONS[subject.rollout] if subject.rollout else Position.MOVING
        return Ruling(Verdict.NOT_DONE, "It meets the goal, but its rollout has not finished", place)
    return Ruling(Verdict.NOT_DONE, f"It meets the goal, but is {hitch}", Position.UNHEALTHY)


class Stretch(NamedTuple):
    """Snapshots in a row that agree on a cluster's condition."""

    condition: Condition
    start: datetime
    # None while it lasts.
    end: datetime | None
    # The first and the last reading that showed it. None if no reading did.
    first_read: datetime | None
    last_read: datetime | None


class Past(NamedTuple):
    """A cluster's unbroken history, oldest first, as far back as it was loaded."""

    stretches: Sequence[Stretch]
    readings: Readings
    # Set if the history begins with the cluster's creation.
    created_at: datetime | None = None


class Soak(Struct, gc=False):
    """One cluster's soak at one time. Of a soak served long ago, the times are the latest possible."""

    # Since when it has met the goal, healthy or not.
    met_at: datetime | None = None
    # When it was first seen healthy on the goal, after whatever last started its time again.
    since: datetime | None = None
    served: timedelta = ZERO
    # Healthy on the goal as far as is known, but not between two readings that prove it.
    unobserved: timedelta = ZERO
    # When the soak ended, or else the earliest that it can. None until its time has begun.
    ends_at: datetime | None = None
    is_served: bool = False
    restarted_by: Hitch | None = None
    restarted_at: datetime | None = None
    # Why the clock is not running.
    stopped_by: Hitch | None = None
    # It was created on the goal at this time, and nothing has started its time again.
    created_at: datetime | None = None
    # It was created on the goal after the others met it.
    exempt: bool = False
    # The whole soak.
    wanted: timedelta = ZERO
    # The longest time between two readings of its source that still counts.
    stale_after: timedelta = ZERO

    @property
    def is_skipped(self) -> bool:
        return self.stopped_by in _SKIPPED

    @property
    def passes(self) -> bool:
        """As last read. The caller checks the age of that reading."""
        return (self.is_served or self.exempt) and self.stopped_by in (None, Hitch.UNOBSERVED)


class SoFar(NamedTuple):
    """A soak up to its source's last reading. It holds until the next reading, however late that comes."""

    soak: Soak
    read_at: datetime | None


def soak_so_far(past: Past, terms: Terms, at: datetime) -> SoFar:
    soak = Soak(created_at=past.created_at, wanted=terms.soak, stale_after=past.readings.fresh_for)
    degraded_at: datetime | None = None
    for stretch in past.stretches:
        if stretch.start > at:
            break
        on_goal, hitch = stretch.condition
        soak.stopped_by = hitch
        if on_goal or hitch is Hitch.OFF_GOAL:
            soak.met_at = (soak.met_at or stretch.start) if on_goal else None
        if hitch is None:
            degraded_at = None
            _serve(soak, stretch, past.readings, terms, at)
        elif hitch in _STARTS_AGAIN:
            _start_again(soak, hitch, stretch.start)
        elif hitch is Hitch.DEGRADED:
            degraded_at = degraded_at or stretch.start
            if stretch.last_read and min(stretch.last_read, at) - degraded_at > terms.tolerance:
                _start_again(soak, hitch, degraded_at)
    return SoFar(soak, past.readings.at_or_before(at))


def _start_again(soak: Soak, hitch: Hitch, at: datetime) -> None:
    # A new cluster may be unhealthy before it is first healthy, and is still new.
    if soak.since or hitch is Hitch.OFF_GOAL:
        soak.created_at = None
    if soak.since:
        soak.restarted_by, soak.restarted_at = hitch, at
    soak.since = soak.ends_at = None
    soak.served = soak.unobserved = ZERO
    soak.is_served = False


def _serve(soak: Soak, stretch: Stretch, readings: Readings, terms: Terms, at: datetime) -> None:
    soak.since = soak.since or stretch.start
    first, last = stretch.first_read, stretch.last_read
    if last and last > at:
        # A past view must not depend on the readings that came after it.
        last = readings.at_or_before(at)
    observed = readings.between(first, last) if first and last else ZERO
    if first and last and last > first:
        soak.unobserved += last - first - observed
    missing = terms.soak - soak.served
    soak.served += observed
    if not soak.is_served and observed >= missing:
        soak.is_served = True
        soak.ends_at = readings.when_observed(first, missing) if first and missing else stretch.start


def soaks_so_far(pasts: Mapping[K, Past], terms: Terms, at: datetime) -> dict[K, SoFar]:
    """Clusters that did not exist at that time are left out."""
    return {key: soak_so_far(past, terms, at) for key, past in pasts.items() if _exists(past, at)}


def soaks_at(so_far: Mapping[K, SoFar], at: datetime) -> dict[K, Soak]:
    """For the clusters that are judged together."""
    soaks = {key: _looking_ahead(soak, read_at, at) for key, (soak, read_at) in so_far.items()}
    _exempt_newcomers([soak for soak in soaks.values() if not soak.is_skipped])
    return soaks


def _looking_ahead(so_far: Soak, read_at: datetime | None, at: datetime) -> Soak:
    """A copy, since requests share what is known so far."""
    soak = replace(so_far)
    if soak.stopped_by is None and (read_at is None or at - read_at > soak.stale_after):
        soak.stopped_by = Hitch.UNOBSERVED
    if soak.since and not soak.is_served:
        counted_to = read_at if read_at and soak.stopped_by is None else at
        soak.ends_at = max(at, max(counted_to, soak.since) + soak.wanted - soak.served)
    return soak


def _exists(past: Past, at: datetime) -> bool:
    end = past.stretches[-1].end
    return past.stretches[0].start <= at and (end is None or at < end)


def _exempt_newcomers(soaks: list[Soak]) -> None:
    if not all(soak.met_at or soak.created_at for soak in soaks):
        return
    all_met_at = max((soak.met_at for soak in soaks if soak.met_at and not soak.created_at), default=None)
    created = sorted(((soak.created_at, soak) for soak in soaks if soak.created_at), key=lambda pair: pair[0])
    for created_at, soak in created:
        if all_met_at and created_at > all_met_at:
            soak.exempt = True
            soak.ends_at = soak.ends_at if soak.is_served else soak.since
        elif soak.met_at is None:
            return
        else:
            all_met_at = max(all_met_at or soak.met_at, soak.met_at)


def ends_at(soaks: Mapping[K, Soak]) -> datetime | None:
    """When the last soak ended or can end. None while the time of some cluster has not begun."""
    ends = [soak.ends_at for soak in soaks.values() if not soak.is_skipped]
    return max(filter(None, ends)) if ends and all(ends) else None
