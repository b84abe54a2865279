"""The gate for plans, and three rings taken through on a real API server."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from collector.config import FleetSettings
from collector.reports import SourceState
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan, Ring
from collector.store import fleet_settings
from collector.store.ring_records import record_passes
from tests.support import live
from tests.support.builders import NEW, OLD, fleet_cluster

ENVIRONMENTS = ("dev", "staging", "prod")
MINUTE = timedelta(minutes=1)


@pytest.mark.django_db
@pytest.mark.parametrize(
    "query", ["plan=up&version=v1.34", "plan=up&soak=1h", "plan=up&name=a", "version=v1.34&ring=dev"]
)
def test_a_plan_stands_alone(client, query):
    assert client.get(f"/api/v1/gate?{query}").status_code == 400


class Rehearsal:
    """One cluster in each ring, and a poll every minute."""

    def __init__(self, server, kubeconfig, client, clock):
        self.server, self.client, self.clock = server, client, clock
        for env in ENVIRONMENTS:
            self.put(env, OLD)
        server.grant(live.rules())
        self.source = live.PolledSource(server.kubeconfig(kubeconfig, "limited"), stale_after=2 * MINUTE)

    def put(self, env, version, **options):
        self.server.put(fleet_cluster(env, version, labels={"env": env}, **options))

    def poll(self, times=1, expected=SourceState.OK):
        for _ in range(times):
            self.clock.shift(MINUTE)
            polled = self.source.poll()
            assert polled.state is expected, polled.problem
            record_passes(timezone.now())

    def gate(self, **query):
        return self.client.get("/api/v1/gate", {"plan": "up", **query}).json()

    @property
    def states(self):
        return [ring["state"] for ring in self.gate()["rings"]]


def test_three_rings_pass_in_order_on_observed_time(api_server, transactional_db, client, tmp_path):
    rings = tuple(Ring(name=env, selector=f"env={env}", soak=3 * MINUTE) for env in ENVIRONMENTS)
    fleet_settings.store(FleetSettings(plans=(Plan(name="up", goal=Goal(version=(NEW,)), rings=rings),)))
    with time_machine.travel(timezone.now().replace(microsecond=0), tick=False) as clock:
        run = Rehearsal(api_server, tmp_path / "kubeconfig", client, clock)
        run.poll()
        assert run.states == ["Open", "Waiting", "Waiting"]

        run.put("dev", NEW)
        run.poll(3)
        assert (run.states[0], run.gate(ring="dev")["verdict"]) == ("Soaking", "NotDone")
        run.poll()
        assert (run.states, run.gate(ring="dev")["verdict"]) == (["Passed", "Open", "Waiting"], "Done")
        assert run.gate(ring="dev", readAfter=(timezone.now() + MINUTE).isoformat())["verdict"] == "Unknown"

        # An outage after two minutes starts the three again.
        run.put("staging", NEW)
        run.poll(3)
        run.put("staging", NEW, available=False)
        run.poll()
        assert [each["position"] for each in run.gate(ring="staging")["blocking"]] == ["Unhealthy"]
        run.put("staging", NEW)
        run.poll(3)
        assert run.states == ["Passed", "Soaking", "Waiting"]
        assert "started again" in run.gate(ring="staging")["reason"]
        run.poll()
        assert run.states == ["Passed", "Passed", "Open"]

        # One minute is served before the source dies, and two must follow its return.
        run.put("prod", NEW)
        run.poll(2)
        api_server.revoke()
        run.poll(5, SourceState.FAILED)
        assert [run.gate(ring=env)["verdict"] for env in ("dev", "prod")] == ["Unknown", "Unknown"]
        assert "staleAfter" in run.gate(ring="prod")["reason"]
        api_server.grant(live.rules())
        run.poll(2)
        assert (run.states[2], run.gate()["verdict"]) == ("Soaking", "NotDone")
        run.poll()
        assert (run.states, run.gate()["verdict"]) == (["Passed"] * 3, "Done")

        # Later trouble shuts the gate, and does not undo the pass.
        run.put("dev", NEW, available=False)
        run.poll()
        answer = run.gate()
        assert (run.states, answer["verdict"]) == (["Passed"] * 3, "NotDone")
        assert [each["name"] for each in answer["blocking"]] == ["dev"]
