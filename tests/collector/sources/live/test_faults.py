"""Each fault ends with nothing lost, nothing stored twice, and recovery without help."""

import json
from collections import Counter
from datetime import timedelta
from itertools import count

import pytest

from collector.sources.live import client, follower
from tests.support.live import NEW, PolledSource, cluster

pytestmark = pytest.mark.usefixtures("transactional_db")

PORTS = count(40000)


def echo(to):
    return to.headers["Authorization"]


def webhook_down(to):
    cause = f"read tcp 10.0.0.1:{next(PORTS)}->10.96.0.7:443: read: connection reset by peer"
    return to.status(500, f"conversion webhook for cluster.x-k8s.io/v1beta1, Kind=Machine failed: {cause}")


FAULTS = {
    "hangs": (lambda to: to.hang(), "did not finish answering in time"),
    "trickles": (lambda to: to.trickle(), "did not finish answering in time"),
    "hangs up": (lambda to: setattr(to, "close_connection", True) or True, "cut short"),
    "cuts a reply short": (lambda to: to.cut_short(), "cut short"),
    "ends a reply early": (lambda to: to.cut_short(cleanly=True), "cut short"),
    "401": (lambda to: to.status(401, echo(to)), "rejected the credentials (401)"),
    "403": (lambda to: to.status(403, echo(to)), "403"),
    "429": (lambda to: to.stream(429, [b"Too many requests"], {"Retry-After": "0"}), "too busy (429)"),
    "429 for an hour": (lambda to: to.status(429, "", {"Retry-After": "3600"}), "too busy (429)"),
    "500 from a webhook": (webhook_down, "Check the pods of the provider"),
    "500 that echoes": (lambda to: to.status(500, f"bad \x1b[2J{echo(to)}"), "answered 500"),
    "HTML": (lambda to: to.stream(200, [f"<html>{echo(to)}".encode()]), "not from a Kubernetes API"),
    "HTML 502": (lambda to: to.stream(502, [f"<html>{echo(to)}".encode()]), "(502) is not from a Kubernetes"),
    "HTML 403": (lambda to: to.stream(403, [b"<html>"]), "(403) is not from a Kubernetes"),
    "other JSON": (lambda to: to.stream(200, [b'{"ok": true}']), "not from a Kubernetes API"),
    "redirect": (lambda to: to.stream(302, [], {"Location": "/sign-in"}), "redirected (302)"),
}
SLOW = ("hangs", "trickles")


@pytest.fixture(scope="module")
def defined_server(session_api_server):
    session_api_server.reset()
    return session_api_server


@pytest.fixture
def server(defined_server):
    defined_server.hold(cluster())
    return defined_server


@pytest.fixture
def source(relay, kubeconfig):
    source = PolledSource(relay.kubeconfig(kubeconfig))
    assert source.poll().state == "Ok"
    return source


def only_on(resource, fault):
    return lambda to: to.resource == resource and fault(to)


def failing_polls(source, relay, fault, name):
    """The outcome of a fault, which a second poll repeats without storing anything."""
    relay.fault = fault
    timeout = source.row.spec.timeout
    source.set(timeout=timedelta(seconds=3) if name in SLOW else timeout)
    polled, size = source.poll(), source.history_size
    if name not in SLOW:
        assert (source.poll().problem, source.history_size) == (polled.problem, size)
    source.set(timeout=timeout)
    relay.fault = None
    assert FAULTS[name][1] in polled.problem
    assert polled.problem.isprintable()
    return polled


def assert_no_credential(server, source, caplog):
    assert server.tokens["reader"] not in repr(vars(source.row)) + repr(source.clusters) + caplog.text


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_of_the_whole_server_keeps_the_last_reports(server, relay, source, caplog, name):
    reports, fresh_at = source.clusters, source.row.last_success_at
    server.put(cluster(target=NEW)[:3])
    assert failing_polls(source, relay, FAULTS[name][0], name).state == "Failed"
    assert (source.clusters, source.row.last_success_at) == (reports, fresh_at)
    assert_no_credential(server, source, caplog)
    assert "/sign-in" not in relay.requests

    assert source.poll().state == "Ok"
    assert (source.clusters["shop"].upgrade.state, source.history_size) == ("Pending", (2, 1))


