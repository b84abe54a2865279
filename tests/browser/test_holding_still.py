"""A refresh moves nothing that is being read, closes no row and takes no focus."""

import pytest
from playwright.sync_api import expect

from collector.rules.goals.plans import Ring
from tests.support.browsing import refresh, with_paused_timers
from tests.support.builders import NEW, OLD, at, cluster_class, joining, leaving, rollout, shop
from tests.support.pages import blocked_shop
from tests.support.plans import plan, store_plans
from tests.support.recordings import ingest
from tests.support.thorough import some

URL = "/clusters/test/team/shop"
# They are at rest throughout, and the last has findings.
OTHERS = [
    *(each for n in range(4) for each in shop(name=f"calm{n}")),
    *shop("v1.20.0", ["v1.20.0"], ["v1.20.0"] * 2, name="ancient"),
    cluster_class(),
]
UPGRADE = [*rollout()[:6], blocked_shop(), *rollout()[6:]]
# A page, and what is being read there.
READINGS = [
    ("/", "tr:has-text('calm1')"),
    (URL, "#machines"),
    (URL, "#groups"),
    (URL, "#chart"),
    ("/machines", "#machines"),
    (f"/wave?version={NEW}", "#clusters"),
    ("/plans", "[data-key=p]"),
    ("/plans/p", ".ring"),
    ("/plans/p/clusters", "tr:has-text('calm1')"),
    ("/changes", "[data-key='2026-01-09'] li"),
    ("/upgrades", "#filters"),
    ("/rollouts", "h1"),
    ("/findings", "li:has-text('ancient')"),
    ("/classes", "tbody tr"),
    ("/classes/test/team/standard", "#details"),
    ("/sources", "[data-key=test]"),
]
OPEN_ROWS = "[...document.querySelectorAll('main details')].filter((row) => row.open)"


@pytest.fixture(params=some(["none", "auto"]), ids=["no anchoring", "anchoring"])
def open_page(request, new_page):
    """Not every browser anchors its scroll position by itself."""

    def open_at(url, width=1000, height=300):
        page = with_paused_timers(new_page(viewport={"width": width, "height": height}))
        page.goto(url)
        page.evaluate("(value) => (document.body.style.overflowAnchor = value)", request.param)
        return page

    return open_at


def store(objects, minute=1):
    ingest([*objects, *OTHERS], at(minute))


def top(locator):
    return locator.bounding_box()["y"]


def scroll_to(locator, y=2):
    locator.evaluate("(element, y) => scrollBy(0, element.getBoundingClientRect().top - y)", y)
    return top(locator)


def test_every_live_page_holds_still_through_a_whole_upgrade(open_page):
    store_plans(plan(Ring(name="all")))
    store(shop("v1.32.0", ["v1.32.0"], ["v1.32.0"] * 2), -2)
    store(UPGRADE[0], -1)
    tabs = []
    for url, selector in READINGS:
        page = open_page(url)
        page.evaluate("document.querySelectorAll('#groups details, #conditions details, #chart ~ * details, "
                      ".software details').forEach((row) => (row.open = true))")  # fmt: skip
        page.evaluate(f"window.opened = {OPEN_ROWS}")
        # Out of sight, so that the focus does not tell the page what is being read.
        page.locator(".brand").focus()
        page.evaluate("document.body.style.paddingBottom = '100vh'")
        read = page.locator(selector).first
        tabs.append((f"{url} {selector}", page, read, scroll_to(read)))

    faults, scrolled = [], set()
    for minute, objects in enumerate(UPGRADE[1:]):
        store(objects, minute)
        for name, page, read, place in tabs:
            before = page.evaluate("scrollY")
            assert refresh(page), name
            if abs(top(read) - place) > 2:
                faults.append(f"{name} moved by {top(read) - place} px at minute {minute}")
            if not page.evaluate("opened.every((row) => row.open && row.isConnected)"):
                faults.append(f"{name} closed a row at minute {minute}")
            if not page.evaluate("document.activeElement.matches('.brand')"):
                faults.append(f"{name} lost the focus at minute {minute}")
            if abs(page.evaluate("scrollY") - before) > 100:
                scrolled.add(name)
    assert faults == []
    assert f"{URL} #machines" in scrolled, "the upgrade must have changed what is above"


