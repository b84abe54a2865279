"""Times in UTC as RFC 3339 text."""

from datetime import datetime


def stamp(time: datetime) -> str:
    """To the second, for people to read."""
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def exact_stamp(time: datetime) -> str:
    """With any fraction of a second, for a URL that must lead to the same moment."""
    return time.isoformat().replace("+00:00", "Z")
