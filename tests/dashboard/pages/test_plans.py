import csv
import io
from datetime import timedelta

import pytest

from collector.config import FleetSettings
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan, Ring
from collector.store import fleet_settings
from tests.support.builders import NEW, OLD, at, fleet_cluster
from tests.support.dumps import store


@pytest.fixture
def rings(db, clock):
    """`dev` soaks, one cluster of `prod` has moved all the same, and `lab` is in no ring."""
    soaks = (Ring(name=env, selector=f"env={env}", soak=timedelta(days=2)) for env in ("dev", "prod"))
    plan = Plan(name="next", goal=Goal(version=(NEW,)), rings=tuple(soaks), due=at(0).date())
    fleet_settings.store(FleetSettings(plans=(plan,), labels=("env",)))
    versions = {"dev-a": NEW, "prod-a": NEW, "prod-b": OLD, "lab-a": OLD}
    store(*(fleet_cluster(name, v, labels={"env": name[:-2]}) for name, v in versions.items()), at=at(9))


def test_without_plans_the_page_shows_how_to_write_one(visit):
    assert "- {name: dev, selector: env=dev, soak: 2d}" in visit("/plans").text
    assert "No such plan" in visit("/plans/next", 404).text
    assert "No such plan" in visit("/plans/next/clusters", 404).text
    visit("/api/v1/plans/next/clusters.csv", 404)


def test_the_soaks_alone_show_a_date_to_be_missed_before_there_is_a_forecast(visit, rings):
    text = visit("/plans/next").text
    assert "Ring dev is soaking" in text
    assert "No forecast. There is no pace" in text
    assert "the soaks to come alone last until" in text
    assert "capiscope gate --plan next --ring prod --url http://testserver" in text


def test_the_csv_has_each_cluster_with_its_ring(visit, rings):
    rows = csv.DictReader(io.StringIO(visit(visit("/plans/next").link("CSV")).html))
    assert [(row["name"], row["ring"], row["outOfOrder"], bool(row["doneAt"])) for row in rows] == [
        ("dev-a", "dev", "false", True),
        ("prod-a", "prod", "true", True),
        ("prod-b", "prod", "false", False),
        ("lab-a", "", "false", False),
    ]


def test_the_list_and_its_csv_say_whose_each_cluster_is(visit, rings):
    rows = csv.DictReader(io.StringIO(visit("/api/v1/plans/next/clusters.csv").html))
    assert [row["label.env"] for row in rows] == ["dev", "prod", "prod", "lab"]
    assert 'data-label="env"' in visit("/plans/next/clusters").html


def test_the_fleet_and_a_cluster_lead_to_the_plan_at_the_same_time(visit, rings):
    time = "2000-01-01T00:00:00Z"
    assert visit("/").link("2 of 3 done") == "/plans/next"
    assert visit("/clusters/eu/apps/prod-b").link("ring prod") == "/plans/next"
    assert "in no ring" in visit("/clusters/eu/apps/lab-a").text
    links = [url for _, url in visit("/plans/next", at=time).links if "/clusters" in url]
    assert links
    assert all(f"at={time}" in url for url in links)


def test_metrics_give_each_rings_state_and_counts(visit, rings):
    lines = visit("/metrics").html.splitlines()
    assert 'capiscope_ring_state{plan="next",ring="dev",state="Soaking"} 1.0' in lines
    assert 'capiscope_ring_clusters{plan="next",position="NotAsked",ring="prod"} 1.0' in lines
    assert 'capiscope_ring_out_of_order_clusters{plan="next",ring="prod"} 1.0' in lines


def test_the_list_of_plans_flags_a_date_that_will_be_missed(visit, rings):
    page = visit("/plans")
    assert "The plan will miss its due date" in page.text
    assert "card verdict bad" in page.html


def test_a_finished_plan_takes_a_later_upgrade_for_no_trouble_and_a_step_back_for_trouble(visit):
    fleet_settings.store(FleetSettings(plans=(Plan(name="last", goal=Goal(version=(OLD,))),)))
    store(fleet_cluster("a"), fleet_cluster("b"), at=at(5))
    store(fleet_cluster("a", NEW, workers=[OLD, NEW]), fleet_cluster("b"), at=at(8))
    text = visit("/plans/last").text
    assert "Every ring has passed. Now in a later upgrade: 1 cluster." in text
    assert "Trouble" not in text
    assert visit("/api/v1/gate", plan="last").response.json()["verdict"] == "NotDone"
    store(fleet_cluster("a", NEW, workers=["v1.32.0", NEW]), fleet_cluster("b"), at=at(9))
    assert "Trouble in all" in visit("/plans/last").text
