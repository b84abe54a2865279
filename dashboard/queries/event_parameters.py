"""The query parameters of the feed of events."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Q

from collector.durations import parse_duration
from collector.events import EventKind, EventType
from collector.models import ClusterSnapshot
from collector.rules.parsing import read_last_moment
from collector.times import exact_stamp
from dashboard.queries import filters
from dashboard.queries.filters import Parameter, text_schema
from dashboard.queries.matching import any_of, event_search, is_class, one_of, uses_class
from dashboard.queries.parameters import (
    AT,
    CAUSE,
    CLASS,
    NAME,
    NAMESPACE,
    PROVIDER,
    SEARCH,
    SELECTOR,
    SUMMARY,
    VERSION,
    by_name,
    texts,
    whole_number,
)

MAX_ID = 2**63 - 1
_TIME_OR_AGE = {"anyOf": [AT.schema, {"type": "string", "format": "date"}, text_schema("^[0-9]{1,3}[smhd]$")]}
_OF_CLUSTER, _OF_CLASS = Q(kind=EventKind.CLUSTER), Q(kind=EventKind.CLUSTER_CLASS)


class Cursor(NamedTuple):
    """A place in the order of time. It needs no row, so it outlasts pruning."""

    at: datetime
    id: int

    def __str__(self) -> str:
        return f"{exact_stamp(self.at)}_{self.id}"


def _read_cursor(text: str) -> Cursor:
    time, _, number = text.rpartition("_")
    try:
        return Cursor(filters.read_time(time), min(abs(int(number)), MAX_ID))
    except ValueError:
        raise ValueError(f"“{text}” is no place in the feed. Take it from a `next` link.") from None


def _bound(
    name: str, meaning: str, read: Callable[[str], datetime]
) -> Parameter[datetime | timedelta | None]:
    def parse(text: str) -> datetime | timedelta:
        try:
            return parse_duration(text, bare_seconds=False) if text[-1] in "smhd" else read(text)
        except ValueError:
            raise ValueError(
                f"“{text}” is not a time like 2026-12-01T10:00:00Z or an age like 12h."
            ) from None

    help_text = f"{meaning}: RFC 3339, a date, or an age such as 12h, which counts back from `at` or now."
    return Parameter(name, help_text, None, parse, schema=_TIME_OR_AGE, label=name.capitalize())


SINCE = replace(_bound("since", "Events at this time or later", filters.read_time), not_after="until")
UNTIL = _bound("until", "Events at this time or earlier", read_last_moment)
TYPE = texts("type", "The type of event.", choices=EventType, label="Type")
AFTER = whole_number(
    "after", "Give the events with a higher id than this, in the order of their ids.", 0, MAX_ID
)
BEFORE = Parameter[Cursor | None](
    "before",
    "Where a list that is newest first goes on. Take it from `next`.",
    None,
    _read_cursor,
    schema=text_schema(r"^[0-9T:.-]+Z_[0-9]+$"),
)


def _as_for_clusters(parameter: Parameter[Any]) -> Callable[[Any], Q]:
    """An event has the columns of a snapshot. Without the kind, `env!=prod` would keep a source's events."""
    return lambda value: _OF_CLUSTER & parameter.where[ClusterSnapshot](value)


# The filters that an event has columns for. The other cluster filters are asked of the event's cluster.
OWN_CONDITIONS: dict[Parameter[Any], Callable[[Any], Q]] = {
    **{each: each.where[ClusterSnapshot] for each in (NAMESPACE, NAME)},
    SEARCH: event_search,
    **{each: _as_for_clusters(each) for each in (SELECTOR, PROVIDER, VERSION)},
    CLASS: lambda names: any_of(_OF_CLUSTER & uses_class(n) | _OF_CLASS & is_class(n) for n in names),
    CAUSE: one_of("reason"),
    TYPE: one_of("type"),
}

EVENTS = SUMMARY | by_name(TYPE, SINCE, UNTIL, AFTER, BEFORE)
