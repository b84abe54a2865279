"""What opens a rollout, what holds it, and how its record ends."""

import pytest

from collector.objects.version import parse_version
from collector.rules.cluster import outdated as why
from collector.rules.goals.readiness import blockers, cautions
from collector.rules.goals.verdict import gate_facts_of
from tests.collector.rules import test_openshift as openshift
from tests.support.builders import (
    NEW,
    OLD,
    at,
    condition,
    edit,
    host,
    joining,
    machine,
    obj,
    resource,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import Store, judged

pytestmark = pytest.mark.django_db

CURRENT = host(OLD, conditions=[condition("UpToDate")])
UPDATING = condition("Updating", minute=0)


def old(message="* AWSMachine is not up-to-date", kubelet=OLD, **options):
    return host(
        OLD, kubelet, conditions=[condition("UpToDate", "False", message=message, minute=0)], **options
    )


def new(minute=1, **options):
    return host(OLD, created=minute, conditions=[condition("UpToDate", minute=minute)], **options)


def workers(*hosts, size=2, target=OLD):
    """Each Machine is named by its place, and None is a Machine that is gone."""
    objects = shop(target, [CURRENT], [each or CURRENT for each in hosts], sizes=(1, size))
    return without(objects, *(f"shop-md-{index}" for index, each in enumerate(hosts) if each is None))


RESTING, ASKED = workers(CURRENT, CURRENT), workers(old(), old())
HALF_WAY, DONE = workers(None, old(), new()), workers(None, None, new(), new(2))


def play(*stages, every=1):
    store = Store()
    store.play(stages, start=-every, every=every)
    return store


def outcomes(store):
    return [(record.outcome, record.machines) for record in store.rollouts]


def flags(report):
    return [found.outdated for found in report.machines]


def cause(report):
    return report.rollout.state, report.rollout.waiting_on[0].reason


def template(name):
    return {"template": {"spec": {"version": OLD, "infrastructureRef": {"name": name}}}}


def revision(number):
    return {"annotations": {"machinedeployment.clusters.x-k8s.io/revision": str(number)}}


@pytest.mark.parametrize(
    ("message", "reasons"),
    [
        ("* AWSMachine is not up-to-date\n* KubeadmConfig is not up-to-date", (why.TEMPLATE, why.BOOTSTRAP)),
        ("* MachineDeployment spec.rolloutAfter expired", (why.ROLLOUT_AFTER,)),
        ("* Certificates will expire soon", (why.CERTIFICATES,)),
        ("* Something new", ("Something new",)),
        (None, (why.UNEXPLAINED,)),
        (f"* Node.status.nodeInfo.kubeletVersion {OLD}+k0s, {OLD} required", None),
        (f"* Version {OLD}, {NEW} required\n* KubeadmConfig is not up-to-date", None),
    ],
)
def test_the_message_of_up_to_date_gives_the_reasons(message, reasons):
    rollout = judged(workers(old(message), CURRENT)).rollout
    assert (rollout and rollout.reasons) == reasons


def test_a_kubelet_with_a_vendor_suffix_is_no_rollout_however_the_controller_words_it():
    minded = host(OLD, f"{OLD}+k0s", conditions=[condition("UpToDate", "False", "Updating", "It differs")])
    report = judged(workers(minded, minded))
    assert (report.rollout, flags(report)) == (None, [False] * 3)


def test_outdated_is_null_where_nothing_tells_and_true_for_an_upgrades_machines():
    assert flags(judged(shop())) == [None] * 3
    assert flags(judged(workers(old(), CURRENT))) == [False, True, False]
    upgrading = judged(workers(old(), CURRENT, target=NEW))
    assert (flags(upgrading), upgrading.rollout) == ([True] * 3, None)


def test_a_stale_condition_opens_no_rollout():
    stale = edit(
        workers(old(), CURRENT), "shop-md-0", metadata={"generation": 2}, status={"observedGeneration": 1}
    )
    assert (judged(stale).rollout, flags(judged(stale))[1]) == (None, None)


def test_machine_sets_tell_by_their_template_or_revision():
    same = edit(edit(shop(), "shop-md-set", spec=template("a")), "shop-md", spec=template("a"))
    assert flags(judged(same)) == [None, False, False]
    assert judged(edit(same, "shop-md", spec=template("b"))).rollout.reasons == (why.TEMPLATE,)
    revised = edit(edit(same, "shop-md-set", metadata=revision(1)), "shop-md", metadata=revision(2))
    assert judged(revised).rollout.outdated == 2


def test_a_control_planes_own_condition_marks_its_oldest_machines():
    rolling = condition(
        "MachinesSpecUpToDate", "False", message="Rolling 1 replicas with outdated spec", minute=0
    )
    objects = edit(shop(cp=[OLD, host(OLD, created=1)], workers=()), "shop-cp", rolling)
    assert flags(judged(objects, 2)) == [True, None]
    assert judged(without(objects, "shop-cp-0"), 2).rollout is None


AFTER = {"rollout": {"after": stamp(10)}}


@pytest.mark.parametrize(
    ("name", "spec", "count"),
    [
        ("shop-cp", AFTER, 1),
        ("shop-md", {"rolloutAfter": stamp(10)}, 2),
        ("shop", {"topology": {"controlPlane": AFTER}}, 1),
        ("shop", {"topology": {"workers": {"machineDeployments": [{"name": "md", **AFTER}]}}}, 2),
    ],
)
def test_rollout_after_is_pending_from_the_first_reading_after_it(name, spec, count):
    store = play(edit(RESTING, name, spec=spec))
    assert store.again(9).rollout is None
    report = store.again(11)
    assert (*cause(report), report.rollout.outdated) == ("Pending", "ControllerPending", count)
    assert "has not acted" in report.rollout.waiting_on[0].message


def test_certificates_fall_due_by_the_control_planes_setting():
    objects = edit(RESTING, "shop-cp", spec={"rollout": {"before": {"certificatesExpiryDays": 7}}})
    objects = edit(objects, "shop-cp-0", status={"certificatesExpiryDate": stamp(7 * 24 * 60 + 10)})
    assert (judged(objects, 9).rollout, judged(objects, 11).rollout.reasons) == (None, (why.CERTIFICATES,))


@pytest.mark.parametrize(
    ("name", "spec", "reason"),
    [
        ("shop", {"paused": True}, "Paused"),
        ("shop-md", {"paused": True}, "Paused"),
        ("shop-md", {"rollout": {"strategy": {"type": "OnDelete"}}}, "OnDelete"),
    ],
)
def test_a_hold_never_stalls_and_its_time_is_recorded(name, spec, reason):
    store = play(RESTING, edit(ASKED, name, spec=spec))
    assert cause(store.again(50)) == ("Held", reason)
    assert store.rollouts[0].held_seconds == 50 * 60


def test_it_ends_when_the_last_replacement_has_a_node_and_awaits_no_scale_up():
    store = play(RESTING, ASKED, HALF_WAY)
    ending = [
        (
            workers(None, host(OLD, deleted=2, conditions=[condition("UpToDate")]), new()),
            "MachineDeleting",
            1,
        ),
        (workers(None, None, new()), "ControllerPending", 0),
        (workers(None, None, new(), joining(OLD, created=4)), "NodeNotJoined", 0),
    ]
    for minute, (objects, reason, left) in enumerate(ending, 2):
        store.poll(minute, objects)
        report = store.cluster()
        assert (cause(report), report.rollout.percent) == (("Rolling", reason), 50)
        assert report.rollout.outdated == flags(report).count(True) == left
    store.poll(5, workers(None, None, new(), new(4), joining(OLD, created=5), size=3))
    (record,) = store.rollouts
    assert (record.outcome, record.machines, record.percent) == ("Completed", 2, 100)
    assert (record.started_at, record.finished_at, store.cluster().rollout) == (at(0), at(5), None)
    changes = (change for row in store.snapshots for change in row.document.changes)
    assert [c["after"] for c in changes if c["kind"] == "Rollout"] == ["Pending", "Rolling", None]


def test_a_replacement_that_fails_again_and_again_stalls():
    tries = (workers(old(), old(), joining(OLD, created=minute)) for minute in range(0, 60, 10))
    store = play(RESTING, *tries, every=10)
    assert cause(store.cluster()) == ("Stalled", "NodeNotJoined")
    assert store.rollouts[0].stalled_seconds > 0


def test_one_reading_proves_a_stall_by_the_objects_dates():
    objects = workers(None, old(), new(100))
    assert [judged(objects, minute).rollout.state for minute in (110, 200)] == ["Rolling", "Stalled"]
    assert judged(objects, 110).rollout.percent == 50
    # With a vendor suffix, UpToDate has been False since long before.
    assert judged(workers(old(kubelet=f"{OLD}+k0s"), CURRENT), 200).rollout.state == "Pending"


def test_the_estimate_follows_the_pace():
    stages = [workers(*[None] * n, *[old()] * (4 - n), *[new()] * n, size=4) for n in range(3)]
    estimate = play(workers(*[CURRENT] * 4, size=4), *stages, every=5).cluster().rollout.estimate
    assert (estimate.machines_left, estimate.seconds_per_machine) == (2, 300)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        pytest.param([RESTING], [("Superseded", 0)], id="called off"),
        pytest.param(
            [HALF_WAY, workers(None, CURRENT, old(created=1))],
            [("Superseded", 1), ("InProgress", 0)],
            id="taken back half way",
        ),
        pytest.param([HALF_WAY, workers(None, old(), new(), target=NEW)], [("Superseded", 1)], id="upgraded"),
        pytest.param(
            [edit(ASKED, "shop", metadata={"deletionTimestamp": stamp(1)})],
            [("ClusterDeleted", 0)],
            id="deleted",
        ),
        pytest.param([shop(name="other")], [("NoLongerSeen", 0)], id="gone"),
        pytest.param([workers(new(), new())], [("Completed", 2)], id="replaced under the same names"),
        pytest.param(
            [workers(*[host(OLD, conditions=[UPDATING])] * 2), RESTING], [("Completed", 2)], id="in place"
        ),
    ],
)
def test_how_a_record_ends(last, expected):
    assert outcomes(play(RESTING, ASKED, *last)) == expected


