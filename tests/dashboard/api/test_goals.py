"""Goals in the gate's and the wave's JSON, and on the wave's page."""

import pytest

from tests.collector.rules.test_hidden_workers import gke
from tests.support.builders import NEW, at, fleet_class, fleet_cluster, host, shop, stamp
from tests.support.dumps import store

BAD, FIXED = "containerd://2.1.4", "containerd://2.1.5"


def fleet_on(runtime, image="Ubuntu 24.04.3 LTS", created=-1000):
    info = {"containerRuntimeVersion": runtime, "osImage": image}
    each = host(NEW, created=created, status={"nodeInfo": info})
    return shop(NEW, [each], [each] * 4, sizes=(1, 4))


def test_a_runtime_goal_names_the_machines_and_is_met_once_they_are_replaced(api, client):
    store(fleet_on(BAD))
    answer = api("gate", runtime=FIXED)
    (cluster,) = answer["blocking"]
    assert (answer["verdict"], answer["version"], answer["goal"]["runtime"]) == ("NotDone", None, [FIXED])
    assert (cluster["position"], cluster["ready"], cluster["machinesInTheWayTotal"]) == ("NotAsked", None, 5)
    assert [machine["value"] for machine in cluster["machinesInTheWay"]] == [BAD] * 3
    page = client.get("/wave", {"runtime": FIXED}).text
    assert all(text in page for text in ("5 Machines in the way", f"--runtime={FIXED}", f"{FIXED} or newer"))

    store(fleet_on(FIXED, created=4), at=at(5))
    assert api("gate", runtime=FIXED, osImage="ubuntu 24.04", version=NEW)["verdict"] == "Done"
    assert api("gate", runtime=FIXED, osImage="Flatcar")["verdict"] == "NotDone"
    assert api("gate", runtime=FIXED, at=stamp(1))["verdict"] == "NotDone"
    history = api("wave", runtime=FIXED)["history"]
    assert (history[0]["done"], history[-1]["done"]) == (0, 1)


@pytest.mark.parametrize(("minute", "done"), [(-1001, 1), (-1000, 0)])
def test_machines_must_be_made_after_the_time(api, minute, done):
    store(fleet_on(FIXED))
    api("wave", createdAfter=stamp(-2000))
    answer = api("wave", createdAfter=stamp(minute))
    assert {point["done"] for point in answer["history"]} == {answer["done"]} == {done}


def test_a_mistyped_class_or_floor_is_named(api):
    store(fleet_class(), fleet_cluster("shop", NEW, uses="platform/standard"))
    assert api("gate", toClass="standard")["warnings"] == []
    assert api("gate", toClass="standrd")["warnings"] == ["No class is named standrd. Did you mean standard?"]
    answer = api("gate", version=[NEW, "v1.53.1"])
    assert (answer["verdict"], answer["warnings"][0][:14]) == ("Unknown", "v1.53.1 is far")


@pytest.mark.parametrize("query", [{"runtime": "2.1"}, {"toClass": "A B"}, {"createdAfter": "soon"}])
def test_a_goal_that_cannot_be_parsed_is_refused(api, client, query):
    ((key, text),) = query.items()
    detail = api("gate", 400, version=NEW, **query)["detail"]
    assert (key in detail, text in detail) == (True, True)
    assert "No verdict" in client.get("/wave", {"version": NEW, **query}).text


def test_an_option_alone_is_no_goal(api):
    assert "required" in api("gate", 400, acceptUnconfirmed="true")["detail"]


def test_what_is_accepted_is_listed(api, client):
    store(gke(NEW, NEW))
    assert api("gate", version=NEW)["accepted"] == []
    answer = api("gate", version=NEW, acceptUnconfirmed="true")
    (part,) = answer["accepted"][0]["parts"]
    assert (answer["verdict"], part["version"], part["basis"]) == ("Done", NEW, "ControlPlane")
    assert part["reason"] in client.get("/wave", {"version": NEW, "acceptUnconfirmed": "true"}).text


def test_a_source_or_namespace_with_no_cluster_for_the_selector_is_no_doubt(api):
    store(fleet_cluster("shop", NEW, labels={"env": "prod"}))
    store(fleet_cluster("lab", NEW, namespace="dev", provider="Azure"), source="us")
    query = {"source": ["eu", "us"], "namespace": ["apps", "dev"], "provider": ["aws", "azure"]}
    assert api("gate", version=NEW, selector="env=prod", **query)["verdict"] == "Done"
