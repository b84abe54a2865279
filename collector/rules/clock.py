"""The time at which a cluster is judged, and the next time at which it must be judged again."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(slots=True)
class Clock:
    """Rules ask the clock about each deadline, and it keeps the earliest one ahead as `recheck_at`.

    `now` is later than `read_at` only when stored records are judged again with no new reading.
    """

    read_at: datetime
    now: datetime
    recheck_at: datetime | None = None

    def read_after(self, deadline: datetime) -> bool:
        """For what only a reading can prove, such as a stall: the objects may have changed since."""
        return self._has_reached(self.read_at, deadline)

    def is_past(self, deadline: datetime) -> bool:
        """For calendar facts, such as end of life, which need no reading."""
        return self._has_reached(self.now, deadline)

    def _has_reached(self, time: datetime, deadline: datetime) -> bool:
        if deadline > time:
            self.recheck_at = min(deadline, self.recheck_at or deadline)
        return deadline <= time
