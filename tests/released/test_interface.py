"""Every name that the release offered is still offered."""

import csv
import re

import pytest
from django.core.management import get_commands, load_command_class

from tests.released.installations import RELEASE, Installation

LINES = [line.split() for line in (RELEASE / "interface.txt").read_text().splitlines()]
OPENAPI = "/api/v1/openapi.json"


def released(kind):
    found = {tuple(words) for first, *words in LINES if first == kind}
    assert found
    return found


def csv_path(name):
    return f"/api/v1/{name}.csv" + ("?version=v1.34" if name == "wave" else "")


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    installation = Installation.on_sqlite(RELEASE, tmp_path_factory.mktemp("interface"))
    installation.capiscope("migrate")
    return installation.ask([OPENAPI, "/metrics", *{csv_path(name) for name, _, _ in released("csv")}])


@pytest.mark.parametrize("command", sorted({line[0] for line in LINES} - {"csv", "metric", "route"}))
def test_flags(command):
    parser = load_command_class(get_commands()[command], command).create_parser("capiscope", command)
    offered = {(flag,) for flag in parser._option_string_actions}

    assert released(command) - offered == set()


def test_routes_and_parameters(replies):
    offered = set()
    for path, operations in replies[OPENAPI]["paths"].items():
        route = path.removeprefix("/api/v1")
        offered |= {(route,), *((route, found["name"]) for found in operations["get"].get("parameters", ()))}

    assert released("route") - offered == set()


def test_csv_columns_in_their_places(replies):
    offered = set()
    for name in {name for name, _, _ in released("csv")}:
        header = next(csv.reader(replies[csv_path(name)].removeprefix("\ufeff").splitlines()))
        offered |= {(name, str(place), column) for place, column in enumerate(header)}

    assert released("csv") - offered == set()


def test_metrics(replies):
    offered = {(name,) for name in re.findall(r"^# TYPE (\S+)", replies["/metrics"], re.MULTILINE)}

    assert released("metric") - offered == set()
