"""What is kept of each source between requests must never change an answer."""

import csv
import io
import random
from datetime import timedelta

import pytest
from cachetools import LRUCache, TTLCache
from django.core.cache import cache

from collector.models import ClusterSnapshot
from collector.rules.goals.plans import Ring
from collector.store.prune import prune
from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.queries import documents, machine_matches, per_snapshot, per_source
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from tests.support.builders import NEW, OLD, at, condition, edit, fleet_cluster, stamp
from tests.support.plans import plan, store_plans
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

SCOPES = (EVERYTHING, Scope(frozenset({Grant(None, "shop")})), Scope(frozenset({Grant("eu", None)})))
PATHS = (
    *("/?", "/machines?q=b-", "/api/v1/summary?", "/api/v1/summary?namespace=shop", "/api/v1/clusters?"),
    *("/api/v1/clusters?health=Healthy&sort=name", "/api/v1/machines?", "/api/v1/machines?role=Worker"),
    *("/api/v1/machines?selector=env%3Ddev", "/api/v1/machines?q=a-", "/api/v1/plans/p?"),
    *(f"/api/v1/wave?version={NEW}", f"/api/v1/gate?version={OLD}&soak=2m&selector=env%3Ddev"),
    *(f"/api/v1/gate?version={OLD}&soak=2m", f"/api/v1/gate?createdAfter={stamp(-5)}"),
)


def some_clusters(chance):
    return [
        each
        for name, namespace in (("a", "shop"), ("b", "apps"), ("c", "shop"))
        if chance.random() < 0.9
        for each in fleet_cluster(
            name,
            chance.choice((OLD, NEW, NEW)),
            namespace=namespace,
            labels={"env": chance.choice(("dev", "dev", "prod"))},
            available=chance.random() < 0.9,
        )
    ]


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.thorough)])
def test_answers_are_the_same_with_nothing_kept(client, time_machine, monkeypatch, seed):
    chance = random.Random(seed)
    time_machine.move_to(at(0), tick=False)
    store_plans(
        plan(Ring(name="dev", selector="env=dev", soak=timedelta(minutes=3)), Ring(name="rest"), version=OLD)
    )
    stores = [Store(name, stale_after=timedelta(minutes=2)) for name in ("eu", "us", "ap")]
    for store in stores:
        store.poll(0, some_clusters(chance))
    for minute in range(1, 7):
        time_machine.move_to(at(minute), tick=False)
        for store in chance.sample(stores, 2):
            store.poll(minute, some_clusters(chance) if chance.random() < 0.5 else store.last)
        if minute == 5:
            prune(at(3))
        for scope, time in (
            (EVERYTHING, ""),
            (chance.choice(SCOPES[1:]), ""),
            (EVERYTHING, f"&at={stamp(1)}"),
        ):
            monkeypatch.setattr("dashboard.queries.fleet.scope_of", lambda request, scope=scope: scope)
            for path in PATHS:
                answer = client.get(path + time)
                with monkeypatch.context() as patch:
                    patch.setattr(per_source, "_parts", TTLCache(0, 0))
                    patch.setattr(documents, "_kept", TTLCache(0, 0))
                    cache.clear()
                    assert answer.text.split(",") == client.get(path + time).text.split(","), (
                        minute,
                        scope,
                        path + time,
                    )
                assert answer.status_code == 200 or "was pruned" in answer.text


def test_a_list_shows_a_message_that_changed_within_a_snapshot(client, time_machine):
    time_machine.move_to(at(10), tick=False)
    store = Store("eu")
    for minute, message in enumerate(("Attempt 1 failed", "Attempt 2 failed")):
        down = condition("ControlPlaneAvailable", "False") | {"message": message}
        store.poll(minute, edit(fleet_cluster("a", available=False), "a", down))
        assert message in client.get("/api/v1/clusters").text
    assert ClusterSnapshot.objects.count() == 1


