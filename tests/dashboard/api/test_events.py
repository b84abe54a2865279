"""The feed of events: its order, paging, filters and scope, in JSON, CSV and on pages."""

import csv

import pytest
from django.db import transaction

from collector.events import EventType
from collector.models import ClusterSnapshot, Event, Source
from collector.store.columns import label_tags, tags
from collector.store.events import append
from dashboard.access.scope import Grant, Scope
from dashboard.pages.badges import badge_of_event
from dashboard.queries import events
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from tests.support.builders import at, shop, stamp
from tests.support.pages import MARKUP, Page
from tests.support.recordings import ingest


@pytest.fixture
def tell(db, clock):
    ingest(shop(), at(-3000), "eu")
    Event.objects.all().delete()
    cluster = ClusterSnapshot.objects.get()

    def add(minute, name="shop", **fields):
        usual = {"type": "UpgradeStarted", "kind": "Cluster", "message": f"At {minute}.", "uid": cluster.uid}
        usual |= {"source": cluster.source, "namespace": cluster.namespace}
        with transaction.atomic():
            append([Event(at=at(minute), name=name, **usual | fields)])

    add.namespace = cluster.namespace
    return add


def follow(api, between=lambda: None, **query):
    page = api("events", **query)
    found = page["items"]
    while page["next"]:
        between()
        page = api(page["next"])
        found += page["items"]
    return [item["name"] for item in found]


@pytest.mark.parametrize("examined", [1, 2, 3, 1000])
@pytest.mark.parametrize("query", [{}, {"type": ["UpgradeStarted", "UpgradeHeld"]}, {"source": "eu"}])
def test_pages_and_csv_give_each_match_once_however_little_a_request_examines(
    tell, api, client, monkeypatch, examined, query
):
    monkeypatch.setattr(events, "MOST_EXAMINED", examined)
    monkeypatch.setattr(events, "ROWS_IN_MEMORY", 2)
    for name, minute in zip("abcdefg", (1, 5, 5, 5, 2, 7, 3), strict=True):
        tell(
            minute,
            name,
            labels=label_tags({"env": "prod"}),
            type=f"Upgrade{'Held' if name in 'cg' else 'Started'}",
        )
        tell(minute, "other")
    query = query | {"selector": "env=prod"}

    for order, expected in (({}, "fdcbgea"), ({"after": 0}, "abcdefg")):
        assert follow(api, limit=2, **query, **order) == list(expected)
        text = client.get("/api/v1/events.csv", query | order).getvalue().decode()
        assert [row["name"] for row in csv.DictReader(text.splitlines())] == list(expected)


def test_events_that_arrive_between_pages_cause_no_repeat_or_gap(tell, api, clock):
    for minute, name in enumerate("abc"):
        tell(minute, name)

    def time_passes():
        clock.shift(600)
        tell(9, "new")

    assert follow(api, time_passes, limit=1, since="10m") == ["c", "b", "a"]


def test_a_search_that_stops_early_says_so(tell, api, client, monkeypatch):
    monkeypatch.setattr(events, "MOST_EXAMINED", 2)
    for minute, name in enumerate(("needle", "b", "c")):
        tell(minute, name)

    answer, page = api("events", q="needle"), Page(client.get("/changes?q=needle"))

    assert (answer["items"], answer["searchedTo"]) == ([], stamp(1))
    assert "more events to search" in page.text
    assert "No event" not in page.text
    assert Page(client.get(page.link("Older"))).names == ["needle"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"selector": "team=a"}, ["gone"]),
        ({"selector": "team!=a"}, ["shop"]),
        ({"version": "v1.30", "provider": "aws", "cause": "Paused"}, ["gone"]),
        ({"class": "big"}, ["big", "gone"]),
        ({"state": "UpToDate"}, ["shop"]),
        ({"state": "Stalled"}, []),
        ({"type": "SourceFailed"}, [None]),
        ({"source": "us"}, []),
        ({"since": stamp(2), "until": stamp(2)}, ["gone"]),
        ({"at": stamp(2), "since": "30s"}, ["gone"]),
        ({"at": stamp(2), "after": 0}, ["shop", "gone"]),
    ],
)
def test_filters_go_by_what_the_event_recorded_or_else_by_its_cluster(tell, names, query, expected):
    then = {"labels": tags(["team=a"]), "versions": tags(["v1.30"]), "providers": tags(["AWS"])}
    tell(1)
    tell(2, "gone", cluster_class="platform/big", reason="Paused", **then)
    tell(3, "big", kind="ClusterClass", type="ClassChanged")
    tell(4, "", kind="Source", type="SourceFailed", namespace="")

    assert names("events", **query) == expected


