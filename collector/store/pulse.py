"""Whether polls of a source still get recorded. When they do not, no stored row can say so."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import Error as DatabaseError
from django.db import connection

from collector.models import Source
from collector.reports import SourceState
from collector.store.leases import CLOCK_SKEW, lease_time
from collector.times import stamp

# By source id: its last recorded poll, and why the next could not be recorded.
# Only `serve` can show these, because its pages and its polls share a process.
_refused: dict[int, tuple[datetime | None, str]] = {}


def public_cause(error: Exception) -> str | None:
    """PostgreSQL's messages can name hosts and users, which not every reader may see."""
    return str(error).partition("\n")[0] if connection.vendor == "sqlite" else None


def note_refusal(source_ids: list[int], error: Exception) -> None:
    """Remembers that the database refused to record a poll, until one is recorded."""
    if not (cause := public_cause(error)):
        return
    with suppress(DatabaseError):
        for pk, last_poll_at in Source.objects.filter(pk__in=source_ids).values_list("pk", "last_poll_at"):
            _refused[pk] = last_poll_at, cause


def is_ahead(read_at: datetime | None, now: datetime) -> bool:
    return read_at is not None and read_at > now + CLOCK_SKEW


def trouble(source: Source, now: datetime) -> str | None:
    """Why a polled source has failed, whatever its last recorded poll says."""
    if source.spec.ingested or source.retired_at:
        return None
    last_poll_at, cause = _refused.get(source.pk, (None, ""))
    if cause and last_poll_at == source.last_poll_at:
        return f"Polls cannot be stored: {cause}. Check the free space and permissions of the data folder."
    if source.last_poll_at is None:
        return None
    when = stamp(source.last_poll_at)
    if is_ahead(source.last_poll_at, now):
        return (
            f"Its last poll is dated {when}, which is in the future, so its age is unknown. "
            "Check the clocks of the workers and the web servers."
        )
    # A recorded failure has a cause of its own, and is retried later than the interval says.
    if source.state != SourceState.FAILED.value and now - source.last_poll_at > _longest_silence(source):
        return (
            f"No poll has been recorded since {when}. Check that beat, the workers and the broker are "
            "running, and that the database has free space."
        )
    return None


def clock_warnings(source: Source, now: datetime) -> list[str]:
    if source.spec.ingested or source.observed_at is None or not is_ahead(source.observed_at, now):
        return []
    return [
        f"A clock has stepped back. Until it reaches {stamp(source.observed_at)} again, "
        "changes are dated and judged at that time."
    ]


def _longest_silence(source: Source) -> timedelta:
    """From the start of one poll to the latest time at which the next can be stored."""
    last_poll = timedelta(seconds=source.last_poll_seconds or 0)
    return max(source.fresh_for, last_poll + source.spec.interval + lease_time(source))
