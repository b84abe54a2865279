"""Promises that hold on all pages alike."""

import html
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from django.urls import set_script_prefix

from collector.config import FleetSettings
from collector.models import Source
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan
from collector.sources.dumps import read_dump
from collector.sources.spec import SourceSpec
from collector.store import fleet_settings, sources
from dashboard.pages.urls import urlpatterns
from tests.support import builders, recordings
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, stamp
from tests.support.dumps import store
from tests.support.needs import shared
from tests.support.pages import MARKUP, store_markup_everywhere
from tests.support.thorough import some

PAGES = {
    "fleet": "/",
    "cluster": "/clusters/eu/apps/c0",
    "wave": "/wave?version=v1.34",
    "changes": "/changes",
    "machines": "/machines",
    "plans": "/plans",
    "plan": "/plans/next",
    "plan-clusters": "/plans/next/clusters",
    "upgrades": "/upgrades",
    "rollouts": "/rollouts",
    "findings": "/findings",
    "classes": "/classes",
    "class": "/classes/eu/platform/standard",
    "sources": "/sources",
    "api-docs": "/api-docs",
    "glossary": "/glossary",
}
QUERIES = {
    "fleet": 8,
    "cluster": 11,
    "wave": 7,
    "changes": 4,
    "machines": 10,
    "plans": 4,
    "plan": 5,
    "plan-clusters": 7,
    "upgrades": 9,
    "rollouts": 8,
    "findings": 6,
    "classes": 5,
    "class": 5,
    "sources": 1,
    "api-docs": 0,
    "glossary": 0,
}
LISTS = [
    url
    for name, url in PAGES.items()
    if name not in ("cluster", "class", "api-docs", "glossary", "plans", "plan", "plan-clusters")
]


@pytest.fixture(autouse=True)
def plan(db):
    fleet_settings.store(FleetSettings(plans=(Plan(name="next", goal=Goal(version=(NEW,))),)))


def store_fleet(size, source="eu", minute=0):
    moving = (
        fleet_cluster(f"c{n}", NEW, workers=["v1.30.0", OLD, NEW], uses="platform/standard")
        for n in range(size)
    )
    store(fleet_class(broken=True), *moving, at=at(minute), source=source)


def with_details(visit, lists):
    """The pages at those URLs, and each cluster and class that they link to."""
    pages = [visit(url) for url in lists]
    # Upgrade records outlive their clusters, whose pages are then tested elsewhere.
    current = [page for url, page in zip(lists, pages, strict=True) if url != "/upgrades"]
    links = {url for page in current for _, url in page.links if url.startswith(("/clusters/", "/classes/"))}
    return pages + [visit(url) for url in sorted(links)]


def shows_none(page):
    """Python's word for a missing value, which a template prints unless it is told otherwise."""
    return re.search(r'(?<![\w"])None(?![\w"]| was)', page.text)


def test_no_line_of_a_template_is_over_160_characters(settings):
    widths = {
        f"{path}:{number}": len(line)
        for path in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html")
        for number, line in enumerate(path.read_text().splitlines(), 1)
    }
    assert widths
    assert [place for place, width in widths.items() if width > 160] == []


def test_these_tests_know_every_page():
    assert set(PAGES) == {pattern.name for pattern in urlpatterns}


def test_query_counts_do_not_grow_with_the_fleet(visit):
    def counts():
        found = {}
        for name, url in PAGES.items():
            # The first visit counts the past points of the wave's chart, which are then cached.
            visit(url)
            Source.objects.update(edition=F("edition") + 1)
            with CaptureQueriesContext(connection) as queries:
                visit(url)
            found[name] = len(queries)
        return found

    store_fleet(2)
    small = counts()
    store_fleet(60, minute=1)
    store_fleet(10, "us")
    assert counts() == small == QUERIES


@pytest.mark.parametrize("url", PAGES.values())
def test_a_refresh_gets_a_fragment_and_the_browser_a_whole_page(visit, url):
    store_fleet(1)
    fragment = visit(url, headers={"HX-Request": "true"})
    restored = visit(url, headers={"HX-Request": "true", "HX-History-Restore-Request": "true"})
    assert "<html" not in fragment.html
    assert "<html" in restored.html
    assert fragment.text == restored.text != ""
    assert "HX-Request" in fragment.response["Vary"]


