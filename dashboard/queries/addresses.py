"""Names in paths. Source names hold `/`, which servers decode and proxies merge, so `~` stands for `%`."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from django.urls import get_script_prefix, register_converter, reverse

from collector.addresses import EMPTY, segment
from collector.times import exact_stamp

__all__ = ["ADDRESS_PATTERN", "Address", "pages_of", "path_of", "segment"]


class Address(NamedTuple):
    """Where a cluster or class is."""

    source: str
    namespace: str
    name: str

    def under(self, base: str, at: datetime | None = None) -> str:
        """Its URL below a list's. A past view leads to the same time, since the object may be gone now."""
        url = "/".join((base, *map(segment, self)))
        return f"{url}?at={exact_stamp(at)}" if at else url


def pages_of(kind: str) -> str:
    """The base of the pages of each `cluster` or `class`."""
    return path_of(kind, "a", "b", "c").removesuffix("/a/b/c")


def path_of(page: str, *args: str) -> str:
    """As `reverse`, which takes too long to be asked for each row."""
    return _reversed(page, args, get_script_prefix())


@lru_cache
def _reversed(page: str, args: tuple[str, ...], _prefix: str) -> str:
    return reverse(page, args=args)


class NameConverter:
    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        text = "" if value == EMPTY else unquote(value.replace("~", "%"))
        if "\x00" in text:
            raise ValueError("no name holds a null character")
        return text

    def to_url(self, value: str) -> str:
        return segment(value)


register_converter(NameConverter, "name")
ADDRESS_PATTERN = "<name:source>/<name:namespace>/<name:name>"
