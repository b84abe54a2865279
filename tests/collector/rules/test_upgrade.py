"""States and steps, as one reading tells them."""

from datetime import timedelta

import pytest

from tests.support.builders import (
    CAPI,
    NEW,
    NEWER,
    OLD,
    cluster_class,
    condition,
    edit,
    entries,
    group,
    host,
    joining,
    leaving,
    machine,
    managed,
    obj,
    rollout,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import judged, reasons, steps

K3S1, K3S2 = f"{OLD}+k3s1", f"{OLD}+k3s2"
UNBORN = {"initialization": {"controlPlaneInitialized": False}, "conditions": []}


def in_place(kubelet):
    return host(NEW, kubelet, conditions=[condition("Updating", minute=0)])


def lost_set():
    """A deployment whose selector has changed, with a MachineSet that it no longer scales down."""
    objects = edit(shop(NEW, [NEW], [NEW, NEW]), "shop-md", spec={"selector": {"matchLabels": {"pool": "b"}}})
    return [
        *edit(objects, "shop-md-set", metadata={"labels": {"pool": "b"}}),
        obj("MachineSet", "lost", owner=("MachineDeployment", "shop-md")),
        machine("lost-0", OLD, owner=("MachineSet", "lost"), labels={f"{CAPI}/deployment-name": "shop-md"}),
    ]


STATES = {
    "everything confirmed": ("UpToDate", shop()),
    "a scale-up": ("UpToDate", shop(workers=[OLD, OLD, joining(OLD)], sizes=(1, 3))),
    "a rollout with no version change": ("UpToDate", shop(cp=[leaving(OLD), OLD, joining(OLD)])),
    "a vendor suffix on the kubelet": ("UpToDate", shop(workers=[host(OLD, f"{OLD}-eks-1a2b3c4"), OLD])),
    "an old template with no replicas": ("UpToDate", shop(NEW, [NEW], [], workers_spec=OLD, sizes=(1, 0))),
    "a managed control plane at its minor": ("UpToDate", managed("v1.33", "1.33")),
    "a managed control plane above its target": ("UpToDate", managed(OLD, NEW)),
    "a cluster in deletion": ("Deleting", edit(shop(NEW), "shop", metadata={"deletionTimestamp": stamp(0)})),
    "a control plane not yet up": (
        "Provisioning",
        edit(shop(cp=[joining(OLD)], workers=()), "shop", status=UNBORN),
    ),
    "a false flag on a running cluster": ("UpToDate", edit(shop(), "shop", status=UNBORN)),
    "a new target": ("Pending", shop(NEW)),
    "a target handed to the control plane": ("Pending", shop(NEW, cp_spec=NEW)),
    "a new build in the topology": ("Pending", shop(K3S2, [K3S1], [K3S1, K3S1])),
    "a first Machine joining": ("Upgrading", shop(NEW, [OLD, joining(NEW, created=0)])),
    "workers still to come": ("Upgrading", shop(NEW, [host(NEW, created=0)])),
    "a last old Machine leaving": ("Upgrading", shop(NEW, [NEW], [leaving(OLD), NEW, NEW])),
    "an update in place": ("Upgrading", shop(NEW, [in_place(OLD)])),
    "a provider at work": ("Upgrading", managed(NEW, OLD)),
    "a pause at rest": ("UpToDate", edit(shop(), "shop", spec={"paused": True})),
    "a pause with work": ("Held", edit(shop(NEW), "shop", spec={"paused": True})),
    "a stale image": ("Drifted", shop(NEW, [NEW], [host(NEW, OLD), NEW])),
    "a stand-alone Machine": ("Drifted", [*shop(NEW, [NEW], [NEW, NEW]), machine("lone", OLD)]),
    "a stand-alone MachineSet": (
        "Drifted",
        [*shop(NEW, [NEW], ()), *group("set", NEW, [OLD], kind="MachineSet")],
    ),
    "a MachineSet outside its selector": ("Drifted", lost_set()),
    "a kubelet that reports nothing": ("Unknown", shop(workers=[host(OLD, None), OLD])),
    "a provider that reports nothing": ("Unknown", managed(OLD, None)),
    "a malformed Machine": ("Unknown", edit(shop(), "shop-md-0", spec={"version": ["v1"]})),
}


@pytest.mark.parametrize("case", STATES)
def test_the_state_is_the_first_that_applies(case):
    state, objects = STATES[case]
    upgrade = judged(objects).upgrade
    assert upgrade.state == state
    assert (upgrade.percent is not None) == (state in ("Pending", "Upgrading", "Held"))


def test_percent_counts_machine_steps_and_stays_under_a_hundred():
    assert [judged(stage).upgrade.percent for stage in rollout()] == [None, 0, 0, 33, 33, 33, 66, 66, None]
    assert judged(shop(NEW, [NEW], [OLD, NEW, NEW])).upgrade.percent == 99


def test_no_step_runs_while_the_upgrade_is_pending():
    assert {state for *_, state in steps(judged(shop(NEW, cp_spec=NEW)))} == {"Waiting"}


def test_the_group_that_moves_is_told_from_those_queued_behind_it():
    objects = [*shop(NEW, [NEW], [OLD, OLD, joining(NEW)]), *group("shop-next", OLD, [OLD], entry="next")]
    cluster = judged(edit(objects, "shop", spec=entries("md", "next")))
    assert [part.activity for part in cluster.parts] == ["Idle", "Moving", "Queued"]
    assert steps(cluster) == [("ControlPlane", NEW, "Done"), ("Workers", NEW, "Running")]


def test_a_chain_takes_the_classs_last_patch_of_each_minor():
    offered = cluster_class(spec={"kubernetesVersions": [OLD, "v1.34.0", NEW, NEWER]})
    assert steps(judged([*shop(NEWER, [OLD, joining(NEW)]), offered])) == [
        ("ControlPlane", NEW, "Running"),
        ("ControlPlane", NEWER, "Waiting"),
        ("Workers", NEWER, "Waiting"),
    ]


def test_a_published_plan_outweighs_the_class():
    plan = {"upgradePlan": [{"version": "v1.34.0"}, {"version": NEWER}]}
    objects = edit(shop(NEWER), "shop", status={"controlPlane": plan, "workers": plan})
    offered = cluster_class(spec={"kubernetesVersions": [OLD, NEW, NEWER]})
    assert [step[:2] for step in steps(judged([*objects, offered]))] == [
        ("ControlPlane", "v1.34.0"),
        ("Workers", "v1.34.0"),
        ("ControlPlane", NEWER),
        ("Workers", NEWER),
    ]


def test_a_mistyped_target_makes_up_only_so_many_steps():
    assert len(judged(shop("v1.999999.0")).upgrade.steps) < 50


def joined_at(minute):
    return shop(NEW, [host(NEW, created=minute)], [OLD, OLD, joining(NEW, created=minute)])


@pytest.mark.parametrize(("minute", "state"), [(29, "Upgrading"), (30, "Stalled")])
def test_a_first_reading_judges_a_stall_by_the_objects_own_timestamps(minute, state):
    assert judged(joined_at(0), minute).upgrade.state == state


def test_the_stall_time_is_the_sources_own():
    assert judged(joined_at(0), 100, stall_after=timedelta(hours=2)).upgrade.state == "Upgrading"


def test_on_a_first_reading_a_fresh_machine_that_has_not_joined_is_no_progress():
    objects = edit(shop(NEW, [OLD, joining(NEW, created=59)]), "shop-cp", condition("RollingOut", minute=0))
    cluster = judged(objects, 60)
    assert (cluster.upgrade.state, reasons(cluster)) == ("Stalled", ["NodeNotJoined"])


def test_a_first_reading_counts_from_the_end_of_a_pause():
    assert (
        judged(edit(joined_at(0), "shop", condition("Paused", "False", minute=590)), 600).upgrade.state
        == "Upgrading"
    )


def test_workers_that_a_topology_will_move_wait_for_no_person_though_the_cluster_is_missing():
    cluster = judged(without(shop(NEW, [host(NEW, created=-1)]), "Cluster"))
    assert (cluster.upgrade.state, reasons(cluster), cluster.incomplete) == (
        "Upgrading",
        ["ControllerPending"],
        True,
    )


def test_a_hold_is_never_a_stall():
    assert judged(edit(joined_at(0), "shop", spec={"paused": True}), 600).upgrade.state == "Held"


@pytest.mark.parametrize(
    "kind", ["Machine", "MachineSet", "MachineDeployment", "Cluster", "KubeadmControlPlane"]
)
def test_a_kind_that_cannot_be_read_leaves_a_cluster_unknown_and_says_so(kind):
    cluster = judged(shop(), refused=[kind])
    assert (cluster.upgrade.state, cluster.incomplete) == ("Unknown", True)
    assert [(entry.kind, entry.unreadable) for entry in cluster.missing] == [(kind, True)]


def test_machines_that_cannot_be_read_are_unknown_not_zero():
    assert judged(shop(), refused=["Machine"]).workers.progress.unknown == 2


def test_unreadable_machine_sets_do_not_turn_machines_left_behind_into_an_upgrade():
    assert judged(lost_set(), refused=["MachineSet"]).upgrade.state == "Unknown"


@pytest.mark.parametrize("kind", ["MachinePool", "KubeadmControlPlane", "ClusterClass"])
@pytest.mark.parametrize("stage", [2, 5])
def test_an_upgrade_in_plain_sight_shows_though_another_kind_cannot_be_read(kind, stage):
    assert (
        judged(rollout()[stage], refused=[kind], stall_after=timedelta(days=1)).upgrade.state == "Upgrading"
    )
