"""Stores the outcome of a poll: everything is worked out first, and written in one short transaction."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from importlib.metadata import version
from typing import NamedTuple

import msgspec
from django.db import transaction

from collector.models import ClusterSnapshot, Coverage, Source, StoredObject
from collector.objects.reading import Reading
from collector.objects.records import RECORD_FORMAT, SHARED_KEY, Malformed, Record
from collector.reports import SourceState
from collector.rules.fleet import assess_classes, assess_clusters, assess_source
from collector.rules.history.upgrades import Poll
from collector.rules.source_facts import SourceFacts, lasting_gaps, source_facts_of
from collector.store import leases
from collector.store.columns import digest
from collector.store.objects import Delta, decode, delta_of
from collector.store.snapshots import History

_RELEASE = version("capiscope")
_CLUSTERS_AT_ONCE = 200
_MAX_WARNINGS = 50


class Published(NamedTuple):
    state: SourceState
    clusters_assessed: int
    snapshots_written: int


def publish(source: Source, reading: Reading, now: datetime, *, seconds: float | None = None) -> Published:
    """`source` is as `leases.claim` gave it. Raises LeaseLost, and writes nothing, if it was taken over."""
    # Workers' clocks differ a little, and history must not run backwards.
    now = max(now, source.observed_at or now)
    spec = source.spec
    basis = _basis(source, reading)
    same_basis = basis == source.assessed_by
    delta = delta_of(source, reading, same_scope=same_basis)
    history = History(
        source,
        Poll(now, source.observed_at, spec.stall_after, spec.fresh_for),
        new_deadlines=basis.partition("/")[0] != source.assessed_by.partition("/")[0],
    )
    if missed := history.poll.missed:
        history.miss_polls(missed)

    state = SourceState.PARTIAL if reading.gaps else SourceState.OK
    fields: dict[str, object] = {}
    assessed = 0
    if delta.touched or not same_basis:
        source_facts = source_facts_of(reading, delta.records({SHARED_KEY}))
        assessed = _assess(history, delta, source_facts, everything=not same_basis)
        fields["management"] = msgspec.to_builtins(assess_source(reading, source_facts))
    if not reading.gaps:
        fields["last_success_at"] = now

    with transaction.atomic():
        leases.release(
            source,
            state=state,
            error=reading.problem or "",
            warnings=_warnings(reading, delta),
            cursors=reading.cursors,
            assessed_by=basis,
            observed_at=now,
            last_poll_at=now,
            last_poll_seconds=seconds,
            failures=0,
            **fields,
        )
        delta.save()
        history.save()
        _extend_coverage(source, now, complete=not reading.gaps)
    return Published(state, assessed, len(history.clusters) + len(history.classes))


def record_failure(source: Source, message: str, now: datetime, *, seconds: float | None = None) -> None:
    """A failed poll is data: the last good reports stay, and grow old."""
    leases.release(
        source,
        state=SourceState.FAILED,
        error=message.replace("\x00", ""),
        last_poll_at=now,
        last_poll_seconds=seconds,
        failures=source.failures + 1,
    )


def _basis(source: Source, reading: Reading) -> str:
    """Names what every report depends on besides the objects. When it changes, all are judged again."""
    scopes = sorted(
        (batch.group, batch.kind, batch.version, batch.namespace or "") for batch in reading.batches
    )
    coverage = digest(msgspec.json.encode((scopes, lasting_gaps(reading))))
    return f"{source.spec.stall_after.total_seconds()}/{_RELEASE}/{RECORD_FORMAT}/{coverage}"


def _assess(history: History, delta: Delta, source_facts: SourceFacts, *, everything: bool) -> int:
    if everything or SHARED_KEY in delta.touched:
        history.add_classes(assess_classes(source_facts), source_facts.classes)
    assessed = 0
    for cluster_keys in _cluster_keys_to_assess(delta, everything):
        reports = list(assess_clusters(delta.records(cluster_keys), source_facts))
        history.add_clusters(cluster_keys, reports)
        assessed += len(reports)
    return assessed


def _cluster_keys_to_assess(delta: Delta, everything: bool) -> Iterator[set[str]]:
    """In batches, to bound memory. A namespace with objects that name no cluster stays in one batch."""
    current = ClusterSnapshot.objects.filter(source=delta.source, valid_to=None)
    classes = dict(current.values_list("cluster_key", "cluster_class"))
    stored = StoredObject.objects.filter(source=delta.source).values_list("cluster_key", flat=True).distinct()
    known = (set(stored) | classes.keys() | delta.touched) - {SHARED_KEY}
    changed_classes = {
        key.split("/", 2)[2] for key in (*delta.written, *delta.replaced) if "/ClusterClass/" in key
    }
    wanted = known if everything else delta.touched - {SHARED_KEY}
    wanted |= {cluster_key for cluster_key, used in classes.items() if used in changed_classes}

    together: dict[str, set[str]] = defaultdict(set)
    for cluster_key in wanted:
        together[_unclaimed(cluster_key) if _unclaimed(cluster_key) in known else cluster_key].add(
            cluster_key
        )
    for cluster_key in known:
        if _unclaimed(cluster_key) in together:
            together[_unclaimed(cluster_key)].add(cluster_key)
    batch: set[str] = set()
    for _, cluster_keys in sorted(together.items()):
        batch |= cluster_keys
        if len(batch) >= _CLUSTERS_AT_ONCE:
            yield batch
            batch = set()
    if batch:
        yield batch


def _unclaimed(cluster_key: str) -> str:
    """The cluster_key of the objects in the same namespace that name no cluster."""
    return cluster_key.partition("/")[0] + "/"


def _warnings(reading: Reading, delta: Delta) -> list[str]:
    stored = StoredObject.objects.filter(source=delta.source, malformed=True).values_list("key", "record")
    records: list[Record] = [decode(blob) for key, blob in stored if key not in delta.replaced]
    records += [record for record, _ in delta.written.values() if isinstance(record, Malformed)]
    warnings = sorted(record.warning for record in records if isinstance(record, Malformed))
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"{len(warnings) - _MAX_WARNINGS} more objects could not be read."]
    return [*reading.notes, *warnings]


def _extend_coverage(source: Source, now: datetime, *, complete: bool) -> None:
    run = Coverage.objects.filter(source=source).order_by("first_at", "pk").last()
    spec = source.spec
    # Dumps come far apart, and each is a reading of its own moment only.
    if (
        run is not None
        and not spec.ingested
        and run.complete == complete
        and now - run.last_at <= spec.fresh_for
    ):
        Coverage.objects.filter(pk=run.pk).update(last_at=now)
    else:
        Coverage.objects.create(source=source, first_at=now, last_at=now, complete=complete)