def test_a_rollout_goes_on_for_the_machines_that_an_upgrade_leaves():
    rolling = shop(OLD, [old()], [old(), old()], topology=False)
    store = play(rolling, edit(rolling, "shop-md", spec={"template": {"spec": {"version": f"{OLD}+b"}}}))
    assert (store.cluster().rollout.outdated, outcomes(store)) == (1, [("InProgress", 0)])


def test_the_end_of_an_upgrade_in_place_is_no_rollout():
    running, arrived = (shop(NEW, [host(NEW, k, conditions=[UPDATING])], ()) for k in (OLD, NEW))
    store = play(
        shop(OLD, [OLD], ()), running, arrived, edit(arrived, "shop", metadata={"labels": {"a": "b"}})
    )
    assert (len(store.records), store.rollouts) == (1, [])


@pytest.mark.parametrize("kind", ["Machine", "Cluster", "MachineDeployment"])
def test_an_unreadable_kind_keeps_the_record_open(kind):
    store = play(RESTING, ASKED)
    store.poll(1, RESTING, refused=[kind])
    assert store.cluster().rollout
    assert outcomes(store) == [("InProgress", 0)]
    store.poll(2, DONE)
    assert outcomes(store) == [("Completed", 2)]


def rebased(objects, applied):
    spec = {"topology": {"classRef": {"name": "next"}}}
    return edit(objects, "shop", condition("TopologyReconciled", str(applied)), spec=spec)


