"""Builds the database of the `pages` part, inside an installation.

Today's clusters are really judged. A year of polls would take days, so their past is written in bulk, from
judged rows with other times. Rows are written in the order of time, so the current ones lie scattered.
"""

import sqlite3
from collections import defaultdict
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random
from typing import NamedTuple

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, transaction
from msgspec.structs import replace

from collector.events import EventType
from collector.models import (
    ClassSnapshot,
    ClusterDocument,
    ClusterSnapshot,
    Coverage,
    Event,
    MachineSnapshot,
    Source,
    SourceSnapshot,
    Upgrade,
)
from collector.models.history import span_of
from collector.objects.parse import reading_of
from collector.reports import Outcome
from collector.sources.spec import SourceSpec
from collector.store import leases, load, sources
from collector.store.columns import as_text, order_of, split_tags
from collector.store.machines import cluster_address
from collector.store.publish import publish
from tests.benchmarks.varied import varied_site

HOUR, DAY, YEAR = timedelta(hours=1), timedelta(days=1), timedelta(days=365)
# One cluster in so many scales every day. The others change a few times a year.
SCALING_DAILY, RARE_CHANGES = 32, 4
UPGRADE_TAKES, BETWEEN_UPGRADES = HOUR, 120 * DAY
# How many days ago the wave reached each environment.
WAVE = {"dev": (14, 20), "staging": (1, 6), "prod": (0.1, 1)}
EVENTS_A_SNAPSHOT = 5
# What an older snapshot takes from another judged cluster, which runs the version of that time.
OF_VERSION = (
    *("state", "health", "findings", "versions", "end_of_life", "release_counts", "gate_facts"),
    *("version_order", "target_order", "rollout", "percent", "cause"),
)


class Stretch(NamedTuple):
    valid_from: datetime
    valid_to: datetime | None
    cluster: int
    like: int


def judge_source(name, clusters, now):
    """Not through `ingest`, whose long transaction would keep a second process waiting."""
    reading = reading_of(varied_site(name, clusters, now).objects(now))
    # A kept database stays fresh, although nothing polls it.
    source = sources.register(SourceSpec(name=name, ingested=True, stale_after=30 * DAY))
    publish(leases.claim(source.pk, now), reading, now)


def add_past(now):
    """For SQLite. The first cluster has a message that changes all the time, and so a snapshot an hour."""
    clusters, random = list(ClusterSnapshot.objects.order_by("source__name", "pk")), Random(0)
    at_rest, moving = defaultdict(list), [each for each in clusters if each.state == "Upgrading"]
    for each in clusters:
        if (each.state, each.health, each.rollout) == ("UpToDate", "Healthy", ""):
            at_rest[_minor(each)].append(each)
    stretches, upgrades = [], []
    for number, cluster in enumerate(clusters):
        eras = _eras(random, cluster, at_rest, now)
        every = HOUR if number == 0 else DAY if number % SCALING_DAILY == 0 else None
        stretches += _stretches(random, cluster, eras, random.choice(moving or clusters), every, now)
        upgrades += [(cluster, old, new, at) for (_, old), (at, new) in pairwise(eras)]
    stretches.sort(key=lambda each: each.valid_from)
    connection.cursor().execute("PRAGMA journal_mode=OFF")
    with connection.constraint_checks_disabled(), transaction.atomic():
        with _without_indexes(ClusterSnapshot, MachineSnapshot, Event):
            _write_snapshots(stretches, noisy=clusters[0])
            _write_machines(clusters, upgrades, stretches, now)
            _write_events()
        _write_upgrades(upgrades)
        _write_polls(now)
    connection.cursor().execute("PRAGMA journal_mode=WAL")


def _minor(cluster):
    return int(cluster.version_order[6:12] or 0)


def _eras(random, cluster, at_rest, now):
    """Since when the cluster ran each version, oldest first, with a judged cluster that runs that version."""
    env = next(tag[4:] for tag in split_tags(cluster.labels) if tag.startswith("env="))
    at = now - random.uniform(*(WAVE[env] if _minor(cluster) == 37 else (25, 120))) * DAY
    is_busy = cluster.state != "UpToDate" or cluster.health != "Healthy" or cluster.rollout
    eras, minor = [], _minor(cluster)
    like = random.choice(at_rest[minor]) if is_busy and at_rest[minor] else cluster
    while at > now - YEAR + DAY and at_rest[minor - 1]:
        eras.append((at, like))
        at, minor = at - BETWEEN_UPGRADES * random.uniform(0.8, 1.2), minor - 1
        like = random.choice(at_rest[minor])
    return [(now - YEAR, like), *reversed(eras)]


