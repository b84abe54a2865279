"""The steps that run inside an installation, with its database."""

import gc
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from collector.config import FleetSettings
from collector.config.plans import parse as parse_plans
from collector.demo import store_poll
from collector.events import EventType
from collector.models import ClusterSnapshot, Event, Source, Upgrade
from collector.objects.parse import reading_of
from collector.sources import live
from collector.sources.demo import plans
from collector.sources.demo.replay import replay
from collector.sources.demo.story import sized_site
from collector.sources.spec import DEFAULT_INTERVAL, SourceSpec
from collector.store import fleet_settings, leases, sources
from collector.store.publish import publish
from collector.store.ring_records import record_passes
from tests.benchmarks.figures import require

YEAR = timedelta(days=365)
QUARTERLY = ("v1.34.12", "v1.35.9", "v1.36.5", "v1.37.1")


def snapshots():
    return ClusterSnapshot.objects.count()


def work_of_poll():
    source = leases.claim(Source.objects.get().pk, timezone.now())
    published = publish(source, live.read(source.spec, bytes(source.cursors)), timezone.now())
    return published.snapshots_written, published.clusters_assessed


def fill(names, clusters, machines, times, paths, plans):
    """Stores a simulated fleet as of each time. Gives each path's queries after one source and after all."""
    site = sized_site(clusters, machines, times[-1])
    readings = [(at, reading_of(site.objects(at))) for at in times]
    counts = []
    fleet_settings.store(FleetSettings(plans=parse_plans(plans, "plans", Path())))
    for name in names:
        for at, reading in readings:
            sources.ingest(SourceSpec(name=name, ingested=True), reading, at)
        if name in (names[0], names[-1]):
            record_passes(times[-1])
            counts.append({path: _queries(path) for path in paths})
    if connection.vendor == "postgresql":
        # As autovacuum would within a minute.
        connection.cursor().execute("VACUUM ANALYZE")
    return counts[0], counts[-1]


def fill_events(count, now):
    """A year of events, dealt out in turn to the stored clusters."""
    columns = ("source_id", "namespace", "name", "uid", "labels", "cluster_class", "providers", "versions")
    clusters = list(ClusterSnapshot.objects.filter(valid_to=None).order_by("name").values_list(*columns))
    types = [each.value for each in EventType if each.startswith(("Upgrade", "Rollout", "Health"))]
    text = {"kind": "Cluster", "message": "m" * 80, "cause": "c" * 160, "reason": "", "acknowledged": False}
    text |= {"object_kind": "", "object_name": ""}
    names = ("at", "type", *columns, *text)
    # Building a model instance for each row would take minutes.
    insert = (
        f"INSERT INTO {Event._meta.db_table} ({', '.join(names)}) VALUES ({', '.join(['%s'] * len(names))})"
    )
    stamp = connection.ops.adapt_datetimefield_value
    rows = (
        (
            stamp(now - YEAR * (1 - n / count)),
            types[n % len(types)],
            *clusters[n % len(clusters)],
            *text.values(),
        )
        for n in range(count)
    )
    with transaction.atomic():
        connection.cursor().executemany(insert, rows)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
    return Event.objects.count()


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


def _queries(path):
    with CaptureQueriesContext(connection) as queries:
        _get(path)
    return len(queries)
