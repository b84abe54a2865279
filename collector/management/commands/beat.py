import logging
import time
from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import Error as DatabaseError
from django.db import connection

from collector import services, threads
from collector.celery import use_broker
from collector.management.base import ProductCommand
from collector.management.options import add_interval_option, add_source_options, configuration, reloader
from collector.messages import database_trouble
from collector.schedule import Schedule

logger = logging.getLogger(__name__)


class Command(ProductCommand):
    help = "Schedule a poll of each source for the workers, and retire the sources that are no longer listed."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_source_options(parser)
        add_interval_option(parser)

    def handle(self, **options: Any) -> None:
        use_broker(services.shared_broker())
        with threads.stoppable():
            configured = configuration(options)
            schedule = _once_the_database_is_ready(partial(Schedule, configured, reloader(options)))
            logger.info("Scheduling polls of %s.", services.polled_names(configured.sources))
            threads.run_together(beat=partial(services.run_beat, schedule))


def _once_the_database_is_ready(start: Callable[[], Schedule]) -> Schedule:
    """A deployment starts beat and the migration together."""
    logged = ""
    while True:
        try:
            return start()
        except DatabaseError as error:
            connection.close()
            if (trouble := database_trouble(error)) != logged:
                logger.warning("Waiting for the database. %s", logged := trouble)
            time.sleep(1)
