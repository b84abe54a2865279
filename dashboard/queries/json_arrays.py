"""A JSON array aggregate for SQLite and PostgreSQL: one row instead of thousands.

Fetching thousands of rows costs more than finding them. On SQLite each row also gives up Python's lock, and
waits for it again while a poll runs in the same process.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from django.db.models import Aggregate, Expression, TextField


class _JsonArray(Aggregate):
    """All the arrays of one query list a group's rows in the same order."""

    template = "COALESCE(JSON_AGG(%(expressions)s)::text, '[]')"
    output_field = TextField()
    empty_result_set_value: Any = "[]"

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        return self.as_sql(compiler, connection, template="JSON_GROUP_ARRAY(%(expressions)s)")


def json_arrays(*columns: str | Expression) -> dict[str, Aggregate]:
    """For `annotate` or `aggregate`. `rows_of` turns the cells back into rows."""
    return {f"cell{number}": _JsonArray(column) for number, column in enumerate(columns)}


def rows_of(cells: Iterable[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*map(msgspec.json.decode, cells), strict=True)
