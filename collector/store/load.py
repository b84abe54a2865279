"""Reports from stored rows, as seen at one time."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery
from msgspec.structs import replace

from collector.models import ClassSnapshot, ClusterSnapshot, Coverage, Source, Upgrade
from collector.reports import (
    Change,
    ClassReport,
    ClusterReport,
    ClusterSummary,
    Management,
    SourceReport,
    SourceState,
    UpgradeRecord,
)
from collector.rules.age import with_age
from collector.rules.history.timing import record_at
from collector.rules.history.upgrades import Tracker
from collector.rules.source_facts import ReadScope
from collector.sources.spec import SourceSpec
from collector.store import pulse
from collector.store.columns import check_format, unpack


@dataclass(frozen=True, slots=True)
class SourceView:
    id: int
    spec: SourceSpec
    report: SourceReport
    now: datetime
    # What the last reading covered. None before the first, and in a view of the past.
    read: ReadScope | None = None


def source_views(sources: QuerySet[Source], now: datetime, *, past: bool = False) -> dict[int, SourceView]:
    """By id, in order of name, with one query. With `past`, the sources as they were at `now`."""
    sources = sources.defer("cursors").order_by("name")
    if not past:
        return {
            source.pk: SourceView(source.pk, source.spec, _report(source, now), now, _read_scope(source))
            for source in sources
        }
    runs = Coverage.objects.filter(source=OuterRef("pk"), first_at__lte=now).order_by("-first_at", "-pk")
    with_runs = sources.annotate(
        read_until=Subquery(runs.values("last_at")[:1]),
        whole_until=Subquery(runs.filter(complete=True).values("last_at")[:1]),
    )
    return {
        s.pk: SourceView(s.pk, s.spec, _past_report(s, s.read_until, s.whole_until, now), now)
        for s in with_runs
    }


def _read_scope(source: Source) -> ReadScope | None:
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
    source: Source, read_until: datetime | None, whole_until: datetime | None, now: datetime
) -> SourceReport:
    """Only when a source was read is kept, not why it was not, nor what was installed on it."""
    observed_at = min(read_until, now) if read_until else None
    last_success_at = min(whole_until, now) if whole_until else None
    stale = _is_stale(source, last_success_at, now)
    if source.retired_at is not None and source.retired_at <= now:
        state = SourceState.RETIRED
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
        last_poll_at=observed_at,
        error=None,
        management=Management(),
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


def cluster_summary(row: ClusterSnapshot, view: SourceView) -> ClusterSummary:
    check_format(row.document.format)
    return with_age(unpack(row.document.summary, ClusterSummary), view.report, view.now, view.spec.context)


def cluster_report(row: ClusterSnapshot, view: SourceView) -> ClusterReport:
    return with_age(stored_report(row), view.report, view.now, view.spec.context)


def class_report(row: ClassSnapshot, view: SourceView) -> ClassReport:
    """Without `clusters`: who uses a class depends on what the reader may see."""
    source = view.report
    return replace(
        stored_class_report(row), source=source.name, observed_at=source.observed_at, stale=source.stale
    )


def upgrade_record(row: Upgrade, view: SourceView) -> UpgradeRecord:
    """An open record's time held or stalled is counted up to the last reading of its source."""
    record = record_at(tracker(row), view.report.observed_at or row.started_at)
    return replace(cast(UpgradeRecord, record), source=view.report.name)


def changes(stored: object) -> list[Change]:
    """From the `changes` column of a snapshot."""
    return msgspec.convert(stored, list[Change])
