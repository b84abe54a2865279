"""Django's `migrate`, made safe to start several times at once and before the data folder exists."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.core.management.commands import migrate
from django.db import connection
from django.utils import timezone
from filelock import FileLock

from collector.management.base import ProductCommand
from collector.store.judging import judge_all_due

# Any number that no other user of the database takes: "capi" in ASCII.
_ADVISORY_LOCK = 0x63617069


class Command(ProductCommand, migrate.Command):
    help = "Create the database's tables, or bring them up to date."

    def handle(self, *args: Any, **options: Any) -> None:
        with _alone():
            super().handle(*args, **options)
            # Only a run that names no migration is sure to leave the tables as this release needs them.
            if not any(options[name] for name in ("app_label", "plan", "check_unapplied", "fake", "prune")):
                judge_all_due(timezone.now())


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with _advisory_lock():
            yield
    elif connection.is_in_memory_db():  # type: ignore[attr-defined]
        yield
    else:
        file = Path(connection.settings_dict["NAME"])
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = FileLock(f"{file}.migrate.lock").acquire()
        except OSError as error:
            raise CommandError(
                f"Cannot write to the data folder {file.parent}: {error.strerror}. "
                "Set CAPISCOPE_DATA_DIR to a folder that you can write to."
            ) from None
        with held:
            yield


@contextmanager
def _advisory_lock() -> Iterator[None]:
    """Held by an open transaction, the only thing that a pooler keeps on one server connection.

    That transaction has a connection of its own, because migrations commit as they go.
    """
    with closing(connection.copy()) as holder, holder.cursor() as cursor:
        while True:
            cursor.execute("BEGIN")
            cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [_ADVISORY_LOCK])
            if cursor.fetchone()[0]:
                break
            # Waiting inside a transaction could use up the pool that the running migration needs.
            cursor.execute("ROLLBACK")
            time.sleep(0.5)
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield
        cursor.execute("COMMIT")
