"""Gives the demo fleet its past, through the same store as real polls."""

from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from msgspec.structs import replace

from collector.config import Configuration, FleetSettings
from collector.feed_reading import read_due_products
from collector.models import ClusterSnapshot, Coverage, Source
from collector.objects.reading import Reading
from collector.reports import Link
from collector.rules.goals.goal import parse_goal
from collector.rules.goals.plans import Plan, Ring
from collector.sources import demo
from collector.sources.demo import releases, story
from collector.sources.demo.replay import replay
from collector.store import fleet_settings, leases
from collector.store.publish import publish
from collector.store.ring_records import record_passes
from collector.store.sources import configure

# The past is polled sparsely, so that the demo starts in seconds. Both steps are short of a stall.
RECENT, RECENT_STEP, OLDER_STEP = timedelta(hours=1), timedelta(minutes=2), timedelta(minutes=10)
_LINKS = (
    Link("Argo CD", "https://argo.example.com/applications/{namespace}/{name}"),
    Link("Runbook", "https://wiki.example.com/teams/{labels.team}/runbook?cluster={name}"),
)


def configuration(start: datetime) -> Configuration:
    """What the demo has in place of a configuration file."""
    fleet = FleetSettings(
        release_feed=releases.ADDRESS, plans=_plans(start), labels=("team", "env"), links=_LINKS
    )
    return Configuration(demo.specs(start), fleet)


def _plans(start: datetime) -> tuple[Plan, ...]:
    """Today's wave, and the patch before it on a few clusters."""
    today, day, cloud = start.date(), story.DAY, (story.CLOUD,)
    europe = "env=prod,region in (euw1,weu)"
    under_way = Plan(
        name="v1-37",
        goal=parse_goal({"version": ["v1.37"]}),
        selector="env!=ci,team!=media",
        sources=(story.CLOUD, story.DATACENTER),
        due=today + 28 * day,
        rings=(
            Ring(name="dev", selector="env=dev,tier!=sandbox", soak=2 * day),
            Ring(name="staging", selector="env=staging", sources=cloud, soak=day),
            Ring(name="prod-europe", selector=europe, sources=cloud, soak=2 * day, due=today + 5 * day),
            Ring(name="global", selector="tier!=sandbox", soak=3 * day),
        ),
    )
    finished = Plan(
        name="pilot-patch",
        goal=parse_goal({"version": [story.V36]}),
        selector="tier=pilot",
        sources=(story.DATACENTER,),
        due=today - 6 * day,
        rings=(
            Ring(name="staging", selector="env=staging", soak=day),
            Ring(name="prod", selector="env=prod", soak=3 * day),
        ),
    )
    return under_way, finished


def seed(now: datetime) -> Configuration:
    """Puts the demo's configuration in force, and stores its history up to now. Needs a new database."""
    start = now.replace(microsecond=0)
    configured = configuration(start)
    with transaction.atomic():
        fleet_settings.store(configured.fleet)
        read_due_products(now)
        for source in configure(configured.sources, now):
            site = story.site(source.name, start, start)
            next_poll = partial(_next_poll, source.name, start)
            for at, reading in replay(site, start - story.HISTORY, start, next_poll):
                _poll_at_deadlines(source, reading, start, until=at)
                store_poll(source.pk, reading, at, quiet_until=_previous_poll(source.name, start, at))
            _poll_at_deadlines(source, reading, start, until=start)
            # The last change may be long past, and the source is fresh only from its last poll.
            store_poll(source.pk, demo.read(source.spec, now), now, quiet_until=start)
        record_passes(now)
    return configured


def _poll_at_deadlines(source: Source, like: Reading, start: datetime, *, until: datetime) -> None:
    """The replay skips the polls that found nothing new, but a stall needs the one after its deadline."""
    unchanged = Reading(batches=[replace(batch, records=[], deleted=[]) for batch in like.batches])
    due = ClusterSnapshot.objects.filter(source=source, valid_to=None, recheck_at__lt=until)
    while (first := due.order_by("recheck_at").first()) and first.recheck_at:
        if (at := _next_poll(source.name, start, first.recheck_at)) >= until:
            return
        store_poll(source.pk, unchanged, at, quiet_until=_previous_poll(source.name, start, at))


def store_poll(source_id: int, reading: Reading, at: datetime, *, quiet_until: datetime) -> None:
    """Stores a reading as if polls had run since the last one until `quiet_until`, and found nothing new."""
    earlier = Source.objects.filter(pk=source_id, observed_at__lt=quiet_until)
    if earlier.update(observed_at=quiet_until, last_success_at=quiet_until):
        run = Coverage.objects.filter(source=source_id).latest("first_at")
        Coverage.objects.filter(pk=run.pk).update(last_at=quiet_until)
    source = leases.claim(source_id, at)
    assert source is not None, "nothing else polls a source while its history is written"
    publish(source, reading, at)


def _next_poll(source: str, start: datetime, at: datetime) -> datetime:
    step = RECENT_STEP if start - at < RECENT else OLDER_STEP
    poll = at + (start - at) % step
    while not story.is_reachable(source, start, poll):
        poll += step
    return poll


def _previous_poll(source: str, start: datetime, at: datetime) -> datetime:
    poll = at - demo.INTERVAL
    while not story.is_reachable(source, start, poll):
        poll -= demo.INTERVAL
    return poll
