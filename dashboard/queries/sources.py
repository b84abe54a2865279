"""Which sources an answer cannot rely on."""

from collections.abc import Container, Iterable

from collector.store.doubts import cause_of_doubt
from collector.store.load import SourceView
from collector.times import stamp
from dashboard.queries.answers import SourceDoubt
from dashboard.queries.filters import Filters, did_you_mean
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import READ_AFTER
from dashboard.queries.parameters import SOURCE


def missing_sources(
    fleet: Fleet, filters: Filters, malformed: Container[str] = ()
) -> tuple[SourceDoubt, ...]:
    """A source that was asked for by name is missing also if it is retired, or does not exist."""
    reports = fleet.sources(filters) if filters[SOURCE] else [view.report for view in fleet.counted(filters)]
    changed = {view.report.name for view in fleet.listed(filters) if has_new_settings(view)}
    doubts = [
        SourceDoubt(
            name=report.name,
            state=report.state,
            stale=report.stale,
            last_success_at=report.last_success_at,
            message=f"Source {report.name} {cause}.",
        )
        for report in reports
        if (
            cause := cause_of_doubt(
                report, malformed=report.name in malformed, changed=report.name in changed
            )
        )
    ]
    known = [report.name for report in fleet.sources()]
    doubts += [
        SourceDoubt(
            name=name,
            state=None,
            stale=True,
            last_success_at=None,
            message=f"No source is named {name}.{did_you_mean(name, known)}",
        )
        for name in sorted(set(filters[SOURCE]) - {report.name for report in reports})
    ]
    return tuple(doubts)


def never_read(name: str) -> SourceDoubt:
    """For a source that is in the configuration file, and not yet in the database."""
    message = f"Source {name} has not been read yet."
    return SourceDoubt(name=name, state=None, stale=True, last_success_at=None, message=message)


def has_new_settings(view: SourceView) -> bool:
    """Whether the last reading was taken with other namespaces, or of another context, than are now set."""
    return view.read is not None and view.read.reach not in ("", view.spec.reach)


def is_awaited(view: SourceView, filters: Filters) -> bool:
    """Whether `readAfter` asks for a newer reading. Waiting brings no newer dump, so dumps are exempt."""
    after, read_at = filters[READ_AFTER], view.report.last_success_at
    return after is not None and not view.spec.ingested and (read_at is None or read_at < after)


def not_read_since(awaited: Iterable[str], filters: Filters) -> list[str]:
    after = filters[READ_AFTER]
    return [f"Source {name} has not been read since {stamp(after)}." for name in awaited] if after else []


def partly_read_sources(fleet: Fleet, sources: list[SourceView]) -> dict[str, tuple[str, ...]]:
    """The sources that do not read every namespace that the reader may see, and which of those they read."""
    found = {}
    for view in sources:
        # With too few rights for all namespaces, a poll reads fewer than its settings say.
        polled = view.read.namespaces if view.read and not view.spec.ingested else ()
        read, allowed = polled or view.spec.namespaces, fleet.scope.namespaces_in(view.report.name)
        if read and (allowed is None or not allowed.issubset(read)):
            found[view.report.name] = tuple(each for each in read if allowed is None or each in allowed)
    return found
