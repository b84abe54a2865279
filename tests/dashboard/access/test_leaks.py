"""Every URL pattern, asked by a stranger and by a team. Whatever the team may not see is named `hush`."""

import html
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, resolve, reverse
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Event, RingRecord, Source
from collector.objects.parse import reading_of
from collector.objects.reading import Gap
from collector.rules.goals.plans import Ring
from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import record_failure
from collector.store.ring_records import record_passes
from dashboard.access.grants import parse_groups
from dashboard.access.middleware import PROBES
from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.access.sign_in import SECRET_HEADER
from tests.support.live import CAPI, NEW, OLD, cluster, new_object
from tests.support.plans import plan, store_plans
from tests.support.rollouts import give_rollout
from tests.support.thorough import some

pytestmark = pytest.mark.django_db

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)
POLLS = [NOW - timedelta(hours=hours) for hours in (4, 3, 2, 1)]
PAST = "at=2026-12-01T09:30:00Z"
TEAM = Scope(frozenset({Grant("eu", "team")}))
HIDDEN = re.compile(r"hush|1\.27\.7|1\.28\.8", re.IGNORECASE)

OWN = [("eu", "team", "shop"), ("eu", "team", "own-class"), ("eu", "team", "borrower")]
OTHERS = [
    ("eu", "hush-ns", "shop"),
    ("eu", "hush-ns", "hush-gone"),
    ("eu", "hush-ns", "hush-class"),
    ("eu", "platform", "shared"),
    ("hush-source", "team", "shop"),
    ("hush-source", "team", "own-class"),
]
# The team's clusters meet the goal, and the others' do not.
PLANS = (
    plan(Ring(name="first", selector="!absent"), name="passes", version=OLD, namespaces=("team", "platform")),
    plan(
        Ring(name="one", sources=("eu",), namespaces=("team",)),
        Ring(name="two", sources=("hush-source", "eu")),
        name="waits",
        version=OLD,
    ),
)
QUERIES = ["", PAST, "finding=EndOfLife", "rollout=Rolling"]
GUESSES = [
    "source=hush-source",
    f"source=hush-retired&{PAST}",
    "namespace=hush-ns",
    "q=hush",
    "selector=hush-label",
    "class=hush-ns/hush-class",
    "class=platform/shared",
    "version=v1.27",
    "kubelet=v1.27",
]


def cluster_class(namespace, name, *, broken=None, template="template"):
    ref = {"apiVersion": f"infrastructure.{CAPI}/v1beta1", "kind": "DockerClusterTemplate", "name": template}
    condition = {"type": "VariablesReady", "status": "False" if broken else "True", "message": broken}
    body = {"spec": {"infrastructure": {"templateRef": ref}}, "status": {"conditions": [condition]}}
    return new_object(f"{CAPI}/v1beta2", "ClusterClass", namespace, name, **body)


def of_class(class_namespace, class_name, name, namespace, *, target=OLD, labels=None, **versions):
    objects = cluster(name, namespace, target=target, **versions)
    reference = {"name": class_name, "namespace": class_namespace}
    objects[0]["spec"]["topology"] = {"classRef": reference, "version": target}
    objects[0]["metadata"]["labels"] |= labels or {}
    return objects


def own_objects(poll):
    return [
        cluster_class("team", "own-class"),
        *of_class("team", "own-class", "shop", "team", target=NEW if poll else OLD),
        # The team's cluster names this class, so its name is no secret. Its content is.
        cluster_class("platform", "shared", template="hush-template"),
        *of_class("platform", "shared", "borrower", "team"),
    ]


def hidden_objects(poll, namespace):
    old, new = "v1.27.7", "v1.28.8"
    malformed = new_object(f"{CAPI}/v1beta2", "Machine", namespace, "hush-bad", cluster="shop", spec="hush")
    return [
        cluster_class(namespace, "hush-class", broken="hush variable"),
        *of_class(namespace, "hush-class", "shop", namespace, target=new if poll else old, running=old),
        *of_class("team", "own-class", "hush-user", namespace, labels={"hush-label": "hush-value"}),
        *of_class("platform", "shared", "hush-done", namespace, target=NEW, running=NEW if poll > 1 else OLD),
        *(cluster("hush-gone", namespace) if poll < 2 else ()),
        new_object(f"clusterctl.{CAPI}/v1alpha3", "Provider", namespace, "hush-provider", version="v1.27.7"),
        malformed,
    ]


def store(name, objects, at, **changes):
    sources.ingest(SourceSpec(name=name, ingested=True), replace(reading_of(objects), **changes), at)


def build(*, others):
    Source.objects.all().delete()
    for poll, at in enumerate(POLLS):
        if others:
            store("eu", own_objects(poll) + hidden_objects(poll, "hush-ns"), at, notes=["hush note"])
            for name in ("hush-source", "hush-retired"):
                store(name, [cluster_class("team", "own-class"), *hidden_objects(poll, "team")], at)
        else:
            store("eu", own_objects(poll), at)
    for namespace, name in ClusterSnapshot.objects.values_list("namespace", "name").distinct():
        give_rollout(name, namespace=namespace, since=POLLS[0])
    if others:
        sources.retire("hush-retired", NOW)
        fail("hush-source")
    renumber_own_events()


def renumber_own_events():
    """Ids rise across the whole fleet, so their gaps do show that others have events, as the docs say."""
    own = Event.objects.filter(source__name="eu", namespace="team").order_by("pk")
    assert own.exists()
    for number, pk in enumerate(own.values_list("pk", flat=True), 10**6):
        Event.objects.filter(pk=pk).update(id=number)
    RingRecord.objects.all().delete()
    store_plans(*PLANS)
    record_passes(NOW)