def _stretches(random, cluster, eras, moving, every, now):
    if every:
        changes = [now - YEAR + every * (n + random.random()) for n in range(YEAR // every)]
    else:
        changes = [now - YEAR * random.random() for _ in range(RARE_CHANGES)]
    like_from = dict(eras) | {at - UPGRADE_TAKES: moving for at, _ in eras[1:]}
    if eras[-1][1] is not cluster:
        like_from[now - HOUR * random.random()] = cluster
    like, starts = None, sorted({*changes, *like_from})
    for start, end in pairwise([*starts, None]):
        like = like_from.get(start, like)
        yield Stretch(start, end, cluster.pk, like.pk)


@contextmanager
def _without_indexes(*models):
    """To build an index once costs far less than to keep it up row by row."""
    if connection.vendor == "sqlite":
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOTNULL AND tbl_name = %s"
    else:
        query = "SELECT indexname, indexdef FROM pg_indexes WHERE indexname !~ '_pkey$' AND tablename = %s"
    with connection.cursor() as cursor:
        indexes = []
        for model in models:
            cursor.execute(query, [model._meta.db_table])
            indexes += cursor.fetchall()
        for name, _ in indexes:
            cursor.execute(f'DROP INDEX "{name}"')
        yield
        for _, definition in indexes:
            cursor.execute(definition)


def _times(start, end):
    stamp = connection.ops.adapt_datetimefield_value
    return stamp(start), stamp(end), end and span_of(start, end)


def _temporary(name, columns, rows):
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE {name} (id INTEGER PRIMARY KEY, {', '.join(columns)})")
        cursor.executemany(f"INSERT INTO {name} VALUES (NULL{', %s' * len(columns)})", rows)


def _rewrite(model, tables, **changed):
    """Replaces the rows by those of a join, in which `judged` is the table as it was."""
    table, columns = model._meta.db_table, [field.column for field in model._meta.fields]
    names = ", ".join(f'"{column}"' for column in columns)
    values = ", ".join(changed.get(column, f'judged."{column}"') for column in columns)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE judged AS SELECT * FROM {table}")
        key = "cluster_address" if model is MachineSnapshot else model._meta.pk.column
        cursor.execute(f"CREATE INDEX judged_by_key ON judged ({key})")
        cursor.execute(f"DELETE FROM {table}")
        cursor.execute(f"INSERT INTO {table} ({names}) SELECT {values} FROM {tables}")
        cursor.execute("DROP TABLE judged")


def _write_snapshots(stretches, noisy):
    rows = ((*_times(start, end), cluster, like) for start, end, cluster, like in stretches)
    _temporary("past", ("valid_from", "valid_to", "span", "cluster", "alike"), rows)
    # CROSS JOIN keeps SQLite to the order of `past`.
    _rewrite(
        ClusterSnapshot,
        "past CROSS JOIN judged ON judged.id = past.cluster CROSS JOIN judged other ON other.id = past.alike",
        **{column: f"past.{column}" for column in ("id", "valid_from", "valid_to", "span")},
        **{column: f"other.{column}" for column in OF_VERSION},
        last_read_at="past.valid_to",
    )
    _rewrite(
        ClusterDocument,
        "past CROSS JOIN judged ON snapshot_id = past.cluster",
        snapshot_id="past.id",
        # A snapshot that differs only in a message lists no change.
        changes=f"IIF(past.cluster = {noisy.pk}, '[]', changes)",
    )


def _write_machines(clusters, upgrades, stretches, now):
    """An upgrade replaces every Machine of its cluster, and any other change ends one extra Machine."""
    addresses = {each.pk: cluster_address(each.source_id, each.namespace, each.name) for each in clusters}
    replaced = {pk: [now - YEAR] for pk in addresses}
    for cluster, *_, at in upgrades:
        replaced[cluster.pk].append(at)
    lives = [(*life, pk, True) for pk, times in replaced.items() for life in pairwise([*times, None])]
    lives += [(start, end, pk, False) for start, end, pk, _ in stretches[::2] if end]
    lives.sort(key=lambda life: life[0])
    rows = ((*_times(start, end), addresses[pk], whole) for start, end, pk, whole in lives)
    _temporary("lives", ("valid_from", "valid_to", "span", "address", "whole"), rows)
    first = "SELECT MIN(id) FROM judged one WHERE one.cluster_address = address"
    _rewrite(
        MachineSnapshot,
        f"lives CROSS JOIN judged ON cluster_address = address AND (whole OR judged.id = ({first}))",
        **{column: f"lives.{column}" for column in ("valid_from", "valid_to", "span")},
        id="NULL",
        name="judged.name || IIF(whole, '', '-extra')",
    )


def _write_events():
    types = [each.value for each in EventType if each.startswith(("Upgrade", "Rollout", "Health"))]
    _temporary("types", ("type",), [(each,) for each in types])
    _temporary("turns", ("turn",), [(turn,) for turn in range(EVENTS_A_SNAPSHOT)])
    copied = "source_id, namespace, name, uid, labels, cluster_class, providers, versions, acknowledged"
    connection.cursor().execute(
        f"INSERT INTO {Event._meta.db_table} "
        f"({copied}, at, type, kind, message, reason, cause, object_kind, object_name) "
        f"SELECT {copied}, valid_from, type, 'Cluster', type || ' of ' || name || ' at ' || valid_from, "
        "'', 'The Machine ' || name || ' waits for its Node to be drained.', 'Machine', name "
        f"FROM {ClusterSnapshot._meta.db_table} snapshot CROSS JOIN turns "
        f"CROSS JOIN types ON types.id = 1 + (snapshot.id + turn) % {len(types)}"
    )


def _write_upgrades(upgrades):
    model = Upgrade.objects.earliest("pk")
    tracker, rows = load.tracker(model), []
    for cluster, old, new, at in sorted(upgrades, key=lambda each: each[-1]):
        same = {"namespace": cluster.namespace, "name": cluster.name, "uid": cluster.uid}
        same |= {"started_at": at - UPGRADE_TAKES, "finished_at": at, "outcome": Outcome.COMPLETED}
        first, last = (split_tags(each.versions)[0] for each in (old, new))
        record = replace(tracker.record, **same, from_version=first, to_version=last)
        rows.append(
            Upgrade(
                **same,
                **{name: getattr(cluster, name) for name in ("source_id", "labels", "providers")},
                cluster_class=cluster.cluster_class,
                from_order=order_of(first),
                to_order=order_of(last),
                through=new.versions,
                seconds=UPGRADE_TAKES.seconds,
                format=model.format,
                tracker=as_text(replace(tracker, record=record)),
            )
        )
    Upgrade.objects.bulk_create(rows, batch_size=200)


def _write_polls(now):
    """Each source was polled all year, with a restart of capiscope every week."""
    for model in (SourceSnapshot, ClassSnapshot):
        model.objects.update(valid_from=now - YEAR)
    Source.objects.update(added_at=now - YEAR)
    Coverage.objects.all().delete()
    restarts = [now - YEAR + 7 * DAY * week for week in range(52)]
    Coverage.objects.bulk_create(
        Coverage(source=source, first_at=first, last_at=last, complete=True)
        for first, last in pairwise([*restarts, now])
        for source in Source.objects.all()
    )


def copy_from(path):
    """Fills a new PostgreSQL database with the rows of an SQLite file."""
    models = list(apps.get_app_config("collector").get_models())
    with closing(sqlite3.connect(path)) as file, connection.cursor() as cursor:
        # The rows are known to be consistent, so foreign keys need no check.
        cursor.execute("SET session_replication_role = replica")
        with _without_indexes(ClusterSnapshot, MachineSnapshot, Event):
            for model in models:
                table = model._meta.db_table
                columns = ", ".join(f'"{field.column}"' for field in model._meta.fields)
                cursor.execute(f"DELETE FROM {table}")
                with cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    for row in file.execute(f"SELECT {columns} FROM {table}"):
                        copy.write_row(row)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
        # As autovacuum would.
        cursor.execute("VACUUM ANALYZE")
        cursor.execute("CHECKPOINT")
