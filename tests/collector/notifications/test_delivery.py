"""From beat's tick to a receiver on loopback, through Apprise's real plugins."""

import io
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from mailbox import Maildir
from threading import Barrier
from threading import Event as Signal
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Mailbox
from django.db import transaction
from django.utils import timezone

from collector.celery import QUEUE, app, use_broker
from collector.config import Configuration, FleetSettings
from collector.config.types import Route
from collector.events import EventType
from collector.models import Event, RouteCursor, Source, StoredSettings
from collector.notifications.delivery import deliver
from collector.notifications.message import plain
from collector.notifications.receiver import Receiver, SendError
from collector.schedule import Schedule
from collector.sources.spec import SourceSpec
from collector.store import fleet_settings, routes
from collector.store.events import append
from collector.store.sources import register
from dashboard.access import tokens
from dashboard.access.scope import EVERYTHING, Grant, Scope
from tests.support.builders import NEW, OLD, fleet_class, fleet_cluster
from tests.support.dumps import store
from tests.support.processes import free_port
from tests.support.receiver import SECRET

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def clock(db, settings):
    settings.PUBLIC_URL = urlsplit("http://localhost/fleet")
    use_broker(None)
    queued()
    with time_machine.travel(timezone.now(), tick=False) as traveller:
        yield traveller


@pytest.fixture
def route(webhook, tmp_path):
    def make(name="all", scheme="json", **fields):
        (tmp_path / name).write_text(f"\ufeff{webhook.url(name, scheme)}\r\n")
        return Route(name=name, url_file=str(tmp_path / name), **fields)

    return make


