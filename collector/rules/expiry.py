"""When support for each Kubernetes minor ends."""

import tomllib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files

from collector.rules.clock import Clock

END_OF_LIFE_NOTICE = timedelta(days=90)

_SCHEDULE = tomllib.loads(files(__package__).joinpath("end_of_life.toml").read_text(encoding="utf-8"))


def end_of_life_dates(overrides: Mapping[str, date]) -> dict[str, date]:
    """By minor, spelled `v1.33`."""
    return {
        f"v{minor.removeprefix('v')}": day for minor, day in (*_SCHEDULE["dates"].items(), *overrides.items())
    }


def end_of_life_codes(minors: Iterable[str], dates: Mapping[str, date], clock: Clock) -> dict[str, str]:
    """The finding of each minor that is past or near its last day. A minor with no known date has none."""
    codes = {}
    for minor in filter(dates.__contains__, minors):
        # Held to years in which date arithmetic cannot overflow.
        last_day = datetime.combine(min(max(dates[minor], date(1970, 1, 1)), date(9000, 1, 1)), time(), UTC)
        if clock.is_past(last_day - END_OF_LIFE_NOTICE):
            codes[minor] = "EndOfLife" if clock.is_past(last_day + timedelta(days=1)) else "EndOfLifeSoon"
    return codes
