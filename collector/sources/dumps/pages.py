"""Tells whether a list that the API server gave in pages is there to its end."""

import base64
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from collector.objects.wire import whole_number
from collector.sources.dumps.formats import Items


class Page(NamedTuple):
    file: str
    # The items' apiVersion and kind, and the list's resourceVersion. All pages of a list share these.
    series: tuple[str, ...]
    size: int
    # The namespace and name of the first and last items.
    first: tuple[str, str]
    last: tuple[str, str]
    token: str
    remaining: int

    @property
    def continues(self) -> bool:
        return bool(self.token or self.remaining)


def page_of(listed: dict[str, Any], file: str) -> Page:
    items = listed["items"] if isinstance(listed["items"], Items) else Items.of(listed["items"])
    metadata = _metadata(listed)
    typed = items.first if items.first.get("kind") else listed
    token = str(metadata.get("continue") or "")
    return Page(
        file=file,
        series=(str(typed.get("apiVersion")), str(typed.get("kind")), str(metadata.get("resourceVersion"))),
        size=items.size,
        first=_place(items.first),
        last=_place(items.last),
        # Rancher's support bundles write an empty token as "null".
        token="" if token == "null" else token,
        remaining=whole_number(metadata.get("remainingItemCount")) or 0,
    )


def unfinished(pages: Sequence[Page]) -> list[Page]:
    """The pages whose next page is absent."""
    by_series = defaultdict(list)
    for page in pages:
        by_series[page.series].append(page)
    return [
        page
        for page in pages
        if page.continues and not any(_follows(page, other) for other in by_series[page.series])
    ]


def _follows(page: Page, other: Page) -> bool:
    if not other.size or other.first == page.first:
        return False
    if _lists_one_namespace(page.token) and other.first[0] != page.last[0]:
        return False
    if page.remaining:
        return page.remaining == other.size + other.remaining and bool(other.remaining) == other.continues
    # A list with a selector has no count, which leaves only the order of the server's keys.
    return "/".join(other.first) > "/".join(max(page.first, page.last, key="/".join))


def _lists_one_namespace(token: str) -> bool:
    """A token holds the key to go on from, which starts with a namespace only in a list of all namespaces."""
    try:
        return "/" not in json.loads(base64.urlsafe_b64decode(f"{token}=="))["start"].lstrip("/")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False


def _metadata(obj: dict[str, Any]) -> dict[str, Any]:
    return metadata if isinstance(metadata := obj.get("metadata"), dict) else {}


def _place(item: dict[str, Any]) -> tuple[str, str]:
    return str(_metadata(item).get("namespace")), str(_metadata(item).get("name"))
