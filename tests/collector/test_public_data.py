"""Objects captured by other projects, against the answers that the reference data states for them.

docs/providers.md credits the sources.
"""

from collections import Counter

import pytest
import yaml

from collector.reports import Distribution, Progress, Segment
from collector.sources.dumps import NothingRelevant
from tests.support.dumps import by_version, dumped, undated_codes
from tests.support.needs import shared

EKS_D = "v1.19.8-eks-1-19-4"


def fleet(*paths):
    report = dumped(*(shared("public", path) for path in paths))
    assert report.sources[0].warnings == ()
    return report.clusters


def only(*paths):
    (report,) = fleet(*paths)
    return report


def statuses(owner):
    return {condition.type: condition.status for condition in owner.conditions}


def test_outscale_runs_an_old_kubelet_and_its_newer_conditions_overrule_the_old():
    report = only("outscale")
    (worker,) = report.machines
    assert (worker.kubelet_version, worker.spec_version, worker.bucket) == ("v1.25.9", "v1.30.7", "offTarget")
    assert (report.upgrade.state, report.incomplete, report.control_plane.version) == ("Drifted", True, None)
    assert (statuses(report)["Available"], statuses(worker)["Ready"]) == ("False", "False")
    # Its API server answers (ControlPlaneAvailable is True), which is what keeps it from Unavailable.
    assert report.health == "Degraded"


def test_the_harvester_bundle_is_one_cluster_of_one_machine_at_its_target():
    report = only("rancher-harvester-bundle")
    assert (report.namespace, report.name, report.upgrade.state) == ("fleet-local", "local", "UpToDate")
    assert (by_version(report.control_plane), by_version(report.workers)) == ({"v1.21.7+rke2r1": 1}, {})
    assert (report.upgrade.target_version, report.health, undated_codes(report)) == (
        "v1.21.7+rke2r1",
        "Healthy",
        set(),
    )


def eks_anywhere(*names):
    return fleet(*(f"eks-anywhere/executables/kubectl_{name}.json" for name in names))


def test_eks_anywhere_machines_are_declared_at_a_version_that_nothing_confirms():
    (report,) = eks_anywhere("clusters_one", "machines_with_node_ref")
    assert (report.name, report.upgrade.state) == ("eksa-test-capd", "Unknown")
    assert report.control_plane.segments == report.workers.segments == (Segment(EKS_D, 1, "Unconfirmed"),)


def test_eks_anywhere_controllers_without_clusters_or_machines_still_give_their_replicas():
    reports = eks_anywhere("kubeadmcps", "machine_deployments")
    assert [report.name for report in reports] == ["test0", "test1"]
    for report in reports:
        assert (report.upgrade.state, report.incomplete) == ("Unknown", True)
        assert [part.spec_version for part in report.parts] == [EKS_D, EKS_D]
        assert [part.progress for part in report.parts] == [Progress(3, unknown=3), Progress(1, unknown=1)]


def test_an_external_etcd_machine_is_no_worker():
    (report,) = eks_anywhere("etcd_machines_no_node_ref")
    assert (report.control_plane.progress.joining, report.workers.groups) == (1, ())


def test_a_control_plane_machine_is_known_by_its_owner_alone():
    (report,) = eks_anywhere("machines_no_node_ref_no_labels")
    assert (report.control_plane.progress.joining, report.workers.progress.joining) == (1, 1)


def test_every_other_eks_anywhere_file_is_read_and_claims_no_running_version():
    paths = sorted(shared("public", "eks-anywhere").glob("*/*.json"))
    empty = [path for path in paths if path.name.startswith("kubectl_no_")]
    assert (len(paths), len(empty)) == (16, 2)
    for path in empty:
        with pytest.raises(NothingRelevant):
            fleet(path)
    assert {report.upgrade.state for path in paths if path not in empty for report in fleet(path)} == {
        "Unknown"
    }


