"""The simulated fleet, judged by the real rules."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache

import pytest

from collector.assessment import assess_reading
from collector.objects.parse import reading_of
from collector.objects.reading import SourceError
from collector.reports import ClassState, Health, RolloutState, UpgradeState, WaitReason
from collector.sources import demo
from collector.sources.demo import story
from collector.sources.demo.plans import Snag
from collector.sources.demo.story import DAY, HOUR, MINUTE
from collector.sources.demo.v1beta1 import as_v1beta1

START = datetime(2026, 12, 25, 12, tzinfo=UTC)
SPECS = {spec.name: spec for spec in demo.specs(START)}


@cache
def report(source, elapsed=timedelta()):
    now = START + elapsed
    return assess_reading(SPECS[source], demo.read(SPECS[source], now), now)


def clusters(elapsed=timedelta(), sources=tuple(SPECS)):
    return {cluster.name: cluster for source in sources for cluster in report(source, elapsed).clusters}


def judge(objects):
    return assess_reading(SPECS[story.CLOUD], reading_of(objects), START).clusters


def test_the_fleet_is_readable_and_mostly_fine():
    fleet = clusters().values()

    assert [cluster.name for cluster in fleet if cluster.missing] == ["insights-prod-euw4"]
    assert [report(source).sources[0].warnings for source in SPECS] == [(), (), ()]
    assert (
        sum(cluster.health is Health.HEALTHY and not cluster.findings for cluster in fleet)
        > len(fleet) * 2 / 3
    )
    assert {cluster.health for cluster in fleet} == set(Health)


@pytest.mark.parametrize("elapsed", [*(n * 2.5 * MINUTE for n in range(4)), 5 * HOUR, 90 * DAY], ids=str)
def test_every_state_is_on_show_even_while_the_edge_is_unreachable(elapsed):
    fleet = clusters(elapsed, (story.CLOUD, story.DATACENTER))

    assert {cluster.upgrade.state for cluster in fleet.values()} == set(UpgradeState)


@pytest.mark.parametrize(
    ("name", "state", "reason"),
    [
        ("ledger-prod-euw1", UpgradeState.STALLED, WaitReason.DRAIN_BLOCKED),
        ("training-prod-use1", UpgradeState.STALLED, WaitReason.NODE_NOT_JOINED),
        ("inference-prod-weu", UpgradeState.STALLED, WaitReason.TOPOLOGY_ERROR),
        ("orders-prod-fra", UpgradeState.STALLED, WaitReason.MACHINE_HOOK),
        ("depot-prod-gdansk", UpgradeState.STALLED, WaitReason.VOLUME_DETACH),
        ("checkout-prod-euw1", UpgradeState.HELD, WaitReason.UPGRADE_HOOK),
        ("streams-prod-euw1", UpgradeState.HELD, WaitReason.DEFERRED),
        ("login-prod-weu", UpgradeState.HELD, WaitReason.PAUSED),
        ("hpc-prod-ams", UpgradeState.HELD, WaitReason.WORKERS_NOT_ASKED),
    ],
)
def test_each_waiting_upgrade_shows_its_own_cause(name, state, reason):
    upgrade = clusters()[name].upgrade

    assert (upgrade.state, upgrade.waiting_on[0].reason) == (state, reason)


def test_an_upgrade_advances_while_one_watches_and_then_finishes():
    times = (0 * MINUTE, 2.5 * MINUTE, 5 * MINUTE, 5 * HOUR)
    *moving, done = (clusters(elapsed, [story.CLOUD])["web-prod-euw1"].upgrade for elapsed in times)

    assert moving[0].percent < moving[1].percent < moving[2].percent
    assert done.state is UpgradeState.UP_TO_DATE


def test_one_class_edit_is_done_rolling_held_and_stalled():
    members = [cluster for cluster in clusters().values() if cluster.namespace == "media"]

    assert {cluster.name: cluster.rollout and cluster.rollout.state for cluster in members} == {
        "stream-staging-euw1": None,
        "stream-prod-euw1": RolloutState.ROLLING,
        "encode-prod-use1": RolloutState.ROLLING,
        "library-prod-euw1": RolloutState.HELD,
        "stream-prod-apse2": RolloutState.STALLED,
    }
    assert {cluster.upgrade.state for cluster in members} == {UpgradeState.UP_TO_DATE}
    assert {cluster.namespace for cluster in clusters().values() if cluster.rollout} == {"media"}


def test_each_waiting_rollout_shows_its_own_cause():
    held, stalled = (
        clusters()[name].rollout.waiting_on[0] for name in ("library-prod-euw1", "stream-prod-apse2")
    )

    assert (held.reason, stalled.reason) == (WaitReason.ON_DELETE, WaitReason.NODE_NOT_JOINED)
    assert "InvalidAMIID.NotFound" in stalled.message


def test_a_rollout_advances_while_one_watches_and_then_finishes():
    times = (0 * MINUTE, 2.5 * MINUTE, 5 * MINUTE, 5 * HOUR)
    *moving, done = (clusters(elapsed, [story.CLOUD])["stream-prod-euw1"].rollout for elapsed in times)

    assert moving[0].outdated > moving[1].outdated > moving[2].outdated
    assert done is None


def test_a_chained_upgrade_takes_the_control_plane_through_each_minor():
    steps = clusters()["etl-dev-use1"].upgrade.steps

    assert [(step.part, step.version, step.state) for step in steps] == [
        ("ControlPlane", "v1.35.9", "Done"),
        ("ControlPlane", "v1.36.5", "Running"),
        ("ControlPlane", "v1.37.1", "Waiting"),
        ("Workers", "v1.37.1", "Waiting"),
    ]


@pytest.mark.parametrize("elapsed", [0 * MINUTE, 35 * MINUTE, 2 * HOUR, 5 * HOUR, 90 * DAY], ids=str)
def test_only_a_planned_fault_makes_a_cluster_unhealthy(elapsed):
    sources = (story.CLOUD, story.DATACENTER)
    plans = [plan for source in sources for plan in story.site(source, START, START + elapsed).plans]
    planned = {plan.name for plan in plans if plan.trouble and plan.trouble.snag is not Snag.SLOW_START}
    ill = {
        cluster.name
        for cluster in clusters(elapsed, sources).values()
        if cluster.health in (Health.DEGRADED, Health.UNAVAILABLE)
        or "ControllerError" in {finding.code for finding in cluster.findings}
    }

    assert {"portal-prod-ams", "notebooks-dev-use1", "stream-prod-apse2"} <= ill <= planned


def test_external_etcd_is_listed_apart_and_healthy():
    cluster = clusters()["mail-prod-fra"]

    assert (len(cluster.etcd.machines), len(cluster.machines), cluster.health) == (3, 7, Health.HEALTHY)


def test_each_running_machine_has_an_image_a_zone_and_its_own_provider_id():
    machines = [m for cluster in clusters().values() for m in cluster.machines if m.node_name]

    assert all(m.os_image and m.kernel_version and m.failure_domain and m.provider_id for m in machines)
    assert len({m.provider_id for m in machines}) == len(machines)


def test_a_rollout_clears_the_old_runtime_from_some_clusters_only():
    def runtimes(name, elapsed):
        machines = clusters(elapsed, [story.CLOUD])[name].machines
        return {machine.container_runtime_version for machine in machines if machine.node_name}

    old, fixed = "containerd://2.1.3", "containerd://2.1.4"
    assert [runtimes("stream-prod-euw1", at) for at in (-HOUR, 0 * HOUR, 5 * HOUR)] == [
        {old},
        {old, fixed},
        {fixed},
    ]
    assert runtimes("stream-prod-apse2", 5 * HOUR) == {old}
    assert runtimes("registry-prod-euw1", 5 * HOUR) == {"containerd://2.0.5"}


def test_classes_are_healthy_outdated_paused_and_broken():
    states = {found.state for source in SPECS for found in report(source).cluster_classes}

    assert states == set(ClassState) - {ClassState.UNKNOWN}


def test_each_management_cluster_says_what_is_installed():
    installed = [report(source).sources[0].management for source in SPECS]

    assert [(each.cluster_api_version, each.api_version) for each in installed] == [
        ("v1.14.0", "v1beta2"),
        ("v1.10.10", "v1beta1"),
        ("v1.14.0", "v1beta2"),
    ]


def test_the_edge_is_unreachable_now_and_then():
    edge = SPECS[story.EDGE]

    with pytest.raises(SourceError, match="simulated outage"):
        demo.read(edge, START + 8 * MINUTE)
    assert demo.read(edge, START + 11 * MINUTE).records


def test_reported_versions_agree_with_the_machines():
    parts = [part for cluster in report(story.CLOUD).clusters for part in cluster.parts]
    reporting = [part for part in parts if part.reported_versions]

    assert len(reporting) > 50
    assert [part.name for part in reporting if part.versions != part.reported_versions] == []


def test_nothing_in_an_object_lies_in_its_future():
    objects = [obj for source in SPECS for obj in story.site(source, START, START).objects(START)]
    records = reading_of(objects).records
    times = [condition.changed_at for record in records for condition in record.conditions]
    times += [record.created_at for record in records]

    assert max(filter(None, times)) <= START


def test_a_cluster_at_rest_does_not_change_with_time():
    site = story.site(story.EDGE, START, START)

    assert site.objects(START) == site.objects(START + DAY)


def test_both_api_versions_give_the_same_verdicts():
    objects = story.sized_site(20, 8, START).objects(START)
    new, old = (
        [(cluster.name, cluster.upgrade.state, cluster.workers.progress) for cluster in judge(each)]
        for each in (objects, map(as_v1beta1, objects))
    )

    assert old == new


@pytest.mark.parametrize(("count", "machines"), [(1, 2), (1, 300), (70, 10)])
def test_a_fleet_of_any_size_can_be_built(count, machines):
    objects = story.sized_site(count, machines, START).objects(START + 60 * DAY)
    sizes = Counter(len(cluster.machines) for cluster in judge(objects))

    assert sizes.total() == count
    # A stuck upgrade keeps one Machine more than it wants.
    assert sizes.keys() <= {machines, machines + 1}
