"""The key `notifications`."""

import difflib
import re
from functools import partial
from pathlib import Path

from collector.config.plans import named_list, selection_fields
from collector.config.types import Route
from collector.config.values import Mistake, file_path, mapping, one_or_more, scalar
from collector.events import EventKind, EventType

MAX_ROUTES = 100
_KEYS = ("name", "urlFile", "urlEnv", "selector", "sources", "namespaces", "events")
_NOT_ABOUT_CLUSTERS = {
    EventType.PROVIDER_CHANGED: EventKind.SOURCE,
    EventType.SOURCE_FAILED: EventKind.SOURCE,
    EventType.SOURCE_RECOVERED: EventKind.SOURCE,
    EventType.RING_PASSED: EventKind.PLAN,
    EventType.PLAN_AT_RISK: EventKind.PLAN,
}


def parse(node: object, where: str, folder: Path) -> tuple[Route, ...]:
    return named_list(node, where, partial(_route, folder=folder), MAX_ROUTES)


def _route(node: object, where: str, folder: Path) -> Route:
    # First, since the other messages quote what they refuse.
    if _holds_url(node):
        raise Mistake(
            f"{where} holds a URL, which is a credential. Put it in a file or a variable, "
            "and name that with urlFile or urlEnv"
        )
    given = mapping(node, where, _KEYS)
    fields = selection_fields(given, where)
    if ("urlFile" in given) == ("urlEnv" in given):
        raise Mistake(f"{where} needs either urlFile or urlEnv")
    if "urlFile" in given:
        fields["url_file"] = str(folder / scalar(given["urlFile"], f"{where}.urlFile", file_path))
    else:
        fields["url_env"] = scalar(given["urlEnv"], f"{where}.urlEnv", _variable)
    if "events" not in given:
        return Route(**fields)
    route = Route(events=one_or_more(given["events"], f"{where}.events", _event_type), **fields)
    _check_events(route, f"{where}.events")
    return route


def _holds_url(node: object) -> bool:
    if isinstance(node, dict):
        return "url" in node or any(map(_holds_url, (*node, *node.values())))
    if isinstance(node, list):
        return any(isinstance(item, str) and "://" in item for item in node)
    return isinstance(node, str) and "://" in node


def _check_events(route: Route, where: str) -> None:
    if not route.events:
        raise Mistake(f"{where} is empty. List some, or leave it out for the usual ones")
    for event in route.events:
        kind = _NOT_ABOUT_CLUSTERS.get(event, EventKind.CLUSTER)
        if kind not in route.kinds:
            raise Mistake(
                f"{where} has {event}, which is about a {kind} and lies outside this route's selector, "
                "namespaces or sources. Give it a route without them"
            )


def _variable(text: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]{0,127}", text):
        raise ValueError("must be the name of an environment variable, such as SLACK_URL")
    return text


def _event_type(text: str) -> EventType:
    names = [each.value for each in EventType]
    if text not in names:
        close = difflib.get_close_matches(text[:40], names, n=1, cutoff=0.7)
        remedy = f"Write {close[0]}" if close else f"It takes {', '.join(names)}"
        raise ValueError(f"has the unknown type {text[:40]!r}. {remedy}")
    return EventType(text)
