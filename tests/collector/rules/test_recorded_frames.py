"""The rules against what real Cluster API controllers wrote."""

import random
from functools import cache

import pytest

from tests.support.recordings import FOLDERS, assess, frame, frames
from tests.support.verdicts import codes, counts, reasons, steps

SKEW = {"KubeletNewerThanControlPlane", "KubeletTooOld", "ControlPlaneSkew", "WorkersBehind"}
HEALTHY_UPGRADES = ("upgrade", "chained", "chained-4-minors", "upgrade-v1.13")


@cache
def report_of(recorded):
    return assess(recorded.objects, recorded.at)


def clusters_in(folder):
    return [(each.number, cluster) for each in frames(folder) for cluster in report_of(each).clusters]


def named(reports):
    return {report.name: report for report in reports}


def undated(report):
    return [code for code in codes(report) if not code.startswith("EndOfLife")]


def take_versions(objects):
    """Removes every `versions` list, and gives what each held."""
    written = {}
    for found in objects:
        kind, name, status = found["kind"], found["metadata"]["name"], found.get("status", {})
        if kind == "Cluster":
            for side in ("controlPlane", "workers"):
                written[side, name] = status.get(side, {}).pop("versions", [])
        elif kind in ("KubeadmControlPlane", "MachineDeployment", "MachineSet"):
            written[kind, name] = status.pop("versions", [])
    return {key: [(e["version"], e["replicas"]) for e in entries] for key, entries in written.items()}


def versions_at_every_level(clusters):
    found = {}
    for cluster in clusters:
        found["controlPlane", cluster.name] = counts(cluster.control_plane.versions)
        found["workers", cluster.name] = counts(cluster.workers.versions)
        for part in cluster.parts:
            found[part.kind, part.name] = counts(part.versions)
        for group in cluster.workers.groups:
            found |= {("MachineSet", each.name): counts(each.versions) for each in group.machine_sets}
    return found


@pytest.mark.parametrize("folder", [folder for folder in FOLDERS if folder != "upgrade-v1.13"])
def test_versions_equal_what_the_controllers_wrote_at_every_level_and_in_order(folder):
    compared = 0
    for each in (each for each in frames(folder) if each.settled):
        objects = each.objects
        written = take_versions(objects)
        computed = versions_at_every_level(assess(objects, each.at).clusters)
        assert {key: computed[key] for key in written} == written, each.number
        compared += sum(map(bool, written.values()))
    assert compared >= 20


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_v1beta1_twin_gives_the_same_verdicts(folder):
    def verdicts(report):
        return [
            (
                versions_at_every_level([cluster]),
                [part.progress for part in (*cluster.parts, cluster.workers)],
                (cluster.upgrade.state, cluster.upgrade.percent, steps(cluster), reasons(cluster)),
                (cluster.health, codes(cluster), cluster.cluster_class),
            )
            for cluster in report.clusters
        ]

    twins = [each for each in frames(folder) if each.twin]
    assert twins
    for each in twins:
        assert verdicts(report_of(each.twin)) == verdicts(report_of(each)), each.number


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_order_of_objects_changes_no_report(folder):
    shuffler = random.Random(folder)
    for each in shuffler.sample(frames(folder), 6):
        objects = each.objects
        shuffler.shuffle(objects)
        assert assess(objects, each.at) == report_of(each), each.number


@pytest.mark.parametrize("folder", HEALTHY_UPGRADES)
def test_a_healthy_upgrade_raises_no_finding_and_no_alarm_in_any_frame(folder):
    for number, cluster in clusters_in(folder):
        assert undated(cluster) == [], number
        routine = {"NodeNotJoined", "Draining", "MachineDeleting", "ControllerPending"}
        if cluster.upgrade.state == "Provisioning":
            routine.add("InfrastructureNotReady")
        assert set(reasons(cluster)) <= routine, number
        assert bool(reasons(cluster)) == (cluster.upgrade.state not in ("UpToDate", "Unknown")), number
        assert cluster.health == ("Unknown" if cluster.upgrade.state == "Provisioning" else "Healthy"), number


@pytest.mark.parametrize("folder", ["held", "classic", "kubelet-drift"])
def test_members_that_leave_scaling_and_lagging_counters_are_not_ill_health(folder):
    for number, cluster in clusters_in(folder):
        in_service = cluster.upgrade.state not in ("Provisioning", "Deleting")
        assert cluster.health == ("Healthy" if in_service else "Unknown"), number
        assert SKEW.intersection(codes(cluster)) <= {"WorkersBehind"}, number


