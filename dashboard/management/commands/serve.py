"""Web server, worker and beat in one process."""

import errno
import logging
import socket
import sys
import tempfile
from argparse import ArgumentParser
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.wsgi import get_wsgi_application
from django.db import connection, connections
from django.utils import timezone
from filelock import FileLock, Timeout
from msgspec.structs import replace
from waitress.server import create_server

from collector import services, threads
from collector.celery import use_broker
from collector.config import Configuration
from collector.demo import seed
from collector.management.base import USAGE_ERROR, ProductCommand, prepare_database
from collector.management.options import (
    Options,
    add_address_options,
    add_interval_option,
    add_source_options,
    configuration,
    names_sources,
    reloader,
)
from collector.models import Source
from collector.schedule import Schedule
from collector.sources import kubeconfig
from dashboard.access.startup import check_exposure
from dashboard.environment import as_host
from dashboard.operations.listening import every_address

logger = logging.getLogger(__name__)

WEB_THREADS = 8
# Threads start only as they are needed. No other worker steps in when hundreds of sources hang at once.
POLL_THREADS = 512
# A page gives up Python's lock for each row that it fetches, and a busy poll then keeps it for this long.
# At the default of 5 ms, a few hundred rows would take a second.
THREAD_SWITCH_SECONDS = 0.0005


class Command(ProductCommand):
    help = "Poll the sources and serve the dashboard, in one process and without Redis."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--demo", action="store_true", help="show a simulated fleet, and keep nothing")
        add_source_options(parser)
        add_interval_option(parser)
        add_address_options(parser)

    def handle(self, **options: Any) -> None:
        check_exposure(options["host"])
        use_broker(None)
        with threads.stoppable() as stack:
            configured = self._configuration(options)
            listener = stack.enter_context(_listen(options["host"], options["port"]))
            if configured is None:
                self._say("Simulating a fleet, in a database that is thrown away afterwards.")
                configured = _start_demo(stack, options["interval"])
                schedule = Schedule(configured)
            else:
                prepare_database()
                _take_data_folder(stack)
                schedule = Schedule(configured, reloader(options))
            threads.allow_open_files(min(len(configured.sources), POLL_THREADS))
            web = create_server(
                get_wsgi_application(),
                sockets=[listener],
                threads=WEB_THREADS,
                ident="capiscope",
                # select() fails on a file descriptor above 1,023, and polls can hold all those below.
                asyncore_use_poll=True,
            )
            connection.close()
            sys.setswitchinterval(THREAD_SWITCH_SECONDS)
            self._say(f"Polling {services.polled_names(configured.sources)}.")
            self._say(f"The dashboard is at {_url(options['host'], listener)} (Ctrl-C stops it).")
            threads.run_together(
                web=web.run,
                worker=partial(services.run_worker, POLL_THREADS),
                beat=partial(services.run_beat, schedule),
            )

    def _configuration(self, options: Options) -> Configuration | None:
        """None for the demo."""
        if options["demo"] or settings.DEMO:
            if names_sources(options):
                raise CommandError(
                    "The demo reads no real source. Leave out either the sources or --demo (CAPISCOPE_DEMO).",
                    returncode=USAGE_ERROR,
                )
            return None
        if names_sources(options) or settings.CONFIG_FILE or kubeconfig.default_paths():
            return configuration(options)
        if _holds_dumps():
            self._say("There is no kubeconfig, so only ingested dumps are shown.")
            return Configuration()
        self._say(
            "There is no kubeconfig at $KUBECONFIG or ~/.kube/config, so this is the demo. "
            "Name one with --kubeconfig to see a real fleet."
        )
        return None

    def _say(self, text: str) -> None:
        if settings.LOG_FORMAT == "json":
            logger.info("%s", text)
        else:
            self.stdout.write(text)
            self.stdout.flush()


def _holds_dumps() -> bool:
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    prepare_database()
    return any(source.spec.ingested for source in Source.objects.filter(retired_at=None))


def _listen(host: str, port: int) -> socket.socket:
    address = every_address() if host == "*" else host.strip("[]")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return socket.create_server(
            (address, port), family=family, dualstack_ipv6=(host, address) == ("*", "::")
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(
                f"Port {port} on {host} is in use, perhaps by another `capiscope serve`. "
                "Stop that, or choose another with --port."
            ) from None
        cause = str(error.strerror).partition(" (while")[0]
        raise CommandError(
            f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port."
        ) from None


def _url(host: str, listener: socket.socket) -> str:
    if settings.PUBLIC_URL:
        return f"{settings.PUBLIC_URL.geturl()}/"
    return f"http://{'localhost' if host == '*' else as_host(host)}:{listener.getsockname()[1]}/"


def _take_data_folder(stack: ExitStack) -> None:
    """Two of them on one database would retire each other's sources."""
    if connection.vendor != "sqlite":
        return
    file = Path(connection.settings_dict["NAME"])
    try:
        stack.enter_context(FileLock(f"{file}.serve.lock", timeout=0))
    except Timeout:
        raise CommandError(
            f"Another `capiscope serve` is using the data folder {file.parent}. "
            "Stop that, or choose another with CAPISCOPE_DATA_DIR."
        ) from None
    # Left by a predecessor that was killed. Should one belong to a running `poll`, that starts over.
    Source.objects.update(leased_until=None)


def _start_demo(stack: ExitStack, interval: timedelta | None) -> Configuration:
    folder = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="capiscope-demo-", ignore_cleanup_errors=True)
    )
    connection.close()
    del connections["default"]
    settings.DEMO = True
    settings.DATABASES["default"] = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": str(Path(folder, "demo.sqlite3")),
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;",
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
        },
    }
    connections.settings = connections.configure_settings(settings.DATABASES)
    prepare_database()
    seeded = seed(timezone.now())
    if interval is None:
        return seeded
    return replace(
        seeded, sources=[replace(spec, interval=interval, stale_after=None) for spec in seeded.sources]
    )
