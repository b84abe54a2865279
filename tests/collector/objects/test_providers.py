"""Each provider's objects, with the fields as its CRD has them, through the parsers and the rules."""

from typing import NamedTuple

import pytest

from collector.objects.providers import PROVIDERS
from collector.reports import Distribution, Progress
from tests.support.builders import (
    CAPI,
    classic,
    cluster_of,
    control_plane_machine,
    group,
    host,
    machine,
    merged,
    provider_control_plane,
    worker,
)
from tests.support.dumps import by_version, undated_codes
from tests.support.needs import ROOT
from tests.support.verdicts import judged

CP, INFRA = f"controlplane.{CAPI}", f"infrastructure.{CAPI}"


def reporting_group(version, replicas=1, *, kind="MachineDeployment", name="shop-md", labels=None, **status):
    """A deployment or pool without its Machines. `labels` are those of its template."""
    found = group(name, version, (), kind=kind, replicas=replicas)[0]
    template = {"metadata": {"labels": labels or {}}}
    return merged(found, {"spec": {"template": template}, "status": {"replicas": replicas, **status}})


class Spelling(NamedTuple):
    """Formats for a minor. Only a control plane with Machines has a kubelet."""

    kind: str
    group: str
    desired: str
    current: str | None
    kubelet: str | None = None
    desired_field: str = "version"
    current_field: str = "version"

    def objects(self, desired, current):
        spec = {self.desired_field: self.desired.format(desired)}
        status = {self.current_field: self.current.format(current)} if self.current else {}
        plane = provider_control_plane(spec, status, self.kind, self.group)
        machines = (
            [control_plane_machine(self.desired.format(current), self.kubelet.format(current))]
            if self.kubelet
            else []
        )
        return [cluster_of(plane), plane, *machines]


SPELLINGS = [
    Spelling("KubeadmControlPlane", CP, "v1.{}.2", "v1.{}.2", "v1.{}.2"),
    Spelling("KubeadmControlPlane", CP, "v1.{}.2+vmware.1-fips", None, "v1.{}.2+vmware.1"),
    Spelling("RKE2ControlPlane", CP, "v1.{}.2+rke2r1", "v1.{}.2+rke2r1", "v1.{}.2+rke2r1"),
    Spelling("KThreesControlPlane", CP, "v1.{}.2+k3s1", None, "v1.{}.2+k3s1"),
    Spelling("TalosControlPlane", CP, "v1.{}.2", "v1.{}.2", "v1.{}.2"),
    Spelling("K0sControlPlane", CP, "v1.{}.2+k0s.0", "v1.{}.2+k0s.0", "v1.{}.2+k0s"),
    Spelling("K0smotronControlPlane", CP, "v1.{}.2", "v1.{}.2-k0s.0"),
    Spelling("KamajiControlPlane", CP, "1.{}.2", "v1.{}.2"),
    Spelling("AWSManagedControlPlane", CP, "v1.{}", "1.{}"),
    Spelling("AzureManagedControlPlane", INFRA, "v1.{}.2", "v1.{}.2"),
    Spelling("AzureASOManagedControlPlane", INFRA, "v1.{}.2", "v1.{}.2"),
    Spelling("GCPManagedControlPlane", INFRA, "v1.{}.2-gke.1234", "1.{}.2"),
    Spelling(
        "GCPManagedControlPlane", INFRA, "1.{}.2", "1.{}.2", None, "controlPlaneVersion", "currentVersion"
    ),
    Spelling("OCIManagedControlPlane", INFRA, "v1.{}.2", "v1.{}.2"),
    Spelling("CK8sControlPlane", CP, "v1.{}.2", "v1.{}.2", "v1.{}.2"),
    Spelling("MicroK8sControlPlane", CP, "v1.{}.2", None, "v1.{}.2"),
    Spelling("NewControlPlane", CP, "v1.{}.2", "v1.{}.2"),
    Spelling("Brain", "example.com", "v1.{}.2", "v1.{}.2"),
    Spelling("Brain", "example.com", "v1.{}.2", None, "v1.{}.2"),
]
each_spelling = pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda spelling: spelling.kind)
TESTED_APART = {"ROSAControlPlane", "HostedControlPlane", "OpenshiftAssistedControlPlane", "RKEControlPlane"}
TESTED_APART |= {"VCluster"}


def test_every_provider_is_tested_and_documented():
    kinds = {provider.kind for provider in PROVIDERS}
    assert kinds <= {spelling.kind for spelling in SPELLINGS} | TESTED_APART
    page = (ROOT / "docs/providers.md").read_text()
    assert {kind for kind in kinds if f"| `{kind}` |" not in page} == set()


