"""JSON arrays in SQLite and PostgreSQL: one row or parameter instead of thousands.

Fetching thousands of rows costs more than finding them. On SQLite each row also gives up Python's lock, and
waits for it again while a poll runs in the same process.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from django.db.models import (
    Aggregate,
    BooleanField,
    DateTimeField,
    Expression,
    F,
    Func,
    QuerySet,
    TextField,
    Value,
)


class _JsonArray(Aggregate):
    """All the arrays of one query list a group's rows in the same order."""

    template = "COALESCE(JSON_AGG(%(expressions)s)::text, '[]')"
    output_field = TextField()
    empty_result_set_value: Any = "[]"

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        # SQLite stores a time in UTC, without saying so.
        zone = " || 'Z'" if isinstance(self.get_source_fields()[0], DateTimeField) else ""
        return self.as_sql(compiler, connection, template=f"JSON_GROUP_ARRAY(%(expressions)s{zone})")


class InArray(Func):
    """Whether an integer column has one of those values. They go as one parameter, so they may be many."""

    template = "%(expressions)s::jsonb)::bigint)"
    arg_joiner = " IN (SELECT JSONB_ARRAY_ELEMENTS("
    output_field = BooleanField()

    def __init__(self, column: F, values: list[int]) -> None:
        super().__init__(column, Value(msgspec.json.encode(values).decode()))

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        joiner = " IN (SELECT value FROM JSON_EACH("
        return self.as_sql(compiler, connection, template="%(expressions)s))", arg_joiner=joiner)


def json_arrays(*columns: str | Expression) -> dict[str, Aggregate]:
    """For `annotate` or `aggregate`. `rows_of` turns the cells back into rows."""
    return {f"cell{number}": _JsonArray(column) for number, column in enumerate(columns)}


def rows_of(cells: Iterable[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*map(msgspec.json.decode, cells), strict=True)


def typed_rows(rows: QuerySet[Any], **types: Any) -> Iterator[tuple[Any, ...]]:
    """Like `values_list` of those columns, in no order. It decodes times some ten times as fast."""
    cells = rows.aggregate(**json_arrays(*types)).values()
    # Not strict, because SQLite has 0 and 1 for booleans.
    columns = (
        msgspec.json.decode(cell, type=list[type_], strict=False)  # type: ignore[valid-type]
        for cell, type_ in zip(cells, types.values(), strict=True)
    )
    return zip(*columns, strict=True)
