"""On the demo, every page agrees with the pages that it links to."""

import html
import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from django.core.cache import cache
from django.db import transaction
from django.test import Client
from django.urls import resolve
from django.utils import timezone

from collector.demo import seed
from dashboard.access import tokens
from dashboard.access.scope import Grant, Scope
from dashboard.pages.page_request import PAGE_SIZE
from dashboard.pages.urls import urlpatterns
from tests.support.pages import Page, text_of

LISTS = ("/", "/changes", "/machines", "/upgrades", "/rollouts", "/findings", "/classes")
WAVES = (
    *(f"/wave?version={version}" for version in ("v1.36", "v1.37", "v1.38")),
    "/wave?runtime=containerd://2.1.4",
    "/wave?version=v1.36&soak=48h",
)
# The pages on which a count leads to a list.
COUNTED = (
    "/",
    "/machines",
    "/findings",
    "/classes",
    "/wave",
    "/plans/v1-37/clusters",
    "/plans/pilot-patch/clusters",
)
# A number that stands alone, as no part of a name or version does.
NUMBER = r"(?<!\S)[0-9][0-9,]*(?![^\s,])"


@pytest.fixture(scope="module")
def demo(django_db_setup, django_db_blocker):
    """Seeding takes seconds, so the tests share one demo, and only read it."""
    later = timezone.now() + timedelta(days=60)
    with django_db_blocker.unblock(), time_machine.travel(later, tick=False), transaction.atomic():
        seed(timezone.now())
        yield
        transaction.set_rollback(True)
    cache.clear()


@pytest.fixture
def visit(demo, db):
    def get(url, headers=None):
        response = Client().get(url, headers=headers)
        assert response.status_code == 200, url
        return Page(response)

    return get


def numbers(text):
    return [int(found.replace(",", "")) for found in re.findall(NUMBER, text)]


def links(page):
    """Those of the page's content. A tile that is switched on leads back to the whole list."""
    found = re.findall(r'<a ([^>]*?)href="(/[^"#]*)[^"]*"([^>]*)>(.*?)</a>', page.main, re.DOTALL)
    return [
        (text_of(words), html.unescape(url))
        for before, url, after, words in found
        if "aria-current" not in before + after
    ]


def count_in(words, url):
    """A software total ends with its count, and a ring's "2 of 5 done" leads to all five."""
    return numbers(words)[-1 if url.startswith("/machines") or words.endswith("done") else 0]


def rows_in(page):
    """Only the footer tells of rows beyond the first page."""
    more = re.search(rf"1.{PAGE_SIZE} of ([0-9,]+) ", page.text)
    return numbers(more[1])[0] if more else len(page.names)


def test_every_count_that_is_a_link_leads_to_that_many_rows(visit):
    classes = [url for _, url in links(visit("/classes")) if url.startswith("/classes/")]
    narrowed = (
        "/?by=env&label.env=prod",
        "/wave?version=v1.37&by=env&label.env=prod",
        "/wave?version=v1.38",
        "/findings?label.env=prod",
    )
    others = ("/plans", "/plans/v1-37", "/plans/pilot-patch", "/sources")
    counts = {
        (url, count_in(words, url))
        for start in (*LISTS, *narrowed, *others, *classes)
        for words, url in links(visit(start))
        if numbers(words) and urlsplit(url).path in COUNTED
    }
    assert {urlsplit(url).path for url, _ in counts} == set(COUNTED)
    assert {(url, rows_in(visit(url))) for url, _ in counts} == counts


def test_a_reader_limited_to_a_namespace_is_told_so_and_meets_no_dead_link(visit, settings):
    stalled = visit("/?state=Stalled").link("-prod-")
    scope = Scope(frozenset({Grant(None, stalled.split("/")[3])}))
    settings.ACCESS, now = "token", timezone.now()
    headers = {"Authorization": f"Bearer {tokens.issue('team', scope, now, now + timedelta(days=1))}"}

    def kind(url):
        """Links that differ only in the values of their filters lead to the same page."""
        return urlsplit(url).path, frozenset(parse_qs(urlsplit(url).query)) - {"sort", "range", "by"}

    queue, seen, visited = ["/"], {kind("/")}, set()
    for url in queue:
        response = Client().get(url, headers=headers, follow=True)
        assert response.status_code == 200, url
        page, name = Page(response), resolve(urlsplit(url).path).url_name
        visited.add(name)
        assert (
            name in ("api-docs", "glossary")
            or "only the sources and namespaces that you may see" in page.text
        ), url
        # Filters combine without end, so links are followed only from pages that have none.
        for _, link in page.links if "?" not in url else ():
            if link.startswith("/") and not link.startswith("/api/") and kind(link) not in seen:
                seen.add(kind(link))
                queue.append(link)
    assert visited == {pattern.name for pattern in urlpatterns} - {"class"}
    assert "No ClusterClasses that you may see" in visit("/classes", headers).text


@pytest.mark.parametrize("path", ["/", "/machines", "/upgrades", "/rollouts", "/findings", "/classes"])
def test_a_menu_offers_only_what_matches_and_a_filtered_list_says_out_of_how_many(visit, path):
    page = visit(path)
    route = page.link("JSON")
    whole = visit(route).response.json()["total"]
    menus = re.findall(r'<select [^>]*?name="([^"]+)"(.*?)</select>', page.main, re.DOTALL)
    totals = {
        query: visit(f"{route}?limit=1&{query}").response.json()["total"]
        for name, options in menus
        for query in (f"{name}={value}" for value in re.findall(r'value="([^"]+)"', options))
    }
    fewest = min(totals, key=totals.get)
    assert totals[fewest] > 0, fewest
    assert f"{totals[fewest]:,} of {whole:,} " in visit(f"{path}?{fewest}").text


@pytest.mark.parametrize("url", WAVES)
def test_the_sentence_of_a_wave_accounts_for_every_cluster_in_its_tiles(visit, url):
    wave = visit(f"/api/v1{url}").response.json()
    said = map(int, re.findall(r"([0-9]+) of [0-9]+ clusters", wave["reason"]))
    assert sum(said) == sum(n for place, n in wave["positions"].items() if place not in ("Done", "Skipped"))


def test_the_demo_has_a_finished_plan_and_an_open_plan_whose_counts_lead_to_their_clusters(visit):
    finished = visit("/plans/pilot-patch").text
    assert "Every ring has passed." in finished
    assert "Trouble" not in finished
    plan = visit("/api/v1/plans/v1-37").response.json()
    assert [ring["state"] for ring in plan["rings"]] == ["Passed", "Passed", "Open", "Waiting"]
    assert all((plan["forecast"], plan["outOfOrder"]["total"], plan["unassigned"]["total"]))
    assert [missed["ring"] for missed in plan["missed"]] == ["prod-europe"]

    counts = [link for link in visit("/plans/v1-37").links if link[1].startswith("/plans/v1-37/clusters")]
    assert any("cause=" in url for _, url in counts)
    assert any("blocker=" in url for _, url in counts)
    for words, url in counts:
        assert len(visit(url).names) == int(re.findall(r"\d+", words)[-1]), url
