"""Reports from stored rows, as seen at one time."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import cast

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery
from msgspec.structs import replace

from collector.models import (
    ClassSnapshot,
    ClusterSnapshot,
    Coverage,
    Rollout,
    Source,
    SourceSnapshot,
    Upgrade,
)
from collector.reports import (
    Change,
    ChangeRecord,
    ClassReport,
    ClusterReport,
    ClusterSummary,
    Management,
    RolloutRecord,
    SourceReport,
    SourceState,
    UpgradeRecord,
)
from collector.rules.age import with_age
from collector.rules.history.timing import Timer, record_at
from collector.rules.history.upgrades import Tracker
from collector.rules.source_facts import ReadScope
from collector.sources.spec import SourceSpec
from collector.store import pulse
from collector.store.columns import check_format, unpack
from collector.store.source_history import UnreadKind, oldest


@dataclass(frozen=True, slots=True)
class SourceView:
    id: int
    spec: SourceSpec
    report: SourceReport
    now: datetime
    # The source as it is today.
    row: Source
    # What the last reading covered. None before the first, and in a view of the past.
    read: ReadScope | None = None
    # In a past view, its state at that time, if that was stored.
    snapshot: SourceSnapshot | None = None
    unread_kinds: tuple[UnreadKind, ...] = ()

    @property
    def pruned_before(self) -> datetime | None:
        return self.row.pruned_before

    @property
    def existed(self) -> bool:
        """Dumps can be older than the source that they were ingested into."""
        added_later = self.row.added_at is not None and self.row.added_at > self.now
        return not added_later or self.report.state is not SourceState.WAITING

    def revision_at(self, at: datetime) -> tuple[object, ...]:
        """While this value stays the same, so does all that is stored of the source at that time."""
        row = self.row
        settled = row.observed_at is not None and at < row.observed_at
        latest = None if settled else (row.observed_at, row.judged_at)
        return row.pk, row.revision, row.judged_by, _is_retired(row, at), latest

    def age_of(self, kind: str, namespace: str) -> SourceReport:
        """The source's report, dated by the last poll that could read that kind."""
        times = [
            each.last_read_at
            for each in self.unread_kinds
            if each.kind == kind and each.namespace in (None, namespace)
        ]
        if not times:
            return self.report
        read_at = oldest(times)
        stale = self.report.stale or _is_stale(self.row, read_at, self.now)
        return replace(self.report, observed_at=read_at, stale=stale)


def present_views(sources: Iterable[Source], now: datetime) -> dict[int, SourceView]:
    return {
        s.pk: SourceView(s.pk, s.spec, _report(s, now), now, s, stored_scope(s), None, _unread(s))
        for s in sources
    }


def source_views(sources: QuerySet[Source], now: datetime, *, past: bool = False) -> dict[int, SourceView]:
    """By id, in order of name. With `past`, the sources as they were at `now`."""
    sources = sources.defer("cursors").order_by("name")
    if not past:
        return present_views(sources, now)
    runs = Coverage.objects.filter(source=OuterRef("pk"), first_at__lte=now).order_by("-first_at", "-pk")
    states = SourceSnapshot.objects.filter(source=OuterRef("pk"), valid_from__lte=now)
    rows = sources.annotate(
        read_until=Subquery(runs.values("last_at")[:1]),
        whole_until=Subquery(runs.filter(complete=True).values("last_at")[:1]),
        state_then=Subquery(states.order_by("-valid_from", "-pk").values("pk")[:1]),
    )
    snapshots = SourceSnapshot.objects.in_bulk([row.state_then for row in rows if row.state_then])
    views = {}
    for row in rows:
        then = snapshots.get(row.state_then)
        report = _past_report(row, then, row.read_until, row.whole_until, now)
        views[row.pk] = SourceView(
            row.pk, row.spec, report, now, row, None, then, _unread(then) if then else ()
        )
    return views


def _unread(row: Source | SourceSnapshot) -> tuple[UnreadKind, ...]:
    return msgspec.convert(row.unread_kinds, tuple[UnreadKind, ...])


def _is_retired(source: Source, at: datetime) -> bool:
    return source.retired_at is not None and source.retired_at <= at


def stored_scope(source: Source) -> ReadScope | None:
    return msgspec.convert(source.scope, ReadScope) if source.scope else None


def _is_stale(source: Source, last_success_at: datetime | None, now: datetime) -> bool:
    if pulse.is_ahead(last_success_at, now) and not source.spec.ingested:
        return True
    return last_success_at is None or now - last_success_at > source.fresh_for


def _read_at(source: Source, now: datetime) -> datetime | None:
    """After a clock has stepped back, `observed_at` stays ahead, as the time at which history goes on."""
    if pulse.is_ahead(source.observed_at, now) and not source.spec.ingested:
        return source.last_success_at or source.last_poll_at
    return source.observed_at


