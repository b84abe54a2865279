import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import with_paused_timers
from tests.support.builders import at, cluster_class, edit, shop
from tests.support.pages import blocked_shop
from tests.support.recordings import ingest

EVERYTHING = ["shop", "search", "till"]


@pytest.fixture(autouse=True)
def fleet(transactional_db):
    till = edit(shop(name="till"), "till", metadata={"labels": {"env": "prod"}})
    ingest([*blocked_shop(), *shop(name="search"), *till, cluster_class()], at(1))


def names(page):
    return expect(page.locator("tbody .name"))


def go_back_to_the_whole_fleet(page):
    """Back reloads the page. Closing a tab before that has ended can hang Playwright."""
    page.go_back()
    expect(page).to_have_url("/")
    names(page).to_have_text(EVERYTHING)
    page.wait_for_load_state()


def test_slash_focuses_the_search_and_typing_filters_without_a_reload(page):
    page.goto("/")
    page.evaluate("window.sameDocument = true")
    page.keyboard.press("/")
    page.keyboard.type("til")
    names(page).to_have_text(["till"])
    expect(page).to_have_url("/?q=til")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_role("link", name="JSON")).to_have_attribute("href", "/api/v1/clusters?q=til")
    assert page.evaluate("window.sameDocument")


def test_back_and_forward_step_through_the_filters_a_word_at_a_time(page):
    page.goto("/")
    page.get_by_label("State", exact=True).select_option("UpToDate")
    names(page).to_have_text(["search", "till"])
    for typed in ("t", "ti"):
        page.get_by_label("Search").fill(typed)
        expect(page).to_have_url(f"/?q={typed}&state=UpToDate")

    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("")
    names(page).to_have_text(["search", "till"])
    page.wait_for_load_state()
    page.go_back()
    names(page).to_have_text(EVERYTHING)
    expect(page.get_by_label("State", exact=True)).to_have_value("")
    page.wait_for_load_state()
    page.go_forward()
    expect(page.get_by_label("State", exact=True)).to_have_value("UpToDate")


def test_back_from_a_cluster_returns_to_the_filtered_list(page):
    page.goto("/")
    page.get_by_label("Search").fill("till")
    names(page).to_have_text(["till"])
    page.get_by_role("link", name="till").click()
    expect(page.locator("h1")).to_have_text("till")
    page.go_back()
    names(page).to_have_text(["till"])
    expect(page.get_by_label("Search")).to_have_value("till")


@pytest.mark.parametrize("half", ["env=pr", "env in (pr"])
def test_back_skips_a_half_typed_selector_that_enter_completed(page, half):
    with_paused_timers(page).goto("/")
    field = page.get_by_label("Label selector")
    field.fill(half)
    page.clock.run_for(300)
    expect(page).to_have_url(re.compile("pr$"))
    field.fill("env=prod")
    field.press("Enter")
    page.clock.run_for(300)
    names(page).to_have_text(["till"])
    go_back_to_the_whole_fleet(page)


def test_back_skips_a_refused_selector_that_was_left_for_a_menu(page):
    page.goto("/")
    page.get_by_label("Label selector").fill("env in (")
    expect(page.locator("#selector-error")).to_be_visible()
    page.get_by_label("State", exact=True).select_option("UpToDate")
    names(page).to_have_text(["search", "till"])
    go_back_to_the_whole_fleet(page)


def test_a_bad_selector_is_explained_on_a_line_of_its_own_until_it_is_mended(page):
    page.goto("/")
    field = page.get_by_label("Label selector")
    field.fill("env in (prod")
    expect(field).to_have_accessible_description(re.compile("It is not applied"))
    error, form = page.locator("#selector-error").bounding_box(), page.locator("#filters").bounding_box()
    assert error["width"] > 0.9 * form["width"]
    page.keyboard.type(")")
    names(page).to_have_text(["till"])
    expect(field).to_have_accessible_description("")


def test_a_waves_target_can_be_cleared_and_typed_anew(page):
    page.goto("/wave")
    field = page.locator("#version-field")
    field.fill("")
    expect(page.get_by_text("Name a goal")).to_be_visible()
    page.keyboard.type("v1.33")
    expect(page).to_have_title("Wave to v1.33 · capiscope")


def test_filters_rows_and_the_past_work_by_keyboard_without_javascript(new_page):
    page = new_page(java_script_enabled=False)
    page.goto("/")
    page.get_by_label("Search").fill("shop")
    page.keyboard.press("Enter")
    names(page).to_have_text(["shop"])
    page.get_by_role("link", name="shop").press("Enter")
    page.locator("#groups summary", has_text="shop-md").press("Enter")
    expect(page.get_by_role("rowheader", name="shop-md-set")).to_be_visible()
    page.get_by_text("Look back").press("Enter")
    page.get_by_label("as it was at").fill("2026-01-10T00:02")
    page.get_by_role("button", name="Show").press("Enter")
    expect(page.get_by_text("As of 2026-01-10 00:02:00 UTC")).to_be_visible()


def test_the_search_field_stays_in_place_while_the_matches_dwindle(page):
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto("/")
    field = page.get_by_label("Search")
    top = field.bounding_box()["y"]
    for typed, found in (("till", ["till"]), ("tillx", [])):
        field.fill(typed)
        names(page).to_have_text(found)
        assert field.bounding_box()["y"] == pytest.approx(top, abs=4)


def test_look_back_closes_on_escape_and_on_a_click_elsewhere(page):
    page.goto("/")
    opener, field = page.get_by_text("Look back"), page.get_by_label("as it was at")
    opener.click()
    field.click()
    expect(field).to_be_visible()
    page.keyboard.press("Escape")
    expect(field).to_be_hidden()
    expect(opener).to_be_focused()
    opener.click()
    page.locator("h1").click()
    expect(field).to_be_hidden()