@each_spelling
def test_a_control_plane_at_its_target_is_up_to_date(spelling):
    report = judged(spelling.objects(34, 34))
    assert (report.upgrade.state, undated_codes(report)) == ("UpToDate", set())
    assert report.control_plane.managed == (spelling.kubelet is None)
    assert report.control_plane.version == (spelling.kubelet or spelling.current).format(34)


@each_spelling
def test_a_control_plane_behind_its_target_has_work(spelling):
    upgrade = judged(spelling.objects(35, 34)).upgrade
    assert upgrade.state == ("Pending" if spelling.kubelet else "Upgrading")
    assert upgrade.target_version == spelling.desired.format(35)


def test_a_managed_control_plane_above_its_target_has_no_work_and_a_finding():
    report = judged(Spelling("AzureManagedControlPlane", INFRA, "v1.{}.2", "v1.{}.2").objects(33, 34))
    assert (report.upgrade.state, undated_codes(report)) == ("UpToDate", {"AheadOfTarget"})


def test_a_managed_control_plane_that_reports_no_version_is_unknown():
    report = judged(Spelling("AWSManagedControlPlane", CP, "v1.{}", None).objects(34, 34))
    assert (report.upgrade.state, report.control_plane.version) == ("Unknown", None)


@pytest.mark.parametrize(
    ("kind", "desired", "declared", "state"),
    [
        ("K0sControlPlane", "v1.34.2", "v1.34.2+k0s.0", "UpToDate"),
        ("K0sControlPlane", "v1.34.2+k0s.1", "v1.34.2", "UpToDate"),
        ("K0sControlPlane", "v1.34.2+k0s.1", "v1.34.2+k0s.0", "Pending"),
        ("RKE2ControlPlane", "v1.34.2+rke2r2", "v1.34.2+rke2r1", "Pending"),
    ],
)
def test_a_new_vendor_build_is_an_upgrade_but_an_implied_one_is_not(kind, desired, declared, state):
    plane = provider_control_plane({"version": desired}, kind=kind)
    assert (
        judged([cluster_of(plane), plane, control_plane_machine(declared, declared)]).upgrade.state == state
    )


@pytest.mark.parametrize("api_group", [CP, INFRA])
def test_a_vcluster_keeps_its_name_and_has_no_version(api_group):
    plane = provider_control_plane({}, {"ready": True}, "VCluster", api_group)
    report = judged([cluster_of(plane, infrastructureRef={"kind": "VCluster"}), plane])
    assert (report.providers, report.upgrade.state, report.incomplete) == (("VCluster",), "Unknown", False)


def test_a_kind_of_the_same_name_in_another_group_is_not_the_control_plane():
    namesake = provider_control_plane({"version": "v1.20.0"}, api_group="other.cluster.x-k8s.io")
    assert judged([*classic(), namesake]).control_plane.target_version == "v1.35.1"


def test_a_cluster_without_a_control_plane_object_is_judged_by_its_machines():
    report = judged([cluster_of(), control_plane_machine("v1.34.2", "v1.34.2")])
    assert (report.upgrade.state, report.control_plane.kind, report.incomplete) == ("UpToDate", None, False)


def rosa(desired, current):
    plane = provider_control_plane(
        {"version": desired}, {"version": current, "ready": True}, "ROSAControlPlane"
    )
    return [cluster_of(plane), plane, *group("workers", current, (), kind="MachinePool")]


def hypershift(desired, current):
    history = [{"version": desired, "state": "Partial"}] if desired != current else []
    history.append({"version": current, "state": "Completed"})
    status = {"version": desired, "versionStatus": {"desired": {"version": desired}, "history": history}}
    plane = provider_control_plane(
        {"releaseImage": "ocp"}, status, "HostedControlPlane", "hypershift.openshift.io"
    )
    return [cluster_of(plane), plane]


def assisted(desired, current):
    status = {"distributionVersion": current, "version": "v1.30.4"}
    plane = provider_control_plane({"distributionVersion": desired}, status, "OpenshiftAssistedControlPlane")
    return [cluster_of(plane), plane, control_plane_machine(None, "v1.30.4")]


@pytest.mark.parametrize("build", [rosa, hypershift, assisted])
@pytest.mark.parametrize(("desired", "state"), [("4.17.0", "UpToDate"), ("4.17.1", "Upgrading")])
def test_a_distribution_patch_is_an_upgrade_though_kubernetes_stays_the_same(build, desired, state):
    report = judged(build(desired, "4.17.0"))
    assert report.distribution == Distribution("OpenShift", "4.17.0", desired)
    assert (report.upgrade.state, undated_codes(report)) == (state, set())
    kubernetes = "v1.30.4" if build is assisted else None
    assert (report.control_plane.version, report.upgrade.target_version) == (kubernetes, kubernetes)


