import csv
import json
from collections import Counter
from importlib import import_module

import pytest
from django.apps import apps

from collector.models import Upgrade
from tests.support.builders import NEW, NEWER, OLD, at, edit, fleet_cluster, stamp
from tests.support.dumps import store
from tests.support.needs import ROOT

PROD = {"labels": {"env": "prod"}}


@pytest.fixture
def history(db, clock):
    """`shop` is held for 19 minutes, stalls, and finishes. `gone` is removed half way through its own."""
    half_way = {"workers": [OLD, NEW], **PROD}
    gone = fleet_cluster("gone", "v1.33.5", workers=[OLD], provider="Azure", **PROD)
    store(fleet_cluster("shop", **PROD), fleet_cluster("gone", **PROD))
    store(fleet_cluster("shop", NEW, **half_way), fleet_cluster("gone", **PROD), at=at(10))
    for minute in (20, 39):
        store(fleet_cluster("shop", NEW, paused=True, **half_way), gone, at=at(minute))
    for minute in (40, 60, 99):
        store(fleet_cluster("shop", NEW, **half_way), at=at(minute))
    store(fleet_cluster("shop", NEW, **PROD), at=at(100))
    clock.move_to(at(120))


def test_records_outlive_their_clusters_and_come_newest_first(history, api):
    keys = ("name", "from", "to", "finishedAt", "outcome")
    assert [tuple(map(item.get, keys)) for item in api("upgrades", selector="env=prod")["items"]] == [
        ("gone", OLD, "v1.33.5", stamp(40), "NoLongerSeen"),
        ("shop", OLD, NEW, stamp(100), "Completed"),
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"version": "v1.33"}, ["gone"]),
        ({"version": NEW}, ["shop"]),
        ({"version": "v1.34.0"}, []),
        ({"outcome": "Completed"}, ["shop"]),
        ({"outcome": "InProgress"}, []),
        ({"outcome": "InProgress", "at": stamp(50)}, ["shop"]),
        ({"outcome": "Completed", "at": stamp(50)}, []),
        ({"provider": "Azure", "at": stamp(30)}, ["gone"]),
        ({"state": "UpToDate"}, ["shop"]),
        ({"at": stamp(15)}, ["shop"]),
        ({"sort": "-to"}, ["shop", "gone"]),
    ],
)
def test_each_filter_keeps_just_its_records(history, names, query, expected):
    assert names("upgrades", **query) == expected


def test_a_past_view_of_a_record_knows_nothing_of_what_came_later(history, api):
    def seen(minute):
        (record,) = api("upgrades", name="shop", at=stamp(minute))["items"]
        return record["outcome"], record["finishedAt"], record["percent"], record["heldSeconds"] // 60

    assert seen(25) == ("InProgress", None, 66, 5)
    assert seen(99) == ("InProgress", None, 66, 19)
    assert seen(100) == ("Completed", stamp(100), 100, 19)


def test_time_stalled_in_a_past_view_leads_up_to_the_final_figure(history, api):
    before, final = (api("upgrades", name="shop", at=stamp(minute))["items"][0] for minute in (98, 100))
    assert before["stalledSeconds"] == final["stalledSeconds"] - 60 > 0


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"since": stamp(20)}, ["gone"]),
        ({"until": stamp(10)}, ["shop"]),
        ({"until": stamp(0)[:10]}, ["gone", "shop"]),
        ({"until": stamp(-24 * 60)[:10]}, []),
        ({"provider": "azure"}, ["gone"]),
        ({"through": NEW}, ["shop"]),
    ],
)
def test_records_are_chosen_by_their_start_and_by_what_their_cluster_was(history, names, query, expected):
    assert names("upgrades", **query) == expected


def test_a_chain_is_found_by_its_class_and_a_step_after_its_cluster_is_gone(db, clock, names):
    chain = fleet_cluster("chain", NEWER, control_plane=[OLD], workers=[OLD], uses="platform/standard")
    plan = {"controlPlane": {"upgradePlan": [{"version": NEW}, {"version": NEWER}]}}
    store(edit(edit(chain, "chain", status=plan), "chain-cp", spec={"version": OLD}))
    store(fleet_cluster("other"), at=at(5))
    assert names("upgrades", through="v1.34", **{"class": "standard"}) == ["chain"]
    assert names("upgrades", version="v1.34") == names("upgrades", through="v1.33") == []


def test_the_totals_are_of_the_whole_selection_as_it_stood(history, api):
    for minute in (25, 98, 120):
        records = api("upgrades", at=stamp(minute))["items"]
        totals = api("upgrades", at=stamp(minute), limit=1)["totals"]
        assert {k: n for k, n in totals["outcomes"].items() if n} == Counter(r["outcome"] for r in records)
        for key in ("heldSeconds", "stalledSeconds"):
            assert sum(lost[key] for lost in totals["timeLost"]) == sum(r[key] for r in records)
    assert {"cause": "Paused", "records": 1, "heldSeconds": 19 * 60, "stalledSeconds": 0} in totals[
        "timeLost"
    ]


def test_durations_leave_out_what_was_cut_short_or_not_seen_to_start(db, clock, api):
    def fleet(minute):
        for name, (start, end) in {
            "a": (1, 2),
            "b": (1, 4),
            "c": (1, 8),
            "early": (0, 9),
            "cut": (1, 99),
        }.items():
            if name != "cut" or minute < 9:
                target = OLD if minute < start else NEW
                yield fleet_cluster(name, target, workers=[NEW if minute >= end else OLD])

    for minute in range(10):
        store(*fleet(minute), at=at(minute))
    totals = api("upgrades")["totals"]
    assert [totals[key] for key in ("timed", "untimed", "medianSeconds", "longestSeconds")] == [
        3,
        1,
        180,
        420,
    ]


def test_delays_are_on_the_pages_and_last_in_the_csv(history, client):
    header, row = csv.reader(client.get("/api/v1/upgrades.csv?name=shop").text.splitlines())
    assert header[-1] == "delays"
    assert row[-1].startswith(f"{stamp(20)}/{stamp(39)} Held Paused on Cluster/shop")
    for url in ("/upgrades", "/clusters/eu/apps/shop"):
        assert "Held: Paused" in client.get(url).text
    assert "Time lost, by cause" in client.get("/upgrades").text


def test_the_migration_fills_the_columns_and_old_totals_have_no_cause(history, api):
    (name,) = (ROOT / "collector/migrations").glob("*_fill_record_columns.py")
    fill = import_module(f"collector.migrations.{name.stem}").fill
    columns = Upgrade.objects.order_by("pk").values("providers", "through", "seconds", "start_witnessed")
    before = api("upgrades"), list(columns.all())
    Upgrade.objects.update(providers="", through="", seconds=None, start_witnessed=False, losses="")
    fill(apps, None)
    assert (api("upgrades"), list(columns.all())) == before

    tracker = json.loads(Upgrade.objects.get(name="shop").tracker)
    del tracker["record"]["delays"]
    Upgrade.objects.filter(name="shop").update(tracker=json.dumps(tracker))
    fill(apps, None)
    (lost,) = api("upgrades", name="shop")["totals"]["timeLost"]
    assert (lost["cause"], lost["heldSeconds"]) == (None, 19 * 60)
