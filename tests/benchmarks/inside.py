"""The steps that run inside an installation, with its database."""

import gc
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.db import connection
from django.db.models import Count, F
from django.test import Client
from django.utils import timezone

from collector.config import FleetSettings
from collector.config.plans import parse as parse_plans
from collector.demo import store_poll
from collector.models import ClusterSnapshot, Coverage, Event, MachineSnapshot, Source, Upgrade
from collector.objects.parse import reading_of
from collector.sources import live
from collector.sources.demo import plans
from collector.sources.demo.replay import replay
from collector.sources.demo.story import sized_site
from collector.sources.spec import DEFAULT_INTERVAL, SourceSpec
from collector.store import fleet_settings, leases, load, sources
from collector.store.publish import publish
from collector.store.ring_records import record_passes
from tests.benchmarks.figures import require
from tests.benchmarks.page_groups import SOURCES, Landmarks

YEAR = timedelta(days=365)
QUARTERLY = ("v1.34.12", "v1.35.9", "v1.36.5", "v1.37.1")


def snapshots():
    return ClusterSnapshot.objects.count()


def work_of_poll():
    source = leases.claim(Source.objects.get().pk, timezone.now())
    published = publish(source, live.read(source.spec, bytes(source.cursors)), timezone.now())
    return published.snapshots_written, published.clusters_assessed


def follow_plans(plans):
    fleet_settings.store(FleetSettings(plans=parse_plans(plans, "plans", Path())))
    record_passes(timezone.now())
    # Moves SQLite's write-ahead log into the database's file, which is copied alone.
    connection.close()


def describe_fleet():
    current = ClusterSnapshot.objects.filter(valid_to=None)
    return (
        f"{current.count():,} clusters of {current.values('gate_facts').distinct().count():,} kinds, "
        f"{MachineSnapshot.objects.filter(valid_to=None).count():,} Machines, "
        f"{snapshots():,} snapshots, {Event.objects.count():,} events"
    )


def landmarks():
    """The paths of the clusters with the shortest and the longest history, and the newest event."""
    counted = ClusterSnapshot.objects.filter(source__name=SOURCES[0]).values_list("namespace", "name")
    ordered = list(counted.annotate(count=Count("*")).order_by("count", "name"))
    quiet, noisy = (f"clusters/{SOURCES[0]}/{each[0]}/{each[1]}" for each in (ordered[0], ordered[-1]))
    newest = Event.objects.latest("pk")
    return Landmarks(quiet, noisy, newest.at, newest.pk)


def mark_polled(sources=1):
    """Marks the sources whose turn it is as just polled and changed, which voids what is kept of them."""
    now = timezone.now()
    for source in Source.objects.order_by("observed_at").values_list("pk", flat=True)[:sources]:
        Source.objects.filter(pk=source).update(
            observed_at=now, last_success_at=now, last_poll_at=now, edition=F("edition") + 1
        )
        run = Coverage.objects.filter(source=source).latest("first_at")
        Coverage.objects.filter(pk=run.pk).update(last_at=now)


def change_a_message(hours):
    """Polls a cluster whose message differs each time. Gives polls, snapshots, and whether the last shows."""
    now = datetime.now(UTC).replace(microsecond=0)
    site = sized_site(1, 3, now)
    site = replace(site, plans=(replace(site.plans[0], upgrades=(), trouble=None),))
    objects, source = site.objects(now), sources.register(SourceSpec(name="noisy"))
    cluster = next(each for each in objects if each["kind"] == "Cluster")
    available = next(each for each in cluster["status"]["conditions"] if each["type"] == "Available")
    polls = timedelta(hours=hours) // DEFAULT_INTERVAL
    for number in range(polls):
        available |= {"status": "False", "reason": "NotAvailable", "message": f"Attempt {number} failed"}
        cluster["metadata"]["resourceVersion"] = str(number)
        at = now + number * DEFAULT_INTERVAL
        publish(leases.claim(source.pk, at), reading_of(objects), at)
    shown = load.stored_report(ClusterSnapshot.objects.get(valid_to=None))
    return polls, snapshots(), available["message"] in repr(shown)


def cost_of_fleet(name, clusters, machines):
    """CPU seconds to parse, assess and store a fleet, and to show its first cluster."""
    now = datetime.now(UTC)
    site = sized_site(clusters, machines, now)
    objects = site.objects(now)
    # The collector need not walk through the input, which a poll never holds all at once.
    gc.freeze()
    started = time.process_time()
    sources.ingest(SourceSpec(name=name, ingested=True), reading_of(objects), now)
    stored = time.process_time()
    _get(f"/clusters/{name}/{site.plans[0].namespace}/{site.plans[0].name}")
    return stored - started, time.process_time() - stored


def live_a_year(clusters, machines):
    """Four upgrades of each cluster, polled at the default interval. Gives bytes, snapshots and upgrades."""
    now = datetime.now(UTC).replace(microsecond=0)
    since, site = now - YEAR, sized_site(clusters, machines, now)
    upgrades = tuple(plans.Upgrade(since + YEAR * (n + 1) / 5, (to,)) for n, to in enumerate(QUARTERLY))
    quiet = {"created": since - YEAR, "version": "v1.33.13", "trouble": None, "pace": timedelta(minutes=3)}
    site = replace(site, plans=tuple(replace(plan, upgrades=upgrades, **quiet) for plan in site.plans))
    source, empty = sources.register(SourceSpec(name="year")), _database_bytes()
    for at, reading in replay(site, since, now, lambda at: at + (now - at) % DEFAULT_INTERVAL):
        store_poll(source.pk, reading, at, quiet_until=at - DEFAULT_INTERVAL)
    return _database_bytes() - empty, snapshots(), Upgrade.objects.filter(outcome="Completed").count()


def _database_bytes():
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return Path(connection.settings_dict["NAME"]).stat().st_size
        cursor.execute("VACUUM")
        cursor.execute("SELECT pg_database_size(current_database())")
        return cursor.fetchone()[0]


def _get(path):
    response = Client(headers={"host": "localhost"}).get(path)
    require(response.status_code == 200, f"{path} answered {response.status_code}")
