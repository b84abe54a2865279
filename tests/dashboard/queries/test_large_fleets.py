"""What keeps reads quick in a large fleet must not change their answers."""

from datetime import timedelta
from itertools import product

import pytest
from django.db import connection
from django.http import QueryDict

from collector.models import ClusterSnapshot, RingRecord
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Ring
from collector.rules.goals.soak import Terms
from collector.store import ring_history, soaks
from collector.store.json_arrays import AtAddresses
from collector.store.ring_records import record_passes
from collector.store.subjects import IDENTITY
from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.queries import whole_lists
from dashboard.queries.clusters import list_clusters
from dashboard.queries.filters import FilterForm, Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.menus import menu_options
from dashboard.queries.overview import overview
from dashboard.queries.parameters import CLUSTERS, PAGING
from dashboard.queries.totals import summarise
from tests.support.builders import NEW, OLD, at, fleet_cluster, stamp
from tests.support.plans import plan, store_plans
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db


@pytest.fixture
def clock(time_machine):
    time_machine.move_to(at(10), tick=False)
    return time_machine


def version_menu(scope=EVERYTHING):
    fleet = Fleet(scope)
    return menu_options(fleet, CLUSTERS, fleet.clusters(fleet.counted(Filters())))["version"]


def test_a_kept_menu_follows_each_source_and_the_scope(clock):
    eu, us = Store("eu"), Store("us")
    eu.poll(0, fleet_cluster("a", OLD))
    us.poll(0, fleet_cluster("b", OLD))
    only_old = version_menu()
    eu.poll(1, fleet_cluster("a", NEW))
    both = version_menu()
    assert version_menu(Scope(frozenset({Grant("us", None)}))) == only_old
    us.poll(2, fleet_cluster("b", NEW))
    only_new = version_menu()
    assert only_old
    assert only_new
    assert sorted(both) == sorted(only_old + only_new)


def test_kept_metrics_follow_a_cluster(client, clock):
    store = Store("eu")
    for minute, (runs, gone) in enumerate(((OLD, NEW), (NEW, OLD))):
        store.poll(minute, fleet_cluster("a", runs))
        text = client.get("/metrics").content.decode()
        assert (f',version="{runs}"' in text, f',version="{gone}"' in text) == (True, False)


def test_a_ring_passes_when_its_remembered_laggard_leaves(clock):
    store_plans(plan(Ring(name="dev", selector="env=dev", soak=timedelta(minutes=4))))
    store = Store("eu", stale_after=timedelta(minutes=3))
    for minute in range(6):
        late = fleet_cluster("b", OLD if minute < 3 else NEW, labels={"env": "dev" if minute < 5 else "lab"})
        clock.move_to(at(minute))
        store.poll(minute, [*fleet_cluster("a", NEW, labels={"env": "dev"}), *late])
        record_passes(at(minute))
        if minute == 4:
            assert RingRecord.objects.get().search["laggard"][2] == "b"
    assert RingRecord.objects.get().passed_at == at(5)


def test_a_laggard_is_looked_up_again_only_once_its_source_has_changed(clock, monkeypatch):
    store_plans(plan(Ring(name="dev", selector="env=dev", soak=timedelta(minutes=30))))
    store, looked_up, look_up = Store("eu", stale_after=timedelta(minutes=3)), [], ring_history._leaves_at
    monkeypatch.setattr(ring_history, "_leaves_at", lambda *args: looked_up.append(minute) or look_up(*args))
    for minute in range(8):
        clock.move_to(at(minute))
        other = fleet_cluster("b", OLD if minute < 6 else NEW)
        store.poll(minute, [*fleet_cluster("a", NEW, labels={"env": "dev"}), *other])
        record_passes(at(minute))
    assert [minute for minute in looked_up if minute > 2] == [6]


