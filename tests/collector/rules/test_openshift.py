from datetime import datetime

import pytest

from collector.assessment import assess_reading
from collector.models import Upgrade
from collector.objects.parse import reading_of
from collector.objects.reading import Gap, Reading
from collector.reports import Distribution, Progress
from collector.sources.spec import SourceSpec
from collector.store import sources
from tests.support.builders import START, classic, condition, edit, resource, stamp
from tests.support.recordings import assess, ingest
from tests.support.verdicts import judged

CONFIG = "machineconfiguration.openshift.io"
BEFORE, BEGIN, DURING, END, AFTER = map(stamp, (-125, -65, -35, -10, -5))


def cluster_version(state="Completed"):
    latest = {"version": "4.17.1", "state": state, "startedTime": BEGIN}
    latest["completionTime"] = END if state == "Completed" else None
    status = {
        "desired": {"version": "4.17.1"},
        "history": [latest, {"version": "4.17.0", "state": "Completed"}],
        "conditions": [condition("Available", lastTransitionTime=BEFORE)],
    }
    return resource("config.openshift.io/v1", "ClusterVersion", "version", {}, status)


def pool(role, updated=("True", DURING), *, paused=False, nodes=1):
    spec = {
        "paused": paused,
        "nodeSelector": {"matchLabels": {f"node-role.kubernetes.io/{role}": ""}},
        "configuration": {"name": "new"},
    }
    conditions = [condition("Updated", updated[0], lastTransitionTime=updated[1])] if updated else []
    status = {"machineCount": nodes, "conditions": conditions}
    return resource(f"{CONFIG}/v1", "MachineConfigPool", role, spec, status)


def node(role, config="new", kubelet="v1.30.4"):
    annotations = {
        f"{CONFIG}/currentConfig": config,
        f"{CONFIG}/desiredConfig": config,
        f"{CONFIG}/state": "Done",
    }
    status = {"nodeInfo": {"kubeletVersion": kubelet}}
    labels = {f"node-role.kubernetes.io/{role}": ""}
    return resource("v1", "Node", f"{role}-0", {}, status, labels=labels, annotations=annotations)


def machine(name, node_name, **status):
    status["nodeRef"] = {"name": node_name}
    labels = {"machine.openshift.io/cluster-api-machineset": "zone-a"}
    return resource("machine.openshift.io/v1beta1", "Machine", name, {}, status, labels=labels)


def completed(*workers):
    """ClusterVersion says Completed, and the control plane is."""
    return [cluster_version(), pool("master"), node("master"), *workers]


@pytest.mark.parametrize(
    ("workers", "state"),
    [
        pytest.param([pool("worker"), node("worker")], "UpToDate", id="followed"),
        pytest.param([pool("worker", ("False", DURING)), node("worker", "old")], "Upgrading", id="lagging"),
        pytest.param([pool("worker", None), node("worker", "old")], "Upgrading", id="lagging, with no times"),
        pytest.param(
            [pool("worker", ("False", AFTER)), node("worker", "old")], "UpToDate", id="a later change"
        ),
        pytest.param(
            [pool("worker", ("False", AFTER)), node("worker", "old", "v1.29.6")],
            "Upgrading",
            id="old kubelet",
        ),
        pytest.param(
            [pool("worker", ("False", DURING), paused=True), node("worker", "old")], "Held", id="paused"
        ),
        pytest.param(
            [pool("worker", ("True", BEFORE), paused=True), node("worker")], "Held", id="paused before"
        ),
        pytest.param([pool("worker", paused=True), node("worker")], "UpToDate", id="paused afterwards"),
        pytest.param([pool("worker"), node("worker", kubelet="v1.29.6")], "Drifted", id="stale image"),
        pytest.param([pool("worker"), node("worker", kubelet=None)], "Unknown", id="no kubelet"),
        pytest.param([pool("worker")], "Unknown", id="no Nodes"),
        pytest.param(
            [pool("worker", nodes=2), node("worker")], "Unknown", id="fewer Nodes than the pool counts"
        ),
    ],
)
def test_after_cluster_version_says_completed_the_pools_decide(workers, state):
    assert judged(completed(*workers)).upgrade.state == state


def test_without_pools_an_upgrade_is_not_confirmed_and_workers_are_grouped_by_machine_set():
    report = judged([cluster_version(), node("master"), node("worker"), machine("m", "worker-0")])
    assert (report.upgrade.state, report.incomplete) == ("Unknown", True)
    assert [(group.kind, group.name) for group in report.workers.groups] == [("MachineSet", "zone-a")]


def test_a_pool_that_has_not_been_handed_the_release_is_not_updated_though_it_says_so():
    idle = ("True", BEFORE)
    objects = [
        cluster_version("Partial"),
        pool("master", idle),
        pool("worker", idle),
        node("master"),
        node("worker"),
    ]
    report = judged(objects)
    assert report.distribution == Distribution("OpenShift", "4.17.0", "4.17.1")
    assert (report.upgrade.state, report.upgrade.percent, report.upgrade.target_version) == (
        "Upgrading",
        0,
        None,
    )
    assert report.workers.progress == Progress(1, off_target=1)