def test_metrics_are_the_same_with_nothing_kept(client, time_machine, monkeypatch):
    chance, store = random.Random(0), Store("eu")
    for minute in range(8):
        time_machine.move_to(at(minute), tick=False)
        store.poll(minute, some_clusters(chance))
        for scope in SCOPES:
            monkeypatch.setattr("dashboard.queries.fleet.scope_of", lambda request, scope=scope: scope)
            lines = sorted(client.get("/metrics").text.splitlines())
            with monkeypatch.context() as patch:
                patch.setattr(per_snapshot, "_parts", LRUCache(0))
                assert lines == sorted(client.get("/metrics").text.splitlines()), (minute, scope)
            shown = sum(line.startswith("capiscope_cluster_health{") for line in lines)
            assert shown == client.get("/api/v1/clusters").json()["total"]


def test_only_the_summaries_of_new_snapshots_are_fetched(time_machine):
    time_machine.move_to(at(10), tick=False)
    store, fetched = Store("eu"), []

    def names():
        def name(source, cluster):
            fetched.append(cluster.name)
            return cluster.name

        return sorted(per_snapshot.per_snapshot(Fleet(EVERYTHING), "names", name))

    store.poll(0, fleet_cluster("a", OLD) + fleet_cluster("b", OLD) + fleet_cluster("c", OLD))
    assert names() == ["a", "b", "c"]
    store.poll(1, fleet_cluster("a", OLD) + fleet_cluster("b", NEW))
    assert names() == ["a", "b"]
    assert sorted(fetched) == ["a", "b", "b", "c"]


def test_only_the_sources_that_changed_are_read_again(time_machine):
    time_machine.move_to(at(10), tick=False)
    eu, us = Store("eu"), Store("us")
    for store in (eu, us):
        store.poll(0, fleet_cluster("a", OLD))

    def names_read(**options):
        fleet, names = Fleet(EVERYTHING), []

        def read(sources):
            names.extend(view.report.name for view in sources)
            return {view.id: None for view in sources}

        per_source.kept(fleet, fleet.counted(Filters()), tuple(options), read, **options)
        return names

    assert names_read() == names_read(with_polls=True) == ["eu", "us"]
    assert names_read() == names_read(with_polls=True) == []
    eu.poll(1, fleet_cluster("a", NEW))
    us.again(1)
    assert (names_read(), names_read(with_polls=True)) == (["eu"], ["eu", "us"])


def test_a_search_with_many_matches_lists_the_same_machines(client, time_machine, monkeypatch):
    time_machine.move_to(at(10), tick=False)
    Store("eu").poll(0, [*fleet_cluster("ledger"), *fleet_cluster("web")])
    few = client.get("/api/v1/machines?q=ledger").json()
    monkeypatch.setattr(machine_matches, "MOST_LOOKED_UP", 0)
    assert client.get("/api/v1/machines?q=ledger").json() == few
    assert [item["cluster"] for item in few["items"]] == ["ledger"] * 3


@pytest.mark.parametrize(
    "query",
    ["", "sort=-name", "sort=-created", "q=b-", "role=Worker", "selector=env%3Ddev", "unknown=kernel"],
)
def test_pages_of_machines_are_those_of_one_sorted_list_after_any_source_has_changed(
    client, time_machine, query
):
    time_machine.move_to(at(10), tick=False)
    chance, stores = random.Random(3), [Store(name) for name in ("eu", "us", "ap")]
    for store in stores:
        store.poll(0, some_clusters(chance))
    for minute, store in enumerate(stores, 1):
        store.poll(minute, some_clusters(chance))
        whole = client.get(f"/api/v1/machines.csv?{query}").getvalue().decode()
        expected = [(row["source"], row["name"]) for row in csv.DictReader(io.StringIO(whole))]
        pages = [client.get(f"/api/v1/machines?{query}&limit=2&offset={n}").json() for n in (0, 2, 4)]
        assert len(expected) > 4
        assert [(item["source"], item["name"]) for page in pages for item in page["items"]] == expected[:6]
        assert {page["total"] for page in pages} == {len(expected)}


@pytest.mark.parametrize("count", [100, 501], ids=["largest union", "more than SQLite can unite"])
def test_a_short_page_of_machines_is_right_with_many_sources(client, time_machine, count):
    time_machine.move_to(at(10), tick=False)
    for n in range(count):
        Store(f"source-{n}").poll(0, fleet_cluster(f"c{n:03}"))
    page = client.get("/api/v1/machines?sort=-name&limit=4").json()
    assert [item["cluster"] for item in page["items"]] == [f"c{count - 1:03}"] * 3 + [f"c{count - 2:03}"]
    assert page["total"] == 3 * count
