import re
import subprocess
import sys
from importlib.metadata import version

from django.core.management import get_commands

from dashboard import cli
from tests.support.needs import ROOT


def printed(capsys, monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["capiscope", *words])
    cli.main()
    return capsys.readouterr().out


def test_help_and_the_manual_list_the_products_commands_and_no_others(capsys, monkeypatch):
    own = {name for name, app in get_commands().items() if app in ("collector", "dashboard")}
    manual = (ROOT / "docs/commands.md").read_text().partition("\n## ")[0]

    assert set(re.findall(r"^  (\w+)", printed(capsys, monkeypatch, "--help"), re.MULTILINE)) == own
    assert set(re.findall(r"^\| `([a-z]+)[ `]", manual, re.MULTILINE)) == own


def test_version(capsys, monkeypatch):
    assert printed(capsys, monkeypatch, "--version") == f"capiscope {version('capiscope')}\n"


def test_a_web_process_never_loads_the_kubernetes_client(monkeypatch):
    monkeypatch.setenv("CAPISCOPE_ACCESS", "anonymous")
    code = "import sys, dashboard.wsgi, dashboard.urls; print({'kubernetes', 'celery'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
