"""A refresh is rendered only if something that the page shows may have changed."""

from datetime import timedelta

import pytest
from django.test import Client

from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import record_failure
from dashboard.access import tokens
from dashboard.access.scope import Grant, Scope
from tests.support.browsing import poll
from tests.support.builders import at, shop
from tests.support.pages import blocked_shop
from tests.support.plans import plan, store_plans

URL = "/clusters/test/team/shop"


class Tab:
    def __init__(self, url):
        self.url, self.stamp, self.client = url, "none", Client()

    def is_rendered(self, **headers):
        headers |= {"HX-Request": "true", "Capiscope-Stamp": self.stamp}
        self.answer = self.client.get(self.url, headers=headers)
        self.stamp = self.answer.get("Capiscope-Stamp", self.stamp)
        assert ("Capiscope-Fragment" in self.answer) != ("Capiscope-Unchanged" in self.answer)
        return "Capiscope-Fragment" in self.answer


@pytest.fixture
def open_tab(db, clock):
    store_plans(plan())
    poll(blocked_shop(), at(10))

    def opened(url=URL):
        tab = Tab(url)
        assert tab.is_rendered()
        return tab

    return opened


@pytest.mark.parametrize("url", ["/", URL, "/machines", "/wave", "/plans/p", "/upgrades", "/findings"])
def test_after_a_poll_that_found_nothing_one_query_gives_the_new_times(
    open_tab, clock, django_assert_num_queries, url
):
    tab = open_tab(url)
    clock.move_to(at(10.5))
    poll(blocked_shop(), at(10.25))
    with django_assert_num_queries(1):
        assert not tab.is_rendered()
    assert tab.answer.json() == {"now": "2026-01-10T00:10:30Z", "readAt": {"test": "2026-01-10T00:10:15Z"}}


def test_the_sources_page_shows_each_poll(open_tab, clock):
    tab = open_tab("/sources")
    assert not tab.is_rendered()
    clock.move_to(at(10.5))
    poll(blocked_shop(), at(10.5))
    assert tab.is_rendered()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda: poll(shop(), at(10)), id="a cluster"),
        pytest.param(lambda: poll(blocked_shop("Another Pod"), at(10)), id="a message alone"),
        pytest.param(lambda: poll([], at(10)), id="a deletion"),
        pytest.param(lambda: store_plans(plan(name="other")), id="the configuration"),
        pytest.param(lambda: sources.register(SourceSpec(name="new")), id="a new source"),
        pytest.param(lambda: sources.configure([], at(10)), id="a retired source"),
        pytest.param(
            lambda: record_failure(
                leases.claim(sources.register(SourceSpec(name="test")).pk, at(10)), "Refused", at(10)
            ),
            id="a failed poll",
        ),
    ],
)
def test_a_change_is_rendered_once(open_tab, change):
    tab = open_tab()
    change()
    assert [tab.is_rendered(), tab.is_rendered()] == [True, False]


def test_a_source_that_turns_stale_shows_at_once(open_tab, clock):
    tab, last_fresh = open_tab(), at(10) + SourceSpec(name="test").fresh_for
    clock.move_to(last_fresh)
    tab.is_rendered()
    assert not tab.is_rendered()
    clock.move_to(last_fresh + timedelta(seconds=1))
    assert tab.is_rendered()
    assert b"has not been read recently" in tab.answer.content


def test_what_only_the_clock_changes_is_at_most_a_minute_old(open_tab, clock):
    tab, rendered = open_tab(), []
    for minute in (10.5, 11, 11.5):
        clock.move_to(at(minute))
        poll(blocked_shop(), at(minute))
        rendered.append(tab.is_rendered())
    assert rendered == [False, True, False]


def test_a_stamp_holds_for_one_address_and_nonsense_for_none(open_tab):
    tab = open_tab("/")
    tab.url = "/?q=shop"
    assert tab.is_rendered()
    for ending in ("", "@", "@soon", "@nan"):
        tab.stamp = tab.stamp.partition("@")[0] + ending
        assert tab.is_rendered()


def test_a_stamp_holds_for_one_scope_and_tells_of_no_other_source(open_tab, settings):
    tab = open_tab("/")
    poll(shop(), at(10), "hidden")
    settings.ACCESS = "token"
    for namespace in ("team", "other"):
        scope = Scope(frozenset({Grant("test", namespace)}))
        bearer = f"Bearer {tokens.issue(namespace, scope, at(10), at(99))}"
        assert [tab.is_rendered(Authorization=bearer) for _ in range(2)] == [True, False]
        assert list(tab.answer.json()["readAt"]) == ["test"]
