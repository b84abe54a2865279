"""An index for the tables that pages scan."""

from copy import copy
from typing import Any

from django.db import models


class WholeRowIndex(models.Index):
    """On SQLite it holds every column, so that a scan need not visit rows that lie scattered among history.

    SQLite reads each such row from the file at every request. PostgreSQL keeps rows in shared memory, and
    limits the size of an index entry, so there this is an ordinary index.

    The other columns follow `fields`, beginning with `then_by`. Drop the index before removing a column.
    """

    def __init__(self, *, then_by: tuple[str, ...] = (), **options: Any) -> None:
        super().__init__(**options)
        self.then_by = then_by

    def deconstruct(self) -> Any:
        path, arguments, options = super().deconstruct()
        return path, arguments, options | ({"then_by": self.then_by} if self.then_by else {})

    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        index = copy(self)
        if schema_editor.connection.vendor == "sqlite":
            others = (field.name for field in model._meta.fields if not field.primary_key)
            index.fields_orders = [
                (name, "") for name in dict.fromkeys((*self.fields, *self.then_by, *others))
            ]
        return models.Index.create_sql(index, model, schema_editor, using, **options)
