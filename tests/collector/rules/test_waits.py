import pytest

from collector.reports import WaitReason
from collector.rules.cluster.waits import MAX_WAITS
from tests.support.builders import (
    CAPI,
    NEW,
    OLD,
    at,
    condition,
    edit,
    entries,
    group,
    host,
    joining,
    leaving,
    managed,
    shop,
)
from tests.support.verdicts import judged, reasons

BUDGET = (
    "Drain not completed yet (started at 2026-01-10T00:00:00Z):\n* Pod shop/ledger-0: cannot evict pod as it "
    "would violate the pod's disruption budget. The disruption budget ledger needs 3 healthy pods"
)
TERMINATING = (
    "Drain not completed yet:\n* Pod a/b: deletionTimestamp set, but still not removed from the Node"
)
PRE_TERMINATE = f"pre-terminate.delete.hook.machine.{CAPI}"
PREFLIGHT = '* the control plane is upgrading ("ControlPlaneIsStable" preflight check failed)'
WORKERS_DUE = shop(NEW, [NEW])
ROLLING = shop(NEW, [NEW], [OLD, NEW])


def rolling(*workers):
    return shop(NEW, [NEW], [*workers, host(NEW, created=0)])


def old_style(type_, reason, severity="Info"):
    return host(OLD, deleted=0, conditions=[condition(type_, "False", reason, severity=severity)])


def terminating(*hooks):
    message = f"Waiting for pre-terminate hooks to succeed (hooks: {','.join(hooks)})"
    return shop(NEW, [leaving(OLD, "WaitingForPreTerminateHook", message), NEW])


def reconciled(reason, message):
    return edit(shop(NEW), "shop", condition("TopologyReconciled", "False", reason, message, 0))


def annotated(objects, name, key):
    return edit(objects, name, metadata={"annotations": {key: ""}})


HOLDS = [
    ("Paused", "shop", edit(ROLLING, "shop", spec={"paused": True})),
    ("Paused", "shop-md", edit(ROLLING, "shop-md", spec={"paused": True})),
    ("Paused", "shop-cp", annotated(shop(NEW), "shop-cp", f"{CAPI}/paused")),
    ("Deferred", "shop-md", edit(WORKERS_DUE, "shop", spec=entries("md", annotated={"md": "defer-upgrade"}))),
    ("UpgradeHook", "shop", annotated(shop(NEW), "shop", f"before-upgrade.hook.cluster.{CAPI}/freeze")),
    (
        "UpgradeHook",
        "shop",
        reconciled("LifecycleHookBlocking", 'hook "BeforeClusterUpgrade" is blocking: no'),
    ),
    ("UpgradeHook", "shop", reconciled("ClusterUpgrading", "* Following hooks are blocking upgrade: X: no")),
    ("OnDelete", "shop-md", edit(ROLLING, "shop-md", spec={"rollout": {"strategy": {"type": "OnDelete"}}})),
    ("WorkersNotAsked", "shop-md", shop(NEW, [NEW], topology=False)),
]
DELAYS = [
    ("TopologyError", "shop", reconciled("ReconcileFailed", "a patch failed")),
    ("MachineFailed", "shop-md-1", rolling(OLD, joining(NEW, status={"failureMessage": "no capacity"}))),
    ("DrainBlocked", "shop-md-0", rolling(leaving(OLD, "DrainingNode", BUDGET))),
    ("DrainBlocked", "shop-md-0", rolling(old_style("DrainingSucceeded", "DrainingFailed", "Warning"))),
    ("Draining", "shop-md-0", rolling(leaving(OLD, "DrainingNode", TERMINATING))),
    ("Draining", "shop-md-0", rolling(old_style("DrainingSucceeded", "Draining"))),
    ("MachineHook", "shop-md-0", rolling(leaving(OLD, "WaitingForPreDrainHook"))),
    ("MachineHook", "shop-cp-0", shop(NEW, [leaving(OLD, "WaitingForPreDrainHook"), NEW])),
    ("MachineHook", "shop-cp-0", terminating(f"{PRE_TERMINATE}/backup", f"{PRE_TERMINATE}/kcp-cleanup")),
    ("MachineDeleting", "shop-cp-0", terminating(f"{PRE_TERMINATE}/kcp-cleanup")),
    (
        "MachineDeleting",
        "shop-cp-0",
        shop(NEW, [old_style("PreTerminateDeleteHookSucceeded", "Waiting"), NEW]),
    ),
    ("MachineDeleting", "shop-md-0", rolling(leaving(OLD, "WaitingForInfrastructureDeletion"))),
    ("VolumeDetach", "shop-md-0", rolling(leaving(OLD, "WaitingForVolumeDetach"))),
    ("VolumeDetach", "shop-md-0", rolling(old_style("VolumeDetachSucceeded", "WaitingForVolumeDetach"))),
    ("NodeNotJoined", "shop-md-1", rolling(OLD, joining(NEW))),
    ("NodeDegraded", "shop-md-1", rolling(OLD, host(NEW, conditions=[condition("NodeHealthy", "False")]))),
    (
        "PreflightFailed",
        "shop-md-set",
        edit(rolling(OLD), "shop-md-set", condition("ScalingUp", message=PREFLIGHT)),
    ),
    (
        "ControlPlaneUnhealthy",
        "shop-cp",
        edit(shop(NEW), "shop-cp", condition("EtcdClusterHealthy", "False")),
    ),
    ("InPlaceUpdate", "shop-cp-0", shop(NEW, [host(NEW, OLD, conditions=[condition("Updating")])])),
    ("ProviderUpdate", "shop-cp", managed(NEW, OLD)),
    ("ControllerPending", "shop-cp", shop(NEW)),
    ("ControllerError", "shop-md", edit(ROLLING, "shop-md", condition("Quota", "False", "CheckFailed"))),
    ("EtcdNotReady", "shop", edit(shop(NEW), "shop", condition("ManagedEtcdReady", "False"))),
]


