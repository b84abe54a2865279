import pytest

from tests.support.builders import NEW, OLD, at, fleet_cluster, stamp
from tests.support.dumps import store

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
