"""The judgement behind the gate and the wave."""

import random
from collections import Counter

import pytest

from collector.objects.version import parse_version
from collector.rules.cluster.state import WORKING_STATES
from collector.rules.goals.verdict import gate_facts_of, position, verdict_on
from tests.support.builders import (
    NEW,
    NEWER,
    OLD,
    edit,
    group,
    host,
    joining,
    machine,
    managed,
    merged,
    shop,
    stamp,
)
from tests.support.random_clusters import LADDER, random_cluster
from tests.support.verdicts import fleet, judged

RKE1, RKE2 = f"{NEW}+rke2r1", f"{NEW}+rke2r2"
THERE = shop(NEW, [NEW], [NEW, NEW])


def facts(report, goal):
    gate_facts = gate_facts_of(report, open_upgrade=report.upgrade.state in WORKING_STATES)
    return gate_facts, report.upgrade.state, parse_version(goal)


def unborn(version):
    status = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}
    return edit(shop(version, [joining(version)], ()), "shop", status=status)


def distribution(*workers):
    return [*managed("4.17.1", "4.17.1"), *workers]


SILENT_ON_ITS_RELEASE = edit(
    group("p", None, [], kind="MachinePool", replicas=2), "p", status={"versions": [{"version": OLD}]}
)
STALE_IMAGE = distribution(*group("md", NEW, [host(NEW, OLD)]))
CASES = {
    "everything there": (NEW, THERE, "Done", "Done"),
    "any patch": ("v1.34", THERE, "Done", "Done"),
    "newer than asked": (OLD, THERE, "Done", "Done"),
    "a later patch": ("v1.34.2", THERE, "NotDone", "NotAsked"),
    "an autoscaler's Machine": (NEW, shop(NEW, [NEW], [NEW, NEW, joining(NEW)]), "Done", "Done"),
    "a kubelet's suffix": (NEW, shop(NEW, [NEW], [host(NEW, f"{NEW}-eks-1a2b3c4")]), "Done", "Done"),
    "a release candidate": ("v1.34.0", shop("v1.34.0-rc.1", ["v1.34.0-rc.1"], ()), "NotDone", "NotAsked"),
    "the build asked for": (RKE2, shop(RKE2, [RKE2], [RKE2]), "Done", "Done"),
    "another build": (RKE2, shop(RKE1, [RKE1], [RKE1]), "NotDone", "NotAsked"),
    "only asked": (NEW, shop(NEW), "NotDone", "Pending"),
    "under way": (NEW, managed(NEW, OLD), "NotDone", "Moving"),
    "held": (NEW, shop(NEW, [NEW], topology=False), "NotDone", "Held"),
    "stalled": (NEW, shop(NEW, [NEW], [OLD, joining(NEW)]), "NotDone", "Stalled"),
    "there, but on its way further": (NEW, shop(NEWER, [NEW], [NEW]), "NotDone", "Pending"),
    "a stale image": (NEW, shop(NEW, [NEW], [host(NEW, OLD)]), "NotDone", "Drifted"),
    "an old Machine about to join": (NEW, [*THERE, machine("lone", joining(OLD))], "NotDone", "NotAsked"),
    "a silent kubelet": (NEW, shop(NEW, [NEW], [host(NEW, None)]), "Unknown", "Unknown"),
    "a silent pool": (
        NEW,
        [*THERE, *group("p", NEW, [], kind="MachinePool", replicas=2)],
        "Unknown",
        "Unknown",
    ),
    "a provider that gives no patch": (NEW, managed("v1.34", "1.34"), "Unknown", "Unknown"),
    "the same, asked for a minor": ("v1.34", managed("v1.34", "1.34"), "Done", "Done"),
    "a distribution's version": ("4.17", THERE, "Unknown", "Unknown"),
    "a distribution that is there": ("4.17", managed("4.17.1", "4.17.1"), "Done", "Done"),
    "a distribution that is not": ("4.18", managed("4.17.1", "4.17.1"), "NotDone", "NotAsked"),
    "its workers there": (
        "4.17.1",
        distribution(*group("md", "4.17.1", [host("4.17.1", OLD)])),
        "Done",
        "Done",
    ),
    "its workers unconfirmed": ("4.17", distribution(*SILENT_ON_ITS_RELEASE), "Unknown", "Unknown"),
    "its workers off target": ("4.17", STALE_IMAGE, "NotDone", "Drifted"),
    "its workers off a later target": ("4.16", STALE_IMAGE, "Unknown", "Drifted"),
    "being deleted": (
        NEW,
        edit(shop(), "shop", metadata={"deletionTimestamp": stamp(0)}),
        "Skipped",
        "Skipped",
    ),
    "being created there": (NEW, unborn(NEW), "Skipped", "Skipped"),
    "looking new, with an old Machine": (
        NEW,
        [*unborn(NEW), machine("lone", joining(OLD))],
        "NotDone",
        "NotAsked",
    ),
    "saved with no status": (NEW, [merged(found, {"status": None}) for found in THERE], "Unknown", "Unknown"),
    "being created short of it": (NEW, unborn(OLD), "NotDone", "NotAsked"),
}


@pytest.mark.parametrize("case", CASES)
def test_done_needs_proof(case):
    goal, objects, verdict, place = CASES[case]
    known = facts(judged(objects), goal)
    assert (verdict_on(*known).verdict, position(*known)) == (verdict, place)


def rung(kubelet):
    return next((index for index, text in enumerate(LADDER) if (kubelet or "").startswith(text)), -1)


@pytest.mark.parametrize("seed", range(4))
def test_the_gate_never_says_done_with_a_machine_short_of_the_version(seed):
    chance, verdicts = random.Random(seed), Counter()
    for _ in range(250):
        objects = random_cluster(chance)
        kinds = ["Machine", "MachineDeployment", "MachinePool", "KubeadmControlPlane"]
        refused = [chance.choice(kinds)] if chance.random() < 0.1 else []
        report = judged(objects, refused=refused)
        machines = [found["status"] for found in objects if found["kind"] == "Machine"]
        kubelets = [
            status.get("nodeInfo", {}).get("kubeletVersion") for status in machines if "nodeRef" in status
        ]
        for index, goal in enumerate(LADDER):
            verdict = verdict_on(*facts(report, goal)).verdict
            verdicts[verdict] += 1
            if verdict == "Done":
                assert kubelets
                assert not refused
                assert min(map(rung, kubelets)) >= index, (goal, objects)
        if report.upgrade.state == "UpToDate":
            assert not any(part.progress.off_target or part.progress.unknown for part in report.parts)
    assert min(verdicts[verdict] for verdict in ("Done", "NotDone", "Unknown")) > 30


@pytest.mark.parametrize("seed", range(2))
def test_the_order_of_objects_changes_no_report(seed):
    chance = random.Random(seed)
    for _ in range(100):
        objects = random_cluster(chance)
        assert fleet(chance.sample(objects, len(objects))) == fleet(objects)
