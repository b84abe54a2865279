"""How each notification route is doing."""

from datetime import datetime

from django.db.models import Count, Min

from collector.config.types import Route
from collector.models import RouteCursor
from collector.reports import Report
from collector.store import routes
from dashboard.queries.fleet import Fleet


class RouteState(Report, frozen=True, kw_only=True):
    name: str
    # Events that wait to be sent, and the time of the oldest.
    backlog: int
    waiting_since: datetime | None
    last_success_at: datetime | None
    last_attempt_at: datetime | None
    error: str | None


def route_states(fleet: Fleet) -> tuple[RouteState, ...] | None:
    """None for a limited reader, since routes name other teams, and for the past, which is not kept."""
    if fleet.at or fleet.scope.is_limited:
        return None
    configured = fleet.settings.notifications
    cursors = RouteCursor.objects.in_bulk([route.name for route in configured], field_name="name")
    return tuple(_state(route, cursors[route.name]) for route in configured if route.name in cursors)


def _state(route: Route, cursor: RouteCursor) -> RouteState:
    return RouteState(
        name=route.name,
        **routes.owed(route, cursor).aggregate(backlog=Count("pk"), waiting_since=Min("at")),
        last_success_at=cursor.last_success_at,
        last_attempt_at=cursor.last_attempt_at,
        error=cursor.error or None,
    )
