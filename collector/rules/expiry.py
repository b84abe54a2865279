"""When support for each Kubernetes minor ends, and which patch is its latest."""

import tomllib
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from collector.objects.releases import KUBERNETES, PRODUCTS, Feed
from collector.rules.clock import Clock

END_OF_LIFE_NOTICE = timedelta(days=90)

_SCHEDULE = tomllib.loads(files(__package__).joinpath("end_of_life.toml").read_text(encoding="utf-8"))


class Support(NamedTuple):
    """What holds for one cluster. Each part is by minor, spelled `v1.33`."""

    last_days: dict[str, date]
    # Such as `EKS`, where the last day is a cloud's own.
    clouds: dict[str, str]
    latest_patches: dict[str, str]


def upstream_dates(feed: Feed) -> dict[str, date]:
    """The bundled dates come from the Kubernetes project itself, so the feed only adds later minors."""
    return _feed_dates(feed, KUBERNETES) | _by_minor(_SCHEDULE["dates"])


def support_of(configured: Mapping[str, date], feed: Feed, cloud_product: str | None) -> Support:
    own = _by_minor(configured)
    clouds, cloud_dates = {}, {}
    if cloud_product:
        cloud_dates = _feed_dates(feed, cloud_product)
        clouds = dict.fromkeys(cloud_dates.keys() - own.keys(), PRODUCTS[cloud_product])
    upstream = feed.get(KUBERNETES, {})
    patches = {minor: release.latest_patch for minor, release in upstream.items() if release.latest_patch}
    return Support(upstream_dates(feed) | cloud_dates | own, clouds, patches)


def _feed_dates(feed: Feed, product: str) -> dict[str, date]:
    return {minor: day for minor, release in feed.get(product, {}).items() if (day := release.end_of_life)}


def _by_minor(dates: Mapping[str, date]) -> dict[str, date]:
    return {f"v{minor.removeprefix('v')}": day for minor, day in dates.items()}


@lru_cache
def end_of_day(day: date) -> datetime:
    # Held to years in which date arithmetic cannot overflow.
    return datetime.combine(min(max(day, date(1970, 1, 1)), date(9000, 1, 1)), time(), UTC) + timedelta(
        days=1
    )


def start_of_notice(last_day: date) -> datetime:
    return end_of_day(last_day) - timedelta(days=1) - END_OF_LIFE_NOTICE


def end_of_life_codes(minors: Iterable[str], dates: Mapping[str, date], clock: Clock) -> dict[str, str]:
    """The finding of each minor that is past or near its last day. A minor with no known date has none."""
    codes = {}
    for minor in filter(dates.__contains__, minors):
        if clock.is_past(start_of_notice(dates[minor])):
            codes[minor] = "EndOfLife" if clock.is_past(end_of_day(dates[minor])) else "EndOfLifeSoon"
    return codes
