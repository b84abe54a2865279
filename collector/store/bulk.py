"""Statements about many rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connection
from django.db.models import DateTimeField, Model

T = TypeVar("T")

# Well under the number of parameters that either database takes in one statement.
CHUNK = 500


def chunks(items: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """For rows of texts, numbers, bytes and times.

    `bulk_create` takes several times as long, and on SQLite every other poll waits meanwhile.
    """
    names, places = ", ".join(f'"{name}"' for name in columns), ", ".join(["%s"] * len(columns))
    fields = map(model._meta.get_field, columns)
    times = [index for index, field in enumerate(fields) if isinstance(field, DateTimeField)]
    # Every row of a poll holds that poll's time.
    adapt = lru_cache(connection.ops.adapt_datetimefield_value)
    for chunk in chunks(map(list, rows)):
        for index in times:
            for row in chunk:
                row[index] = adapt(row[index])
        with connection.cursor() as cursor:
            cursor.executemany(f"INSERT INTO {model._meta.db_table} ({names}) VALUES ({places})", chunk)


def insert_instances(model: type[Model], instances: Iterable[Model]) -> None:
    """Unlike `bulk_create`, this does not tell the instances their new ids."""
    columns = [field.attname for field in model._meta.concrete_fields if not field.primary_key]
    insert(model, columns, map(attrgetter(*columns), instances))
