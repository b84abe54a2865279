"""Versions and times as people type them. Each function raises ValueError with a message for that person."""

import re
from datetime import UTC, date, datetime, timedelta

from collector.objects.version import Version, parse_version

# Any time beyond these has the same answer, and arithmetic on it could overflow.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


def read_version(text: str) -> Version:
    # A `+` that was not percent-encoded arrives as a space.
    if (version := parse_version(text.replace(" ", "+"))) is None:
        if dotless := re.fullmatch(r"[vV]?([1-9])[,_-]?([0-9]{2})", text):
            meant = Version(int(dotless[1]), int(dotless[2]), None, "", "").line
            raise ValueError(f"“{text}” is not a version. Did you mean {meant}?")
        raise ValueError(f"“{text}” is not a version. Write a minor such as v1.34, or a release: v1.34.1.")
    return version


def read_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
    except ValueError:
        raise ValueError(f"“{text}” is not a time. Write it like 2026-12-01T10:00:00Z.") from None
    return min(max(time if time.tzinfo else time.replace(tzinfo=UTC), _EARLIEST), _LATEST).astimezone(UTC)


def read_last_moment(text: str) -> datetime:
    """The inclusive end of a period. A bare date stands for the whole of that day."""
    time = read_time(text)
    try:
        date.fromisoformat(text)
    except ValueError:
        return time
    return time + timedelta(days=1, microseconds=-1)
