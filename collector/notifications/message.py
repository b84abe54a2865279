"""Events as one bounded message of plain text."""

import re
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urlencode

from django.conf import settings

from collector.addresses import segment
from collector.config.types import Route
from collector.events import EventKind
from collector.messages import one_line
from collector.models import Event
from collector.times import stamp

MOST_EVENTS = 10
LONGEST_BODY = 4000
LONGEST_TITLE = 150
LONGEST_TEXT = 300
LONGEST_QUERY = 300

# Discord and Mattermost render even plain text, and services share no escape. Look-alikes work on all.
_LOOK_ALIKES = {
    "@": "\N{FULLWIDTH COMMERCIAL AT}",
    "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
    ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
    "[": "\N{FULLWIDTH LEFT SQUARE BRACKET}",
    "]": "\N{FULLWIDTH RIGHT SQUARE BRACKET}",
    "*": "\N{ASTERISK OPERATOR}",
    "~": "\N{TILDE OPERATOR}",
    "|": "\N{DIVIDES}",
    "\\": "\N{SET MINUS}",
    "`": "'",
    "_": "\N{FULLWIDTH LOW LINE}",
    "&": "\N{FULLWIDTH AMPERSAND}",
    "//": "\N{DIVISION SLASH}\N{DIVISION SLASH}",
}
# An underscore inside a word, and an ampersand that begins no entity, mean nothing and stay.
_MARKUP = re.compile(r"[@<>\[\]*~|\\`]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<=:)//")


class Message(NamedTuple):
    title: str
    body: str


def compose(route: Route, oldest: list[Event], total: int, since: datetime, longest_body: int) -> Message:
    """Spells out as many of the oldest events as fit, and at least one.

    `total` counts all that are owed, and `since` is the earliest of their times: a dump can be of any age.
    """
    title = plain(_headline(oldest[0]), LONGEST_TITLE) if total == 1 else f"{total} changes in the fleet"
    # Some services count the title as part of the body.
    room = min(longest_body, LONGEST_BODY) - len(title) - 2
    entries = [_entry(event) for event in oldest]
    for shown in range(len(entries), 0, -1):
        rest = [f"and {total - shown} more: {_feed_link(route, since)}"] if total > shown else []
        body = "\n\n".join(entries[:shown] + rest)
        if len(body) <= room:
            break
    return Message(title, body)


def plain(text: str, longest: int = LONGEST_TEXT) -> str:
    """One line that no service takes for a mention, a link or markup."""
    line = one_line(text)
    line = line if len(line) <= longest else line[: longest - 1] + "…"
    return _MARKUP.sub(lambda found: _LOOK_ALIKES[found[0]], line)


def _headline(event: Event) -> str:
    subject = "/".join(filter(None, (event.namespace, event.name)))
    source = event.source.name if event.source else ""
    return f"{event.type}: {' on '.join(filter(None, (subject, source)))}"


def _entry(event: Event) -> str:
    # Each line begins with our own words, since the start of a line can make a heading, a list or a command.
    lines = [
        plain(_headline(event)),
        f"{event.at.astimezone(UTC):%Y-%m-%d %H:%M} UTC: {plain(event.message)}",
    ]
    if event.cause:
        lines.append(f"Cause: {plain(event.cause)}")
    return "\n".join([*lines, _link(_path(event))])


def _path(event: Event) -> str:
    if event.source is None:
        return f"/plans/{segment(event.name)}"
    if event.kind == EventKind.SOURCE:
        return "/sources"
    if event.subject_went:
        return f"/changes?{urlencode({'source': event.source.name, 'namespace': event.namespace})}"
    address = "/".join(map(segment, (event.source.name, event.namespace, event.name)))
    # `~40` is the same name in a path, and no mention.
    return f"/{'clusters' if event.kind == EventKind.CLUSTER else 'classes'}/{address.replace('@', '~40')}"


def _feed_link(route: Route, earliest: datetime) -> str:
    since = f"since={stamp(earliest.astimezone(UTC))}"
    filters = {"source": route.sources, "namespace": route.namespaces, "selector": route.selector or ()}
    query = urlencode(filters, doseq=True)
    return _link(f"/changes?{since}&{query}" if 0 < len(query) <= LONGEST_QUERY else f"/changes?{since}")


def _link(path: str) -> str:
    return f"{settings.PUBLIC_URL.geturl()}{path}" if settings.PUBLIC_URL else f"See {path}"
