"""YAML in which every scalar but null stays text, so that `1.30`, `no` and `0755` are what they look like.

Values are built straight from libyaml's events. PyYAML's own loaders hold a whole document as nodes first,
let the last of two equal keys win, and put no bound on what aliases stand for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import yaml

# The deepest CustomResourceDefinition of Cluster API has about 30 levels.
MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000
MAX_ALIASED_CHARACTERS = 32_000_000
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class YamlError(Exception):
    """Gives the cause and the line. It quotes nothing, since any line may hold a credential."""


class _Anchored(NamedTuple):
    """A value, and its size with every alias in it written out."""

    value: Any
    values: int
    characters: int
    levels: int


def load(text: str | bytes) -> Any:
    """The value of a file of one document, or None if it has none."""
    with YamlReader.of(text) as reader:
        values = [value for _ in reader.documents() if (value := reader.value()) is not None]
    if len(values) > 1:
        raise YamlError("it holds more than one document")
    return values[0] if values else None


class YamlReader:
    """Reads a value whole, or steps through its members so that a long list is never held at once."""

    def __init__(self, text: str | bytes) -> None:
        self._parser: Any = yaml.CBaseLoader(text)
        self._event: Any = None
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0
        self._aliased_values = 0
        self._aliased_characters = 0

    @classmethod
    @contextmanager
    def of(cls, text: str | bytes) -> Iterator["YamlReader"]:
        try:
            yield cls(text)
        except yaml.MarkedYAMLError as error:
            place = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
            # On a run of brackets, libyaml reads ahead as far as a limit of its own.
            if "nesting depth" in str(error.problem):
                raise YamlError(TOO_DEEP + place) from None
            problem = str(error.problem).replace("character that cannot start any token", "a tab, `, @ or %")
            raise YamlError(f"it is not valid YAML{place} ({problem})") from None
        except yaml.reader.ReaderError as error:
            raise YamlError(f"it is not plain text ({error.reason})") from None

    def documents(self) -> Iterator[None]:
        """Stops before each document, for the caller to read its value."""
        while (event := self._parser.get_event()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                yield

    def at_mapping(self) -> bool:
        return self._at(yaml.MappingStartEvent)

    def at_sequence(self) -> bool:
        return self._at(yaml.SequenceStartEvent)

    def keys(self) -> Iterator[str]:
        """Stops after each key of a mapping, for the caller to read its value."""
        self._parser.get_event()
        while type(event := self._parser.get_event()) is not yaml.MappingEndEvent:
            self._event = event
            if type(event) is not yaml.ScalarEvent:
                raise self.error("a key is not text")
            self._characters += len(event.value)
            yield event.value

    def elements(self) -> Iterator[None]:
        """Stops before each element of a sequence, for the caller to read it."""
        self._parser.get_event()
        while type(self._parser.peek_event()) is not yaml.SequenceEndEvent:
            yield
        self._parser.get_event()

    def value(self, depth: int = 0) -> Any:
        event = self._event = self._parser.peek_event()
        if type(event) is yaml.AliasEvent:
            return self._aliased_value(self._parser.get_event().anchor, depth)
        if event.anchor is None:
            return self._built(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        value = self._built(event, depth)
        self._anchors[event.anchor] = _Anchored(
            value, self._values - values, self._characters - characters, self._deepest - depth
        )
        self._deepest = max(deepest, self._deepest)
        return value

    def _built(self, event: Any, depth: int) -> Any:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            self._parser.get_event()
            self._characters += len(event.value)
            # YAML takes the start of a selector such as `!sandbox` for a tag, which would be lost.
            if event.tag and event.tag[0] == "!" != event.tag:
                return f"{event.tag} {event.value}".rstrip()
            return None if event.value in _NULLS and event.implicit[0] else event.value
        self._reach(depth + 1)
        if type(event) is yaml.SequenceStartEvent:
            return [self.value(depth + 1) for _ in self.elements()]
        return self._mapping(depth + 1)

    def _reach(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error(TOO_DEEP)
        self._deepest = max(depth, self._deepest)

    def error(self, cause: str) -> YamlError:
        return YamlError(f"{cause} at line {self._event.start_mark.line + 1}")

    def _at(self, type_: type[yaml.NodeEvent]) -> bool:
        """An anchored value has to be read whole, for its aliases."""
        event = self._parser.peek_event()
        return type(event) is type_ and event.anchor is None

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key in self.keys():
            if key in mapping:
                raise self.error("a key is given a second time")
            mapping[key] = self.value(depth)
        return self.merged(mapping)

    def merged(self, mapping: dict[str, Any]) -> dict[str, Any]:
        """With the entries that a `<<` key brings in."""
        if (bases := mapping.pop("<<", None)) is None:
            return mapping
        inherited: dict[str, Any] = {}
        for base in reversed(bases) if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise self.error("<< merges something that is not a mapping")
            inherited.update(base)
        return inherited | mapping

    def _aliased_value(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise self.error("an alias has no complete anchor before it")
        value, values, characters, levels = self._anchors[anchor]
        self._reach(depth + levels)
        self._values += values
        self._characters += characters
        self._aliased_values += values
        self._aliased_characters += characters
        if self._aliased_characters > MAX_ALIASED_CHARACTERS:
            raise self.error(f"its aliases stand for more than {MAX_ALIASED_CHARACTERS:,} characters")
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise self.error(f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values")
        return value
