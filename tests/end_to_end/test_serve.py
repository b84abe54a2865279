"""`capiscope serve` and `capiscope poll`, as real processes."""

import base64
import json
import signal
import sys

import psutil
import pytest

from tests.end_to_end.fleet import NAME, NEW, OLD, stages
from tests.support.certificates import self_signed
from tests.support.processes import wait_until


def test_pages_and_json_follow_a_real_api_server_and_outlast_it(capiscope, api_server, kubeconfig):
    before, during, after = stages()
    api_server.hold(before)
    serve = capiscope.serve("--interval", "2", KUBECONFIG=str(kubeconfig))

    (cluster,) = capiscope.wait_for_clusters("UpToDate")
    assert (cluster["source"], cluster["name"]) == ("test", NAME)
    assert cluster["controlPlane"]["versions"] == [{"version": OLD, "replicas": 3}]
    assert NAME in capiscope.page("/")
    assert NEW not in capiscope.page("/")

    api_server.hold(during)
    capiscope.wait_for_clusters("Upgrading")
    assert NEW in capiscope.page("/")

    api_server.hold(after)
    (cluster,) = capiscope.wait_for_clusters("UpToDate")
    assert cluster["workers"]["versions"] == [{"version": NEW, "replicas": 2}]

    requests = api_server.audit()
    assert {request["verb"] for request in requests} == {"get", "list", "watch"}
    assert [request for request in requests if "secrets" in request["requestURI"]] == []

    api_server.stop()
    wait_until(lambda: capiscope.sources()["test"]["state"] == "Failed", "a failed poll")
    (kept,) = capiscope.wait_for_clusters("UpToDate", stale=True)
    assert kept["workers"]["versions"] == cluster["workers"]["versions"]
    assert str(api_server.port) in capiscope.sources()["test"]["error"]
    assert NAME in capiscope.page("/")
    capiscope.assert_one_clean_upgrade("test")

    assert serve.stop(signal.SIGTERM) == 0
    written = [file.read_bytes() for file in capiscope.folder.rglob("*") if file.is_file()]
    assert sum(api_server.tokens["reader"].encode() in content for content in written) == 1


def test_a_changed_source_list_takes_effect_and_loses_no_history(capiscope, api_server, kubeconfig):
    api_server.hold(stages()[1])
    config = capiscope.configure({"first": kubeconfig})
    serve = capiscope.serve()

    def wait_for_states(**states):
        wait_until(lambda: {name: s["state"] for name, s in capiscope.sources().items()} == states, states)

    wait_for_states(first="Ok")
    (record,) = capiscope.items("upgrades")
    capiscope.configure({"second": kubeconfig})
    wait_for_states(first="Retired", second="Ok")
    assert [cluster["source"] for cluster in capiscope.items("clusters")] == ["second"]

    config.write_text("sources: [")
    serve.wait_for("The configuration is kept as it was")
    capiscope.configure({"first": kubeconfig})
    wait_for_states(first="Ok", second="Retired")
    assert [each["startedAt"] for each in capiscope.items("upgrades?source=first")] == [record["startedAt"]]


