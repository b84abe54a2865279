"""The key `releaseFeed`."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from collector.config.values import file_path, scalar

# No message repeats the value, in case it holds a password.
_EXPECTED = "must be a URL such as https://endoflife.date/api/v1, or the path of a folder"


def parse(node: object, where: str, folder: Path) -> str:
    return scalar(node, where, lambda text: _url(text) if "://" in text else _folder(text, folder))


def _url(text: str) -> str:
    if any(mark in text for mark in "@?#"):
        raise ValueError("is stored and shown, so it takes no user, password or query. Use a folder instead")
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ValueError(_EXPECTED)
    return url.geturl().rstrip("/")


def _folder(text: str, start: Path) -> str:
    if not text or not text.isprintable():
        raise ValueError(_EXPECTED)
    path = Path(file_path(text))
    # `off`, or a URL without its https://, is a valid relative path.
    if not path.is_absolute() and not os.path.isdir(start / path):  # noqa: PTH112
        raise ValueError(f"{_EXPECTED}. There is no such folder beside this file")
    return str(start / path)
