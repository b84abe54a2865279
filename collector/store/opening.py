"""What every request reads first, in one row: the sources, the fleet's settings and the newest event.

It is all that the refresh of an unchanged page reads. Through the ORM, that would be three slower queries.
"""

from datetime import datetime
from functools import cache
from types import GenericAlias
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db import connection, models

from collector.models import Event, Source, StoredSettings

_FIELDS = [field for field in Source._meta.fields if field.name != "cursors"]
_NAMES = [field.attname for field in _FIELDS]
_TYPES: dict[type, Any] = {
    models.DateTimeField: datetime | None,
    models.FloatField: float | None,
    models.UUIDField: UUID,
}
_ROW = GenericAlias(tuple, tuple(_TYPES.get(type(field), Any) for field in _FIELDS))
_ROWS: msgspec.json.Decoder[list[tuple[Any, ...]]] = msgspec.json.Decoder(GenericAlias(list, _ROW))
# SQLite holds JSON as text, and a time in UTC without saying so.
_SQLITE_CELLS: dict[type, str] = {models.JSONField: "JSON({})", models.DateTimeField: "{} || 'Z'"}


class Opening(NamedTuple):
    # In order of name, and without their cursors.
    sources: list[Source]
    # JSON, as `FleetSettings`.
    settings: str
    newest_event: int | None


def read() -> Opening:
    with connection.cursor() as cursor:
        rows, settings, newest_event = cursor.execute(_query(connection.vendor)).fetchone()
    sources = [Source.from_db(connection.alias, _NAMES, row) for row in _ROWS.decode(rows or "[]")]
    return Opening(sources, settings or "{}", newest_event)


@cache
def _query(vendor: str) -> str:
    columns = [f'"{field.column}"' for field in _FIELDS]
    if vendor == "sqlite":
        cells = map(str.format, (_SQLITE_CELLS.get(type(field), "{}") for field in _FIELDS), columns)
        rows = f"JSON_GROUP_ARRAY(JSON_ARRAY({', '.join(cells)}))"
    else:
        rows = f"JSON_AGG(JSON_BUILD_ARRAY({', '.join(columns)}))::text"
    return (
        f"SELECT {rows}, (SELECT CAST(settings AS TEXT) FROM {StoredSettings._meta.db_table}), "
        f"(SELECT MAX(id) FROM {Event._meta.db_table}) "
        f"FROM (SELECT {', '.join(columns)} FROM {Source._meta.db_table} ORDER BY name) AS in_order"
    )
