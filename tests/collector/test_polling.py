"""One poll, with the reader replaced. Real readers and real processes are in tests/end_to_end."""

from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import DatabaseError, connection
from django.utils import timezone

from collector import polling, tasks
from collector.models import ClusterSnapshot, Coverage, Source, Upgrade
from collector.objects.parse import reading_of
from collector.objects.reading import SourceError
from collector.reports import SourceState
from collector.sources.spec import SourceSpec
from collector.store import leases
from collector.store.load import source_views
from collector.store.sources import register
from tests.end_to_end.fleet import stages
from tests.support.live import cluster

pytestmark = pytest.mark.django_db(transaction=True)
BEFORE, DURING, AFTER = map(reading_of, stages())


@pytest.fixture
def source():
    return register(SourceSpec(name="prod"))


@pytest.fixture
def poll(source, monkeypatch):
    """Polls once. `outcome` is a reading, an error, or a function that gives a reading."""

    def poll(outcome, after_lease=None):
        def read(spec, cursors):
            if isinstance(outcome, Exception):
                raise outcome
            return outcome() if callable(outcome) else outcome

        monkeypatch.setattr("collector.sources.live.read", read)
        return polling.poll(source.pk, after_lease)

    return poll


def states():
    return list(ClusterSnapshot.objects.order_by("pk").values_list("state", flat=True))


def test_failures_keep_the_data_and_are_retried_ever_more_slowly(poll):
    poll(BEFORE)
    waits = []
    for _ in range(5):
        assert poll(SourceError("It is down.")).problem == "It is down."
        failed = Source.objects.get()
        waits.append((failed.next_poll_at - failed.last_poll_at).seconds)

    assert waits == [30, 60, 120, 240, 240]
    assert states() == ["UpToDate"]
    assert poll(BEFORE).state is SourceState.OK
    assert Source.objects.get().failures == 0


def test_the_interval_runs_from_the_start_of_a_poll_however_long_it_was_queued(poll, source, clock):
    Source.objects.update(next_poll_at=timezone.now() + source.spec.interval)
    clock.shift(25)
    started = timezone.now()

    poll(lambda: clock.shift(4) or BEFORE, after_lease=source.lease)

    assert Source.objects.get().next_poll_at == started + source.spec.interval


def test_a_poll_that_beat_did_not_send_or_that_is_dropped_leaves_the_schedule_alone(poll, source):
    Source.objects.update(next_poll_at=(due := timezone.now() + timedelta(seconds=5)))

    assert poll(BEFORE)
    assert poll(BEFORE, after_lease=source.lease) is None

    assert Source.objects.get().next_poll_at == due


@pytest.mark.parametrize(("interval", "wait"), [(60, 300), (3600, 3600)])
def test_backoff_ends_at_five_minutes_or_the_interval(interval, wait):
    assert polling.backoff(timedelta(seconds=interval), 10_000) == timedelta(seconds=wait)


def test_a_crash_is_a_failed_poll_that_quotes_nothing(poll, caplog):
    secret = "hunter2"

    polled = poll(KeyError(secret))

    assert (polled.state, Source.objects.get().leased_until) == (SourceState.FAILED, None)
    assert "KeyError" in polled.problem
    assert "test_polling.py" in caplog.text
    assert secret not in caplog.text + Source.objects.get().error


def test_a_source_that_is_being_polled_is_left_alone(poll):
    inner = []

    poll(lambda: inner.append(poll(AFTER)) or BEFORE)

    assert (inner, states()) == ([None], ["UpToDate"])


def test_a_task_that_was_overtaken_in_the_queue_does_nothing(poll, source):
    assert poll(BEFORE, after_lease=source.lease)

    assert poll(DURING, after_lease=source.lease) is None
    assert (states(), Source.objects.get().leased_until) == (["UpToDate"], None)


def test_a_retired_source_is_not_polled(poll):
    Source.objects.update(retired_at=timezone.now())

    assert poll(BEFORE) is None


def test_an_old_reading_that_arrives_late_does_not_reopen_an_upgrade(poll):
    def slowly():
        Source.objects.update(leased_until=timezone.now())
        poll(AFTER)
        return DURING

    poll(BEFORE)
    poll(DURING)

    assert poll(slowly) is None
    assert states() == ["UpToDate", "Upgrading", "UpToDate"]
    assert [upgrade.outcome for upgrade in Upgrade.objects.all()] == ["Completed"]


