"""The command against the real routes, over HTTP on loopback."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from collector.config import FleetSettings
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan, Ring
from collector.store import fleet_settings
from dashboard.access import tokens
from dashboard.access.scope import Grant, Scope
from dashboard.management.commands.gate import Command
from tests.support import live
from tests.support.builders import NEW, OLD, fleet_cluster
from tests.support.dashboard import serve_dashboard
from tests.support.dumps import store

pytestmark = pytest.mark.django_db(transaction=True)


dashboard = pytest.fixture(serve_dashboard, name="dashboard")


@pytest.fixture
def gate(dashboard, capsys):
    def run(*arguments):
        url = f"http://127.0.0.1:{dashboard.server.server_port}/"
        try:
            Command().run_from_argv(["capiscope", "gate", "--url", url, "--interval", "1s", *arguments])
            code = 0
        except SystemExit as stop:
            code = stop.code
        return code, *capsys.readouterr()

    return run


def now_holds(*clusters):
    store(*clusters, at=timezone.now())


def test_the_exit_code_is_the_verdict(gate):
    now_holds(
        fleet_cluster("shop", NEW, labels={"env": "prod"}),
        fleet_cluster("blog", NEW, workers=[OLD], paused=True),
    )
    assert gate("v1.34", "-l", "env=prod") == (
        0,
        "Done: 1 of 1 cluster runs v1.34 or newer.\nSources: eu.\n",
        "",
    )
    code, out, _ = gate("v1.34")
    assert code == 1
    assert f"apps/blog on eu (Held 50%). It still runs {OLD}. Paused: " in out
    assert gate("v1.34", "--source", "typo")[:2] == (3, "Unknown: No source is named typo.\nSources: none.\n")


def test_waiting_rides_out_an_outage_and_ends_when_the_upgrade_does(gate, dashboard, monkeypatch):
    monkeypatch.setattr("dashboard.management.commands.gate.time.sleep", lambda _: None)
    now_holds(fleet_cluster("shop", NEW, workers=[OLD, NEW]))
    outage = [("502 Bad Gateway", b""), ("200 OK", b"<html>")]
    dashboard.script = [None, None, None, *outage, lambda: now_holds(fleet_cluster("shop", NEW))]
    code, out, err = gate("v1.34", "--wait", "10m")
    assert (code, out.split(":")[0], len(dashboard.requests)) == (0, "Done", 6)
    assert [line.count("0 of 1 done") + 2 * line.count("Trying again") for line in err.splitlines()] == [
        1,
        2,
        2,
    ]


def test_a_wait_that_runs_out_gives_the_last_verdict(gate):
    now_holds(fleet_cluster("shop"))
    assert gate("v1.34", "--wait", "1s")[0] == 1


def test_a_dashboard_that_is_down_cannot_tell(gate, dashboard):
    dashboard.server.shutdown()
    dashboard.server.socket.close()
    code, out, err = gate("v1.34")
    assert (code, out, err.count("\n")) == (3, "", 1)
    assert "Cannot reach" in err


@pytest.mark.parametrize("status", ["401 Unauthorized", "302 Found"])
def test_a_refusal_ends_the_wait_and_the_token_goes_nowhere_else(gate, dashboard, monkeypatch, status):
    monkeypatch.setenv("CAPISCOPE_TOKEN", "s3cret\n")
    dashboard.script = [(status, b"")]
    code, _, err = gate("v1.34", "--wait", "10m")
    assert (code, [request["HTTP_AUTHORIZATION"] for request in dashboard.requests]) == (3, ["Bearer s3cret"])
    assert "s3cret" not in err


@pytest.mark.parametrize(
    "arguments",
    [
        ["latest"],
        [NEW, "-l", "env in prod"],
        [NEW, "--source", ""],
        [NEW, "--url", "http://me:s3cret@127.0.0.1"],
    ],
)
def test_a_wrong_question_is_a_usage_error_and_is_never_sent(gate, dashboard, arguments):
    code, _, err = gate(*arguments)
    assert (code, dashboard.requests, "s3cret" in err) == (2, [], False)


def test_every_selector_is_sent_as_one_and_an_empty_one_is_warned_of(gate, dashboard):
    now_holds(fleet_cluster("shop", NEW))
    assert gate(NEW, "-l", "no=such", "-l", "!other")[0] == 3
    assert dashboard.requests[0]["QUERY_STRING"].count("selector=") == 1
    code, _, err = gate(NEW, "-l", "")
    assert (code, "An empty selector" in err) == (0, True)


def test_a_typo_is_shown_whatever_the_verdict(gate):
    now_holds(fleet_cluster("shop", NEW))
    code, out, _ = gate("v1.3")
    assert (code, "Did you mean v1.34?" in out) == (3, True)
    code, _, err = gate("v1.340")
    assert (code, "Did you mean v1.34?" in err) == (1, True)


def test_a_dashboard_without_read_after_is_not_sent_it(gate, dashboard, client):
    now_holds(fleet_cluster("shop", NEW))
    answer = client.get("/api/v1/gate", {"version": NEW}).json()
    del answer["warnings"], answer["awaitedSources"], answer["scope"]["sourceNamespaces"]
    dashboard.script = [("200 OK", json.dumps(answer).encode())]
    code, _, err = gate(NEW, "--wait", "10m")
    assert (code, len(dashboard.requests), "too old" in err) == (0, 1, True)


def test_a_cluster_labelled_into_the_wave_just_before_the_wait_is_judged(
    gate, dashboard, api_server, tmp_path
):
    shop, blog = live.cluster("shop", target=NEW, running=NEW), live.cluster("blog")
    shop[0]["metadata"]["labels"] = {"wave": "1"}
    api_server.put([*shop, *blog])
    source = live.PolledSource(api_server.kubeconfig(tmp_path / "kubeconfig"))
    source.poll()
    blog[0]["metadata"]["labels"] = {"wave": "1"}
    api_server.put(blog[:1])
    assert gate(NEW, "-l", "wave=1")[0] == 0

    code, _, err = gate(NEW, "-l", "wave=1", "--wait", "1s")
    assert (code, "The time was up before a new reading of test" in err) == (0, True)

    dashboard.script = [None, None, source.poll]
    code, out, _ = gate(NEW, "-l", "wave=1", "--wait", "1s")
    assert (code, "team-a/blog" in out) == (1, True)

    dashboard.script = [None, None, source.poll]
    code, _, err = gate(NEW, "--name", "shop", "--wait", "1m")
    assert (code, dashboard.script, "Warning" in err) == (0, [], False)


def test_it_takes_floors_and_other_goals(gate):
    store(fleet_cluster("shop", NEW), at=timezone.now())
    assert gate(OLD, NEW)[0] == 0
    assert gate("--created-after", "2000-01-01", "--accept-unconfirmed")[0] == 0
    assert gate(NEW, "--runtime", "containerd://2.1.4")[0] == 3
    assert gate("--created-after", "2100-01-01")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "named"),
    [((), "Name a goal"), (("--runtime", "2.1"), "--runtime"), ((NEW, "--os-image", ""), "--os-image")],
)
def test_a_missing_or_bad_goal_is_a_usage_error(gate, dashboard, arguments, named):
    result = gate(*arguments)
    assert (result[0], named in result[-1], dashboard.requests) == (2, True, [])


def test_health_and_soak_are_asked_for_by_flags(gate):
    now_holds(fleet_cluster("shop", NEW), fleet_cluster("blog", NEW, available=False))
    code, _, err = gate("v1.34")
    assert (code, "Done but not healthy: apps/blog on eu (Unavailable)" in err) == (0, True)
    code, out, _ = gate("v1.34", "--healthy")
    assert (code, "It meets the goal, but is Unavailable" in out) == (1, True)
    code, out, _ = gate("v1.34", "--name", "shop", "--soak", "48h", "--wait", "1s")
    assert (code, "It has soaked for 0s of 2d" in out) == (1, True)
    assert gate("v1.34", "--soak", "2")[0] == gate("v1.34", "--soak-tolerance", "5m")[0] == 2


def test_a_plan_is_asked_for_by_name_and_alone(gate):
    rings = tuple(Ring(name=env, selector=f"env={env}") for env in ("dev", "prod", "none"))
    fleet_settings.store(FleetSettings(plans=(Plan(name="up", goal=Goal(version=(NEW,)), rings=rings),)))
    now_holds(fleet_cluster("a", NEW, labels={"env": "dev"}), fleet_cluster("b", OLD, labels={"env": "prod"}))
    codes = [gate("--plan", "up", "--ring", ring)[0] for ring in ("dev", "prod", "none", "typo", "")]
    assert codes == [0, 1, 3, 3, 2]
    assert gate("--plan", "up", "--ring", "dev", "--wait", "1m")[0] == 0
    assert gate("--plan", "up")[1].startswith("NotDone: Ring prod is Open. ")
    assert gate("--plan", "upp")[:2] == (
        3,
        "Unknown: No plan is named upp. Did you mean up?\nSources: none.\n",
    )
    for mistake in (["--plan", "up", "v1.34"], ["--plan", "up", "-l", "a=b"], ["v1.34", "--ring", "dev"]):
        assert gate(*mistake)[0] == 2


def test_a_ring_that_is_seen_only_in_part_says_so_with_its_verdict(gate, monkeypatch, settings):
    rings = (Ring(name="own", namespaces=("team",), selector="env=dev"), Ring(name="shared"))
    fleet_settings.store(FleetSettings(plans=(Plan(name="up", goal=Goal(version=(NEW,)), rings=rings),)))
    now_holds(
        fleet_cluster("dev", NEW, namespace="team", labels={"env": "dev"}),
        fleet_cluster("shop", NEW, namespace="team"),
        fleet_cluster("bank", OLD),
    )

    def verdict(*arguments):
        code, out, _ = gate("--plan", "up", *arguments)
        return code, "This view is limited" in out.splitlines()[0]

    assert verdict() == (1, False)
    settings.ACCESS = "token"
    team, now = Scope(frozenset({Grant(None, "team")})), timezone.now()
    monkeypatch.setenv("CAPISCOPE_TOKEN", tokens.issue("team", team, now, now + timedelta(days=1)))
    assert [verdict(), verdict("--ring", "shared")] == [(0, True)] * 2
    assert verdict("--ring", "own") == (0, False)
