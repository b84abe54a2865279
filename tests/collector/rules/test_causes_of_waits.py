"""Whatever does not move names its cause, and stalls when the dates prove it."""

import pytest

from tests.support.builders import (
    CAPI,
    NEW,
    OLD,
    at,
    cluster_class,
    condition,
    edit,
    host,
    joining,
    leaving,
    machine,
    managed,
    resource,
    rollout,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import Store, judged, reasons

NO_IMAGE = condition("InfrastructureReady", "False", "CloningFailed", "no such image", 0, severity="Warning")
NO_TEMPLATE = "Scaling up would be blocked because AWSMachineTemplate does not exist"
WORKERS_ASKED = shop(NEW, [host(NEW, created=0)], workers_spec=NEW)
ROLLBACK = shop(OLD, [OLD, joining(NEW, created=0, conditions=[NO_IMAGE])], cp_spec=OLD)
FINISHED = shop(NEW, [NEW], [NEW, NEW])


def first(report):
    wait = report.upgrade.waiting_on[0]
    return report.upgrade.state, wait.reason, wait.object.name, wait.message


def new_cluster(*hosts):
    objects = shop(NEW, hosts, [joining(NEW)], cp_spec=NEW)
    status = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}
    return edit(edit(objects, "shop", status=status), "shop-cp", status={"conditions": []})


def deleted(objects):
    return edit(objects, "shop", metadata={"deletionTimestamp": stamp(0)})


def topology_says(objects, reason, message):
    return edit(objects, "shop", condition("TopologyReconciled", "False", reason, message, 0))


def of_kind(objects, kind):
    objects = edit(objects, "shop", spec={"controlPlaneRef": {"kind": kind}})
    return edit(objects, "shop-cp", kind=kind)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (new_cluster(joining(NEW, conditions=[NO_IMAGE])), ("NodeNotJoined", "shop-cp-0", "no such image")),
        (edit(new_cluster(), "shop", NO_IMAGE), ("InfrastructureNotReady", "shop", "no such image")),
        (topology_says(new_cluster(), "ReconcileFailed", "no class"), ("TopologyError", "shop", "no class")),
        (
            topology_says(new_cluster(), "ClusterCreating", "X is blocking"),
            ("LifecycleHook", "shop", "X is blocking"),
        ),
    ],
)
def test_a_stuck_creation_names_its_cause(objects, expected):
    assert first(judged(objects, 600)) == ("Provisioning", *expected)


def test_a_creation_that_says_nothing_still_names_an_object():
    (wait,) = judged(
        edit(without(new_cluster(), "shop-cp"), "shop", spec={"topology": None})
    ).upgrade.waiting_on
    assert (wait.object.name, wait.since) == ("shop", at(-1000))


def test_an_openshift_install_quotes_its_failure():
    failing = condition("Failing", message="ingress is degraded")
    status = {"history": [{"version": "4.20.1", "state": "Partial"}], "conditions": [failing]}
    report = judged([resource("config.openshift.io/v1", "ClusterVersion", "version", status=status)])
    assert first(report) == ("Provisioning", "ControlPlaneUnhealthy", "version", "ingress is degraded")


def test_a_stuck_deletion_names_the_drain_or_else_the_cluster():
    draining = deleted(shop(workers=[leaving(OLD, "DrainingNode", "Pod a/b stays")]))
    assert first(judged(draining, 60)) == ("Deleting", "DrainBlocked", "shop-md-0", "Pod a/b stays")
    assert first(judged(deleted(shop()), 60))[:3] == ("Deleting", "ControllerPending", "shop")


