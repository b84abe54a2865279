import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from collector.management.base import ProductCommand
from collector.management.options import add_address_options, number_argument
from dashboard.access.startup import check_exposure
from dashboard.environment import as_host
from dashboard.operations.listening import every_address


class Command(ProductCommand):
    help = "Serve the pages and the API in production. `worker` and `beat` do the polling."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_options(parser)
        parser.add_argument(
            "--workers",
            type=number_argument(1, 256),
            default=2,
            metavar="N",
            help="how many processes answer; one for each core is enough (default: %(default)s)",
        )

    def handle(self, **options: Any) -> None:
        if sys.platform == "win32":
            raise CommandError("`web` runs gunicorn, which needs Linux or macOS. Use `capiscope serve`.")
        from dashboard.operations.web_server import WebServer

        check_exposure(options["host"])
        host = every_address() if options["host"] == "*" else options["host"]
        WebServer(bind=f"{as_host(host)}:{options['port']}", workers=options["workers"]).run()
