"""`at` vouches only for what was read and is still kept."""

import random
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest
from django.apps import apps

from collector import migrations
from collector.models import Source, SourceSnapshot
from collector.store import leases, sources
from collector.store.prune import prune
from collector.store.publish import record_failure
from dashboard.api.routes import ADDRESS, PLAN, ROUTES
from dashboard.queries.done_over_time import MAX_STEPS
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, stamp
from tests.support.dumps import store
from tests.support.pages import Page
from tests.support.plans import plan, store_plans
from tests.support.thorough import some
from tests.support.verdicts import Store

PAGES = (
    "/",
    "/wave",
    "/upgrades",
    "/findings",
    "/machines",
    "/classes",
    "/sources",
    "/clusters/eu/apps/a",
    "/classes/eu/apps/a",
)
URLS = [f"/api/v1/{route.path.replace(ADDRESS, 'eu/apps/a').replace(PLAN, 'p')}" for route in ROUTES]
URLS += [f"/api/v1/{route.path.replace(PLAN, 'p')}.csv" for route in ROUTES if route.paged]


def ask(client, url, **query):
    return client.get(url, query | ({"version": NEW} if "wave" in url or "gate" in url else {}))


def fail(source, minute, message):
    record_failure(leases.claim(source.id, at(minute)), message, at(minute))


@pytest.fixture
def upgraded(api):
    """The cluster `a` is done from minute 0. Its neighbour is done from minute 2."""
    store_plans(plan())
    for minute, workers in ((0, [OLD, NEW]), (2, [NEW, NEW])):
        store(fleet_cluster("a", NEW), fleet_cluster("b", NEW, workers=workers), at=at(minute))


@pytest.mark.parametrize("url", [*URLS, *PAGES])
def test_a_time_in_the_future_is_refused(upgraded, client, url):
    response = ask(client, url, at=stamp(16))
    assert response.status_code in ((400, 404) if url == PAGES[-1] else (400,))
    assert "is in the future" in response.text


def test_a_time_within_the_clock_skew_gives_the_answer_for_now(upgraded, api):
    assert api("gate", version=NEW, at=stamp(15)) == api("gate", version=NEW)


@pytest.mark.parametrize("url", [*URLS, *PAGES])
def test_a_pruned_time_says_so(upgraded, client, url):
    def says_pruned(minute):
        # The feed has this key whatever the time.
        return (
            b"pruned" in ask(client, url, at=stamp(minute)).getvalue().replace(b"prunedBefore", b"").lower()
        )

    assert not says_pruned(1)
    prune(at(5))
    assert says_pruned(1) != url.startswith(("/api/v1/upgrades", "/api/v1/rollouts"))
    assert not says_pruned(5)


def test_the_gate_is_not_done_on_the_snapshots_that_pruning_left(upgraded, api):
    store(fleet_cluster("c", NEW), source="us")
    assert api("gate", version=NEW, at=stamp(1))["verdict"] == "NotDone"
    prune(at(5))
    assert api("gate", version=NEW, at=stamp(1))["verdict"] == "Unknown"
    assert api("gate", version=NEW, at=stamp(1), source="us")["verdict"] == "Done"
    assert api("upgrades", at=stamp(1))["total"] == 1


def test_the_cut_of_an_older_release_is_taken_from_the_retention_time(upgraded, clock, settings):
    (file,) = Path(migrations.__file__).parent.glob("*_source_history.py")
    prune(at(5))
    Source.objects.update(pruned_before=None)
    clock.move_to(at(7) + timedelta(days=settings.RETENTION_DAYS))
    import_module(f"collector.migrations.{file.stem}").estimate_pruning(apps, None)
    assert Source.objects.get().pruned_before == at(7)


def test_a_page_names_an_unknown_parameter_and_the_wave_gives_no_verdict(upgraded, client):
    text = Page(ask(client, "/wave", selectr="env=prod")).text
    assert "Did you mean selector?" in text
    assert "No verdict" in text
    fleet = client.get("/?utm_source=chat")
    assert (fleet.status_code, sorted(Page(fleet).names)) == (200, ["a", "b"])
    assert "utm_source is not applied" in Page(fleet).text
    assert "not applied" not in client.get("/clusters/eu/apps/a?show=all&range=day").text


