"""Why a gate is not done, in sentences that account for every cluster that is not."""

from collections import Counter
from collections.abc import Iterator

from collector.rules.goals.soak import Hitch, ends_at
from collector.rules.goals.verdict import Position, Verdict
from collector.times import stamp
from dashboard.queries.cohorts import Cohort, Cohorts

# Each is said of one cluster, and of several.
_BEHIND = ("has not got to {}", "have not got to {}")
_UNSETTLED = ("is not settled at {}", "are not settled at {}")
_UPGRADING = (
    "has got to {}, but has an upgrade still open",
    "have got to {}, but have an upgrade still open",
)
_UNHEALTHY = ("is unhealthy", "are unhealthy")
_SOAKING = ("is still soaking", "are still soaking")
_UNCONFIRMED = ("cannot be confirmed at {}", "cannot be confirmed at {}")
_ORDER = (_BEHIND, _UPGRADING, _UNSETTLED, _UNHEALTHY, _SOAKING, _UNCONFIRMED)


def share(count: int, counted: int) -> str:
    return f"{count} of {counted} cluster{'' if counted == 1 else 's'}"


def why_not_done(cohorts: Cohorts, counted: int) -> str:
    counts: Counter[tuple[str, str]] = Counter()
    for cohort in cohorts.all:
        if cohort.verdict in (Verdict.NOT_DONE, Verdict.UNKNOWN):
            counts[_phrase(cohort, healthy=cohorts.healthy)] += cohort.size
    sentences = (
        f"{share(count, counted)} {phrase[count != 1].format(cohorts.goal.title)}."
        for phrase in _ORDER
        if (count := counts[phrase])
    )
    return " ".join([*sentences, *_soak_outlook(cohorts)])


def _phrase(cohort: Cohort, *, healthy: bool) -> tuple[str, str]:
    if cohort.position in (Position.SOAKING, Position.UNHEALTHY):
        return _SOAKING if cohort.position is Position.SOAKING else _UNHEALTHY
    if Verdict.UNKNOWN in (cohort.verdict, cohort.but_for_upgrade):
        return _UNCONFIRMED
    if cohort.but_for_upgrade is Verdict.DONE and cohort.open_upgrade:
        return _UPGRADING
    return _UNSETTLED if healthy else _BEHIND


def _soak_outlook(cohorts: Cohorts) -> Iterator[str]:
    soaks = [cohorts.soaks[pk] for each in cohorts.where(Position.SOAKING) for _, pk in each.members]
    if any(soak.stopped_by is Hitch.UNOBSERVED for soak in soaks):
        yield "The clock is stopped where a source has not been wholly read within staleAfter."
    elif soaks and (end := ends_at(cohorts.soaks)):
        yield f"The soak ends at {stamp(end)} at the earliest."