@pytest.mark.parametrize(
    ("declared", "kubelet", "state"),
    [("4.17.1", "v1.30.4", "UpToDate"), ("4.17.0", "v1.30.4", "Upgrading"), ("4.17.1", None, "Unknown")],
)
def test_hosted_workers_are_judged_by_the_release_they_were_made_at(declared, kubelet, state):
    report = judged([*hypershift("4.17.1", "4.17.1"), reporting_group("4.17.1"), worker(declared, kubelet)])
    assert (report.upgrade.state, undated_codes(report)) == (state, set())


def rancher(applied, server, agent, minute=0):
    spec, status = {"kubernetesVersion": "v1.34.2+rke2r1"}, {"appliedSpec": {"kubernetesVersion": applied}}
    plane = provider_control_plane(spec, status, "RKEControlPlane", "rke.cattle.io")
    roles = {f"{CAPI}/control-plane": "true", "rke.cattle.io/worker-role": "true"}
    both = machine("both", host(None, server), labels={**roles, f"{CAPI}/deployment-name": "servers"})
    servers = reporting_group(None, name="servers", labels=roles)
    return judged(
        [cluster_of(plane), plane, servers, both, reporting_group(None), worker(None, agent)], minute
    )


def test_a_rancher_machine_with_both_roles_counts_once():
    report = rancher(*["v1.34.2+rke2r1"] * 3)
    assert report.upgrade.state == "UpToDate"
    assert report.control_plane.progress == report.workers.progress == Progress(1, at_target=1)
    assert [group.name for group in report.workers.groups] == ["shop-md"]


@pytest.mark.parametrize(
    ("applied", "agent"), [("v1.33.5+rke2r1", "v1.34.2+rke2r1"), ("v1.34.2+rke2r1", "v1.33.5+rke2r1")]
)
def test_rancher_is_upgrading_until_both_its_status_and_every_kubelet_have_arrived(applied, agent):
    assert rancher(applied, "v1.34.2+rke2r1", agent).upgrade.state == "Upgrading"


def test_the_age_of_a_machine_that_is_upgraded_in_place_makes_no_stall():
    old, new = "v1.33.5+rke2r1", "v1.34.2+rke2r1"
    assert rancher(old, new, new, minute=300 * 24 * 60).upgrade.state == "Upgrading"


def pool(**status):
    return reporting_group("v1.35.1", 2, kind="MachinePool", name="pool", **status)


@pytest.mark.parametrize(
    ("reported", "state", "progress"),
    [
        ([], "Unknown", Progress(2, unknown=2)),
        ([("v1.35.1-eks-1a2b3c4", None)], "UpToDate", Progress(2, at_target=2)),
        ([("v1.34.2", 1), ("v1.35.1", 1)], "Upgrading", Progress(2, at_target=1, off_target=1)),
    ],
)
def test_a_pool_without_machines_is_judged_only_by_the_versions_it_reports(reported, state, progress):
    versions = [{"version": version, "replicas": replicas} for version, replicas in reported]
    # Five minutes after the objects were made, which is too soon for a stall.
    report = judged([*classic(), pool(versions=versions)], minute=-995)
    assert (report.upgrade.state, report.workers.groups[0].progress) == (state, progress)


def test_a_pool_with_machines_is_judged_by_their_kubelets():
    labels = {f"{CAPI}/pool-name": "pool"}
    machines = [machine(version, version, labels=labels) for version in ("v1.34.2", "v1.35.1")]
    report = judged([*classic(), pool(), *machines])
    assert report.upgrade.state == "Upgrading"
    assert by_version(report.workers.groups[0]) == {"v1.34.2": 1, "v1.35.1": 1}


def test_nothing_confirms_the_release_of_rosa_workers():
    workers = reporting_group(None, 2, kind="MachinePool", versions=[{"version": "v1.30.4", "replicas": 2}])
    report = judged([*rosa("4.17.1", "4.17.1"), workers])
    assert (report.upgrade.state, by_version(report.workers)) == ("Unknown", {"v1.30.4": 2})


@pytest.mark.parametrize(
    "workers",
    [
        [reporting_group(None, 2, kind="MachinePool", versions=[{"version": "v1.30.4", "replicas": 2}])],
        [reporting_group("4.17.0"), worker("4.17.0", "v1.30.4")],
    ],
)
def test_workers_that_are_not_seen_at_a_release_are_not_counted_as_done(workers):
    upgrade = judged([*hypershift("4.17.1", "4.17.0"), *workers]).upgrade
    assert (upgrade.percent, [step.part for step in upgrade.steps]) == (0, ["ControlPlane"])