@pytest.mark.parametrize("seed", some(range(4)))
def test_each_point_of_the_chart_equals_the_wave_at_that_time(api, clock, seed):
    chance, minute, seen = random.Random(seed), 0, set()
    polled = [Store(name, stale_after=timedelta(minutes=4)) for name in ("eu", "us")]
    stages = ([OLD, OLD], [OLD, NEW], [NEW, NEW], [NEW, NEW])
    for step in range(12):
        for source in polled:
            clusters = [
                fleet_cluster(name, NEW, workers=chance.choice(stages), labels={"env": chance.choice("xxy")})
                for name in chance.sample("abcd", 3)
            ]
            if step and chance.random() < 0.2:
                fail(source, minute, "It timed out.")
            else:
                source.poll(minute, [each for cluster in clusters for each in cluster])
        minute += chance.choice((1, 2, 9))
        clock.move_to(at(minute))
        # Each request leaves points in the cache, which later polls must not outdate.
        api("wave", version=NEW)
    for query in ({}, {"selector": "env=x"}, {"source": "us"}):
        points = api("wave", version=NEW, **query)["history"]
        assert len(points) <= MAX_STEPS + 2
        for point in points:
            then = api("gate", version=NEW, at=point["at"], **query)
            assert point == {key: then[key] for key in ("at", "done", "counted")}
            seen.add(point["done"])
    assert len(seen) > 2


def test_a_dump_of_an_earlier_time_redraws_the_chart(api):
    store(fleet_cluster("a", NEW, workers=[OLD, NEW]))
    assert api("wave", version=NEW)["history"][-2]["done"] == 0
    store(fleet_cluster("a", NEW))
    assert api("wave", version=NEW)["history"][-2]["done"] == 1


def test_a_class_is_as_old_as_the_last_list_of_classes(api):
    source, objects = Store(), [*fleet_class(), *fleet_cluster("a")]
    source.poll(0, objects)
    for minute in (2, 4):
        source.poll(minute, objects, refused=["ClusterClass"])
    assert api("clusterclasses")["items"][0]["observedAt"] == stamp(0)
    assert api("clusters")["items"][0]["observedAt"] == stamp(4)
    source.poll(6, objects)
    assert api("clusterclasses")["items"][0]["observedAt"] == stamp(6)
    assert api("clusterclasses", at=stamp(5))["items"][0]["observedAt"] == stamp(0)


def test_a_source_is_shown_as_it_was(api, clock):
    clock.move_to(at(0))
    source, objects = Store(), fleet_cluster("a")
    source.play([objects] * 2)
    fail(source, 2, "It timed out.")
    source.poll(4, objects, refused=["Machine"])
    source.poll(5, objects)
    spec = Source.objects.get().spec
    sources.configure([], at(6))
    clock.move_to(at(8))
    sources.configure([spec], at(8))
    source.play([objects] * 2, start=8)
    clock.move_to(at(10))

    def then(minute):
        return [
            (s["state"], s["error"], s["lastSuccessAt"]) for s in api("sources", at=stamp(minute))["items"]
        ]

    assert then(-1) == []
    assert then(3) == [("Failed", "It timed out.", stamp(1))]
    assert then(4) == [("Partial", "It was refused.", stamp(1))]
    assert [then(minute)[0][:2] for minute in (1, 7, 9)] == [("Ok", None), ("Retired", None), ("Ok", None)]
    assert api("sources", at=stamp(1))["items"][0]["management"]["apiVersion"] == "v1beta2"
    assert SourceSnapshot.objects.count() == 6


def test_an_object_that_was_unreadable_then_keeps_the_gate_from_done(api):
    unreadable = {**fleet_cluster("b")[0], "spec": {"paused": []}}
    store(fleet_cluster("a", NEW), [unreadable])
    store(fleet_cluster("a", NEW), at=at(5))
    verdicts = [api("gate", version=NEW, name="a", at=stamp(minute))["verdict"] for minute in (1, 6)]
    assert verdicts == ["Unknown", "Done"]
