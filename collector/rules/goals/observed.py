"""The time for which a source was observed: between two whole readings at most `staleAfter` apart."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime, timedelta

ZERO = timedelta()


class Readings:
    """Runs of whole readings, oldest first. Only the first and last time of a run are known."""

    def __init__(self, runs: Sequence[tuple[datetime, datetime]], fresh_for: timedelta) -> None:
        self.fresh_for = fresh_for
        self.firsts, self.lasts = [first for first, _ in runs], [last for _, last in runs]
        # The observed time up to the first, and up to the last, reading of each run.
        self._to_first: list[timedelta] = []
        self._to_last: list[timedelta] = []
        total = ZERO
        for index, (first, last) in enumerate(runs):
            gap = first - self.lasts[index - 1] if index else ZERO
            total += gap if gap <= fresh_for else ZERO
            self._to_first.append(total)
            total += last - first
            self._to_last.append(total)

    @property
    def latest(self) -> datetime | None:
        return self.lasts[-1] if self.lasts else None

    def at_or_before(self, time: datetime) -> datetime | None:
        """The time itself if a run covers it, or else the last reading before it."""
        index = bisect_right(self.firsts, time) - 1
        return min(time, self.lasts[index]) if index >= 0 else None

    def at_or_after(self, time: datetime) -> datetime | None:
        index = bisect_left(self.lasts, time)
        return max(time, self.firsts[index]) if index < len(self.lasts) else None

    def surely_before(self, time: datetime) -> datetime | None:
        """No later than the last reading before that time."""
        index = bisect_left(self.firsts, time) - 1
        if index < 0:
            return None
        last = self.lasts[index]
        return last if last < time else max(time - self.fresh_for, self.firsts[index])

    def surely_after(self, time: datetime) -> datetime | None:
        """No earlier than the first reading from that time on."""
        index = bisect_left(self.lasts, time)
        if index == len(self.lasts):
            return None
        first = self.firsts[index]
        return first if first >= time else min(time + self.fresh_for, self.lasts[index])

    def between(self, start: datetime, end: datetime) -> timedelta:
        first, last = self.at_or_after(start), self.at_or_before(end)
        return self._up_to(last) - self._up_to(first) if first and last and first < last else ZERO

    def when_observed(self, start: datetime, wanted: timedelta) -> datetime:
        """When that much time had been observed since `start`. The runs must hold that much."""
        total = self._up_to(self.at_or_after(start) or start) + wanted
        index = bisect_left(self._to_last, total)
        return self.firsts[index] + max(total - self._to_first[index], ZERO)

    def _up_to(self, covered: datetime) -> timedelta:
        index = bisect_right(self.firsts, covered) - 1
        return self._to_first[index] + (covered - self.firsts[index])
