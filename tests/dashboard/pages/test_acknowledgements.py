import csv
from datetime import UTC, datetime, time, timedelta

import pytest

from collector.models import StoredObject
from collector.store.judging import judge_all_due
from collector.store.objects import decode
from tests.support.builders import START, at, edit, fleet_cluster, stamp
from tests.support.dumps import store
from tests.support.pages import MARKUP

TODAY = START.date()
MIDNIGHT = datetime.combine(TODAY + timedelta(days=1), time(), UTC)
UNTIL, NOTE = "capiscope/acknowledged-until", "capiscope/note"


def down(name, annotations=None):
    return edit(fleet_cluster(name, available=False), name, metadata={"annotations": annotations or {}})


@pytest.fixture
def listed(client, db, clock):
    return lambda **query: client.get("/api/v1/clusters", query).json()["items"]


def test_an_acknowledged_cluster_leaves_needs_a_look_and_keeps_its_state(visit, listed, client):
    store(down("a", {UNTIL: str(TODAY), NOTE: MARKUP}), down("b"), fleet_cluster("c"))
    b, a, _ = listed()
    assert (b["name"], b["acknowledgement"]) == ("b", None)
    assert a["acknowledgement"] == {"until": str(TODAY), "note": MARKUP}
    assert a["health"] == b["health"] == "Unavailable"
    page = visit("/")
    assert visit(page.link("1 Unavailable")).names == ["b"]
    assert visit(page.link("1 acknowledged")).names == ["a"]
    for shown in (page, visit("/clusters/eu/apps/a")):
        assert "Acknowledged until" in shown.text
        assert "id=injected&gt;" in shown.main
        assert MARKUP not in shown.html
    rows = csv.DictReader(client.get("/api/v1/clusters.csv?sort=name").text.splitlines())
    assert [row["acknowledgedUntil"] for row in rows] == [str(TODAY), "", ""]
    series = [line for line in client.get("/metrics").text.splitlines() if "_acknowledged{" in line]
    assert series == ['capiscope_cluster_acknowledged{cluster="a",namespace="apps",source="eu"} 1.0']


@pytest.mark.parametrize(("until", "end"), [(f" {TODAY}\n", MIDNIGHT), (stamp(30), at(30))])
def test_it_ends_by_the_calendar_with_no_reading(listed, clock, until, end):
    store(down("a", {UNTIL: until}))
    for now, count in ((end - timedelta(seconds=1), 1), (end, 0)):
        clock.move_to(now)
        judge_all_due(now)
        assert len(listed(acknowledged="true")) == count
        assert len(listed(acknowledged="false")) == 1 - count
    assert len(listed(acknowledged="true", at=stamp(5))) == 1


@pytest.mark.parametrize("until", ["01/02/2099", "2099-02-30", "soon", "", 20990101, "2099-01-01T25:00Z"])
def test_a_date_that_cannot_be_read_is_a_finding_and_silences_nothing(listed, until):
    store(down("a", {UNTIL: until}))
    (cluster,) = listed(finding="UnreadableAcknowledgement")
    assert cluster["acknowledgement"] is None


def test_a_note_alone_does_nothing_and_no_other_annotation_is_kept(listed):
    store(down("a", {NOTE: "alone"}), down("b", {UNTIL: "9999-12-31", NOTE: "n" * 9000, "token": "hunter2"}))
    a, b = listed(sort="name")
    assert (a["acknowledgement"], a["findings"]) == (None, b["findings"])
    assert len(b["acknowledgement"]["note"]) == 500
    assert "hunter2" not in str([decode(row.record) for row in StoredObject.objects.all()])
