"""The record of upgrades."""

from django.http import HttpRequest, HttpResponse

from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.visit import Visit
from dashboard.queries.filters import PAGING, UPGRADES
from dashboard.queries.sources import missing_sources
from dashboard.queries.totals import facets
from dashboard.queries.upgrades import list_upgrades

_CONTROLS = ("q", "source", "namespace", "class", "provider", "version", "outcome", "selector")


def upgrades(request: HttpRequest) -> HttpResponse:
    visit = Visit(request, {**UPGRADES, **PAGING}, "upgrades")
    found = list_upgrades(visit.fleet, visit.filters)
    return visit.page(
        "upgrades.html",
        "Upgrades",
        bar=filter_bar(request, visit.form, _CONTROLS, facets(visit.fleet)),
        exports=visit.exports("upgrades"),
        doubts=missing_sources(visit.fleet, visit.filters),
        upgrades=found.items,
        pager=visit.pager(found.total),
    )
