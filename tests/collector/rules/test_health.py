"""Conditions in both styles, and the health that follows from them."""

import pytest

from tests.support.builders import CAPI, OLD, condition, edit, host, joining, leaving, shop, stamp
from tests.support.verdicts import judged

SERVING = [condition("APIServerPodHealthy"), condition("EtcdMemberHealthy")]
NO_QUORUM = condition("ControlPlaneAvailable", "False", "NotAvailable", "1 of 2 etcd members is healthy")
ETCD = condition("EtcdClusterHealthy", "False", "NotHealthy", "no member for Node shop-cp-0")


def shown(objects, type_):
    return next(found for found in judged(objects).conditions if found.type == type_)


@pytest.mark.parametrize(
    ("given", "meaning"),
    [
        (condition("Available"), "Good"),
        (condition("Available", "False"), "Bad"),
        (condition("Available", "Unknown"), "Unknown"),
        (condition("RollingOut"), "Activity"),
        (condition("RollingOut", "False"), "Neutral"),
        (condition("Remediating"), "Bad"),
        (condition("Remediating", "False"), "Good"),
        (condition("WorkerMachinesUpToDate", "False"), "Activity"),
        (condition("TopologyReconciled", "False", "ClusterUpgrading"), "Activity"),
        (condition("TopologyReconciled", "False", "ReconcileFailed"), "Bad"),
        (condition("RefVersionsUpToDate", "False"), "Warning"),
        (condition("SomebodysGate", "False"), "Neutral"),
        (condition("SomebodysGate"), "Neutral"),
        (condition("Ready", "False", severity="Info"), "Activity"),
        (condition("Ready", "False", severity="Warning"), "Warning"),
        (condition("SomebodysGate", "False", severity="Error"), "Bad"),
        (condition("MachinesCreated", "False", "PreflightCheckFailed", severity="Error"), "Activity"),
    ],
)
def test_a_conditions_meaning_follows_its_polarity_and_severity(given, meaning):
    assert shown(edit(shop(), "shop", given), given["type"]).meaning == meaning


@pytest.mark.parametrize(("observed", "stale", "meaning"), [(1, True, "Unknown"), (2, False, "Good")])
def test_a_condition_about_an_older_spec_means_nothing(observed, stale, meaning):
    objects = edit(
        shop(), "shop", condition("Available", observedGeneration=observed), metadata={"generation": 2}
    )
    found = shown(objects, "Available")
    assert (found.stale, found.meaning) == (stale, meaning)


def test_an_old_style_condition_is_as_old_as_the_status():
    objects = edit(shop(), "shop", metadata={"generation": 2}, status={"observedGeneration": 1})
    assert shown(edit(objects, "shop", apiVersion=f"{CAPI}/v1beta1"), "Available").stale


def test_both_styles_are_shown_once_each_with_problems_first():
    old = [condition("Ready", "False", severity="Error"), condition("Available", "False", severity="Error")]
    objects = edit(shop(), "shop", status={"deprecated": {"v1beta1": {"conditions": old}}})
    assert [(found.type, found.status) for found in judged(objects).conditions] == [
        ("Ready", "False"),
        ("Available", "True"),
        ("ControlPlaneAvailable", "True"),
    ]


def handover(staying):
    objects = shop(cp=[leaving(OLD), host(OLD, conditions=staying)])
    return edit(edit(objects, "shop", NO_QUORUM, condition("Available", "False")), "shop-cp", ETCD)


def short_of_workers(*workers):
    unready = [
        condition(type_, "False") for type_ in ("Available", "WorkersAvailable", "WorkerMachinesReady")
    ]
    return edit(shop(workers=workers), "shop", *unready)


def worker(*conditions, **options):
    return shop(workers=[OLD, host(OLD, conditions=conditions, **options)])


def rolling_onto(unready_since, *conditions):
    """A rollout whose newest Machine was made at minute 0, and has a Node that is not ready."""
    unready = [condition(type_, "False", minute=unready_since) for type_ in ("NodeHealthy", "Ready")]
    newest = host(OLD, created=0, conditions=[*unready, *conditions])
    return edit(short_of_workers(OLD, newest), "shop-md", condition("RollingOut"))


