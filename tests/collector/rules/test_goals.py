"""Goals: how they are read, and how a cluster is judged against them."""

import msgspec
import pytest
from msgspec.structs import replace

from collector.reports import Health, RolloutState, UpgradeState
from collector.rules.goals.goal import Goal, GoalError, parse_goal
from collector.rules.goals.judge import Subject, judge
from collector.rules.goals.machines import MachineFacts, MachineInTheWay, machines_in_the_way
from collector.rules.goals.runtimes import meets_floors
from collector.rules.goals.soak import Hitch, condition_of, with_health
from collector.rules.goals.unconfirmed import assumed_parts
from collector.rules.goals.verdict import GateFacts, gate_facts_of
from tests.collector.rules.test_confirmation import pool
from tests.collector.rules.test_hidden_workers import fargate, gke, rosa
from tests.support.builders import NEW, condition, edit, host, joining, managed, obj, shop, stamp
from tests.support.verdicts import judged

FIXED = "containerd://2.1.5"


def goal(**texts):
    return parse_goal({key: [text] if isinstance(text, str) else text for key, text in texts.items()})


def ruling(objects, rollout=None, **texts):
    report = judged(objects, 1)
    return judge(
        goal(**texts), Subject(gate_facts_of(report, open_upgrade=False), report.upgrade.state, rollout)
    )


def on(runtime, **options):
    return host(NEW, status={"nodeInfo": {"containerRuntimeVersion": runtime}}, **options)


def test_a_goal_has_one_spelling_and_survives_its_query_and_json():
    full = goal(
        version=["1.36.5, v1.35.8 rke2r1", "v1.36.5"],
        toClass="platform/gold",
        runtime="containerd://v2.1.5 containerd://1.7.29-k3s1",
        osImage="Ubuntu 24.04",
        createdAfter="2026-12-01T11:00:00.5+01:00",
        acceptUnconfirmed="true",
    )
    assert full.flags == [
        *("v1.35.8+rke2r1", "v1.36.5", "--to-class=platform/gold", "--runtime=containerd://1.7.29-k3s1"),
        *(f"--runtime={FIXED}", "--os-image=Ubuntu 24.04", "--created-after=2026-12-01T10:00:00.500000Z"),
        "--accept-unconfirmed",
    ]
    assert {parse_goal(full.query), msgspec.json.decode(msgspec.json.encode(full), type=Goal)} == {full}


@pytest.mark.parametrize(
    ("key", "text"),
    [
        *(("version", "v1.35.8 v136"), ("version", "v1.35.8 136"), ("version", " "), ("osImage", "")),
        *(
            ("runtime", "2.1.4"),
            ("runtime", f"{FIXED} 1.7.29"),
            ("toClass", "a/b/c"),
            ("toClass", ["a", "b"]),
        ),
        ("createdAfter", "yesterday"),
        ("acceptUnconfirmed", "perhaps"),
    ],
)
def test_a_bad_goal_names_its_key(key, text):
    with pytest.raises(GoalError) as error:
        goal(**{"osImage": "Ubuntu", key: text})
    assert error.value.key == key


@pytest.mark.parametrize(
    ("plane", "worker", "verdict", "floor"),
    [
        ("v1.34.9", "v1.34.9", "NotDone", "v1.35.8"),
        ("v1.35.8", "v1.35.8", "Done", None),
        ("v1.36.4", "v1.36.4", "NotDone", "v1.36.5"),
        ("v1.37.0", "v1.37.0", "Done", None),
        ("v1.36.5", "v1.35.8", "Done", None),
        ("v1.36.4", "v1.35.8", "NotDone", "v1.36.5"),
    ],
)
def test_each_minor_has_its_floor(plane, worker, verdict, floor):
    found = ruling(shop(plane, [plane], [worker] * 2, topology=False), version="v1.35.8 v1.36.5")
    assert (found.verdict, found.next_version and found.next_version.release) == (verdict, floor)


