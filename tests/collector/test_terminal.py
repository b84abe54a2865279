import io
import re

import pytest
from rich.text import Text

from collector.terminal import print_report
from tests.support.builders import START, classic, leaving, machine, moved, worker
from tests.support.recordings import assess


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def narrow_colour_terminal(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def printed(objects, file):
    print_report(assess(objects, START), file)
    return file.getvalue()


def upgrading(message="a budget refuses eviction"):
    draining = leaving("v1.34.2", "DrainingNode", message, deleted=-5)
    old = machine("old", draining, owner=("MachineSet", "shop-md-set"))
    return [*classic(), old]


def test_in_a_pipe_a_row_is_one_plain_line_however_long():
    text = printed(upgrading(), io.StringIO())
    header, row, _, _, cause, _, summary = (re.split(r"  +", line) for line in text.splitlines())
    assert header == ["CLUSTER", "STATE", "HEALTH", "TARGET", "CONTROL PLANE", "WORKERS"]
    assert row == [
        "team/shop",
        "Upgrading 99%",
        "Healthy",
        "v1.35.1",
        "v1.35.1 (1)",
        "v1.34.2 (1), v1.35.1 (1)",
    ]
    assert cause[:2] == ["team/shop", "DrainBlocked"]
    assert re.fullmatch(
        "Machine old: a budget refuses eviction .* See: kubectl -n team describe .*/old", cause[2]
    )
    assert summary == ["1 cluster at 2026-01-10T00:00:00Z: 1 Upgrading."]


def test_in_a_terminal_it_has_colour_and_fits_without_cutting_anything():
    coloured = printed(upgrading("word " * 60 + "last"), Terminal())
    text = Text.from_ansi(coloured).plain
    assert text != coloured.rstrip()
    assert max(map(len, text.splitlines())) <= 80
    assert (text.count("word"), text.count("last")) == (60, 1)


@pytest.mark.parametrize("file", [io.StringIO, Terminal])
def test_text_from_a_cluster_is_neither_markup_nor_an_escape_sequence(file):
    text = printed(upgrading("[/red] :smile: \x1b[2J\u202e"), file())
    assert r"[/red] :smile: \x1b[2J\u202e" in text


def test_what_needs_a_person_comes_first():
    drifted = moved(classic(worker_kubelet="v1.35.0"), "zoo")
    lines = printed([*classic(), *drifted], io.StringIO()).splitlines()
    assert [line.split()[:2] for line in lines[1:3]] == [["zoo/shop", "Drifted"], ["team/shop", "UpToDate"]]


def test_what_is_not_known_to_run_is_marked():
    joining = worker("v1.35.1", None, "new") | {"status": {}}
    text = printed([worker("v1.35.1", None), joining], io.StringIO())
    assert re.search(
        r"Unknown, incomplete .* unknown +v1.35.1 \(1 joining\), v1.35.1 \(1 unconfirmed\)", text
    )
    assert "Cluster shop itself is not among the objects read." in text
