"""Which events a notification route is owed, and the cursor and lease that keep its messages in order."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from collector.config.types import Route
from collector.models import Event, RouteCursor
from collector.rules.selectors import parse_selector
from collector.store.leases import is_due
from collector.store.matching import selected

# Between two messages of a route. What happens meanwhile becomes one message.
PAUSE = timedelta(seconds=5)
SEND_TIMEOUT = timedelta(seconds=15)
LEASE_TIME = SEND_TIMEOUT + timedelta(seconds=5)
# With one attempt that times out, this stays under a minute.
LONGEST_BACKOFF = timedelta(seconds=30)
# An `ingest` with another file removes every route until beat puts them back, and must lose no event.
KEPT_AFTER_REMOVAL = timedelta(minutes=10)


def newest_event_id() -> int:
    return Event.objects.aggregate(newest=Max("pk"))["newest"] or 0


def follow(routes: Iterable[Route]) -> None:
    """Gives each new route a cursor that starts from now."""
    names, now = [route.name for route in routes], timezone.now()
    RouteCursor.objects.filter(removed_at__lt=now - KEPT_AFTER_REMOVAL).delete()
    RouteCursor.objects.filter(removed_at=None).exclude(name__in=names).update(removed_at=now)
    RouteCursor.objects.filter(name__in=names).update(removed_at=None)
    newest = newest_event_id()
    RouteCursor.objects.bulk_create(
        [RouteCursor(name=name, after=newest) for name in names], ignore_conflicts=True
    )


def owed(route: Route, cursor: RouteCursor) -> QuerySet[Event]:
    """Oldest first."""
    wanted = Q(pk__gt=cursor.after, type__in=route.events, kind__in=route.kinds, acknowledged=False)
    if route.sources:
        wanted &= Q(source__name__in=route.sources)
    if route.namespaces:
        wanted &= Q(namespace__in=route.namespaces)
    return Event.objects.filter(wanted, selected(parse_selector(route.selector))).order_by("pk")


def due(now: datetime) -> list[RouteCursor]:
    behind = RouteCursor.objects.filter(removed_at=None, after__lt=newest_event_id())
    return [cursor for cursor in behind if is_due(cursor.next_attempt_at, LONGEST_BACKOFF, now)]


def take_turn(cursor: RouteCursor, now: datetime) -> bool:
    """False if another beat has queued this attempt, or a worker has begun one, since the cursor was read."""
    unchanged = _under_lease(cursor).filter(next_attempt_at=cursor.next_attempt_at)
    return bool(unchanged.update(next_attempt_at=now + PAUSE))


def claim(name: str, after_lease: int, now: datetime) -> RouteCursor | None:
    """None if another attempt has begun since this one was queued."""
    rows = RouteCursor.objects.filter(name=name)
    if not rows.filter(lease=after_lease).update(lease=after_lease + 1, next_attempt_at=now + LEASE_TIME):
        return None
    return rows.filter(lease=after_lease + 1).first()


def record_nothing_owed(cursor: RouteCursor, up_to: int) -> None:
    _under_lease(cursor).update(after=up_to, failures=0, error="", next_attempt_at=None)


def record_success(cursor: RouteCursor, up_to: int, now: datetime) -> None:
    _under_lease(cursor).update(
        after=up_to,
        failures=0,
        error="",
        last_attempt_at=now,
        last_success_at=now,
        next_attempt_at=now + PAUSE,
    )


def record_failure(cursor: RouteCursor, error: str, now: datetime) -> None:
    backoff = min(timedelta(seconds=2 << min(cursor.failures, 10)), LONGEST_BACKOFF)
    _under_lease(cursor).update(
        failures=cursor.failures + 1, error=error, last_attempt_at=now, next_attempt_at=now + backoff
    )


def _under_lease(cursor: RouteCursor) -> QuerySet[RouteCursor]:
    return RouteCursor.objects.filter(pk=cursor.pk, lease=cursor.lease)
