"""Tells, without reading any cluster's rows, whether what a reader sees may have changed."""

import hashlib
from datetime import datetime

import msgspec
from msgspec.structs import replace

from collector.models import FeedProduct, RouteCursor
from collector.reports import SourceState
from collector.store.load import SourceView
from dashboard.queries.fleet import Fleet


def stamp_of(fleet: Fleet, address: str, *, with_polls: bool) -> str:
    """While the stamp stays the same, only the clock and `read_times` can change the page at that address.

    `with_polls` is for a page that shows each poll and delivery, also those that found nothing.
    """
    parts = (
        address,
        sorted(map(repr, fleet.scope.grants)),
        [_standing(view) for view in fleet.views.values()],
        fleet.stored.settings,
        # Some news belongs to no source, such as a ring that has passed.
        fleet.stored.newest_event,
        _polls(fleet) if with_polls else None,
    )
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def read_times(fleet: Fleet) -> dict[str, datetime | None]:
    """When each healthy source was last read. The stamp leaves these out, since every poll moves them."""
    return {view.report.name: view.report.observed_at for view in fleet.views.values() if _is_healthy(view)}


def _is_healthy(view: SourceView) -> bool:
    """Whether one time dates all that is known of the source."""
    report = view.report
    is_whole = report.observed_at == report.last_success_at and not view.unread_kinds
    return report.state is SourceState.OK and not report.stale and is_whole


def _standing(view: SourceView) -> tuple[object, ...]:
    row, report = view.row, replace(view.report, last_poll_at=None, last_poll_seconds=None)
    if _is_healthy(view):
        report = replace(report, observed_at=None, last_success_at=None)
    return report, row.edition, row.revision, row.scope, row.pruned_before


def _polls(fleet: Fleet) -> tuple[object, ...]:
    return (
        [view.report.last_poll_at for view in fleet.views.values()],
        list(FeedProduct.objects.order_by("pk").values_list("last_attempt_at")),
        list(RouteCursor.objects.order_by("pk").values_list("after", "last_attempt_at")),
    )
