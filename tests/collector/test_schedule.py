"""What beat sends, seen on an in-memory queue."""

from datetime import timedelta

import pytest
from django.utils import timezone

from collector.celery import QUEUE, app, use_broker
from collector.config import ConfigError, Configuration, FleetSettings
from collector.models import Source
from collector.schedule import CHORES, HUNG_POLLS, Schedule
from collector.services import find_tasks
from collector.sources.spec import SourceSpec
from collector.store import fleet_settings, leases
from collector.store.sources import register

pytestmark = pytest.mark.django_db
A, B = SourceSpec(name="a"), SourceSpec(name="b", interval=timedelta(minutes=1))


def take():
    """Empties the queue, as a worker would."""
    names = dict(Source.objects.values_list("pk", "name"))
    taken = []
    with app.connection_for_read() as broker:
        queue = app.amqp.queues[QUEUE](broker.default_channel)
        while message := queue.get(no_ack=True, accept=["json"]):
            arguments = message.decode()[0]
            taken.append(names.get(arguments[0]) if arguments else message.headers["task"].split(".")[1])
    return sorted(taken, key=str)


def later(seconds):
    return timezone.now() + timedelta(seconds=seconds)


def sent(schedule, seconds):
    schedule.tick(later(seconds))
    return take()


@pytest.fixture(autouse=True)
def _empty_queue(db):
    use_broker(None)
    take()


def test_each_source_is_polled_at_once_and_then_at_its_own_interval():
    schedule = Schedule(Configuration([A, B]))

    assert [sent(schedule, seconds) for seconds in (0, 10, 40, 80)] == [
        ["a", "b", "judge", "prune"],
        [],
        ["a"],
        ["a", "b"],
    ]


def test_pruning_and_judging_run_at_the_start_and_then_regularly_even_with_nothing_to_poll():
    schedule = Schedule(Configuration([]))

    assert [sent(schedule, hours * 3600) for hours in (0, 0.5, 23, 25)] == [
        ["judge", "prune"],
        [],
        ["judge"],
        ["judge", "prune"],
    ]


def test_two_beats_send_each_poll_once():
    beats = Schedule(Configuration([A])), Schedule(Configuration([A]))

    assert [sent(beat, seconds).count("a") for seconds in (0, 40) for beat in beats] == [1, 0, 1, 0]


def test_the_queue_does_not_grow_while_no_worker_runs():
    schedule = Schedule(Configuration([A, B]))
    for minute in range(20):
        schedule.tick(later(60 * minute))

    assert take() == ["a", "b", "judge", "prune"]
    assert sent(schedule, 60 * 20) == ["a", "b"]


def test_a_source_is_not_sent_again_until_its_lease_ends():
    schedule = Schedule(Configuration([A]))
    sent(schedule, 0)
    leases.claim(Source.objects.get().pk, timezone.now())

    assert [sent(schedule, seconds) for seconds in (100, 200)] == [[], ["a"]]


def test_an_unreadable_list_changes_nothing_and_is_logged_once(caplog):
    def reload():
        raise ConfigError("It is cut short.")

    schedule = Schedule(Configuration([A]), reload)

    assert [sent(schedule, seconds).count("a") for seconds in (0, 40)] == [1, 1]
    assert caplog.messages == ["The configuration is kept as it was. It is cut short."]


def test_settings_update_an_ingested_source_but_create_or_revive_none():
    for name in ("kept", "retired"):
        register(SourceSpec(name=name, ingested=True))
    Source.objects.filter(name="retired").update(retired_at=timezone.now())
    week = timedelta(days=7)

    schedule = Schedule(
        Configuration(
            [SourceSpec(name=name, ingested=True, stale_after=week) for name in ("kept", "retired", "unseen")]
        )
    )

    assert [(each.name, each.spec.fresh_for) for each in Source.objects.filter(retired_at=None)] == [
        ("kept", week)
    ]
    assert sent(schedule, 0) == ["judge", "prune"]


@pytest.mark.parametrize("step", [300, 3 * 86400])
def test_polls_and_reloads_go_on_after_the_clock_steps_back(step):
    specs = [A]
    schedule = Schedule(Configuration([A]), lambda: Configuration(list(specs)))
    sent(schedule, 0)
    leases.claim(Source.objects.get().pk, timezone.now())
    specs.append(B)

    assert sent(schedule, -step) == ["a", "b", "judge", "prune"]
    assert sent(schedule, 10 - step) == []


def test_the_fleets_settings_are_stored_and_follow_the_file():
    files = [Configuration([A], FleetSettings(release_feed="/first"))]
    schedule = Schedule(files[0], lambda: files[-1])
    assert fleet_settings.load().release_feed == "/first"

    fleet_settings.store(FleetSettings(release_feed="/of-an-ingest"))
    sent(schedule, 5)
    assert fleet_settings.load().release_feed == "/first"

    files.append(Configuration([A]))
    sent(schedule, 10)
    assert fleet_settings.load() == FleetSettings()


def test_the_feed_is_read_only_while_it_is_set_and_as_soon_as_it_changes():
    files = [Configuration()]
    schedule = Schedule(files[0], lambda: files[-1])

    def reads_feed(address, seconds):
        files.append(Configuration([], FleetSettings(release_feed=address)))
        return "feed" in sent(schedule, seconds)

    steps = [(None, 0), ("/a", 10), ("/a", 20), ("/b", 30), ("/b", 3600), (None, 7200)]
    assert [reads_feed(*step) for step in steps] == [False, True, False, True, True, False]


def test_sources_that_hung_take_turns_and_never_keep_a_healthy_one_waiting():
    names = [f"hung-{number:03}" for number in range(HUNG_POLLS + 20)]
    schedule = Schedule(Configuration([*(SourceSpec(name=name) for name in names), A, B]))
    Source.objects.filter(name__in=names).update(state="Failed", last_poll_seconds=20)
    Source.objects.filter(name="b").update(state="Failed", last_poll_seconds=0.1)

    assert sent(schedule, 0) == ["a", "b", *names[:HUNG_POLLS], "judge", "prune"]
    assert sent(schedule, 1) == []
    polls = [leases.claim(each.pk, later(1)) for each in Source.objects.filter(name__in=names[:HUNG_POLLS])]
    assert sent(schedule, 40) == ["a"]
    for poll in polls[:5]:
        leases.release(poll)
    assert sent(schedule, 41) == names[HUNG_POLLS : HUNG_POLLS + 5]


def test_a_worker_knows_every_chore_that_beat_sends():
    find_tasks()
    assert CHORES.keys() <= app.tasks.keys()
