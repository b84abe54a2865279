"""Stores the outcome of a poll: everything is worked out first, and written in one short transaction."""

from datetime import datetime
from typing import NamedTuple
from uuid import uuid4

import msgspec
from django.db import transaction

from collector.models import Coverage, Source, StoredObject
from collector.objects.reading import Reading
from collector.objects.records import Malformed, Record
from collector.reports import SourceState
from collector.rules.clock import Clock
from collector.rules.history.timing import Poll
from collector.rules.source_facts import ReadScope, scope_of
from collector.store import leases, release_feed, source_history
from collector.store.announcements import Announcements
from collector.store.judging import fingerprint, judge, judge_stored, occasion_of
from collector.store.load import stored_scope
from collector.store.objects import Delta, decode, delta_of
from collector.store.snapshots import History

_MAX_WARNINGS = 50


class Published(NamedTuple):
    state: SourceState
    clusters_assessed: int
    snapshots_written: int


def publish(source: Source, reading: Reading, now: datetime, *, seconds: float | None = None) -> Published:
    """`source` is as `leases.claim` gave it. Raises LeaseLost, and writes nothing, if it was taken over."""
    # Clocks differ and step back. History must not run backwards, but freshness goes by the true time.
    read_at, now = now, max(now, source.observed_at or now)
    spec, scope = source.spec, scope_of(reading, source.spec.reach)
    feed = release_feed.load()
    # New rules go first and alone, so that what differs afterwards has really changed in the clusters.
    if source.judged_by != fingerprint(spec, feed):
        judge_stored(source, stored_scope(source) or scope, now, feed)
    same_scope = scope == stored_scope(source)
    delta = delta_of(source, reading, now, same_scope=same_scope)
    poll = Poll(now, source.observed_at, spec.stall_after, source.fresh_for)
    history = History(source, poll, now, occasion_of(source, scope, now))
    if missed := history.poll.missed:
        history.miss_polls(missed)
    assessed, fields = judge(
        history, delta, scope, feed, everything=not same_scope or history.overtakes_a_judging
    )
    state = SourceState.PARTIAL if reading.partial else SourceState.OK
    history.announcements.add_source(state, reading.problem or "", fields.get("management"), Clock(now, now))
    if not reading.partial:
        fields["last_success_at"] = read_at
    if spec.ingested:
        fields["revision"] = uuid4()

    with transaction.atomic():
        leases.release(
            source,
            state=state,
            error=reading.problem or "",
            warnings=_warnings(reading, delta),
            unread_kinds=msgspec.to_builtins(source_history.unread_kinds(source, reading.gaps)),
            cursors=reading.cursors,
            scope=msgspec.to_builtins(scope),
            judged_by=fingerprint(spec, feed),
            judged_at=None,
            observed_at=now,
            last_poll_at=read_at,
            last_poll_seconds=seconds,
            failures=0,
            **fields,
        )
        delta.save()
        history.save()
        source_history.record_reading(source.pk, now)
        _extend_coverage(source, now, complete=not reading.partial)
        history.announcements.save()
    return Published(state, assessed, len(history.clusters) + len(history.classes))


@transaction.atomic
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
    source_history.record(source.pk, now)
    announcements = Announcements(source, now, occasion_of(source, stored_scope(source) or ReadScope(), now))
    announcements.add_source(SourceState.FAILED, message, None, Clock(now, now))
    announcements.save()


def _warnings(reading: Reading, delta: Delta) -> list[str]:
    stored = StoredObject.objects.filter(source=delta.source, malformed=True).values_list("key", "record")
    records: list[Record] = [decode(blob) for key, blob in stored if key not in delta.replaced]
    records += [record for record in delta.written.values() if isinstance(record, Malformed)]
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
        and not source.failures
        and run.complete == complete
        and now - run.last_at <= source.fresh_for
    ):
        Coverage.objects.filter(pk=run.pk).update(last_at=now)
    else:
        Coverage.objects.create(source=source, first_at=now, last_at=now, complete=complete)
