"""The sources, what is installed on them side by side, and how the release feed is doing."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import F, TextField, Value, Window
from django.db.models.functions import Cast, Lag

from collector.feed_reading import READ_EVERY
from collector.models import FeedProduct, SourceSnapshot
from collector.objects.releases import PRODUCTS
from collector.reports import Management, ProviderReport, Report, SourceReport
from collector.store.columns import order_of
from collector.store.load import SourceView
from dashboard.queries.answers import Page
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.notifications import RouteState, route_states

FEED_STALE_AFTER = 2 * READ_EVERY
# Kubernetes publishes patches each month.
FEED_DATA_STALE_AFTER = timedelta(days=31)


class Installation(Report, frozen=True, kw_only=True):
    source: str
    version: str | None
    # Another source has a newer version. Null if this version is unknown.
    behind: bool | None
    # The first reading with this version, and the version before. Null if no change is in the history.
    changed_at: datetime | None
    previous_version: str | None


class ProviderRow(Report, frozen=True, kw_only=True):
    name: str
    type: str | None
    newest_version: str | None
    installed: tuple[Installation, ...]


class FeedProductState(Report, frozen=True, kw_only=True):
    name: str
    label: str
    stale: bool
    generated_at: datetime | None
    last_success_at: datetime | None
    last_attempt_at: datetime | None
    error: str | None


class ReleaseFeed(Report, frozen=True, kw_only=True):
    # Null for a limited reader.
    address: str | None
    products: tuple[FeedProductState, ...]


class Sources(Page[SourceReport], frozen=True, kw_only=True):
    providers: tuple[ProviderRow, ...]
    # Null if none is set, and in a view of the past.
    release_feed: ReleaseFeed | None
    # Null for a limited reader, and in a view of the past.
    notifications: tuple[RouteState, ...] | None


# By source id and provider name: when the version last changed, and from what.
_Changes = dict[tuple[int, str], tuple[datetime, str]]


def list_sources(fleet: Fleet, filters: Filters) -> Sources:
    sources = fleet.existing_sources(filters)
    return Sources(
        items=tuple(sources[filters.window]),
        total=len(sources),
        providers=provider_rows(fleet, filters),
        release_feed=release_feed_state(fleet),
        notifications=route_states(fleet),
    )


def provider_rows(fleet: Fleet, filters: Filters) -> tuple[ProviderRow, ...]:
    """Cluster API itself comes first. The newest version is that of the whole scope, whatever the filters."""
    views = [view for view in fleet.listed(filters) if view.report.management.providers]
    in_use = _by_provider(fleet.counted(Filters()))
    changes = _changes(views, fleet.now)
    rows = []
    for name, installed in _by_provider(views).items():
        newest = _newest(provider.version for _, provider in (*in_use[name], *installed))
        rows.append(
            ProviderRow(
                name=name,
                type=next((provider.type for _, provider in installed if provider.type), None),
                newest_version=newest,
                installed=tuple(_installation(*each, newest, changes) for each in installed),
            )
        )
    return tuple(sorted(rows, key=lambda row: (row.type != "CoreProvider", row.name)))


def _newest(texts: Iterable[str | None]) -> str | None:
    """Not `versions.highest`, which takes major 1 for Kubernetes and keeps it apart from other majors."""
    return max(filter(order_of, texts), key=order_of, default=None)


def _by_provider(views: list[SourceView]) -> dict[str, list[tuple[SourceView, ProviderReport]]]:
    found = defaultdict(list)
    for view in views:
        for provider in view.report.management.providers:
            found[provider.name].append((view, provider))
    return found


def _installation(
    view: SourceView, provider: ProviderReport, newest: str | None, changes: _Changes
) -> Installation:
    changed_at, previous = changes.get((view.id, provider.name), (None, None))
    order = order_of(provider.version)
    return Installation(
        source=view.report.name,
        version=provider.version,
        behind=order < order_of(newest) if order else None,
        changed_at=changed_at if provider.version else None,
        previous_version=previous if provider.version else None,
    )


def _changes(views: list[SourceView], until: datetime) -> _Changes:
    """A reading that could not tell a provider's version is no change of that version."""
    changes: _Changes = {}
    last_known: dict[tuple[int, str], str] = {}
    for source_id, at, text in _differing_inventories(views, until):
        for provider in msgspec.json.decode(text, type=Management).providers:
            if provider.version:
                key = source_id, provider.name
                if last_known.get(key, provider.version) != provider.version:
                    changes[key] = at, last_known[key]
                last_known[key] = provider.version
    return changes


def _differing_inventories(views: list[SourceView], until: datetime) -> Any:
    """Oldest first. Most snapshots record only a failed poll or a recovery, and stay in the database."""
    rows = SourceSnapshot.objects.filter(source__in=[view.id for view in views], valid_from__lte=until)
    inventory = Cast("management", TextField())
    earlier = Lag(inventory, default=Value("", TextField()))
    before = Window(earlier, partition_by="source", order_by=("valid_from", "pk"))
    differing = rows.annotate(inventory=inventory, before=before).exclude(before=F("inventory"))
    return differing.order_by("valid_from", "pk").values_list("source", "valid_from", "inventory")


def release_feed_state(fleet: Fleet) -> ReleaseFeed | None:
    if fleet.at or (address := fleet.settings.release_feed) is None:
        return None
    rows = FeedProduct.objects.defer("releases").order_by("pk")
    return ReleaseFeed(
        address=None if fleet.scope.is_limited else address,
        products=tuple(_product_state(row, fleet.now) for row in rows),
    )


def _product_state(row: FeedProduct, now: datetime) -> FeedProductState:
    limits = ((row.last_success_at, FEED_STALE_AFTER), (row.generated_at, FEED_DATA_STALE_AFTER))
    return FeedProductState(
        name=row.name,
        label=PRODUCTS[row.name],
        stale=any(at is None or now - at > limit for at, limit in limits),
        generated_at=row.generated_at,
        last_success_at=row.last_success_at,
        last_attempt_at=row.last_attempt_at,
        error=row.error or None,
    )
