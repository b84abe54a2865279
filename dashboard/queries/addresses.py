"""Names in paths. Source names hold `/`, which servers decode and proxies merge, so `~` stands for `%`."""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

from django.urls import register_converter

from collector.addresses import EMPTY, segment
from collector.times import exact_stamp

__all__ = ["ADDRESS_PATTERN", "Address", "segment"]


class Address(NamedTuple):
    """Where a cluster or class is."""

    source: str
    namespace: str
    name: str

    def under(self, base: str, at: datetime | None = None) -> str:
        """Its URL below a list's. A past view leads to the same time, since the object may be gone now."""
        url = "/".join((base, *map(segment, self)))
        return f"{url}?at={exact_stamp(at)}" if at else url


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