def test_argo_cd_health_verdicts_agree_with_ours():
    """Argo CD judges one object, often by phase alone, and has words for motion that health here has not."""
    verdicts = Counter()
    for path in shared("public", "argo-cd").glob("*/*/health_test.yaml"):
        if path.parent.name != "MachineHealthCheck":
            for case in yaml.safe_load(path.read_text())["tests"]:
                verdicts[case["healthStatus"]["status"], only(path.parent / case["inputPath"]).health] += 1
    assert verdicts.total() == 28
    assert {ours for theirs, ours in verdicts if theirs == "Degraded"} == {"Degraded", "Unavailable"}
    # The one Unknown is a MachineDeployment with a phase and no conditions.
    assert {ours: n for (theirs, ours), n in verdicts.items() if theirs == "Healthy"} == {
        "Healthy": 6,
        "Unknown": 1,
    }


def eks(name):
    return only(f"argo-cd/controlplane.cluster.x-k8s.io/AWSManagedControlPlane/testdata/{name}.yaml")


def test_an_updating_eks_control_plane_is_upgrading():
    upgrade = eks("progressing_updating").upgrade
    assert (upgrade.state, upgrade.from_version, upgrade.to_version) == ("Upgrading", "1.35", "1.36")


def test_an_eks_control_plane_that_aws_upgraded_is_ahead_of_its_target():
    report = eks("degraded_failure_message")
    assert (report.control_plane.version, report.upgrade.target_version) == ("1.30", "1.29")
    assert (undated_codes(report), report.upgrade.percent) == ({"AheadOfTarget"}, None)


@pytest.mark.parametrize(
    ("folder", "release", "kubelet", "provider_condition"),
    [
        ("aws", "4.8.0-0.nightly-2021-07-31-065602", "v1.21.1+38b3ecc", "MachineCreation"),
        ("azure", "4.8.11", "v1.21.1+9807387", "MachineCreated"),
        ("vsphere", "4.8.11", "v1.21.1+9807387", "MachineCreation"),
        ("metal", "4.9.0-0.nightly-2021-09-10-170926", "v1.22.0-rc.0+75ee307", None),
    ],
)
def test_a_must_gather_is_one_healthy_cluster_of_six_nodes(folder, release, kubelet, provider_condition):
    report = only(f"openshift-must-gather/{folder}")
    assert (report.upgrade.state, report.health, undated_codes(report)) == ("UpToDate", "Healthy", set())
    assert report.distribution == Distribution("OpenShift", release, release)
    assert by_version(report.control_plane) == by_version(report.workers) == {kubelet: 3}
    if provider_condition:
        seen = {(found.kind, found.phase, statuses(found)[provider_condition]) for found in report.machines}
        assert seen == {("Machine", "Running", "True")}
    else:
        assert {found.kind for found in report.machines} == {"Node"}


def test_insights_machines_without_their_nodes_are_unknown_and_healthy():
    report = only("openshift-insights/config/machines")
    assert report.control_plane.progress == report.workers.progress == Progress(3, unknown=3)
    assert (report.upgrade.state, {machine.problem for machine in report.machines}) == ("Unknown", {None})
    assert {statuses(machine)["MachineCreation"] for machine in report.machines} == {"True"}


def test_insights_objects_without_a_kind_are_known_by_their_self_link():
    report = only("openshift-insights/config/node", "openshift-insights/config/version.json")
    assert (report.distribution.version, report.upgrade.state) == ("4.7.16", "UpToDate")
    assert by_version(report.control_plane) == by_version(report.workers) == {"v1.20.0+2817867": 1}


def test_the_whole_insights_archive_is_not_taken_for_upgraded():
    assert only("openshift-insights").upgrade.state == "Unknown"