def test_an_open_machine_keeps_its_place_and_focus_from_row_to_fold_and_back(open_page):
    store(shop(NEW, [NEW], [OLD, NEW, joining(NEW)]))
    page = open_page(URL, height=500)
    row = page.locator("#machines details", has_text="shop-md-2")
    row.locator("summary").click()
    place = scroll_to(row, 150)
    stages = ([OLD, NEW, NEW], [leaving(OLD), NEW, NEW], [NEW, NEW, leaving(NEW)], [NEW, NEW, NEW])
    for minute, workers in enumerate(stages, 2):
        store(shop(NEW, [NEW], workers), minute)
        refresh(page)
        assert row.evaluate("(row) => [row.open, row.contains(document.activeElement)]") == [True, True]
        assert top(row) == pytest.approx(place, abs=2)
        assert page.evaluate(f"{OPEN_ROWS}.length") == 1


def test_when_what_is_being_read_vanishes_its_neighbour_and_the_focus_stay(open_page):
    store(blocked_shop())
    page = open_page(URL, height=500)
    row = page.locator("#machines details", has_text="shop-md-0")
    row.locator("summary").focus()
    place = scroll_to(page.locator("#machines"))
    store([o for o in shop(NEW, [NEW], [NEW] * 3) if o["metadata"]["name"] != "shop-md-0"], 2)
    refresh(page)
    expect(row).to_have_count(0)
    assert top(page.locator("#machines")) == pytest.approx(place, abs=2)
    assert page.evaluate("document.querySelector('#machines').contains(document.activeElement)")


def test_a_row_that_is_sorted_elsewhere_takes_the_reader_along_only_if_it_has_the_focus(open_page):
    store(blocked_shop())
    watching, passing = open_page("/", height=200), open_page("/", height=200)
    link = watching.get_by_role("link", name="shop", exact=True)
    link.focus()
    place = scroll_to(link, 50)
    scroll_to(passing.locator("tr", has_text="shop"))
    neighbour = passing.locator("tr", has_text="calm0")
    neighbours_place = top(neighbour)
    store(UPGRADE[-1], 2)
    for page in (watching, passing):
        refresh(page)
        expect(page.locator("tbody .name").last).to_have_text("shop")
    expect(link).to_be_focused()
    assert top(link) == pytest.approx(place, abs=2)
    assert top(neighbour) == pytest.approx(neighbours_place, abs=2)


@pytest.mark.parametrize(("url", "height"), [("/", 700), ("/", 1400), ("/machines", 700)])
def test_on_a_phone_the_filter_field_stays_put_while_one_types(open_page, url, height):
    store(blocked_shop())
    page = open_page(url, 375, height)
    field = page.get_by_label("Search")
    field.click()
    box = field.bounding_box()
    for typed in ("calm1", "calm1x", "c"):
        field.fill(typed)
        page.clock.run_for(300)
        expect(page).to_have_url(f"{url}?q={typed}")
        refresh(page)
        assert field.bounding_box() == pytest.approx(box, abs=2)


def test_the_charts_range_is_changed_by_the_reader_alone(new_page):
    store(UPGRADE[0], -1)
    before, during = with_paused_timers(new_page()), with_paused_timers(new_page())
    before.goto(URL)
    store(UPGRADE[2], 1)
    during.goto(URL)
    for minute, objects in ((2, UPGRADE[4]), (3, UPGRADE[-1])):
        store(objects, minute)
        for page, shown in ((before, "All"), (during, "Latest upgrade")):
            refresh(page)
            expect(page.locator("#chart [aria-current]")).to_have_text(shown)
    during.get_by_role("link", name="7 days").click()
    expect(during.locator("#chart [aria-current]")).to_have_text("7 days")


@pytest.mark.parametrize(
    ("url", "count"),
    [("/", "#overview a.tile"), ("/machines", "#totals a"), (f"/wave?version={NEW}", "#verdict a.tile")],
)
def test_on_a_phone_a_tapped_count_brings_its_list_into_sight(new_page, url, count):
    store(blocked_shop())
    page = new_page(viewport={"width": 375, "height": 600})
    page.goto(url)
    with page.expect_navigation():
        page.locator(f"{count}:not(.none)").first.click()
    expect(page.locator("tbody tr").first).to_be_in_viewport()