def test_the_demo_says_on_every_page_that_it_is_simulated(visit, settings):
    store_fleet(1)
    assert "Simulated" not in visit("/").html
    settings.DEMO = True
    for page in (*map(visit, PAGES.values()), visit("/nowhere", 404)):
        assert "Simulated fleet" in page.html


def test_every_link_and_asset_stays_under_the_url_prefix(visit, settings, request):
    store_fleet(1)
    request.addfinalizer(lambda: set_script_prefix("/"))
    settings.FORCE_SCRIPT_NAME, settings.STATIC_URL = "/tools", "/tools/static/"
    set_script_prefix("/tools/")
    for url in PAGES.values():
        targets = re.findall(r'(?:href|src|hx-get)="([^"#][^"]*)"', visit(url).html)
        assert len(targets) > 10
        assert [target for target in targets if not target.startswith("/tools/")] == []


def test_markup_from_clusters_stays_text(visit, clock):
    store_markup_everywhere()
    clock.move_to(builders.at(45))
    pages = with_details(visit, LISTS)
    assert len(pages) == 13
    for page in pages:
        assert "<img src=x" not in page.html
        assert html.escape(MARKUP) in page.html, page.response.request["PATH_INFO"]


def test_markup_from_the_address_stays_text(client, db, clock):
    store_fleet(1)
    names = ("q", "selector", "source", "state", "name", "sort", "at", "version", "range", MARKUP)
    for url in (*PAGES.values(), "/clusters/a/b/<img src=x>"):
        for name in names:
            response = client.get(urlsplit(url).path, {"version": "v1.34", name: MARKUP})
            assert response.status_code in (200, 400, 404)
            assert b"<img src=x" not in response.content


def test_every_page_can_be_seen_before_anything_was_recorded(visit):
    store_fleet(1)
    for name, url in PAGES.items():
        status = 404 if name in ("cluster", "class") else 200
        page = visit(urlsplit(url).path, status, version="v1.34", at=stamp(-6000))
        assert page.names == []


@pytest.mark.parametrize("folder", some([*recordings.FOLDERS, *recordings.ROLLOUT_FOLDERS], 2))
def test_every_page_renders_what_real_controllers_wrote(visit, clock, folder):
    frames = recordings.frames(folder)
    for frame in frames[len(frames) // 2], frames[-1]:
        recordings.ingest(frame.objects, frame.at)
        clock.move_to(frame.at)
        pages = with_details(visit, LISTS)
        reports = recordings.assess(frame.objects, frame.at).clusters
        assert sorted(pages[0].names) == sorted(report.name for report in reports)
        assert not any(shows_none(page) for page in pages)


@pytest.mark.parametrize(
    "dumps", ["reports/*.yaml", "public/openshift-oc/*", "public/openshift-must-gather/*", "public/rancher-*"]
)
def test_every_page_renders_other_providers_and_distributions(visit, dumps):
    paths = list(shared().glob(dumps))
    for path in paths:
        sources.ingest(SourceSpec(name=path.name, ingested=True), read_dump([str(path)]), at(0))
    pages = with_details(visit, LISTS)
    assert len(pages) >= len(LISTS) + len(paths) > len(LISTS)
    assert not any(shows_none(page) for page in pages)


def test_a_wrong_address_and_a_failure_get_designed_pages_or_problem_documents(visit, client, monkeypatch):
    assert "No such page" in visit("/nowhere", 404).text
    assert client.get("/api/nowhere").json()["status"] == 404
    monkeypatch.setattr("dashboard.queries.clusters.summaries", None)
    client.raise_request_exception = False
    failed = visit("/", 500, headers={"HX-Request": "true"})
    assert "capiscope failed to make this page" in failed.text
    assert "Capiscope-Fragment" not in failed.response
    assert client.get("/api/v1/clusters").json()["status"] == 500
