"""Two teams are told of their own upgrades, through a killed worker and a receiver that fails."""

import json
import re
import signal
from threading import Event

from tests.end_to_end.fleet import NAME, NEW, OLD, stages
from tests.support.processes import wait_until
from tests.support.receiver import SECRET

TEAMS = {"web": NAME, "pay": "pay-prod-euw1"}
LINKS = {"CAPISCOPE_PUBLIC_URL": "http://localhost"}
STORY = ["UpgradeStarted", "UpgradeStalled", "UpgradeFinished"]


def two_teams():
    each_team = [stages(name=name, labels=(("team", team),)) for team, name in TEAMS.items()]
    return [first + second for first, second in zip(*each_team, strict=True)]


def configure(capiscope, kubeconfig, webhook):
    path = capiscope.configure({"prod": kubeconfig}, stallAfter="5s", staleAfter="5m", timeout="5s")
    routes = [
        {"name": team, "urlEnv": f"{team}_URL", "selector": f"team={team}", "events": STORY} for team in TEAMS
    ]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notifications": routes}))
    capiscope.environment |= {f"{team}_URL": webhook.url(team) for team in TEAMS}


def told(webhook, team):
    return re.findall(r"^(Upgrade\w+): [\w-]+/(\S+) on prod$", "\n".join(webhook.messages(team)), re.M)


def test_each_event_is_stored_once_and_each_team_is_told_only_of_its_own(
    capiscope, api_server, kubeconfig, redis_server, postgres_url, webhook
):
    before, during, after = two_teams()
    api_server.hold(before)
    capiscope.environment |= {
        "CAPISCOPE_BROKER_URL": redis_server.url,
        "CAPISCOPE_DATABASE_URL": postgres_url,
    }
    configure(capiscope, kubeconfig, webhook)
    assert capiscope.run("migrate")[0] == 0
    capiscope.start("beat")
    killed = capiscope.start("worker", **LINKS)
    capiscope.web()
    capiscope.wait_for_clusters("UpToDate", 2)

    # The receiver hangs, polls go on, and the worker dies with both messages in flight.
    answer = Event()
    webhook.status, webhook.before_answer = 503, answer.wait
    api_server.hold(during)
    wait_until(lambda: len(webhook.requests) >= 2, "a message for each team")
    capiscope.wait_for_clusters("Stalled", 2)
    killed.stop(signal.SIGKILL)
    answer.set()
    for _ in range(2):
        capiscope.start("worker", **LINKS)
    api_server.hold(after)
    capiscope.wait_for_clusters("UpToDate", 2)

    def routes():
        return [
            (each["error"], each["backlog"])
            for each in json.loads(capiscope.page("/api/v1/sources"))["notifications"]
        ]

    wait_until(lambda: routes() == [("The receiver answered HTTP 503.", 3)] * 2, "both routes to fail")
    webhook.status = 200
    wait_until(lambda: routes() == [(None, 0)] * 2, "both routes to catch up")

    stored = capiscope.query("SELECT type, name FROM collector_event WHERE type LIKE 'Upgrade%' ORDER BY id")
    for team, name in TEAMS.items():
        story = [(step, name) for step in STORY]
        assert [row for row in stored if row[1] == name and row[0] != "UpgradeResumed"] == story
        assert told(webhook, team) == story
        text = "\n".join(webhook.messages(team))
        assert all(words in text for words in (OLD, NEW, "Cause: "))
        assert name in capiscope.page(re.search(r"http://localhost(\S+)", text)[1])
    assert len(stored) == len(set(stored))
    assert not any(SECRET in process.output for process in capiscope.processes)
    capiscope.assert_nothing_crashed()


def test_serve_sends_too(capiscope, api_server, kubeconfig, webhook):
    before, during, _ = two_teams()
    api_server.hold(before)
    configure(capiscope, kubeconfig, webhook)
    capiscope.serve()
    capiscope.wait_for_clusters("UpToDate", 2)

    api_server.hold(during)

    assert wait_until(lambda: told(webhook, "web"), "a message")[0] == ("UpgradeStarted", NAME)
