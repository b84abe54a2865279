"""`report --url` against the real routes."""

import csv
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from collector.management.commands.report import Command
from collector.remote import fleet
from tests.support.builders import NEW, OLD, fleet_class, fleet_cluster
from tests.support.dashboard import serve_dashboard
from tests.support.dumps import store

pytestmark = pytest.mark.django_db(transaction=True)
dashboard = pytest.fixture(serve_dashboard, name="dashboard")


@pytest.fixture
def report(dashboard, capfd):
    def run(*arguments):
        url = f"http://127.0.0.1:{dashboard.server.server_port}"
        try:
            Command().run_from_argv(["capiscope", "report", "--url", url, *arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    return run


def now_holds(*names, version=NEW, ago=0, **options):
    clusters = [fleet_cluster(name, version) for name in names]
    store(*clusters, at=timezone.now() - timedelta(seconds=ago), **options)


def names(text):
    return [row["name"] for row in csv.DictReader(text.splitlines())]


def test_every_page_of_the_list_is_read(report, monkeypatch):
    monkeypatch.setattr(fleet, "PAGE_SIZE", 2)
    now_holds(*"abcde")
    code, out, err = report("-o", "csv")
    assert (code, names(out), err) == (0, list("abcde"), "")


def test_a_cluster_that_goes_between_two_pages_hides_no_other(report, dashboard, monkeypatch):
    monkeypatch.setattr(fleet, "PAGE_SIZE", 2)
    now_holds(*"abcd", ago=5)
    dashboard.script = [None, lambda: now_holds(*"bcd")]
    assert names(report("-o", "csv")[1]) == list("bcd")


def test_only_a_single_cluster_shows_its_groups(report):
    now_holds("a", "b")
    assert "GROUP" not in report()[1]
    code, out, _ = report("--name", "a")
    assert code == 0
    assert all(
        text in out for text in ("GROUP", "KubeadmControlPlane/", "MachineDeployment/", "1 cluster at")
    )


@pytest.mark.parametrize("source", ["prod", "arn:aws:eks:eu-west-1:1:cluster/prod"])
def test_json_has_the_shape_of_a_local_report(report, source):
    now_holds("a", source=source)
    answer = json.loads(report("-o", "json", "--source", source)[1])
    assert list(answer) == ["clusters", "clusterClasses", "sources"]
    assert answer["clusters"][0]["workers"]["groups"][0]["machines"]


def test_a_selection_shows_only_the_classes_that_it_uses(report):
    store(
        fleet_class(),
        fleet_cluster("a", NEW, uses="platform/standard"),
        fleet_cluster("b", NEW),
        at=timezone.now(),
    )
    assert ["CLUSTERCLASS" in report(*chosen)[1] for chosen in ([], ["--name=a"], ["--name=b"])] == [
        True,
        True,
        False,
    ]


def test_it_looks_back(report):
    now_holds("a", version=OLD, ago=20)
    now_holds("a")
    then = (timezone.now() - timedelta(seconds=10)).isoformat()
    assert (OLD in report("--at", then)[1], OLD in report()[1]) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--name", "a", "--name", "typo"], 3, "--name typo"),
        (["-l", "no=such"], 3, "No cluster matches"),
        (["--source", "typo"], 3, "typo"),
        (["--name", ""], 2, "cannot be empty"),
        (["--at", "2999-01-01"], 2, "answered 400"),
        (["--context", "prod"], 2, "--url goes with no"),
    ],
)
def test_what_cannot_be_vouched_for_is_named(report, arguments, code, cause):
    now_holds("a")
    found, _, err = report(*arguments)
    assert (found, cause in err) == (code, True), err


def test_a_stale_source_is_marked_and_exits_3(report):
    now_holds("a", ago=30 * 86400)
    code, out, _ = report()
    assert (code, "stale" in out) == (3, True)


def test_a_refusal_names_the_token(report, settings):
    settings.ACCESS = "token"
    code, _, err = report()
    assert (code, "CAPISCOPE_TOKEN" in err) == (3, True)
