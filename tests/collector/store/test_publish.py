"""What a poll writes, and what can be read back: now, and as of any earlier time."""

from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from collector.models import ClassSnapshot, ClusterDocument, Coverage, Source, StoredObject, Upgrade
from collector.objects.reading import Gap, Reading
from collector.reports import REPORT_FORMAT
from collector.store import leases, load
from collector.store.columns import FormatError
from collector.store.prune import prune
from collector.store.publish import record_failure
from tests.support.builders import (
    CAPI,
    NEW,
    OLD,
    at,
    cluster_class,
    condition,
    definition,
    edit,
    rollout,
    shop,
    stamp,
    without,
)
from tests.support.verdicts import Store, codes, counts, fleet, reading

pytestmark = pytest.mark.django_db

TWO = [*shop(), *shop(name="bank"), cluster_class()]
DAY = 24 * 60


@pytest.fixture
def store():
    return Store()


def changes_since(earlier, objects):
    """The reading that a watch would give."""
    before = {record.key: record for record in reading(earlier).records}
    after = {record.key: record for record in reading(objects).records}
    batches = [
        replace(
            batch,
            records=[new for key, new in after.items() if new.kind == batch.kind and before.get(key) != new],
            deleted=[record.key for record in batch.records if record.key not in after],
            changes_only=True,
        )
        for batch in reading(earlier).batches
    ]
    return Reading(batches=batches)


def test_what_is_stored_reads_back_as_it_was_judged(store):
    objects = [*TWO, *rollout("busy")[5]]
    store.poll(0, objects)
    assert store.clusters() == {cluster.name: cluster for cluster in fleet(objects).clusters}


@pytest.mark.parametrize("again", [TWO[::-1], changes_since(TWO, TWO)])
def test_a_poll_with_nothing_changed_assesses_nothing_and_writes_no_snapshot(store, again):
    assert store.poll(0, TWO)[1:] == (2, 3)
    assert store.poll(1, again)[1:] == (0, 0)
    assert (store.snapshots.count(), store.clusters()["shop"].observed_at) == (2, at(1))


def test_a_change_that_is_not_kept_is_no_change(store):
    store.poll(0, TWO)
    beat = edit(TWO, "shop-md-0", metadata={"resourceVersion": "9"}, status={"lastUpdated": stamp(1)})
    assert store.poll(1, beat)[1:] == (0, 0)


def test_a_change_that_alters_no_report_writes_no_snapshot(store):
    store.poll(0, TWO)
    assert store.poll(1, edit(TWO, "shop-md-0", metadata={"generation": 2}))[1:] == (1, 0)


def test_only_the_cluster_that_was_touched_is_assessed(store):
    store.poll(0, TWO)
    assert store.poll(1, changes_since(TWO, without(TWO, "shop-md-0")))[1:] == (1, 1)
    assert {name: counts(found.workers.versions) for name, found in store.clusters().items()} == {
        "shop": [(OLD, 1)],
        "bank": [(OLD, 2)],
    }


def test_a_machine_that_moves_to_another_cluster_leaves_the_first(store):
    store.poll(0, TWO)
    store.poll(1, changes_since(TWO, edit(TWO, "shop-md-0", spec={"clusterName": "bank"})))
    assert {name: len(found.machines) for name, found in store.clusters().items()} == {"shop": 2, "bank": 4}


def test_a_control_plane_that_names_no_cluster_is_found_by_reference_on_later_polls(store):
    unlabelled = edit(TWO, "shop-cp", metadata={"labels": None})
    store.poll(0, unlabelled)
    store.poll(1, changes_since(unlabelled, edit(unlabelled, "shop-cp", spec={"replicas": 3})))
    assert store.clusters().keys() == {"shop", "bank"}
    assert store.clusters()["shop"].control_plane.progress.desired == 3


