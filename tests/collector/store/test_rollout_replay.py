"""Each recording, stored poll by poll, gives exactly the rollouts that took place in it."""

from collections import defaultdict

import pytest

from collector.rules.cluster.outdated import BOOTSTRAP, ROLLOUT_AFTER, TEMPLATE
from tests.support.recordings import FOLDERS, ROLLOUT_FOLDERS, assess, frame, frames
from tests.support.thorough import some
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

REBASE = ("Rebased from class gen1 to gen2", TEMPLATE)
ROLLOUTS = {
    "classic": [("legacy", "Completed", 6, (ROLLOUT_AFTER,))],
    "controller-down": [
        ("by-class", "Completed", 5, (TEMPLATE,)),
        ("by-variable", "Completed", 2, (BOOTSTRAP,)),
    ],
    "rollout-after": [(name, "Completed", 5, (ROLLOUT_AFTER,)) for name in ("legacy", "managed")],
    "rollout-image": [("prod-east", "Completed", 6, (TEMPLATE,)), ("prod-west", "Completed", 5, (TEMPLATE,))],
    "rollout-rebase": [(name, "Completed", 5, REBASE) for name in ("billing", "shop")],
    "rollout-then-upgrade": [("api", "Superseded", 3, (TEMPLATE,))],
}


def summed_up(store):
    return sorted((r.name, r.outcome, r.machines, r.reasons) for r in store.rollouts)


def as_before_up_to_date(objects):
    """As on releases whose Machines have no UpToDate condition."""
    for found in (each for each in objects if each["kind"] == "Machine" and "status" in each):
        for place in (found["status"], found["status"].get("v1beta2", {})):
            place["conditions"] = [c for c in place.get("conditions", ()) if c["type"] != "UpToDate"]
    return objects


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize("twins", some([False, True]))
def test_of_the_older_recordings_only_classic_has_a_rollout(folder, twins):
    store = Store()
    for each in frames(folder):
        store.poll(each.at, ((twins and each.twin) or each).objects)
    assert summed_up(store) == ROLLOUTS.get(folder, [])


@pytest.mark.parametrize("folder", ROLLOUT_FOLDERS)
def test_a_rollout_lasts_from_the_first_outdated_machine_until_it_is_done(folder):
    store, begun, percents = Store(), set(), defaultdict(list)
    for each in frames(folder):
        store.poll(each.at, each.objects)
        for name, cluster in store.clusters().items():
            truth = each.truth[f"{cluster.namespace}/{name}"]
            outdated = {machine.name for machine in cluster.machines if machine.outdated}
            assert outdated <= set(truth["toReplace"]), (each.number, name)
            begun |= {name} if outdated else set()
            upgrading = cluster.upgrade.percent is not None
            if truth["done"] or name in begun:
                assert bool(cluster.rollout or upgrading) != truth["done"], (each.number, name)
            if cluster.rollout:
                assert not upgrading
                assert cluster.rollout.outdated == len(outdated)
                assert cluster.rollout.waiting_on
                percents[name].append(cluster.rollout.percent)

    assert summed_up(store) == ROLLOUTS[folder]
    assert all(seen == sorted(seen) and 0 < seen[-1] < 100 for seen in percents.values())
    assert all(record.start_witnessed and not record.delays for record in store.rollouts)


@pytest.mark.parametrize("folder", some([*ROLLOUT_FOLDERS, *FOLDERS], 2))
def test_the_same_rollouts_show_without_conditions_on_the_machines(folder):
    store = Store()
    for each in frames(folder):
        store.poll(each.at, as_before_up_to_date(each.objects))
    assert [row[:2] for row in summed_up(store)] == [row[:2] for row in ROLLOUTS.get(folder, [])]


@pytest.mark.parametrize(("number", "state"), [(4, None), (5, "Pending"), (7, "Pending"), (14, "Rolling")])
def test_one_dump_shows_a_rollout_after_that_has_passed(number, state):
    each = frame("rollout-after", number)
    assert [c.rollout and c.rollout.state for c in assess(each.objects, each.at).clusters] == [state] * 2