@pytest.mark.parametrize(("reason", "name", "objects"), HOLDS)
def test_a_wait_for_a_person_holds_the_upgrade(reason, name, objects):
    upgrade = judged(objects).upgrade
    assert (upgrade.state, upgrade.waiting_on[0].reason, upgrade.waiting_on[0].object.name) == (
        "Held",
        reason,
        name,
    )
    assert upgrade.stalls_at is None


@pytest.mark.parametrize(("reason", "name", "objects"), DELAYS)
def test_any_other_wait_is_named_and_runs_toward_a_stall(reason, name, objects):
    upgrade = judged(objects).upgrade
    assert [(wait.reason, wait.object.name) for wait in upgrade.waiting_on] == [(reason, name)]
    assert upgrade.stalls_at is not None


def test_every_reason_has_a_case():
    elsewhere = {"OperatorsUpdating", "LifecycleHook", "InfrastructureNotReady"}
    assert set(WaitReason) - {reason for reason, *_ in HOLDS + DELAYS} == elsewhere


def test_a_wait_gives_the_controllers_words_since_when_and_the_line_to_look_further():
    objects = rolling(leaving(OLD, "DrainingNode", BUDGET, deleted=-3))
    (wait,) = judged(objects, context="prod eu").upgrade.waiting_on
    assert (wait.message, wait.since) == (BUDGET, at(-3))
    assert wait.kubectl == f"kubectl '--context=prod eu' -n team describe machine.{CAPI}/shop-md-0"


@pytest.mark.parametrize(("minute", "reason"), [(4, "Draining"), (5, "DrainBlocked")])
def test_a_drain_that_gives_no_cause_is_blocked_after_five_minutes(minute, reason):
    assert reasons(judged(rolling(old_style("DrainingSucceeded", "Draining")), minute)) == [reason]


def two_groups(first, annotations):
    objects = [*shop(NEW, [NEW], first), *group("shop-next", OLD, [OLD], entry="next")]
    objects = edit(objects, "shop-md", condition("RollingOut", minute=0))
    return judged(edit(objects, "shop", spec=entries("md", "next", annotated=annotations)))


def test_holding_the_sequence_defers_every_later_group_and_deferring_only_one():
    assert reasons(two_groups([OLD, OLD], {"md": "hold-upgrade-sequence"})) == ["Deferred", "Deferred"]
    assert two_groups([OLD, OLD], {"md": "defer-upgrade"}).upgrade.state == "Upgrading"


def test_a_hold_comes_last_while_another_group_moves():
    cluster = two_groups([OLD, OLD, joining(NEW, created=0)], {"next": "defer-upgrade"})
    assert (cluster.upgrade.state, reasons(cluster)) == ("Upgrading", ["NodeNotJoined", "Deferred"])


def test_a_hook_annotation_added_in_mid_upgrade_holds_nothing():
    objects = annotated(shop(NEW, [OLD, joining(NEW)]), "shop", f"before-upgrade.hook.cluster.{CAPI}/freeze")
    assert reasons(judged(objects)) == ["NodeNotJoined"]


def test_etcd_is_a_cause_during_a_handover_only_if_a_member_that_stays_is_ill():
    objects = edit(shop(NEW, [OLD, joining(NEW)]), "shop-cp", condition("EtcdClusterHealthy", "False"))
    assert reasons(judged(objects)) == ["NodeNotJoined"]
    ill = edit(objects, "shop-cp-0", condition("EtcdMemberHealthy", "False", "NotHealthy"))
    assert reasons(judged(ill)) == ["ControlPlaneUnhealthy", "NodeNotJoined"]


def test_the_telling_wait_survives_among_many_small_ones():
    found = reasons(judged(rolling(*[joining(NEW)] * 50, leaving(OLD, "DrainingNode", BUDGET))))
    assert (found[0], len(found)) == ("DrainBlocked", MAX_WAITS)
