"""The fleet: what runs where, what is changing, and what needs a person."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path
from django.utils.safestring import SafeString

from collector.reports import SourceState
from dashboard.pages import bars, fleet_tiles
from dashboard.pages.label_table import label_table
from dashboard.pages.page_request import PageRequest
from dashboard.queries import plans
from dashboard.queries.answers import Summary
from dashboard.queries.label_totals import linked, states_by_label
from dashboard.queries.overview import overview
from dashboard.queries.parameters import (
    BY_LABEL,
    CLUSTERS,
    PAGING,
)


def fleet(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**CLUSTERS, **PAGING, **BY_LABEL}, "fleet")
    untiled = page.filters.without(*fleet_tiles.TILE_FILTERS)
    summary, found = overview(page.fleet, replace(untiled, by=""), page.filters)
    by_label = states_by_label(page.fleet, page.filters)
    sources = page.fleet.sources()
    return page.render(
        "fleet.html",
        "Fleet",
        bar=page.filter_bar(),
        exports=page.exports("clusters"),
        summary=summary,
        doubts=summary.missing_sources,
        sources=sources,
        first_poll=any(source.state is SourceState.WAITING for source in sources),
        failed=[source for source in sources if source.error and source.state is not SourceState.RETIRED],
        plans=plans.open_plans(page.fleet),
        spread=_spread(summary),
        minors=[fleet_tiles.minor_tile(page, minor) for minor in summary.minors],
        trouble=fleet_tiles.trouble_tiles(page, summary),
        trouble_url=fleet_tiles.tile_url(page, needsLook="true"),
        narrowed=bool(untiled.given),
        panels=fleet_tiles.state_panels(page, summary),
        acknowledged_url=fleet_tiles.tile_url(page, acknowledged="true"),
        by_label=label_table(linked(by_label, escape_uri_path(request.path), request.GET)),
        clusters=found.items,
        pager=page.pager(found.total, None if untiled.given else lambda: summary.clusters),
    )


def _spread(summary: Summary) -> SafeString:
    return bars.picture(
        [
            (f"{bars.colour_of(release.version)} {evidence}", machines)
            for release in summary.versions
            for evidence, machines in (
                ("running", release.machines),
                ("joining", release.joining),
                ("unconfirmed", release.unconfirmed),
            )
            if machines
        ],
        tall=True,
    )
