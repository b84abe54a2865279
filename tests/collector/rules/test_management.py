"""What is installed on management clusters: its support, and what it was tested with."""

from datetime import UTC, datetime

import pytest

from collector.objects.parse import parse
from collector.objects.version import parse_version
from collector.rules.management import untested_with
from collector.store.judging import judge_all_due
from tests.support.builders import CAPI, condition, resource, shop
from tests.support.verdicts import Store, codes, fleet


def operated(version, kind="CoreProvider", name="cluster-api"):
    spec = {"version": "v9.9.9", "fetchConfig": {"url": "https://hunter2@example.com"}}
    status = {"installedVersion": version, "conditions": [condition("Ready", "False", "Failed", "hunter2")]}
    return resource(f"operator.{CAPI}/v1alpha2", kind, name, spec, status, namespace="providers")


def test_the_operators_objects_give_what_is_installed_under_clusterctls_names():
    stale = resource(f"clusterctl.{CAPI}/v1alpha3", "Provider", "cluster-api", namespace="z")
    objects = [
        operated("v1.13.2"),
        stale | {"type": "CoreProvider", "version": "v1.9.0"},
        operated("v2.9.0", "InfrastructureProvider", "aws"),
        operated(None, "ControlPlaneProvider", "aws"),
    ]
    report = fleet([*shop(), *objects])

    management = report.sources[0].management
    assert (management.cluster_api_version, len(report.clusters)) == ("v1.13.2", 1)
    assert [(each.name, each.version) for each in management.providers] == [
        ("cluster-api", "v1.13.2"),
        ("control-plane-aws", None),
        ("infrastructure-aws", "v2.9.0"),
    ]
    assert "hunter2" not in repr(parse(objects[0]))


@pytest.mark.parametrize(
    ("version", "ended"),
    [("v1.9.4", "on 2025-12-18"), ("v1.2.0", "before 2024-12-10"), ("v0.4.8", "before 2024-12-10")]
    + [(version, None) for version in ("v1.10.0", "v1.14.0", "v1.40.0", "v2.0.0", "latest")],
)
def test_only_a_release_past_a_known_date_is_at_its_end_of_life(version, ended):
    found = fleet([*shop(), operated(version)]).sources[0].management.findings

    assert [each.message for each in found] == (
        [f"Support for cluster-api {version} ended {ended}."] if ended else []
    )


@pytest.mark.django_db
@pytest.mark.parametrize("polled", [True, False])
def test_the_calendar_alone_brings_the_end_of_life(polled):
    last_day, next_day = datetime(2026, 4, 21, 23, tzinfo=UTC), datetime(2026, 4, 22, tzinfo=UTC)
    store = Store()
    store.poll(last_day, [operated("v1.10.3")])

    store.poll(next_day, store.last) if polled else judge_all_due(next_day)

    assert codes(store.view(next_day).report.management) == ["ClusterAPIEndOfLife"]
    assert codes(store.view(next_day, past=True).report.management) == ["ClusterAPIEndOfLife"]
    assert codes(store.view(last_day, past=True).report.management) == []


@pytest.mark.parametrize(
    ("installed", "target", "untested"),
    [
        ("v1.12.0", "v1.35", True),
        ("v1.12.1", "v1.35.9", False),
        ("v1.12.7", "v1.36", True),
        ("v1.12.8", "v1.36", False),
        ("v1.14.0", "v1.30.1", True),
        ("v1.14.0", "v1.31", False),
        ("v1.2.0", "v1.33", True),
        ("v1.40.0", "v1.99", False),
        ("v1.14.0", "4.20", False),
        (None, "v1.99", False),
    ],
)
def test_the_tested_range_grows_with_the_patch(installed, target, untested):
    assert bool(untested_with(installed, parse_version(target))) == untested
