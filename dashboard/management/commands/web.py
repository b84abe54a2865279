import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from collector.management.base import ProductCommand
from collector.management.options import number_argument
from dashboard.access.startup import check_exposure
from dashboard.environment import as_host
from dashboard.operations.listening import every_address


class Command(ProductCommand):
    help = "Serve the pages and the API in production. `worker` and `beat` do the polling."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--host", default="127.0.0.1", help="where to listen; * is every address (default: %(default)s)"
        )
        parser.add_argument(
            "--port", type=number_argument(0, 65535), default=8000, help="default: 8000; 0 takes a free one"
        )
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
