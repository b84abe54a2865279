"""Since when each finding has stood."""

from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from collector.reports import ClassReport, ClusterReport, Management

Holder = TypeVar("Holder", bound=ClusterReport | ClassReport | Management)


def with_dates(
    report: Holder,
    before: Holder | None,
    seen_at: datetime | None,
    out_of_sight: dict[str, datetime] | None = None,
) -> Holder:
    """A date from the calendar or the objects wins. Any other finding keeps the date that it had `before`.

    A new finding gets `seen_at`, which is None unless a new reading, and no new rule, has shown it.
    `out_of_sight` has the dates of findings that `before` lacks only because a kind could not be read.
    """
    if before is None or not report.findings:
        return report
    if isinstance(before, ClusterReport) and any(entry.unreadable for entry in before.missing):
        # The finding may have stood all along in what could not be read.
        seen_at = None
    earlier = (out_of_sight or {}) | {found.code: found.since for found in before.findings}
    dated = (replace(each, since=each.since or earlier.get(each.code, seen_at)) for each in report.findings)
    return replace(report, findings=tuple(dated))


def undated(report: Holder) -> Holder:
    """For comparing reports: a finding's date alone is no change."""
    return replace(report, findings=tuple(replace(found, since=None) for found in report.findings))
