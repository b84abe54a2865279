"""The list of Machines: what a poll stores of them, and what the JSON, the CSV and the page give."""

import csv
from importlib import import_module
from pathlib import Path
from uuid import uuid4

import pytest
from django.apps import apps

from collector import migrations
from collector.models import ClusterSnapshot, MachineSnapshot, Source
from collector.store.prune import prune
from dashboard.queries import machines
from tests.support.builders import OLD, at, edit, group, host, shop, stamp, without
from tests.support.pages import Page
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

BAD, FIXED = "containerd://2.1.1", "containerd://2.1.10"


def running(runtime, image="Ubuntu 24.04", instance="i-0", created=-1000):
    info = {"containerRuntimeVersion": runtime, "osImage": image, "kernelVersion": "6.8.0+aws"}
    spec = {"providerID": f"aws:///eu-west-1a/{instance}", "failureDomain": "eu-west-1a"}
    return host(OLD, created=created, status={"nodeInfo": info}, spec=spec)


def fleet(runtime=BAD):
    workers = running(runtime, instance="i-0Abc", created=-2000), running(FIXED, "=Flatcar", created=-500)
    objects = [*shop(cp=[running(BAD)], workers=workers), *shop(name="bank")]
    return edit(objects, "shop-md-1", status={"nodeRef": {"name": "ip-10-0-0-7"}})


def rows_of(response):
    return list(csv.DictReader(response.getvalue().decode().splitlines()))


@pytest.fixture
def store():
    store = Store()
    store.poll(0, fleet())
    return store


def test_a_machine_has_the_same_values_in_the_list_and_in_its_cluster(store, api):
    (listed,) = api("machines", q="shop-md-0")["items"]
    own = api(listed["clusterUrl"])["workers"]["groups"][0]["machines"][0]

    expected = {
        "role": "Worker",
        "group": "shop-md",
        "osImage": "Ubuntu 24.04",
        "kernelVersion": "6.8.0+aws",
        "containerRuntimeVersion": BAD,
        "failureDomain": "eu-west-1a",
        "providerID": "aws:///eu-west-1a/i-0Abc",
    }
    assert {key: listed[key] for key in expected} == {key: own[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"runtime": "2.1.1"}, ["shop-cp-0", "shop-md-0", "shop-md-1"]),
        ({"runtimeIs": BAD}, ["shop-cp-0", "shop-md-0"]),
        ({"osImage": "flatcar"}, ["shop-md-1"]),
        ({"osImage": "%"}, []),
        ({"kubelet": "v0."}, []),
        ({"role": "ControlPlane"}, ["bank-cp-0", "shop-cp-0"]),
        ({"createdBefore": stamp(-1000)}, ["shop-md-0"]),
        ({"name": "bank", "role": "Worker"}, ["bank-md-0", "bank-md-1"]),
        ({"q": "i-0abc"}, ["shop-md-0"]),
        ({"q": "aws:///eu-west-1a/i-0Abc"}, ["shop-md-0"]),
        ({"q": "standard ip-10-0-0-7"}, ["shop-md-1"]),
    ],
)
def test_filters(store, names, query, expected):
    assert names("machines", **query) == expected


@pytest.mark.parametrize("query", [{}, {"role": "Worker"}, {"runtime": "2.1.1"}, {"unknown": "kernel"}])
def test_every_total_equals_the_list_that_it_links_to(store, api, query):
    answer = api("machines", **query)

    for totals in answer["totals"].values():
        assert sum(total["machines"] for total in totals) == answer["total"] > 0
        assert [len(api(total["url"])["items"]) for total in totals] == [t["machines"] for t in totals]


def test_only_a_changed_machine_gets_a_new_row_and_the_past_stays(store, names):
    store.poll(2, fleet(FIXED))
    store.poll(4, [each for each in fleet(FIXED) if not each["metadata"]["name"].startswith("bank")])

    assert MachineSnapshot.objects.count() == 7
    assert names("machines") == ["shop-cp-0", "shop-md-0", "shop-md-1"]
    assert names("machines", runtimeIs=BAD) == ["shop-cp-0"]
    assert names("machines", runtimeIs=BAD, at=stamp(1)) == ["shop-cp-0", "shop-md-0"]
    assert len(names("machines", name="bank", at=stamp(3))) == 3

    prune(at(3))
    assert MachineSnapshot.objects.count() == 6


