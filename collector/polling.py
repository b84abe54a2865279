"""One poll: claim the source, read it outside any transaction, and store the outcome."""

import logging
import threading
import time
import traceback
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from collector import turns
from collector.messages import database_trouble, one_line
from collector.models import Source
from collector.objects.reading import Reading, SourceError
from collector.reports import SourceState
from collector.sources import demo, live
from collector.store import leases, pulse
from collector.store.columns import FormatError
from collector.store.publish import publish, record_failure

logger = logging.getLogger(__name__)

MAX_BACKOFF = timedelta(minutes=5)
MAX_DOUBLINGS = 3
# A poll that ends in trouble after this long was probably waiting for an answer that never came.
HUNG_AFTER = timedelta(seconds=5)

# The id and lease of each source that this process is polling.
_held: set[tuple[int, int]] = set()
_leaving = threading.Event()


class Polled(NamedTuple):
    # The source as it was before the poll.
    source: Source
    state: SourceState
    problem: str | None
    seconds: float

    def __str__(self) -> str:
        detail = f": {self.problem}" if self.problem else ""
        return one_line(f"{self.source.name}: {self.state.value} in {self.seconds:.1f} s{detail}")


def poll(source_id: int, after_lease: int | None = None) -> Polled | None:
    """None if another poll has the source, has taken it over, or has begun since `after_lease` was read."""
    try:
        return _poll(source_id, after_lease)
    except DatabaseError as error:
        with turns.database():
            pulse.note_refusal([source_id], error)
        raise


def _poll(source_id: int, after_lease: int | None) -> Polled | None:
    with turns.database():
        source = None if _leaving.is_set() else _claim(source_id, after_lease)
    if source is None:
        return None
    _held.add((source.pk, source.lease))
    try:
        return _read_and_store(source)
    except leases.LeaseLost:
        logger.warning("A poll of %s outlived its lease, and was dropped.", source.name)
        return None
    finally:
        _held.discard((source.pk, source.lease))


def backoff(interval: timedelta, failures: int) -> timedelta:
    """The wait after so many failures in a row."""
    doubled = interval * (1 << min(failures - 1, MAX_DOUBLINGS))
    return max(interval, min(doubled, MAX_BACKOFF))


def hung(source: Source) -> bool:
    """Whether the source's last poll held a thread for long, and still did not read everything."""
    long = min(HUNG_AFTER, source.spec.timeout / 2)
    troubled = source.state in (SourceState.FAILED.value, SourceState.PARTIAL.value)
    return troubled and (source.last_poll_seconds or 0) >= long.total_seconds()


def abandon() -> None:
    """For a process that is about to exit: others need not wait for the leases of its polls to expire."""
    _leaving.set()
    for source_id, lease in list(_held):
        Source.objects.filter(pk=source_id, lease=lease).update(
            lease=F("lease") + 1, leased_until=None, next_poll_at=None
        )


def _claim(source_id: int, after_lease: int | None) -> Source | None:
    now = timezone.now()
    with transaction.atomic():
        if (source := leases.claim(source_id, now)) is None:
            return None
        if source.retired_at or source.spec.ingested or after_lease not in (None, source.lease - 1):
            transaction.set_rollback(True)
            return None
        if after_lease is not None:
            # Counted from when it was queued, the interval would give some sources two turns in a backlog
            # while others wait.
            Source.objects.filter(pk=source_id).update(next_poll_at=now + source.spec.interval)
    return source


def _read_and_store(source: Source) -> Polled:
    # An object may change just after it is read, so a reading vouches only for the time its poll began.
    read_at, started = timezone.now(), time.monotonic()
    try:
        reading = _read(source, read_at)
        seconds = time.monotonic() - started
        with turns.database():
            published = publish(source, reading, read_at, seconds=seconds)
        return Polled(source, published.state, reading.problem, seconds)
    except (SourceError, FormatError) as error:
        problem = str(error)
    except DatabaseError as error:
        cause = pulse.public_cause(error) or "see the log for the cause"
        problem = f"It was read, but the database did not take the result: {cause}."
        if problem != source.error:
            logger.warning("%s: %s", source.name, database_trouble(error))
    except leases.LeaseLost:
        raise
    except Exception as error:  # noqa: BLE001
        # A bug fails only this poll, and is shown. The exception's text may quote cluster data.
        problem = f"capiscope failed with {type(error).__name__}. Please report it, with the log."
        if problem != source.error:
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s: %s\n%s", source.name, problem, frames)
    seconds = time.monotonic() - started
    _record_failure(source, problem, seconds)
    return Polled(source, SourceState.FAILED, problem, seconds)


def _record_failure(source: Source, problem: str, seconds: float) -> None:
    """Waits for a database that is restarting, or the source would idle until its lease ends."""
    while True:
        now = timezone.now()
        try:
            with turns.database(), transaction.atomic():
                record_failure(source, problem, now, seconds=seconds)
                wait = backoff(source.spec.interval, source.failures + 1)
                Source.objects.filter(pk=source.pk).update(next_poll_at=now + wait)
            return
        except DatabaseError:
            if connection.vendor == "sqlite" or leases.is_free(source, now):
                raise
            time.sleep(1)


def _read(source: Source, now: datetime) -> Reading:
    if source.spec.demo:
        return demo.read(source.spec, now)
    return live.read(source.spec, bytes(source.cursors))