@pytest.mark.parametrize(
    "said",
    [
        condition("TenantCreated", "False", "Pending", "the webhook denied the request", 0),
        condition("ROSAControlPlaneUpgrading", "False", "failed", "no such release", 0),
        condition("Ready", "Unknown", "Waiting", "waiting for a probe", 0),
    ],
)
def test_a_providers_words_are_quoted_and_date_the_stall(said):
    objects = edit(of_kind(managed(NEW, OLD), "OtherControlPlane"), "shop-cp", said)
    state, _, name, message = first(judged(objects, 31))
    assert (state, name, message) == ("Stalled", "shop-cp", said["message"])
    assert judged(objects, 29).upgrade.state == "Upgrading"


def test_an_updating_condition_dates_the_stall():
    objects = edit(managed(NEW, OLD), "shop-cp", condition("OtherUpgrading", minute=0))
    assert [judged(objects, minute).upgrade.state for minute in (29, 31)] == ["Upgrading", "Stalled"]


def test_an_earlier_groups_dates_prove_no_stall_of_a_group_that_a_person_asked():
    objects = shop(NEW, [host(NEW, created=0)], workers_spec=NEW, topology=False)
    objects = edit(objects, "shop-md-set", spec={"template": {"spec": {"version": OLD}}})
    assert judged(objects, 600).upgrade.stalls_at == at(630)


@pytest.mark.parametrize("name", ["shop-md", "shop-md-set"])
def test_a_missing_template_is_quoted(name):
    objects = edit(WORKERS_ASKED, name, condition("ScalingUp", "False", "NotScalingUp", NO_TEMPLATE))
    assert first(judged(objects, 60)) == ("Stalled", "ControllerError", name, NO_TEMPLATE)


def test_summaries_and_routine_words_do_not_outrank_a_machine():
    objects = edit(
        shop(NEW, [NEW], [OLD, joining(NEW, conditions=[NO_IMAGE])]),
        "shop-md",
        condition("Available", "False", "NotAvailable", "1 available replica, at least 2 required"),
        condition("ScalingDown", message="Scaling down is blocked because: waiting for a Machine"),
        condition("Provisioned", "False", "CloningFailed @ Machine/shop-md-1", "1 of 2 completed"),
    )
    assert reasons(judged(objects)) == ["NodeNotJoined"]


def test_a_surplus_member_names_the_control_plane_or_its_etcd_check():
    objects = edit(shop(NEW, [OLD, host(NEW, created=0)]), "shop-cp", condition("Resized", "False"))
    message = "KubeadmControlPlane shop-cp has not scaled down from 2 Machines to 1"
    assert first(judged(objects, 60)) == ("Stalled", "ControllerPending", "shop-cp", message)
    ill = edit(objects, "shop-cp", condition("EtcdClusterHealthyCondition", "False", message="1 member"))
    assert first(judged(ill, 60)) == ("Stalled", "ControlPlaneUnhealthy", "shop-cp", "1 member")


def test_a_pause_for_external_etcd_points_at_the_member():
    parts = joining(None, created=0, conditions=[NO_IMAGE])
    member = machine(
        "etcd-b", parts, labels={f"{CAPI}/etcd-cluster": "etcd"}, owner=("EtcdadmCluster", "etcd")
    )
    paused = edit(shop(NEW, topology=False), "shop-cp", metadata={"annotations": {f"{CAPI}/paused": "true"}})
    report = judged([*paused, member], 60)
    assert first(report) == ("Stalled", "EtcdNotReady", "etcd-b", "no such image")
    assert "Paused" not in reasons(report)
    assert first(judged(paused, 60))[:2] == ("Held", "Paused")


def test_a_stuck_rollback_stalls_in_one_reading():
    report = judged(ROLLBACK, 31)
    assert first(report) == ("Stalled", "NodeNotJoined", "shop-cp-1", "no such image")
    assert (report.upgrade.from_version, judged(ROLLBACK, 29).upgrade.state) == (None, "Upgrading")


@pytest.mark.django_db
def test_a_stuck_rollback_stalls_from_when_it_was_asked_and_opens_no_record():
    store = Store()
    store.play([shop(), shop(NEW, [OLD, joining(NEW, created=0)]), ROLLBACK], start=-20, every=20)
    assert [store.again(minute).upgrade.state for minute in (49, 51, 70)] == [
        "Upgrading",
        "Stalled",
        "Stalled",
    ]
    assert store.outcomes == [(OLD, NEW, "Superseded")]


