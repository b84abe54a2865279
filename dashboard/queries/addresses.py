"""Names in paths. Source names hold `/`, which servers decode and proxies merge, so `~` stands for `%`."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from django.urls import register_converter

_EMPTY = "~"


class Address(NamedTuple):
    """Where a cluster or class is."""

    source: str
    namespace: str
    name: str

    def under(self, base: str, at: datetime | None = None) -> str:
        """Its URL below a list's. A past view leads to the same time, since the object may be gone now."""
        url = "/".join((base, *map(segment, self)))
        return f"{url}?at={at.isoformat().replace('+00:00', 'Z')}" if at else url


@lru_cache(maxsize=16384)
def segment(text: str) -> str:
    quoted = quote(text, safe=":@").replace("~", "%7E")
    if quoted in (".", ".."):
        quoted = quoted.replace(".", "%2E")
    return quoted.replace("%", "~") or _EMPTY


class NameConverter:
    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        text = "" if value == _EMPTY else unquote(value.replace("~", "%"))
        if "\x00" in text:
            raise ValueError("no name holds a null character")
        return text

    def to_url(self, value: str) -> str:
        return segment(value)


register_converter(NameConverter, "name")
ADDRESS_PATTERN = "<name:source>/<name:namespace>/<name:name>"
