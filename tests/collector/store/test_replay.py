"""Each recording, stored poll by poll, gives exactly the upgrades that took place in it."""

from collections import defaultdict

import pytest

from tests.support.recordings import FOLDERS, frames
from tests.support.thorough import some
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db

MINOR = ("v1.33.4", "v1.34.1")
UPGRADES = {
    "upgrade": [("prod-east", *MINOR, "Completed")],
    "chained": [("long-haul", "v1.31.9", "v1.34.1", "Completed")],
    "chained-4-minors": [("leapfrog", "v1.31.9", "v1.35.0", "Completed")],
    "held": [(name, *MINOR, "Completed") for name in ("deferred", "hooked", "paused", "stuck-drain")],
    "classic": [("legacy", "v1.32.8", "v1.33.4", "CompletedWithDrift")],
    "classes": [("on-breaks-later", *MINOR, "InProgress")],
    "kubelet-drift": [],
    "upgrade-v1.13": [("prod-east", *MINOR, "Unconfirmed")],
}


def summed_up(store):
    return sorted((r.name, r.from_version, r.to_version, r.outcome) for r in store.records)


def with_old_machines(objects):
    """The clusters with a Machine that is declared at another version than the one last asked for."""
    asked = {}
    for kind in ("KubeadmControlPlane", "Cluster"):
        for found in (found for found in objects if found["kind"] == kind):
            name = found["metadata"].get("labels", {}).get("cluster.x-k8s.io/cluster-name")
            if version := found["spec"].get("topology", found["spec"]).get("version"):
                asked[name or found["metadata"]["name"]] = version
    machines = (found["spec"] for found in objects if found["kind"] == "Machine")
    return {spec["clusterName"] for spec in machines if spec["version"] != asked.get(spec["clusterName"])}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_replay_gives_the_upgrades_that_took_place_and_never_says_done_early(folder):
    store, seen, unfinished = Store(), defaultdict(list), 0
    for frame in frames(folder):
        objects = frame.objects
        store.poll(frame.at, objects)
        clusters = store.clusters()
        for name in with_old_machines(objects):
            unfinished += 1
            assert clusters[name].upgrade.state != "UpToDate", frame.number
        for name, cluster in clusters.items():
            if cluster.upgrade.percent is not None:
                seen[name].append(cluster.upgrade)

    assert summed_up(store) == UPGRADES[folder]
    assert bool(unfinished) == bool(UPGRADES[folder])
    assert seen.keys() == {name for name, *_ in UPGRADES[folder]}
    for statuses in seen.values():
        percents = [status.percent for status in statuses]
        assert percents == sorted(percents)
        assert percents[-1] <= 99
        pending = [status.state == "Pending" for status in statuses]
        assert pending == sorted(pending, reverse=True)
    for record in store.records:
        assert (record.start_witnessed, record.stalled_seconds, record.missed_polls) == (True, 0, ())
        assert (record.held_seconds > 0) == (record.name in ("deferred", "hooked", "paused", "legacy"))
        if record.finished_at:
            assert record.started_at < record.control_plane_finished_at < record.finished_at


@pytest.mark.parametrize("folder", some(["upgrade", "held", "classic"]))
def test_switching_api_version_in_mid_upgrade_neither_opens_nor_closes_a_record(folder):
    store = Store()
    for frame in frames(folder):
        for version in filter(None, (frame.twin, frame)):
            store.poll(frame.at, version.objects)
    assert summed_up(store) == UPGRADES[folder]


@pytest.mark.parametrize(
    "kind", ["Machine", "MachineSet", "MachineDeployment", "KubeadmControlPlane", "Cluster"]
)
@pytest.mark.parametrize("folder", some(["chained-4-minors", "classic"]))
def test_a_kind_that_fails_on_every_other_poll_changes_no_record(folder, kind):
    store = Store()
    for frame in frames(folder):
        objects = frame.objects
        store.poll(frame.at, objects, refused=[kind])
        store.poll(frame.at, objects)
    assert summed_up(store) == UPGRADES[folder]
