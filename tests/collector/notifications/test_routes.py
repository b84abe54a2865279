"""The key `notifications`, and what `doctor` says of it."""

import io

import pytest
from django.core.management import CommandError, call_command

from collector import config
from tests.support.receiver import SECRET

URL = f"json://127.0.0.1/{SECRET}"


def written(tmp_path, *routes):
    (tmp_path / "c.yaml").write_text("notifications:\n" + "".join(f"  - {route}\n" for route in routes))
    return tmp_path / "c.yaml"


@pytest.mark.parametrize(
    ("route", "message"),
    [
        *((f"{{name: a, {key}: '{URL}'}}", " holds a URL") for key in ("url", "urlFile", "urlEnv", "slack")),
        (f"{{name: a, events: ['{URL}']}}", " holds a URL"),
        (URL, " holds a URL"),
        ("{name: a}", " needs either urlFile or urlEnv"),
        ("{name: a, urlEnv: A, urlFile: b}", " needs either urlFile or urlEnv"),
        (f"{{name: a, urlEnv: {SECRET}/x}}", ".urlEnv must be the name"),
        ("{name: first, urlEnv: A}", ".name is 'first', as is"),
        ("{name: a, urlEnv: A, events: []}", ".events is empty"),
        (
            "{name: a, urlEnv: A, events: UpgradeStaled}",
            ".events has the unknown type 'UpgradeStaled'. Write",
        ),
        ("{name: a, urlEnv: A, selector: a=b, events: SourceFailed}", ".events has SourceFailed"),
        ("{name: a, urlEnv: A, selector: 'a in'}", ".selector is not valid"),
    ],
)
def test_a_mistake_names_its_place_and_never_the_url(tmp_path, route, message):
    with pytest.raises(config.ConfigError) as refused:
        config.load(written(tmp_path, "{name: first, urlEnv: A}", route))

    assert f"notifications[1]{message}" in str(refused.value)
    assert SECRET not in str(refused.value)


@pytest.mark.django_db
def test_doctor_loads_each_url_and_sends_nothing(tmp_path, webhook, monkeypatch):
    monkeypatch.setenv("GOOD_URL", webhook.url("good"))
    files = {"unknown": f"nothing://{SECRET}", "two": f"{URL}\n{URL}", "empty": "\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    listed = [f"{{name: {name}, urlFile: {name}}}" for name in (*files, "absent")]
    path, output = written(tmp_path, "{name: good, urlEnv: GOOD_URL}", *listed), io.StringIO()

    with pytest.raises(CommandError, match="4 checks failed"):
        call_command("doctor", "--config", str(path), stdout=output)

    for words in (
        "Set CAPISCOPE_PUBLIC_URL",
        "good: The URL loads",
        "unknown: Apprise cannot load",
        "two: There are 2 lines",
        "empty: There is no URL",
        "absent: Cannot read",
    ):
        assert words in output.getvalue()
    assert SECRET not in output.getvalue()
    assert webhook.requests == []


def test_a_team_may_ask_to_hear_when_its_clusters_are_rebased(tmp_path):
    path = written(tmp_path, "{name: a, urlEnv: A, selector: team=a, events: ClassChanged}")
    assert config.load(path).fleet.notifications[0].events == ("ClassChanged",)
