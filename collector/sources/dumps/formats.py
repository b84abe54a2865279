"""The values in a text of JSON or YAML.

The items of a List that name their own kind are given one by one, ahead of what is left of the List, so that
a large fleet is never held whole.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from collector.sources.dumps.window import Window
from collector.sources.yaml_text import MAX_DEPTH, TOO_DEEP, YamlReader

# YAML could read JSON too, but forty times slower, and not several values in a row.
_JSON_START = re.compile(r'\s*(?:\[\s*)?\{\s*["}]')
_UNDECIDED_START = re.compile(r"\s*+\[?\s*+\{?\s*+")
# The end of the window can cut a token, such as -Infinity or an escape, that starts this near to it.
_EDGE = 16
_SPACE = re.compile(r"[ \t\r\n]*")
# The separators that concatenated files leave between JSON values.
_JOINT = re.compile(r"(?:[\s\ufeff]+|---)*+")
# As in YAML, 1.30 is not 1.3.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=str)
# What kubectl prints when it fails. Much of it is valid YAML.
KUBECTL_ERROR = re.compile(
    r"^(?:error: |Error from server\b|Unable to connect to the server|The connection to the server "
    r"|E\d{4} \d\d:\d\d:)",
    re.MULTILINE,
)
# Text that stands for no lost object: a lone JSON scalar, or kubectl's word for an empty list.
_HARMLESS_TEXT = re.compile(r"[-+.\d]*|true|false|No resources found.*")


class FormatError(Exception):
    """Gives the cause. It quotes nothing, since any line may hold a credential."""


def is_blank(window: Window) -> bool:
    """Reads far enough to tell JSON from YAML."""
    while not window.ended and _UNDECIDED_START.fullmatch(window.text):
        window.slide(0)
    return not window.text or window.text.isspace()


def values_in(window: Window) -> Iterator[Any]:
    if not is_blank(window) and _JSON_START.match(window.text):
        return _JsonReader(window).values()
    return _yaml_values(window.rest())


class Items(list[Any]):
    """The items of a List that were not given one by one, with the number and the two ends of all of them."""

    def __init__(self) -> None:
        self.size = 0
        self.first: dict[str, Any] = {}
        self.last: dict[str, Any] = {}

    @classmethod
    def of(cls, items: Iterable[Any]) -> "Items":
        counted = cls()
        for item in items:
            counted.tally(item)
        return counted

    def tally(self, item: Any) -> None:
        self.size += 1
        if isinstance(item, dict):
            self.first, self.last = self.first or item, item


def _sift(items: Iterator[Any], rest: Items) -> Iterator[Any]:
    for item in items:
        rest.tally(item)
        if isinstance(item, dict) and item.get("kind") and item.get("apiVersion"):
            yield item
        else:
            rest.append(item)


def _yaml_values(text: str) -> Iterator[Any]:
    if KUBECTL_ERROR.search(text):
        raise FormatError("the command that made it failed")
    with YamlReader.of(text) as reader:
        for _ in reader.documents():
            yield from _yaml_mappings(reader) if reader.at_mapping() else [_unless_text(reader.value())]


def _unless_text(document: Any) -> Any:
    """A table, or a proxy's error page, is valid YAML: one long scalar."""
    if isinstance(document, str) and not _HARMLESS_TEXT.fullmatch(document):
        raise FormatError("it holds plain text in place of the objects that `-o json` or `-o yaml` gives")
    return document


def _yaml_mappings(reader: YamlReader) -> Iterator[Any]:
    """Output appended with `>>` has no `---`, so a repeat of the first key starts a new document."""
    mapping: dict[str, Any] = {}
    for key in reader.keys():  # noqa: SIM118
        if key in mapping:
            if key != next(iter(mapping)):
                raise reader.error("a key is given a second time")
            yield _whole(reader, mapping)
            mapping = {}
        if key == "items" and reader.at_sequence():
            mapping[key] = Items()
            yield from _sift((reader.value(2) for _ in reader.elements()), mapping[key])
        else:
            mapping[key] = reader.value(1)
    yield _whole(reader, mapping)


