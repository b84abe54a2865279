"""Drives a live page by hand: the polls behind it, and its refreshes."""

from collector.objects.parse import reading_of
from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import publish


def poll(objects, at, name="test"):
    """Stores the objects as a poll does. A dump would differ: each one counts as a change."""
    source = sources.register(SourceSpec(name=name))
    publish(leases.claim(source.pk, at), reading_of(objects), at)


def with_paused_timers(page):
    page.clock.install(time=0)
    page.clock.pause_at(60)
    return page


def refresh(page):
    """Returns once the answer is shown, and tells whether the server rendered the page for it."""
    page.evaluate("""() => { window.answered = new Promise((done) => document.addEventListener(
        "htmx:afterRequest",
        ({ detail }) => done(detail.xhr.getResponseHeader("Capiscope-Fragment") !== null),
        { once: true },
    )) }""")
    page.clock.run_for(5000)
    return page.evaluate("window.answered")
