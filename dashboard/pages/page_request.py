"""What every page does with a request: check the query string, open the fleet, and pick page or fragment."""

from collections.abc import Callable, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple, cast

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import patch_vary_headers
from django_htmx.middleware import HtmxDetails

from dashboard.api.routes import ROUTES
from dashboard.pages.filter_bar import FilterBar, filter_bar
from dashboard.pages.links import changed, given, with_query
from dashboard.pages.navigation import NAVIGATION
from dashboard.queries import whole_lists
from dashboard.queries.filters import FilterForm, Filters, Parameter, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.menus import Cells, menu_options
from dashboard.queries.parameters import SOURCE

PAGE_SIZE = 50
_ROUTES = {route.name: route for route in ROUTES}


class Pager(NamedTuple):
    first: int
    last: int
    total: int
    # How many rows the list has without its filters.
    whole: int
    previous: str | None
    next: str | None


class HtmxRequest(HttpRequest):
    """HtmxMiddleware runs first, so even a request that is refused or fails has `htmx`."""

    htmx: HtmxDetails


def is_refresh(request: HttpRequest) -> bool:
    htmx = cast(HtmxRequest, request).htmx
    return bool(htmx) and not htmx.boosted and not htmx.history_restore_request


def respond(
    request: HttpRequest, template: str, context: dict[str, object], status: int = HTTPStatus.OK
) -> HttpResponse:
    # A failure must not replace the last good page, so it is never marked as a fragment.
    fragment = is_refresh(request) and status < HTTPStatus.INTERNAL_SERVER_ERROR
    frame = {
        "shell": "layout/fragment.html" if fragment else "layout/document.html",
        "navigation": NAVIGATION,
        "demo": settings.DEMO,
        "at": None,
    }
    response = render(request, template, frame | context, status=status)
    patch_vary_headers(response, ("HX-Request",))
    if fragment:
        response["Capiscope-Fragment"] = "true"
    return response


class PageRequest:
    """A request for a page. A parameter that is unknown or not valid is left out, and the page says so."""

    def __init__(self, request: HttpRequest, parameters: Parameters, section: str, source: str = "") -> None:
        """`source` is given by a page about one cluster or class."""
        self.request, self.section, self.source = request, section, source
        self.form = FilterForm(parameters, request.GET, limit=PAGE_SIZE)
        self.filters = self.form.filters
        self.fleet = Fleet.of(request, self.filters)
        self.errors = {name: error for name, error in self.form.errors.items() if name in given(request)}
        # Links pick up tracking parameters, so an unknown name gets a notice and is no error.
        self.unknown = {name: hint for name, hint in self.form.unknown.items() if name in given(request)}

    def filter_bar(
        self,
        rows: QuerySet[Any] | None = None,
        more: Sequence[Cells] = (),
        **layout: Sequence[Parameter[Any]],
    ) -> FilterBar:
        """The menus offer the values of `rows`, by default the clusters, and of `more`."""
        if rows is None:
            rows = whole_lists.clusters(self.fleet, self.filters)
        menus = menu_options(self.fleet, self.form.parameters, rows, more)
        return filter_bar(self.request, self.form, menus, **layout)

    def exports(self, route_name: str, *path: str) -> dict[str, str]:
        """The same view as JSON and CSV."""
        route = _ROUTES[route_name]

        def url(name: str, parameters: Parameters) -> str:
            names = (parameters | self.form.labels).keys() - self.errors.keys()
            return with_query(reverse(name, args=path), given(self.request, names))

        csv = {"CSV": url(f"api:{route.name}-csv", route.filters)} if route.paged else {}
        return {"JSON": url(f"api:{route.name}", route.parameters), **csv}

    def pager(self, total: int, count_whole: Callable[[], int] | None = None) -> Pager:
        """`count_whole` counts the list without its filters. By default it is a list of clusters."""
        count_whole = count_whole or partial(whole_lists.count_clusters, self.fleet, self.filters)
        is_filtered = any(not parameter.is_goal for parameter in self.filters.given)
        offset, size = self.filters.offset, self.filters.limit or PAGE_SIZE
        # If the list has shrunk below this offset, Previous leads to its last page.
        back = max(min(offset - size, (total - 1) // size * size), 0)
        return Pager(
            offset + 1,
            min(offset + size, total),
            total,
            count_whole() if is_filtered else total,
            changed(self.request, offset=back) if offset else None,
            changed(self.request, offset=offset + size) if offset + size < total else None,
        )

    def render(
        self,
        template: str,
        title: str,
        *,
        bar: FilterBar | None = None,
        status: int = HTTPStatus.OK,
        **context: object,
    ) -> HttpResponse:
        beside_fields = {control.name for control in bar.controls if control.error} if bar else set()
        query = given(self.request)
        asked = Filters({SOURCE: (self.source,)}) if self.source else self.filters
        frame = {
            "title": title,
            "section": self.section,
            "timed": True,
            "limited": self.fleet.scope.is_limited,
            "live": self.fleet.at is None,
            "now": self.fleet.now,
            "at": self.fleet.at,
            "filters": self.filters,
            "bar": bar,
            # A template calls this only if it shows labels, so some pages need no database.
            "label_keys": lambda: self.fleet.settings.labels,
            "pruned": self.fleet.pruned_notice(asked),
            "kept": [
                (name, v) for name, values in query.items() if name not in ("at", "offset") for v in values
            ],
            "ignored": [
                (name, error, changed(self.request, **{name: None}))
                for name, error in (self.errors | self.unknown).items()
                if name not in beside_fields
            ],
        }
        if self.errors and status == HTTPStatus.OK:
            status = HTTPStatus.BAD_REQUEST
        return respond(self.request, template, frame | context, status)
