"""Decodes replies as they arrive, so that memory does not grow with the size of a list."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypedDict, TypeVar

import msgspec

from collector.sources.live.failures import RequestError, cut_short, not_kubernetes

T = TypeVar("T")

# etcd holds no object above 1.5 MB unless it is told to.
MAX_VALUE_BYTES = 32 * 1024 * 1024
READ_AHEAD = 256 * 1024
_TOKEN = re.compile(r"\S")
# The text up to "metadata" is the same in every item of a list, so it marks where an item starts.
_ITEM_HEAD = re.compile(r'\{.{0,300}?"metadata"')
_DECODER = json.JSONDecoder()


class ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    continue_token: str = msgspec.field(default="", name="continue")


class Event(msgspec.Struct):
    type: str
    object: dict[str, Any]


class _ObjectMeta(TypedDict, total=False):
    """All of Kubernetes' ObjectMeta but managedFields, which is half of a list and is never read."""

    name: Any
    generateName: Any
    namespace: Any
    selfLink: Any
    uid: Any
    resourceVersion: Any
    generation: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    deletionGracePeriodSeconds: Any
    labels: Any
    annotations: Any
    ownerReferences: Any
    finalizers: Any


class _UsualItem(msgspec.Struct, forbid_unknown_fields=True):
    """An item with any other field does not decode as this, so no field is lost."""

    metadata: _ObjectMeta
    apiVersion: Any = None
    kind: Any = None
    spec: Any = None
    status: Any = None


def document(body: Iterator[bytes], type_: type[T]) -> T:
    data = bytearray()
    for chunk in body:
        data += chunk
        _check_size(len(data))
    return _decode(data, type_)


def events(body: Iterator[bytes]) -> Iterator[Event]:
    rest = b""
    for chunk in body:
        *lines, rest = (rest + chunk).split(b"\n")
        _check_size(len(rest))
        yield from (_decode(line, Event) for line in lines if line.strip())
    if rest.strip():
        raise cut_short()


def read_list(body: Iterator[bytes], take: Callable[[dict[str, Any]], object]) -> ListMetadata:
    """Hands over each item, perhaps without its managedFields. The list is whole only if this returns."""
    text = _Text(body)
    fields: dict[str, Any] = {}
    for _ in text.members("{", "}"):
        name = str(text.value())
        text.expect(":")
        if name == "items" and text.peek() == "[":
            fields[name] = None
            for _ in text.members("[", "]"):
                for item in text.several_values() or [text.value()]:
                    if not isinstance(item, dict):
                        raise not_kubernetes()
                    take(item)
        else:
            fields[name] = text.value()
    if fields.get("items", "missing") is not None:
        raise not_kubernetes()
    try:
        return msgspec.convert(fields.get("metadata", {}), ListMetadata)
    except msgspec.ValidationError:
        raise not_kubernetes() from None


def _decode(data: bytes | bytearray, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=type_)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise (cut_short() if "truncated" in str(error) else not_kubernetes()) from None


def _as_mapping(item: _UsualItem) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(item).items() if value is not None}


def _check_size(size: int) -> None:
    if size > MAX_VALUE_BYTES:
        raise RequestError(
            f"the reply holds a value of more than {MAX_VALUE_BYTES >> 20} MB. Check the server's URL."
        )


class _Text:
    """A window on a JSON text."""

    def __init__(self, body: Iterator[bytes]) -> None:
        self._pieces = codecs.iterdecode(body, "utf-8", "replace")
        self._text = ""
        self._at = 0
        self._guessed = False

    def peek(self) -> str:
        while not (token := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            self._read_ahead()
        self._at = token.start()
        return token[0]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise not_kubernetes()
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member of an object or array, for the caller to read it."""
        self.expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self.expect(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, self._at = _DECODER.raw_decode(self._text, self._at)
            except ValueError:
                self._read_ahead()
            except RecursionError:
                raise RequestError("an object is nested too deeply to read. Find and correct it.") from None
            else:
                return value

    def several_values(self) -> list[Any]:
        """The next members of an array, at several times the speed of `value`; or none.

        Where the last whole one in the window ends is a guess, tried once. Only a right guess is valid JSON.
        """
        if not self._guessed and (head := _ITEM_HEAD.match(self._text, self._at)):
            self._guessed = True
            if (end := self._text.rfind(f",{head[0]}", self._at)) > 0:
                with suppress(msgspec.DecodeError, RecursionError):
                    items = msgspec.json.decode(f"[{self._text[self._at : end]}]", type=list[_UsualItem])
                    self._at = end
                    # What is left is part of one member, which `value` would decode in vain.
                    if len(self._text) - end < READ_AHEAD:
                        self._widen()
                    return list(map(_as_mapping, items))
        return []

    def _read_ahead(self) -> None:
        if not self._widen():
            raise cut_short()

    def _widen(self) -> bool:
        """False at the end of the body."""
        pieces = [self._text[self._at :]]
        _check_size(len(pieces[0]))
        wanted = max(READ_AHEAD, len(pieces[0]))
        for piece in self._pieces:
            pieces.append(piece)
            wanted -= len(piece)
            if wanted <= 0:
                break
        if len(pieces) == 1:
            return False
        self._text, self._at, self._guessed = "".join(pieces), 0, False
        return True
