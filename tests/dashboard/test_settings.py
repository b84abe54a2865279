import os
import re
import runpy
import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from tests.support.needs import ROOT

PROXY = {"ACCESS": "proxy", "PROXY_SECRET": "s" * 32, "GROUPS": "platform: everything"}


@pytest.fixture
def load(monkeypatch):
    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"CAPISCOPE_{name}", str(value))
        return runpy.run_path(ROOT / "dashboard/settings.py")

    return load


def manage(*arguments, **variables):
    environment = os.environ | {f"CAPISCOPE_{name}": value for name, value in variables.items()}
    command = [sys.executable, ROOT / "manage.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ACCESS", "open"),
        ("ACCESS", "proxy"),
        ("ALLOWED_HOSTS", "*"),
        ("ALLOWED_HOSTS", "localhost:8000"),
        ("ALLOWED_HOSTS", "example.com"),
        ("BROKER_URL", "amqp://user:hunter2@host"),
        ("BROKER_URL", "redis://:hunter2/x@host"),
        ("DATABASE_URL", "mysql://user:hunter2@host/name"),
        ("DATABASE_URL", "postgres://user:hunter2#x@host/name"),
        ("DATABASE_URL", "postgres://user:hunter2@host"),
        ("DATABASE_URL_FILE", "postgres://user:hunter2@host/name"),
        ("DATABSE_URL", "postgres://user:hunter2@host/name"),
        ("DEMO", "maybe"),
        ("GROUPS", "platform: everything"),
        ("LOG_FORMAT", "xml"),
        ("LOG_LEVEL", "debug"),
        ("PROXY_SECRET", "hunter2"),
        ("PROXY_SECRET", "hunter2" * 5),
        ("PROXY_USER_HEADER", "X_User"),
        ("PUBLIC_URL", "https://example.com"),
        ("PUBLIC_URL", "localhost/capiscope"),
        ("PUBLIC_URL", "http://user:hunter2@localhost"),
        ("PUBLIC_URL", "http://localhost/a/../b"),
        ("RETENTION_DAYS", "0"),
        ("RETENTION_DAYS", "30d"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"CAPISCOPE_{name}") as refusal:
        load(**{name: value})

    assert "hunter2" not in str(refusal.value)


def test_a_bad_setting_stops_a_command_with_one_line():
    done = manage("migrate", RETENTION_DAYS="soon")

    assert done.returncode == 1
    assert re.fullmatch(r"capiscope: CAPISCOPE_RETENTION_DAYS must be .*\n", done.stderr)


def test_a_secret_can_come_from_a_file_as_editors_save_it(load, tmp_path):
    (tmp_path / "url").write_bytes(b"\xef\xbb\xbfpostgres://user:p%40ss@db/name?sslmode=require\r\n")

    database = load(DATABASE_URL_FILE=tmp_path / "url")["DATABASES"]["default"]

    assert (database["PASSWORD"], database["NAME"], database["OPTIONS"]["sslmode"]) == (
        "p@ss",
        "name",
        "require",
    )
    with pytest.raises(ImproperlyConfigured, match="both set"):
        load(DATABASE_URL="postgres://other/name")


def test_the_public_url_gives_the_host_and_the_prefix(load):
    settings = load(
        ACCESS="token", PUBLIC_URL="https://Tools.example.com:8443/fleet/", ALLOWED_HOSTS="fd00::7, a"
    )

    assert (settings["FORCE_SCRIPT_NAME"], settings["STATIC_URL"]) == ("/fleet", "/fleet/static/")
    assert settings["ALLOWED_HOSTS"][3:] == ["[fd00::7]", "a", "tools.example.com"]


def test_variables_that_kubernetes_adds_and_empty_ones_change_nothing(load):
    settings = load(PORT="tcp://10.0.0.1:8000", SERVICE_HOST="10.0.0.1", TOKEN="x", ACCESS="", PUBLIC_URL=" ")

    assert (settings["ACCESS"], settings["PUBLIC_URL"]) == ("local", None)


def test_the_deployment_check_is_clean():
    done = manage("check", "--deploy", "--fail-level=WARNING", PUBLIC_URL="https://example.com/a", **PROXY)

    assert done.returncode == 0, done.stderr
    assert "no issues" in done.stdout


def test_the_reference_lists_every_setting_and_no_other(load):
    rows = re.findall(r"^\| (`CAPISCOPE_.*?) \|", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)

    assert set(re.findall(r"CAPISCOPE_\w+", " ".join(rows))) == load()["env"].names | {"CAPISCOPE_TOKEN"}
