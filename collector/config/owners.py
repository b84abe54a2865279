"""The keys `labels` and `links`."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from collector.config.values import Mistake, entries, mapping, one_or_more, plain_text, scalar
from collector.owners import ADDRESS_PLACEHOLDERS, LABEL_PLACEHOLDER, PLACEHOLDER, metric_label
from collector.reports import Link
from collector.rules.selectors import is_label_key

MAX_LABELS, MAX_LINKS, MAX_NAME_LENGTH = 8, 20, 60
# No message repeats a URL, in case it holds a password.
_EXPECTED = "must be an http or https URL such as https://argo.example.com/applications/{name}"


def parse_labels(node: object, where: str, folder: Path) -> tuple[str, ...]:
    keys = one_or_more(node, where, _label_key)
    if len(keys) > MAX_LABELS:
        raise Mistake(f"{where} may list at most {MAX_LABELS} keys, since each is a column")
    taken: dict[str, str] = {}
    for key in keys:
        name = metric_label(key)
        if taken.setdefault(name, key) != key:
            raise Mistake(f"{where} has {taken[name]} and {key}, which are both {name} in metrics. Keep one")
    return keys


def parse_links(node: object, where: str, folder: Path) -> tuple[Link, ...]:
    listed = entries(node, where)
    if len(listed) > MAX_LINKS:
        raise Mistake(f"{where} may list at most {MAX_LINKS} links")
    return tuple(_link(*entry) for entry in listed)


def _label_key(text: str) -> str:
    if not is_label_key(text):
        raise ValueError(f"must list label keys, as in [team, app.kubernetes.io/part-of], not {text[:80]!r}")
    return text


def _link(node: object, where: str) -> Link:
    keys = mapping(node, where, ("name", "url"))
    if absent := [key for key in ("name", "url") if key not in keys]:
        raise Mistake(f"{where} needs a {absent[0]}")
    return Link(scalar(keys["name"], f"{where}.name", _name), scalar(keys["url"], f"{where}.url", _url))


def _name(text: str) -> str:
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        raise ValueError(f"must be 1 to {MAX_NAME_LENGTH} printable characters")
    return plain_text(text)


def _url(text: str) -> str:
    _check_host(text)
    if "${" in text:
        raise ValueError("has a $ before a placeholder. Write {name}, not ${name}, or %24 for a real $")
    for name in PLACEHOLDER.findall(text):
        is_label = name.startswith(LABEL_PLACEHOLDER) and is_label_key(name.removeprefix(LABEL_PLACEHOLDER))
        if not is_label and name not in ADDRESS_PLACEHOLDERS:
            raise ValueError(
                f"has the unknown placeholder {{{name[:40]}}}. There are {{source}}, {{namespace}}, {{name}} "
                "and {labels.KEY}. Write other braces as %7B and %7D"
            )
    if re.search("[{}]", PLACEHOLDER.sub("", text)):
        raise ValueError("has a brace that is part of no placeholder. Write it as %7B or %7D")
    return text


def _check_host(text: str) -> None:
    """Whoever can label a cluster must not be able to choose the site that a link leads to."""
    try:
        url = urlsplit(text)
        if "{" not in url.netloc and not (url.hostname and url.port != 0):
            raise ValueError
    except ValueError:
        raise ValueError(_EXPECTED) from None
    if url.scheme not in ("http", "https") or not text.isprintable() or re.search(r"[ \\]", text):
        raise ValueError(_EXPECTED)
    if "{" in url.netloc:
        raise ValueError("has a placeholder in its host or port. Placeholders may only follow the host's /")
    if "@" in url.netloc:
        raise ValueError("is stored and shown, so it takes no user or password")
