"""The management clusters: how their polls go, and what is installed on them."""

from django.http import HttpRequest, HttpResponse

from collector.reports import SourceState
from dashboard.pages.badges import in_display_order
from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.page_request import PageRequest
from dashboard.queries.management import Installation, ProviderRow, provider_rows, release_feed_state
from dashboard.queries.notifications import route_states
from dashboard.queries.parameters import SOURCE, SOURCES


def sources(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, SOURCES, "sources")
    order = in_display_order(SourceState)
    worst_first = sorted(
        page.fleet.existing_sources(page.filters),
        key=lambda source: (order.index(source.state), not source.stale),
    )
    providers = provider_rows(page.fleet, page.filters)
    names = sorted({each.source for row in providers for each in row.installed})
    return page.render(
        "sources.html",
        "Sources",
        bar=filter_bar(request, page.form, {}, last=[], hide=[SOURCE]),
        exports=page.exports("sources"),
        sources=worst_first,
        provider_columns=names,
        provider_rows=[(row, _cells(row, names)) for row in providers],
        feed=release_feed_state(page.fleet),
        routes=route_states(page.fleet),
    )


def _cells(row: ProviderRow, sources: list[str]) -> list[tuple[str, Installation | None]]:
    installed = {each.source: each for each in row.installed}
    return [(source, installed.get(source)) for source in sources]