@pytest.mark.parametrize(
    ("runtime", "meets"),
    [
        *(
            ("1.6.40", False),
            ("1.7.28", False),
            ("1.7.29-k3s1", True),
            ("2.0.9", False),
            ("2.1.5-k3s1", True),
        ),
        *(("2.1.5-rc.1", False), ("2.1.10", True), ("2.2.0", True), ("2.1", None), ("Unknown", None)),
    ],
)
def test_runtime_floors_go_by_series(runtime, meets):
    floors = goal(runtime=f"containerd://1.7.29 {FIXED}").runtime_floors
    assert meets_floors(f"containerd://{runtime}", floors) is meets


def test_a_floor_with_a_build_compares_only_that_vendors():
    floors = goal(runtime=f"{FIXED}-k3s2").runtime_floors
    found = [meets_floors(FIXED + build, floors) for build in ("-k3s1", "-k3s10", "+bottlerocket", "")]
    assert found == [False, True, None, None]


@pytest.mark.parametrize(
    ("worker", "verdict"),
    [
        (on(FIXED), "Done"),
        (on("containerd://2.1.4", deleted=0), "NotDone"),
        (on("cri-o://1.34.0"), "Unknown"),
        (host(NEW), "Unknown"),
        (joining(NEW, created=0), "Done"),
        (joining(NEW, created=-1000), "Unknown"),
    ],
)
def test_every_machine_in_service_must_report_the_runtime(worker, verdict):
    assert ruling(shop(NEW, [on(FIXED)], [on(FIXED), worker]), runtime=FIXED).verdict == verdict


def test_a_starting_machine_counts_in_an_upgrade():
    report = judged(shop(NEW, [on(FIXED)], [on(FIXED), joining(NEW, created=0)]), 1)
    subject = Subject(gate_facts_of(report, open_upgrade=True), UpgradeState.UPGRADING)
    assert judge(goal(runtime=FIXED), subject)[:3] == ("Unknown", "A Machine reports no runtime", "Moving")


def test_workers_without_machines_and_old_snapshots_are_unknown():
    objects = shop(NEW, [on(FIXED)], [on(FIXED)] * 2) + pool(NEW, NEW)
    assert "no Machines" in ruling(objects, runtime=FIXED, acceptUnconfirmed="true").reason
    assert judge(goal(osImage="x"), Subject(GateFacts(), UpgradeState.UP_TO_DATE)).verdict == "Unknown"


@pytest.mark.parametrize(
    ("used", "facts", "rollout", "expected"),
    [
        ("platform/gold", {}, None, ("Done", "Done")),
        ("platform/rose-gold", {}, None, ("NotDone", "NotAsked")),
        ("platform/gold", {"class_applied": None}, None, ("Unknown", "Unknown")),
        ("platform/gold", {"class_applied": False}, None, ("NotDone", "Pending")),
        ("platform/gold", {"class_applied": False, "paused": True}, None, ("NotDone", "Held")),
        ("platform/gold", {"open_rollout": True}, RolloutState.STALLED, ("NotDone", "Stalled")),
        ("platform/gold", {"machines": MachineFacts(unread=True)}, None, ("Unknown", "Unknown")),
        ("platform/gold", {"open_upgrade": True}, None, ("NotDone", "Moving")),
    ],
)
def test_a_class_must_be_applied_and_rolled_out(used, facts, rollout, expected):
    known = replace(GateFacts(class_applied=True, machines=MachineFacts()), **facts)
    found = judge(goal(toClass="gold"), Subject(known, UpgradeState.UP_TO_DATE, rollout, used))
    assert (found.verdict, found.position) == expected


@pytest.mark.parametrize(
    ("objects", "version", "verdict"),
    [
        (gke("v1.35.0", "v1.35.0"), "v1.35", "Done"),
        (fargate("v1.35.0", "1.35"), "v1.35", "Done"),
        (rosa("4.20.1", "4.20.1"), "4.20.1", "Done"),
        (managed("v1.35.2", "1.35"), "v1.35.2", "Done"),
        (managed("v1.35.1", "1.35"), "v1.35.2", "NotDone"),
        (managed("v1.35.2", None), "v1.35", "Unknown"),
        (managed("v1.35", "1.35") + pool("v1.35"), "v1.35", "Done"),
        (shop(NEW, [NEW], [NEW, host(NEW, None)]), NEW, "Unknown"),
    ],
)
def test_only_what_can_never_be_reported_is_accepted(objects, version, verdict):
    assert ruling(objects, version=version).verdict == "Unknown"
    assert ruling(objects, version=version, acceptUnconfirmed="true").verdict == verdict


