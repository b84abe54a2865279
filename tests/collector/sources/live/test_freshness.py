"""A poll that succeeds has read the cluster as it is now, and says so if that is another cluster."""

import threading
import zlib
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import time_machine

from collector.models import Upgrade
from collector.sources.live import client, follower, read, readers
from tests.support.live import CAPI, NEW, OLD, PolledSource, cluster, rules, spec_of
from tests.support.processes import free_port, wait_until
from tests.support.servers import CRDS, ApiServer

pytestmark = pytest.mark.usefixtures("transactional_db")

SWITCHED = "reads another management cluster"


def kubelets(source, name="shop"):
    return [machine.kubelet_version for machine in source.clusters[name].machines]


def with_other_uids(objects):
    for obj in objects:
        for entry in (obj["metadata"], *obj["metadata"].get("ownerReferences", [])):
            entry["uid"] += "-other"
    return objects


@pytest.mark.parametrize("few", [250, 0], ids=["small namespace", "large namespace"])
def test_a_silent_watch_of_a_namespace_hides_no_change(server, relay, kubeconfig, monkeypatch, few):
    monkeypatch.setattr(follower, "FEW_OBJECTS", few)
    source = PolledSource(relay.kubeconfig(kubeconfig), namespaces=("team-a",))
    source.poll()
    relay.fault = lambda to: (
        "allowWatchBookmarks" in to.query and to.forward(lambda pieces: [b"" for _ in pieces])
    )
    server.put(cluster(running=NEW)[-2:-1])
    server.delete(cluster()[-1:])
    server.put(cluster("blog", "team-b"))
    assert (source.poll().state, sorted(kubelets(source))) == ("Ok", [OLD, NEW])


def test_a_large_namespace_is_not_listed_when_the_last_write_was_elsewhere(server, kubeconfig, monkeypatch):
    monkeypatch.setattr(follower, "FEW_OBJECTS", 0)
    spec = spec_of(server.kubeconfig(kubeconfig), namespaces=("team-a",))
    cursors = read(spec).cursors
    server.put(cluster(running=NEW)[-1:])
    server.put(cluster("blog", "team-b"))
    reading = read(spec, cursors)
    assert ([record.name for record in reading.records], reading.notes) == (["shop-md-a-1"], [])


def test_a_further_namespace_costs_one_request_a_kind_and_no_connection(server, kubeconfig, monkeypatch):
    namespaces = tuple(f"team-{number}" for number in range(60))
    server.put(obj for namespace in namespaces for obj in cluster(namespace=namespace))
    spec = spec_of(server.kubeconfig(kubeconfig), namespaces=namespaces)
    cursors = read(spec).cursors
    server.put(cluster(namespace="team-7", running=NEW)[-1:])
    connections, connect = [], client._api_client
    monkeypatch.setattr(client, "_api_client", lambda *args: connections.append(1) or connect(*args))
    server.clear_audit()
    reading = read(spec, cursors)
    assert {(record.kind, record.namespace) for record in reading.records} == {("Machine", "team-7")}
    requests = [event for event in server.audit() if "/namespaces/" in event["requestURI"]]
    assert {event["verb"] for event in requests} == {"list"}
    assert len(requests) < 5 * (len(namespaces) + 5)
    assert len(connections) <= readers.PER_POLL + 1


@pytest.mark.parametrize("namespaces", [(), ("team-a",)], ids=["all namespaces", "one namespace"])
def test_a_restore_is_noticed_past_the_cursor_with_the_witness_unchanged(server, kubeconfig, namespaces):
    def pass_revisions(count):
        for _ in range(count):
            server.etcd.write({"/unrelated": "write"})

    server.put(cluster()[-1:])
    server.stop()
    server.etcd.back_up()
    pass_revisions(200)
    server.start()
    source = PolledSource(server.kubeconfig(kubeconfig), namespaces=namespaces)
    source.poll()
    server.stop()
    server.etcd.restore()
    server.start()
    # This write takes a revision below the cursor, and leaves the witness alone.
    server.put(cluster(running=NEW)[-2:-1])
    pass_revisions(400)
    server.put(cluster("blog"))
    assert (source.poll().state, kubelets(source).count(NEW), source.row.warnings) == ("Ok", 1, [])
    assert read(source.row.spec, bytes(source.row.cursors)).records == []


