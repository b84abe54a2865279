"""Upgrades, findings, classes and sources."""

from datetime import timedelta

from django.utils import timezone

from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import record_failure
from tests.support import builders
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster
from tests.support.dumps import store
from tests.support.recordings import ingest


def test_an_upgrade_record_outlives_its_cluster(visit):
    store(fleet_cluster("api"))
    store(fleet_cluster("api", NEW, workers=[OLD, NEW]), at=at(1))
    store(fleet_cluster("api", NEW), at=at(4))
    store(fleet_cluster("late", NEW, workers=[OLD, NEW]), at=at(5))
    text = visit("/upgrades").text
    assert f"api apps · eu {OLD} → {NEW} Completed 10 Jan 2026 9 min ago 10 Jan 2026 6 min ago 3 min" in text
    assert text.count("Start not witnessed") == 1
    assert visit("/upgrades", outcome="InProgress").names == ["late"]
    assert "As of" in visit(dict(visit("/upgrades").links)["api"]).html


def test_findings_are_grouped_worst_first_with_a_few_of_each_and_a_link_to_all(visit):
    store(*(fleet_cluster(f"old-{n}", "v1.30.2") for n in range(7)), fleet_class(broken=True))
    page = visit("/findings")
    assert page.text.index("Error Class variables not ready 1 class") < page.text.index(
        "Warning End of life 7 clusters"
    )
    assert page.names == ["standard", *(f"old-{n}" for n in range(5))]
    assert page.link("standard") == "/classes/eu/platform/standard"
    assert len(visit(page.link("Show all 7")).names) == 7


def test_no_findings_is_good_news_only_from_fresh_sources(visit, clock):
    store(fleet_cluster("api", NEW))
    assert "No skew, end of life" in visit("/findings").text
    clock.shift(timedelta(days=2))
    assert "No findings in what could be read" in visit("/findings").text


def test_classes_that_need_attention_come_first_with_how_many_clusters_they_affect(visit):
    users = (fleet_cluster(name, namespace=name, uses="platform/worn") for name in ("a", "b"))
    store(fleet_class("fine"), fleet_class("worn", broken=True), *users)
    page = visit("/classes")
    assert page.names == ["worn", "fine"]
    assert "Broken 2 clusters in 2 namespaces" in page.text
    assert visit(page.link("2 clusters")).names == ["a", "b"]


def test_a_class_shows_each_conditions_history_and_its_clusters_by_version(visit):
    users = (fleet_cluster("a", uses="platform/standard"), fleet_cluster("b", NEW, uses="platform/standard"))
    store(fleet_class(offers=[OLD, NEW]), *users)
    store(fleet_class(offers=[OLD, NEW], broken=True), *users, at=at(5))
    text = visit("/classes/eu/platform/standard").text
    assert f"cannot be reconciled, and 2 clusters use it. Kubernetes versions offered {OLD} {NEW}" in text
    assert "5 min ago Condition VariablesReady True → False no such variable" in text
    assert f"{OLD} 1 cluster a apps At target {NEW} 1 cluster b" in text


def test_a_version_group_of_a_class_leads_to_just_its_clusters(visit):
    workers = {"a": [OLD, NEW], "b": [NEW], "c": [NEW]}
    store(
        fleet_class(),
        *(fleet_cluster(n, NEW, workers=each, uses="platform/standard") for n, each in workers.items()),
    )
    page = visit("/classes/eu/platform/standard")
    assert visit(page.link("1 cluster")).names == ["a"]
    assert visit(page.link("2 clusters")).names == ["b", "c"]


def test_every_template_ref_is_a_row_and_the_page_says_where_the_answer_came_from(visit, clock):
    clock.move_to(builders.at(1))
    kinds = [
        builders.definition(kind, v1beta2="v1beta2") for kind in ("DevClusterTemplate", "DevMachineTemplate")
    ]
    ingest([builders.cluster_class(version="v1beta1"), *kinds], builders.at(0))
    text = visit("/classes/test/team/standard").text
    assert "Latest versions come from the contract labels" in text
    assert "DevClusterTemplate infra infrastructure v1beta1 v1beta2 Outdated" in text


def test_a_class_that_is_gone_leads_to_how_it_last_was(visit):
    store(fleet_class(), fleet_cluster("api"))
    store(fleet_cluster("api"), at=at(5))
    page = visit("/classes/eu/platform/standard", 404)
    assert "The class is valid, and no cluster uses it." in visit(page.link("as it last was")).text


def test_a_failed_source_comes_first_with_its_cause(visit):
    store(fleet_cluster("api"))
    source = sources.register(SourceSpec(name="us"))
    record_failure(leases.claim(source.pk, timezone.now()), "us refused the connection.", timezone.now())
    text = visit("/sources").text
    assert text.index("us Failed") < text.index("us refused the connection.") < text.index("eu Ok")
    assert "API version in use v1beta2" in text
