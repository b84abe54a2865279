"""Only one poll of a source may write. Leases expire, so a crashed worker needs no clean-up."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q

from collector.models import Source

# Time to assess and store what was read by the poll's deadline.
STORING_ALLOWANCE = timedelta(seconds=30)


class LeaseLost(Exception):
    """Another poll has taken the source over, so this one's reading may be older than what is stored."""


def claim(source_id: int, now: datetime) -> Source | None:
    """The source as it stands under the new lease, or None while another poll holds it."""
    with transaction.atomic():
        source = Source.objects.select_for_update().filter(pk=source_id).first()
        if source is None:
            return None
        free = Source.objects.filter(Q(leased_until=None) | Q(leased_until__lte=now), pk=source_id)
        if not free.update(lease=F("lease") + 1, leased_until=now + source.spec.timeout + STORING_ALLOWANCE):
            return None
        return Source.objects.get(pk=source_id)


def release(source: Source, **fields: object) -> None:
    write(source, leased_until=None, **fields)


def write(source: Source, **fields: object) -> None:
    """Writes those fields if the lease still holds. In a transaction, it also locks out the next claim."""
    if not Source.objects.filter(pk=source.pk, lease=source.lease).update(**fields):
        raise LeaseLost(source.name)
