"""Runs jobs as threads of one process, which stops at once when told to."""

import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread
from typing import Any, NoReturn

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError

from collector import polling
from collector.sources.live import readers, stop_plugins

logger = logging.getLogger(__name__)

# Threads start only as they are needed. The limit is high because a hung source holds a thread.
DEFAULT_CONCURRENCY = 256
MAX_CONCURRENCY = 4096
# Besides a socket for each thread: the database, the broker, the web server's clients and Python itself.
OTHER_OPEN_FILES = 160
# The most that macOS grants.
AMPLE_OPEN_FILES = 10_240
HANDOVER_SECONDS = 1.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def allow_open_files(polls: int) -> None:
    """Raises the limit on open files, which is often 256 or 1,024. Refuses if so many polls cannot fit."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = AMPLE_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, AMPLE_OPEN_FILES)
    needed = polls + min(polls * readers.PER_POLL, readers.PER_PROCESS) + OTHER_OPEN_FILES
    if allowed < needed:
        raise ImproperlyConfigured(
            f"{polls} polls at once need {needed} open files, and this process may have {allowed}. "
            "Raise the hard limit (`ulimit -Hn`), or run workers with a lower --concurrency."
        )
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def run_together(**jobs: Callable[[], object]) -> NoReturn:
    """Runs the jobs as threads until a signal comes or any job ends, so a dead job stops the process."""
    threads = [Thread(target=job, name=name, daemon=True) for name, job in jobs.items()]
    for thread in threads:
        thread.start()
    while not (ended := [thread.name for thread in threads if not thread.is_alive()]):
        time.sleep(0.2)
    logger.error("The %s thread ended, so capiscope stops. The lines above say why.", ended[0])
    raise _Stop(1)


@contextmanager
def stoppable(status: int = 0) -> Iterator[ExitStack]:
    """On Ctrl-C or SIGTERM, gives up the polls in flight, unwinds the stack and exits with that status."""

    def stop(*_: object) -> NoReturn:
        _on_stop_signals(signal.SIG_IGN)
        raise _Stop(status)

    _on_stop_signals(stop)
    with ExitStack() as stack:
        try:
            yield stack
        except _Stop as stopped:
            _hand_over()
            stack.close()
            with suppress(OSError):
                sys.stdout.flush()
            # A normal exit would wait for the threads that are reading.
            os._exit(stopped.args[0])


class _Stop(KeyboardInterrupt):
    """As a KeyboardInterrupt, it passes through libraries, and makes psycopg cancel its query."""


def _on_stop_signals(handler: Any) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)


def _hand_over() -> None:
    def abandon() -> None:
        with suppress(DatabaseError):
            polling.abandon()

    # The database may be busy or gone, and then the leases expire by themselves.
    thread = Thread(target=abandon, daemon=True)
    thread.start()
    thread.join(HANDOVER_SECONDS)
    stop_plugins()
