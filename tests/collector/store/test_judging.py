"""A cluster is judged once and stored: deadlines, new dates and new rules reach the stored rows."""

from datetime import date, timedelta

import pytest
from django.core.management import call_command
from msgspec.structs import replace

from collector.models import ClassSnapshot, ClusterSnapshot, Source
from collector.rules import fleet
from collector.store import judging, leases, load
from collector.store.judging import judge_all_due
from tests.support.builders import NEW, OLD, at, cluster_class, condition, edit, host, rollout, shop, stamp
from tests.support.recordings import ingest
from tests.support.verdicts import Store, codes

pytestmark = pytest.mark.django_db

DAY = 24 * 60
RESTING, ASKED, JOINING, *_ = rollout()
EXPIRING = shop(cp=[host(OLD, status={"certificatesExpiryDate": stamp(300 * DAY)})])


def timeline(store):
    return [(c.kind, c.after) for row in store.snapshots for c in load.changes(row.document.changes)]


def periods(store):
    return list(store.snapshots.order_by("valid_from").values_list("valid_from", "valid_to"))


@pytest.fixture
def stricter_rules(monkeypatch):
    """Call it to install rules under which every cluster is Degraded."""
    assess = fleet.build_report

    def install():
        monkeypatch.setattr(fleet, "build_report", lambda *given: replace(assess(*given), health="Degraded"))
        monkeypatch.setattr(judging, "_rules_digest", lambda: b"stricter")

    return install


def test_a_poll_judges_the_clusters_that_are_due_and_a_stall_enters_history():
    store = Store()
    store.play([[*stage, *shop(name="bank")] for stage in (RESTING, JOINING)])
    assert [store.poll(minute, store.last).clusters_assessed for minute in (30, 31, 32)] == [0, 1, 0]
    assert timeline(store)[-1] == ("State", "Stalled")
    assert [store.clusters(t, past=True)["shop"].upgrade.state for t in (30, 31)] == ["Upgrading", "Stalled"]


def test_the_clock_alone_makes_no_stall():
    store = Store()
    store.play([RESTING, JOINING])
    judge_all_due(at(DAY))
    cluster = store.cluster(DAY)
    assert (cluster.upgrade.state, cluster.stale, store.records[0].stalled_seconds) == ("Upgrading", True, 0)


def test_calendar_findings_need_no_reading():
    store = Store()
    store.poll(0, EXPIRING)
    for days in (1, 100, 280):
        judge_all_due(at(days * DAY))
    assert [codes(store.cluster(days * DAY, past=True)) for days in (1, 100, 280)] == [
        [],
        ["EndOfLifeSoon"],
        ["CertificatesExpiring", "EndOfLife"],
    ]
    assert (store.snapshots.count(), store.view().report.observed_at) == (3, at(0))


def test_a_dump_that_is_older_than_the_last_judging_keeps_history_in_order():
    ingest(EXPIRING, at(0))
    judge_all_due(at(280 * DAY))
    ingest(edit(EXPIRING, "shop", spec={"paused": True}), at(DAY))
    judge_all_due(at(281 * DAY))
    store = Store(ingested=True)
    assert periods(store) == [(at(0), at(DAY)), (at(DAY), at(281 * DAY)), (at(281 * DAY), None)]
    then, now = store.cluster(2 * DAY, past=True), store.cluster()
    assert (then.paused, codes(then), codes(now)) == (True, [], ["CertificatesExpiring", "EndOfLife"])


@pytest.mark.parametrize("ingested", [False, True])
def test_a_changed_rule_reaches_stored_clusters_and_invents_no_change(stricter_rules, ingested):
    store = Store(ingested=ingested)
    young = edit(JOINING, "shop-cp-1", metadata={"creationTimestamp": stamp(0)})
    store.play([[*stage, cluster_class()] for stage in (RESTING, young)])
    changes, records = timeline(store), store.records
    stricter_rules()
    judge_all_due(at(5))
    assert (store.cluster().health, store.snapshots.last().health) == ("Degraded", "Degraded")
    assert store.cluster(4, past=True).health == "Healthy"
    assert (timeline(store), store.records, ClassSnapshot.objects.count()) == (changes, records, 1)


def test_start_up_applies_new_rules(stricter_rules, transactional_db):
    ingest(RESTING, at(0))
    stricter_rules()
    call_command("migrate", verbosity=0)
    assert ClusterSnapshot.objects.get(valid_to=None).health == "Degraded"


def test_a_poll_under_new_rules_records_only_what_changed_in_the_cluster(stricter_rules):
    store = Store()
    store.poll(0, RESTING)
    stricter_rules()
    store.poll(1, ASKED)
    assert timeline(store) == [("Seen", "UpToDate"), ("Target", NEW), ("State", "Pending")]
    assert store.cluster().health == "Degraded"


def test_judging_again_remembers_what_could_not_be_read(stricter_rules):
    store = Store()
    store.poll(0, RESTING)
    store.poll(1, RESTING, refused=["Machine"])
    stricter_rules()
    judge_all_due(at(2))
    assert (store.cluster().upgrade.state, store.cluster().health) == ("Unknown", "Degraded")


def test_a_changed_column_reaches_stored_rows_without_a_new_snapshot():
    store = Store()
    store.poll(0, RESTING)
    store.snapshots.update(providers="\nother\n")
    Source.objects.update(judged_by="another release")
    judge_all_due(at(1))
    assert store.snapshots.get().providers == "\nAWS\nKubeadm\n"


def test_a_sources_own_dates_are_part_of_the_fingerprint():
    Store().poll(0, RESTING)
    store = Store(end_of_life={"1.33": date(2026, 1, 1)})
    judge_all_due(at(1))
    assert codes(store.cluster()) == ["EndOfLife"]


def test_the_fingerprint_follows_the_rules_and_their_data(tmp_path, monkeypatch):
    monkeypatch.setattr(judging, "_PACKAGE", tmp_path)
    digests = set()
    for name in ("rules/cluster/health.py", "rules/end_of_life.toml", "store/columns.py", "terminal.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        digests.add(judging._rules_digest.__wrapped__())
    assert len(digests) == 3


def test_a_source_that_is_being_polled_is_left_to_its_poll(stricter_rules):
    store = Store()
    store.poll(0, RESTING)
    stricter_rules()
    polling = leases.claim(store.id, at(1))
    judge_all_due(at(1))
    assert (store.cluster().health, Source.objects.get().lease) == ("Healthy", polling.lease)


def test_a_message_that_changes_at_every_poll_makes_one_snapshot_an_hour_and_is_always_the_newest():
    store = Store(stale_after=timedelta(days=1))
    for minute in range(0, 150, 10):
        said = f'Try "{minute}" failed \\'
        store.poll(minute, edit(RESTING, "shop-md-0", condition("NodeHealthy", "False", "Down", said)))
        assert said in store.cluster().health_reason
    assert [start for start, _ in periods(store)] == [at(0), at(60), at(120)]


def test_a_label_named_message_is_no_message():
    store = Store()
    store.play(edit(RESTING, "shop", metadata={"labels": {"message": text}}) for text in "ab")
    assert store.snapshots.count() == 2
