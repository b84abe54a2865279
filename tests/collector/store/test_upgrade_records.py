"""What only a run of polls can tell: stalls, estimates, and the record of each upgrade."""

from datetime import timedelta

import pytest

from collector.reports import Period
from tests.support.builders import (
    NEW,
    NEWER,
    OLD,
    at,
    condition,
    edit,
    entries,
    group,
    host,
    joining,
    leaving,
    machine,
    managed,
    rollout,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import Store, reasons, steps

pytestmark = pytest.mark.django_db

STAGES = rollout()
RESTING, ASKED, FIRST_JOINING, *_, LAST_JOINING, FINISHED = STAGES
OPEN = [(OLD, NEW, "InProgress")]


@pytest.fixture
def store():
    return Store()


def paused(objects):
    return edit(objects, "shop", spec={"paused": True})


def state(store, minute=None):
    """With a minute, after a poll that finds nothing changed."""
    return (store.cluster() if minute is None else store.again(minute)).upgrade.state


def test_a_record_has_the_upgrades_ends_and_times(store):
    store.play(STAGES, every=10)
    (record,) = store.records
    assert store.outcomes == [(OLD, NEW, "Completed")]
    assert (record.started_at, record.control_plane_finished_at, record.finished_at) == (
        at(10),
        at(40),
        at(80),
    )
    assert (record.start_witnessed, record.percent, record.held_seconds, record.stalled_seconds) == (
        True,
        100,
        0,
        0,
    )


ENDINGS = {
    "CompletedWithDrift": shop(NEW, [NEW], [NEW, host(NEW, OLD)]),
    "Unconfirmed": shop(NEW, [NEW], [NEW, host(NEW, None)]),
    "ClusterDeleted": edit(FIRST_JOINING, "shop", metadata={"deletionTimestamp": stamp(2)}),
    "NoLongerSeen": [],
    "Superseded": RESTING,
}


@pytest.mark.parametrize("outcome", ENDINGS)
def test_a_record_says_how_it_ended_and_outlives_the_cluster(store, outcome):
    store.play([RESTING, ASKED, ENDINGS[outcome], []])
    assert store.outcomes == [(OLD, NEW, outcome)]
    assert store.records[0].finished_at == at(2)


def test_another_target_supersedes_one_record_and_opens_the_next(store):
    store.play([*STAGES[:5], shop(NEWER, [NEW])])
    assert store.outcomes == [(OLD, NEW, "Superseded"), (OLD, NEWER, "InProgress")]


def test_a_next_upgrade_that_is_already_over_gets_its_record_too(store):
    store.play([*STAGES[:5], shop(NEWER, [NEWER], [NEWER, NEWER])])
    assert store.outcomes == [(OLD, NEW, "Superseded"), (NEW, NEWER, "Completed")]


def test_a_cluster_made_again_under_its_name_starts_a_new_history(store):
    store.play([RESTING, ASKED, edit(FINISHED, "shop", metadata={"uid": "another"})])
    assert store.outcomes == [(OLD, NEW, "NoLongerSeen")]


def test_a_cluster_that_is_moved_away_piece_by_piece_did_not_finish(store):
    moving = paused(edit(LAST_JOINING, "shop-md", status={"replicas": 3}))
    store.play([*STAGES[:-1], moving, without(moving, "Machine"), []])
    assert store.outcomes == [(OLD, NEW, "NoLongerSeen")]


def test_a_machine_seen_just_before_the_spec_that_made_it_opens_one_record(store):
    classic = {"workers": (), "topology": False}
    store.play(
        [
            shop(**classic),
            shop(OLD, [OLD, joining(NEW)], **classic),
            shop(NEW, [OLD, joining(NEW)], **classic),
        ]
    )
    assert store.outcomes == OPEN


def test_an_upgrade_that_is_called_off_before_a_machine_joins_leaves_no_second_record(store):
    store.play([RESTING, FIRST_JOINING, shop(OLD, [OLD, joining(NEW)], cp_spec=OLD), RESTING])
    assert store.outcomes == [(OLD, NEW, "Superseded")]


def test_an_upgrade_is_not_over_until_the_replacements_have_joined(store):
    store.play([*STAGES[:-1], shop(NEW, [NEW], [NEW, joining(NEW)])])
    cluster = store.cluster()
    assert (cluster.upgrade.state, reasons(cluster), store.outcomes) == ("Upgrading", ["NodeNotJoined"], OPEN)
    assert state(store, 60) == "Stalled"
    store.poll(61, FINISHED)
    assert store.outcomes == [(OLD, NEW, "Completed")]


@pytest.mark.parametrize("workers", [[NEW], [NEW, NEW, joining(NEW)]])
def test_what_an_autoscaler_adds_or_removes_is_not_awaited(store, workers):
    store.play([*STAGES[:-1], shop(NEW, [NEW], workers, sizes=(1, len(workers)))])
    assert store.outcomes == [(OLD, NEW, "Completed")]


def test_a_managed_control_plane_gets_a_record(store):
    store.play([managed(OLD, OLD), managed(NEW, OLD), managed(NEW, NEW)])
    assert store.outcomes == [("v1.33", NEW, "Completed")]


@pytest.mark.parametrize(
    ("plane", "old", "new"), [("v1.34.5", "v1.34.0", NEW), ("4.17.5", "4.17.1", "4.17.3")]
)
def test_workers_that_move_to_a_patch_of_their_own_are_not_said_to_reach_the_control_planes(
    store, plane, old, new
):
    kubelets = {old: "v1.34.0", new: NEW}
    store.play(
        [*managed(plane, plane), *group("md", spec, [host(declared, kubelets[declared])])]
        for spec, declared in ((old, old), (new, old), (new, new))
    )
    assert store.outcomes == [(old, new, "Completed")]


def test_a_chain_first_seen_near_its_end_is_from_where_the_last_reading_left_it(store):
    store.play([RESTING, shop(NEWER, [NEWER], [NEW, NEWER])], every=600)
    assert store.outcomes == [(OLD, NEWER, "InProgress")]


def test_a_dump_that_lacks_the_cluster_does_not_supersede_its_chain(store):
    halfway = shop(NEWER, [OLD, NEW])
    store.play([RESTING, halfway, without(halfway, "Cluster"), halfway])
    assert store.outcomes == [(OLD, NEWER, "InProgress")]


def test_a_control_plane_that_runs_no_kubelets_is_not_awaited_for_ever(store):
    store.play(
        shop(target, [joining(declared)], ()) for target, declared in ((OLD, OLD), (NEW, OLD), (NEW, NEW))
    )
    assert store.outcomes == [(OLD, NEW, "Unconfirmed")]


def test_percent_does_not_fall_when_a_group_grows(store):
    store.play([*STAGES[:7], shop(NEW, [NEW], [OLD, NEW], sizes=(1, 20))])
    assert store.cluster().upgrade.percent == 66


def test_steps_that_every_machine_has_passed_are_kept(store):
    store.play([RESTING, shop(NEWER, [OLD, joining(NEW)], ()), shop(NEWER, [NEW, joining(NEWER)], ())])
    assert steps(store.cluster()) == [("ControlPlane", NEW, "Done"), ("ControlPlane", NEWER, "Running")]


def test_an_upgrade_that_has_begun_is_not_pending_again(store):
    store.play([RESTING, FIRST_JOINING, shop(NEW, cp_spec=NEW)])
    assert (state(store), steps(store.cluster())[0][2]) == ("Upgrading", "Running")


def test_a_stall_begins_at_the_first_poll_after_its_deadline_and_ends_with_progress(store):
    store.play(STAGES[:4])
    assert (state(store, 32), state(store, 33)) == ("Upgrading", "Stalled")
    store.poll(43, STAGES[3])
    assert store.records[0].stalled_seconds == 600
    store.poll(44, STAGES[4])
    assert (state(store), store.records[0].stalled_seconds) == ("Upgrading", 600)


def test_a_machine_replaced_again_and_again_without_joining_is_no_progress(store):
    store.play([RESTING, FIRST_JOINING])
    for minute in (10, 20, 30):
        store.poll(minute, shop(NEW, cp_spec=NEW))
        again = shop(NEW, [OLD, joining(NEW, created=minute)])
        store.poll(minute + 1, edit(again, "shop-cp-1", metadata={"name": f"try-{minute}"}))
    assert (state(store), reasons(store.cluster())) == ("Stalled", ["NodeNotJoined"])


def test_time_held_does_not_count_toward_a_stall(store):
    store.play([RESTING, FIRST_JOINING])
    for minute in (11, 60, 110):
        store.poll(minute, paused(FIRST_JOINING))
    assert (state(store), store.records[0].held_seconds) == ("Held", 99 * 60)
    store.poll(111, FIRST_JOINING)
    assert (state(store, 130), state(store, 131)) == ("Upgrading", "Stalled")
    assert (store.records[0].held_seconds, store.records[0].stalled_seconds) == (99 * 60, 0)


def test_a_new_stall_time_applies_to_an_upgrade_under_way(store):
    store.play([RESTING, FIRST_JOINING])
    slower = Store(stall_after=timedelta(hours=3))
    slower.poll(2, FIRST_JOINING)
    assert (state(slower, 180), state(slower, 181)) == ("Upgrading", "Stalled")


def test_a_long_drain_is_put_down_to_a_blocked_drain(store):
    store.play([*STAGES[:7], shop(NEW, [NEW], [leaving(OLD, "DrainingNode", deleted=7), NEW])])
    assert (reasons(store.cluster()), store.snapshots.last().cause) == (["Draining"], "Draining")
    assert (reasons(store.again(12)), store.snapshots.last().cause) == (["DrainBlocked"], "DrainBlocked")


def test_the_estimate_comes_from_the_pace_so_far_once_two_machines_are_done(store):
    store.play(STAGES[:6], every=4)
    assert store.cluster().upgrade.estimate is None
    store.poll(24, STAGES[6])
    estimate = store.cluster().upgrade.estimate
    assert (estimate.finish_at, estimate.seconds_left) == (at(34), 600)
    assert estimate.basis == "2 Machines took 20 min; 1 to go"
    assert store.cluster(28).upgrade.estimate.seconds_left == 360


def test_an_estimate_says_that_it_counts_on_a_hold_being_released(store):
    not_asked = group("other", OLD, [OLD])
    store.play([*stage, *not_asked] for stage in STAGES[:7])
    basis = store.cluster().upgrade.estimate.basis
    assert basis == "2 Machines took 5 min; 2 to go, if the holds ahead are released in time"


def test_time_held_is_no_part_of_the_pace(store):
    store.play([RESTING, ASKED, paused(ASKED)])
    store.play(STAGES[2:7], start=52)
    assert store.cluster().upgrade.estimate.basis == "2 Machines took 5 min; 1 to go"


@pytest.mark.parametrize(
    ("objects", "minute"),
    [
        (paused(STAGES[6]), 7),
        (STAGES[6], 40),
        (shop(NEW, [NEW], [leaving(OLD, "DrainingNode", "cannot evict pod", deleted=7), NEW]), 7),
    ],
)
def test_there_is_no_estimate_while_held_stalled_or_blocked(store, objects, minute):
    store.play(STAGES[:7])
    assert store.cluster().upgrade.estimate is not None
    store.poll(7, objects)
    assert store.again(minute).upgrade.estimate is None


def test_a_start_that_was_not_witnessed_is_dated_by_the_objects(store):
    store.poll(
        0, edit(shop(NEW, [OLD, joining(NEW, created=-40)]), "shop-cp", condition("RollingOut", minute=-45))
    )
    (record,) = store.records
    assert (record.start_witnessed, record.started_at, state(store)) == (False, at(-45), "Stalled")


def test_the_age_of_machines_that_have_not_moved_dates_no_upgrade(store):
    store.poll(0, [*managed("v1.34", "1.33"), *group("md", OLD, [OLD])])
    assert (state(store), store.records[0].started_at) == ("Upgrading", at(0))


def test_an_upgrade_wholly_between_two_polls_is_recorded_as_unseen(store):
    store.play([RESTING, FINISHED], every=600)
    (record,) = store.records
    assert store.outcomes == [(OLD, NEW, "Completed")]
    assert (record.start_witnessed, record.missed_polls) == (False, (Period(at(0), at(600)),))
    assert record.stalled_seconds == 0


def test_missed_polls_are_noted_and_only_the_stall_that_was_seen_counts(store):
    store.play([RESTING, FIRST_JOINING])
    store.play([FIRST_JOINING] * 2, start=31, every=10)
    store.poll(600, FINISHED)
    (record,) = store.records
    assert (record.missed_polls, record.stalled_seconds) == ((Period(at(41), at(600)),), 600)


def test_missed_polls_are_noted_though_the_cluster_has_not_changed(store):
    store.play([RESTING, FIRST_JOINING])
    store.poll(601, FIRST_JOINING)
    (record,) = store.records
    assert (record.missed_polls, record.stalled_seconds) == ((Period(at(1), at(601)),), 0)


@pytest.mark.parametrize("kind", ["Machine", "Cluster"])
def test_without_machines_or_clusters_the_state_is_unknown_and_the_record_stays_open(store, kind):
    store.play(STAGES[:7])
    for minute in (7, 50, 100):
        store.poll(minute, FINISHED, refused=[kind])
    assert (state(store), store.outcomes, store.records[0].stalled_seconds) == ("Unknown", OPEN, 0)
    store.poll(101, FINISHED)
    (record,) = store.records
    assert (record.outcome, record.stalled_seconds) == ("Completed", 0)
    assert record.missed_polls == (Period(at(6), at(101)),)


def test_a_hold_is_not_lost_while_its_deployment_cannot_be_read(store):
    deferred = edit(STAGES[4], "shop", spec=entries("md", annotated={"md": "defer-upgrade"}))
    store.play([RESTING, deferred])
    store.poll(2, deferred, refused=["MachineDeployment"])
    assert (state(store), store.outcomes) == ("Unknown", OPEN)
    store.poll(50, deferred)
    assert (state(store), store.records[0].held_seconds, store.records[0].stalled_seconds) == (
        "Held",
        49 * 60,
        0,
    )


@pytest.mark.parametrize(
    "kind", ["Machine", "MachineSet", "MachineDeployment", "KubeadmControlPlane", "Cluster"]
)
def test_a_gap_on_a_first_poll_invents_no_record(store, kind):
    objects = [*shop(), *group("set", NEW, ["v1.32.0"], kind="MachineSet")]
    store.poll(0, objects, refused=[kind])
    store.poll(1, objects)
    assert (state(store), store.records) == ("Drifted", [])


def test_a_start_behind_a_gap_was_not_witnessed(store):
    store.poll(0, FIRST_JOINING, refused=["Machine"])
    store.poll(1, FIRST_JOINING)
    assert [record.start_witnessed for record in store.records] == [False]


def test_a_pool_that_cannot_be_read_keeps_its_upgrade_open(store):
    def with_pool(spec):
        objects = [*managed(NEW, NEW), *group("pool", spec, [], kind="MachinePool", replicas=2)]
        return edit(objects, "pool", status={"versions": [{"version": OLD, "replicas": 2}]})

    store.poll(0, with_pool(NEW))
    store.poll(1, with_pool(NEW), refused=["MachinePool"])
    assert store.outcomes == OPEN


def test_a_kind_that_is_always_refused_still_lets_records_open_and_close(store):
    for minute, objects in enumerate(STAGES):
        store.poll(minute, objects, refused=["MachinePool"])
    assert store.outcomes == [(OLD, NEW, "Unconfirmed")]
    assert store.records[0].start_witnessed


def malformed(objects, name):
    return edit(objects, name, metadata={"generation": "many"}, spec={"version": [], "topology": []})


def test_a_malformed_machine_does_not_keep_a_record_open_for_ever(store):
    stray = malformed([machine("stray", OLD)], "stray")
    store.play([*objects, *stray] for objects in STAGES)
    assert store.outcomes == [(OLD, NEW, "Unconfirmed")]


def test_a_malformed_replacement_is_not_awaited_for_ever(store):
    store.play([*STAGES[:-1], malformed(FINISHED, "shop-md-1")])
    assert store.outcomes == [(OLD, NEW, "Unconfirmed")]


def test_a_malformed_cluster_hides_its_target_but_does_not_end_its_upgrade(store):
    store.play([RESTING, ASKED, malformed(ASKED, "shop")])
    assert (state(store), store.outcomes) == ("Unknown", OPEN)
