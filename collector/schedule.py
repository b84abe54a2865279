"""What beat does each second. The schedule is in the database, so any number of beats send each poll once."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Q
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from collector.celery import QUEUE, app
from collector.config import ConfigError
from collector.messages import database_trouble, one_line
from collector.models import Source
from collector.objects.reading import SourceError
from collector.sources.spec import SourceSpec
from collector.store.sources import Refused, configure, register
from collector.tasks import judge_due, poll_source, prune_history

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
RELOAD_EVERY = timedelta(seconds=3)
CHORES = {prune_history: timedelta(days=1), judge_due: timedelta(hours=1)}


class Schedule:
    def __init__(self, specs: list[SourceSpec], reload: Callable[[], list[SourceSpec]] | None = None) -> None:
        """Makes these the polled sources, all due at once. `reload` gives the list as it stands later."""
        self._reload = reload
        self._troubles: dict[str, str] = {}
        self._reload_at = timezone.now()
        self._chores_at = dict.fromkeys(CHORES, self._reload_at)
        self._adopt(specs, timezone.now())
        Source.objects.filter(pk__in=self._source_ids).update(next_poll_at=None)

    def tick(self, now: datetime) -> None:
        if self._reload and now >= self._reload_at:
            self._reload_at = now + RELOAD_EVERY
            with self._riding_out("The source list is kept as it was", "The source list is readable again"):
                if (specs := self._reload()) != self._specs:
                    self._adopt(specs, now)
                    logger.info("The source list changed, and has %d to poll.", len(self._source_ids))
        with self._riding_out("Polls are suspended", "Polls resume"):
            self._send_due(now)

    def _adopt(self, specs: list[SourceSpec], now: datetime) -> None:
        sources = configure([spec for spec in specs if not spec.ingested], now)
        self._source_ids = [source.pk for source in sources]
        # Settings alone neither create an ingested source nor revive one: only a dump does.
        ingested = {spec.name: spec for spec in specs if spec.ingested}
        for source in Source.objects.filter(name__in=ingested, retired_at=None):
            register(ingested[source.name])
        # New settings may judge an ingested source otherwise, and no poll would notice.
        self._chores_at[judge_due] = now
        self._specs = specs

    def _send_due(self, now: datetime) -> None:
        due = Source.objects.filter(
            Q(next_poll_at=None) | Q(next_poll_at__lte=now),
            Q(leased_until=None) | Q(leased_until__lte=now),
            pk__in=self._source_ids,
            retired_at=None,
        )
        sources = list(due.only("settings", "lease").order_by("next_poll_at"))
        chores = [task for task, at in self._chores_at.items() if now >= at]
        if not sources and not chores:
            return
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            channel: Any = broker.default_channel
            waiting = channel.queue_declare(QUEUE).message_count
            producer = app.amqp.Producer(broker)
            # While no worker takes them, the queue holds one round of tasks and no more.
            room = max(0, len(self._source_ids) + len(CHORES) - waiting)
            for task in chores[:room]:
                task.apply_async(producer=producer)
                self._chores_at[task] = now + CHORES[task]
                room -= 1
            for source in sources[:room]:
                if due.filter(pk=source.pk).update(next_poll_at=now + source.spec.interval):
                    poll_source.apply_async((source.pk, source.lease), producer=producer)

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
