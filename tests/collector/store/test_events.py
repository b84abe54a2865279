"""Each thing that happens is one event, and what only looks different is none."""

import threading
from collections import Counter
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from msgspec.structs import replace

from collector.models import Event, EventMemory, Rollout, Upgrade
from collector.rules import fleet, source_facts
from collector.store import events, judging, leases
from collector.store.judging import judge_all_due
from collector.store.prune import prune
from collector.store.publish import publish, record_failure
from tests.collector.store import test_rollouts as rolling
from tests.support import recordings
from tests.support.builders import (
    NEW,
    OLD,
    at,
    cluster_class,
    condition,
    edit,
    host,
    moved,
    resource,
    rollout,
    shop,
    stamp,
)
from tests.support.recordings import ingest
from tests.support.thorough import some
from tests.support.verdicts import Store, reading

pytestmark = pytest.mark.django_db

DAY = 24 * 60
STAGES = rollout()
RESTING, ASKED, JOINING, DONE = *STAGES[:3], STAGES[-1]
DOWN = edit(RESTING, "shop", condition("Available", "False"), condition("ControlPlaneAvailable", "False"))
DEGRADED = edit(RESTING, "shop-md-0", condition("Ready", "False"), condition("NodeHealthy", "False"))
EXPIRING = shop(cp=[host(OLD, status={"certificatesExpiryDate": stamp(300 * DAY)})])


def paused(objects):
    return edit(objects, "shop", spec={"paused": True})


def told(prefix="", field="type"):
    return list(Event.objects.filter(type__startswith=prefix).order_by("pk").values_list(field, flat=True))


def fail(store, minute):
    record_failure(leases.claim(store.id, at(minute)), "hush.example refused.", at(minute))


@pytest.fixture
def store():
    return Store()


def test_a_first_read_announces_nothing(store):
    store.poll(0, [*paused(JOINING), cluster_class(condition("VariablesReady", "False"))])
    assert (told(), EventMemory.objects.count()) == ([], 0)


def test_an_upgrade_is_told_step_by_step_with_versions_cause_and_duration(store):
    for minute, objects in ((0, RESTING), (1, paused(ASKED)), (2, JOINING), (40, JOINING), (41, JOINING)):
        store.poll(minute, objects)
    store.play(STAGES[3:], start=42)
    steps = ["Started", "Held", "Resumed", "Stalled", "Resumed", "Finished"]
    assert told("Upgrade") == [f"Upgrade{step}" for step in steps]
    assert all(f"from {OLD} to {NEW}" in message for message in told("Upgrade", "message"))
    assert told("UpgradeFinished", "message")[0].endswith(f"completed after {len(STAGES) + 37}m.")
    stall = events.report_of(Event.objects.get(type="UpgradeStalled"))
    assert (stall.source, stall.name, stall.at, stall.object.name) == ("test", "shop", at(40), "shop-cp-1")
    assert stall.cause.startswith("NodeNotJoined: ")


def test_an_upgrade_between_two_readings_starts_and_finishes(store):
    store.play([RESTING, DONE])
    assert told("Upgrade") == ["UpgradeStarted", "UpgradeFinished"]


def test_a_superseded_upgrade_finishes_and_does_not_resume(store):
    store.play([RESTING, paused(ASKED), RESTING])
    assert told("Upgrade") == ["UpgradeStarted", "UpgradeHeld", "UpgradeFinished"]
    assert told("UpgradeFinished", "reason") == ["Superseded"]


def test_a_rollout_is_told_with_its_reasons(store):
    store.play([rolling.RESTING, paused(rolling.ASKED), rolling.HALF_WAY, rolling.DONE])
    assert told("Rollout") == ["RolloutStarted", "RolloutHeld", "RolloutResumed", "RolloutFinished"]
    assert told("RolloutStarted", "cause") == ["; ".join(store.rollouts[0].reasons)]


@pytest.mark.parametrize("kind", ["Machine", "MachineDeployment", "KubeadmControlPlane"])
def test_an_unreadable_kind_is_news_only_of_its_source(store, kind):
    store.poll(0, paused(JOINING))
    store.poll(1, paused(JOINING), refused=[kind])
    store.poll(2, paused(JOINING), refused=[kind])
    store.poll(3, paused(JOINING))
    assert told() == ["SourceFailed", "SourceRecovered"]


def test_what_changed_out_of_sight_is_told_afterwards(store):
    store.poll(0, RESTING)
    store.poll(1, RESTING, refused=["Machine"])
    store.poll(2, DEGRADED)
    assert told("Health", "message") == [f"Health went from Healthy to Degraded on {OLD}."]


def test_a_kind_that_is_read_for_the_first_time_announces_nothing_of_clusters(store):
    store.poll(0, rolling.ASKED, refused=["Machine"])
    store.poll(1, DEGRADED)
    assert not Event.objects.filter(kind="Cluster").exists()