@pytest.mark.parametrize("number", [16, 17])
def test_the_four_held_clusters_each_name_their_own_cause(number):
    clusters = named(report_of(frame("held", number)).clusters)
    assert {name: (c.upgrade.state, reasons(c)[0]) for name, c in clusters.items()} == {
        "deferred": ("Held", "Deferred"),
        "paused": ("Held", "Paused"),
        "hooked": ("Held", "UpgradeHook"),
        "stuck-drain": ("Upgrading", "MachineHook"),
    }
    stuck = clusters["stuck-drain"].upgrade.waiting_on[0]
    assert stuck.object.name == "stuck-drain-md-0-b29sg-vndtj-kc9gc"
    assert "/backup" in stuck.message
    assert "change-freeze" in clusters["hooked"].upgrade.waiting_on[0].message


def test_a_first_reading_much_later_calls_only_the_stuck_cluster_stalled():
    recorded = frame("held", 17)
    later = assess(recorded.objects, recorded.at.replace(hour=19)).clusters
    assert [cluster.name for cluster in later if cluster.upgrade.state == "Stalled"] == ["stuck-drain"]


def test_a_chain_is_planned_from_the_class_before_the_controller_has_published_a_plan():
    (cluster,) = report_of(frame("chained-4-minors", 8)).clusters
    assert [step[:2] for step in steps(cluster)] == [
        ("ControlPlane", "v1.32.8"),
        ("ControlPlane", "v1.33.4"),
        ("ControlPlane", "v1.34.1"),
        ("Workers", "v1.34.1"),
        ("ControlPlane", "v1.35.0"),
        ("Workers", "v1.35.0"),
    ]


@pytest.mark.parametrize(
    ("number", "state", "found"),
    [
        (7, "UpToDate", []),
        (8, "UpToDate", ["SuffixOnlyMismatch"]),
        (10, "UpToDate", ["SuffixOnlyMismatch"]),
        (12, "Drifted", ["KubeletDiffersFromSpec", "WorkersBehind"]),
        (14, "Drifted", ["KubeletDiffersFromSpec"]),
    ],
)
def test_kubelet_drift_is_no_upgrade_whatever_cluster_api_says(number, state, found):
    (cluster,) = report_of(frame("kubelet-drift", number)).clusters
    assert (cluster.upgrade.state, undated(cluster)) == (state, found)


@pytest.mark.parametrize("older_api", [False, True])
def test_the_nine_classes_and_six_clusters_get_their_findings(older_api):
    recorded = frame("classes", 23)
    report = report_of(recorded.twin if older_api else recorded)
    assert {found.name: (found.state, codes(found)) for found in report.cluster_classes} == {
        "healthy": ("Valid", []),
        "outdated-one": ("Outdated", ["OutdatedRefs"]),
        "outdated-all": ("Outdated", ["OutdatedRefs"]),
        "outdated-and-broken": ("Broken", ["ClassVariablesNotReady", "OutdatedRefs"]),
        "missing-extension": ("Broken", ["ClassVariablesNotReady"]),
        "breaks-later": ("Broken", ["ClassVariablesNotReady"]),
        "missing-template": ("Broken", ["ClassRefsUnresolved"]),
        "paused-from-birth": ("Paused", ["ClassPaused"]),
        "paused-later": ("Paused", ["ClassPaused"]),
    }
    assert {cluster.name: undated(cluster) for cluster in report.clusters} == {
        "on-healthy": [],
        "on-outdated": [],
        "on-breaks-later": ["ClassVariablesNotReady"],
        "on-missing-extension": ["ClassVariablesNotReady"],
        "on-missing-template": ["ClassRefsUnresolved"],
        "on-absent-class": ["ClassMissing"],
    }
    classes = named(report.cluster_classes)
    assert [(ref.current, ref.latest) for ref in classes["outdated-one"].outdated_refs] == [
        ("v1beta1", "v1beta2")
    ]
    everything = classes["outdated-all"]
    assert {ref.name for ref in everything.outdated_refs} == {ref.name for ref in everything.refs}
    assert [user.name for user in everything.clusters] == ["on-outdated"]
    assert reasons(named(report.clusters)["on-breaks-later"]) == ["TopologyError"]


def test_a_repaired_class_is_valid_again_and_one_never_reconciled_is_not():
    assert named(report_of(frame("classes", 25)).cluster_classes)["outdated-one"].state == "Valid"
    assert {found.state for found in report_of(frame("classes", 1)).cluster_classes} == {"Unknown", "Paused"}
