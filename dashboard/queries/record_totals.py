"""Sums up a selection of upgrade or rollout records, from their columns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import median
from typing import Generic, TypeVar

import msgspec
from django.db.models import Count, QuerySet

from collector.models.history import ChangeRow
from collector.reports import ChangeRecord, Outcome, Report, UpgradeState, WaitReason
from collector.store.record_columns import Losses, losses_of
from dashboard.queries.answers import Page

T = TypeVar("T")
# The length of a change that was cut short says nothing of how long a change takes.
_RAN_TO_THE_END = (Outcome.COMPLETED, Outcome.COMPLETED_WITH_DRIFT, Outcome.UNCONFIRMED)
_decode_losses = msgspec.json.Decoder(Losses).decode


class TimeLost(Report, frozen=True, kw_only=True):
    # Null: no cause is known.
    cause: WaitReason | None
    records: int
    held_seconds: int
    stalled_seconds: int


class RecordTotals(Report, frozen=True, kw_only=True):
    outcomes: dict[Outcome, int]
    # Of those that ran to their end, how many had a witnessed start, and how many did not.
    timed: int
    untimed: int
    # Of the timed records. Null if there are none.
    median_seconds: int | None
    longest_seconds: int | None
    # The most costly cause first.
    time_lost: tuple[TimeLost, ...]


class Records(Page[T], Generic[T], frozen=True, kw_only=True):
    # Of the whole selection, not only of this page.
    totals: RecordTotals


def sum_up(finished: QuerySet[ChangeRow], still_open: Sequence[ChangeRecord]) -> RecordTotals:
    outcomes = dict.fromkeys(Outcome, 0) | {Outcome.IN_PROGRESS: len(still_open)}
    for outcome, count in finished.values_list("outcome").annotate(count=Count("*")):
        outcomes[Outcome(outcome)] += count
    timed = finished.filter(outcome__in=_RAN_TO_THE_END, start_witnessed=True)
    lengths = [seconds for seconds in timed.values_list("seconds", flat=True) if seconds is not None]
    stored = finished.exclude(losses="").values_list("losses", flat=True)
    return RecordTotals(
        outcomes=outcomes,
        timed=len(lengths),
        untimed=sum(outcomes[outcome] for outcome in _RAN_TO_THE_END) - len(lengths),
        median_seconds=round(median(lengths)) if lengths else None,
        longest_seconds=max(lengths, default=None),
        time_lost=_time_lost(chain(map(_decode_losses, stored), map(losses_of, still_open))),
    )


def _time_lost(of_each_record: Iterable[Losses]) -> tuple[TimeLost, ...]:
    records: Counter[WaitReason | None] = Counter()
    lost: dict[tuple[UpgradeState, WaitReason | None], float] = defaultdict(float)
    for losses in of_each_record:
        for cause in {cause for _, cause, _ in losses}:
            records[cause] += 1
        for state, cause, seconds in losses:
            lost[state, cause] += seconds
    totals = (
        TimeLost(
            cause=cause,
            records=count,
            held_seconds=int(lost[UpgradeState.HELD, cause]),
            stalled_seconds=int(lost[UpgradeState.STALLED, cause]),
        )
        for cause, count in records.items()
    )
    return tuple(sorted(totals, key=lambda t: (-t.held_seconds - t.stalled_seconds, t.cause or "")))