def test_another_cluster_behind_the_same_url_is_named_and_inherits_nothing(server, relay, kubeconfig, caplog):
    server.put(cluster(target=NEW))
    source = PolledSource(relay.kubeconfig(kubeconfig))
    source.poll()
    first = Upgrade.objects.get()
    with ApiServer() as other:
        other.put(with_other_uids(cluster(target=NEW)))
        relay.lead_to(other)
        relay.kubeconfig(kubeconfig, ca_file=server.ca_file)
        assert source.poll().state == "Ok"
        [warning] = source.row.warnings
        assert SWITCHED in warning
        assert source.clusters["shop"].uid.endswith("-other")
        assert Upgrade.objects.exclude(pk=first.pk).get().uid.endswith("-other")
        assert Upgrade.objects.get(pk=first.pk).finished_at is not None

        source.poll()
        assert (source.row.warnings, caplog.text.count(warning)) == ([warning], 1)
        with time_machine.travel(datetime.now(UTC) + timedelta(days=31)):
            assert read(source.row.spec, bytes(source.row.cursors)).notes == []


def test_another_cluster_is_noticed_without_the_right_to_list_crds(server, kubeconfig):
    server.grant(rules(definitions=False))
    spec = spec_of(server.kubeconfig(kubeconfig, "limited"))
    cursors = read(spec).cursors
    with ApiServer() as other:
        other.put(with_other_uids(cluster()))
        other.grant(rules(definitions=False))
        other.kubeconfig(kubeconfig, "limited")
        [note] = read(spec, cursors).notes
    assert SWITCHED in note


def test_changes_in_one_cluster_s_life_raise_no_alarm(server, relay, kubeconfig):
    source = PolledSource(server.kubeconfig(kubeconfig))

    def trust_a_second_ca():
        bundle = kubeconfig.with_name("bundle")
        bundle.write_text(server.ca_file.read_text() + server.reader_certificate.certificate)
        relay.kubeconfig(kubeconfig, ca_file=bundle)

    def recreate_every_cluster():
        server.put(with_other_uids(cluster()))

    def reinstall():
        server.reset()
        server.put(with_other_uids(cluster()))

    source.poll()
    for change in (
        lambda: relay.kubeconfig(kubeconfig),
        trust_a_second_ca,
        recreate_every_cluster,
        reinstall,
    ):
        change()
        assert (source.poll().state, source.row.warnings) == ("Ok", []), change.__name__


@pytest.mark.parametrize("namespaces", [(), ("team-a",)])
def test_cursors_with_only_the_first_release_s_fields_load(server, kubeconfig, namespaces):
    spec = spec_of(server.kubeconfig(kubeconfig), namespaces=namespaces)
    stored = msgspec.msgpack.decode(zlib.decompress(read(spec).cursors))
    released = {key: stored[key] for key in ("record_format", "server", "needs")}
    released["positions"] = [
        {key: entry.get(key) for key in ("target", "revision", "listed_at", "witness")}
        for entry in stored["positions"]
    ]
    server.put(cluster(running=NEW)[-1:])
    reading = read(spec, zlib.compress(msgspec.msgpack.encode(released)))
    assert "shop-md-a-1" in [record.name for record in reading.records]
    assert (reading.notes, read(spec, reading.cursors).records) == ([], [])


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of every wait of a poll, which is skipped."""
    seconds, sleep = [], client.time.sleep

    def note(pause):
        if threading.current_thread().name.startswith("capiscope-read") and pause >= 1:
            return seconds.append(pause)
        return sleep(pause)

    monkeypatch.setattr(client.time, "sleep", note)
    return seconds


def test_a_dead_conversion_webhook_is_reported_with_its_cause(server, kubeconfig, pauses):
    source = PolledSource(server.kubeconfig(kubeconfig))
    # Machines are stored at one version and served at another, so each has to be converted.
    server.put(cluster(api="v1beta1")[-3:])
    server.put(cluster()[-1:])
    webhook = {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/convert"},
    }
    server.call(
        "PATCH",
        f"{CRDS}/machines.{CAPI}",
        {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}},
        headers={"Content-Type": "application/merge-patch+json"},
    )
    cached = f"/apis/{CAPI}/v1beta2/machines?resourceVersion=0"
    wait_until(lambda: server.request("GET", cached).status == 429, "the cache to fail")
    polled = source.poll()
    assert polled.state == "Partial"
    assert polled.problem.startswith("Cannot read machines.cluster.x-k8s.io")
    assert "conversion webhook" in polled.problem
    assert "connection refused" in polled.problem
    assert sum(pauses) <= 3
    assert source.poll().problem == polled.problem


def test_a_cache_that_is_only_starting_gives_way_to_pages(server, relay, kubeconfig, pauses):
    relay.fault = lambda to: (
        to.resource == "machines"
        and "limit" not in to.query
        and to.status(429, "storage is (re)initializing", {"Retry-After": "30"})
    )
    source = PolledSource(relay.kubeconfig(kubeconfig))
    assert (source.poll().state, kubelets(source), pauses) == ("Ok", 3 * [OLD], [1, 1, 1])
