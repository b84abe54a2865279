"""Threads for the requests of a poll. Watches spend their time waiting, so they run side by side.

All polls of a process share a fixed number of these threads. A poll that finds none spare makes its requests
one by one on its own thread, so sources that hang can slow the others but never stop them.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Self

PER_POLL = 48
PER_PROCESS = 128

_spare = threading.Semaphore(PER_PROCESS - PER_POLL)
# Kept for polls of many namespaces, which would run out of time on a single thread.
_reserve = threading.Semaphore(PER_POLL)


class Readers:
    """One poll's threads. Each lasts as long as the poll."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], None], Future[None]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._allowances = [_spare]
        self._threads = 0
        self._unfinished = 0
        self._closed = False

    def start(self, jobs: Sequence[Callable[[], None]]) -> list[Future[None]]:
        """Gives a Future for each job that another thread took. The other jobs are done by then."""
        if len(jobs) > PER_POLL:
            self._allowances = [_spare, _reserve]
        futures: list[Future[None]] = []
        for job in jobs:
            if self._recruit(more_jobs=1):
                futures.append(Future())
                self._jobs.put((job, futures[-1]))
            else:
                job()
                self._recruit(more_jobs=-1)
        return futures

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drops the jobs that have not begun. Closing the client is what ends those in flight."""
        with self._lock:
            self._closed = True
            for _thread in range(self._threads):
                self._jobs.put(None)

    def _recruit(self, *, more_jobs: int) -> bool:
        """Starts a thread for each waiting job, while any are spare. False if this poll has no thread."""
        with self._lock:
            self._unfinished += more_jobs
            wanted = 0 if self._closed else min(self._unfinished, PER_POLL)
            while self._threads < wanted and any(map(self._start_thread, self._allowances)):
                self._threads += 1
            return self._threads > 0

    def _start_thread(self, allowance: threading.Semaphore) -> bool:
        if not allowance.acquire(blocking=False):
            return False
        try:
            threading.Thread(target=self._work, args=[allowance], name="capiscope-read", daemon=True).start()
        except RuntimeError:
            # The system allows no more threads, as under a container's limit on processes.
            allowance.release()
            return False
        return True

    def _work(self, allowance: threading.Semaphore) -> None:
        try:
            while (taken := self._jobs.get()) and not self._closed:
                job, future = taken
                try:
                    job()
                except BaseException as error:  # noqa: BLE001
                    future.set_exception(error)
                else:
                    self._recruit(more_jobs=-1)
                    future.set_result(None)
        finally:
            allowance.release()


def finish(futures: Iterable[Future[None]]) -> None:
    """Waits for the jobs, and raises the first job's error."""
    for future in futures:
        future.result()