def _whole(reader: YamlReader, mapping: dict[str, Any]) -> dict[str, Any]:
    # YAML that stops half-way is still valid, but kubectl writes a List's kind after its items.
    if mapping.keys() in ({"apiVersion"}, {"apiVersion", "items"}):
        raise reader.error("it seems cut short: a List has no `kind: List` after its items, which end")
    return reader.merged(mapping)


class _JsonReader:
    """Steps through the outer List or array, and leaves each item to the standard library's parser.

    That parser works on a sliding window. ijson would stream by itself, but 3.6.0 crashed on a number of
    5,000 digits, accepted some truncated input, and was three times slower.
    """

    def __init__(self, window: Window) -> None:
        self._window = window
        self._at = 0

    def values(self) -> Iterator[Any]:
        try:
            while first := self._skip(_JOINT):
                if first == "[":
                    yield from ([self._value(1)] for _ in self._members("]"))
                else:
                    yield from self._object() if first == "{" else [self._value(0)]
        except json.JSONDecodeError as error:
            line, column = self._window.place(error.pos)
            if _is_cut_short(error):
                raise FormatError(f"it is cut short at line {line}") from None
            place = f"line {line}, column {column}"
            raise FormatError(f"it is not valid JSON at {place} ({error.msg.removesuffix(' at')})") from None
        except RecursionError:
            raise FormatError(TOO_DEEP) from None
        except ValueError:
            raise FormatError("it holds a number of thousands of digits") from None

    def _object(self) -> Iterator[Any]:
        fields: dict[str, Any] = {}
        for _ in self._members("}"):
            self._expect('"', step=0)
            key = self._value(1)
            self._expect(":")
            if key == "items" and self._skip() == "[":
                rest = fields[key] = Items()
                yield from _sift((self._value(2) for _ in self._members("]")), rest)
            else:
                fields[key] = self._value(1)
        yield fields

    def _members(self, closing: str) -> Iterator[None]:
        """Stops before each member of an object or array, for the caller to read it."""
        self._at += 1
        while self._skip() != closing:
            yield
            if self._skip() != closing:
                self._expect(",")
        self._at += 1

    def _value(self, depth: int) -> Any:
        self._skip()
        while (decoded := self._decoded()) is None:
            self._slide()
        start, (value, self._at) = self._at, decoded
        text = self._window.text
        brackets = text.count("{", start, self._at) + text.count("[", start, self._at)
        if depth + brackets > MAX_DEPTH and depth + _depth_of(value) > MAX_DEPTH:
            raise FormatError(TOO_DEEP)
        return value

    def _decoded(self) -> tuple[Any, int] | None:
        """The next value and its end, or None if the value may go on beyond the window."""
        try:
            value, end = _DECODER.raw_decode(self._window.text, self._at)
        except json.JSONDecodeError as error:
            if self._is_at_edge(error.pos) or (_is_cut_short(error) and not self._window.ended):
                return None
            raise
        return None if self._is_at_edge(end) else (value, end)

    def _is_at_edge(self, index: int) -> bool:
        return index + _EDGE > len(self._window.text) and not self._window.ended

    def _slide(self) -> None:
        self._window.slide(self._at)
        self._at = 0

    def _skip(self, pattern: re.Pattern[str] = _SPACE) -> str:
        """The next character that matters, or none at the end."""
        while True:
            if skipped := pattern.match(self._window.text, self._at):
                self._at = skipped.end()
            if not self._is_at_edge(self._at):
                return self._window.text[self._at : self._at + 1]
            self._slide()

    def _expect(self, character: str, step: int = 1) -> None:
        if self._skip() != character:
            raise json.JSONDecodeError(f"Expecting {character!r}", self._window.text, self._at)
        self._at += step


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    return error.pos == len(error.doc) or error.msg.startswith("Unterminated string")


def _depth_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [found for found in level if isinstance(found, dict | list)]:
        depth += 1
        level = [child for found in level for child in (found.values() if isinstance(found, dict) else found)]
    return depth
