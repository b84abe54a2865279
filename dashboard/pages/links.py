"""URLs between pages. A view of the past leads to the same time."""

from collections.abc import Container, Mapping
from datetime import datetime
from typing import Protocol
from urllib.parse import urlencode

from django.http import HttpRequest
from django.utils.encoding import escape_uri_path

from dashboard.pages.wording import rfc3339
from dashboard.queries.addresses import Address, pages_of


class Addressed(Protocol):
    @property
    def source(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def name(self) -> str: ...


def with_query(path: str, query: Mapping[str, object]) -> str:
    """Leaves out what is empty. A list repeats its name."""
    filled = {name: rfc3339(v) if isinstance(v, datetime) else v for name, v in query.items() if v}
    return f"{path}?{urlencode(filled, doseq=True, safe=':/,')}" if filled else path


def detail_url(page: str, subject: Addressed, at: datetime | None) -> str:
    return Address(subject.source, subject.namespace, subject.name).under(pages_of(page), at)


def given(request: HttpRequest, names: Container[str] | None = None) -> dict[str, list[str]]:
    """The query string without its blanks, which a form sent without scripts is full of."""
    found = {name: [value for value in values if value.strip()] for name, values in request.GET.lists()}
    return {name: values for name, values in found.items() if values and (names is None or name in names)}


def changed(request: HttpRequest, **changes: object) -> str:
    """This view with some parameters changed, from its first page unless `offset` is one of them."""
    return with_query(escape_uri_path(request.path), {**given(request), "offset": None, **changes})
