"""The record of upgrades."""

from django.http import HttpRequest, HttpResponse

from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.page_request import PageRequest
from dashboard.queries.filters import PAGING, UPGRADES
from dashboard.queries.sources import missing_sources
from dashboard.queries.totals import facets
from dashboard.queries.upgrades import list_upgrades

_CONTROLS = ("q", "source", "namespace", "class", "provider", "version", "outcome", "selector")


def upgrades(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**UPGRADES, **PAGING}, "upgrades")
    found = list_upgrades(page.fleet, page.filters)
    return page.render(
        "upgrades.html",
        "Upgrades",
        bar=filter_bar(request, page.form, _CONTROLS, facets(page.fleet)),
        exports=page.exports("upgrades"),
        doubts=missing_sources(page.fleet, page.filters),
        upgrades=found.items,
        pager=page.pager(found.total),
    )