def test_a_class_that_breaks_or_goes_shows_on_its_untouched_clusters(store):
    store.poll(0, TWO)
    broken = edit(TWO, "standard", condition("VariablesReady", "False"))
    store.poll(1, changes_since(TWO, broken))
    assert codes(store.clusters()["bank"]) == ["ClassVariablesNotReady"]
    store.poll(2, changes_since(broken, without(broken, "standard")))
    assert codes(store.clusters()["bank"]) == ["ClassMissing"]
    assert not ClassSnapshot.objects.filter(valid_to=None).exists()


def test_a_changed_contract_label_outdates_an_untouched_class(store):
    store.play(
        [*TWO, definition("DevMachineTemplate", v1beta2=offered)] for offered in ("v1beta2", "v1beta2_v1")
    )
    rows = ClassSnapshot.objects.order_by("pk")
    assert [load.class_report(row, store.view()).state for row in rows] == ["Valid", "Outdated"]
    assert [(change.kind, change.after) for change in load.changes(rows[1].changes)] == [
        ("State", "Outdated")
    ]


def test_a_first_poll_takes_no_more_queries_for_more_clusters():
    def queries(name, clusters):
        store = Store(name)
        with CaptureQueriesContext(connection) as captured:
            store.poll(0, [found for index in range(clusters) for found in rollout(f"c{index}")[2]])
        return len(captured)

    assert queries("large", 15) == queries("small", 2)


def test_a_kind_that_cannot_be_read_makes_the_source_partial_and_deletes_nothing(store):
    store.poll(0, TWO)
    stored = StoredObject.objects.count()
    assert store.poll(1, TWO, refused=["Machine"], message="Grant list on machines.").state == "Partial"
    source, cluster = store.view().report, store.clusters()["shop"]
    assert (source.error, source.last_success_at, source.observed_at) == (
        "Grant list on machines.",
        at(0),
        at(1),
    )
    assert (cluster.upgrade.state, cluster.workers.progress.unknown) == ("Unknown", 2)
    assert StoredObject.objects.count() == stored
    store.poll(2, TWO)
    assert (store.view().report.error, store.clusters()["shop"].upgrade.state) == (None, "UpToDate")


def test_clusters_and_classes_that_cannot_be_listed_are_not_taken_for_gone(store):
    store.poll(0, TWO)
    store.poll(1, [], refused=["Cluster", "ClusterClass", "Machine"])
    assert store.clusters().keys() == {"shop", "bank"}
    assert ClassSnapshot.objects.filter(valid_to=None).count() == 1


def test_a_gap_in_one_namespace_leaves_the_others_known(store):
    elsewhere = [
        {**found, "metadata": {**found["metadata"], "namespace": "team-b"}} for found in shop(name="bank")
    ]
    gap = Gap(group=CAPI, kind="Machine", namespace="team", message="No.")
    store.poll(0, replace(reading([*without(shop(), "Machine"), *elsewhere]), gaps=[gap]))
    assert {name: found.upgrade.state for name, found in store.clusters().items()} == {
        "shop": "Unknown",
        "bank": "UpToDate",
    }


def test_the_same_gap_in_other_words_assesses_nothing(store):
    store.poll(0, TWO, refused=["MachinePool"], message="Timed out after 31 s.")
    assert store.poll(1, TWO, refused=["MachinePool"], message="Timed out after 32 s.")[1:] == (0, 0)
    assert store.view().report.error == "Timed out after 32 s."


def test_a_malformed_object_is_a_warning_until_it_is_mended_and_spoils_only_its_cluster(store):
    bad = edit(TWO, "shop-md-0", spec={"version": []})
    store.play([bad, changes_since(bad, bad)])
    (warning,) = store.view().report.warnings
    assert warning.startswith("Machine team/shop-md-0 could not be read")
    assert {name: found.incomplete for name, found in store.clusters().items()} == {
        "shop": True,
        "bank": False,
    }
    store.poll(2, TWO)
    assert store.view().report.warnings == ()


def test_text_that_a_database_cannot_hold_is_stored(store):
    odd = "a\x00b\ud800"
    objects = edit(TWO, "shop", condition("Available", "False", odd, odd), metadata={"labels": {"env": odd}})
    store.play([TWO, objects])
    assert store.clusters()["shop"].labels["env"].startswith("a")


