"""The counts at the top of the fleet page. Each leads to just the rows that it counts."""

from typing import NamedTuple

from django.urls import reverse

from collector.reports import ClassState, Health, RolloutState, Severity, UpgradeState
from dashboard.pages.badges import Badge, badge_of
from dashboard.pages.links import changed, given, with_query
from dashboard.pages.page_request import PageRequest
from dashboard.queries.answers import Acknowledged, MinorTotal, Summary
from dashboard.queries.parameters import (
    ACKNOWLEDGED,
    CLUSTER_SEVERITY,
    FINDING,
    HEALTH,
    NEEDS_LOOK,
    NO_ROLLOUT,
    ROLLOUT,
    SOURCE,
    STATE,
    VERSION,
)
from dashboard.queries.trouble import CERTIFICATES, END_OF_LIFE

State = UpgradeState | RolloutState | Health

# Tiles count clusters without these filters, and a tile's link replaces them all.
TILE_FILTERS = (STATE, ROLLOUT, HEALTH, VERSION, FINDING, CLUSTER_SEVERITY, ACKNOWLEDGED, NEEDS_LOOK)
_FAILING: tuple[State, ...] = (UpgradeState.STALLED, RolloutState.STALLED, Health.UNAVAILABLE)
_AILING: tuple[State, ...] = (UpgradeState.HELD, RolloutState.HELD, Health.DEGRADED, UpgradeState.DRIFTED)
_CHANGING: tuple[State, ...] = (
    *(UpgradeState.UPGRADING, RolloutState.ROLLING, UpgradeState.PROVISIONING),
    *(UpgradeState.PENDING, RolloutState.PENDING, UpgradeState.DELETING),
)
_ERROR_FINDINGS = Badge("Error findings", "bad", "stop")
_BROKEN_CLASSES = Badge("Broken classes", "bad", "stop")
_DOUBTFUL_SOURCES = Badge("Sources in doubt", "bad", "warning")
_CERTIFICATES = Badge("Certificates expiring", "warn", "clock")
_END_OF_LIFE = Badge("End of life", "warn", "warning")
_VERSION_UNKNOWN = badge_of(UpgradeState.UNKNOWN)._replace(word="Version unknown")


class Tile(NamedTuple):
    badge: Badge
    number: int
    url: str
    chosen: bool = False


class MinorTile(NamedTuple):
    minor: MinorTotal
    machines: int
    url: str
    chosen: bool


def trouble_tiles(page: PageRequest, summary: Summary) -> list[Tile]:
    """Worst first, and only the kinds of trouble that there are."""
    trouble, at = summary.needs_look, page.fleet.at

    def of_state(state: State, badge: Badge | None = None) -> Tile:
        accepted = _count(summary.acknowledged, state)
        query = _query(state) | ({ACKNOWLEDGED.name: "false"} if accepted else {})
        return _tile(page, badge or badge_of(state), _count(summary, state) - accepted, query)

    def among_troubled(badge: Badge, number: int, **query: str) -> Tile:
        return _tile(page, badge, number, query | {NEEDS_LOOK.name: "true"})

    doubted = [doubt.name for doubt in summary.missing_sources if doubt.state]
    broken = {"state": ClassState.BROKEN, "source": list(page.filters[SOURCE]), "at": at}
    tiles = (
        Tile(
            _DOUBTFUL_SOURCES, trouble.sources, with_query(reverse("sources"), {"source": doubted, "at": at})
        ),
        *map(of_state, _FAILING),
        among_troubled(_ERROR_FINDINGS, trouble.error_findings, severity=Severity.ERROR),
        Tile(_BROKEN_CLASSES, trouble.classes, with_query(reverse("classes"), broken)),
        *map(of_state, _AILING),
        among_troubled(_CERTIFICATES, trouble.certificates_expiring, finding=CERTIFICATES),
        among_troubled(_END_OF_LIFE, trouble.end_of_life, finding=END_OF_LIFE),
        of_state(UpgradeState.UNKNOWN, _VERSION_UNKNOWN),
        among_troubled(badge_of(Health.UNKNOWN), trouble.health_unknown, health=Health.UNKNOWN),
    )
    return [tile for tile in tiles if tile.number]


def state_panels(page: PageRequest, summary: Summary) -> dict[str, list[Tile]]:
    settled = {STATE.name: UpgradeState.UP_TO_DATE.value, ROLLOUT.name: NO_ROLLOUT}
    return {
        "Changing": [_tile(page, badge_of(s), _count(summary, s), _query(s)) for s in _CHANGING],
        "Settled": [_tile(page, badge_of(UpgradeState.UP_TO_DATE), summary.settled, settled)],
    }


def minor_tile(page: PageRequest, minor: MinorTotal) -> MinorTile:
    chosen = minor.version in [version.release for version in page.filters[VERSION]]
    url = tile_url(page, version=None if chosen else minor.version)
    return MinorTile(minor, minor.machines + minor.joining + minor.unconfirmed, url, chosen)


def tile_url(page: PageRequest, **query: str | None) -> str:
    return changed(page.request, **{each.name: None for each in TILE_FILTERS} | query)


def _tile(page: PageRequest, badge: Badge, number: int, query: dict[str, str]) -> Tile:
    """The tile that is chosen leads back to the whole list."""
    asked = {name: [value.lower() for value in values] for name, values in given(page.request).items()}
    chosen = not page.filters[ACKNOWLEDGED] and all(v.lower() in asked.get(n, ()) for n, v in query.items())
    return Tile(badge, number, tile_url(page, **({} if chosen else query)), chosen)


def _query(state: State) -> dict[str, str]:
    parameter = HEALTH if isinstance(state, Health) else ROLLOUT if isinstance(state, RolloutState) else STATE
    return {parameter.name: state}


def _count(totals: Summary | Acknowledged, state: State) -> int:
    if isinstance(state, Health):
        return totals.health[state]
    return totals.rollouts[state] if isinstance(state, RolloutState) else totals.states[state]
