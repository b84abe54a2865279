"""What every command shares: an expected failure is one line, and never a traceback."""

import os
import sys
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import Error as DatabaseError

from collector.config import ConfigError
from collector.messages import database_trouble, one_line
from collector.objects.reading import SourceError
from collector.store.columns import FormatError
from collector.store.sources import Refused

USAGE_ERROR = 2
# What a shell reports for a program that SIGPIPE ended.
PIPE_CLOSED = 141
# Errors whose message names the cause and the remedy.
_EXPECTED = (ConfigError, FormatError, ImproperlyConfigured, Refused, SourceError)


class ProductCommand(BaseCommand):
    requires_system_checks: Any = []
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        return super().create_parser("capiscope", subcommand, allow_abbrev=False, **kwargs)

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except _EXPECTED as error:
            raise CommandError(str(error)) from error
        except DatabaseError as error:
            raise CommandError(database_trouble(error)) from error

    def run_from_argv(self, argv: list[str]) -> None:
        self._called_from_command_line = True
        options = vars(self.create_parser(*argv[:2]).parse_args(argv[2:]))
        try:
            self.execute(**options)
            sys.stdout.flush()
        except CommandError as error:
            if options["traceback"]:
                raise
            print(f"capiscope: {one_line(str(error))}", file=sys.stderr)
            sys.exit(error.returncode)
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough. A normal exit would flush, and fail again.
            os._exit(PIPE_CLOSED)


def prepare_database() -> None:
    """Creates the data folder and the tables, or brings them up to date."""
    call_command("migrate", verbosity=0, interactive=False)
