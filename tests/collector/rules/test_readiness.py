import pytest

from collector.objects.version import parse_version
from collector.rules.cluster.state import WORKING_STATES
from collector.rules.goals.readiness import BlockerReason, blockers
from collector.rules.goals.verdict import gate_facts_of
from tests.support.builders import (
    NEW,
    NEWER,
    OLD,
    cluster_class,
    condition,
    edit,
    host,
    joining,
    machine,
    managed,
    shop,
    stamp,
)
from tests.support.verdicts import judged

UNBORN = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}
JUST_MADE = {"creationTimestamp": stamp(0)}
OUTDATED = host(OLD, conditions=[condition("UpToDate", "False", message="* AWSMachine is not up-to-date")])
MINDED = host(OLD, f"{OLD}+k0s", conditions=[condition("UpToDate", "False", "Updating")])


def offering(*versions):
    return [*shop(), cluster_class(spec={"kubernetesVersions": list(versions)})]


def by_extension():
    return [*shop(), cluster_class(spec={"upgrade": {"external": {"generateUpgradePlanExtension": "plan"}}})]


CASES = {
    "the next minor": (NEW, shop(), []),
    "a stalled rollout": (NEW, shop(workers=[OUTDATED, OLD]), ["RolloutStuck"]),
    "a patch": ("v1.33.9", shop(), []),
    "two minors with no list": (NEWER, [*shop(), cluster_class()], ["JumpTooLarge"]),
    "two minors with no class": (NEWER, shop(topology=False), ["JumpTooLarge"]),
    "a chain": (NEWER, offering(OLD, NEW, NEWER), []),
    "a chain to any patch": ("v1.35", offering(OLD, NEW, NEWER), []),
    "a chain by extension": ("v1.38.0", by_extension(), []),
    "a hole in the chain": (NEWER, offering(OLD, NEWER), ["JumpTooLarge"]),
    "a patch not offered": ("v1.34.2", offering(OLD, NEW), ["VersionNotOffered"]),
    "a build not offered": (f"{NEW}+k3s2", offering(OLD, f"{NEW}+k3s1"), ["VersionNotOffered"]),
    "a kubelet that would be four behind": (NEW, [*shop(), machine("lone", "v1.30.0")], ["Skew"]),
    "a kubelet that would be three behind": (NEW, [*shop(), machine("lone", "v1.31.0")], []),
    "a chain that would leave a Machine behind": (
        "v1.37.0",
        [*by_extension(), machine("lone", OLD)],
        ["Skew"],
    ),
    "a control plane that spans three minors": (
        "v1.33.9",
        shop(cp=[OLD, "v1.31.0"], cp_spec=OLD),
        ["JumpTooLarge", "Skew", "UpgradeUnfinished"],
    ),
    "a pause": (NEW, edit(shop(), "shop", spec={"paused": True}), ["Paused"]),
    "a Node not ready": (NEW, edit(shop(), "shop-md-0", condition("NodeHealthy", "False")), ["Unhealthy"]),
    "an upgrade under way": (NEW, shop("v1.33.9"), ["UpgradeUnfinished"]),
    "a suffix taken for an upgrade": (NEW, shop(workers=[OLD, MINDED]), ["UpgradeUnfinished"]),
    "a control plane below its spec": (
        NEW,
        shop(cp=[host(OLD, "v1.33.1")], topology=False),
        ["UpgradeUnfinished"],
    ),
    "a topology's worker below its spec": (
        NEW,
        shop(workers=[OLD, host(OLD, "v1.33.1")]),
        ["UpgradeUnfinished"],
    ),
    "the same with no topology": (NEW, shop(workers=[OLD, host(OLD, "v1.33.1")], topology=False), []),
    "unknown health": (NEW, edit(shop(), "shop", condition("Available", "Unknown")), ["Unhealthy"]),
    "a stale source": (NEW, shop(), ["SourceStale"]),
    "a broken class": (NEW, [*shop(), cluster_class(condition("VariablesReady", "False"))], ["ClassBroken"]),
    "a class with outdated refs": (
        NEW,
        [*shop(), cluster_class(condition("RefVersionsUpToDate", "False"))],
        [],
    ),
    "a cluster not yet up": (
        NEW,
        edit(shop(cp=[joining(OLD)], workers=()), "shop", status=UNBORN, metadata=JUST_MADE),
        ["Provisioning"],
    ),
    "a silent kubelet": (NEW, shop(workers=[OLD, host(OLD, None)]), ["Unconfirmed"]),
    "a distribution's next minor": ("4.18", managed("4.17.1", "4.17.1"), []),
    "a distribution's jump": ("4.19", managed("4.17.1", "4.17.1"), ["JumpTooLarge"]),
}


@pytest.mark.parametrize("case", CASES)
def test_what_stands_between_a_cluster_and_its_next_version(case):
    goal, objects, expected = CASES[case]
    report = judged(objects)
    gate_facts = gate_facts_of(report, open_upgrade=report.upgrade.state in WORKING_STATES)
    assert [
        found.reason
        for found in blockers(gate_facts, report.upgrade.state, parse_version(goal), stale="stale" in case)
    ] == expected


def test_every_blocker_has_a_case():
    assert {reason for *_, expected in CASES.values() for reason in expected} == set(BlockerReason)