def test_clusters_come_and_go(store):
    store.play(
        [shop(name="bank"), [*shop(name="bank"), *RESTING], [*shop(name="bank"), *ASKED], shop(name="bank")]
    )
    assert [each for each in told() if "Finding" not in each] == [
        "ClusterSeen",
        "UpgradeStarted",
        "UpgradeFinished",
        "ClusterGone",
    ]
    assert set(told(field="name")) == {"shop"}


def test_other_namespaces_announce_only_a_cluster_that_is_new(store):
    def within(namespaces, objects):
        whole = reading(objects)
        batches = [
            replace(batch, namespace=name, records=[r for r in batch.records if r.namespace == name])
            for batch in whole.batches
            for name in namespaces
        ]
        return replace(whole, batches=batches)

    young = edit(shop(name="bank"), "bank", metadata={"creationTimestamp": stamp(1)})
    objects = [*RESTING, *moved([*ASKED, *young], "more")]
    for minute, namespaces in enumerate((["team"], ["team", "more"], ["team"])):
        store.poll(minute, within(namespaces, objects))
    assert (told("Cluster"), set(told(field="name"))) == (["ClusterSeen"], {"bank"})


def test_new_rules_announce_nothing_and_lose_no_change(store, monkeypatch):
    store.poll(0, RESTING)
    build = fleet.build_report
    monkeypatch.setattr(fleet, "build_report", lambda *given: replace(build(*given), health="Degraded"))
    monkeypatch.setattr(judging, "_rules_digest", lambda: b"stricter")
    store.poll(1, ASKED)
    assert told() == ["UpgradeStarted"]


def test_new_fields_announce_nothing_and_lose_no_change(store, monkeypatch):
    store.poll(60, [*shop(), *shop(name="bank")])
    monkeypatch.setattr(source_facts, "RECORD_FORMAT", "newer")
    store.poll(61, [*rolling.ASKED, *rollout("bank")[1]])
    assert store.clusters()["shop"].rollout is not None
    assert (told(), told(field="name")) == (["UpgradeStarted"], ["bank"])


def test_a_backdated_dump_neither_clears_nor_raises_a_calendar_finding_again():
    ingest(EXPIRING, at(0))
    judge_all_due(at(280 * DAY))
    raised = ["CertificatesExpiring", "EndOfLife"]
    assert (told(), told(field="reason")) == (["FindingRaised"] * 2, raised)
    for day in (1, 100):
        ingest(EXPIRING, at(day * DAY))
        judge_all_due(at((280 + day) * DAY))
    assert told(field="reason") == raised

    ingest(RESTING, at(101 * DAY))
    judge_all_due(at(400 * DAY))
    assert told("FindingCleared", "reason") == ["CertificatesExpiring"]


@pytest.mark.parametrize(("last", "health"), [(RESTING, "Healthy"), (DEGRADED, "Degraded")])
def test_flapping_is_said_once_and_the_feed_ends_on_the_truth(store, last, health):
    store.play([RESTING, DEGRADED] * 10 + [last])
    assert ["is flapping" in message for message in told("Health", "message")] == [False] * 4 + [True]
    store.again(45)
    assert len(told("Health")) == 5
    store.again(51)
    assert told("Health", "reason")[5:] == [health]
    assert not EventMemory.objects.exists()


def test_an_outage_of_a_flapping_cluster_is_told_at_once(store):
    store.play([RESTING, DEGRADED] * 10 + [DOWN])
    assert told("Health", "reason")[5:] == ["Unavailable"]


def test_a_flapping_hold_ends_with_its_upgrade(store):
    store.play([RESTING, *[paused(ASKED), ASKED] * 10, DONE])
    store.again(100)
    assert told("Upgrade")[5:] == ["UpgradeHeld", "UpgradeFinished"]


def test_an_outage_is_told_once_and_keeps_its_detail_out_of_the_message(store):
    store.poll(0, RESTING)
    fail(store, 1)
    fail(store, 2)
    store.poll(3, RESTING, refused=["MachineSet"])
    fail(store, 4)
    store.poll(5, RESTING)
    assert told(field="message") == ["Source cannot be read.", "Source can be read again."]
    assert told(field="cause") == ["hush.example refused.", ""]


def test_a_flapping_source_settles(store):
    for minute in range(0, 20, 2):
        fail(store, minute)
        store.poll(minute + 1, RESTING)
    store.again(60)
    assert told() == ["SourceFailed", "SourceRecovered"] * 3


