"""Providers across management clusters, and what the wave makes of them."""

import pytest
import time_machine
from django.http import QueryDict

from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.queries.cohorts import Cohorts
from dashboard.queries.filters import FilterForm, Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import WAVE
from dashboard.queries.management import provider_rows
from tests.collector.rules.test_management import operated
from tests.support.builders import at, shop, stamp
from tests.support.pages import Page
from tests.support.verdicts import Store


@pytest.mark.django_db
@time_machine.travel(at(10), tick=False)
def test_providers_stand_side_by_side_with_who_is_behind_and_when_each_changed(client):
    def versions(**query):
        rows = client.get("/api/v1/sources", query).json()["providers"]
        return {(row["name"], *cell.values()) for row in rows for cell in row["installed"]}

    eu, us = Store("eu"), Store("us")
    # The version is unknown for a while, and is rolled back once.
    eu.play([*shop(), operated(v)] for v in ("v1.13.0", "v1.14.0", "v1.13.0", "v1.14.0", None, "v1.14.0"))
    eu.poll(6, [*shop(), operated("v1.14.0"), operated("v1.0.0", "AddonProvider", "helm")])
    us.poll(0, [*shop(), operated("v1.13.0"), operated("v0.10.0", "AddonProvider", "helm")])

    of_us = {
        ("cluster-api", "us", "v1.13.0", True, None, None),
        ("addon-helm", "us", "v0.10.0", True, None, None),
    }
    assert versions() == of_us | {
        ("cluster-api", "eu", "v1.14.0", False, stamp(3), "v1.13.0"),
        ("addon-helm", "eu", "v1.0.0", False, None, None),
    }
    assert versions(source="us") == of_us
    assert versions(source="eu", at=stamp(2)) == {
        ("cluster-api", "eu", "v1.13.0", False, stamp(2), "v1.14.0")
    }
    assert "v1.13.0 Behind v1.14.0" in Page(client.get("/sources")).text

    rows = provider_rows(Fleet(Scope(frozenset({Grant("us"), Grant("eu", "team-a")}))), Filters())
    assert [(row.newest_version, len(row.installed)) for row in rows] == [("v1.13.0", 1), ("v0.10.0", 1)]


@pytest.mark.django_db
@time_machine.travel(at(10), tick=False)
def test_an_untested_version_is_a_caution_that_limited_readers_are_not_given(client):
    Store("new").poll(0, [*shop(), operated("v1.11.1")])
    Store("old").poll(0, [*shop(), operated("v1.11.0")])

    items = client.get("/api/v1/wave?version=v1.34").json()["items"]
    assert [(each["source"], each["ready"], [c["reason"] for c in each["cautions"]]) for each in items] == [
        ("new", True, []),
        ("old", True, ["VersionUntested"]),
    ]
    assert "v1.11.0 was tested with Kubernetes v1.28 to v1.33" in Page(client.get("/wave?version=v1.34")).text

    asked = FilterForm(WAVE, QueryDict("version=v1.34")).filters
    for scope, cautioned in ((EVERYTHING, True), (Scope(frozenset({Grant(namespace="team")})), False)):
        cohorts = Cohorts(Fleet(scope), asked).all
        assert (sum(each.size for each in cohorts), any(each.cautions for each in cohorts)) == (2, cautioned)
