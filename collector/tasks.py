"""What workers run. Each task is harmless to lose, and harmless to run twice."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils import timezone

from collector import polling
from collector.celery import app
from collector.feed_reading import read_due_products
from collector.messages import database_trouble
from collector.notifications.delivery import deliver
from collector.store.judging import judge_all_due
from collector.store.leases import LeaseLost
from collector.store.prune import prune
from collector.store.ring_records import record_passes

logger = logging.getLogger(__name__)

# Beat sends this task by name. The dashboard defines it, since a forecast is made of the dashboard's queries.
DUE_DATES = "capiscope.due_dates"

# A source that hangs fails now in one way and now in another. So many ways are logged for one outage.
PROBLEMS_PER_OUTAGE = 5
REPEAT_DATABASE_TROUBLE_SECONDS = 600

# By source id: the problems since its last good poll.
_problems: dict[int, set[str]] = {}
# When each trouble with the database was last logged, by the monotonic clock.
_database_troubles: dict[str, float] = {}


@app.task(name="capiscope.poll")
def poll_source(source_id: int, after_lease: int) -> None:
    with database_may_fail():
        polled = polling.poll(source_id, after_lease)
        if polled and _is_news(polled):
            level = logging.WARNING if polled.problem else logging.INFO
            logger.log(level, "%s", polled, extra={"source": polled.source.name, "state": polled.state.value})


@app.task(name="capiscope.notify")
def notify(route: str, after_lease: int) -> None:
    with database_may_fail():
        deliver(route, after_lease)


@app.task(name="capiscope.judge")
def judge_due() -> None:
    """For new rules and new dates, on the sources that no poll will bring up to them."""
    with database_may_fail(), suppress(LeaseLost):
        judge_all_due(timezone.now())


@app.task(name="capiscope.feed")
def read_release_feed() -> None:
    with database_may_fail(), suppress(LeaseLost):
        read_due_products(timezone.now())
        judge_all_due(timezone.now())


@app.task(name="capiscope.plans")
def follow_plans() -> None:
    with database_may_fail():
        record_passes(timezone.now())


@app.task(name="capiscope.prune")
def prune_history() -> None:
    with database_may_fail():
        # The history that proves a pass may be about to go.
        record_passes(timezone.now())
        if deleted := prune(timezone.now() - timedelta(days=settings.RETENTION_DAYS)):
            logger.info("Pruned %d snapshots older than %d days.", deleted, settings.RETENTION_DAYS)


def _is_news(polled: polling.Polled) -> bool:
    """Whether to log the poll: each problem once in an outage, and the end of the outage."""
    before = polled.source
    if not (polled.problem and before.error):
        _problems.pop(before.pk, None)
    if not polled.problem:
        return polled.state != before.state or bool(before.error)
    known = _problems.setdefault(before.pk, {before.error} if before.error else set())
    if polled.problem in known or len(known) >= PROBLEMS_PER_OUTAGE:
        return False
    known.add(polled.problem)
    return polled.problem != before.error


def _log_database_trouble(trouble: str) -> None:
    """Every task meets the same trouble, and hundreds may run in a minute."""
    now = time.monotonic()
    if now - _database_troubles.get(trouble, -math.inf) >= REPEAT_DATABASE_TROUBLE_SECONDS:
        _database_troubles[trouble] = now
        logger.warning("%s", trouble)


@contextmanager
def database_may_fail() -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        _log_database_trouble(database_trouble(error))
    finally:
        connection.close()
