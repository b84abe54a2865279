import copy

import msgspec
import pytest

from collector.objects.parse import parse, reading_of
from collector.objects.providers import PROVIDERS
from collector.objects.records import Malformed
from tests.support.builders import (
    CAPI,
    START,
    classic,
    cluster_of,
    group,
    obj,
    provider_control_plane,
    resource,
    without,
    worker,
)
from tests.support.dumps import by_version, undated_codes
from tests.support.recordings import assess
from tests.support.verdicts import judged

LEGACY = "cluster.k8s.io/v1alpha1"


@pytest.mark.parametrize("version", ["v1alpha3", "v1alpha4", "v1beta1"])
def test_older_api_versions_give_the_same_versions_and_state(version):
    objects = classic(worker_kubelet="v1.34.2")
    newest = judged(objects)
    for found in objects:
        found["apiVersion"] = found["apiVersion"].replace("v1beta2", version)
    ref = objects[0]["spec"]["controlPlaneRef"]
    ref["apiVersion"] = f"{ref.pop('apiGroup')}/{version}"
    old = judged(objects)
    assert old.upgrade.state == "Drifted"
    assert (old.control_plane, old.workers, old.upgrade) == (
        newest.control_plane,
        newest.workers,
        newest.upgrade,
    )


def test_a_v1alpha3_pool_is_read_from_its_experimental_group():
    (pool,) = group("pool", "v1.35.1", (), kind="MachinePool", replicas=2)
    pool["apiVersion"] = f"exp.{CAPI}/v1alpha3"
    assert judged([*classic(), pool]).workers.progress.unknown == 2


@pytest.mark.parametrize(
    ("spec", "status", "expected"),
    [
        ({"kubelet": "1.13.4", "controlPlane": "1.13.4"}, {"kubelet": "1.13.1"}, ("1.13.4", "1.13.1", True)),
        ({"kubelet": "1.13.4", "controlPlane": ""}, {}, ("1.13.4", None, False)),
        ({"kubelet": "", "controlPlane": "1.13.4"}, None, ("1.13.4", None, True)),
        ({"kubelet": ""}, None, (None, None, False)),
        (None, None, (None, None, False)),
    ],
)
def test_v1alpha1_versions_are_objects_that_may_be_missing_or_empty(spec, status, expected):
    machine = parse(resource(LEGACY, "Machine", "m", {"versions": spec}, {"versions": status}))
    assert (machine.version, machine.kubelet_version, machine.control_plane) == expected


def test_a_v1alpha1_machine_without_a_label_belongs_to_the_cluster_of_its_namespace():
    versions = {"versions": {"kubelet": "1.13.4", "controlPlane": "1.13.4"}}
    machine = resource(LEGACY, "Machine", "m", versions, versions, namespace="old")
    report = judged([resource(LEGACY, "Cluster", "oak", namespace="old"), machine])
    assert (report.name, by_version(report.control_plane)) == ("oak", {"1.13.4": 1})


def test_version_text_is_kept_as_it_is_and_what_is_no_version_is_flagged():
    report = judged(classic(worker_kubelet="custom build"))
    assert by_version(report.workers) == {"custom build": 1}
    assert (report.upgrade.state, undated_codes(report)) == ("Unknown", {"UnreadableVersion"})


def test_a_release_candidate_is_not_its_release():
    assert judged(classic("v1.35.0", worker_kubelet="v1.35.0-rc.0")).upgrade.state == "Drifted"


def test_machines_whose_cluster_is_missing_appear_as_incomplete():
    report = judged(without(classic(), "Cluster", "KubeadmControlPlane", "MachineDeployment", "MachineSet"))
    assert (report.name, report.incomplete, report.upgrade.state) == ("shop", True, "Unknown")
    assert by_version(report.control_plane) == by_version(report.workers) == {"v1.35.1": 1}


@pytest.mark.parametrize(
    ("change", "kind", "problem"),
    [
        ({"spec": {"version": ["hunter2"]}}, "Machine", "spec.version is not text"),
        ({"status": "hunter2"}, "Machine", "lies in something that is not a mapping"),
        ({"kind": "machine"}, "Machine", "kind is missing or misspelled"),
        ({"apiVersion": None}, "Machine", "apiVersion or kind is missing"),
        ({"kind": None}, "Object", "kind is missing"),
    ],
)
def test_a_malformed_object_costs_only_itself_and_is_named(change, kind, problem):
    fleet = assess([*classic(), worker("v1.35.1", "v1.35.1", "odd") | change], START)
    (warning,), (report,) = fleet.sources[0].warnings, fleet.clusters
    assert warning.startswith(f"{kind} team/odd could not be read")
    assert problem in warning
    assert "hunter2" not in warning
    assert (by_version(report.workers), report.incomplete, report.upgrade.state) == (
        {"v1.35.1": 1},
        True,
        "Unknown",
    )


def test_text_that_no_database_could_store_is_cleaned():
    machine = parse(worker("v1\x00.35.1", "\ud800" + "x" * 100_000))
    assert (machine.version, machine.kubelet_version) == ("v1.35.1", "?" + "x" * 3998 + "…")


@pytest.mark.parametrize("step", [1, -1])
def test_of_an_object_seen_twice_the_newest_copy_counts(step):
    copies = [worker("v1.35.1", kubelet) for kubelet in ("v1.34.2", "v1.35.1")]
    for revision, found in zip(("9", "10"), copies, strict=True):
        found["metadata"]["resourceVersion"] = revision
    assert [record.kubelet_version for record in reading_of(copies[::step]).records] == ["v1.35.1"]


def test_two_different_clusters_of_one_name_get_a_warning():
    other = cluster_of()
    assert reading_of([cluster_of(), other]).notes == []
    other["metadata"]["uid"] = "another"
    (note,) = reading_of([cluster_of(), other]).notes
    assert note.startswith("Two different objects are both Cluster team/shop")


def test_no_field_that_can_hold_a_credential_is_kept():
    secret = "hunter2"
    variables = [{"name": "password", "value": secret}]
    objects = [
        cluster_of(topology={"classRef": {"name": "std"}, "version": "v1.35.1", "variables": variables}),
        *classic()[1:],
        *(
            provider_control_plane({"version": "v1.35.1"}, kind=row.kind, api_group=row.group)
            for row in PROVIDERS
        ),
        obj("ClusterClass", "std", spec={"variables": variables, "patches": [{"value": secret}]}),
        obj("Machine", "m", api_version="machine.openshift.io/v1beta1"),
        resource("v1", "Node", "n"),
        resource("config.openshift.io/v1", "ClusterVersion", "version"),
    ]
    clean = reading_of(copy.deepcopy(objects))
    for found in objects:
        found["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": secret}
        found["spec"] = found.get("spec", {}) | {
            "kubeadmConfigSpec": {"files": [{"content": secret}]},
            "bootstrap": {"data": secret},
            "providerSpec": {"value": {"userData": secret}},
        }
        found["status"] = found.get("status", {}) | {
            "appliedSpec": {"agentEnvVars": variables},
            "providerStatus": {"token": secret},
        }
    objects += [
        resource("v1", "Secret", secret) | {"data": {"token": secret}},
        obj("KubeadmConfig", secret, spec={"token": secret}, api_version=f"bootstrap.{CAPI}/v1beta2"),
    ]
    reading = reading_of(objects)
    assert reading == clean
    assert not any(isinstance(record, Malformed) for record in reading.records)
    assert secret.encode() not in msgspec.json.encode(reading)