def test_a_silent_pool_is_only_late_while_new_or_on_a_newer_cluster_api():
    def accepted(objects):
        return "MachinePool" in [part.kind for part in assumed_parts(judged(objects, 1))]

    def core(version):
        inventory = {"api_version": "clusterctl.cluster.x-k8s.io/v1alpha3", "cluster": None}
        return obj("Provider", "cluster-api", **inventory) | {"type": "CoreProvider", "version": version}

    plane, (silent,) = managed("v1.35", "1.35"), pool("v1.35")
    new = edit([silent], silent["metadata"]["name"], metadata={"creationTimestamp": stamp(0)})
    assert accepted([*plane, silent, core("v1.13.2")])
    assert not accepted([*plane, silent, core("v1.14.0")])
    assert not accepted(plane + new)


REPORTING = MachineFacts(runtimes=(FIXED,), os_images=("Ubuntu 24.04",))
ON_MACHINES = goal(runtime=FIXED, osImage="Ubuntu", createdAfter=stamp(0))


@pytest.mark.parametrize(
    ("machines", "reason"),
    [
        ({"unread": True}, "Part of it could not be read"),
        ({"runtimes": (), "os_images": ()}, "It has no Machine in service"),
        ({"os_images": ("", "Ubuntu 24.04")}, "A Machine reports no OS image"),
        ({"undated": True}, "A Machine has no time of creation"),
    ],
)
def test_a_goal_on_machines_is_not_met_while_something_is_unknown(machines, reason):
    def judged_with(known):
        return judge(ON_MACHINES, Subject(GateFacts(machines=known), UpgradeState.UP_TO_DATE))

    assert judged_with(REPORTING).verdict == "Done"
    assert judged_with(replace(REPORTING, **machines))[:2] == ("Unknown", reason)


@pytest.mark.parametrize("wanted", [ON_MACHINES, goal(toClass="gold")])
@pytest.mark.parametrize(
    ("state", "hitch"), [(UpgradeState.PROVISIONING, Hitch.CREATING), (UpgradeState.DELETING, Hitch.DELETING)]
)
def test_a_cluster_that_comes_or_goes_is_skipped_and_serves_no_soak(wanted, state, hitch):
    subject = Subject(GateFacts(class_applied=True, machines=REPORTING), state, None, "platform/gold")
    assert (judge(wanted, subject).verdict, condition_of(wanted, subject)) == ("Skipped", (False, hitch))


@pytest.mark.parametrize(
    ("facts", "rollout", "expected"),
    [
        ({}, None, ("Done", "Done", None)),
        ({"health": Health.UNKNOWN}, None, ("Unknown", "Unknown", Hitch.HEALTH_UNKNOWN)),
        ({"open_rollout": True}, None, ("NotDone", "Moving", Hitch.ROLLOUT)),
        ({"open_rollout": True}, RolloutState.STALLED, ("NotDone", "Stalled", Hitch.ROLLOUT)),
    ],
)
def test_to_be_healthy_on_a_goal_takes_known_health_and_no_rollout(facts, rollout, expected):
    known = replace(GateFacts(health=Health.HEALTHY, machines=REPORTING), **facts)
    subject = Subject(known, UpgradeState.UP_TO_DATE, rollout)
    found = with_health(judge(ON_MACHINES, subject), subject)
    assert (found.verdict, found.position, condition_of(ON_MACHINES, subject).hitch) == expected


def test_outdated_machines_are_in_the_way_of_a_class():
    outdated = host(
        NEW, conditions=[condition("UpToDate", "False", message="* AWSMachine is not up-to-date")]
    )
    machines = judged(shop(NEW, [NEW], [NEW, outdated])).machines
    assert machines_in_the_way(goal(toClass="gold"), machines) == [
        MachineInTheWay("shop-md-1", "toClass", "outdated")
    ]