def test_a_rebase_is_a_reason_only_if_it_replaces_machines():
    store = play(RESTING, rebased(RESTING, False), rebased(RESTING, False), rebased(ASKED, True))
    assert store.rollouts[0].reasons == ("Rebased from class standard to next", why.TEMPLATE)
    store.poll(3, rebased(DONE, True))
    store.poll(4, rebased(workers(None, None, old(created=1), new(2)), True))
    assert store.rollouts[1].reasons == (why.TEMPLATE,)


def test_scaling_remediation_and_a_rebase_that_replaces_nothing_leave_no_record():
    scaled = workers(CURRENT, CURRENT, joining(OLD), size=3)
    store = play(RESTING, scaled, workers(None, CURRENT, new()), rebased(DONE, False), rebased(DONE, True))
    assert (store.rollouts, store.cluster().rebased_from) == ([], None)


def test_a_move_to_another_machine_set_between_two_readings_is_recorded():
    moved = [
        *workers(None, None),
        obj("MachineSet", "next", owner=("MachineDeployment", "shop-md"), spec=template("b")),
        *(machine(f"next-{index}", new(), owner=("MachineSet", "next")) for index in range(2)),
    ]
    store = play(RESTING, moved, every=10)
    assert (outcomes(store), store.rollouts[0].start_witnessed) == ([("Completed", 2)], False)


