"""The fleet: what runs where, what is moving, and what needs a person."""

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString

from collector.reports import Health, SourceState, UpgradeState
from dashboard.pages import bars
from dashboard.pages.links import changed
from dashboard.pages.page_request import PageRequest
from dashboard.queries import clusters, totals
from dashboard.queries.answers import MinorTotal, Summary
from dashboard.queries.parameters import CLUSTERS, HEALTH, PAGING, SOURCE, STATE, VERSION

_STATE_PANELS: dict[str, tuple[UpgradeState | Health, ...]] = {
    "Needs a look": (
        *(UpgradeState.STALLED, UpgradeState.HELD, Health.UNAVAILABLE),
        *(Health.DEGRADED, UpgradeState.DRIFTED, UpgradeState.UNKNOWN),
    ),
    "Moving": (
        *(UpgradeState.UPGRADING, UpgradeState.PENDING),
        *(UpgradeState.PROVISIONING, UpgradeState.DELETING),
    ),
    "Settled": (UpgradeState.UP_TO_DATE,),
}
# Tiles count clusters without these filters, and a tile's link replaces all three.
_TILE_FILTERS = (STATE, HEALTH, VERSION)


class StateTile(NamedTuple):
    state: UpgradeState | Health
    clusters: int
    url: str
    chosen: bool


class MinorTile(NamedTuple):
    minor: MinorTotal
    machines: int
    url: str
    chosen: bool


def fleet(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**CLUSTERS, **PAGING}, "fleet")
    untiled = page.filters.without(*_TILE_FILTERS)
    summary = totals.summarise(page.fleet, untiled)
    # A retired source that is asked for by name is listed, and not counted.
    same_clusters = untiled == page.filters and not untiled[SOURCE]
    found = clusters.list_clusters(
        page.fleet, page.filters, total=summary.clusters if same_clusters else None
    )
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
        spread=_spread(summary),
        minors=[_minor_tile(page, minor) for minor in summary.minors],
        panels={
            title: [_state_tile(page, summary, state) for state in states]
            for title, states in _STATE_PANELS.items()
        },
        clusters=found.items,
        pager=page.pager(found.total),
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


def _state_tile(page: PageRequest, summary: Summary, state: UpgradeState | Health) -> StateTile:
    if isinstance(state, Health):
        name, count, chosen = "health", summary.health[state], state in page.filters[HEALTH]
    else:
        name, count, chosen = "state", summary.states[state], state in page.filters[STATE]
    return StateTile(state, count, _tile_url(page, name, None if chosen else state), chosen)


def _minor_tile(page: PageRequest, minor: MinorTotal) -> MinorTile:
    chosen = minor.version in [version.release for version in page.filters[VERSION]]
    url = _tile_url(page, "version", None if chosen else minor.version)
    return MinorTile(minor, minor.machines + minor.joining + minor.unconfirmed, url, chosen)


def _tile_url(page: PageRequest, name: str, value: str | None) -> str:
    return changed(page.request, **{each.name: None for each in _TILE_FILTERS} | {name: value})
