"""After the first read a poll fetches only changes, and ends up where a full read would."""

import threading
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
import time_machine

from collector.sources.live import follower, read
from collector.sources.live.credentials import endpoint
from collector.sources.live.cursors import Cursors
from tests.support.live import CAPI, NEW, OLD, PolledSource, cluster, new_object, spec_of
from tests.support.processes import wait_until
from tests.support.servers import ApiServer

pytestmark = pytest.mark.usefixtures("transactional_db")


def full_lists(server):
    """A list of one name is a look-up."""
    lists = [event for event in server.audit() if event["verb"] == "list"]
    return {event["objectRef"]["resource"] for event in lists if "fieldSelector" not in event["requestURI"]}


def listed(reading):
    return {batch.kind for batch in reading.batches if not batch.changes_only}


@pytest.fixture
def spec(server, kubeconfig):
    return spec_of(server.kubeconfig(kubeconfig))


def test_a_later_read_lists_nothing_and_holds_only_what_changed(server, spec):
    server.put(cluster("blog"))
    cursors = read(spec).cursors
    *_, changed, gone = cluster(running=NEW)
    server.put([changed])
    server.delete([gone])
    server.clear_audit()
    reading = read(spec, cursors)
    assert [record.name for record in reading.records] == ["shop-md-a-0"]
    assert [key for batch in reading.batches for key in batch.deleted] == [
        f"{CAPI}/Machine/team-a/shop-md-a-1"
    ]
    assert full_lists(server) == listed(reading) == set()
    assert read(spec, reading.cursors).records == []


def test_a_cache_that_moves_on_without_events_is_caught_up_with_by_a_bookmark(kubeconfig):
    """As with a recent etcd, which reports its progress whenever the API server asks."""
    server = ApiServer()
    server.etcd.options = ["--experimental-watch-progress-notify-interval=100ms"]
    with server:
        server.put(cluster())
        spec = spec_of(server.kubeconfig(kubeconfig))
        cursors = read(spec).cursors
        server.put(cluster(running=NEW)[-1:])
        [revision] = server.etcd.write({"/unrelated": "write"}).values()
        cached = f"/apis/{CAPI}/v1beta2/machines?resourceVersion=0"
        wait_until(
            lambda: int(server.call("GET", cached)["metadata"]["resourceVersion"]) >= int(revision),
            "progress",
        )
        server.clear_audit()
        reading = read(spec, cursors)
        assert ([record.name for record in reading.records], reading.notes) == (["shop-md-a-1"], [])
        assert full_lists(server) == set()


def test_specs_are_never_older_than_the_machines_beside_them(server, relay, kubeconfig):
    spec = spec_of(relay.kubeconfig(kubeconfig))
    cursors = read(spec).cursors
    server.put(cluster()[-1:])

    def expired_once_the_specs_are_read():
        wait_until(
            lambda: any("controlplanes?watch" in path and "Bookmarks" in path for path in relay.requests),
            "the specs",
        )
        server.put(cluster(target=NEW, running=NEW))
        yield b'{"type": "ERROR", "object": {"code": 410}}\n'

    relay.fault = lambda to: (
        to.resource == "machines"
        and "allowWatchBookmarks" in to.query
        and to.stream(200, expired_once_the_specs_are_read())
    )
    reading = read(spec, cursors)
    assert (listed(reading), reading.notes) == ({"Machine"}, [])
    assert "shop-cp" in [record.name for record in reading.records]


def is_list_of_machines(to):
    return to.resource == "machines" and not {"fieldSelector", "watch"} & to.query.keys()


def wait_for_the_specs(relay):
    last = "controlplanes?resourceVersion="
    wait_until(lambda: any(last in path and "Selector" not in path for path in relay.requests), "the specs")


def test_specs_are_read_once_while_the_server_prepares_the_machines(server, relay, kubeconfig, monkeypatch):
    chosen, ask = threading.Event(), follower.ask_ceiling

    def hold_back(pieces):
        chosen.set()
        wait_for_the_specs(relay)
        return pieces

    def ask_in_a_busy_fleet(*arguments):
        chosen.wait(30)
        server.put(cluster(running=NEW)[-1:])
        return ask(*arguments)

    monkeypatch.setattr(follower, "ask_ceiling", ask_in_a_busy_fleet)
    relay.fault = lambda to: is_list_of_machines(to) and to.forward(hold_back)
    reading = read(spec_of(relay.kubeconfig(kubeconfig)))
    assert [record.kubelet_version for record in reading.records if record.kind == "Machine"] == 3 * [OLD]
    assert len([path for path in relay.requests if "/clusters?watch" in path]) == 1


def test_specs_are_read_again_if_the_list_of_machines_was_held_up(server, relay, kubeconfig):
    def late(to):
        wait_for_the_specs(relay)
        server.put(cluster(target=NEW, running=NEW))
        return to.forward()

    relay.fault = lambda to: is_list_of_machines(to) and late(to)
    records = {record.name: record for record in read(spec_of(relay.kubeconfig(kubeconfig))).records}
    assert (records["shop-md-a-1"].kubelet_version, records["shop-md-a"].version) == (NEW, NEW)


def test_a_kind_that_stays_empty_counts_as_unchanged(server, spec):
    pool = new_object(f"{CAPI}/v1beta2", "MachinePool", "team-a", "pool", cluster="shop")
    server.put([pool])
    server.delete([pool])
    later = read(spec, read(spec).cursors)
    assert listed(later) == set()
    server.put([pool])
    assert [record.name for record in read(spec, later.cursors).records] == ["pool"]


def test_everything_is_listed_again_whenever_the_cursors_cannot_be_trusted(server, spec):
    first = read(spec)
    cursors = Cursors.decode(first.cursors, endpoint(spec).identity)
    assert listed(read(spec, cursors.encode())) == set()
    for reason, stored in {
        "another cluster": msgspec.structs.replace(cursors, server="another").encode(),
        "another release": msgspec.structs.replace(cursors, record_format="older").encode(),
        "damage": first.cursors[:-9],
    }.items():
        assert listed(read(spec, stored)) == listed(first), reason
    narrower = msgspec.structs.replace(spec, namespaces=("team-a",))
    assert listed(read(narrower, first.cursors)) == listed(first) - {"CustomResourceDefinition"}
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=2)):
        assert listed(read(spec, first.cursors)) == listed(first)


@pytest.mark.parametrize("later_writes", [0, 30], ids=["revisions go back", "revisions catch up"])
def test_a_cluster_restored_from_a_backup_is_read_anew(server, kubeconfig, later_writes):
    server.stop()
    server.etcd.back_up()
    server.start()
    for _ in range(10):
        server.put([*cluster(target=NEW, running=NEW), *cluster("blog")])
    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    server.stop()
    server.etcd.restore()
    server.start()
    for _ in range(later_writes):
        server.put(cluster("wiki"))
    assert source.poll().state == "Ok"
    assert "blog" not in source.clusters
    assert source.clusters["shop"].control_plane.version == OLD


def test_a_stopped_server_fails_the_poll_and_a_restarted_one_needs_no_help(server, kubeconfig):
    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    server.stop()
    assert "Check that the API server is running" in source.poll().problem
    assert list(source.clusters) == ["shop"]
    server.hold(cluster("blog"))
    server.start()
    assert (source.poll().state, list(source.clusters)) == ("Ok", ["blog"])
