"""Real Chromium against a real server, under the product's own Content-Security-Policy."""

import threading

import pytest
import time_machine
from django.core.signals import request_finished, request_started
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from tests.support.builders import at
from tests.support.needs import program
from tests.support.processes import wait_until

# Generous, because it is only ever waited out by a test that fails.
PATIENCE_MILLISECONDS = 30_000


# Playwright keeps an event loop running in this thread, which other modules' tests must not inherit.
@pytest.fixture(scope="module")
def browser(django_db_setup):
    executable = program("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(executable_path=executable)
        connections.close_all()


@pytest.fixture
def clock():
    with time_machine.travel(at(10)) as traveller:
        yield traveller


@pytest.fixture
def requests_ended(transactional_db):
    """A closed tab's request may still be reading, which would lock the tables against being emptied."""
    running = set()

    def started(**_):
        running.add(threading.current_thread())

    def finished(**_):
        running.discard(threading.current_thread())

    request_started.connect(started)
    request_finished.connect(finished)
    yield
    wait_until(lambda: not any(thread.is_alive() for thread in list(running)), "the last requests")
    request_started.disconnect(started)
    request_finished.disconnect(finished)


@pytest.fixture
def new_page(browser, live_server, requests_ended, clock):
    """Opens a tab. Any script error or breach of the policy fails the test."""
    contexts, faults = [], []

    def open_tab(**options):
        context = browser.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()