def pools(config, *, paused=False):
    updated = ("True" if config == "new" else "False", openshift.AFTER)
    return openshift.completed(
        openshift.pool("worker", updated, paused=paused), openshift.node("worker", config)
    )


def test_an_openshift_pool_that_moves_to_a_new_configuration_is_a_rollout():
    assert cause(judged(pools("old", paused=True))) == ("Held", "Paused")
    store = play(pools("old"), without(pools("old"), "MachineConfigPool"))
    assert outcomes(store) == [("InProgress", 0)]
    store.poll(1, pools("new"))
    assert (outcomes(store), store.rollouts[0].reasons) == ([("Completed", 1)], (why.MACHINE_CONFIG,))


@pytest.mark.parametrize(("state", "count"), [("Active", 1), ("Inactive", None)])
def test_only_an_active_control_plane_machine_set_rolls(state, count):
    said = condition(
        "Progressing", "True", "NeedsUpdateReplicas", "Observed 1 replica(s) in need of update", 0
    )
    status = {"replicas": 1, "conditions": [said]}
    owner = resource("machine.openshift.io/v1", "ControlPlaneMachineSet", "cluster", {"state": state}, status)
    rollout = judged([*pools("new"), owner]).rollout
    assert (rollout and rollout.outdated) == count


@pytest.mark.parametrize(
    ("objects", "minute", "stops", "notes"),
    [(RESTING, 1, [], []), (ASKED, 1, [], ["RolloutOpen"]), (ASKED, 200, ["RolloutStuck"], [])],
)
def test_only_a_stuck_rollout_blocks_an_upgrade(objects, minute, stops, notes):
    report = judged(objects, minute)
    facts = gate_facts_of(report, open_upgrade=False)
    assert [found.reason for found in blockers(facts, report.upgrade.state, parse_version(NEW))] == stops
    assert [found.reason for found in cautions(facts)] == notes


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"replicas": 3, "updatedReplicas": 2}, [True, None, None]),
        ({}, [True, True, None]),
        ({"replicas": 4, "updatedReplicas": 3}, [None, None, None]),
    ],
    ids=["by its counts", "by age alone", "it counts a Machine that is gone"],
)
def test_a_control_plane_that_names_no_number_of_outdated_machines(counts, expected):
    objects = shop(cp=[OLD, OLD, host(OLD, created=1)], workers=(), sizes=(3, 0))
    rolling = edit(objects, "shop-cp", condition("MachinesSpecUpToDate", "False", minute=0), status=counts)
    assert flags(judged(rolling, 2)) == expected


def test_a_machine_that_does_not_know_is_neither_outdated_nor_current():
    report = judged(workers(CURRENT, host(OLD, conditions=[condition("UpToDate", "Unknown")])))
    assert flags(report) == [False, False, None]


def test_a_rollout_does_not_stall_for_the_time_before_a_pause_was_lifted():
    stuck = workers(old(), old())
    resumed = edit(stuck, "shop", condition("Paused", "False", minute=50))
    assert [judged(objects, 60).rollout.state for objects in (stuck, resumed)] == ["Stalled", "Pending"]
