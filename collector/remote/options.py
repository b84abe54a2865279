"""The options that name a dashboard and choose clusters on it."""

from argparse import ArgumentParser
from collections.abc import Callable
from typing import Any

from django.core.management import CommandError

from collector.management.base import USAGE_ERROR
from collector.management.options import Options, argument
from collector.remote.client import dashboard_url
from collector.rules.selectors import all_of, parse_selector


def add_selection_options(parser: ArgumentParser, *, url_required: bool) -> None:
    """The command adds `--namespace` itself, since `report` has it for live sources too."""
    add = parser.add_argument
    add(
        "--url",
        required=url_required,
        type=argument(dashboard_url),
        help="the dashboard's address, with its prefix if it has one",
    )
    add(
        "-l",
        "--selector",
        action="append",
        default=[],
        type=argument(parse_selector),
        help="a label selector (repeatable: all must hold); an empty one selects everything",
    )
    add("--source", action="append", default=[], help="only this source (repeatable)")
    add("--name", action="append", default=[], help="only the cluster of this name (repeatable)")


def selection(options: Options, warn: Callable[[str], None]) -> dict[str, Any]:
    """The options as query parameters."""
    query = {name: options[name] or [] for name in ("source", "namespace", "name")}
    if not all(value.strip() for values in query.values() for value in values):
        # An unset shell variable would otherwise widen the question to the whole fleet.
        raise CommandError("--source, --namespace and --name cannot be empty.", returncode=USAGE_ERROR)
    if not all(selector.text for selector in options["selector"]):
        warn("An empty selector selects every cluster. Is a shell variable unset?")
    try:
        return query | {"selector": all_of(options["selector"]).text}
    except ValueError as error:
        raise CommandError(str(error), returncode=USAGE_ERROR) from None
