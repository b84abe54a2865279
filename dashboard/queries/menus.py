"""What the menus above a list offer: the values that the list's rows have."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from django.core.cache import cache
from django.core.exceptions import EmptyResultSet
from django.db.models import Q, QuerySet

from collector.reports import SourceState
from collector.rules.selectors import is_label_value
from collector.store.matching import unindexed
from dashboard.queries.filters import LABEL_PREFIX, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import label_value
from dashboard.queries.parameters import PROVIDER, SOURCE

Menus = dict[str, list[str]]
Cells = Mapping[str, Any]
_KEPT_SECONDS = 60 * 60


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
    found = _values_by_source(fleet, rows.values("source", *columns, **labels).distinct())

    def values(column: str) -> set[Any]:
        stored = (value for columns in found for value in columns.get(column, ()))
        return {*stored, *(row.get(column) for row in more)} - {None}

    options = {SOURCE.name: _source_names(fleet, values("source"))}
    for key, column in zip(keys, labels, strict=True):
        options[LABEL_PREFIX + key] = sorted(text for text in values(column) if text and is_label_value(text))
    for name, menu in menus.items():
        options[name] = list(filter(None, menu.options(values(menu.column))))
    return options


def _values_by_source(fleet: Fleet, rows: QuerySet[Any]) -> list[dict[str, set[Any]]]:
    """Each source's values by column. Only the sources that have changed since the last time are read."""
    try:
        key = f"menus:{hashlib.sha256(repr(rows.query.sql_with_params()).encode()).hexdigest()}"
    except EmptyResultSet:
        return []
    editions = [(pk, v.row.revision, v.row.edition, v.pruned_before) for pk, v in fleet.views.items()]
    kept = cache.get(key, {})
    if changed := {edition[0]: edition for edition in editions if edition not in kept}:
        kept = {edition: kept.get(edition, {}) for edition in editions}
        wanted = Q(source__in=changed)
        for row in rows.filter(unindexed(wanted) if fleet.at else wanted):
            for column, value in row.items():
                kept[changed[row["source"]]].setdefault(column, set()).add(value)
        cache.set(key, kept, _KEPT_SECONDS)
    return [kept[edition] for edition in editions]


def _has_column(rows: QuerySet[Any], column: str) -> bool:
    return hasattr(rows.model, column) or column in rows.query.annotations


def _source_names(fleet: Fleet, ids: set[int]) -> list[str]:
    """The menu is the way to a retired source, whose rows are left out until it is named."""
    reports = ((pk, view.report) for pk, view in fleet.views.items())
    return [report.name for pk, report in reports if pk in ids or report.state is SourceState.RETIRED]