def test_a_reading_that_is_older_than_a_judging_takes_its_place(store, api):
    store.poll(6, fleet(FIXED))
    Source.objects.update(observed_at=at(0), judged_at=at(6))
    store.poll(3, fleet("cri-o://1.33.0"))

    seen = [api("machines", q="shop-md-0", at=stamp(minute))["items"] for minute in (1, 4, 7)]
    runtimes = [[item["containerRuntimeVersion"] for item in items] for items in seen]
    assert runtimes == [[BAD], ["cri-o://1.33.0"], ["cri-o://1.33.0"]]


@pytest.mark.parametrize("sort", ["", "-cluster", "name", "-name", "created", "-created"])
def test_the_csv_streams_every_row_once_in_the_order_of_the_list(store, client, names, monkeypatch, sort):
    monkeypatch.setattr(machines, "ROWS_IN_MEMORY", 2)
    MachineSnapshot.objects.filter(name="bank-md-0").update(created_at=None)

    response = client.get("/api/v1/machines.csv", {"sort": sort})

    rows = rows_of(response)
    assert response.streaming
    assert [row["name"] for row in rows] == names("machines", sort=sort)
    assert "'=Flatcar" in {row["osImage"] for row in rows}
    assert "created" not in sort or rows[-1]["name"] == "bank-md-0"


def with_pools():
    sized = group("sized", OLD, [], kind="MachinePool", replicas=4)
    unsized = group("unsized", OLD, [], kind="MachinePool", cluster="bank")
    del unsized[0]["spec"]["replicas"]
    return [*fleet(), *sized, *unsized]


def test_nodes_without_machines_are_counted_or_said_to_be_uncounted(store, api, client):
    assert api("machines")["unlisted"]["nodes"] == 0
    store.poll(1, with_pools())

    unlisted = api("machines", q="no-such-node")["unlisted"]
    assert (unlisted["nodes"], unlisted["clusters"]) == (4, 1)
    assert [cluster["name"] for cluster in unlisted["uncountedIn"]] == ["bank"]
    assert "Not listed: 4 Nodes in 1 cluster" in Page(client.get("/machines")).text


def test_the_page_links_its_totals_and_marks_a_stale_source(store, client, api, clock):
    clock.move_to(at(120))

    page = Page(client.get(Page(client.get("/machines")).link(f"{BAD} 2")))

    assert page.names == ["shop-cp-0", "shop-md-0"]
    assert "as of" in page.text
    assert [doubt["name"] for doubt in api("machines")["missingSources"]] == ["test"]


def test_a_clusters_page_shows_the_values_and_links_to_its_own_machines(store, client):
    page = Page(client.get(Page(client.get("/machines?name=shop")).link("shop-cp-0")))

    assert f"aws:///eu-west-1a/i-0Abc Ubuntu 24.04 · 6.8.0+aws · {BAD}" in page.text
    assert Page(client.get(page.link("Images and runtimes"))).names == ["shop-cp-0", "shop-md-0", "shop-md-1"]


def test_the_migration_lists_past_machines_with_the_new_values_unknown_and_can_be_repeated(store, api):
    store.poll(2, without(with_pools(), "shop-md-0"))
    store.poll(4, shop(name="bank"))
    store.poll(6, fleet())

    def history():
        answers = [api("machines", at=stamp(minute)) for minute in (1, 3, 5, 7)]
        keys = "cluster", "name", "nodeName", "role", "group", "kubeletVersion", "createdAt"
        return [
            ([[item[key] for key in keys] for item in each["items"]], each["unlisted"]) for each in answers
        ]

    before = history()
    MachineSnapshot.objects.filter(cluster="shop").delete()
    ClusterSnapshot.objects.filter(name="shop").update(unlisted_nodes=0)
    (path,) = Path(migrations.__file__).parent.glob("*_list_stored_machines.py")
    for _ in range(2):
        import_module(f"collector.migrations.{path.stem}").list_machines(apps, None)
    # A real migration comes with a restart, after which nothing is kept.
    Source.objects.update(revision=uuid4())

    assert history() == before
    assert [total["value"] for total in api("machines")["totals"]["runtime"]] == [None]
