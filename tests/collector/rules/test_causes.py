"""Whatever is not green names its cause."""

import random
from collections import Counter

import pytest

from collector.rules.cluster.state import WORKING_STATES
from dashboard.pages.causes import reasons_of
from tests.support.builders import NEW, OLD, condition, edit, group, host, managed, shop, stamp
from tests.support.random_clusters import random_cluster
from tests.support.verdicts import codes, judged

CASES = {
    "a stale image": (shop(NEW, [NEW], [NEW, host(NEW, OLD)]), "Drifted", "shop-md-1", f"It runs {OLD}"),
    "a silent kubelet": (shop(workers=[OLD, host(OLD, None)]), "Unknown", "shop-md-1", "no kubelet version"),
    "a silent pool": ([*shop(), *group("p", OLD, [], kind="MachinePool", replicas=2)], "Unknown", "p", ""),
    "a silent provider": (managed(OLD, None), "Unknown", "shop-cp", ""),
}


@pytest.mark.parametrize("case", CASES)
def test_a_cluster_that_is_drifted_or_unknown_names_the_object(case):
    objects, state, name, said = CASES[case]
    status = judged(objects, context="eu").upgrade
    assert (status.state, status.cause.object.name) == (state, name)
    assert said in status.cause.message
    assert status.cause.kubectl.startswith("kubectl --context=eu -n team describe ")


def test_the_oldest_minors_are_past_their_end_of_life():
    assert codes(judged(shop("v1.10.3", ["v1.10.3"], ()))) == ["EndOfLife"]


def with_faults(chance, objects):
    types = ["Available", "Ready", "NodeHealthy", "ControlPlaneAvailable", "TopologyReconciled", "SomeCheck"]
    for _ in range(chance.choice([0, 0, 1, 3])):
        status, said = chance.choice(["False", "Unknown"]), chance.choice([None, "It broke"])
        fault = condition(chance.choice(types), status, "Failed", said, minute=chance.choice([-1000, -1]))
        objects = edit(objects, chance.choice(objects)["metadata"]["name"], fault)
    unborn = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}
    patch = chance.choice([*[{}] * 8, {"metadata": {"deletionTimestamp": stamp(-90)}}, {"status": unborn}])
    objects = edit(objects, "shop", **patch)
    # Objects are lost, as from a partial dump, but one stays to name the cluster.
    return [found for found in objects if found["kind"].endswith("Plane") or chance.random() > 0.05]


@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_that_is_not_green_has_a_cause(seed):
    chance, seen = random.Random(seed), Counter()
    for _ in range(400):
        objects = with_faults(chance, random_cluster(chance))
        refused = [chance.choice(["Machine", "MachineDeployment", "Cluster"])] * (chance.random() < 0.1)
        report = judged(objects, refused=refused)
        status, causes = report.upgrade, []
        if status.state in (*WORKING_STATES, "Provisioning", "Deleting"):
            causes.append(next(iter(status.waiting_on), None))
        elif status.state != "UpToDate":
            causes.append(status.cause)
        if report.health != "Healthy":
            causes.append(report.health_cause)
        for cause in causes:
            assert cause, (status.state, report.health, objects)
            assert cause.message
            assert cause.kubectl.endswith(f"/{cause.object.name}")
        assert reasons_of(report) or not causes
        seen.update((status.state, report.health))
    assert seen.keys() >= {"UpToDate", "Drifted", "Unknown", "Held", "Deleting", "Provisioning", "Degraded"}
