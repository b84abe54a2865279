"""What the parser of every key is made of. `where` is a node's place in the file, such as `sources[0].name`.

A node is a dict, a list or a string: YAML's own guesses at numbers, dates and booleans are turned off.
"""

import difflib
import re
from collections.abc import Callable, Collection
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

MAX_NAME_LENGTH = 253
_CURLY_QUOTES = tuple("\u201c\u201d\u201e\u2018\u2019\u00ab")
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class ConfigError(Exception):
    """The message names the cause and the remedy."""


class Mistake(Exception):
    """A mistake in the file. `load` adds the file's name and raises it as a ConfigError."""


def mapping(node: object, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """A key with no value counts as absent."""
    if not isinstance(node, dict):
        raise Mistake(f"{where} must hold `key: value` lines")
    for key in node:
        if known is not None and key not in known:
            close = difflib.get_close_matches(key, known, n=1, cutoff=0.7)
            remedy = f"Write {close[0]}" if close else f"It takes {', '.join(known)}"
            raise Mistake(f"{where} has the unknown key {key[:40]!r}. {remedy}")
    return {key: value for key, value in node.items() if value is not None}


def entries(node: object, where: str) -> list[tuple[object, str]]:
    """Each entry of a list, with its place."""
    if not isinstance(node, list):
        raise Mistake(f"{where} must be a list. Start each entry with `- `")
    return [(entry, f"{where}[{index}]") for index, entry in enumerate(node)]


def one_or_more(node: object, where: str, parse: Callable[[str], T]) -> tuple[T, ...]:
    """A single value or a list of them, without repeats."""
    items = node if isinstance(node, list) else [node]
    return tuple(dict.fromkeys(scalar(item, where, parse) for item in items))


def scalar(node: object, where: str, parse: Callable[[str], T]) -> T:
    """`parse` raises a ValueError that completes a sentence about the value."""
    if not isinstance(node, str):
        raise Mistake(f"{where} must be a single value")
    try:
        return parse(node.strip())
    except ValueError as error:
        raise Mistake(f"{where} {error}") from None


def flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"must be true or false, not {text[:40]!r}")
    return _FLAGS[text.lower()]


def plain_text(text: str) -> str:
    """Free text has no syntax to trip over what a word processor or a web page puts into it."""
    if hidden := next((character for character in text if not character.isprintable()), None):
        raise ValueError(f"has the invisible character U+{ord(hidden):04X}. Type it again")
    if text.startswith(_CURLY_QUOTES):
        raise ValueError("is in curly quotes, which YAML keeps as part of the value. Use straight quotes")
    return text


def file_path(text: str) -> str:
    # Not quoted: a whole kubeconfig does get pasted where its path belongs.
    if not text or not text.isprintable():
        raise ValueError("must be the path of a file")
    try:
        return str(Path(text).expanduser())
    except RuntimeError:
        raise ValueError("begins with the home folder of an unknown user") from None


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"must be a date such as 2027-03-31, not {text[:40]!r}") from None


def source_name(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > MAX_NAME_LENGTH or text in (".", ".."):
        raise ValueError(f"must be a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return text


def namespace_name(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError(f"must be the name of one namespace, such as team-a, not {text[:80]!r}")
    return text
