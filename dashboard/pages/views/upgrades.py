"""The record of upgrades."""

from django.http import HttpRequest, HttpResponse

from dashboard.pages.page_request import PageRequest
from dashboard.queries.parameters import FINDING, HEALTH, PAGING, STATE, UPGRADES
from dashboard.queries.sources import missing_sources
from dashboard.queries.upgrades import list_upgrades


def upgrades(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**UPGRADES, **PAGING}, "upgrades")
    found = list_upgrades(page.fleet, page.filters)
    return page.render(
        "upgrades.html",
        "Upgrades",
        bar=page.filter_bar(hide=[STATE, HEALTH, FINDING]),
        exports=page.exports("upgrades"),
        doubts=missing_sources(page.fleet, page.filters),
        upgrades=found.items,
        pager=page.pager(found.total),
    )
