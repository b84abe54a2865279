"""Celery's worker and beat, as jobs for `threads.run_together`."""

import logging
from typing import Any

from celery import beat
from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils import timezone

from collector import turns
from collector.celery import app
from collector.messages import one_line
from collector.rules.finding_codes import listing
from collector.schedule import TICK_SECONDS, Schedule
from collector.sources.spec import SourceSpec


def shared_broker() -> str:
    if settings.BROKER_URL is None:
        raise ImproperlyConfigured(
            "Separate workers and beat need Redis. Set CAPISCOPE_BROKER_URL, or run `capiscope serve`, "
            "which needs none."
        )
    return str(settings.BROKER_URL)


def polled_names(specs: list[SourceSpec]) -> str:
    names = [spec.name for spec in specs if not spec.ingested]
    return one_line(listing(names)) if names else "no source"


def find_tasks() -> None:
    """Those in the `tasks` module of each installed application."""
    app.autodiscover_tasks([each.name for each in apps.get_app_configs()], force=True)


def run_worker(concurrency: int) -> None:
    turns.keep_connections()
    logging.getLogger("celery.worker.consumer.consumer").addFilter(_without_traceback)
    find_tasks()
    app.WorkController(
        pool_cls="threads",
        concurrency=concurrency,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    ).start()


def run_beat(schedule: Schedule) -> None:
    class Scheduler(beat.Scheduler):
        def tick(self, *args: Any, **kwargs: Any) -> float:
            schedule.tick(timezone.now())
            return TICK_SECONDS

    beat.Service(app, scheduler_cls=Scheduler).start()


def _without_traceback(record: logging.LogRecord) -> bool:
    """Losing Redis is expected, and Celery reconnects."""
    if record.levelno <= logging.WARNING:
        record.exc_info = None
    return True