def fail(name):
    record_failure(leases.claim(Source.objects.get(name=name).pk, NOW), "hush.example refused.", NOW)


def patterns(resolver=None, prefix=""):
    """The name of each URL pattern, and how many names its path takes."""
    for entry in (resolver or get_resolver()).url_patterns:
        if isinstance(entry, URLResolver):
            yield from patterns(entry, f"{prefix}{entry.namespace}:" if entry.namespace else prefix)
        elif entry.name:
            yield prefix + entry.name, len(entry.pattern.converters)
        else:
            assert entry.callback.__name__ == "no_such_route", f"give {entry} a name, so that it is walked"


def urls(addresses, queries):
    found = ["/no-such-page", "/api/v1/no-such-route"]
    for name, names in patterns():
        if names == 1:
            found += [f"{reverse(name, args=[each.name])}?{at}" for each in PLANS for at in ("", PAST)]
        elif names:
            found += [f"{reverse(name, args=address)}?{at}" for address in addresses for at in ("", PAST)]
        else:
            goal = "version=v1.34&" if name.endswith(("wave", "gate")) else ""
            found += [f"{reverse(name)}?{'' if 'version' in query else goal}{query}" for query in queries]
    return found


def shape(url):
    parts = urlsplit(url)
    return parts.path, frozenset(dict(parse_qsl(parts.query)))


def walk(client, headers, start, *, fragments=True):
    """The replies to these URLs and to each new shape of link in them, whole and as fragments."""
    replies, waiting, seen = {}, list(start), set(map(shape, start))
    for url in waiting:
        for extra in ({}, {"HX-Request": "true"}) if fragments and not url.startswith("/api/") else ({},):
            response = client.get(url, headers=headers | extra)
            text = response.getvalue().decode()
            replies[url, bool(extra)] = f"{response.status_code}\n{dict(response.headers)}\n{text}"
            for link in map(html.unescape, re.findall(r'(?:href|hx-get)="((?:/(?!static/)|\?)[^"#]*)', text)):
                link = urlsplit(url).path + link if link.startswith("?") else link
                if url in start and shape(link) not in seen:
                    seen.add(shape(link))
                    waiting.append(link)
    return replies


@pytest.fixture(autouse=True)
def fleet(db, settings):
    settings.ACCESS, settings.PROXY_SECRET = "proxy", "s" * 32
    settings.GROUPS = parse_groups("GROUPS", "team: [{sources: [eu], namespaces: [team]}]")
    with time_machine.travel(NOW, tick=False):
        build(others=True)
        yield


@pytest.mark.parametrize("access", ["proxy", "token"])
def test_a_stranger_gets_nothing_but_the_probes(client, settings, access):
    settings.ACCESS = access
    claims = {"X-Forwarded-User": "ada", "X-Forwarded-Groups": "team"}

    replies = walk(client, claims, urls(OWN + OTHERS, QUERIES))

    admitted = {urlsplit(url).path for (url, _), reply in replies.items() if not reply.startswith("401")}
    assert admitted == set(PROBES)
    assert not [url for url, reply in replies.items() if re.search("hush|shop", reply)]


@pytest.mark.parametrize("fragments", some([False, True]), ids=["whole pages", "fragments too"])
def test_a_team_gets_the_same_replies_as_if_nothing_else_existed(client, bearer, fragments):
    headers, start = bearer(TEAM), urls(OWN + OTHERS, QUERIES + GUESSES)
    among_others = walk(client, headers, start, fragments=fragments)

    build(others=False)
    alone = walk(client, headers, start, fragments=fragments)

    assert among_others.keys() == alone.keys()
    for request, reply in among_others.items():
        assert reply == alone[request], request
    answered = {resolve(urlsplit(url).path).view_name for (url, _), r in alone.items() if r.startswith("200")}
    assert answered == {name for name, _ in patterns()}


@pytest.mark.parametrize("failed", [False, True], ids=["partly read", "failed"])
def test_no_word_from_elsewhere_reaches_a_team_not_even_in_a_sources_error(client, settings, failed):
    gap = Gap(group=CAPI, kind="Machine", namespace="hush-ns", message="Machines in hush-ns were refused.")
    store("eu", own_objects(3) + hidden_objects(3, "hush-ns"), NOW, gaps=[gap], notes=["hush note"])
    if failed:
        fail("eu")
    person = {SECRET_HEADER: settings.PROXY_SECRET, "X-Forwarded-User": "ada", "X-Forwarded-Groups": "team"}

    replies = walk(client, person, urls(OWN, QUERIES))

    assert "shop" in replies["/metrics?", False]
    assert [url for url, reply in replies.items() if HIDDEN.search(reply)] == []


def test_whoever_sees_everything_finds_what_the_walk_looks_for_and_changes_nothing(client, bearer):
    headers = bearer(EVERYTHING)

    with CaptureQueriesContext(connection) as queries:
        replies = walk(client, headers, urls(OTHERS[:3:2], [""]), fragments=False)

    telling = {resolve(urlsplit(url).path).view_name for (url, _), r in replies.items() if HIDDEN.search(r)}
    silent = {name for name, _ in patterns()} - telling
    assert silent <= {"healthz", "readyz", "api:openapi", "api-docs", "glossary", "api:clusterclass-history"}
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert not client.cookies


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE"])
def test_no_url_takes_a_method_that_could_write(client, bearer, method):
    headers = bearer(EVERYTHING)

    assert {client.generic(method, url, headers=headers).status_code for url in urls(OWN[:1], [""])} == {405}