@pytest.mark.parametrize("sort", ["", "-attention", "state", "health", "-version", "target", "name"])
def test_one_scan_gives_the_totals_and_the_list_that_two_would(clock, sort):
    for source in ("eu", "us"):
        objects = [
            *fleet_cluster("a", OLD, available=False),
            *fleet_cluster("b", NEW, workers=[OLD], labels={"env": "dev"}),
            *fleet_cluster("c", OLD if source == "eu" else NEW, labels={"env": "dev"}),
        ]
        Store(source).poll(9, objects)
    for narrowing, tile in product(("", "selector=env%3Ddev"), ("", "health=Healthy", f"version={NEW}")):
        totalled, listed = (
            FilterForm(CLUSTERS | PAGING, QueryDict(f"{narrowing}&sort={sort}&limit=3&{more}")).filters
            for more in ("", tile)
        )
        fleet = Fleet(EVERYTHING)
        summary, page = overview(fleet, totalled, listed)
        assert (summary, page) == (summarise(fleet, totalled), list_clusters(fleet, listed))
        assert (summary.clusters, len(page.items)) == (4 if narrowing else 6, 3)


@pytest.mark.parametrize("time", [None, at(0)])
def test_sqlite_scans_snapshots_in_an_index_alone(clock, time):
    if connection.vendor != "sqlite":
        pytest.skip("Only SQLite's indexes hold whole rows.")
    Store("eu").poll(0, fleet_cluster("a", OLD))
    fleet = Fleet(EVERYTHING, time)
    steps = fleet.clusters(fleet.counted(Filters())).explain().splitlines()
    reads = [step for step in steps if "clustersnapshot" in step]
    assert reads
    assert all("COVERING INDEX" in step for step in reads)


def test_sqlite_reads_past_machines_once_and_not_for_each_cluster(clock):
    if connection.vendor != "sqlite":
        pytest.skip("The plan's wording is SQLite's.")
    Store("eu").poll(0, fleet_cluster("a", OLD))
    rows = whole_lists.clusters_with_machines(Fleet(EVERYTHING, at(1)), Filters())
    assert [row.name for row in rows] == ["a"]
    assert "CORRELATED" not in rows.explain()


def test_soaks_are_the_same_looked_up_or_found_by_time(clock, monkeypatch):
    store = Store("eu", stale_after=timedelta(minutes=100))
    for minute in range(0, 400, 50):
        runs = {"a": NEW, "b": NEW if minute > 320 else OLD, "c": NEW if minute else OLD}
        store.poll(minute, [each for name, version in runs.items() for each in fleet_cluster(name, version)])
    clusters = ClusterSnapshot.objects.filter(valid_to=None).exclude(name="c").values_list(*IDENTITY)
    question = clusters, Goal(version=(NEW,)), Terms(timedelta(hours=1), timedelta()), at(350)

    looked_up = soaks.load_soaks(*question)
    monkeypatch.setattr(soaks, "_MOST_SEEKS", 0)

    assert {cluster[2]: soak.is_served for cluster, soak in looked_up.items()} == {"a": True, "b": False}
    assert soaks.load_soaks(*question) == looked_up


def test_a_plans_rows_date_arrivals_of_any_age(client, clock):
    day, store = 24 * 60, Store("eu")
    store_plans(plan(Ring(name="all")))
    arrivals = {"always": 0, "early": 2 * day, "late": 58 * day, "lately": 59 * day}
    for minute in (0, 2 * day, 57 * day, 58 * day, 59 * day):
        clock.move_to(at(minute))
        runs = {name: NEW if minute >= arrival else OLD for name, arrival in arrivals.items()}
        scaled = {"lately": {"workers": [runs["lately"]] * 3}} if minute >= 57 * day else {}
        store.poll(
            minute,
            [
                o
                for name, version in runs.items()
                for o in fleet_cluster(name, version, **scaled.get(name, {}))
            ],
        )

    rows = client.get("/api/v1/plans/p/clusters").json()["items"]

    assert {row["name"]: row["doneAt"] for row in rows} == {name: stamp(m) for name, m in arrivals.items()}


def test_sqlite_finds_addresses_by_all_their_parts():
    if connection.vendor != "sqlite":
        pytest.skip("The plan's wording is SQLite's.")
    steps = ClusterSnapshot.objects.filter(AtAddresses([(1, "apps", "a")])).explain()
    assert "source_id=? AND namespace=? AND name=?" in steps