def test_pruning_follows_the_retention_setting_and_keeps_upgrade_records(poll, settings, time_machine):
    for reading in (BEFORE, DURING, AFTER):
        poll(reading)
    settings.RETENTION_DAYS = 10
    counts = []
    for days in (9, 2):
        time_machine.move_to(timezone.now() + timedelta(days=days))
        tasks.prune_history()
        counts.append(ClusterSnapshot.objects.count())

    assert (counts, Upgrade.objects.count()) == ([3, 1], 1)


def shown():
    (view,) = source_views(Source.objects.all(), timezone.now()).values()
    return view.report


@pytest.fixture
def clock(time_machine, monkeypatch):
    """Stands still, but for `shift`. Polls measure their duration by it too."""
    time_machine.move_to(timezone.now(), tick=False)
    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=lambda: timezone.now().timestamp()))
    return time_machine


def test_a_reading_is_dated_at_the_start_of_its_poll(poll, clock):
    began = timezone.now()

    poll(lambda: clock.shift(20) or BEFORE)

    assert shown().observed_at == shown().last_success_at == ClusterSnapshot.objects.get().valid_from == began


@pytest.mark.parametrize(("stale_after", "stale"), [(None, False), (timedelta(seconds=90), True)])
def test_slow_polls_stay_fresh_by_default_but_a_set_limit_is_kept(poll, clock, stale_after, stale):
    register(SourceSpec(name="prod", stale_after=stale_after))
    seen = []
    for _ in range(3):
        poll(lambda: clock.shift(80) or seen.append(shown().stale) or BEFORE)

    assert seen[1:] == [stale, stale]


def test_one_slow_poll_leaves_no_gap_in_the_history(poll, clock):
    poll(lambda: clock.shift(110) or DURING)
    assert not shown().stale
    poll(DURING)

    assert Coverage.objects.count() == 1


@pytest.mark.parametrize("step", [timedelta(minutes=5), timedelta(days=3)])
def test_a_source_is_stale_after_the_clock_steps_back_and_fresh_after_the_next_poll(
    poll, source, clock, step
):
    poll(BEFORE)
    poll(DURING)
    leases.claim(source.pk, before := timezone.now())
    clock.shift(-step)

    assert (shown().state, shown().stale) == (SourceState.FAILED, True)
    assert "in the future" in shown().error

    poll(AFTER)

    assert (shown().state, shown().stale, shown().observed_at) == (SourceState.OK, False, timezone.now())
    assert "stepped back" in shown().warnings[-1]
    assert ClusterSnapshot.objects.get(valid_to=None).state == "UpToDate"
    assert {row.valid_from for row in ClusterSnapshot.objects.all()} == {before}
    clock.shift(100)
    assert shown().stale


def test_a_source_whose_polls_are_no_longer_recorded_fails(poll, clock):
    poll(BEFORE)

    clock.shift(170)
    assert shown().state is SourceState.OK
    clock.shift(20)
    assert shown().state is SourceState.FAILED
    assert "the workers and the broker" in shown().error


@pytest.mark.parametrize(
    ("pragma", "undo", "cause"),
    [
        ("max_page_count = 1", "max_page_count = 1000000", "disk is full"),
        ("query_only = 1", "query_only = 0", "readonly"),
    ],
)
def test_a_database_that_takes_nothing_more_fails_the_source_with_its_cause(poll, pragma, undo, cause):
    poll(BEFORE)
    many = reading_of([found for n in range(200) for found in cluster(f"shop-{n}", "team")])
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute(f"PRAGMA {pragma}")
        try:
            with suppress(DatabaseError):
                poll(many)
            failed = shown()
        finally:
            cursor.execute(f"PRAGMA {undo}")

    assert failed.state is SourceState.FAILED
    assert cause in failed.error
    poll(BEFORE)
    assert shown().state is SourceState.OK


def test_each_cause_of_an_outage_is_logged_once_and_so_is_its_end(source, monkeypatch, caplog):
    down, slow = SourceError("It is down."), SourceError("It is slow.")
    outcomes = [down, slow, down, slow, KeyError(), KeyError(), BEFORE, BEFORE, down, down]

    def read(spec, cursors):
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    monkeypatch.setattr("collector.sources.live.read", read)
    caplog.set_level("INFO", "collector")
    while outcomes:
        tasks.poll_source(source.pk, Source.objects.get().lease)

    expected = ["is down", "is slow", "test_polling.py", "KeyError", "prod: Ok", "is down"]
    assert len(caplog.messages) == len(expected)
    assert all(words in message for words, message in zip(expected, caplog.messages, strict=True))
