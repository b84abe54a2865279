import pytest

from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, stamp
from tests.support.dumps import store

CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": "awsclusters.infrastructure.cluster.x-k8s.io",
        "labels": {"cluster.x-k8s.io/v1beta1": "v1beta2", "cluster.x-k8s.io/provider": "infrastructure-aws"},
    },
}


@pytest.fixture
def fleet(db):
    clusters = [
        *fleet_cluster("shop", uses="platform/wide", labels={"env": "prod"}),
        *fleet_cluster("ledger", NEW, uses="platform/wide", namespace="core"),
        *fleet_cluster("relic", "v1.30.2", uses="platform/good", certificates=at(60)),
        *fleet_cluster("fine", uses="platform/good"),
        CRD,
    ]
    store(fleet_class("good", labels={"tier": "gold"}), fleet_class("wide"), clusters)
    good = fleet_class("good", labels={"tier": "gold"})
    store(good, fleet_class("wide", broken=True), clusters, at=at(5))


def found(api, **query):
    return [(item["code"], item["kind"], item["name"]) for item in api("findings", **query)["items"]]


def test_broken_classes_come_first_with_their_clusters_from_every_namespace(fleet, api):
    wide, good = api("clusterclasses")["items"]
    assert (wide["state"], good["state"]) == ("Broken", "Valid")
    assert [(user["namespace"], user["version"]) for user in wide["clusters"]] == [
        ("apps", OLD),
        ("core", NEW),
    ]
    assert api(wide["url"]) == wide
    assert api(wide["clusters"][1]["url"])["name"] == "ledger"


def test_a_class_of_the_same_name_on_another_source_has_its_own_clusters(fleet, api):
    store(fleet_class("wide"), source="us")
    assert [len(item["clusters"]) for item in api("clusterclasses", name="wide")["items"]] == [2, 0]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"state": "Valid"}, ["good"]),
        ({"state": "Valid", "at": stamp(1)}, ["good", "wide"]),
        ({"finding": "ClassVariablesNotReady"}, ["wide"]),
        ({"selector": "tier=gold"}, ["good"]),
        ({"class": "platform/wide"}, ["wide"]),
        ({"namespace": "apps"}, []),
    ],
)
def test_classes_are_filtered_by_their_own_state_and_labels(fleet, names, query, expected):
    assert names("clusterclasses", **query) == expected


def test_a_class_history_tells_when_its_condition_turned(fleet, api):
    changes = api("clusterclasses/eu/platform/wide/history")["changes"]
    turned = [(c["at"], c["after"]) for c in changes if c["subject"] == "VariablesReady"]
    assert turned == [(stamp(5), "False"), (stamp(0), "True")]


def test_findings_of_clusters_classes_and_sources_are_grouped_worst_first(fleet, api):
    assert found(api) == [
        ("ClassVariablesNotReady", "ClusterClass", "wide"),
        ("ClassVariablesNotReady", "Cluster", "shop"),
        ("ClassVariablesNotReady", "Cluster", "ledger"),
        ("CertificatesExpiring", "Cluster", "relic"),
        ("DeprecatedContract", "Source", None),
        ("EndOfLife", "Cluster", "relic"),
    ]
    page = api("findings", offset=2, limit=2)
    assert [item["name"] for item in page["items"]] == ["ledger", "relic"]
    assert ([group["count"] for group in page["groups"]], page["total"]) == ([3, 1, 1, 1], 6)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"severity": "Error"}, ["wide", "shop", "ledger"]),
        ({"finding": "CertificatesExpiring"}, ["relic"]),
        ({"finding": "DeprecatedContract"}, [None]),
        ({"selector": "env=prod"}, ["wide", "shop"]),
        ({"version": "v1.30"}, ["relic", "relic"]),
        ({"namespace": "core"}, ["ledger"]),
        ({"name": "fine"}, []),
    ],
)
def test_findings_are_filtered_like_the_fleet(fleet, names, query, expected):
    assert names("findings", **query) == expected


def test_findings_export_as_csv(fleet, client, clock):
    lines = client.get("/api/v1/findings.csv?finding=EndOfLife").text.splitlines()
    assert [line.split(",")[:4] for line in lines[1:]] == [["eu", "apps", "relic", "EndOfLife"]]
