"""The release feed, from a server on loopback to findings and the Sources page."""

import gzip
import json
import os
import time
from datetime import date
from io import StringIO

import jsonschema_rs
import pytest
import time_machine
import yaml
from django.core.management import call_command

from collector.assessment import assess_reading
from collector.config import FleetSettings
from collector.feed_reading import read_due_products
from collector.models import ClusterSnapshot, FeedProduct
from collector.objects.releases import PRODUCTS, parse_reply
from collector.sources import release_feed as reader
from collector.sources.spec import SourceSpec
from collector.store import fleet_settings, load, release_feed
from collector.store.judging import judge_all_due
from tests.support.builders import CAPI, at, managed, merged, shop
from tests.support.needs import shared
from tests.support.pages import Page
from tests.support.release_feed import feed_server, reply
from tests.support.verdicts import Store, codes, reading

pytestmark = pytest.mark.django_db

DAY = 24 * 60
FEED = {product: parse_reply(reply(product), product).releases for product in PRODUCTS}


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with feed_server() as server, time_machine.travel(at(10), tick=False):
        fleet_settings.store(FleetSettings(release_feed=server.url))
        yield server


def running(version, name="shop"):
    return shop(version, (version,), (version, version), name=name)


def on_cloud(kind, group):
    root, plane = managed("v1.33.1", "v1.33.1")
    root = merged(root, {"spec": {"controlPlaneRef": {"kind": kind, "apiGroup": f"{group}.{CAPI}"}}})
    return [root, merged(plane, {"kind": kind, "apiVersion": f"{group}.{CAPI}/v1beta2"})]


def messages(objects, **spec):
    (cluster,) = assess_reading(SourceSpec(name="test", **spec), reading(objects), at(0), FEED).clusters
    return {found.code: found.message for found in cluster.findings}


def products(client):
    return {each["name"]: each for each in client.get("/api/v1/sources").json()["releaseFeed"]["products"]}


@pytest.mark.parametrize("product", PRODUCTS)
def test_the_replies_of_the_test_server_follow_the_published_schema(product):
    # The first document is the front matter of the site generator.
    *_, api = yaml.safe_load_all(shared("public/endoflife-date/api_v1/openapi.yml").read_text())
    schema = {"$ref": "#/components/schemas/ProductResponse", "components": api["components"]}
    validator = jsonschema_rs.validator_for(
        json.loads(json.dumps(schema, default=str)), validate_formats=True
    )

    validator.validate(json.loads(reply(product)))
    assert not validator.is_valid(json.loads(reply(product, [("1.33", "soon", None)])))


@pytest.mark.parametrize(
    ("version", "behind"),
    [
        ("v1.33.8", True),
        ("v1.33.8+rke2r1", True),
        ("v1.33.9", False),
        ("v1.33.10", False),
        ("v1.34.0", False),
    ],
)
def test_only_an_older_patch_of_the_same_minor_is_behind(version, behind):
    expected = "Cluster shop runs Kubernetes v1.33.8 (the latest upstream patch is v1.33.9)."

    assert messages(running(version)).get("BehindLatestPatch") == (expected if behind else None)


@pytest.mark.parametrize(
    ("kind", "group", "said", "behind"),
    [
        # The patch in EKS's status is only a copy of the spec's.
        ("AWSManagedControlPlane", "controlplane", "EKS's standard support ended on 2026-01-05", False),
        ("AzureManagedControlPlane", "infrastructure", "AKS's standard support ends on 2026-02-05", True),
        ("AzureASOManagedControlPlane", "infrastructure", "AKS's standard support ends on 2026-02-05", True),
        ("GCPManagedControlPlane", "infrastructure", "GKE's standard support ends on 2026-03-05", True),
    ],
)
def test_a_cloud_has_its_own_dates_and_upstreams_patches(kind, group, said, behind):
    found = messages(on_cloud(kind, group))

    assert said in (found.get("EndOfLife") or found["EndOfLifeSoon"])
    assert ("is v1.33.9" in found.get("BehindLatestPatch", "")) == behind


def test_configured_dates_win_and_the_feed_only_adds_to_the_bundled_ones(client, server):
    read_due_products(at(0))
    configured = messages(managed("v1.33", "v1.33"), end_of_life={"1.33": date(2026, 1, 12)})
    Store().poll(
        0, [*running("v1.33.9"), *running("v1.99.0", "next"), *managed("v1.33", "v1.33", name="eks")]
    )

    assert configured == {"EndOfLifeSoon": "Cluster shop runs Kubernetes v1.33 (support ends on 2026-01-12)."}
    assert [
        (minor["version"], minor["endOfLife"], minor["endOfLifeClusters"], minor["endOfLifeSoonClusters"])
        for minor in client.get("/api/v1/summary").json()["minors"]
    ] == [("v1.33", "2026-06-28", 1, 0), ("v1.99", "2026-01-20", 0, 1)]


