import csv
import io
from datetime import date, timedelta

import pytest

from collector.store.sources import retire
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, joining, stamp
from tests.support.dumps import read_again, store


@pytest.fixture
def fleet(db):
    store(
        fleet_class(),
        fleet_cluster(
            "shop", NEW, workers=[OLD, joining(NEW)], labels={"env": "prod"}, uses="platform/standard"
        ),
        fleet_cluster("blog", labels={"env": "Prod", "canary": ""}, provider="Azure", available=False),
        fleet_cluster("vault", NEW, workers=[OLD], namespace="core", paused=True),
        # The Machines are 1000 minutes old, so `shop` stalls an hour after START.
        stall_after=timedelta(minutes=1060),
    )
    store(fleet_cluster("relic", "v1.30.2+k0s.0", labels={"env": "dev"}), source="us")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"source": "us"}, "relic"),
        ({"source": "nowhere"}, ""),
        ({"namespace": "core"}, "vault"),
        ({"name": ["shop", "sho"]}, "shop"),
        ({"class": "standard"}, "shop"),
        ({"class": "platform/standard"}, "shop"),
        ({"class": "apps/standard"}, ""),
        ({"provider": "azure"}, "blog"),
        ({"version": "1.30"}, "relic"),
        ({"version": "v1.30.2 k0s.0"}, "relic"),
        ({"version": "v1.3"}, ""),
        ({"version": NEW}, "shop vault"),
        ({"state": ["Held", "upgrading"]}, "shop vault"),
        ({"cause": "Paused"}, "vault"),
        ({"health": "Unavailable"}, "blog"),
        ({"finding": "EndOfLife"}, "relic"),
        ({"selector": "env=prod"}, "shop"),
        ({"selector": "env!=prod"}, "blog relic vault"),
        ({"selector": "env notin (prod,dev),env"}, "blog"),
        ({"selector": "canary="}, "blog"),
        ({"selector": "!env"}, "vault"),
        ({"selector": "nv"}, ""),
        ({"q": "PROD blo"}, "blog"),
        ({"q": "us"}, "relic"),
        ({"q": "%"}, ""),
        ({"at": "0001-01-01T00:00:00+02:00"}, ""),
        ({"namespace": "apps", "version": "v1.33", "state": ""}, "blog shop"),
    ],
)
def test_each_filter_keeps_just_its_clusters(fleet, api, names, query, expected):
    assert names(sort="name", **query) == expected.split()
    assert api("summary", **query)["clusters"] == len(expected.split())


@pytest.mark.parametrize(
    ("sort", "expected"),
    [
        ("", "blog vault relic shop"),
        ("-attention", "shop relic vault blog"),
        ("-name", "vault shop relic blog"),
        ("-source", "relic blog shop vault"),
        ("version", "relic blog shop vault"),
        ("-target", "shop vault blog relic"),
        ("state", "vault shop blog relic"),
        ("-state", "blog relic shop vault"),
        ("health", "blog relic shop vault"),
        ("-health", "relic shop vault blog"),
        ("class", "shop blog relic vault"),
        ("-class", "shop blog relic vault"),
    ],
)
def test_orders_put_what_needs_attention_first_and_the_unknown_last(fleet, names, sort, expected):
    assert names(sort=sort) == expected.split()
    for offset in range(5):
        assert names(sort=sort, offset=offset, limit=2) == expected.split()[offset : offset + 2]


@pytest.mark.parametrize(("sort", "expected"), [("version", "old new bare"), ("-version", "new old bare")])
def test_a_cluster_of_no_known_version_comes_last_in_both_directions(db, names, sort, expected):
    store(fleet_cluster("old"), fleet_cluster("bare", control_plane=[], workers=[]))
    store(fleet_cluster("new", NEW), source="us")
    assert names(sort=sort) == expected.split()


def test_next_leads_through_the_list_once_with_its_filters(fleet, api):
    first = api("clusters", namespace="apps", sort="name", limit=2)
    second = api(first["next"])
    assert [item["name"] for item in first["items"] + second["items"]] == ["blog", "relic", "shop"]
    assert (first["total"], second["total"], second["next"]) == (3, 3, None)


def test_a_stall_needs_a_reading_after_its_deadline(fleet, api, names, clock):
    clock.move_to(at(12 * 60))
    assert names(state="Stalled") == []
    read_again(at(12 * 60))
    assert (names(state="Stalled"), names(state="Upgrading"), names()[0]) == (["shop"], [], "shop")
    assert api("clusters", name="shop")["items"][0]["upgrade"]["state"] == "Stalled"
    assert api("summary")["states"]["Stalled"] == 1


def test_the_summary_counts_joining_machines_apart_and_marks_end_of_life(fleet, api):
    summary = api("summary")
    keys = ("version", "clusters", "machines", "joining", "endOfLifeClusters")
    assert [tuple(map(minor.get, keys)) for minor in summary["minors"]] == [
        ("v1.30", 1, 3, 0, 1),
        ("v1.33", 3, 5, 0, 0),
        ("v1.34", 2, 2, 1, 0),
    ]
    assert [entry["version"] for entry in summary["versions"]] == ["v1.30.2", OLD, NEW]
    assert (summary["machines"], summary["missingSources"]) == (11, [])


