import signal
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from collector import polling, threads
from collector.management.base import ProductCommand, prepare_database
from collector.management.options import (
    add_interval_option,
    add_source_options,
    apply_fleet_settings,
    source_specs,
)
from collector.models import Source
from collector.reports import SourceState
from collector.store.ring_records import record_passes
from collector.store.sources import register


class Command(ProductCommand):
    help = (
        "Poll the sources once into the database, and retire or prune nothing. "
        "Exits with 1 if a source is Failed, but not if it is Partial."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_source_options(parser)
        add_interval_option(parser)

    def handle(self, **options: Any) -> None:
        specs = source_specs(options)
        threads.allow_open_files(min(len(specs), threads.DEFAULT_CONCURRENCY))
        with threads.stoppable(128 + signal.SIGINT):
            prepare_database()
            sources = [register(spec) for spec in specs]
            apply_fleet_settings(options)
            pool = ThreadPoolExecutor(threads.DEFAULT_CONCURRENCY)
            failed = 0
            for polled in pool.map(self._poll, sources):
                self.stdout.write(str(polled))
                failed += polled.state is SourceState.FAILED
            record_passes(timezone.now())
        if failed:
            raise CommandError(f"{failed} of {len(sources)} sources failed.")

    def _poll(self, source: Source) -> polling.Polled:
        if (polled := polling.poll(source.pk)) is None:
            self.stderr.write(f"{source.name}: waiting for another poll of it to end.", str)
        while polled is None:
            time.sleep(0.5)
            # A running `capiscope beat` may have retired this source, if its own list lacks it.
            polled = polling.poll(register(source.spec).pk)
        return polled