def test_new_data_reaches_stored_clusters_as_no_change_and_goes_with_the_setting(client, server):
    store = Store()
    store.poll(0, [*running("v1.33.9", "a"), *running("v1.33.1", "b")])
    read_due_products(at(1))
    judge_all_due(at(1))

    assert codes(store.clusters()["b"]) == ["BehindLatestPatch"]
    assert codes(store.clusters(0, past=True)["b"]) == []
    assert [c.kind for row in store.snapshots for c in load.changes(row.document.changes)] == ["Seen"] * 2
    assert [each["name"] for each in client.get("/api/v1/clusters?sort=attention").json()["items"]] == [
        "a",
        "b",
    ]

    read_due_products(at(DAY + 1))
    assert store.poll(2, store.last).clusters_assessed == 0

    fleet_settings.store(FleetSettings())
    server.requests.clear()
    read_due_products(at(9 * DAY))
    judge_all_due(at(3))
    assert (codes(store.clusters()["b"]), server.requests) == ([], [])
    assert client.get("/api/v1/sources").json()["releaseFeed"] is None


def test_a_product_is_read_daily_hourly_while_it_fails_and_at_once_from_a_new_address(server):
    def read(minute):
        server.requests.clear()
        read_due_products(at(minute))
        return len([path for path in server.requests if path.endswith("/")])

    server.answers["kubernetes"] = lambda handler: handler.answer(429)
    assert [read(minute) for minute in (0, 30, 60)] == [4, 0, 1]
    server.answers.clear()
    assert [read(minute) for minute in (120, 180, DAY)] == [1, 0, 3]
    fleet_settings.store(FleetSettings(release_feed=f"{server.url}/mirror"))
    assert (release_feed.load(), read(DAY + 1)) == (FEED, 4)


def trickle(handler):
    handler.answer(200)
    for _ in range(200):
        handler.wfile.write(b" ")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (lambda h: h.answer(429), "limiting requests (429)"),
        (lambda h: h.answer(503), "status 503"),
        (lambda h: None, "request to the feed failed"),
        (lambda h: h.answer(301, Location=h.path), "redirects too many times"),
        (trickle, "no whole reply within 2 s"),
        (
            lambda h: h.answer(200, gzip.compress(b" " * 2_000_000), Content_Encoding="gzip"),
            "larger than 1 MB",
        ),
        (lambda h: h.answer(200, b"<html>Sign in</html>"), "not JSON"),
        (lambda h: h.answer(200, b"[" * 100_000), "not JSON"),
        (lambda h: h.answer(200, b'[{"cycle": "1.33"}]'), "not one of endoflife.date's API v1"),
        (lambda h: h.answer(200, reply("kubernetes", [("1.33", "soon", None)])), "releases[0].eolFrom"),
        (lambda h: h.answer(200, reply("kubernetes", [])), "lists no Kubernetes minor"),
        (lambda h: h.answer(200, reply("amazon-eks")), "another product"),
    ],
)
def test_a_failure_keeps_the_last_good_data_and_is_shown(client, server, monkeypatch, answer, error):
    monkeypatch.setattr(reader, "DEADLINE_SECONDS", 2)
    read_due_products(at(-3 * DAY))
    server.answers["kubernetes"] = answer
    read_due_products(at(0))

    failed, other = products(client)["kubernetes"], products(client)["amazon-eks"]
    assert release_feed.load() == FEED
    assert error in failed["error"]
    assert (failed["lastSuccessAt"], failed["stale"]) == ("2026-01-07T00:00:00Z", True)
    assert (other["error"], other["stale"]) == (None, False)
    assert failed["error"] in Page(client.get("/sources")).text


def test_a_feed_that_is_down_is_named_as_such(client, server):
    server.shutdown()
    server.server_close()
    read_due_products(at(0))

    assert "Cannot connect" in products(client)["kubernetes"]["error"]
    assert release_feed.load() == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_ingest_reads_the_folder_of_its_configuration(tmp_path, encoding):
    (tmp_path / "feed").mkdir()
    (tmp_path / "feed/kubernetes.json").write_text(reply("kubernetes").decode(), encoding=encoding)
    (tmp_path / "config").write_text("releaseFeed: feed")
    (tmp_path / "dump.json").write_text(json.dumps({"kind": "List", "items": running("v1.33.1")}))

    given = (tmp_path / "dump.json", "--source", "site", "--config", tmp_path / "config")
    call_command("ingest", *given, stdout=StringIO())

    assert "BehindLatestPatch" in ClusterSnapshot.objects.get(valid_to=None).findings
    assert "amazon-eks.json" in FeedProduct.objects.get(name="amazon-eks").error
