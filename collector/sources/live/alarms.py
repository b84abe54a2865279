"""Deadlines of requests. One thread keeps them all, where `threading.Timer` would start one for each."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Alarms:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._set: dict[object, tuple[float, Callable[[], None]]] = {}
        self._wakes_at = math.inf
        self._thread = threading.Thread(target=self._run, name="capiscope-alarms", daemon=True)

    @contextmanager
    def after(self, seconds: float, ring: Callable[[], None]) -> Iterator[None]:
        """Calls `ring` if the block lasts this long. `ring` must neither wait nor raise."""
        key, due_at = object(), time.monotonic() + seconds
        with self._changed:
            if self._thread.ident is None:
                self._thread.start()
            self._set[key] = due_at, ring
            if due_at < self._wakes_at:
                self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._set.pop(key, None)

    def _run(self) -> None:
        with self._changed:
            while True:
                now = time.monotonic()
                for key, (due_at, ring) in list(self._set.items()):
                    if due_at <= now:
                        del self._set[key]
                        ring()
                # With no alarm set, a short sleep spares the next requests from waking this thread.
                self._wakes_at = min((due_at for due_at, _ in self._set.values()), default=now + 5)
                self._changed.wait(self._wakes_at - now)