NIGHTLY = "4.16.0-0.nightly-2024-08-01-082745"
MULTIPLE_POOLS = "4.14.1-workers-started-updating-multiple-pools"
BLOCKED_DRAINS = "4.16.0-ec2-control-plane-updated-pdb-prohibits-draining"
# The state, the upgrade's ends, and each worker pool's updated and total Nodes.
OC_CASES = {
    "4.14.1-degraded": ("Stalled", "4.14.0-rc.3", "4.14.1", {"worker": (0, 3)}),
    "4.14.1-paused-worker-pool": ("Upgrading", "4.14.0", "4.14.1", {"worker": (0, 3)}),
    MULTIPLE_POOLS: ("Upgrading", "4.14.0", "4.14.1", {"infra": (0, 2), "worker": (0, 2)}),
    "4.15.0-ec2-b02-cos-not-annotated": ("Upgrading", "4.15.0-ec.1", "4.15.0-ec.2", {"worker": (0, 3)}),
    # `oc` starts from 4.14.1, which was never completed; here an upgrade starts from what last was.
    "4.15.0-ec2-early": ("Upgrading", "4.14.0-rc.7", "4.15.0-ec.2", {"worker": (0, 3)}),
    "4.15.0-ec2-unavailable-mco-20m": ("Upgrading", "4.14.0-rc.3", "4.15.0-ec.2", {"worker": (0, 3)}),
    "4.16.0-compact": ("Upgrading", NIGHTLY, "4.17.0-ec.0", {}),
    BLOCKED_DRAINS: ("Stalled", "4.16.0-ec.2", "4.16.0-ec.3", {"worker": (22, 59)}),
    "4.16.0-single-node": ("Upgrading", NIGHTLY, "4.17.0-ec.0", {}),
    "no-version-upgrading": ("UpToDate", None, None, {"worker": (3, 3)}),
    # Its Nodes were trimmed of their kubelet versions.
    "not-upgrading": ("Unknown", None, None, {"worker": (0, 3)}),
    "ocpbugs-60768": (
        "Upgrading",
        "4.20.0-0.nightly-2025-08-12-153542",
        "4.20.0-0.nightly-2025-08-19-180353",
        {"worker": (3, 3)},
    ),
    "to-multi-arch": ("Upgrading", "4.18.0-ec.3", "4.18.0-ec.3", {"worker": (1, 3)}),
}
OC_KUBELETS = {
    "4.16.0-compact": {"v1.29.6+aba1e8d": 3},
    "4.16.0-single-node": {"v1.29.6+aba1e8d": 1},
    "no-version-upgrading": {"v1.31.2": 6},
    "ocpbugs-60768": {"v1.33.3": 6},
    "to-multi-arch": {"v1.31.2": 6},
    MULTIPLE_POOLS: {None: 7},
    BLOCKED_DRAINS: {None: 62},
}


def test_every_oc_case_has_an_answer_here():
    assert {path.name for path in shared("public", "openshift-oc").iterdir()} == OC_CASES.keys()


@pytest.mark.parametrize("name", OC_CASES)
def test_an_openshift_upgrade_stands_where_oc_says(name):
    report = only(f"openshift-oc/{name}")
    upgrade = report.upgrade
    pools = {pool.name: (pool.progress.at_target, pool.progress.desired) for pool in report.workers.groups}
    assert (upgrade.state, upgrade.from_version, upgrade.to_version, pools) == OC_CASES[name]
    assert Counter(node.kubelet_version for node in report.machines) == OC_KUBELETS.get(name, {None: 6})


def waits(name):
    return Counter(wait.reason for wait in only(f"openshift-oc/{name}").upgrade.waiting_on)


def test_each_openshift_wait_is_named():
    assert waits("4.14.1-paused-worker-pool")["Paused"] == 1
    assert waits("4.14.1-degraded")["ControlPlaneUnhealthy"] == 1
    assert waits(BLOCKED_DRAINS)["DrainBlocked"] == 7
    assert waits("ocpbugs-60768")["NodeDegraded"] == 1
    assert waits("to-multi-arch") == {"Draining": 1, "InPlaceUpdate": 1, "OperatorsUpdating": 1}