@pytest.fixture
def log(caplog):
    """What reaches the root logger. caplog also listens to loggers cut off from it."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def beat(*listed):
    return Schedule(Configuration([], FleetSettings(notifications=listed)))


def happen(name="shop", source="eu", **fields):
    if source and not Source.objects.filter(name=source).exists():
        register(SourceSpec(name=source, ingested=True))
    usual = {"type": "UpgradeStalled", "kind": "Cluster", "namespace": "a", "message": "v1.36 to v1.37."}
    usual |= {"at": timezone.now()}
    row = Event(source=Source.objects.filter(name=source).first(), name=name, **usual | fields)
    with transaction.atomic():
        append([row])


def queued():
    with app.connection_for_read() as broker:
        queue = app.amqp.queues[QUEUE](broker.default_channel)
        messages = list(iter(lambda: queue.get(no_ack=True, accept=["json"]), None))
    return [each.decode()[0] for each in messages if each.headers["task"] == "capiscope.notify"]


def work(schedule):
    schedule.tick(timezone.now())
    for arguments in queued():
        deliver(*arguments)


def named(webhook, route="all"):
    return [re.findall(r"^[A-Z]\w+[dk]: (?:\w+/)?(\S+)", body, re.M) for body in webhook.messages(route)]


def test_a_new_route_starts_when_it_is_configured_and_a_message_says_it_all(route, webhook):
    happen("old")
    beat(route())
    happen(source="admin@eu/1", cause="DrainBlocked: Machine m-1")

    work(beat(route()))

    (body,) = webhook.messages("all")
    assert body.splitlines() == [
        f"UpgradeStalled: a/shop on {plain('admin@eu/1')}",
        f"{timezone.now():%Y-%m-%d %H:%M} UTC: v1.36 to v1.37.",
        "Cause: DrainBlocked: Machine m-1",
        "http://localhost/fleet/clusters/admin~40eu~2F1/a/shop",
    ]


def test_a_mail_arrives_as_plain_text(tmp_path):
    port, maildir = free_port(), tmp_path / "maildir"
    (tmp_path / "url").write_text(
        f"mailto://127.0.0.1:{port}?smtp=127.0.0.1&from=capiscope@example.com&to=team@example.com"
    )
    schedule = beat(Route(name="mail", url_file=str(tmp_path / "url")))
    happen(cause="DrainBlocked: <b>m-1</b>\r\nBcc: other@example.com")
    server = Controller(Mailbox(maildir), hostname="127.0.0.1", port=port)
    server.start()
    try:
        work(schedule)
    finally:
        server.stop()

    (mail,) = Maildir(maildir)
    assert mail["X-RcptTo"] == "team@example.com"
    (body,) = (part for part in mail.walk() if part.get_content_type() == "text/plain")
    text = body.get_payload(decode=True).decode()
    assert "UpgradeStalled: a/shop on eu" in text
    assert "http://localhost/fleet/clusters/eu/a/shop" in text
    assert "<b>" not in text


def test_each_route_hears_only_of_its_own(route, webhook):
    schedule = beat(
        route(),
        route("source", sources=("eu",)),
        route("namespace", namespaces=("a",), events=(EventType.UPGRADE_STALLED, EventType.CLASS_CHANGED)),
        route("team", selector="team=x"),
        route("others", selector="team!=x"),
    )
    happen("x", labels="\nteam=x\n")
    happen("y", source="us", namespace="b", labels="\nteam=xy\n")
    happen("accepted", labels="\nteam=x\n", acknowledged=True)
    happen("routine", type="UpgradeStarted")
    happen("class", kind="ClusterClass", type="ClassChanged")
    happen("", namespace="", kind="Source", type="SourceFailed")
    happen("plan", source=None, namespace="", kind="Plan", type="RingPassed")

    work(schedule)

    assert {name: named(webhook, name) for name in ("all", "source", "namespace", "team", "others")} == {
        "all": [["x", "y", "eu", "plan"]],
        "source": [["x", "eu"]],
        "namespace": [["x", "class"]],
        "team": [["x"]],
        "others": [["y"]],
    }


@pytest.mark.parametrize("status", [500, 302])
def test_failures_back_off_lose_nothing_and_never_show_the_url(route, webhook, clock, log, client, status):
    schedule = beat(route())
    webhook.status = status
    happen("first")
    tried_at = []
    for second in range(0, 122, 2):
        before = len(webhook.requests)
        work(schedule)
        tried_at += [second] * (len(webhook.requests) - before)
        clock.shift(2)
    happen("second")

    assert tried_at == [0, 2, 6, 14, 30, 60, 90, 120]
    (state,) = client.get("/api/v1/sources").json()["notifications"]
    assert (state["backlog"], state["error"]) == (2, f"The receiver answered HTTP {status}.")
    page, metrics = (client.get(path).content.decode() for path in ("/sources", "/metrics"))
    assert state["error"] in page
    assert 'capiscope_notification_backlog_age_seconds{route="all"} 122' in metrics
    assert 'capiscope_notification_failing{route="all"} 1' in metrics
    stored = [*RouteCursor.objects.values(), *StoredSettings.objects.values()]
    assert SECRET not in f"{log.getvalue()}{page}{metrics}{stored}"
    assert log.getvalue().count("Notifications to all wait") == 1

    webhook.status = 200
    clock.shift(30)
    work(beat(route()))
    assert named(webhook) == [["first", "second"]]
    (state,) = client.get("/api/v1/sources").json()["notifications"]
    assert (state["backlog"], state["error"], bool(state["lastSuccessAt"])) == (0, None, True)


def test_a_task_that_runs_twice_sends_once_and_a_dead_workers_lease_is_taken_over(route, webhook, clock):
    schedule = beat(route())
    happen("first")
    schedule.tick(timezone.now())
    (task,) = queued()
    late = routes.claim(*task, timezone.now())
    deliver(*task)
    clock.shift(routes.LEASE_TIME - timedelta(seconds=1))
    work(schedule)
    assert named(webhook) == []

    clock.shift(1)
    work(schedule)
    routes.record_success(late, late.after, timezone.now())
    happen("second")
    clock.shift(routes.PAUSE)
    work(schedule)

    assert named(webhook) == [["first"], ["second"]]


@pytest.mark.parametrize(("minutes", "told"), [(1, [["shop"]]), (11, [])])
def test_a_route_resumes_after_a_brief_removal_and_starts_afresh_after_a_long_one(
    route, webhook, clock, minutes, told
):
    beat(route())
    fleet_settings.store(FleetSettings())
    happen()
    clock.shift(timedelta(minutes=minutes))

    work(beat(route()))

    assert named(webhook) == told


def test_many_events_become_one_bounded_message(route, webhook, clock):
    schedule = beat(route(namespaces=("a",)))
    for number in range(40):
        happen(f"c{number}", cause="long " * 1000)
    for _ in range(2):
        work(schedule)
        clock.shift(60)

    (body,), (shown,) = webhook.messages("all"), named(webhook)
    assert len(body) <= 4000
    assert shown == [f"c{number}" for number in range(len(shown))]
    assert re.search(
        rf"and {40 - len(shown)} more: http://localhost/fleet/changes\?since=\S+&namespace=a$", body
    )


@pytest.mark.parametrize("scheme", ["json", "form", "mmost"])
def test_text_from_a_cluster_is_no_mention_or_markup(route, webhook, scheme):
    schedule = beat(route(scheme=scheme))
    text = "@here <!channel> <@U1> <b>x</b> [a](http://localhost/x) *b* _i_ `c` ~s~ ||p||"
    text += " &#64;all\n# h max_surge"
    happen(message=text, cause=text)

    work(schedule)

    ((_, body, _),) = webhook.requests
    sent = parse_qs(body)["message"][0] if scheme == "form" else json.loads(body)
    sent = sent if scheme == "form" else sent.get("message") or sent["text"]
    assert sent.count("max_surge") == 2
    assert not re.search(r"[@<>\[\]*`~|&]|_i|i_|^#|://localhost/x", sent, re.M)


def test_slow_receivers_hold_up_no_other_route(route, webhook):
    receivers = [Receiver(route(f"r{number}")) for number in range(40)]
    # None is answered until all have arrived.
    webhook.before_answer = Barrier(len(receivers), timeout=20).wait

    with ThreadPoolExecutor(len(receivers)) as pool:
        list(pool.map(lambda each: each.send("title", "body", timedelta(seconds=30)), receivers))

    assert len(webhook.requests) == len(receivers)


def test_a_receiver_that_never_answers_is_given_up(route, webhook):
    over = Signal()
    webhook.before_answer = over.wait
    with pytest.raises(SendError, match="did not answer within 1 seconds"):
        Receiver(route()).send("title", "body", timedelta(seconds=1))
    over.set()


def links(body):
    return re.findall(r"http://localhost/fleet(\S+)", body)


def test_the_link_to_the_feed_lists_all_that_the_message_stands_for(route, webhook, client):
    own = {"source": "admin@eu/1", "labels": "\nteam=x\n"}
    schedule = beat(route(sources=("admin@eu/1",), namespaces=("a", "b"), selector="team in (x,y),!sandbox"))
    for number in range(12):
        # The later a dump is ingested here, the older it is.
        happen(f"own-{number}", at=timezone.now() - timedelta(hours=number), **own)
    for other in ({"source": "us"}, {"namespace": "c"}, {"labels": "\nteam=z\n"}):
        happen("other", **own | other)

    work(schedule)

    link = links(*webhook.messages("all"))[-1]
    listed = client.get(link.replace("/changes", "/api/v1/events")).json()["items"]
    assert [each["name"] for each in listed] == [f"own-{number}" for number in range(12)]
    page = client.get(link)
    assert (page.status_code, "own-11" in page.text, "/other" in page.text) == (200, True, False)


def test_every_link_of_a_cluster_or_class_that_went_opens(route, webhook, client):
    schedule, now = beat(route(events=tuple(EventType))), timezone.now()
    upgrading = fleet_cluster("shop", NEW, workers=[OLD])
    store(upgrading, fleet_class(), fleet_cluster("bank"), at=now - timedelta(minutes=1))
    store(fleet_cluster("bank"), at=now)

    work(schedule)

    told = client.get("/api/v1/events").json()["items"]
    assert {each["type"] for each in told} == {"ClassChanged", "UpgradeFinished", "ClusterGone"}
    urls = [*links(*webhook.messages("all")), *(each["url"] for each in told)]
    assert [client.get(url).status_code for url in urls] == [200] * 6


def test_a_limited_reader_sees_no_route(route, client, settings):
    beat(route("payments"))
    happen()
    settings.ACCESS, now = "token", timezone.now()
    for scope, sees in ((EVERYTHING, True), (Scope(frozenset({Grant("eu", None)})), False)):
        token = tokens.issue(f"sees-{sees}".lower(), scope, now, now + timedelta(days=1))
        for path in ("/sources", "/api/v1/sources", "/metrics"):
            reply = client.get(path, headers={"Authorization": f"Bearer {token}"})
            assert (reply.status_code, "payments" in reply.text) == (200, sees)
