"""What confirms a version on each provider: never done early, and never open for ever."""

import shutil
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from collector.assessment import assess_reading
from collector.objects import records
from collector.objects.parse import reading_of
from collector.objects.version import parse_version
from collector.rules.cluster.state import WORKING_STATES
from collector.rules.goals.verdict import gate_facts_of, verdict_on
from collector.sources.spec import SourceSpec
from tests.support.builders import (
    CAPI,
    at,
    cluster_of,
    edit,
    group,
    host,
    joining,
    machine,
    merged,
    provider_control_plane,
)
from tests.support.dumps import undated_codes
from tests.support.verdicts import Store, judged

CP, INFRA = f"controlplane.{CAPI}", f"infrastructure.{CAPI}"
# Five minutes after the objects were made, which is too soon for a stall.
SOON = -995


def cluster(kind, version, status, hosts=(), api_group=CP, **spec):
    spec = {"version": version, "replicas": len(hosts) or None, **spec}
    plane = provider_control_plane(spec, {"ready": True, **status}, kind, api_group)
    members = [machine(f"cp-{i}", parts, owner=(kind, "shop-cp")) for i, parts in enumerate(hosts)]
    return [cluster_of(plane), plane, *members]


def pool(version, *kubelets, name="pool"):
    (found,) = group(name, version, (), kind="MachinePool", replicas=2)
    reported = [{"version": kubelet, "replicas": 2 // len(kubelets)} for kubelet in kubelets]
    return [merged(found, {"status": {"replicas": 2, "versions": reported}})]


def state(objects):
    """The upgrade state, followed by the findings."""
    report = judged(objects, SOON)
    return " ".join((report.upgrade.state, *sorted(undated_codes(report))))


def gate(objects, goal, minute=SOON):
    report = judged(objects, minute)
    facts = gate_facts_of(report, open_upgrade=report.upgrade.state in WORKING_STATES)
    return verdict_on(facts, report.upgrade.state, parse_version(goal))


def verdicts(objects, *goals):
    return [gate(objects, goal).verdict for goal in goals]


def eks(version, current):
    return cluster("AWSManagedControlPlane", version, {"version": current})


def test_eks_confirms_only_its_minor():
    objects = eks("v1.35.99", "1.35.99")
    assert judged(objects).control_plane.version == "1.35"
    assert verdicts(objects, "v1.35", "v1.34.9", "v1.36") == ["Done", "Done", "NotDone"]
    reason = "It reports only v1.35, with no patch. EKS reports only the minor of its control plane"
    assert gate(objects, "v1.35.99") == ("Unknown", reason)


@pytest.mark.parametrize(("version", "expected"), [("v1.35.9", "UpToDate"), ("v1.36.0", "Upgrading")])
def test_only_a_new_minor_is_an_upgrade_of_eks(version, expected):
    assert state(eks(version, "1.35.8")) == expected


@pytest.mark.parametrize("version", [None, "v1.35.2", "v1.35.8"])
@pytest.mark.parametrize(("kubelet", "verdict"), [("v1.35.6-eks-1", "NotDone"), ("v1.35.9-eks-1", "Unknown")])
def test_the_patch_of_an_eks_pool_is_no_work_but_counts_at_the_gate(version, kubelet, verdict):
    objects = eks("v1.35.8", "1.35.8") + pool(version, kubelet)
    assert (state(objects), verdicts(objects, "v1.35", "v1.35.8")) == ("UpToDate", ["Done", verdict])


def test_under_eks_a_pool_moves_by_minor_and_a_deployment_by_patch():
    plane = eks("v1.35.8", "1.35.8")
    assert state(plane + pool("v1.35.8", "v1.34.6-eks-1")) == "Upgrading"
    assert state(plane + group("md", "v1.35.8", ["v1.35.6", "v1.35.8"])) == "Upgrading"


def aks(version, automatic):
    status = {"version": "v1.33.2", "autoUpgradeVersion": automatic}
    return cluster("AzureManagedControlPlane", version, status, api_group=INFRA)


@pytest.mark.parametrize("version", [None, "v1.33.2"])
@pytest.mark.parametrize(
    ("kubelet", "expected", "verdict"), [("v1.35.4", "UpToDate", "Done"), ("v1.34.1", "Upgrading", "NotDone")]
)
def test_aks_and_its_pools_follow_an_automatic_upgrade(version, kubelet, expected, verdict):
    objects = aks("v1.33.2", "v1.35.4") + pool(version, kubelet)
    assert (state(objects), verdicts(objects, "v1.35.4")) == (f"{expected} AheadOfTarget", [verdict])


def test_an_automatic_upgrade_does_not_hide_one_that_was_asked_for_later():
    assert state(aks("v1.35.4", "v1.34.1")) == "Upgrading"
    assert judged(aks("v1.33.2", "v1.32.1")).control_plane.version == "v1.33.2"


K0S_OLD, K0S_NEW, K0S_REBUILT = "v1.34.2+k0s.0", "v1.35.1+k0s.0", "v1.35.1+k0s.1"
UPDATING = {"annotations": {f"in-place-updates.internal.{CAPI}/update-in-progress": ""}}


def k0s(version, current, hosts, **status):
    return cluster("K0sControlPlane", version, {"version": current, **status}, hosts)


@pytest.mark.parametrize(
    ("kubelets", "expected", "verdict"),
    [
        (["v1.34.2+k0s", "v1.34.2+k0s"], "Pending", "NotDone"),
        (["v1.35.1+k0s", "v1.34.2+k0s"], "Upgrading", "NotDone"),
        (["v1.35.1+k0s", "v1.35.1+k0s"], "UpToDate", "Done"),
    ],
)
def test_kubelets_confirm_an_upgrade_of_k0s_in_place(kubelets, expected, verdict):
    objects = k0s(K0S_NEW, K0S_OLD, [host(K0S_OLD, kubelet) for kubelet in kubelets])
    assert (state(objects), verdicts(objects, "v1.35.1", K0S_NEW)) == (expected, [verdict] * 2)


@pytest.mark.parametrize("declared", [K0S_OLD, K0S_NEW, K0S_REBUILT])
@pytest.mark.parametrize(("current", "verdict"), [(K0S_NEW, "NotDone"), (K0S_REBUILT, "Done")])
def test_only_the_status_confirms_a_build_of_k0s(declared, current, verdict):
    assert verdicts(k0s(K0S_REBUILT, current, [host(declared, "v1.35.1+k0s")]), K0S_REBUILT) == [verdict]


@pytest.mark.parametrize(
    ("current", "expected", "verdict"),
    [("v1.35.1-k0s.0", "Upgrading", "NotDone"), (K0S_REBUILT, "UpToDate", "Done")],
)
def test_a_build_of_k0smotron_is_work_until_it_has_rolled_out(current, expected, verdict):
    objects = cluster("K0smotronControlPlane", K0S_REBUILT, {"version": current})
    assert (state(objects), verdicts(objects, K0S_REBUILT)) == (expected, [verdict])


def controller(version, phase="Provisioned", **patch):
    return joining(version, status={"phase": phase}, **patch)


def controllers(version, current, *hosts):
    return k0s(version, current, hosts, externalManagedControlPlane=True)


@pytest.mark.parametrize(
    ("current", "parts", "expected", "verdict"),
    [
        (K0S_NEW, controller(K0S_NEW), "UpToDate", "Done"),
        (K0S_NEW, controller(K0S_OLD), "UpToDate", "Done"),
        (K0S_OLD, controller(K0S_NEW), "Upgrading", "NotDone"),
        (K0S_NEW, controller(K0S_NEW, metadata=UPDATING), "Upgrading", "NotDone"),
        (K0S_NEW, controller(K0S_NEW, "Provisioning"), "Unknown", "Unknown"),
        (None, controller(K0S_NEW), "Unknown", "Unknown"),
    ],
)
def test_the_status_confirms_controllers_that_run_no_kubelet(current, parts, expected, verdict):
    objects = controllers(K0S_NEW, current, parts)
    assert (state(objects), verdicts(objects, "v1.35.1")) == (expected, [verdict])


@pytest.mark.django_db
def test_an_upgrade_of_controllers_ends_when_the_last_host_is_up():
    store, old, new = Store(), controller(K0S_OLD), controller(K0S_NEW)
    store.play(
        [
            controllers(K0S_OLD, K0S_OLD, old, old),
            controllers(K0S_NEW, K0S_OLD, new, old),
            controllers(K0S_NEW, K0S_NEW, new, controller(K0S_NEW, "Provisioning")),
        ]
    )
    assert store.outcomes == [(K0S_OLD, K0S_NEW, "InProgress")]
    store.poll(3, controllers(K0S_NEW, K0S_NEW, new, new))
    assert store.outcomes == [(K0S_OLD, K0S_NEW, "Completed")]


def hypershift(first="4.20.2", guest="4.20.2", **more):
    status = {
        "controlPlaneVersion": {"desired": {"version": first}},
        "versionStatus": {
            "desired": {"version": guest},
            "history": [{"version": guest, "state": "Completed"}],
        },
    }
    return cluster("HostedControlPlane", None, status | more, api_group="hypershift.openshift.io")


def test_hypershift_is_upgrading_before_its_guest_hears_of_it():
    objects = hypershift("4.20.2", "4.20.1")
    assert (state(objects), verdicts(objects, "4.20.2")) == ("Upgrading", ["NotDone"])


def test_the_desired_release_of_hypershift_confirms_nothing():
    assert verdicts(hypershift(versionStatus={}, version="4.20.2"), "4.20.2") == ["Unknown"]


def in_place_pool(release):
    annotations = {"hypershift.openshift.io/release-version": release}
    node = host("4.20.0", "v1.33.5", metadata={"annotations": annotations})
    return hypershift() + group("nodes", "4.20.2", [node], kind="MachineSet")


@pytest.mark.parametrize(
    ("release", "expected", "verdict"),
    [(None, "Upgrading", "NotDone"), ("4.20.1", "Upgrading", "NotDone"), ("4.20.2", "UpToDate", "Done")],
)
def test_a_pool_that_is_upgraded_in_place_goes_by_its_machines_annotation(release, expected, verdict):
    objects = in_place_pool(release)
    assert (state(objects), verdicts(objects, "4.20.2")) == (expected, [verdict])


@pytest.mark.parametrize("kind", ["CK8sControlPlane", "MicroK8sControlPlane"])
def test_a_provider_that_installs_by_minor_has_no_drift_in_the_patch(kind):
    def running(kubelet):
        node = host("v1.35.4", kubelet)
        return cluster(kind, "v1.35.4", {}, [node]) + group("md", "v1.35.0", [host("v1.35.0", kubelet)])

    assert state(running("v1.35.6")) == state(running("v1.35.2")) == "UpToDate"
    assert verdicts(running("v1.35.2"), "v1.35.2", "v1.35.4") == ["Done", "NotDone"]
    assert state(running("v1.34.2")) == "Drifted KubeletDiffersFromSpec"


@pytest.mark.parametrize(("version", "expected"), [("v1.35.4", "UpToDate"), ("v1.36.0", "Pending")])
def test_microk8s_acts_only_on_a_new_minor(version, expected):
    assert state(cluster("MicroK8sControlPlane", version, {}, [host("v1.35.0", "v1.35.2")])) == expected


def test_the_older_field_of_rke2_gives_the_target():
    objects = cluster(
        "RKE2ControlPlane", None, {}, ["v1.34.2+rke2r1"], agentConfig={"version": "v1.35.0+rke2r1"}
    )
    assert (state(objects), judged(objects).upgrade.target_version) == ("Pending", "v1.35.0+rke2r1")


@pytest.mark.parametrize(("counted", "expected"), [(0, "UpToDate MachinesNotAdopted"), (1, "UpToDate")])
def test_machines_with_no_owner_are_named_if_their_control_plane_counts_none(counted, expected):
    objects = cluster("RKE2ControlPlane", "v1.34.2", {"replicas": counted}, ["v1.34.2"])
    orphan = {"ownerReferences": None, "labels": {f"{CAPI}/control-plane": ""}}
    assert state(edit(objects, "cp-0", metadata=orphan)) == expected


def gke(version=None):
    return cluster("GCPManagedControlPlane", version, {"version": "1.35.7"}, api_group=INFRA)


@pytest.mark.parametrize(
    ("kubelet", "expected", "verdict"),
    [
        ("v1.35.7-gke.1", "UpToDate", "Done"),
        ("v1.35.5-gke.1", "UpToDate", "NotDone"),
        ("v1.34.5-gke.1", "Held WorkersBehind", "NotDone"),
    ],
)
def test_with_no_version_in_the_spec_what_runs_is_the_target(kubelet, expected, verdict):
    objects = gke() + pool(None, kubelet)
    assert judged(objects).upgrade.target_version == "1.35.7"
    assert (state(objects), verdicts(objects, "v1.35.7")) == (expected, [verdict])


@pytest.mark.parametrize(
    ("objects", "goal", "words"),
    [
        (gke("v1.35.7") + pool("v1.35.7"), "v1.35", "A GKE node pool does not report"),
        (eks("v1.35", "1.35") + pool("v1.35"), "v1.35", "Before Cluster API v1.14"),
        (
            cluster("ROSAControlPlane", "4.20.1", {"version": "4.20.1"}) + pool(None, "v1.33.5"),
            "4.20.1",
            "ROSA",
        ),
        (cluster("VCluster", None, {}), "v1.35", "A VCluster has no field"),
    ],
)
def test_the_gate_says_what_can_never_be_confirmed(objects, goal, words):
    verdict, reason = gate(objects, goal, minute=0)
    assert (verdict, words in reason) == ("Unknown", True)
    assert words in judged(objects).parts[-1].unconfirmable


def test_a_pool_that_is_only_late_with_its_versions_is_not_unconfirmable():
    report = judged(eks("v1.35", "1.35") + pool("v1.35") + pool("v1.35", "v1.35.1", name="other"))
    assert [found.unconfirmable for found in report.workers.groups] == [None, None]


def as_released(record):
    """The record as a release without the newer fields stored it."""
    newer = ("annotated_release", "auto_upgrade_version", "runs_no_kubelets")
    stored = {key: value for key, value in msgspec.to_builtins(record).items() if key not in newer}
    return msgspec.convert(stored, records.Record)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (in_place_pool("4.20.2"), "Drifted"),
        (controllers(K0S_NEW, K0S_NEW, controller(K0S_NEW)), "Unknown"),
        (aks("v1.33.2", "v1.35.4") + pool("v1.33.2", "v1.35.4"), "Drifted"),
    ],
)
def test_records_stored_without_the_newer_fields_open_no_upgrade(objects, expected):
    read = reading_of(objects)
    batches = [replace(batch, records=list(map(as_released, batch.records))) for batch in read.batches]
    (report,) = assess_reading(SourceSpec(name="test"), replace(read, batches=batches), at(SOON)).clusters
    assert report.upgrade.state == expected


def test_the_record_format_follows_the_parsers(tmp_path):
    folder = shutil.copytree(Path(records.__file__).parent, tmp_path / "objects")
    assert records.digest_of(folder) == records.RECORD_FORMAT
    parser = folder / "providers.py"
    parser.write_text(parser.read_text().replace("spec.agentConfig.version", "spec.other"))
    assert records.digest_of(folder) != records.RECORD_FORMAT