@pytest.mark.parametrize("name", [name for name in FAULTS if name != "401"])
def test_a_fault_of_one_kind_makes_it_unknown_and_loses_no_change(server, relay, source, caplog, name):
    records = source.records
    server.delete(cluster()[-1:])
    assert failing_polls(source, relay, only_on("machines", FAULTS[name][0]), name).state == "Partial"
    assert (source.records, source.clusters["shop"].upgrade.state) == (records, "Unknown")
    assert_no_credential(server, source, caplog)

    assert source.poll().state == "Ok"
    assert (len(source.clusters["shop"].machines), source.history_size) == (2, (3, 0))


def test_a_first_list_that_is_cut_short_stores_none_of_its_items(server, relay, kubeconfig):
    relay.fault = only_on(
        "machines", lambda to: "fieldSelector" not in to.query and to.cut_short(cleanly=True)
    )
    source = PolledSource(relay.kubeconfig(kubeconfig))
    assert source.poll().state == "Partial"
    assert not [key for key in source.records if "/Machine/" in key]


def test_a_passing_429_is_waited_out_for_as_long_as_it_asks(relay, source, monkeypatch):
    pauses, seen = [], Counter()
    monkeypatch.setattr(client.time, "sleep", pauses.append)

    def busy_once(to):
        seen[to.path] += 1
        return to.resource == "apis" and seen[to.path] == 1 and to.status(429, "", {"Retry-After": "7"})

    relay.fault = busy_once
    assert source.poll().state == "Ok"
    assert (pauses.count(7), seen["/apis"]) == (1, 2)


@pytest.mark.parametrize(
    "fault",
    [
        lambda to: to.stream(200, []),
        lambda to: to.forward(lambda pieces: [next(pieces).split(b"\n")[0] + b"\n"]),
        lambda to: to.cut_short(),
        lambda to: to.stream(200, [b"<html>\n"]),
        lambda to: to.hang(),
    ],
    ids=["ends at once", "ends after one event", "is cut short", "is HTML", "is held back"],
)
def test_a_watch_that_does_not_catch_up_never_passes_for_one_that_did(
    server, relay, source, monkeypatch, fault
):
    monkeypatch.setattr(follower, "WATCH_DEADLINE_SECONDS", 1)
    for machine in cluster(running=NEW)[4:]:
        server.put([machine])
    relay.fault = only_on("machines", lambda to: "watch" in to.query and fault(to))
    assert source.poll().state == "Ok"
    assert {machine.kubelet_version for machine in source.clusters["shop"].machines} == {NEW}
    assert "Listed in full: machines." in source.row.warnings[0]


def test_a_kind_that_drops_out_of_discovery_while_the_server_starts_is_not_deleted(relay, source):
    def without_cluster_api(pieces):
        groups = json.loads(b"".join(pieces))
        groups["items"] = [group for group in groups["items"] if "x-k8s" not in group["metadata"]["name"]]
        return [json.dumps(groups).encode()]

    relay.fault = only_on("apis", lambda to: to.forward(without_cluster_api))
    assert (source.poll().state, list(source.clusters), source.history_size) == ("Ok", ["shop"], (1, 0))


def test_pages_whose_snapshot_expires_are_dropped_and_the_list_starts_again(relay, kubeconfig, monkeypatch):
    monkeypatch.setattr(follower, "PAGE_SIZE", 1)
    continued = count()

    def no_cache_and_one_expiry(to):
        if "resourceVersionMatch" in to.query:
            return to.status(504, "Too large resource version")
        return "continue" in to.query and next(continued) == 0 and to.status(410, "Expired")

    relay.fault = only_on("machines", no_cache_and_one_expiry)
    source = PolledSource(relay.kubeconfig(kubeconfig))
    assert (source.poll().state, len(source.clusters["shop"].machines)) == ("Ok", 3)
    assert next(continued) == 3
