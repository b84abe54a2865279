"""The `sort` parameter as SQL. Every order ends in the address, so that pages never overlap."""

from collections.abc import Iterable, Mapping

from django.db.models import Case, Expression, F, IntegerField, OrderBy, Q, TextField, Value, When
from django.db.models.functions import NullIf

from dashboard.queries.fleet import Fleet

Key = Expression | F
TIE_BREAKERS = ("name", "namespace", "source_id", "pk")


def ranked(conditions: Iterable[Q]) -> Expression:
    """The place of the first condition that holds. If none does, the place after the last."""
    cases = [When(condition, then=Value(place)) for place, condition in enumerate(conditions)]
    return Case(*cases, default=Value(len(cases)), output_field=IntegerField())


def unless_empty(column: str) -> Expression:
    return NullIf(column, Value(""), output_field=TextField())


def ordering(fleet: Fleet, sort: str, keys: Mapping[str, Key]) -> list[OrderBy | str]:
    """The first of `keys` is the default. What is unknown comes last in both directions."""
    name = sort.removeprefix("-") or next(iter(keys))
    if name == "source":
        key: Key = ranked(Q(source=pk) for pk in fleet.views)
    else:
        key = keys.get(name, F(name))
    first = key.desc(nulls_last=True) if sort.startswith("-") else key.asc(nulls_last=True)
    return [first, *TIE_BREAKERS]
