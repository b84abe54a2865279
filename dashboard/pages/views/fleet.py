"""The fleet: what runs where, what is moving, and what needs a person."""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path
from django.utils.safestring import SafeString

from collector.reports import Health, RolloutState, SourceState, UpgradeState
from dashboard.pages import bars
from dashboard.pages.label_table import label_table
from dashboard.pages.links import changed
from dashboard.pages.page_request import PageRequest
from dashboard.queries import clusters, plans, totals
from dashboard.queries.answers import MinorTotal, Summary
from dashboard.queries.filters import Parameter
from dashboard.queries.label_totals import linked, states_by_label
from dashboard.queries.parameters import (
    ACKNOWLEDGED,
    BY_LABEL,
    CLUSTERS,
    HEALTH,
    NO_ROLLOUT,
    PAGING,
    ROLLOUT,
    SOURCE,
    STATE,
    VERSION,
)

State = UpgradeState | RolloutState | Health

_NEEDS_A_LOOK = "Needs a look"
_STATE_PANELS: dict[str, tuple[State, ...]] = {
    _NEEDS_A_LOOK: (
        *(UpgradeState.STALLED, RolloutState.STALLED, Health.UNAVAILABLE),
        *(UpgradeState.HELD, RolloutState.HELD, Health.DEGRADED),
        *(UpgradeState.DRIFTED, UpgradeState.UNKNOWN),
    ),
    "Moving": (
        *(UpgradeState.UPGRADING, RolloutState.ROLLING, UpgradeState.PROVISIONING),
        *(UpgradeState.PENDING, RolloutState.PENDING, UpgradeState.DELETING),
    ),
    "Settled": (UpgradeState.UP_TO_DATE,),
}
# Tiles count clusters without these filters, and a tile's link replaces them all.
_TILE_FILTERS = (STATE, ROLLOUT, HEALTH, VERSION, ACKNOWLEDGED)


class StateTile(NamedTuple):
    state: Enum
    clusters: int
    url: str
    chosen: bool


class MinorTile(NamedTuple):
    minor: MinorTotal
    machines: int
    url: str
    chosen: bool


def fleet(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**CLUSTERS, **PAGING, **BY_LABEL}, "fleet")
    untiled = page.filters.without(*_TILE_FILTERS)
    summary = totals.summarise(page.fleet, replace(untiled, by=""))
    by_label = states_by_label(page.fleet, page.filters)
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
        plans=plans.open_plans(page.fleet),
        spread=_spread(summary),
        minors=[_minor_tile(page, minor) for minor in summary.minors],
        panels={
            title: [_state_tile(page, summary, state, title) for state in states]
            for title, states in _STATE_PANELS.items()
        },
        acknowledged_url=_tile_url(page, acknowledged="true"),
        by_label=label_table(linked(by_label, escape_uri_path(request.path), request.GET)),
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


def _state_tile(page: PageRequest, summary: Summary, state: State, panel: str) -> StateTile:
    query: dict[Parameter[tuple[str, ...]], str]
    if isinstance(state, Health):
        count, query = summary.health[state], {HEALTH: state}
    elif isinstance(state, RolloutState):
        count, query = summary.rollouts[state], {ROLLOUT: state}
    elif state is UpgradeState.UP_TO_DATE:
        count, query = summary.settled, {STATE: state, ROLLOUT: NO_ROLLOUT}
    else:
        count, query = summary.states[state], {STATE: state}
    chosen = all(value in page.filters[parameter] for parameter, value in query.items())
    asked = {parameter.name: value for parameter, value in query.items()}
    if panel == _NEEDS_A_LOOK and (left_out := _acknowledged(summary, state)):
        count, asked[ACKNOWLEDGED.name] = count - left_out, "false"
        chosen = chosen and page.filters[ACKNOWLEDGED] is False
    chosen = chosen and not page.filters[ACKNOWLEDGED]
    return StateTile(state, count, _tile_url(page, **({} if chosen else asked)), chosen)


def _acknowledged(summary: Summary, state: State) -> int:
    if isinstance(state, Health):
        return summary.acknowledged.health[state]
    if isinstance(state, RolloutState):
        return summary.acknowledged.rollouts[state]
    return summary.acknowledged.states[state]


def _minor_tile(page: PageRequest, minor: MinorTotal) -> MinorTile:
    chosen = minor.version in [version.release for version in page.filters[VERSION]]
    url = _tile_url(page, version=None if chosen else minor.version)
    return MinorTile(minor, minor.machines + minor.joining + minor.unconfirmed, url, chosen)


def _tile_url(page: PageRequest, **query: str | None) -> str:
    return changed(page.request, **{each.name: None for each in _TILE_FILTERS} | query)
