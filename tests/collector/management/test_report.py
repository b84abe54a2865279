import csv
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from tests.support.builders import (
    CAPI,
    START,
    classic,
    cluster_of,
    condition,
    group,
    obj,
    provider_control_plane,
    resource,
    stamp,
    worker,
)
from tests.support.dumps import as_list, save
from tests.support.needs import ROOT, program
from tests.support.recordings import assess
from tests.support.release_feed import reply
from tests.support.servers import write_kubeconfig

INFRA = f"infrastructure.{CAPI}"


@pytest.fixture
def report(capsys):
    """Gives the exit code, and what went to standard output and to standard error."""

    def report(*arguments):
        code, failure = 0, ""
        try:
            call_command("report", *map(str, arguments))
        except CommandError as error:
            code, failure = error.returncode, str(error)
        out, err = capsys.readouterr()
        return code, out, err + failure

    return report


@pytest.fixture
def dump(tmp_path):
    return lambda objects: save(tmp_path / "dump.json", objects)


def states(out):
    return {
        (found["source"], found["name"]): found["upgrade"]["state"] for found in json.loads(out)["clusters"]
    }


def test_a_piped_dump_needs_no_database_no_data_folder_and_no_unicode_locale(tmp_path):
    objects = classic(worker_kubelet="né")
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", "report", "-"],
        input=json.dumps(as_list(objects)).encode("utf-16"),
        env=os.environ | {"CAPISCOPE_DATA_DIR": str(tmp_path / "data"), "PYTHONIOENCODING": "ascii"},
        cwd=tmp_path,
        capture_output=True,
    )
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, b"", [])
    assert re.search(rb"team/shop +Unknown .* n\\xe9 \(1\)", done.stdout)


def test_json_has_the_full_documents_as_of_the_newest_time_in_the_dump(report, dump):
    code, out, _ = report(dump([*classic(), obj("ClusterClass", "std")]), "-o", "json")
    (cluster,), (cluster_class,) = json.loads(out)["clusters"], json.loads(out)["clusterClasses"]
    assert (code, cluster["observedAt"], cluster_class["name"]) == (0, stamp(-1000), "std")
    assert cluster["workers"]["groups"][0]["machines"][0]["bucket"] == "atTarget"


def test_csv_has_a_row_for_each_cluster(report, dump):
    _, out, _ = report(dump(classic()), "-o", "csv")
    assert [(row["name"], row["state"]) for row in csv.DictReader(out.splitlines())] == [("shop", "UpToDate")]


def test_at_decides_what_depends_on_the_date(report, dump):
    path = dump(classic("v1.30.2"))
    assert "EndOfLife" not in report(path, "--at", "2024-08-01")[1]
    assert "EndOfLife" in report(path, "--at", "2026-01-01T01:00:00+01:00")[1]


@pytest.mark.parametrize(
    ("kubelet", "level", "code"),
    [
        ("v1.35.1", "warning", 0),
        ("v1.35.0", "warning", 1),
        ("v1.35.0", "error", 0),
        ("v1.36.0", "warning", 1),
        ("v1.36.0", "error", 1),
    ],
)
def test_fail_on_exits_1_from_its_severity_up_and_still_prints(report, dump, kubelet, level, code):
    exited, out, err = report(dump(classic(worker_kubelet=kubelet)), "--fail-on", level)
    assert (exited, "team/shop" in out, f"--fail-on {level} is met by" in err) == (
        code,
        True,
        code == 1,
    )


def test_fail_on_covers_classes(report, dump):
    broken = obj("ClusterClass", "std", status={"conditions": [condition("VariablesReady", "False")]})
    code, _, err = report(dump([broken]), "--fail-on", "error")
    assert (code, err) == (1, "--fail-on error is met by ClassVariablesNotReady.")


def test_a_malformed_object_is_a_warning_but_never_passes_a_check(report, dump):
    path = dump([*classic(), worker(["v1"], None, "odd")])
    code, out, err = report(path, "-o", "json")
    assert (code, states(out)) == (0, {("dump", "shop"): "Unknown"})
    assert err == "warning: Machine team/odd could not be read: spec.version is not text.\n"
    assert report(path, "--fail-on", "error")[0] == 3


