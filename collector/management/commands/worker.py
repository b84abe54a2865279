import logging
from argparse import ArgumentParser
from functools import partial
from typing import Any

from collector import services, threads
from collector.celery import use_broker
from collector.management.base import ProductCommand
from collector.management.options import number_argument

logger = logging.getLogger(__name__)


class Command(ProductCommand):
    help = "Run the polls that beat schedules. Start as many workers as you like."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=number_argument(1, threads.MAX_CONCURRENCY),
            default=threads.DEFAULT_CONCURRENCY,
            metavar="N",
            help="how many polls may run at once; keep it above the number of sources that might hang "
            "together (default: %(default)s)",
        )

    def handle(self, **options: Any) -> None:
        use_broker(services.shared_broker())
        threads.allow_open_files(options["concurrency"])
        with threads.stoppable():
            logger.info("Waiting for polls.")
            threads.run_together(worker=partial(services.run_worker, options["concurrency"]))
