"""Durations as people write them in options and in the configuration file."""

import re
from datetime import timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_PART = rf"({_NUMBER}) ?(ms|s|m|h|d) ?"
LONGEST = timedelta(days=3650)


def parse_duration(text: str, *, bare_seconds: bool = True) -> timedelta:
    """`90s`, `1h30m`, `2d`, or a number of seconds. The ValueError completes a sentence about the value."""
    text = text.strip()
    if bare_seconds and re.fullmatch(_NUMBER, text):
        text += "s"
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", text):
        raise ValueError(f"must be a duration such as 30s, 45m, 1h30m or 2d, not {text[:40]!r}")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"must be at most {LONGEST.days}d")
    return timedelta(seconds=seconds)


def parse_period(text: str, *, bare_seconds: bool = True) -> timedelta:
    """A duration of a second or more."""
    period = parse_duration(text, bare_seconds=bare_seconds)
    if period < timedelta(seconds=1):
        raise ValueError("must be at least 1s")
    return period


def duration_text(duration: timedelta) -> str:
    """In whole seconds, as `parse_duration` reads it: `1d12h`."""
    left, parts = int(duration.total_seconds()), []
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts) or "0s"