HEALTH = {
    "all is well": ("Healthy", shop()),
    "a scale-up": ("Healthy", short_of_workers(OLD, joining(OLD, created=-5))),
    "counters that lag behind ready Machines": ("Healthy", short_of_workers(OLD, host(OLD, created=-1))),
    "a member leaving": ("Healthy", handover(SERVING)),
    "a member leaving while the other is silent": ("Unavailable", handover([])),
    "a member leaving while the other is ill": (
        "Unavailable",
        handover([condition("EtcdMemberHealthy", "False")]),
    ),
    "no quorum at rest": ("Unavailable", edit(shop(cp=[host(OLD, conditions=SERVING)]), "shop", NO_QUORUM)),
    "no connection": (
        "Unavailable",
        edit(handover(SERVING), "shop", condition("RemoteConnectionProbe", "False")),
    ),
    "etcd trouble at rest": ("Degraded", edit(shop(), "shop-cp", ETCD)),
    "a worker missing": ("Degraded", short_of_workers(OLD)),
    "a worker failing a readiness gate": (
        "Degraded",
        short_of_workers(OLD, host(OLD, conditions=[condition("Ready", "False")])),
    ),
    "a Node not ready": ("Degraded", worker(condition("NodeHealthy", "False"))),
    "a rollout's Node not ready yet": ("Healthy", rolling_onto(3)),
    "the same, on a host slow to boot": (
        "Healthy",
        rolling_onto(42, condition("InfrastructureReady", minute=40)),
    ),
    "a rollout's Node not ready any more": ("Degraded", rolling_onto(11)),
    "a rollout's Node failing its health check": (
        "Degraded",
        rolling_onto(3, condition("HealthCheckSucceeded", "False")),
    ),
    "a Node gone silent": ("Degraded", worker(condition("NodeHealthy", "Unknown"))),
    "a Node not ready as it leaves": ("Healthy", worker(condition("NodeHealthy", "False"), deleted=0)),
    "a failed Machine": ("Degraded", worker(status={"phase": "Failed"})),
    "a broken topology": (
        "Degraded",
        edit(shop(), "shop", condition("TopologyReconciled", "False", "ReconcileFailed")),
    ),
    "a summary that is unknown": ("Unknown", edit(shop(), "shop", condition("Available", "Unknown"))),
    "no conditions anywhere": (
        "Unknown",
        [{**o, "status": {**o.get("status", {}), "conditions": []}} for o in shop()],
    ),
    "a cluster in deletion": (
        "Unknown",
        edit(handover([]), "shop", metadata={"deletionTimestamp": stamp(0)}),
    ),
}


@pytest.mark.parametrize("case", HEALTH)
def test_health_tells_faults_from_routine(case):
    health, objects = HEALTH[case]
    cluster = judged(objects)
    assert cluster.health == health
    assert (cluster.health_reason is None) == (cluster.health_cause is None) == (health == "Healthy")


def test_the_reason_names_the_machine_in_the_controllers_words():
    objects = worker(condition("NodeHealthy", "False", message="Kubelet stopped posting"))
    assert judged(objects).health_reason == "Machine shop-md-1: Kubelet stopped posting"


def test_health_is_unknown_while_clusters_cannot_be_read():
    assert judged(shop(), refused=["Cluster"]).health == "Unknown"


@pytest.mark.parametrize(
    ("status", "said"),
    [({"failureMessage": "no quota"}, "no quota"), ({"phase": "Failed"}, "in phase Failed")],
)
def test_a_group_that_has_failed_degrades_its_cluster(status, said):
    report = judged(edit(shop(), "shop-md", status=status))
    assert report.health == "Degraded"
    assert said in report.health_reason


def test_available_decides_where_nothing_speaks_of_the_control_plane():
    silent = edit(shop(), "shop", status={"conditions": []})
    report = judged(edit(silent, "shop", condition("Available", "False", message="no route")))
    assert (report.health, report.health_reason) == ("Unavailable", "no route")
