"""Django's `migrate`, made safe to start several times at once and before the data folder exists."""

from collections.abc import Iterator
from contextlib import contextmanager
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
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
            try:
                yield
            finally:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])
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
