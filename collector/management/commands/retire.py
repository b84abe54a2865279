"""`capiscope retire`: for an ingested source from which no more dumps will come."""

from argparse import ArgumentParser
from typing import Any

from django.utils import timezone

from collector.management.base import ProductCommand, prepare_database
from collector.management.options import name_argument
from collector.store import sources


class Command(ProductCommand):
    help = "Retire an ingested source. Its history stays; totals and gates leave it out."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", type=name_argument, metavar="NAME")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        sources.retire(options["name"], timezone.now())
        self.stdout.write(f"{options['name']} is retired. Its history stays, and a new dump revives it.")
