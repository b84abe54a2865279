"""Plans in JSON: the states of rings, and what keeps a pass."""

import random
from datetime import timedelta
from itertools import pairwise

import pytest
from django.core.cache import cache

from collector import config
from collector.models import RingRecord, Source
from collector.rules.goals.plans import Ring
from collector.store import fleet_settings, sources
from collector.store.prune import prune
from collector.store.ring_records import record_passes
from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.queries import plans
from dashboard.queries.addresses import Address
from dashboard.queries.fleet import Fleet
from tests.support.builders import NEW, OLD, at, fleet_cluster, stamp
from tests.support.plans import plan, store_plans
from tests.support.thorough import some
from tests.support.verdicts import Store

STALE_AFTER = 3
DEV = Ring(name="dev", selector="env=dev", soak=timedelta(minutes=4))
PROD = Ring(name="prod", selector="env=prod")


def cluster(name, version=NEW, env="dev", **options):
    return fleet_cluster(name, version, labels={"env": env}, **options)


@pytest.fixture
def poll(db, clock):
    stores = {}

    def poll(minutes, *clusters, source="eu", **options):
        if source not in stores:
            stores[source] = Store(source, stale_after=timedelta(minutes=STALE_AFTER))
        for minute in minutes:
            clock.move_to(at(minute))
            stores[source].poll(minute, [each for objects in clusters for each in objects], **options)

    store_plans(plan(DEV, PROD))
    return poll


def states(answer):
    return [ring["state"] for ring in answer["rings"]]


def test_rings_go_in_order(api, poll):
    rest = cluster("b", OLD, "prod"), cluster("c", NEW, "prod"), cluster("d", OLD, "lab")
    poll([0], cluster("a", OLD, paused=True), *rest)
    answer = api("plans/p")
    assert states(answer) == ["Open", "Waiting"]
    assert [[each["name"] for each in answer[key]["items"]] for key in ("outOfOrder", "unassigned")] == [
        ["c"],
        ["d"],
    ]
    dev, prod = answer["rings"]
    assert ([group["cause"] for group in dev["notReady"]], prod["ready"]) == (["Paused"], 1)

    poll([1, 2], cluster("a"), *rest)
    dev, _ = api("plans/p")["rings"]
    assert (dev["state"], dev["soakEndsAt"], dev["soakLeftSeconds"]) == ("Soaking", stamp(5), 180)

    poll([4, 6], cluster("a"), *rest)
    answer = api("plans")["items"][0]
    assert (states(answer), answer["rings"][0]["passedAt"]) == (["Passed", "Open"], stamp(5))
    assert (answer["done"], answer["total"]) == (2, 3)
    assert states(api("plans/p", at=stamp(4))) == ["Soaking", "Waiting"]
    assert not RingRecord.objects.exists()

    fleet = Fleet(EVERYTHING)
    assert [(each.ring, each.done) for each in plans.open_plans(fleet)] == [("prod", 2)]
    assert [each.ring for name in "bd" for each in plans.rings_of(fleet, Address("eu", "apps", name))] == [
        "prod",
        None,
    ]
    rows = plans.plan_rows(fleet, "p", lambda row: True, slice(None)).items
    assert [(row.name, row.ring, row.done_at) for row in rows] == [
        ("a", "dev", at(1)),
        ("b", "prod", None),
        ("c", "prod", at(0)),
        ("d", None, None),
    ]
    api("plans/q", 404)


def test_a_pass_outlasts_trouble_and_pruning_but_not_its_goal(api, poll):
    poll([0, 2, 4], cluster("a"))
    record_passes(at(4))
    poll([5, 7, 9], cluster("a", available=False), cluster("b", OLD))
    prune(at(8))
    cache.clear()
    dev, prod = api("plans/p")["rings"]
    assert (dev["state"], dev["passedAt"], prod["state"]) == ("Passed", stamp(4), "Unknown")
    assert [group["cause"] for group in dev["trouble"]] == ["OffGoal", "Unavailable"]
    store_plans(plan(DEV, version="v1.99"))
    assert states(api("plans/p")) == ["Open"]


def test_a_dead_source_stops_the_clock(api, poll, clock):
    poll([0, 2], cluster("a"))
    clock.move_to(at(30))
    dev, _ = api("plans/p")["rings"]
    assert (dev["state"], dev["soakEndsAt"], dev["soakLeftSeconds"]) == ("Unknown", None, 120)
    assert "staleAfter" in dev["clockStopped"]


def test_an_unread_source_holds_only_the_rings_that_it_could_be_in(api, poll):
    Store("us")
    poll([0], cluster("a"), cluster("b", env="prod"))
    store_plans(plan(Ring(name="eu", selector="env=dev", sources=("eu",)), PROD))
    assert states(api("plans/p")) == ["Passed", "Soaking"]
    sources.configure([Source.objects.get(name="eu").spec], at(0))
    assert states(api("plans/p")) == ["Passed", "Passed"]
    store_plans(plan(sources=("eu", "typo")))
    assert "No source is named typo" in api("plans/p")["rings"][0]["reason"]
    assert states(api("plans/p")) == ["Soaking"]


