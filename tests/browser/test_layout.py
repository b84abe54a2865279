"""What must fit, on a small screen and with the long names of real fleets."""

from django.core.management import call_command
from playwright.sync_api import expect

from tests.support.builders import at, cluster_class
from tests.support.needs import shared
from tests.support.pages import blocked_shop
from tests.support.recordings import ingest

EKS_CONTEXT = "arn:aws:eks:eu-west-1:123456789012:cluster/management"


def test_a_phone_shows_every_page_in_the_menu_and_sorts_in_one_line(new_page):
    ingest([*blocked_shop(), cluster_class()], at(1))
    page = new_page(viewport={"width": 375, "height": 700})
    page.goto("/")
    assert (
        page.locator(".masthead").bounding_box()["height"]
        < 1.5 * page.locator(".brand").bounding_box()["height"]
    )
    page.get_by_role("button", name="Menu").click()
    links = page.get_by_role("navigation", name="Pages").get_by_role("link")
    expect(links).to_have_count(10)
    for link in links.all():
        expect(link).to_be_in_viewport(ratio=1)
    assert len({link.bounding_box()["y"] for link in page.locator("thead a").all()}) == 1


def test_a_wide_screen_shows_the_pages_in_one_row_by_purpose(page):
    page.set_viewport_size({"width": 1100, "height": 700})
    page.goto("/")
    expect(page.get_by_role("button", name="Menu")).to_be_hidden()
    expect(page.get_by_role("group", name="Upgrade").get_by_role("link")).to_have_text(
        ["Wave", "Plans", "Upgrades"]
    )
    assert (
        page.locator(".masthead").bounding_box()["height"]
        < 1.5 * page.locator(".brand").bounding_box()["height"]
    )


def test_a_long_source_name_keeps_its_end_and_the_row_dense(page):
    ingest([*blocked_shop(), cluster_class()], at(1), EKS_CONTEXT)
    page.goto("/")
    place = page.get_by_title(EKS_CONTEXT)
    expect(place).to_contain_text("cluster/management")
    assert place.bounding_box()["height"] < 2 * page.locator("tbody .name").bounding_box()["height"]


def test_a_nightlys_long_version_leaves_room_for_the_cause_and_the_notes(page):
    dump = shared("public/openshift-oc/ocpbugs-60768")
    call_command("ingest", str(dump), "--source", "nightly")
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto("/")
    assert page.locator("td.cause").bounding_box()["width"] > 300
    page.set_viewport_size({"width": 1100, "height": 900})
    page.goto("/upgrades")
    note = page.get_by_text("Start not witnessed")
    expect(note).to_be_in_viewport(ratio=1)
    assert note.bounding_box()["width"] > 60