def test_a_class_is_edited_and_breaks_and_a_cluster_is_rebased(store):
    def standard(generation, *conditions):
        return cluster_class(
            *conditions, metadata={"generation": generation}, status={"observedGeneration": generation}
        )

    rebased = edit(RESTING, "shop", spec={"topology": {"classRef": {"name": "next"}}})
    broken = standard(2, condition("VariablesReady", "False", message="no such variable"))
    for minute, objects in enumerate(([*RESTING, standard(1)], [*RESTING, standard(2)], [*rebased, broken])):
        store.poll(minute, [*objects, cluster_class(name="next")])
    assert told("Class", "message") == [
        "Class was edited, from generation 1 to 2.",
        "Class went from Valid to Broken.",
        f"Cluster on {OLD} was rebased from class standard to class next.",
    ]
    assert told("Finding", "reason") == ["ClassVariablesNotReady"]


def test_a_class_without_a_generation_is_edited_when_what_it_offers_changes(store):
    store.play(
        [[cluster_class(spec={"kubernetesVersions": offered})] for offered in ([OLD], [OLD], [OLD, NEW])]
    )
    assert told("Class", "message") == ["Class was edited."]


def test_a_provider_is_installed_and_removed(store):
    def provider(name):
        inventory = resource("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", name, namespace=name)
        return inventory | {"type": "InfrastructureProvider", "version": "v2.9.0"}

    store.play([[*RESTING, provider(name)] for name in ("aws", "gcp")])
    assert told(field="message") == [
        "Provider aws was removed at v2.9.0.",
        "Provider gcp was installed at v2.9.0.",
    ]


def test_a_provider_is_upgraded(store):
    for minute, version in enumerate(("v2.9.0", "v2.9.1")):
        provider = resource("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "aws", namespace="capa")
        store.poll(minute, [*RESTING, provider | {"type": "InfrastructureProvider", "version": version}])
    assert told(field="message") == ["Provider aws went from v2.9.0 to v2.9.1."]


def test_an_acknowledged_cluster_marks_its_events(store):
    accepted = edit(DOWN, "shop", metadata={"annotations": {"capiscope/acknowledged-until": "2099-01-01"}})
    store.play([RESTING, accepted, RESTING])
    assert told("Health", "acknowledged") == [True, False]


def test_a_poll_that_lost_its_lease_or_crashed_leaves_its_events_to_the_next(store, monkeypatch):
    store.poll(0, RESTING)
    slow, crashing = leases.claim(store.id, at(1)), leases.claim(store.id, at(10))
    with pytest.raises(leases.LeaseLost):
        publish(slow, reading(ASKED), at(1))
    append = events.append
    with monkeypatch.context() as patch:
        patch.setattr(events, "append", lambda rows: append(rows) or 1 / 0)
        with pytest.raises(ZeroDivisionError):
            publish(crashing, reading(ASKED), at(10))
    assert told() == []
    store.poll(20, ASKED)
    assert told() == ["UpgradeStarted"]


def test_an_unchanged_poll_writes_nothing_for_the_feed(store):
    store.play([RESTING, DEGRADED])
    with CaptureQueriesContext(connection) as queries:
        store.again(100)
    assert {query["sql"].split()[0] for query in queries if "collector_event" in query["sql"]} == {"SELECT"}


def test_events_are_pruned(store):
    store.play([RESTING, DEGRADED, RESTING], every=60)
    prune(at(61))
    assert told("Health", "reason") == ["Healthy"]


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time")
@pytest.mark.django_db(transaction=True)
def test_a_follower_misses_no_event_of_concurrent_writers():
    def write(number):
        for _ in range(15):
            with transaction.atomic(), connection.cursor() as cursor:
                events.append([Event(at=at(0), type="RingPassed", kind="Plan", message="Passed.")])
                # Without the lock, a quicker writer would commit a higher id meanwhile.
                cursor.execute("SELECT pg_sleep(%s)", [number / 200])
        connection.close()

    writers, followed = [threading.Thread(target=write, args=[number]) for number in range(4)], [0]
    for writer in writers:
        writer.start()
    writing = True
    while writing:
        writing = any(writer.is_alive() for writer in writers)
        followed += Event.objects.filter(pk__gt=followed[-1]).order_by("pk").values_list("pk", flat=True)
    assert (len(followed[1:]), followed[1:]) == (60, told(field="pk"))


@pytest.mark.parametrize("folder", some([*recordings.FOLDERS, *recordings.ROLLOUT_FOLDERS], 2))
def test_a_recording_gives_each_event_once(folder):
    frames = recordings.frames(folder)
    for frame in frames:
        ingest(frame.objects, frame.at, stale_after=timedelta(hours=1))
        count = Event.objects.count()
        ingest(frame.objects, frame.at, stale_after=timedelta(hours=1))
        assert Event.objects.count() == count
    for model in (Upgrade, Rollout):
        name, records = model.__name__, model.objects.all()
        begun, ended = records.filter(started_at__gt=frames[0].at), records.exclude(finished_at=None)
        assert Counter(told(f"{name}Started", "name")) == Counter(row.name for row in begun)
        assert Counter(told(f"{name}Finished", "reason")) == Counter(row.outcome for row in ended)
    assert not any("flapping" in message for message in told("Upgrade", "message"))
