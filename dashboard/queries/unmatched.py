"""The values of a question that match no cluster. Among alternatives, a typo would otherwise go unseen."""

from collections.abc import Iterator

from collector.models import ClusterSnapshot
from collector.rules.goals.judge import is_class
from collector.store.columns import split_tags
from collector.store.subjects import IDENTITY
from dashboard.queries.cohorts import Cohorts
from dashboard.queries.filters import Parameter, did_you_mean
from dashboard.queries.parameters import CLASS, NAME, NAMESPACE, PROVIDER, SOURCE
from dashboard.queries.sources import partly_read_sources

Names = Parameter[tuple[str, ...]]

_PHRASES = {
    SOURCE: "is on the source",
    NAMESPACE: "is in the namespace",
    NAME: "is named",
    CLASS: "uses the class",
    PROVIDER: "has the provider",
}


def unmatched_values(cohorts: Cohorts) -> Iterator[str]:
    """A sentence for each. All that they say comes from within the reader's scope."""
    for parameter, phrase in _PHRASES.items():
        if not (missing := _missing(cohorts, parameter)):
            continue
        known = _known(cohorts, parameter)
        for value in missing:
            if not _exists(cohorts, parameter, value, known):
                yield f"No cluster {phrase} {value}.{_hint(cohorts, parameter, value, known)}"
            elif parameter is NAME and cohorts.all:
                yield f"No cluster that matches the rest of the question {phrase} {value}."


def unknown_class(cohorts: Cohorts) -> str | None:
    """A cluster can name a class that lies outside the reader's scope, so the classes in use count too."""
    if not (wanted := cohorts.goal.to_class) or wanted in (used := _known(cohorts, CLASS)):
        return None
    rows = cohorts.fleet.classes(cohorts.sources).values_list("namespace", "name")
    classes = [f"{namespace}/{name}" for namespace, name in rows]
    if any(is_class(each, wanted) for each in classes):
        return None
    known = {*used, *classes, *(name for _, name in rows)}
    return f"No class is named {wanted}.{did_you_mean(wanted, known)}"


def _exists(cohorts: Cohorts, parameter: Names, value: str, known: set[str]) -> bool:
    # Only providers are matched in any case.
    return value.lower() in map(str.lower, known) if parameter is PROVIDER else value in known


def _missing(cohorts: Cohorts, parameter: Names) -> list[str]:
    values = list(dict.fromkeys(cohorts.filters[parameter]))
    if not values:
        return []
    if parameter.name not in IDENTITY:
        where = parameter.where[ClusterSnapshot]
        return [value for value in values if not cohorts.clusters.filter(where((value,))).exists()]
    column = IDENTITY.index(parameter.name)
    matched = {cluster[column] for cohort in cohorts.all for cluster, _ in cohort.members}
    if parameter is SOURCE:
        # A source that is retired, or does not exist, is among the missing sources already.
        return [view.report.name for view in cohorts.sources if view.id not in matched]
    return [value for value in values if value not in matched]


def _known(cohorts: Cohorts, parameter: Names) -> set[str]:
    """The values that some cluster of the counted sources has, whatever the other filters say."""
    if parameter is SOURCE:
        ids = set(cohorts.fleet.clusters(cohorts.sources).values_list("source", flat=True).distinct())
        return {view.report.name for view in cohorts.sources if view.id in ids}
    column = parameter.menu.column if parameter.menu else parameter.name
    cells = set(cohorts.fleet.clusters(cohorts.sources).values_list(column, flat=True).distinct())
    if parameter is PROVIDER:
        return {provider for cell in cells for provider in split_tags(cell)}
    return {name for cell in cells if cell for name in (cell, cell.rpartition("/")[2])}


def _hint(cohorts: Cohorts, parameter: Names, value: str, known: set[str]) -> str:
    if parameter is SOURCE:
        return ""
    if parameter is not NAMESPACE:
        return did_you_mean(value, known)
    unread = [
        f" Source {source} does not read it."
        for source, namespaces in partly_read_sources(cohorts.fleet, cohorts.sources).items()
        if value not in namespaces and value in (cohorts.fleet.scope.namespaces_in(source) or (value,))
    ]
    return "".join(unread) + did_you_mean(value, known)