@pytest.mark.parametrize("name", ["since", "until", "after", "before", "type", "offset"])
@pytest.mark.parametrize("value", ["9" * 30, "-1d", "last_night"])
def test_a_wrong_parameter_is_named(api, name, value):
    assert [each["name"] for each in api("events", 400, **{name: value})["invalidParams"]] == [name]


def test_a_team_gets_its_own_events_and_bare_outages(tell):
    hidden = {"message": "hush", "cause": "hush", "reason": "hush"}
    tell(1)
    tell(2, namespace="other", **hidden)
    tell(3, "", kind="Source", type="SourceFailed", namespace="", **hidden)
    tell(4, "", kind="Source", type="ProviderChanged", **hidden)
    tell(5, "plan", kind="Plan", type="RingPassed", source=None, namespace="", **hidden)

    def seen_by(*grants):
        return events.list_events(Fleet(Scope(frozenset(grants))), Filters()).items

    for grant in (Grant("eu", tell.namespace), Grant(None, tell.namespace)):
        assert [event.type for event in seen_by(grant)] == ["SourceFailed", "UpgradeStarted"]
        assert "hush" not in str(seen_by(grant))
    assert [len(seen_by(*grants)) for grants in ([Grant()], [Grant("eu")], [Grant("us")], [])] == [5, 4, 0, 0]


def test_the_page_groups_by_day_and_leads_to_the_cluster_as_it_was(tell, client):
    tell(-1440)
    tell(1, type="UpgradeStalled", cause=MARKUP)
    Source.objects.update(pruned_before=at(-2000))

    page = Page(client.get("/changes"))

    assert page.text.index("Today") < page.text.rindex("Upgrade stalled") < page.text.index("Yesterday")
    assert MARKUP in page.text
    assert MARKUP not in page.html
    assert page.link("shop") == f"/clusters/eu/{tell.namespace}/shop?at={stamp(1)}"
    assert "past the retention limit" in page.text
    assert "Yesterday" not in Page(client.get(page.link("12 hours"))).text


def test_a_clusters_history_has_its_events_and_then_the_earlier_changes(tell, api, client):
    tell(1)
    tell(2, uid="an earlier cluster of that name")
    path = f"/clusters/eu/{tell.namespace}/shop"

    history, text = api(f"/api/v1{path}/history"), Page(client.get(path)).text

    assert [event["message"] for event in history["events"]] == ["At 1."]
    assert [change["kind"] for change in history["changes"]] == ["Seen"]
    assert text.index("At 1.") < text.index("First seen")


def test_only_good_news_is_green():
    tones = {kind: badge_of_event(kind, None).tone for kind in EventType}

    assert tones[EventType.UPGRADE_FINISHED] == tones[EventType.HEALTH_CHANGED] == "quiet"
    assert badge_of_event(EventType.UPGRADE_FINISHED, "Completed").tone == "good"
    assert badge_of_event(EventType.HEALTH_CHANGED, "Unavailable").tone == "bad"


@pytest.mark.parametrize("route", ["events", "events.csv", "upgrades", "rollouts.csv"])
def test_a_period_that_ends_before_it_begins_is_refused(api, route):
    detail = api(route, 400, since=stamp(2), until=stamp(1))["detail"]
    assert detail == f"since: “{stamp(2)}” is later than until, “{stamp(1)}”."


def test_the_order_of_a_period_holds_for_ages_and_dates_and_on_the_page(api, client):
    api("events", 400, since="1h", until="2h")
    api("events", 400, since="1m", until=stamp(5))
    api("events", since="1m", until=stamp(5), at=stamp(5))
    api("events", since=stamp(5), until=stamp(5)[:10])
    assert "is later than until" in client.get("/changes?since=1h&until=2h").text