def test_no_ring_passes_on_a_mistyped_version(api, poll):
    store_plans(plan(version="v1.3"))
    poll([0], cluster("a"))
    (ring,) = api("plans/p")["rings"]
    assert (ring["passedAt"], "v1.3 is far" in ring["reason"]) == (None, True)


def test_a_limited_reader_is_not_told_of_a_pass_by_others(poll):
    store_plans(plan())
    poll([0], cluster("a", namespace="other"))
    record_passes(at(0))
    answer = plans.get_plan(Fleet(Scope(frozenset({Grant("eu", "apps")}))), "p")
    assert (answer.limited, answer.rings[0].state, answer.rings[0].passed_at) == (True, "Unknown", None)


def naive_pass(polls, soak, end):
    """Tries each minute. `polls` has, for each source, each poll's (minute, whole, clusters by name)."""

    def served(readings, name, minute):
        good = [(time, whole, clusters[name][0]) for time, whole, clusters in readings]
        began = max([time for time, _, kind in good if kind != "good" and time <= minute], default=-1)
        ended = min([time for time, _, kind in good if kind != "good" and time > minute], default=end + 1)
        times = [time for time, whole, _ in good if whole and began < time < ended]
        return sum(max(min(b, minute) - a, 0) for a, b in pairwise(times) if b - a <= STALE_AFTER)

    for minute in range(end + 1):
        holds = []
        for readings in polls.values():
            time, whole, clusters = [each for each in readings if each[0] <= minute][-1]
            if not whole or minute - time > STALE_AFTER:
                holds.append(False)
            for name, (kind, env) in clusters.items():
                if env == "dev":
                    holds.append(
                        kind == "good" and served(readings, name, minute) >= soak if soak else kind != "old"
                    )
        if holds and all(holds):
            return at(minute)
    return None


@pytest.mark.parametrize("seed", some(range(24), 4))
def test_a_ring_passes_exactly_when_its_soak_was_observed(poll, clock, seed):
    chance, soak, end = random.Random(seed), (0, 3, 6)[seed % 3], 30
    store_plans(plan(Ring(name="dev", selector="env=dev", soak=timedelta(minutes=soak))))
    polls, due = {"eu": [], "us": []}, {"eu": 0, "us": 0}
    now = {source: dict.fromkeys("ab", ("old", "dev")) for source in polls}
    for minute in range(end + 1):
        for source in [name for name in polls if due[name] == minute]:
            whole = not minute or chance.random() > 0.1
            for name, (kind, _) in now[source].items():
                if whole and minute and chance.random() < (0.06 if kind == "good" else 0.5):
                    now[source][name] = (
                        chance.choice(["good"] * 4 + ["old", "down"]),
                        chance.choice(["dev"] * 4 + ["x"]),
                    )
            built = (
                cluster(name, OLD if kind == "old" else NEW, env, available=kind != "down")
                for name, (kind, env) in now[source].items()
            )
            poll([minute], *built, source=source, refused=() if whole else ("ClusterClass",))
            polls[source].append((minute, whole, dict(now[source])))
            due[source] += chance.choice([1, 1, 1, 2, 2, 3, 6])
        clock.move_to(at(minute))
        if seed % 2:
            record_passes(at(minute))
            if found := plans.get_plan(Fleet(EVERYTHING), "p").rings[0].passed_at:
                assert found == naive_pass(polls, soak, minute)
                return
            assert naive_pass(polls, soak, minute) is None
    assert plans.get_plan(Fleet(EVERYTHING), "p").rings[0].passed_at == naive_pass(polls, soak, end)


def test_no_ring_passes_before_the_first_dump_of_a_source_in_the_file(api, poll, tmp_path):
    (tmp_path / "c.yaml").write_text(
        "sources: [{name: eu, ingested: true}, {name: us, ingested: true}]\n"
        f"plans: [{{name: p, version: {NEW}}}, {{name: europe, version: {NEW}, sources: [eu]}}]\n"
    )
    fleet_settings.store(config.load(tmp_path / "c.yaml").fleet)
    poll([0], cluster("a"))
    record_passes(at(0))
    answer = api("gate", plan="p")
    assert (states(answer), [each["name"] for each in answer["missingSources"]]) == (["Soaking"], ["us"])
    assert answer["missingSources"][0]["message"] in answer["reason"]
    assert api("gate", plan="europe")["verdict"] == "Done"

    poll([1], cluster("b", OLD), source="us")
    assert states(api("plans/p")) == ["Open"]
    poll([2], cluster("b"), source="us")
    assert api("plans/p")["rings"][0]["passedAt"] == stamp(2)