def test_input_that_cannot_be_read_exits_3_and_prints_no_report(report, dump):
    code, out, err = report(dump([]))
    assert (code, out) == (3, "")
    assert "dump.json: no Cluster API or OpenShift objects" in err


@pytest.mark.parametrize("arguments", [["dump.json", "-n", "team"], ["--at", "2026-01-01"]])
def test_options_for_live_sources_and_for_dumps_do_not_mix(report, arguments):
    assert report(*arguments)[:2] == (2, "")


def test_live_sources_are_reported_and_a_dead_one_costs_only_itself(report, api_server, tmp_path):
    api_server.put(classic())
    kubeconfig = api_server.kubeconfig(tmp_path / "alive", context="alive")
    code, out, _ = report("--kubeconfig", kubeconfig, "-o", "json")
    assert (code, states(out)) == (0, {("alive", "shop"): "UpToDate"})

    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        server = {"server": f"https://127.0.0.1:{not_listening.getsockname()[1]}"}
        dead = write_kubeconfig(tmp_path / "dead", server, {"token": "hunter2"}, context="dead")
        sources = [{"name": path.name, "kubeconfig": str(path)} for path in (dead, kubeconfig)]
        (tmp_path / "config").write_text(json.dumps({"sources": sources}))
        code, out, err = report("--config", tmp_path / "config")
    assert (code, err.startswith("dead: "), "hunter2" in out + err) == (3, True, False)
    assert re.search(r"alive/team/shop +UpToDate.*Not read: dead\.", out, re.DOTALL)


def test_a_configured_feed_is_used_and_its_info_fails_no_check(report, api_server, tmp_path):
    api_server.put(classic("v1.99.1"))
    (tmp_path / "kubernetes.json").write_bytes(reply("kubernetes", [("1.99", None, "1.99.2")]))
    sources = [{"name": "live", "kubeconfig": str(api_server.kubeconfig(tmp_path / "kubeconfig"))}]
    (tmp_path / "config").write_text(json.dumps({"sources": sources, "releaseFeed": "."}))

    code, out, err = report("--config", tmp_path / "config", "--fail-on", "warning")

    assert (code, "Info BehindLatestPatch" in out, "Cannot read amazon-eks.json" in err) == (0, True, True)


def documented_commands():
    page = (ROOT / "docs/dumps.md").read_text()
    return [line for line in page.splitlines() if line.startswith("kubectl get")]


def test_the_documented_kubectl_lines_make_dumps_whichever_kinds_are_installed(report, api_server, tmp_path):
    """No pools, sets or classes are installed, and the control plane is outside the usual group."""
    plane = provider_control_plane(
        {"version": "v1.35.1"}, {"version": "v1.35.1"}, "AzureManagedControlPlane", INFRA
    )
    objects = [
        cluster_of(plane),
        plane,
        group("shop-md", "v1.35.1", (), replicas=1)[0],
        worker("v1.35.1", "v1.35.1"),
    ]
    itself = [
        resource("config.openshift.io/v1", "ClusterVersion", "version"),
        resource("v1", "Node", "host", status={"nodeInfo": {"kubeletVersion": "v1.35.1"}}),
    ]
    bootstrap = obj(
        "KubeadmConfig", "join", spec={"token": "hunter2"}, api_version=f"bootstrap.{CAPI}/v1beta2"
    )
    api_server.put([*objects, *itself, bootstrap])
    environment = {
        "PATH": os.pathsep.join([str(Path(program("kubectl")).parent), os.defpath]),
        "HOME": str(tmp_path),
        "KUBECONFIG": str(api_server.kubeconfig(tmp_path / "kubeconfig")),
    }
    for line, expected in zip(documented_commands(), (objects, itself), strict=True):
        subprocess.run(line, shell=True, check=True, cwd=tmp_path, env=environment)
        path = tmp_path / shlex.split(line)[-1]
        assert "hunter2" not in path.read_text()
        (cluster,), (direct,) = (
            json.loads(report(path, "-o", "json")[1])["clusters"],
            assess(expected, START).clusters,
        )
        assert (cluster["name"], cluster["upgrade"]["state"]) == (direct.name, direct.upgrade.state)
        assert cluster["workers"]["versions"] == [{"version": "v1.35.1", "replicas": 1}]
