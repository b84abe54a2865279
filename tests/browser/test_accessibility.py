"""axe-core on every page in both themes, and no sideways scrolling from phone to wall screen."""

from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe

from collector import demo
from collector.sources.spec import SourceSpec
from collector.store import sources
from dashboard.pages.views import fleet

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
WIDTHS = (320, 720, 840, 1100, 1210, 2560)
OF_THE_DEMO = (
    "/?limit=24",
    "/?selector=env+in+(&state=Held&state=Stalled&sort=name&offset=no",
    "/?q=nothing",
    "/clusters/mgmt-cloud/payments/ledger-prod-euw1",
    "/clusters/mgmt-cloud/data/etl-dev-use1?at=2026-12-01T11:58:00Z",
    "/clusters/mgmt-cloud/data/absent",
    "/wave?version=v1.37&limit=16",
    "/upgrades?limit=16",
    "/findings",
    "/machines",
    "/plans",
    "/plans/v1-37",
    "/changes?limit=16",
    "/classes",
    "/classes/mgmt-cloud/platform/aws-2025",
    "/sources",
    "/api-docs",
    "/glossary",
)


def faults_of(page, url):
    page.goto(url)
    page.evaluate("document.querySelectorAll('main details').forEach((row) => (row.open = true))")
    faults = []
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 900})
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append(f"{url} scrolls sideways at {width} px")
    for theme, width in (("light", 1440), ("dark", 390)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 900})
        for found in Axe().run(page).response["violations"]:
            faults.append(f"{url}, {theme}: {found['id']} at {found['nodes'][0]['html'][:200]}")
    return faults


@pytest.mark.thorough
def test_the_pages_of_a_full_fleet_have_no_fault(page, clock, settings):
    settings.DEMO = True
    clock.move_to(NOW)
    demo.seed(NOW)
    # Long enough for the sources to turn stale, so that their notices are judged too.
    clock.move_to(NOW + timedelta(minutes=2))
    assert [fault for url in OF_THE_DEMO for fault in faults_of(page, url)] == []


def test_empty_states_and_errors_have_no_fault(page, monkeypatch):
    faults = [fault for url in ("/", "/wave", "/findings", "/nowhere") for fault in faults_of(page, url)]
    sources.register(SourceSpec(name="prod"))
    faults += faults_of(page, "/")
    assert page.get_by_text("Reading your management clusters").is_visible()
    monkeypatch.setattr(fleet, "overview", None)
    faults += faults_of(page, "/")
    assert page.title() == "Server error · capiscope"
    assert faults == []
