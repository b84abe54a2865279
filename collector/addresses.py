"""A name as part of a path. Source names hold `/`, which servers decode, so `~` stands for `%`."""

from functools import lru_cache
from urllib.parse import quote

EMPTY = "~"


@lru_cache(maxsize=16384)
def segment(text: str) -> str:
    quoted = quote(text, safe=":@").replace("~", "%7E")
    if quoted in (".", ".."):
        quoted = quoted.replace(".", "%2E")
    return quoted.replace("%", "~") or EMPTY
