"""What beat does each second. The schedule is in the database, so any number of beats send each poll once."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import F
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from collector.celery import QUEUE, app
from collector.config import ConfigError, Configuration
from collector.messages import database_trouble, one_line
from collector.models import Source
from collector.objects.reading import SourceError
from collector.polling import backoff, hung
from collector.store import fleet_settings, pulse, routes
from collector.store.leases import CLOCK_SKEW, is_due, is_free
from collector.store.sources import Refused, configure, register
from collector.tasks import (
    DUE_DATES,
    follow_plans,
    judge_due,
    notify,
    poll_source,
    prune_history,
    read_release_feed,
)

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
RELOAD_EVERY = timedelta(seconds=3)
# Of the sources whose last poll hung, so many are polled at once. The other threads stay free for the rest.
HUNG_POLLS = 128
# By the name of the task.
CHORES = {
    prune_history.name: timedelta(days=1),
    judge_due.name: timedelta(hours=1),
    follow_plans.name: timedelta(seconds=10),
    DUE_DATES: timedelta(minutes=5),
    # The task reads only the products that are due.
    read_release_feed.name: timedelta(minutes=30),
}
_TIMINGS = ("settings", "lease", "leased_until", "next_poll_at", "failures", "state", "last_poll_seconds")


class Schedule:
    def __init__(
        self, configuration: Configuration, reload: Callable[[], Configuration] | None = None
    ) -> None:
        """Puts the configuration in force, with every poll due. `reload` gives it as it stands later."""
        self._reload = reload
        self._troubles: dict[str, str] = {}
        # By id, the lease that each hung source had when its poll was sent.
        self._retries: dict[int, int] = {}
        self._reload_at = timezone.now()
        self._chores_at = dict.fromkeys(CHORES, self._reload_at)
        self._adopt(configuration, timezone.now())
        Source.objects.filter(pk__in=self._source_ids).update(next_poll_at=None)

    def tick(self, now: datetime) -> None:
        if self._reload and is_due(self._reload_at, RELOAD_EVERY, now):
            self._reload_at = now + RELOAD_EVERY
            with self._riding_out(
                "The configuration is kept as it was", "The configuration is readable again"
            ):
                self._follow(self._reload(), now)
        with self._riding_out("Polls are suspended", "Polls resume"):
            self._send_due(now)

    def _follow(self, configuration: Configuration, now: datetime) -> None:
        if configuration != self._configuration:
            self._adopt(configuration, now)
            logger.info("The configuration changed, and has %d to poll.", len(self._source_ids))
        elif fleet_settings.load() != configuration.fleet:
            # An `ingest` or a `poll` was given another file. Its settings must not outlast it.
            self._adopt(configuration, now)

    def _adopt(self, configuration: Configuration, now: datetime) -> None:
        specs = configuration.sources
        sources = configure([spec for spec in specs if not spec.ingested], now)
        self._source_ids = [source.pk for source in sources]
        # Settings alone neither create an ingested source nor revive one: only a dump does.
        ingested = {spec.name: spec for spec in specs if spec.ingested}
        for source in Source.objects.filter(name__in=ingested, retired_at=None):
            register(ingested[source.name])
        fleet_settings.store(configuration.fleet)
        # New settings may judge an ingested source otherwise, and no poll would notice.
        self._chores_at[judge_due.name] = now
        if configuration.fleet.plans:
            self._chores_at[follow_plans.name] = self._chores_at[DUE_DATES] = now
        else:
            self._chores_at.pop(follow_plans.name, None)
            self._chores_at.pop(DUE_DATES, None)
        if configuration.fleet.release_feed:
            self._chores_at[read_release_feed.name] = now
        else:
            self._chores_at.pop(read_release_feed.name, None)
        self._configuration = configuration

    def _send_due(self, now: datetime) -> None:
        sources = self._due_sources(now)
        chores = [task for task, at in self._chores_at.items() if is_due(at, CHORES[task], now)]
        cursors = routes.due(now) if self._configuration.fleet.notifications else []
        if not sources and not chores and not cursors:
            return
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            channel: Any = broker.default_channel
            waiting = channel.queue_declare(QUEUE).message_count
            producer = app.amqp.Producer(broker)
            # While no worker takes them, the queue holds one round of tasks and no more.
            room = max(0, len(self._source_ids) + len(self._chores_at) + len(cursors) - waiting)
            for task in chores[:room]:
                app.send_task(task, producer=producer, ignore_result=True)
                self._chores_at[task] = now + CHORES[task]
                room -= 1
            for cursor in cursors[:room]:
                if routes.take_turn(cursor, now):
                    notify.apply_async((cursor.name, cursor.lease), producer=producer)
                    room -= 1
            for source in sources[:room]:
                if self._take_turn(source, now):
                    poll_source.apply_async((source.pk, source.lease), producer=producer)
                    if hung(source):
                        self._retries[source.pk] = source.lease

    def _due_sources(self, now: datetime) -> list[Source]:
        """Those that answer come first, and among equals the one that has waited longest."""
        polled = Source.objects.filter(retired_at=None).only(*_TIMINGS)
        # Leaving out the many that are plainly not due keeps a tick cheap.
        near = polled.exclude(next_poll_at__gt=now, next_poll_at__lte=now + CLOCK_SKEW)
        configured = set(self._source_ids)
        due = [
            source
            for source in near.order_by(F("next_poll_at").asc(nulls_first=True), "pk")
            if source.pk in configured and _needs_poll(source, now)
        ]
        answering = [source for source in due if not hung(source)]
        if len(answering) == len(due):
            return due
        self._retries = {
            source.pk: self._retries[source.pk]
            for source in polled.filter(pk__in=self._retries)
            if _is_under_way(source, self._retries[source.pk], now)
        }
        return answering + list(filter(hung, due))[: max(0, HUNG_POLLS - len(self._retries))]

    def _take_turn(self, source: Source, now: datetime) -> bool:
        """False if another beat has sent this poll, or a worker has begun one, since the source was read."""
        unchanged = Source.objects.filter(pk=source.pk, lease=source.lease, next_poll_at=source.next_poll_at)
        try:
            return bool(unchanged.update(next_poll_at=now + source.spec.interval))
        except DatabaseError as error:
            pulse.note_refusal(self._source_ids, error)
            raise

    @contextmanager
    def _riding_out(self, consequence: str, recovery: str) -> Iterator[None]:
        """Logs a trouble when it begins and when it ends. A later tick tries again."""
        trouble = ""
        try:
            yield
        except (ConfigError, Refused, SourceError) as error:
            trouble = str(error)
        except DatabaseError as error:
            connection.close()
            trouble = database_trouble(error)
        except (BrokerError, RedisError, OSError) as error:
            trouble = f"Cannot use Redis: {error} Check that it is running, and CAPISCOPE_BROKER_URL."
        if trouble != self._troubles.get(consequence, ""):
            self._troubles[consequence] = trouble
            if trouble:
                logger.warning("%s. %s", consequence, one_line(trouble))
            else:
                logger.info("%s.", recovery)


def _is_under_way(source: Source, sent_lease: int, now: datetime) -> bool:
    """Whether a poll that was sent runs, or waits in the queue. Once due again, it counts as lost."""
    return not is_free(source, now) or (source.lease == sent_lease and not _needs_poll(source, now))


def _needs_poll(source: Source, now: datetime) -> bool:
    wait = backoff(source.spec.interval, max(source.failures, 1))
    return is_due(source.next_poll_at, wait, now) and is_free(source, now)
