"""Appends events so that their ids rise in the order of commit, and reads them back."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import connection, transaction

from collector.events import EventKind, EventReport, EventType
from collector.models import Event
from collector.reports import ObjectRef
from collector.rules.history.news import News

# The key of PostgreSQL's advisory lock. Any number will do that no other user of the database takes.
_APPEND_LOCK = int.from_bytes(b"capiscop")


def append(events: Sequence[Event]) -> None:
    """Call it last in the transaction that stores what happened: other writers wait from here to commit."""
    if not events:
        return
    if not connection.in_atomic_block:
        raise transaction.TransactionManagementError("Events are appended inside a transaction.")
    # SQLite has one writer at a time anyway.
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            # Both end with the transaction, so a connection pooler hands neither on to another client.
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '30s'")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_APPEND_LOCK])
    Event.objects.bulk_create(events, batch_size=200)


def row_of(news: News, at: datetime, kind: str, **subject: Any) -> Event:
    return Event(
        at=at,
        type=news.type,
        kind=kind,
        message=_storable(news.message),
        reason=news.reason,
        cause=_storable(news.cause),
        object_kind=_storable(news.object.kind) if news.object else "",
        object_name=_storable(news.object.name) if news.object else "",
        **subject,
    )


def _storable(text: str) -> str:
    """PostgreSQL refuses a NUL in text, which would fail the whole poll."""
    return text.replace("\x00", "")


def report_of(row: Event) -> EventReport:
    """Without `url`. Select the row with its source."""
    return EventReport(
        id=row.pk,
        at=row.at,
        type=EventType(row.type),
        kind=EventKind(row.kind),
        source=row.source.name if row.source else None,
        namespace=row.namespace or None,
        name=row.name or None,
        message=row.message,
        cause=row.cause or None,
        object=ObjectRef(row.object_kind, row.object_name) if row.object_kind else None,
        url=None,
    )