def _report(source: Source, now: datetime) -> SourceReport:
    trouble = pulse.trouble(source, now)
    state = SourceState.FAILED if trouble else SourceState(source.state)
    return SourceReport(
        name=source.name,
        state=SourceState.RETIRED if source.retired_at else state,
        stale=_is_stale(source, source.last_success_at, now),
        ingested=source.spec.ingested,
        last_success_at=source.last_success_at,
        observed_at=_read_at(source, now),
        last_poll_at=source.last_poll_at,
        last_poll_seconds=source.last_poll_seconds,
        error=trouble or source.error or None,
        warnings=(*source.warnings, *pulse.clock_warnings(source, now)),
        management=msgspec.convert(source.management, Management),
    )


def _past_report(
    source: Source,
    then: SourceSnapshot | None,
    read_until: datetime | None,
    whole_until: datetime | None,
    now: datetime,
) -> SourceReport:
    """With no snapshot, as for the polls of an older release, only the times of the readings are known."""
    pruned = source.pruned_before is not None and now < source.pruned_before
    if pruned:
        then = read_until = whole_until = None
    observed_at = min(read_until, now) if read_until else None
    last_success_at = min(whole_until, now) if whole_until else None
    # Not `_is_stale`: how long today's poll took must not change the past.
    stale = last_success_at is None or now - last_success_at > source.spec.fresh_for
    if _is_retired(source, now):
        state = SourceState.RETIRED
    elif pruned:
        state = SourceState.PRUNED
    elif then and then.state != SourceState.OK:
        state = SourceState(then.state)
    elif observed_at is None:
        state = SourceState.WAITING
    elif observed_at != last_success_at:
        state = SourceState.PARTIAL
    else:
        state = SourceState.FAILED if stale and not source.spec.ingested else SourceState.OK
    return SourceReport(
        name=source.name,
        state=state,
        stale=stale,
        ingested=source.spec.ingested,
        last_success_at=last_success_at,
        observed_at=observed_at,
        last_poll_at=then.valid_from if then and then.state == SourceState.FAILED else observed_at,
        error=(then.error or None) if then else None,
        warnings=tuple(then.warnings) if then else (),
        management=msgspec.convert(then.management if then else {}, Management),
    )


def stored_report(row: ClusterSnapshot) -> ClusterReport:
    check_format(row.document.format)
    return unpack(row.document.report, ClusterReport)


def stored_class_report(row: ClassSnapshot) -> ClassReport:
    check_format(row.format)
    return unpack(row.report, ClassReport)


def tracker(row: Upgrade) -> Tracker:
    check_format(row.format)
    return msgspec.json.decode(row.tracker, type=Tracker)


class _RolloutTimer(Timer, frozen=True, kw_only=True):
    """The part of a rollout's tracker that a reader needs."""

    record: RolloutRecord


# Open pages show the same few clusters again and again.
@lru_cache(maxsize=1024)
def _stored_summary(packed: bytes) -> ClusterSummary:
    return unpack(packed, ClusterSummary)


def cluster_summary(packed: bytes, view: SourceView) -> ClusterSummary:
    """From the `summary` of a ClusterDocument whose format has been checked."""
    summary = _stored_summary(packed)
    age = view.age_of("Cluster", summary.namespace)
    return with_age(summary, age, view.now, view.spec.context_for_people)


def cluster_report(row: ClusterSnapshot, view: SourceView) -> ClusterReport:
    age = view.age_of("Cluster", row.namespace)
    return with_age(stored_report(row), age, view.now, view.spec.context_for_people)


def class_report(row: ClassSnapshot, view: SourceView) -> ClassReport:
    """Without `clusters`: who uses a class depends on what the reader may see."""
    source = view.age_of("ClusterClass", row.namespace)
    return replace(
        stored_class_report(row), source=source.name, observed_at=source.observed_at, stale=source.stale
    )


def upgrade_record(row: Upgrade, view: SourceView) -> UpgradeRecord:
    return cast(UpgradeRecord, _record(tracker(row), view))


def rollout_record(row: Rollout, view: SourceView) -> RolloutRecord:
    check_format(row.format)
    return cast(RolloutRecord, _record(msgspec.json.decode(row.tracker, type=_RolloutTimer), view))


def _record(timer: Timer, view: SourceView) -> ChangeRecord:
    """An open record's time held or stalled is counted up to the last reading of its source."""
    record = record_at(timer, view.report.observed_at or timer.record.started_at)
    return replace(record, source=view.report.name)


def changes(stored: object) -> list[Change]:
    """From the `changes` column of a snapshot."""
    return msgspec.convert(stored, list[Change])
