"""Only observed time adds to a soak."""

import random
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from collector.models import ClusterSnapshot, Source
from collector.rules.goals.goal import parse_goal
from collector.rules.goals.soak import Terms
from collector.store import leases
from collector.store.judging import judge_all_due
from collector.store.publish import record_failure
from collector.store.soaks import load_soaks
from collector.store.subjects import IDENTITY
from tests.support.builders import NEW, OLD, at, condition, fleet_cluster, host
from tests.support.thorough import some
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

GOAL = parse_goal({"version": [NEW]})
STALE_AFTER, SOAK, TOLERANCE = 20, 60, 15
TERMS = Terms(timedelta(minutes=SOAK), timedelta(minutes=TOLERANCE))


def cluster(state="good", name="shop"):
    if state == "degraded":
        failing = host(NEW, conditions=[condition(type_, "False") for type_ in ("Ready", "NodeHealthy")])
        return fleet_cluster(name, NEW, workers=[NEW, failing])
    return fleet_cluster(name, OLD if state == "old" else NEW, available=state != "down")


def source(name="test", **spec):
    return Store(name, stale_after=timedelta(minutes=STALE_AFTER), **spec)


def identities(store):
    return list(store.snapshots.filter(valid_to=None).values_list(*IDENTITY))


@pytest.fixture
def ask(client):
    def get(minute, route="gate", **query):
        with time_machine.travel(at(minute), tick=False):
            return client.get(f"/api/v1/{route}", {"version": NEW, **query}).json()

    return get


@pytest.mark.parametrize(("state", "health"), [("down", "Unavailable"), ("degraded", "Degraded")])
def test_an_unhealthy_cluster_is_mentioned_or_else_not_done(ask, state, health):
    source().poll(0, cluster(state) + cluster(name="blog"))
    plain = ask(0)
    assert (plain["verdict"], plain["doneUnhealthyTotal"]) == ("Done", 1)
    assert [(each["name"], each["health"]) for each in plain["doneUnhealthy"]] == [("shop", health)]
    for option in ({"healthy": "true"}, {"soak": "0s"}):
        answer = ask(0, **option)
        assert (answer["verdict"], answer["reason"]) == ("NotDone", "1 of 2 clusters is unhealthy.")
        assert [(each["name"], each["position"]) for each in answer["blocking"]] == [("shop", "Unhealthy")]


def test_an_outage_starts_the_time_again_and_a_dead_source_stops_the_clock(ask):
    store = source()
    store.play(map(cluster, ["old", "good", "good", "down", "good", "good"]), every=10)
    answer = ask(55, soak="30m")
    assert (answer["verdict"], answer["soakEndsAt"]) == ("NotDone", f"{at(70):%Y-%m-%dT%H:%M:%SZ}")
    assert "10m of 30m. Its time started again after it became Unavailable" in answer["blocking"][0]["reason"]
    answer = ask(200, soak="30m")
    assert (answer["verdict"], answer["blocking"][0]["soak"]["stoppedBy"]) == ("NotDone", "Unobserved")
    assert "staleAfter" in answer["reason"]
    store.play([cluster()] * 2, start=200, every=10)
    wave = ask(210, "wave", soak="30m")
    assert (wave["positions"]["Soaking"], wave["done"], wave["history"][-1]["done"]) == (1, 0, 1)
    assert "stood still for 2h30m" in wave["items"][0]["reason"]
    store.again(220)
    assert ask(220, soak="30m")["verdict"] == "Done"
    assert ask(220, soak="30m", at=at(215).isoformat())["verdict"] == "NotDone"
    assert ask(300, soak="30m")["verdict"] == "Unknown"


@pytest.mark.parametrize(("created", "verdict"), [(65, "Done"), (-1000, "NotDone")])
def test_only_a_cluster_created_after_the_others_met_the_goal_needs_no_soak(ask, created, verdict):
    store = source()
    store.play(map(cluster, ["old", *["good"] * 6]), every=10)
    hosts = [host(NEW, created=created)]
    store.poll(70, cluster() + fleet_cluster("blog", NEW, control_plane=hosts, workers=hosts))
    assert ask(70, soak="1h")["verdict"] == verdict
    assert ask(70, soak="1h", name="blog")["verdict"] == "NotDone"


