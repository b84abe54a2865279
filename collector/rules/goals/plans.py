"""A plan as the configuration gives it: a goal, and the rings in which clusters are to reach it."""

import hashlib
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum

import msgspec

from collector.reports import Report
from collector.rules.goals.goal import Goal
from collector.rules.goals.soak import DEFAULT_TOLERANCE
from collector.rules.goals.verdict import Verdict


class Selection(Report, frozen=True, kw_only=True):
    """Which clusters. A field that is empty leaves none out."""

    selector: str = ""
    sources: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()


class Ring(Selection, frozen=True, kw_only=True):
    name: str
    soak: timedelta = timedelta()
    due: date | None = None


class Plan(Selection, frozen=True, kw_only=True):
    name: str
    goal: Goal
    due: date | None = None
    soak_tolerance: timedelta = DEFAULT_TOLERANCE
    # A cluster belongs to the first that matches it.
    rings: tuple[Ring, ...] = (Ring(name="all"),)
    # Every source in the configuration file. The database knows of an ingested one only from its first dump.
    listed_sources: tuple[str, ...] = ()

    @property
    def goal_digest(self) -> str:
        """Rings that have passed are stored under it. The order of a goal's values does not count."""
        texts = {key: sorted(values) for key, values in self.goal.query.items()}
        return hashlib.sha256(msgspec.json.encode(texts, order="sorted")).hexdigest()[:32]


class RingState(StrEnum):
    PASSED = "Passed"
    SOAKING = "Soaking"
    UNKNOWN = "Unknown"
    OPEN = "Open"
    WAITING = "Waiting"


def state_of(verdicts: Counter[Verdict], *, passed: bool, is_next: bool) -> RingState:
    """`verdicts` counts the ring's clusters. `is_next`: every earlier ring has passed."""
    if passed:
        return RingState.PASSED
    if verdicts[Verdict.NOT_DONE]:
        return RingState.OPEN if is_next else RingState.WAITING
    if verdicts[Verdict.UNKNOWN] or not verdicts[Verdict.DONE]:
        return RingState.UNKNOWN
    return RingState.SOAKING


def deadline(due: date) -> datetime:
    """A due date lasts to the end of its day, in UTC."""
    return datetime.combine(due, time.max, UTC)
