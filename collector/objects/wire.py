"""Typed access to wire JSON, in which any field may be missing, null or of the wrong type."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, TypeVar

T = TypeVar("T")

# Cluster API caps a condition's message at 32 KiB; a page has no use for more than this.
MAX_TEXT = 4000
MAX_COUNT = 2**31
# Most texts and times recur from object to object. Records share the recent ones, which halves their memory.
_SHARED_VALUES = 2048
# Go writes an unset time as the year 1, and date arithmetic needs room at both ends.
_PLAUSIBLE_YEARS = range(1971, 9000)
_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,30})(?:\.0+)?")
_HOLDS_NAME = re.compile(r"name|namespace|class|\w+(?:Name|Namespace)")
# As kubectl reads them.
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TYPE_NAMES = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


class WireError(Exception):
    """Names the field, and never quotes its value."""


@lru_cache(_SHARED_VALUES)
def clean(text: str) -> str:
    """PostgreSQL cannot store NUL, and nothing can store the half of a surrogate pair that JSON allows."""
    text = (text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT - 1]}…").replace("\x00", "")
    return text if text.isascii() else text.encode(errors="replace").decode()


def whole_number(value: object) -> int | None:
    """YAML is read as text, and some tools write 3 as 3.0."""
    if value is None or type(value) is int:
        return value
    found = isinstance(value, str | float) and _WHOLE_NUMBER.fullmatch(str(value))
    return int(found[1]) if found else None


def moment(text: object) -> datetime | None:
    return _moment(text) if isinstance(text, str) else None


@lru_cache(_SHARED_VALUES)
def _moment(text: str) -> datetime | None:
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return None
    if parsed.year not in _PLAUSIBLE_YEARS:
        return None
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


@cache
def _steps(path: str) -> tuple[str, ...]:
    return tuple(path.split("."))


class Fields:
    """A JSON object. Getters take dotted paths, and give the first one that holds a value."""

    __slots__ = ("data", "place")

    def __init__(self, data: dict[str, Any], place: str = "") -> None:
        self.data = data
        self.place = place

    def __bool__(self) -> bool:
        return bool(self.data)

    def raw(self, path: str) -> Any:
        value: Any = self.data
        for step in _steps(path):
            try:
                value = value.get(step)
            except AttributeError:
                raise WireError(f"{self.place}{path} lies in something that is not a mapping") from None
            if value is None:
                return None
            # Rancher's support bundles write "null" for an absent value, but null is also a valid name.
            if type(value) is str and (not value or (value == "null" and not _HOLDS_NAME.fullmatch(step))):
                return None
        return value

    def _first(self, expected: type[T], paths: tuple[str, ...]) -> T | None:
        for path in paths:
            if (value := self.raw(path)) is not None:
                return value if type(value) is expected else self._converted(expected, value, path)
        return None

    def _converted(self, expected: type[T], value: object, path: str) -> T:
        if type(converted := _as(expected, value)) is not expected:
            raise WireError(f"{self.place}{path} is not {_TYPE_NAMES[expected]}")
        return converted

    def text(self, *paths: str) -> str | None:
        for path in paths:
            if (value := self.raw(path)) is not None:
                return clean(value if type(value) is str else self._converted(str, value, path))
        return None

    def flag(self, *paths: str) -> bool | None:
        return self._first(bool, paths)

    def count(self, *paths: str) -> int | None:
        value = self._first(int, paths)
        if value is not None and not 0 <= value <= MAX_COUNT:
            raise WireError(f"{self.place}{paths[0]} is out of range")
        return value

    def time(self, *paths: str) -> datetime | None:
        return moment(self.text(*paths))

    def part(self, *paths: str) -> "Fields":
        return Fields(self._first(dict, paths) or {}, f"{self.place}{paths[0]}.")

    def items(self, path: str) -> list[Any]:
        return self._first(list, (path,)) or []

    def parts(self, path: str) -> Iterator["Fields"]:
        for index, item in enumerate(self.items(path)):
            if isinstance(item, dict):
                yield Fields(item, f"{self.place}{path}[{index}].")
            elif item is not None:
                raise WireError(f"{self.place}{path}[{index}] is not a mapping")

    def texts(self, path: str) -> tuple[str, ...]:
        return tuple(_scalar(item) for item in self.items(path))

    def labels(self, path: str) -> dict[str, str]:
        return dict(sorted((_scalar(key), _scalar(value)) for key, value in self.part(path).data.items()))


def _as(expected: type, value: object) -> object:
    if expected is int:
        return whole_number(value)
    if expected is bool and isinstance(value, str):
        return _FLAGS.get(value.lower())
    return str(value) if expected is str and type(value) is int else None


def _scalar(value: object) -> str:
    """Hand-written JSON leaves label values such as true and 1 unquoted."""
    if isinstance(value, str):
        return clean(value)
    return str(value).lower() if isinstance(value, int | float) else ""
