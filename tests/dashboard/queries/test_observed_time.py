"""Nothing vouches for a time, a name or a namespace that was not read."""

import random
from collections import Counter
from datetime import timedelta
from itertools import pairwise

import pytest
import time_machine

from collector.store import leases
from collector.store.publish import record_failure
from tests.support.builders import NAMESPACE, NEW, at, edit, rollout, stamp
from tests.support.thorough import some
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

STAGES = rollout()
STALE_AFTER = 20
HOUR = 60


def paused(objects):
    return edit(objects, "shop", spec={"paused": True})


def test_two_dumps_far_apart_that_disagree_book_no_time():
    store = Store(ingested=True, stale_after=None)
    store.play([paused(STAGES[2]), STAGES[-1]], every=12 * HOUR)
    assert [(r.outcome, r.held_seconds, r.stalled_seconds) for r in store.records] == [("Completed", 0, 0)]


def test_a_record_keeps_each_hold_and_stall_with_its_cause():
    store = Store()
    store.play([STAGES[0], paused(STAGES[2]), paused(STAGES[2]), *[STAGES[2]] * 4, STAGES[-1]], every=20)
    (record,) = store.records
    assert [(d.state, d.start, d.end, d.cause, d.object.name) for d in record.delays] == [
        ("Held", at(20), at(40), "Paused", "shop"),
        ("Stalled", at(100), at(120), "NodeNotJoined", "shop-cp-1"),
    ]
    assert (record.held_seconds, record.stalled_seconds) == (1200, 1200)


def random_history(chance, store):
    """Random gaps, pauses, failures and refusals. Gives each reading's minute, state, and if it is done."""
    readings, minute, stage, is_paused = [], 0, 0, False
    for _ in range(45):
        minute += chance.choice([5, 10, 10, 15, 15, 15, 21, 90])
        stage = min(stage + (chance.random() < 0.3), len(STAGES) - 1)
        is_paused ^= chance.random() < 0.2
        if chance.random() < 0.1:
            record_failure(leases.claim(store.id, at(minute)), "It timed out.", at(minute))
            continue
        refused = ["Machine"] if chance.random() < 0.1 else []
        store.poll(minute, paused(STAGES[stage]) if is_paused else STAGES[stage], refused)
        if not refused:
            readings.append((minute, store.cluster().upgrade.state, stage == len(STAGES) - 1))
    return readings


def observed_seconds(readings, state, until):
    pairs = (pair for pair in pairwise(readings) if pair[0][1] == pair[1][1] == state)
    return sum(60 * max(0, min(b, until) - a) for (a, *_), (b, *_) in pairs if b - a <= STALE_AFTER)


@pytest.mark.parametrize("seed", some(range(3)))
def test_done_held_and_stalled_rest_on_readings(client, seed):
    chance, seen = random.Random(seed), Counter()
    for number in range(4):
        source = f"site-{number}"
        store = Store(source, stale_after=timedelta(minutes=STALE_AFTER), namespaces=(NAMESPACE,))
        readings = random_history(chance, store)
        end = readings[-1][0] + HOUR

        def ask(route, minute, source=source, **query):
            return client.get(f"/api/v1/{route}", {"source": source, "at": stamp(minute), **query}).json()

        with time_machine.travel(at(end), tick=False):
            for minute in (*chance.sample(range(end), 25), end):
                verdict = ask("gate", minute, version=NEW)["verdict"]
                seen[verdict] += 1
                if verdict == "Done":
                    read_at, _, arrived = [each for each in readings if each[0] <= minute][-1]
                    assert arrived
                    assert minute - read_at <= STALE_AFTER
                    for typo in ({"name": ["shop", "shpo"]}, {"namespace": [NAMESPACE, "unread"]}):
                        assert ask("gate", minute, version=NEW, **typo)["verdict"] != "Done"
                for state in ("Held", "Stalled"):
                    booked = sum(r[f"{state.lower()}Seconds"] for r in ask("upgrades", minute)["items"])
                    assert booked <= observed_seconds(readings, state, minute)
                    seen[state] += booked
            assert booked == observed_seconds(readings, "Stalled", end)
    assert all(seen[key] for key in ("Done", "NotDone", "Unknown", "Held", "Stalled"))