def test_a_paused_pool_is_a_hold_that_never_stalls():
    objects = completed(pool("worker", ("False", DURING), paused=True), node("worker", "old"))
    upgrade = judged(objects, 7 * 24 * 60).upgrade
    (wait,) = upgrade.waiting_on
    assert (upgrade.state, wait.reason, wait.object.name) == ("Held", "Paused", "worker")


def test_an_install_is_no_upgrade():
    installing = cluster_version("Partial")
    del installing["status"]["history"][1]
    assert judged([installing, node("master")]).upgrade.state == "Provisioning"


def test_a_machine_and_its_node_count_once_and_one_without_a_node_is_joining():
    report = judged(
        completed(pool("worker"), node("worker"), machine("old", "worker-0"), machine("new", None))
    )
    assert report.upgrade.state == "UpToDate"
    assert {found.name: found.bucket for found in report.machines} == {
        "master-0": "atTarget",
        "old": "atTarget",
        "new": "joining",
    }


@pytest.mark.parametrize("extra", [{"lastProbeTime": None}, {"observedGeneration": 1}])
def test_a_failed_provider_condition_of_either_shape_is_the_machines_problem(extra):
    failed = condition(
        "MachineCreation", "False", reason="MachineCreationFailed", message="no quota", **extra
    )
    report = judged(completed(machine("m", None, providerStatus={"conditions": [failed]})))
    assert (report.health, report.health_reason) == ("Degraded", "Machine m: no quota")


def test_unreadable_nodes_make_the_cluster_unknown():
    gap = Gap(group="", kind="Node", message="Listing nodes was refused.")
    reading = Reading(batches=reading_of(completed()).batches, gaps=[gap])
    (report,) = assess_reading(SourceSpec(name="test"), reading, START).clusters
    assert (report.upgrade.state, [missing.unreadable for missing in report.missing]) == ("Unknown", [True])


def test_a_source_shows_itself_beside_the_clusters_it_manages_only_if_it_is_openshift():
    assert {report.name for report in assess([*classic(), *completed()], START).clusters} == {
        "openshift",
        "shop",
    }
    assert {report.name for report in assess([*classic(), node("master")], START).clusters} == {"shop"}


@pytest.mark.django_db
def test_an_upgrade_is_one_record_that_stays_open_until_the_workers_have_followed():
    idle = ("True", BEFORE)
    story = {
        BEGIN: [
            cluster_version("Partial"),
            pool("master", idle),
            node("master"),
            pool("worker", idle),
            node("worker"),
        ],
        END: completed(pool("worker", ("False", DURING)), node("worker", "old")),
        AFTER: completed(pool("worker", ("True", AFTER)), node("worker")),
    }
    outcomes = []
    for time, objects in story.items():
        ingest(objects, datetime.fromisoformat(time))
        outcomes.append(Upgrade.objects.get().outcome)
    assert outcomes == ["InProgress", "InProgress", "Completed"]


@pytest.mark.django_db
def test_losing_sight_of_the_nodes_does_not_end_an_upgrade():
    lagging = completed(pool("worker", ("False", DURING)), node("worker", "old"))
    ingest(lagging, datetime.fromisoformat(END))
    batches = [batch for batch in reading_of(lagging).batches if batch.kind != "Node"]
    reading = Reading(batches=batches, gaps=[Gap(group="", kind="Node", message="Refused.")])
    sources.ingest(SourceSpec(name="test", ingested=True), reading, START)
    assert Upgrade.objects.get().outcome == "InProgress"


def waits(objects):
    return [(wait.reason, wait.object.name, wait.message) for wait in judged(objects).upgrade.waiting_on]


def lagging(*conditions, **annotations):
    objects = completed(pool("worker", ("False", DURING)), node("worker", "old"))
    named = {f"{CONFIG}/{key}": value for key, value in {"desiredConfig": "new", **annotations}.items()}
    return edit(objects, "worker-0", *conditions, metadata={"annotations": named})


@pytest.mark.parametrize(
    ("annotations", "reason", "message"),
    [
        ({"state": "Working", "desiredDrain": "drain-new"}, "Draining", "It is draining"),
        ({"state": "Degraded", "reason": "disk is full"}, "NodeDegraded", "disk is full"),
        ({"state": "Degraded", "desiredDrain": "drain-new"}, "DrainBlocked", "Its state is Degraded"),
    ],
)
def test_a_node_says_what_its_update_waits_for(annotations, reason, message):
    assert waits(lagging(**annotations)) == [(reason, "worker-0", message)]


@pytest.mark.parametrize(("state", "health"), [("Working", "Healthy"), ("Done", "Degraded")])
def test_a_node_may_be_unready_only_while_it_takes_its_configuration(state, health):
    assert judged(lagging(condition("Ready", "False", message="no kubelet"), state=state)).health == health


@pytest.mark.parametrize("releases", [1, 2], ids=["install", "upgrade"])
def test_cluster_version_is_quoted_until_it_has_completed(releases):
    said = [
        condition("Failing", message="etcd is degraded"),
        condition("Progressing", message="Working on it"),
    ]
    (version,) = edit([cluster_version("Partial")], "version", *said)
    del version["status"]["history"][releases:]
    assert set(waits([version, pool("master"), node("master")])) == {
        ("ControlPlaneUnhealthy", "version", "etcd is degraded"),
        ("OperatorsUpdating", "version", "Working on it"),
    }
