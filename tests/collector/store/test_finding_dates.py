import csv
from datetime import UTC, date, datetime

import pytest
import time_machine
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Source, SourceSnapshot
from collector.rules.history.finding_dates import undated
from collector.store.judging import judge_all_due
from tests.support.builders import (
    NEW,
    OLD,
    at,
    condition,
    definition,
    edit,
    fleet_class,
    fleet_cluster,
    stamp,
)
from tests.support.dumps import store
from tests.support.rollouts import rewrite
from tests.support.verdicts import Store

CODE = "UnreadableAcknowledgement"


def faulty(name, **options):
    annotations = {"capiscope/acknowledged-until": "soon"}
    return edit(fleet_cluster(name, **options), name, metadata={"annotations": annotations})


@pytest.fixture
def since(client, db):
    def by_name(code=CODE, **query):
        items = client.get("/api/v1/findings", {"finding": code, **query}).json()["items"]
        return {item["name"]: item["since"] for item in items}

    with time_machine.travel(at(10), tick=False):
        yield by_name


def test_a_date_is_carried_while_the_code_stays_and_unknown_at_the_first_reading(since, client):
    store(faulty("old"), fleet_cluster("new"))
    store(faulty("old"), faulty("new"), at=at(1))
    store(faulty("old", available=False), faulty("new", available=False), at=at(2))
    assert since() == {"old": None, "new": stamp(1)}
    rows = list(csv.reader(client.get("/api/v1/findings.csv", {"finding": CODE}).text.splitlines()))
    assert [row[-1] for row in rows] == ["since", stamp(1), ""]
    for url in (f"/findings?finding={CODE}", "/clusters/eu/apps/new"):
        assert f'Since <time datetime="{stamp(1)}"' in client.get(url).text
    store(fleet_cluster("old"), faulty("new"), at=at(3))
    store(faulty("old"), faulty("new"), at=at(4))
    assert since() == {"old": stamp(4), "new": stamp(1)}


def test_new_rules_invent_no_date(since):
    store(faulty("shop"))
    rewrite("shop", lambda report: replace(report, findings=()))
    Source.objects.update(judged_by="older rules")
    store(faulty("shop"), at=at(1))
    assert since() == {"shop": None}


def test_a_calendar_finding_has_the_date_itself_which_makes_no_snapshot(since):
    store(fleet_cluster("shop", OLD), end_of_life={"1.33": date(2020, 1, 31)})
    rewrite("shop", undated)
    Source.objects.update(judged_by="older rules")
    judge_all_due(at(5))
    assert datetime.fromisoformat(since("EndOfLife")["shop"]) == datetime(2020, 2, 1, tzinfo=UTC)
    assert ClusterSnapshot.objects.count() == 1


def test_classes_and_sources_are_dated_too(since):
    broken = edit(fleet_class(), "standard", condition("VariablesReady", "False", minute=-30))
    store(broken)
    paused = edit(broken, "standard", metadata={"annotations": {"cluster.x-k8s.io/paused": ""}})
    for minute in (1, 2):
        store(paused, [definition("DevClusterTemplate", v1beta1="v1beta1")], at=at(minute))
    assert since("ClassVariablesNotReady") == {"standard": stamp(-30)}
    assert since("ClassPaused") == {"standard": stamp(1)}
    assert since("DeprecatedContract") == {None: stamp(1)}


def test_a_source_stored_without_dates_gets_no_snapshot_for_them(since):
    objects = [*fleet_class(), definition("DevClusterTemplate", v1beta1="v1beta1")]
    store(objects)
    row = SourceSnapshot.objects.latest("pk")
    del row.management["findings"][0]["since"]
    row.save()
    store(objects, at=at(1))
    assert SourceSnapshot.objects.latest("pk") == row


def test_a_finding_keeps_its_date_through_polls_that_cannot_see_it(since):
    source, code = Store(), "KubeletNewerThanControlPlane"
    ahead = fleet_cluster("shop", workers=[NEW])
    source.poll(0, fleet_cluster("shop"))
    source.poll(1, ahead)
    for minute in (2, 3):
        source.poll(minute, ahead, refused=["Machine"])
        assert since(code) == {}
    source.poll(4, ahead)
    assert since(code) == {"shop": stamp(1)}


def test_a_finding_that_is_seen_to_clear_during_an_outage_loses_its_date(since):
    source = Store()
    source.poll(0, fleet_cluster("shop"))
    source.poll(1, faulty("shop"))
    for minute, objects in ((2, faulty("shop")), (3, fleet_cluster("shop")), (4, fleet_cluster("shop"))):
        source.poll(minute, objects, refused=["Machine"])
    source.poll(5, faulty("shop"))
    assert since() == {"shop": None}
