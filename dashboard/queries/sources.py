"""Which sources an answer cannot rely on."""

from collections.abc import Container

from collector.reports import SourceReport, SourceState
from dashboard.queries.answers import SourceDoubt
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import SOURCE

_CAUSES = {
    SourceState.RETIRED: "is retired, and is not counted",
    SourceState.WAITING: "has not been read yet",
    SourceState.FAILED: "could not be read",
    SourceState.PARTIAL: "could be read only in part",
}


def missing_sources(
    fleet: Fleet, filters: Filters, malformed: Container[str] = ()
) -> tuple[SourceDoubt, ...]:
    """A source that was asked for by name is missing also if it is retired, or does not exist."""
    reports = fleet.sources(filters) if filters[SOURCE] else [view.report for view in fleet.counted(filters)]
    doubts = [
        SourceDoubt(
            name=report.name,
            state=report.state,
            stale=report.stale,
            last_success_at=report.last_success_at,
            message=f"Source {report.name} {cause}.",
        )
        for report in reports
        if (cause := _cause(report, report.name in malformed))
    ]
    doubts += [
        SourceDoubt(
            name=name, state=None, stale=True, last_success_at=None, message=f"No source is named {name}."
        )
        for name in sorted(set(filters[SOURCE]) - {report.name for report in reports})
    ]
    return tuple(doubts)


def _cause(report: SourceReport, malformed: bool) -> str | None:
    if report.state in _CAUSES:
        return _CAUSES[report.state]
    if report.stale:
        return "has not been read recently"
    return "holds objects that could not be read" if malformed else None
