"""`capiscope ingest`: a dump as one poll, for sites that cannot be reached."""

from argparse import ArgumentParser
from datetime import datetime, timedelta
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from collector.assessment import newest_time
from collector.management.base import ProductCommand, prepare_database
from collector.management.options import (
    add_config_option,
    apply_fleet_settings,
    ingested_spec,
    name_argument,
    time_argument,
)
from collector.messages import one_line
from collector.objects.records import Malformed
from collector.sources.dumps import NothingRelevant, read_dump
from collector.store import sources
from collector.store.judging import judge_all_due
from collector.store.ring_records import record_passes
from collector.times import stamp

# Room for a site's clock that is wrong, or set to local time.
MAX_AHEAD = timedelta(days=1)


class Command(ProductCommand):
    help = "Store a dump as one poll of a source. What an earlier dump held and this one lacks is gone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
        parser.add_argument(
            "--source", required=True, type=name_argument, metavar="NAME", help="made on first use"
        )
        parser.add_argument(
            "--at",
            type=time_argument,
            metavar="TIME",
            help="when the dump was made (default: the newest time at which something in it happened)",
        )
        parser.add_argument(
            "--allow-empty", action="store_true", help="accept a dump with no objects: everything is gone"
        )
        add_config_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            reading = read_dump(options["paths"], allow_empty=options["allow_empty"])
        except NothingRelevant as error:
            raise CommandError(f"{error} If everything is really gone, add --allow-empty.") from error
        records, now = reading.records, timezone.now()
        at: datetime = options["at"] or newest_time(records) or now
        # It would never go stale, and every later dump would be refused as older.
        if at > now + MAX_AHEAD:
            raise CommandError(
                f"This dump's time, {stamp(at)}, is in the future. Give its true time with --at."
            )
        prepare_database()
        spec = ingested_spec(options["source"], options)
        sources.ingest(spec, reading, at)
        apply_fleet_settings(options)
        # An end of life or an expiry may have come since the dump was made.
        judge_all_due(now)
        record_passes(now)
        malformed = sorted(record.warning for record in records if isinstance(record, Malformed))
        for warning in (*reading.notes, *malformed):
            self.stderr.write(one_line(f"warning: {warning}"), str)
        count = len(records) - len(malformed)
        self.stdout.write(f"{spec.name}: stored {count} object{'' if count == 1 else 's'} as of {stamp(at)}.")
