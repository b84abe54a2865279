"""JSON arrays in SQLite and PostgreSQL: one row or parameter instead of thousands.

Fetching thousands of rows costs more than finding them. On SQLite each row also gives up Python's lock, and
waits for it again while a poll runs in the same process.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NewType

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

# To compare whole rows, SQLite uses all the columns of an index only if the first one compared is text.
ADDRESS = ("name", "namespace", "source")
# For `typed_rows`: text that is never null and has no line break. Such long texts are quicker left unquoted.
Line = NewType("Line", str)


class _JsonArray(Aggregate):
    """All the arrays of one query list a group's rows in the same order."""

    template = "COALESCE(JSON_AGG(%(expressions)s)::text, '[]')"
    output_field = TextField()
    empty_result_set_value: Any = "[]"

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        # SQLite stores a time in UTC, without saying so.
        zone = " || 'Z'" if isinstance(self.get_source_fields()[0], DateTimeField) else ""
        return self.as_sql(compiler, connection, template=f"JSON_GROUP_ARRAY(%(expressions)s{zone})")


class _Lines(Aggregate):
    template = "STRING_AGG(%(expressions)s, CHR(10))"
    output_field = TextField()
    empty_result_set_value = None

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        return self.as_sql(compiler, connection, template="GROUP_CONCAT(%(expressions)s, CHAR(10))")


class TimeText(Func):
    """A time for `datetime.fromisoformat`, which is many times as fast as Django's conversion of a cell."""

    template = "(TO_JSON(%(expressions)s) #>> '{}')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        return self.as_sql(compiler, connection, template="(%(expressions)s || 'Z')")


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


class AtAddresses(Func):
    """Whether a row has one of those sources, namespaces and names. An index on the three finds each."""

    output_field = BooleanField()

    def __init__(self, addresses: Iterable[Sequence[Any]]) -> None:
        super().__init__(*ADDRESS)
        self.addresses = msgspec.json.encode([each[2::-1] for each in addresses]).decode()

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        columns = ", ".join(compiler.compile(column)[0] for column in self.get_source_expressions())
        if connection.vendor == "sqlite":
            types = enumerate(("TEXT", "TEXT", "INTEGER"))
            cells = ", ".join(f"CAST(JSON_EXTRACT(value, '$[{n}]') AS {type_})" for n, type_ in types)
            rows = f"SELECT {cells} FROM JSON_EACH(%s)"
        else:
            rows = "SELECT value->>0, value->>1, (value->>2)::bigint FROM JSONB_ARRAY_ELEMENTS(%s::jsonb)"
        return f"(({columns}) IN ({rows}))", [self.addresses]


def json_arrays(*columns: str | Expression) -> dict[str, Aggregate]:
    """For `annotate` or `aggregate`. `rows_of` turns the cells back into rows."""
    return {f"cell{number}": _JsonArray(column) for number, column in enumerate(columns)}


def rows_of(cells: Iterable[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*map(msgspec.json.decode, cells), strict=True)


def typed_rows(rows: QuerySet[Any], **types: Any) -> Iterator[tuple[Any, ...]]:
    """Like `values_list` of those columns, in no order. It decodes times some ten times as fast."""
    arrays = (_Lines(name) if type_ is Line else _JsonArray(name) for name, type_ in types.items())
    cells = rows.aggregate(**{f"cell{number}": array for number, array in enumerate(arrays)})
    return zip(*map(_column, cells.values(), types.values()), strict=True)


def _column(cell: str | None, type_: Any) -> list[Any]:
    if cell is None:
        return []
    if type_ is Line:
        return cell.split("\n")
    # Not strict, because SQLite has 0 and 1 for booleans.
    return msgspec.json.decode(cell, type=list[type_], strict=False)
