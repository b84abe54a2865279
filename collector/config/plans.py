"""The key `plans`."""

import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from collector.config.types import Route
from collector.config.values import (
    Mistake,
    day,
    entries,
    flag,
    mapping,
    namespace_name,
    one_or_more,
    plain_text,
    scalar,
    source_name,
)
from collector.durations import parse_duration
from collector.rules.goals.goal import KEYS, Goal, GoalError, parse_goal
from collector.rules.goals.plans import Plan, Ring
from collector.rules.selectors import parse_selector

MAX_PLANS, MAX_RINGS = 50, 20
_SHARED = ("name", "selector", "sources", "namespaces", "due")
_PLAN = (*_SHARED, *KEYS, "soakTolerance", "rings")
_RING = (*_SHARED, "soak")

Named = TypeVar("Named", Plan, Ring, Route)


def parse(node: object, where: str, folder: Path) -> tuple[Plan, ...]:
    return named_list(node, where, _plan, MAX_PLANS)


def named_list(
    node: object, where: str, read: Callable[[object, str], Named], most: int
) -> tuple[Named, ...]:
    listed = entries(node, where)
    if len(listed) > most:
        raise Mistake(f"{where} has {len(listed)} entries, and takes at most {most}")
    found: list[Named] = []
    places: dict[str, str] = {}
    for entry, place in listed:
        found.append(read(entry, place))
        name = found[-1].name
        if places.setdefault(name, place) != place:
            raise Mistake(f"{place}.name is {name!r}, as is that of {places[name]}. Give each its own name")
    return tuple(found)


def _plan(node: object, where: str) -> Plan:
    given = mapping(node, where, _PLAN)
    fields = _shared_fields(given, where)
    if "soakTolerance" in given:
        fields["soak_tolerance"] = scalar(given["soakTolerance"], f"{where}.soakTolerance", _duration)
    if rings := named_list(given.get("rings", []), f"{where}.rings", _ring, MAX_RINGS):
        fields["rings"] = rings
    return Plan(goal=_goal(given, where), **fields)


def _ring(node: object, where: str) -> Ring:
    given = mapping(node, where, _RING)
    soak = scalar(given.get("soak", "0s"), f"{where}.soak", _duration)
    return Ring(soak=soak, **_shared_fields(given, where))


def _shared_fields(given: dict[str, Any], where: str) -> dict[str, Any]:
    fields = selection_fields(given, where)
    return fields | {"due": scalar(given["due"], f"{where}.due", day) if "due" in given else None}


def selection_fields(given: dict[str, Any], where: str) -> dict[str, Any]:
    """The name, and which clusters."""
    if "name" not in given:
        raise Mistake(f"{where}.name is missing")
    return {
        "name": scalar(given["name"], f"{where}.name", _name),
        "selector": scalar(given.get("selector", ""), f"{where}.selector", _selector),
        "sources": one_or_more(given.get("sources", []), f"{where}.sources", source_name),
        "namespaces": one_or_more(given.get("namespaces", []), f"{where}.namespaces", namespace_name),
    }


def _goal(given: dict[str, Any], where: str) -> Goal:
    texts = {key: one_or_more(given[key], f"{where}.{key}", plain_text) for key in KEYS if key in given}
    if "acceptUnconfirmed" in given:
        texts["acceptUnconfirmed"] = (
            str(scalar(given["acceptUnconfirmed"], f"{where}.acceptUnconfirmed", flag)),
        )
    try:
        return parse_goal(texts)
    except GoalError as error:
        if not texts.get(error.key):
            raise Mistake(
                f"{where} has no goal. Add version, toClass, runtime, osImage or createdAfter"
            ) from None
        raise Mistake(f"{where}.{error.key} is not valid. {str(error).rstrip('.')}") from None


def _name(text: str) -> str:
    # A name goes into addresses, metrics and commands.
    if not re.fullmatch("[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?", text):
        raise ValueError(
            f"must be up to 63 letters and digits, with `.`, `-` or `_` between them, not {text[:80]!r}"
        )
    return text


def _selector(text: str) -> str:
    if len(text) > 2000:
        raise ValueError("must be at most 2000 characters")
    try:
        return parse_selector(text).text
    except ValueError as error:
        raise ValueError(f"is not valid. {str(error).rstrip('.')}") from None


def _duration(text: str) -> timedelta:
    # A bare 2 could well mean days here.
    return parse_duration(text, bare_seconds=False)
