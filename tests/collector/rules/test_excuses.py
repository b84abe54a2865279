"""Every excuse for ill health runs out, and whatever is not healthy names its cause."""

from datetime import timedelta

import pytest

from tests.support.builders import (
    CAPI,
    OLD,
    at,
    condition,
    edit,
    group,
    host,
    joining,
    leaving,
    machine,
    managed,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import Store, judged

NO_IMAGE = condition("InfrastructureReady", "False", "NotReady", "no such image", 0)
UNBORN = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}
SCALING_UP = condition("ScalingUp", "True", "ScalingUp", "quota exceeded", 0)


def failing(type_, minute=0, message=None):
    return condition(type_, "False", message=message, minute=minute)


def workers(*hosts, says=(), replicas=2):
    return edit(shop(workers=hosts, workers_spec=OLD, sizes=(1, replicas)), "shop-md", *says)


def pool(*conditions, replicas):
    objects = [*shop(), *group("pool", OLD, (), kind="MachinePool", replicas=3)]
    return edit(objects, "pool", *conditions, status={"replicas": replicas})


def with_etcd(parts):
    return [*shop(), machine("etcd-0", parts, labels={f"{CAPI}/etcd-cluster": "etcd"})]


def being_created():
    objects = shop(cp=[joining(OLD, created=0, conditions=[NO_IMAGE])], workers=())
    return edit(objects, "shop", status=UNBORN, metadata={"creationTimestamp": stamp(0)})


# Each began at minute 0. The object to be named, and words of the message.
EXCUSES = {
    "no Node": (workers(OLD, joining(OLD, created=0, conditions=[NO_IMAGE])), "shop-md-1", "no such image"),
    "a Node never ready": (
        workers(OLD, host(OLD, created=0, conditions=[failing("NodeHealthy", 0, "no network")])),
        "shop-md-1",
        "no network",
    ),
    "a readiness gate": (
        workers(OLD, host(OLD, conditions=[condition("NodeHealthy"), failing("Ready", 0, "no GPU")])),
        "shop-md-1",
        "no GPU",
    ),
    "a drain": (workers(OLD, OLD, leaving(OLD, "DrainingNode", "a budget")), "shop-md-2", "a budget"),
    "a replica never made": (workers(OLD, says=[SCALING_UP]), "shop-md", "1 of its 2 replicas: quota"),
    "no Machine and no conditions": (
        edit(workers(), "shop-md", metadata={"creationTimestamp": stamp(0)}),
        "shop-md",
        "0 of its 2",
    ),
    "a member never replaced": (edit(shop(sizes=(3, 2)), "shop-cp", SCALING_UP), "shop-cp", "1 of its 3"),
    "a pool that is short": (pool(failing("ReplicasReady"), replicas=1), "pool", "1 of its 3"),
    "a pool never ready": (pool(failing("ReplicasReady"), replicas=3), "pool", "not ready"),
    "a group in deletion": (
        edit(shop(), "shop-md", metadata={"deletionTimestamp": stamp(0)}),
        "shop-md",
        "being deleted",
    ),
    "a lagging roll-up": (workers(OLD, OLD, says=[failing("MachinesReady", 0, "lag")]), "shop-md", "lag"),
    "a rollout at a standstill": (
        workers(OLD, OLD, says=[condition("RollingOut", minute=0), failing("Available", 0, "too few")]),
        "shop-md",
        "too few",
    ),
    "a handover, in a provider's own type": (
        edit(shop(), "shop-cp", failing("Resized"), failing("EtcdClusterHealthyCondition", 0, "no member")),
        "shop-cp",
        "no member",
    ),
    "external etcd": (with_etcd(joining(None, created=0, conditions=[NO_IMAGE])), "etcd-0", "no such image"),
}


@pytest.mark.parametrize("case", EXCUSES)
def test_an_excuse_holds_for_the_starting_time_and_no_longer(case):
    objects, name, words = EXCUSES[case]
    assert judged(objects, 29).health == "Healthy"
    assert judged(objects, 31, stall_after=timedelta(hours=1)).health == "Healthy"
    late = judged(objects, 31)
    assert (late.health, late.health_cause.object.name, late.health_cause.since) == ("Degraded", name, at(0))
    assert words in late.health_cause.message
    assert words in late.health_reason
    assert late.health_cause.kubectl.endswith(f"/{name}")


@pytest.mark.django_db
def test_a_poll_that_finds_no_change_ends_an_excuse_and_the_clock_alone_does_not():
    store = Store()
    store.poll(1, EXCUSES["no Node"][0])
    assert store.cluster(45).health == "Healthy"
    assert store.again(45).health == "Degraded"


