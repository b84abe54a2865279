"""Any number of polls may wait for their clusters at once, but they take turns with the database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from queue import LifoQueue

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

CONNECTIONS = 8

_turns = threading.BoundedSemaphore(CONNECTIONS)
_kept: LifoQueue[BaseDatabaseWrapper] = LifoQueue()
_keeping = threading.Event()


def keep_connections() -> None:
    """For a process that polls for good: connecting costs PostgreSQL more than an unchanged poll does."""
    for _ in range(CONNECTIONS):
        shared = connections.create_connection(DEFAULT_DB_ALIAS)
        shared.inc_thread_sharing()
        _kept.put(shared)
    _keeping.set()


@contextmanager
def database() -> Iterator[None]:
    """Waits for a turn. Afterwards, the calling thread holds no connection."""
    with _turns, _borrowed() if _keeping.is_set() else _own():
        yield


@contextmanager
def _own() -> Iterator[None]:
    try:
        yield
    finally:
        connection.close()


@contextmanager
def _borrowed() -> Iterator[None]:
    """As Django does around a request, this replaces a connection that is old or broken."""
    own, shared = connections[DEFAULT_DB_ALIAS], _kept.get()
    connections[DEFAULT_DB_ALIAS] = shared
    try:
        shared.close_if_unusable_or_obsolete()
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = own
        try:
            shared.close_if_unusable_or_obsolete()
        finally:
            _kept.put(shared)
