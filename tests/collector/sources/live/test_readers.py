"""The threads that polls share."""

import threading
from contextlib import ExitStack

import pytest

from collector.sources.live import readers
from collector.sources.live.readers import PER_POLL, Readers, finish


@pytest.fixture
def all_spare_threads_hang(monkeypatch):
    monkeypatch.setattr(readers, "_spare", threading.Semaphore(3))
    answered = threading.Event()
    with ExitStack() as stack:
        stack.callback(answered.set)
        stack.enter_context(Readers()).start([answered.wait] * 10)
        yield


def threads_of(jobs):
    used = []
    with Readers() as pool:
        finish(pool.start([lambda: used.append(threading.current_thread())] * jobs))
    assert len(used) == jobs
    return set(used)


def test_a_poll_that_finds_no_spare_thread_reads_on_its_own(all_spare_threads_hang):
    assert threads_of(7) == {threading.current_thread()}


def test_a_poll_of_many_namespaces_still_gets_threads(all_spare_threads_hang):
    assert threading.current_thread() not in threads_of(PER_POLL + 1)


def test_threads_are_given_back_after_an_error(monkeypatch):
    monkeypatch.setattr(readers, "_spare", threading.Semaphore(1))
    with pytest.raises(ZeroDivisionError), Readers() as pool:
        finish(pool.start([lambda: 1 / 0]))

    assert readers._spare.acquire(timeout=60)
