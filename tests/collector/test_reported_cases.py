"""Small inputs modelled on public bug reports. Each file of the reference data states its answer."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from collector.reports import Progress, Segment
from tests.support.dumps import by_version, dumped, undated_codes
from tests.support.needs import shared


def case(name, at=None):
    (report,) = dumped(shared("reports", f"{name}.yaml"), at=at).clusters
    return report


def test_every_case_has_a_test_here():
    text = Path(__file__).read_text()
    assert [path.name for path in shared("reports").glob("*.yaml") if f'"{path.stem}"' not in text] == []


def test_a_vendor_suffix_on_the_kubelet_is_no_upgrade_and_the_conflict_is_explained():
    report = case("eks-kubelet-suffix")
    assert (report.upgrade.state, undated_codes(report)) == ("UpToDate", {"SuffixOnlyMismatch"})
    # The patch in the status is only an echo of the spec.
    assert (report.control_plane.managed, report.control_plane.version) == (True, "1.36")
    assert by_version(report.workers) == {"v1.36.2-eks-1a2b3c4": 2}
    assert report.workers.progress == Progress(2, at_target=2)
    assert "ClusterUpgrading" in [condition.reason for condition in report.conditions]


def test_a_stale_machine_image_is_drift_whatever_the_counters_say():
    report = case("stale-machine-image")
    assert (report.upgrade.state, undated_codes(report)) == ("Drifted", {"KubeletDiffersFromSpec"})
    assert (report.control_plane.version, report.upgrade.target_version) == ("v1.28.9", "v1.29.6")
    assert (by_version(report.control_plane), by_version(report.workers)) == ({"v1.28.9": 1}, {"v1.28.9": 2})
    assert {machine.bucket for machine in report.machines} == {"offTarget"}


def test_a_bare_suffix_is_flagged_and_not_read_as_a_version():
    report = case("k0s-unparsable-status")
    assert (report.upgrade.state, undated_codes(report)) == ("Provisioning", {"UnreadableVersion"})
    assert (report.control_plane.version, report.upgrade.target_version) == (None, "v1.32.5+k0s.0")
    assert (report.control_plane.progress, report.workers.progress) == (Progress(3), Progress(1))


def test_a_control_plane_that_reports_no_version_is_neither_upgrading_nor_provisioning():
    report = case("eks-no-status-version")
    assert (report.upgrade.state, report.health, undated_codes(report)) == ("Unknown", "Healthy", set())
    assert (report.control_plane.version, report.upgrade.target_version) == (None, "v1.29")
    assert by_version(report.workers) == {"v1.29.3-eks-5d6e7f8": 1}
    assert report.workers.progress == Progress(1, at_target=1)


def test_a_pool_without_machines_is_two_unknown_workers():
    report = case("pool-without-machines")
    assert (report.upgrade.state, by_version(report.control_plane)) == ("Unknown", {"v1.28.5": 1})
    assert (report.workers.progress, by_version(report.workers)) == (Progress(2, unknown=2), {})
    assert report.workers.groups[0].target_version == "v1.28.5"


def test_a_blocked_drain_is_named_at_once_and_stalls_the_upgrade_later():
    since = datetime(2025, 3, 4, 10, tzinfo=UTC)
    report = case("drain-blocked")
    assert (by_version(report.control_plane), by_version(report.workers)) == (
        {"v1.30.2": 1},
        {"v1.29.6": 2, "v1.30.2": 1},
    )
    step, wait = report.upgrade.steps[-1], report.upgrade.waiting_on[0]
    assert (report.upgrade.state, step.part, step.machines_done, step.machines) == (
        "Upgrading",
        "Workers",
        1,
        2,
    )
    assert (wait.reason, wait.object.name, wait.since) == ("DrainBlocked", "ivy-md-r1-a", since)
    assert "disruption budget" in wait.message
    assert case("drain-blocked", since + timedelta(hours=1)).upgrade.state == "Stalled"


def test_a_machine_set_that_its_deployment_lost_is_left_behind():
    report = case("lost-machineset")
    assert (report.upgrade.state, undated_codes(report)) == (
        "Drifted",
        {"MachinesLeftBehind", "WorkersBehind"},
    )
    assert (by_version(report.control_plane), by_version(report.workers)) == (
        {"v1.27.8": 1},
        {"v1.26.11": 1, "v1.27.8": 1},
    )
    assert [found.name for found in report.workers.groups[0].machine_sets if found.left_behind] == [
        "juniper-md-r1"
    ]


def test_two_machines_on_one_node_are_flagged():
    report = case("two-machines-one-node")
    assert (report.upgrade.state, undated_codes(report)) == ("UpToDate", {"DuplicateNode"})
    assert (by_version(report.control_plane), by_version(report.workers)) == (
        {"v1.27.10+rke2r1": 1},
        {"v1.27.10+rke2r1": 2},
    )
    assert (
        next(found for found in report.findings if found.code == "DuplicateNode").object.name == "nutmeg-m2"
    )


def test_a_v1alpha1_rollout_with_no_version_change_is_no_upgrade():
    report = case("v1alpha1-rollout-stalled")
    assert (report.upgrade.state, report.upgrade.percent) == ("Unknown", None)
    assert report.control_plane.segments == (Segment("1.13.4", 1, "Joining"),)
    assert (by_version(report.workers), report.workers.progress) == ({"1.13.4": 3}, Progress(2, joining=3))
