"""The gate under questions that are mistyped, or that the last reading cannot answer."""

import pytest

from collector.models import Source
from collector.objects.parse import reading_of
from collector.objects.version import parse_version
from collector.reports import UpgradeState
from collector.rules.goals.typos import far_goal_warning
from collector.rules.goals.verdict import GateFacts, verdict_on
from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import publish
from dashboard.access.scope import Grant, Scope
from dashboard.queries import wave
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import GOAL
from dashboard.queries.parameters import NAME, NAMESPACE
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, stamp
from tests.support.dumps import store


def claimed(**settings):
    return leases.claim(sources.register(SourceSpec(name="eu", **settings)).pk, at(10))


def finish(source, *more):
    publish(source, reading_of([*fleet_cluster("shop", NEW), *more]), at(10))


@pytest.mark.parametrize(
    ("query", "warning"),
    [
        ({"name": ["shop", "blgo"]}, "No cluster is named blgo. Did you mean blog?"),
        ({"namespace": ["apps", "aps"]}, "No cluster is in the namespace aps. Did you mean apps?"),
        ({"class": ["standard", "standrd"]}, "No cluster uses the class standrd. Did you mean standard?"),
        ({"provider": ["kubeadm", "kubadm"]}, "No cluster has the provider kubadm. Did you mean Kubeadm?"),
        ({"source": ["eu", "us"]}, "No cluster is on the source us."),
        (
            {"name": ["shop", "blog"], "selector": "env=prod"},
            "No cluster that matches the rest of the question is named blog.",
        ),
        (
            {"version": "1.3"},
            "v1.3 is far from everything that these clusters run (v1.34). Did you mean v1.34?",
        ),
    ],
)
def test_a_question_that_looks_mistyped_is_never_done(api, client, query, warning):
    shop = fleet_cluster("shop", NEW, labels={"env": "prod"}, uses="platform/standard")
    store(fleet_class(), shop, fleet_cluster("blog", NEW))
    store(fleet_class(), source="us")
    assert api("gate", version=NEW)["verdict"] == "Done"
    query = {"version": NEW, **query}
    for route in ("gate", "wave"):
        answer = api(route, **query)
        assert (answer["verdict"], answer["reason"], answer["warnings"]) == ("Unknown", warning, [warning])
    assert warning in client.get("/wave", query).text


def test_a_cluster_that_is_behind_outweighs_a_typo_which_is_still_shown(api, client):
    store(fleet_cluster("shop", OLD))
    query = {"version": NEW, "name": ["shop", "typo"]}
    assert api("gate", **query)["verdict"] == "NotDone"
    assert "No cluster is named typo." in client.get("/wave", query).text


def test_every_selector_must_hold_and_a_blank_one_is_taken(api):
    store(fleet_cluster("shop", NEW))
    assert api("gate", version=NEW, selector=["no=such", "!other"])["reason"] == "No cluster matches."
    assert api("gate", version=NEW, selector=["", "!other"])["verdict"] == "Done"


@pytest.mark.parametrize(
    ("goal", "meant"),
    [
        *(("v1.3", "v1.37"), ("0.37", "v1.37"), ("v1.73", "v1.37"), ("1.370", "v1.37"), ("v1.83", "v1.38")),
        *(("4.2", "4.22"), ("3.22", "4.22"), ("v1.30", None), ("v1.39", None), ("4.18", None)),
    ],
)
def test_a_far_goal_gets_a_suggestion_and_a_sensible_one_no_warning(goal, meant):
    running = [parse_version(text) for text in ("v1.33.4", "v1.35.0", "v1.37.1", "4.22.1")]
    warning = far_goal_warning(parse_version(goal), running)
    assert warning.endswith(f"Did you mean {meant}?") if meant else warning is None


def test_a_version_without_its_dot_is_refused_with_a_suggestion(api):
    assert "Did you mean v1.37?" in api("gate", 400, version="v137")["detail"]


@pytest.mark.parametrize(("goal", "expected"), [("4.20", "Done"), ("0.37", "Unknown"), ("5.0", "NotDone")])
def test_a_distribution_of_another_major_never_passes(goal, expected):
    facts = GateFacts(running=(NEW,), distribution_version="4.22.1", whole=True)
    assert verdict_on(facts, UpgradeState.UP_TO_DATE, parse_version(goal)).verdict == expected


def test_read_after_waits_for_polled_sources_only(api):
    finish(claimed())
    store(fleet_cluster("dumped", NEW), source="us")
    assert api("gate", version=NEW, readAfter=stamp(10))["verdict"] == "Done"
    answer = api("gate", version=NEW, readAfter=stamp(11), name="dumped")
    assert (answer["verdict"], answer["awaitedSources"]) == ("Unknown", ["eu"])
    assert api("gate", version=NEW, readAfter=stamp(11), source="us")["verdict"] == "Done"
    assert api("gate", version="v1.35", readAfter=stamp(11))["verdict"] == "NotDone"


@pytest.mark.parametrize("change", [{"namespaces": ("apps", "data")}, {"namespaces": ()}, {"context": "b"}])
def test_only_a_poll_that_began_with_the_new_settings_counts(api, change):
    old = {"namespaces": ("apps",)}
    finish(claimed(**old))
    in_flight = claimed(**old)
    sources.register(SourceSpec(name="eu", **old | change))
    finish(in_flight)
    answer = api("gate", version=NEW)
    assert (answer["verdict"], "has not been read since" in answer["reason"]) == ("Unknown", True)
    finish(claimed(**old | change))
    assert api("gate", version=NEW)["verdict"] == "Done"


def test_a_reading_of_an_earlier_release_stands_until_the_settings_change(api):
    finish(claimed(namespaces=("apps",)))
    Source.objects.update(scope={"listed": "0"})
    assert api("gate", version=NEW)["verdict"] == "Done"
    sources.register(SourceSpec(name="eu"))
    assert api("gate", version=NEW)["verdict"] == "Unknown"


def test_a_namespace_that_is_not_read_is_named(api):
    finish(claimed(namespaces=("apps",)))
    assert api("gate", version=NEW)["scope"]["sourceNamespaces"] == {"eu": ["apps"]}
    answer = api("gate", version=NEW, namespace=["apps", "data"])
    assert answer["reason"] == "No cluster is in the namespace data. Source eu does not read it."


def test_warnings_say_nothing_of_what_a_reader_may_not_see(api):
    finish(claimed(namespaces=("apps", "hush")), *fleet_cluster("vault", NEW, namespace="hush"))
    asked = {GOAL: (NEW,), NAME: ("shop", "vault", "vaul"), NAMESPACE: ("apps", "hush", "hus")}
    answer = wave.gate(Fleet(Scope(frozenset({Grant(None, "apps"), Grant(None, "b")}))), Filters(asked))
    assert answer.scope.source_namespaces == {"eu": ("apps",)}
    assert answer.warnings == (
        *(f"No cluster is in the namespace {name}." for name in ("hush", "hus")),
        *(f"No cluster is named {name}." for name in ("vault", "vaul")),
    )
