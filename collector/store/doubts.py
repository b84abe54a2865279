"""Why a source's last reading cannot be relied on."""

from collector.reports import SourceReport, SourceState

_CAUSES = {
    SourceState.RETIRED: "is retired, and is not counted",
    SourceState.WAITING: "has not been read yet",
    SourceState.PRUNED: "has no history of that time, which was pruned",
    SourceState.FAILED: "could not be read",
    SourceState.PARTIAL: "could be read only in part",
}


def cause_of_doubt(report: SourceReport, *, malformed: bool, changed: bool) -> str | None:
    """Completes a sentence about the source. None if it is fresh and whole."""
    if report.state in _CAUSES:
        return _CAUSES[report.state]
    if changed:
        return "has not been read since its namespaces or its context changed"
    if report.stale:
        return "has not been read recently"
    return "holds objects that could not be read" if malformed else None
