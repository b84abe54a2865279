"""The management clusters: how their polls go, and what is installed on them."""

from django.http import HttpRequest, HttpResponse

from collector.reports import SourceState
from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.looks import in_display_order
from dashboard.pages.visit import Visit
from dashboard.queries.filters import SOURCES


def sources(request: HttpRequest) -> HttpResponse:
    visit = Visit(request, SOURCES, "sources")
    order = in_display_order(SourceState)
    worst_first = sorted(
        visit.fleet.sources(visit.filters), key=lambda source: (order.index(source.state), not source.stale)
    )
    return visit.page(
        "sources.html",
        "Sources",
        bar=filter_bar(request, visit.form, ()),
        exports=visit.exports("sources"),
        sources=worst_first,
    )