def test_a_vendors_support_date_counts_only_on_its_own_source(api, names):
    store(fleet_cluster("plain", "v1.30.2"))
    store(fleet_cluster("extended", "v1.30.2"), source="us", end_of_life={"1.30": date(2026, 2, 10)})
    assert (names(finding="EndOfLife"), names(finding="EndOfLifeSoon")) == (["plain"], ["extended"])
    (minor,) = api("summary")["minors"]
    assert (minor["endOfLifeClusters"], minor["endOfLifeSoonClusters"]) == (1, 1)


def test_an_old_source_keeps_its_clusters_and_is_named_beside_the_totals(fleet, api, clock):
    store(fleet_cluster("relic"), source="us", at=at(24 * 60))
    clock.move_to(at(24 * 60 + 1))
    summary = api("summary")
    assert (summary["clusters"], [source["name"] for source in summary["missingSources"]]) == (4, ["eu"])
    assert {item["source"]: item["stale"] for item in api("clusters")["items"]} == {"eu": True, "us": False}


def test_a_retired_source_leaves_the_totals_and_keeps_its_history(fleet, api, names):
    retire("us", at(5))
    assert (api("summary")["clusters"], api("summary")["missingSources"]) == (3, [])
    assert "relic" not in names()
    assert "relic" in names(at=stamp(4))
    assert api(api("clusters", source="us")["items"][0]["url"])["name"] == "relic"
    assert [source["state"] for source in api("sources")["items"]] == ["Ok", "Retired"]


@pytest.mark.parametrize("source", ["arn:aws:eks:eu:1:cluster/a", "https://x//y/", "..", "a~2Fb%2F?#é +"])
def test_any_source_name_makes_a_url_that_leads_to_its_cluster(api, source):
    store(fleet_cluster("shop"), source=source)
    url = api("clusters")["items"][0]["url"]
    assert url.count("/") == 6
    assert not {"%", "?", "#", " "} & set(url)
    assert (api(url)["source"], api(url)["url"]) == (source, url)


def test_at_shows_the_fleet_as_it_was_with_deleted_clusters(api, names):
    store(fleet_cluster("shop"), fleet_cluster("gone"))
    store(fleet_cluster("shop", NEW), at=at(5))
    assert (names(at=stamp(-1)), names(at=stamp(5)), names()) == ([], ["shop"], ["shop"])
    gone, shop = api("clusters", at="2026-01-10T02:04:59 02:00")["items"]
    assert api(shop["url"])["controlPlane"]["version"] == OLD
    assert api(gone["url"])["observedAt"] == stamp(0)
    api("clusters/eu/apps/gone", 404)
    assert api("clusters/eu/apps/gone/history")["changes"][0]["kind"] == "Gone"


def test_history_gives_machines_per_version_and_starts_anew_with_a_new_uid(api):
    store(fleet_cluster("shop"))
    store(fleet_cluster("shop", labels={"same": "machines"}), at=at(1))
    store(fleet_cluster("shop", NEW, workers=[OLD, joining(NEW)]), at=at(2))
    store(fleet_cluster("shop", uid="reborn"), at=at(3))
    before = api("clusters/eu/apps/shop/history", at=stamp(2))
    assert [(p["at"], [tuple(v.values()) for v in p["versions"]]) for p in before["versions"]] == [
        (stamp(0), [(OLD, 3, 0, 0)]),
        (stamp(2), [(OLD, 1, 0, 0), (NEW, 1, 1, 0)]),
    ]
    assert ("Target", OLD, NEW) in [(c["kind"], c["before"], c["after"]) for c in before["changes"]]
    assert [record["to"] for record in before["upgrades"]] == [NEW]
    after = api("clusters/eu/apps/shop/history")
    assert ([change["kind"] for change in after["changes"]], after["upgrades"]) == (["Seen"], [])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("state", "Stuck"),
        ("version", "latest"),
        ("selector", "env in prod"),
        ("selector", ["a in (b", "c)"]),
        ("at", "yesterday"),
        ("limit", "0"),
        ("limit", "1001"),
        ("offset", "-1"),
        ("sort", "labels"),
        ("q", "a\x00"),
        ("q", "a" * 2001),
        ("source", ["a"] * 101),
        ("selctor", "env=prod"),
    ],
)
def test_a_bad_parameter_is_a_400_that_names_it(api, name, value):
    problem = api("clusters", 400, **{name: value})
    assert [parameter["name"] for parameter in problem["invalidParams"]] == [name]
    assert problem["detail"].startswith(f"{name}: ")


@pytest.mark.parametrize(
    "route", ["nothing", "clusters/eu/apps", "clusters/eu/apps/a~00", "/api/v2/clusters"]
)
def test_an_unknown_route_is_a_problem_document(api, route):
    assert api(route, 404)["status"] == 404


def test_csv_has_every_matching_row_and_no_page_limit(client, db, clock):
    store(*(fleet_cluster(f"c{n:03}") for n in range(101)), fleet_cluster("other", namespace="core"))
    response = client.get("/api/v1/clusters.csv?namespace=apps&sort=-name")
    rows = list(csv.DictReader(io.StringIO(response.text)))
    assert (len(rows), rows[0]["name"], response["Content-Type"]) == (101, "c100", "text/csv; charset=utf-8")