def test_a_loop_of_remediations_is_as_old_as_the_shortage():
    report = judged(workers(OLD, joining(OLD, created=-2), says=[failing("Available", -300)]))
    assert (report.health, report.health_cause.since) == ("Degraded", at(-300))
    assert report.health_reason.startswith("MachineDeployment shop-md: It has 1 of its 2 replicas")


def test_a_group_whose_new_machines_keep_arriving_may_scale_all_day():
    says = [failing("MachinesReady", -600), condition("ScalingUp", minute=-600)]
    objects = workers(OLD, host(OLD, created=-10), joining(OLD, created=-2), says=says, replicas=9)
    assert judged(objects).health == "Healthy"


def test_one_groups_new_machine_does_not_excuse_another_group():
    objects = [
        *workers(OLD, OLD, says=[failing("Available", -300)]),
        *group("b", OLD, [joining(OLD, created=0)]),
    ]
    assert judged(objects).health_cause.object.name == "shop-md"


def test_well_machines_outweigh_roll_ups_that_a_pause_has_frozen():
    objects = workers(OLD, OLD, says=[failing("MachinesReady", -300), condition("RollingOut")])
    assert judged(edit(objects, "shop", spec={"paused": True})).health == "Healthy"


def test_an_excuse_with_no_timestamp_is_no_evidence():
    objects = edit(workers(OLD, joining(OLD)), "shop-md-1", metadata={"creationTimestamp": None})
    report = judged(objects)
    assert (report.health, report.health_cause.object.name) == ("Unknown", "shop-md-1")


def test_a_few_late_machines_are_named_and_the_rest_counted():
    report = judged(workers(*[joining(OLD)] * 7, replicas=7))
    assert "shop-md-3, shop-md-4 and 2 more" in report.health_reason
    assert all(found.problem for found in report.workers.groups[0].machines)


@pytest.mark.parametrize(("minute", "health"), [(29, "Unknown"), (31, "Degraded")])
def test_a_creation_names_what_it_waits_for(minute, health):
    report = judged(being_created(), minute)
    assert (report.health, report.health_cause.message) == (health, "no such image")
    assert "shop-cp-0" in report.health_reason


def test_a_deletion_names_the_machine_in_its_way():
    objects = workers(leaving(OLD, "DrainingNode", "a budget"))
    report = judged(edit(objects, "shop", metadata={"deletionTimestamp": stamp(0)}))
    assert (report.health_cause.object.name, report.health_cause.message) == ("shop-md-0", "a budget")


def test_an_unreadable_cluster_has_a_cause():
    assert "could not be read" in judged(shop(), refused=["Cluster"]).health_cause.message


@pytest.mark.parametrize(
    ("given", "health"),
    [
        (condition("DatastoreHealthy", "False"), "Degraded"),
        (condition("BackupFailed"), "Degraded"),
        (condition("BackupFailed", "False"), "Healthy"),
        (condition("Hibernating", "False"), "Healthy"),
    ],
)
def test_the_ending_of_a_control_planes_own_condition_tells_whether_it_fails(given, health):
    assert judged(edit(shop(), "shop-cp", given)).health == health


def test_a_control_plane_that_is_unready_in_every_update_is_down_only_if_it_cannot_be_reached():
    kind, api_group = "AzureASOManagedControlPlane", f"infrastructure.{CAPI}"
    objects = edit(managed(OLD, OLD), "shop-cp", status={"ready": False, "conditions": []})
    assert judged(objects).health == "Unavailable"
    objects = edit(objects, "shop-cp", kind=kind, apiVersion=f"{api_group}/v1beta1")
    ref = {"controlPlaneRef": {"kind": kind, "apiGroup": api_group}}
    objects = edit(objects, "shop", failing("ControlPlaneAvailable"), spec=ref)
    assert judged(objects).health == "Unknown"
    assert judged(edit(objects, "shop", failing("RemoteConnectionProbe"))).health == "Unavailable"


def test_a_running_etcd_machine_is_well_and_is_no_kubelet():
    objects = with_etcd(joining(None, conditions=[condition("Ready")]))
    report, plain = judged(objects), judged(without(objects, "etcd-0"))
    assert [(m.name, m.problem, m.bucket) for m in report.etcd.machines] == [("etcd-0", None, "unknown")]
    assert (report.health, report.parts, plain.etcd) == ("Healthy", plain.parts, None)
