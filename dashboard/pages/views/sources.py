"""The management clusters: how their polls go, and what is installed on them."""

from django.http import HttpRequest, HttpResponse

from collector.reports import SourceState
from dashboard.pages.badges import in_display_order
from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.page_request import PageRequest
from dashboard.queries.filters import SOURCES


def sources(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, SOURCES, "sources")
    order = in_display_order(SourceState)
    worst_first = sorted(
        page.fleet.sources(page.filters), key=lambda source: (order.index(source.state), not source.stale)
    )
    return page.render(
        "sources.html",
        "Sources",
        bar=filter_bar(request, page.form, ()),
        exports=page.exports("sources"),
        sources=worst_first,
    )
