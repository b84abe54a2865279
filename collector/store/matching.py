"""The SQL conditions on tags and labels, which the dashboard's filters and a plan's rings share."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import BooleanField, Case, Func, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from collector.rules.selectors import Selector
from collector.store.columns import tag


def any_of(conditions: Iterable[Q]) -> Q:
    return reduce(or_, conditions, Q(pk__in=()))


def unindexed(condition: Q) -> Case | Q:
    """Hides a condition from the planner, which would leave a better index for it."""
    return Case(When(condition, then=True), default=False) if condition else condition


def row_in(columns: Iterable[str], rows: QuerySet[Any]) -> Func:
    """SQL's `(a, b) IN (SELECT ...)`."""
    bracketed = "(%(expressions)s)"
    own = Func(*columns, template=bracketed, output_field=TextField())
    return Func(own, Subquery(rows), template=bracketed, arg_joiner=" IN ", output_field=BooleanField())


def _contains(column: str, text: str) -> Q:
    # Django's `contains` ignores case on SQLite.
    return Q(GreaterThan(StrIndex(column, Value(text, TextField())), 0))


def has_tag(column: str, tags: Iterable[str]) -> Q:
    return any_of(_contains(column, tag(text)) for text in tags)


def selected(selector: Selector) -> Q:
    def met(key: str, values: tuple[str, ...] | None) -> Q:
        if values is None:
            return _contains("labels", f"\n{key}=")
        return has_tag("labels", (f"{key}={value}" for value in values))

    return Q(*(~met(k, v) if negated else met(k, v) for k, v, negated in selector.requirements))