def test_poll_stores_what_it_can_and_fails_if_a_source_did(capiscope, api_server, kubeconfig):
    api_server.hold(stages()[0])
    status, output = capiscope.run("poll", "--kubeconfig", kubeconfig)
    assert (status, output.startswith("test: Ok in ")) == (0, True)

    capiscope.configure({"lost": capiscope.folder / "missing", "other": kubeconfig})
    status, output = capiscope.run("poll")

    assert status == 1
    assert "lost: Failed" in output
    assert "capiscope: 1 of 2 sources failed.\n" in output
    assert capiscope.query("SELECT count(*) FROM collector_clustersnapshot") == [(2,)]
    assert capiscope.query("SELECT name FROM collector_source WHERE retired_at IS NOT NULL") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_ends_polls_in_flight_and_leaves_nothing_behind(capiscope, silent_server, tmp_path, number):
    pair = self_signed("reader")
    keys = {
        "client-certificate-data": base64.b64encode(pair.certificate.encode()).decode(),
        "client-key-data": base64.b64encode(pair.key.encode()).decode(),
    }
    plugin = {"exec": {"command": sys.executable, "args": ["-c", "import time; time.sleep(100)"]}}
    sources = {
        "keys": silent_server.kubeconfig(tmp_path / "keys", keys),
        "plugin": silent_server.kubeconfig(tmp_path / "plugin", plugin),
    }
    capiscope.configure(sources, timeout="10m")
    serve = capiscope.serve()
    silent_server.wait_for_a_caller()
    children = wait_until(psutil.Process(serve.popen.pid).children, "the plugin")

    assert serve.stop(number) == 0
    capiscope.assert_nothing_crashed()
    assert list(capiscope.temporary.iterdir()) == []
    assert capiscope.query("SELECT leased_until FROM collector_source") == [(None,), (None,)]
    wait_until(lambda: not any(map(is_alive, children)), "the plugin to end", timeout=30)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_second_serve_says_what_is_taken_and_a_killed_one_blocks_nothing(
    capiscope, silent_server, tmp_path
):
    capiscope.configure({"slow": silent_server.kubeconfig(tmp_path / "slow")}, timeout="1h")
    first = capiscope.serve()
    port = capiscope.url.rpartition(":")[2]
    silent_server.wait_for_a_caller()

    status, output = capiscope.run("serve", "--port", port, CAPISCOPE_DATA_DIR=str(tmp_path / "other"))
    assert (status, output.count("\n")) == (1, 1)
    assert f"Port {port} on 127.0.0.1 is in use" in output

    status, output = capiscope.run("serve", "--port", "0")
    assert (status, output.count("\n")) == (1, 1)
    assert f"Another `capiscope serve` is using the data folder {tmp_path / 'data'}" in output

    first.stop(signal.SIGKILL)
    ((lease,),) = capiscope.query("SELECT lease FROM collector_source")
    capiscope.serve()
    wait_until(lambda: capiscope.query("SELECT lease FROM collector_source")[0][0] > lease, "a new poll")


def test_with_no_kubeconfig_at_all_the_demo_runs_says_so_and_keeps_nothing(capiscope):
    serve = capiscope.serve()
    first = capiscope.sources()

    assert "There is no kubeconfig" in serve.output
    assert len(first) == 3
    assert len(capiscope.items("clusters?limit=100")) > 55
    assert "simulated" in capiscope.page("/").lower()
    wait_until(
        lambda: all(
            now["lastSuccessAt"] > first[name]["lastSuccessAt"] for name, now in capiscope.sources().items()
        ),
        "another poll of each",
    )

    assert serve.stop(signal.SIGINT) == 0
    assert list(capiscope.temporary.iterdir()) == []
    assert not (capiscope.folder / "data").exists()


def test_with_no_kubeconfig_ingested_dumps_are_shown_rather_than_the_demo(capiscope, tmp_path):
    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps({"kind": "List", "apiVersion": "v1", "items": stages()[1]}))
    assert capiscope.run("ingest", dump, "--source", "airgap")[0] == 0

    capiscope.serve()

    assert [(each["source"], each["name"]) for each in capiscope.items("clusters")] == [("airgap", NAME)]


@pytest.mark.parametrize(
    ("arguments", "environment", "status", "cause"),
    [
        (["serve"], {"KUBECONFIG": "broken"}, 1, "is not valid YAML"),
        (["serve", "--kubeconfig", "missing"], {}, 1, "Cannot read the kubeconfig"),
        (["serve", "--demo", "--host", "0.0.0.0"], {}, 1, "needs sign-in"),
        (["serve", "--demo", "--context", "prod"], {}, 2, "The demo reads no real source"),
        (["worker"], {}, 1, "Set CAPISCOPE_BROKER_URL"),
        (["migrate"], {"CAPISCOPE_DATA_DIR": "broken/data"}, 1, "Cannot write to the data folder"),
        (["migrate"], {"CAPISCOPE_DATABASE_URL": "sqlite:///broken"}, 1, "file is not a database"),
        (["poll"], {"CAPISCOPE_RETENTION_DAYS": "soon"}, 1, "CAPISCOPE_RETENTION_DAYS must be"),
        (["sevre"], {}, 2, "Did you mean serve?"),
    ],
)
def test_what_stops_a_start_is_one_line(capiscope, arguments, environment, status, cause):
    (capiscope.folder / "broken").write_text("contexts: [\n")

    ended, output = capiscope.run(*arguments, **environment)

    assert (ended, output.count("\n")) == (status, 1), output
    assert output.startswith("capiscope: ")
    assert cause in output
