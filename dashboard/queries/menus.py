"""What the menus above a list offer: the values that the list's rows have."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import QuerySet

from collector.reports import SourceState
from collector.rules.selectors import is_label_value
from dashboard.queries.filters import LABEL_PREFIX, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import label_value
from dashboard.queries.parameters import PROVIDER, SOURCE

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
    columns = sorted({menu.column for menu in menus.values()})
    found = [*rows.values("source", *columns, **labels).distinct(), *more]

    def values(column: str) -> set[Any]:
        return {row.get(column) for row in found} - {None}

    options = {SOURCE.name: _source_names(fleet, values("source"))}
    for key, column in zip(keys, labels, strict=True):
        options[LABEL_PREFIX + key] = sorted(text for text in values(column) if text and is_label_value(text))
    for name, menu in menus.items():
        options[name] = list(filter(None, menu.options(values(menu.column))))
    return options


def _has_column(rows: QuerySet[Any], column: str) -> bool:
    return hasattr(rows.model, column) or column in rows.query.annotations


def _source_names(fleet: Fleet, ids: set[int]) -> list[str]:
    """The menu is the way to a retired source, whose rows are left out until it is named."""
    reports = ((pk, view.report) for pk, view in fleet.views.items())
    return [report.name for pk, report in reports if pk in ids or report.state is SourceState.RETIRED]
