"""Only one poll of a source may write. Leases expire, so a crashed worker needs no clean-up."""

from datetime import datetime, timedelta

from django.db import connection, transaction

from collector.models import Source

# Time to assess and store what was read by the poll's deadline.
STORING_ALLOWANCE = timedelta(seconds=30)
# How far the clocks of two processes may differ. More than that means that a clock stepped back.
CLOCK_SKEW = timedelta(minutes=1)


class LeaseLost(Exception):
    """Another poll has taken the source over, so this one's reading may be older than what is stored."""


def lease_time(source: Source) -> timedelta:
    return source.spec.timeout + STORING_ALLOWANCE


def is_due(at: datetime | None, longest_wait: timedelta, now: datetime) -> bool:
    """A time further ahead than the longest wait was set before the clock stepped back, and is due too."""
    return at is None or not now < at <= now + longest_wait + CLOCK_SKEW


def is_free(source: Source, now: datetime) -> bool:
    return is_due(source.leased_until, lease_time(source), now)


def claim(source_id: int, now: datetime) -> Source | None:
    """The source as it stands under the new lease, or None while another poll holds it."""
    with transaction.atomic():
        source = Source.objects.select_for_update().filter(pk=source_id).first()
        if source is None or not is_free(source, now):
            return None
        _limit_idle_time(source)
        free = Source.objects.filter(pk=source_id, lease=source.lease)
        source.lease, source.leased_until = source.lease + 1, now + lease_time(source)
        return source if free.update(lease=source.lease, leased_until=source.leased_until) else None


def release(source: Source, **fields: object) -> None:
    write(source, leased_until=None, **fields)


def write(source: Source, **fields: object) -> None:
    """Writes those fields if the lease still holds. In a transaction, it also locks out the next claim."""
    _limit_idle_time(source)
    if not Source.objects.filter(pk=source.pk, lease=source.lease).update(**fields):
        raise LeaseLost(source.name)


def _limit_idle_time(source: Source) -> None:
    """A worker that is cut off inside a transaction must not keep its source's row locked."""
    # An ingest judges its whole dump inside the transaction, which may take longer.
    if connection.vendor == "postgresql" and connection.in_atomic_block and not source.spec.ingested:
        with connection.cursor() as cursor:
            # LOCAL, or a connection pooler would hand the setting on to other clients.
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '30s'")
