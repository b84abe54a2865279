"""Trouble comes first, and green is earned."""

import re
from datetime import timedelta
from itertools import product

import pytest

from collector.config import FleetSettings
from collector.models import ClusterSnapshot
from collector.reports import Health, RolloutState, UpgradeState
from collector.rules.finding_codes import FINDING_CODES
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan, Ring
from collector.store import fleet_settings
from collector.store.columns import tags
from dashboard.queries.trouble import NEEDS_LOOK, Symptoms
from tests.support.builders import NEW, OLD, START, at, condition, edit, fleet_class, fleet_cluster, joining
from tests.support.dumps import store
from tests.support.pages import Page

# A vendor's dates, so that the calendar does not decide what these tests see.
SUPPORT = {"end_of_life": {v[1:5]: START.date() + timedelta(days=900) for v in (OLD, NEW)}}
TROUBLED = {"down", "held", "elder", "certs", "skewed", "silent"}


def acknowledged(name):
    annotations = {"capiscope/acknowledged-until": "2999-01-01"}
    return edit(fleet_cluster(name, "v1.30.2", available=False), name, metadata={"annotations": annotations})


@pytest.fixture
def fleet(db):
    unknown = [condition(type_, "Unknown") for type_ in ("Available", "ControlPlaneAvailable")]
    store(
        fleet_cluster("calm"),
        fleet_cluster("busy", NEW, workers=[OLD, NEW, joining(NEW)]),
        fleet_cluster("down", available=False),
        fleet_cluster("held", NEW, workers=[OLD], paused=True),
        fleet_cluster("elder", "v1.30.2"),
        fleet_cluster("certs", certificates=START + timedelta(days=3)),
        fleet_cluster("skewed", workers=[NEW]),
        edit(fleet_cluster("silent"), "silent", *unknown),
        acknowledged("known"),
        fleet_class(broken=True),
        stall_after=timedelta(days=30),
        **SUPPORT,
    )


def green_rows(page, word):
    rows = re.findall(r"<tr data-key.*?</tr>", page.main, re.DOTALL)
    green = (row for row in rows if re.search(rf'class="badge good"><svg.*?</svg>{word}<', row))
    return [re.search(r'class="name"[^>]*>(.*?)<', row)[1] for row in green]


def panel_links(page: Page):
    panel = page.html.partition('id="trouble"')[2].partition("</section>")[0]
    return {text: url for text, url in page.links if f'href="{url.replace("&", "&amp;")}"' in panel}


def test_only_a_cluster_with_nothing_wrong_is_green(visit, fleet, clock):
    assert green_rows(visit("/"), "At target") == ["calm"]
    assert green_rows(
        visit("/wave", version="v1.30", position="Done", name=["calm", "down", "elder"]), "Done"
    ) == ["calm"]
    assert "verdict good" in visit("/clusters/eu/apps/calm").html
    for name in ("down", "elder", "certs", "silent", "known"):
        page = visit(f"/clusters/eu/apps/{name}")
        assert "verdict good" not in page.html
        assert re.search(r'class="badge quiet"><svg[^>]*><use[^>]*></svg>At target', page.html)
    clock.shift(timedelta(days=2))
    assert green_rows(visit("/"), "At target") == []


def test_a_plans_row_is_green_only_with_nothing_wrong_and_else_says_what_is(visit, client, fleet):
    plan = Plan(name="floor", goal=Goal(version=("v1.30.0",)), rings=(Ring(name="all"),))
    fleet_settings.store(FleetSettings(plans=(plan,)))

    page = visit("/plans/floor/clusters")

    assert green_rows(page, "Done") == ["calm"]
    assert "Certificates expiring" in page.text
    rows = client.get("/api/v1/plans/floor/clusters").json()["items"]
    assert next(row["findings"] for row in rows if row["name"] == "certs") == ["CertificatesExpiring"]


def test_needs_a_look_is_the_whole_list_on_the_page_and_in_json(visit, client, fleet):
    page = visit("/")
    assert set(visit(page.link("List 6 clusters")).names) == set(page.names[:6]) == TROUBLED
    for value, expected in (("true", TROUBLED), ("false", {"calm", "busy", "known"})):
        items = client.get("/api/v1/clusters", {"needsLook": value}).json()["items"]
        assert {item["name"] for item in items} == expected
    assert client.get("/api/v1/summary").json()["needsLook"] == {
        "clusters": 6,
        **dict.fromkeys(
            ("healthUnknown", "errorFindings", "endOfLife", "certificatesExpiring", "classes"), 1
        ),
        "sources": 0,
    }


@pytest.mark.parametrize(
    ("tile", "name"),
    [
        ("Unavailable", "down"),
        ("Error findings", "skewed"),
        ("Broken classes", "standard"),
        ("Certificates expiring", "certs"),
        ("End of life", "elder"),
        ("Health unknown", "silent"),
    ],
)
def test_each_kind_of_trouble_leads_to_what_has_it(visit, fleet, tile, name):
    assert visit(panel_links(visit("/"))[f"1 {tile}"]).names == [name]


def test_a_row_names_end_of_life_beside_worse_trouble(visit, fleet):
    assert "Unavailable End of life" in visit("/", name="known").text


def test_a_calm_fleet_says_so_until_its_source_is_stale(visit, clock):
    store(fleet_cluster("calm"), acknowledged("known"), **SUPPORT)
    assert "Nothing needs a look 1 acknowledged" in visit("/").text
    assert "among the clusters that match" in visit("/", name="calm").text
    clock.shift(timedelta(days=2))
    page = visit("/")
    assert "Nothing needs a look" not in page.text
    assert page.link("1 Sources in doubt") == "/sources?source=eu"
    assert "Nothing needs a look" in visit("/", at=at(5).isoformat()).text


def test_the_count_and_the_filter_agree_on_every_combination(db):
    store(fleet_cluster("model"))
    model = ClusterSnapshot.objects.values().get()
    cases = [
        *(Symptoms(*each, "\n") for each in product(UpgradeState, ("", *RolloutState), Health)),
        *(Symptoms("UpToDate", "", "Healthy", tags([code])) for code in FINDING_CODES),
    ]
    ClusterSnapshot.objects.all().delete()
    ClusterSnapshot.objects.bulk_create(
        ClusterSnapshot(**model | case._asdict() | {"id": None, "name": n}) for n, case in enumerate(cases)
    )
    listed = ClusterSnapshot.objects.filter(NEEDS_LOOK).values_list(*Symptoms._fields)
    assert set(listed) == {case for case in cases if case.is_trouble} != set(cases)


@pytest.mark.parametrize("url", ["/", f"/wave?version={NEW}", "/upgrades", "/clusters/eu/apps/busy"])
def test_an_upgrade_under_way_has_one_name(visit, fleet, url):
    text = visit(url).text
    assert "Upgrading" in text
    assert not re.search(r"[Mm]oving|In progress|Up to date", text)
