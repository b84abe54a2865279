import pytest
from playwright.sync_api import expect

from tests.support.browsing import poll, refresh, with_paused_timers
from tests.support.builders import NEW, OLD, at, cluster_class, merged, shop
from tests.support.pages import MARKUP, blocked_shop, store_markup_everywhere
from tests.support.recordings import ingest

URL = "/clusters/test/team/shop"


@pytest.fixture
def page(new_page):
    """Its timers run only when a test moves them."""
    ingest([*blocked_shop(), cluster_class()], at(1))
    return with_paused_timers(new_page(viewport={"width": 1200, "height": 500}))


def test_a_refresh_brings_news_and_keeps_the_open_row_the_focus_and_the_scroll(page):
    page.goto(f"{URL}#machines")
    row = page.locator("#groups summary", has_text="shop-md")
    row.click()
    page.evaluate("scrollTo(0, 0)")
    ingest([*shop(NEW, [NEW], [NEW, NEW]), cluster_class()], at(2))
    refresh(page)
    expect(page.locator(".sentence")).to_have_text(f"Everything that runs is confirmed at {NEW}.")
    expect(page.get_by_role("rowheader", name="shop-md-set")).to_be_visible()
    expect(row).to_be_focused()
    assert page.evaluate("scrollY") == 0


def test_a_refresh_keeps_what_is_being_typed_and_adds_no_step_to_back(page):
    page.goto(URL)
    page.get_by_text("Look back").click()
    page.get_by_label("as it was at").fill("2026-01-10T00:02")
    steps = page.evaluate("history.length")
    refresh(page)
    expect(page.get_by_label("as it was at")).to_have_value("2026-01-10T00:02")
    expect(page.get_by_label("as it was at")).to_be_visible()
    assert page.evaluate("history.length") == steps


def test_a_refresh_keeps_the_filters_though_their_menus_change(page):
    page.goto("/")
    page.get_by_label("Namespace").select_option("team")
    page.get_by_label("Search").fill("sho")
    page.clock.run_for(300)
    expect(page).to_have_url("/?q=sho&namespace=team")
    elsewhere = [merged(each, {"metadata": {"namespace": "apps"}}) for each in shop(name="shoes")]
    ingest([*blocked_shop(), *shop(OLD, name="shore"), *elsewhere, cluster_class()], at(2))
    refresh(page)
    expect(page.locator("tbody .name")).to_have_text(["shop", "shore"])
    expect(page.get_by_label("Namespace")).to_have_value("team")
    page.keyboard.type("re")
    expect(page.get_by_label("Search")).to_have_value("shore")


TIMES = "(all) => all.map((time) => [time.textContent, Date.parse(time.dateTime), time.title])"


@pytest.mark.parametrize("minute", [0.75, 59.5, 130, 600, 2879.5])
def test_ages_advance_without_a_rendering_to_just_what_the_server_would_say(page, clock, minute):
    poll(blocked_shop(), at(minute), "polled")
    clock.move_to(at(minute), tick=False)
    page.goto("/clusters/polled/team/shop")
    assert refresh(page)
    times = page.locator("main time")
    before = times.evaluate_all(TIMES)
    poll(blocked_shop(), at(minute + 0.5), "polled")
    clock.move_to(at(minute + 0.75), tick=False)
    assert not refresh(page)
    expect(page.locator(".facts div", has_text="Last read")).to_contain_text("15 s ago")
    advanced = times.evaluate_all(TIMES)
    page.reload()
    assert before != advanced == times.evaluate_all(TIMES)


def test_a_hidden_tab_asks_for_nothing_and_catches_up_when_shown(page):
    page.goto("/")
    page.evaluate("""() => {
        window.asked = 0;
        document.addEventListener("htmx:beforeRequest", () => window.asked++);
        Object.defineProperty(document, "hidden", { value: true, configurable: true });
    }""")
    page.clock.run_for(60_000)
    assert page.evaluate("asked") == 0
    page.evaluate("delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")
    assert page.evaluate("asked") == 1


@pytest.mark.parametrize(
    ("answer", "notice"),
    [
        (None, "The server cannot be reached"),
        ({"status": 502, "body": "Bad Gateway"}, "The server cannot be reached"),
        ({"status": 500, "body": "Oops"}, "The server failed to refresh"),
        ({"status": 401, "body": "Sign in"}, "Your sign-in has expired"),
        ({"status": 200, "body": "<form>A proxy's sign-in</form>"}, "Your sign-in has expired"),
    ],
)
def test_a_failed_refresh_says_so_keeps_the_page_and_recovers(page, answer, notice):
    page.goto("/")
    page.route("**/*", lambda route: route.fulfill(**answer) if answer else route.abort())
    refresh(page)
    expect(page.locator("#connection")).to_contain_text(notice)
    expect(page.locator("tbody .name")).to_have_text(["shop"])
    expect(page.get_by_text("Live")).to_be_hidden()

    page.unroute("**/*")
    refresh(page)
    expect(page.locator("#connection")).to_be_empty()
    expect(page.get_by_text("Live")).to_be_visible()


def test_a_filter_typed_while_the_server_is_away_applies_when_it_is_back(page):
    page.goto("/")
    page.route("**/*", lambda route: route.abort())
    page.get_by_label("Search").fill("nothing")
    page.clock.run_for(300)
    expect(page.locator("#connection")).to_contain_text("cannot be reached")
    page.unroute("**/*")
    page.clock.run_for(5300)
    expect(page).to_have_url("/?q=nothing")


def test_markup_stays_text_through_a_refresh(page):
    page.goto("/")
    store_markup_everywhere()
    refresh(page)
    page.locator("tbody .name", has_text=MARKUP).click()
    page.wait_for_url("**/clusters/**")
    refresh(page)
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#waits .message").first).to_contain_text(MARKUP)
    expect(page.get_by_role("link", name=f"{MARKUP}={MARKUP}")).to_be_visible()
    expect(page).to_have_title(f"{MARKUP} · capiscope")
    expect(page.locator("#injected")).to_have_count(0)


def test_a_kubectl_line_is_copied_with_one_click(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(URL)
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith("machine.cluster.x-k8s.io/shop-md-0")
