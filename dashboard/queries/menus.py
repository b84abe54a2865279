"""What the menus above a list offer: the values that the list's rows have."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db.models import Q, QuerySet

from collector.reports import SourceState
from collector.rules.selectors import is_label_value
from collector.store.load import SourceView
from dashboard.queries.filters import LABEL_PREFIX, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import label_value
from dashboard.queries.parameters import PROVIDER, SOURCE
from dashboard.queries.per_source import per_source

Menus = dict[str, list[str]]
Cells = Mapping[str, Any]


def menu_options(
    fleet: Fleet, parameters: Parameters, rows: QuerySet[Any], more: Sequence[Cells] = ()
) -> Menus:
    """By parameter name. `rows` are unfiltered, so that a menu does not shrink as it is used.

    `more` are rows of other kinds in the same list, each with its `source`. A parameter whose column the rows
    lack gets no menu.
    """
    menus = {name: p.menu for name, p in parameters.items() if p.menu and _has_column(rows, p.menu.column)}
    # Only a list that takes the cluster filters gets a menu for each configured label.
    keys = fleet.settings.labels if PROVIDER.name in parameters else ()
    labels = {f"label_{place}": label_value(key) for place, key in enumerate(keys)}
    # Hidden menus are read too: for only a few columns, SQLite would go through the index on all history.
    columns = [*sorted({menu.column for menu in menus.values()}), *labels]
    found = _distinct_cells(fleet, rows.annotate(**labels).values_list("source", *columns).distinct())

    def values(column: str) -> set[Any]:
        place = columns.index(column)
        stored = set().union(*(cells[place] for cells in found.values() if cells))
        return {*stored, *(row.get(column) for row in more)} - {None}

    with_rows = {pk for pk, cells in found.items() if cells is not None} | {row["source"] for row in more}
    options = {SOURCE.name: _source_names(fleet, with_rows)}
    for key, column in zip(keys, labels, strict=True):
        options[LABEL_PREFIX + key] = sorted(text for text in values(column) if text and is_label_value(text))
    for name, menu in menus.items():
        options[name] = list(filter(None, menu.options(values(menu.column))))
    return options


def _distinct_cells(fleet: Fleet, rows: QuerySet[Any]) -> dict[int, list[set[Any]] | None]:
    """By source and then by column. None for a source without rows."""

    def of(sources: list[SourceView]) -> QuerySet[Any]:
        return rows.filter(fleet.by_time(Q(source__in=[view.id for view in sources])))

    try:
        return per_source(fleet, list(fleet.views.values()), rows.query.sql_with_params(), of, _by_column)
    except EmptyResultSet:
        return {}


def _by_column(rows: list[tuple[Any, ...]]) -> list[set[Any]] | None:
    return list(map(set, zip(*rows, strict=True))) if rows else None


def _has_column(rows: QuerySet[Any], column: str) -> bool:
    return hasattr(rows.model, column) or column in rows.query.annotations


def _source_names(fleet: Fleet, ids: set[int]) -> list[str]:
    """The menu is the way to a retired source, whose rows are left out until it is named."""
    reports = ((pk, view.report) for pk, view in fleet.views.items())
    return [report.name for pk, report in reports if pk in ids or report.state is SourceState.RETIRED]