@pytest.mark.django_db
@pytest.mark.parametrize(("earlier", "start"), [(rollout()[:-1], OLD), ([], None)])
def test_a_blocking_last_hook_holds_the_upgrade_open(earlier, start):
    said = "Following hooks are blocking upgrade: AfterClusterUpgrade: tests failed"
    store = Store()
    store.play([*earlier, topology_says(FINISHED, "ClusterUpgrading", f"Cluster is upgrading\n  * {said}")])
    assert first(store.cluster()) == ("Held", "UpgradeHook", "shop", said)
    assert store.outcomes == [(start, NEW, "InProgress")]
    store.poll(20, FINISHED)
    assert store.outcomes == [(start, NEW, "Completed")]


def test_a_hook_that_is_only_pending_holds_nothing():
    pending = {"annotations": {f"runtime.{CAPI}/pending-hooks": "AfterClusterUpgrade"}}
    objects = topology_says(
        edit(FINISHED, "shop", metadata=pending), "ClusterUpgrading", "Cluster is upgrading"
    )
    assert judged(objects).upgrade.state == "UpToDate"


@pytest.mark.django_db
def test_a_last_replacement_that_is_never_made_names_its_group():
    short = shop(NEW, [NEW], [NEW])
    store = Store()
    store.play([*rollout()[:-2], short])
    assert first(store.cluster())[:3] == ("Upgrading", "ControllerPending", "shop-md")
    store.poll(10, edit(short, "shop-md-set", condition("ScalingUp", message=NO_TEMPLATE)))
    assert first(store.cluster()) == ("Upgrading", "ControllerError", "shop-md-set", NO_TEMPLATE)


def test_a_change_of_build_counts_the_finished_control_plane():
    old, new = f"{NEW}+vendor.1", f"{NEW}+vendor.2"
    upgrade = judged(shop(new, [host(new, created=0)], [old, old])).upgrade
    assert (upgrade.state, upgrade.percent) == ("Upgrading", 33)


def test_a_creation_names_a_class_that_does_not_exist():
    report = judged([*new_cluster(), cluster_class(name="other")], 600)
    assert first(report)[1:] == ("TopologyError", "shop", "Its ClusterClass team/standard does not exist")


def test_a_deletion_that_failed_names_the_failure():
    failed = condition("InfrastructureReady", "False", "DeletionFailed", "the VPC is in use", 0)
    objects = edit(deleted(shop()[:1]), "shop", failed)
    assert first(judged(objects, 60)) == ("Deleting", "ControllerError", "shop", "the VPC is in use")


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (joining(None, deleted=0), "MachineDeleting"),
        (joining(None, created=0, status={"failureMessage": "no capacity"}), "MachineFailed"),
        (joining(None, status={"phase": "Running"}), "Paused"),
    ],
)
def test_an_external_etcd_member_is_the_cause_only_while_it_is_not_up(parts, reason):
    member = machine(
        "etcd-b", parts, labels={f"{CAPI}/etcd-cluster": "etcd"}, owner=("EtcdadmCluster", "etcd")
    )
    paused = edit(shop(NEW, topology=False), "shop-cp", metadata={"annotations": {f"{CAPI}/paused": "true"}})
    assert first(judged([*paused, member], 60))[1] == reason


@pytest.mark.parametrize(
    "status",
    [{"failureMessage": "no quota"}, {"conditions": [condition("UpdateFailed", message="no quota")]}],
)
def test_a_control_plane_that_gave_up_is_the_cause(status):
    report = judged(edit(shop(NEW, cp_spec=NEW), "shop-cp", status=status), 1)
    assert first(report)[1:] == ("ControllerError", "shop-cp", "no quota")