def test_more_sources_take_no_more_queries_and_each_keeps_its_own_readings():
    stores = [source(f"site-{number}") for number in range(3)]
    for store, minutes in zip(stores, ((0, 10, 20, 30, 40), (0, 30, 40), (0, 10, 40, 50)), strict=True):
        for minute in minutes:
            store.poll(minute, cluster("good" if minute else "old"))
    clusters = [each for store in stores for each in identities(store)]
    with CaptureQueriesContext(connection) as of_one:
        load_soaks(clusters[:1], GOAL, TERMS, at(50))
    with CaptureQueriesContext(connection) as of_three:
        soaks = load_soaks(clusters, GOAL, TERMS, at(50))
    assert [soaks[each].served for each in clusters] == [timedelta(minutes=n) for n in (30, 10, 10)]
    assert len(of_three) == len(of_one)


def test_judging_again_proves_no_time():
    store = source(ingested=True)
    store.play([cluster()] * 2, every=10)
    ClusterSnapshot.objects.update(gate_facts="{}")
    document = store.snapshots.get().document
    other = source("other", ingested=True)
    other.poll(0, cluster("down"))
    document.report = other.snapshots.get().document.report
    document.save()
    Source.objects.update(judged_by="other rules")
    judge_all_due(at(12))
    assert store.snapshots.last().judged_again
    store.play([cluster()] * 2, start=20, every=10)
    (soak,) = load_soaks(identities(store), GOAL, TERMS, at(30)).values()
    assert soak.served == timedelta(minutes=10)


def test_the_page_keeps_the_soak_in_its_form_sentence_and_command(client):
    source().play([cluster("old"), cluster(), cluster()], every=10)
    with time_machine.travel(at(20), tick=False):
        page = client.get("/wave", {"version": NEW, "soak": "48h"}).content.decode()
        assert client.get("/api/v1/gate", {"version": NEW, "soak": "2"}).status_code == 400
    for text in ('name="soak" value="48h"', "seen healthy there for 2d", "--soak=2d", "without the soak"):
        assert text in page
    assert "It has soaked for 10m of 2d" in page


def served_minutes(readings, name):
    """The oracle: one pair of whole readings after another."""
    served, degraded_at = 0, None
    for (before, was), (minute, states) in pairwise([(0, {}), *readings]):
        state = states[name]
        degraded_at = (degraded_at or minute) if state == "degraded" else None
        if state in ("old", "down") or (degraded_at and minute - degraded_at > TOLERANCE):
            served = 0
        elif state == was.get(name) == "good" and minute - before <= STALE_AFTER:
            served += minute - before
    return served


@pytest.mark.parametrize("ingested", [False, True])
@pytest.mark.parametrize("seed", some(range(3)))
def test_no_soak_is_served_before_it_was_observed(seed, ingested):
    chance, store, seen = random.Random(seed), source(ingested=ingested), Counter()
    readings, minute, states = [], 0, {"shop": "old", "blog": "old"}
    for _ in range(90):
        minute += chance.choice([5, 10, 10, 10, 15, 15, 20, 21, 200])
        if not ingested and chance.random() < 0.1:
            record_failure(leases.claim(store.id, at(minute)), "It timed out.", at(minute))
            continue
        states = {
            name: chance.choice(["degraded", "degraded", "down", "old"])
            if chance.random() < (0.07 if state == "good" else 0.1)
            else chance.choice([state, "good"])
            for name, state in states.items()
        }
        store.poll(minute, [each for name, state in states.items() for each in cluster(state, name)])
        readings.append((minute, states))
        soaks = load_soaks(identities(store), GOAL, TERMS, at(minute))
        for (_, _, name, _), soak in soaks.items():
            expected = served_minutes(readings, name)
            assert min(soak.served, TERMS.soak) == timedelta(minutes=min(expected, SOAK))
            assert soak.passes == (expected >= SOAK and states[name] == "good")
            seen[soak.passes] += 1
    assert set(seen) == {True, False}