def test_after_a_failed_poll_the_last_reports_stay_and_grow_stale(store):
    store.poll(0, TWO)
    record_failure(leases.claim(store.id, at(1)), "The token has expired.", at(1))
    source = store.view(1).report
    assert (source.state, source.error, source.last_success_at) == ("Failed", "The token has expired.", at(0))
    assert [store.clusters(minute)["shop"].stale for minute in (60, 61)] == [False, True]
    assert store.clusters(61)["shop"].upgrade.state == "UpToDate"


def test_a_clock_that_is_behind_does_not_turn_history_back(store):
    store.poll(10, shop())
    store.poll(9, shop(NEW))
    assert [(row.valid_from, row.valid_to) for row in store.snapshots] == [(at(10), at(10)), (at(10), None)]


def test_a_past_view_is_what_a_reader_saw_then_deleted_clusters_included(store):
    seen = {}
    for minute, objects in zip(
        [0, 1, 9, 10, 80, 81, 700, 9000, 90_000, 90_001], [*rollout(), []], strict=True
    ):
        store.poll(minute, objects)
        seen[minute] = store.clusters()
    assert {minute: store.clusters(minute, past=True) for minute in seen} == seen
    assert store.clusters(-1, past=True) == store.clusters(datetime(1, 1, 2, tzinfo=UTC), past=True) == {}


def test_a_past_view_inside_an_outage_is_marked_stale(store):
    store.play([shop(), shop()], every=600)
    cluster = store.cluster(300, past=True)
    assert (cluster.stale, cluster.observed_at, store.view(300, past=True).report.state) == (
        True,
        at(0),
        "Failed",
    )


def test_the_timeline_lists_targets_states_conditions_and_the_class(store):
    objects = edit(
        shop(NEW), "shop", condition("Available", "False"), spec={"topology": {"classRef": {"name": "next"}}}
    )
    store.play([shop(), objects])
    assert [
        (c.kind, c.before, c.after) for row in store.snapshots for c in load.changes(row.document.changes)
    ] == [
        ("Seen", None, "UpToDate"),
        ("Target", OLD, NEW),
        ("Class", "team/standard", "team/next"),
        ("State", "UpToDate", "Pending"),
        ("Health", "Healthy", "Degraded"),
        ("Condition", "True", "False"),
    ]


@pytest.mark.parametrize("cut", [250, 300, 5000])
def test_pruning_changes_no_answer_inside_the_retention_time(store, cut):
    store.play(([*objects, *shop(name="bank"), cluster_class()] for objects in rollout()), every=100)

    def answers():
        times = range(cut, cut + 700, 50)
        return [(store.clusters(t, past=True), store.view(t, past=True).report) for t in times], store.records

    before, rows, runs = answers(), store.snapshots.count(), Coverage.objects.count()
    deleted = prune(at(cut))
    assert answers() == before
    assert 0 < deleted == rows - store.snapshots.count() == rows - ClusterDocument.objects.count()
    assert Coverage.objects.count() < runs


def test_steady_polls_add_no_rows(store):
    store.play([TWO] * 5)
    assert Coverage.objects.count() == 1


@pytest.mark.parametrize("model", [ClusterDocument, Upgrade])
def test_what_a_newer_release_stored_is_neither_misread_nor_overwritten(store, model):
    store.play(rollout()[:2])
    model.objects.update(format=REPORT_FORMAT + 1)
    with pytest.raises(FormatError, match="newer capiscope"):
        store.poll(2, rollout()[2])
    assert (store.snapshots.count(), Source.objects.get().observed_at) == (2, at(1))


def test_sources_do_not_touch_each_others_clusters(store):
    other = Store("other", stale_after=timedelta(minutes=1))
    store.play(rollout()[:2])
    other.play([shop(), []])
    assert (store.cluster().upgrade.state, store.outcomes, other.clusters()) == (
        "Pending",
        [(OLD, NEW, "InProgress")],
        {},
    )
