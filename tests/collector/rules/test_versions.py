import pytest

from collector.reports import Progress, VersionCount
from collector.rules import versions
from tests.support.builders import (
    NEW,
    OLD,
    edit,
    group,
    host,
    joining,
    leaving,
    machine,
    managed,
    shop,
    without,
)
from tests.support.verdicts import counts, judged


def order(*texts):
    return [entry.version for entry in versions.merge(VersionCount(text, 1) for text in texts)]


@pytest.mark.parametrize(
    ("lower", "higher"),
    [
        ("v1.9.0", "v1.10.0"),
        ("1.30.0", "v1.30"),
        ("v1.30.2-eks-abc123", "v1.30.2"),
        ("v1.30.2", "v1.30.2+k0s"),
        ("v1.30.2+k0s", "v1.30.2+k0s.0"),
        ("v1.30.2+vmware.2", "v1.30.2+vmware.10"),
        ("v1.30.2+vmware.1", "v1.30.2+vmware.1-fips"),
        ("v1.31.0", "v1.30+k3s1"),
        ("banana", "cherry"),
    ],
)
def test_versions_sort_as_cluster_api_sorts_them(lower, higher):
    assert order(lower, higher) == order(higher, lower) == [lower, higher]


def test_builds_that_cannot_be_ordered_stay_in_order_of_their_oldest_machine():
    first, second = "v1.33.4+rke2r2", "v1.33.4+rke2r1"
    cluster = judged(shop(workers=[host(second, created=-1), host(first, created=-2)]))
    assert counts(cluster.workers.versions) == [(first, 1), (second, 1)]


def test_replicas_that_are_not_counted_make_the_sum_unknown():
    assert counts(versions.merge([VersionCount(OLD, 2), VersionCount(OLD, None)])) == [(OLD, None)]


def test_a_machine_counts_at_its_kubelet_or_else_its_spec_whatever_its_phase():
    workers = [host(NEW, OLD), leaving(OLD), joining(None), joining(NEW)]
    assert counts(judged(shop(NEW, [NEW], workers)).workers.versions) == [(OLD, 2), (NEW, 1)]


def test_each_machine_falls_into_one_bucket():
    workers = [
        OLD,
        host(NEW, OLD),
        host(OLD, NEW),
        joining(NEW),
        host(NEW, None),
        host(NEW, f"{NEW}+k3s1"),
        NEW,
    ]
    progress = judged(shop(NEW, [NEW], workers, sizes=(1, 5))).workers.progress
    assert progress == Progress(desired=5, at_target=2, off_target=3, joining=1, unknown=1)


def test_machines_outweigh_a_status_that_lags():
    objects = edit(shop(), "shop-md", status={"versions": [{"version": "v1.32.0", "replicas": 9}]})
    (deployment,) = judged(objects).workers.groups
    assert counts(deployment.versions) == [(OLD, 2)]
    assert counts(deployment.reported_versions) == [("v1.32.0", 9)]


def test_stand_alone_sets_and_machines_are_groups_and_count_once():
    objects = [*shop(), *group("set", OLD, [OLD], kind="MachineSet"), machine("lone", OLD)]
    workers = judged(objects).workers
    assert [found.kind for found in workers.groups] == ["MachineDeployment", "MachineSet", "Machine"]
    assert counts(workers.versions) == [(OLD, 4)]


def test_labels_place_machines_whose_owners_a_restore_has_dropped():
    (deployment,) = judged(edit(shop(), "shop-md-0", metadata={"ownerReferences": None})).workers.groups
    assert len(deployment.machines) == 2


def test_the_singular_status_version_gives_the_current_version_and_never_a_list():
    plane = judged(managed(OLD, OLD)).control_plane
    assert (plane.version, plane.versions, plane.managed) == ("v1.33", (), True)


def test_the_control_planes_version_is_the_lowest_that_runs():
    objects = edit(shop(NEW, [OLD, NEW]), "shop-cp", status={"version": NEW})
    assert judged(objects).control_plane.version == OLD


def test_a_pool_without_machines_gives_its_own_list_or_is_unknown():
    objects = [*shop(workers=()), *group("pool", OLD, [], kind="MachinePool", replicas=3)]
    silent = judged(objects)
    assert (silent.workers.versions, silent.workers.progress.unknown) == ((), 3)
    assert silent.upgrade.state == "Unknown"
    reporting = judged(edit(objects, "pool", status={"versions": [{"version": OLD}]}))
    assert (counts(reporting.workers.versions), reporting.workers.progress.at_target) == ([(OLD, None)], 3)
    assert reporting.upgrade.state == "UpToDate"


def test_machines_that_a_dump_leaves_out_are_unknown_not_zero():
    cluster = judged(edit(without(shop(), "shop-md-0", "shop-md-1"), "shop-md", status={"replicas": 2}))
    assert (cluster.workers.progress.unknown, cluster.upgrade.state, cluster.incomplete) == (
        2,
        "Unknown",
        True,
    )


@pytest.mark.parametrize(("spec", "target"), [("v1.32.0", OLD), (None, OLD), ("v1.33.9", "v1.33.9")])
def test_a_group_outside_a_topology_aims_at_its_own_spec_unless_that_is_missing_or_older(spec, target):
    objects = [*shop(workers=(), topology=False), *group("md", spec, [OLD])]
    assert judged(objects).workers.groups[0].target_version == target


@pytest.mark.parametrize(("spec", "target"), [("v1.33.1", "v1.33.1"), ("v1.32.9", OLD)])
def test_under_a_managed_control_plane_only_an_older_minor_lags(spec, target):
    assert judged([*managed(OLD, OLD), *group("md", spec, [spec])]).workers.groups[0].target_version == target


def test_a_distributions_version_is_never_compared_with_a_kubernetes_one():
    assert versions.compare("4.17.0", OLD) is None
