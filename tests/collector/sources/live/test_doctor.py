import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from django.core.management import CommandError, call_command

from tests.support.live import PolledSource, rules
from tests.support.processes import free_port
from tests.support.servers import write_kubeconfig

pytestmark = pytest.mark.usefixtures("transactional_db")


def doctor(*arguments):
    """Whether it passed, its lines by outcome and subject, and the manifests that it printed."""
    output = io.StringIO()
    try:
        call_command("doctor", *map(str, arguments), stdout=output)
        passed = True
    except CommandError:
        passed = False
    checks, _, manifests = output.getvalue().partition("\n\n")
    return (
        passed,
        [" ".join(line.split()) for line in checks.splitlines()],
        list(yaml.safe_load_all(manifests)),
    )


def test_a_working_set_up_passes_with_reads_alone(server, kubeconfig):
    passed, lines, manifests = doctor("--kubeconfig", server.kubeconfig(kubeconfig))
    assert (passed, manifests) == (True, [])
    assert [line.split(":")[0] for line in lines] == ["ok database", "ok broker", "ok test"]
    assert "kubeadmcontrolplanes" in lines[2]
    assert {event["verb"] for event in server.audit()} == {"get", "list", "watch"}


@pytest.mark.parametrize("scope", [(), ("team-a",)])
def test_applying_the_printed_rules_is_all_that_a_poll_needs(server, kubeconfig, scope):
    arguments = ["--kubeconfig", server.kubeconfig(kubeconfig, "limited"), *(f"-n{name}" for name in scope)]
    passed, lines, manifests = doctor(*arguments)
    assert not passed
    assert any(line.startswith("FAILED test: May not list machines.cluster.x-k8s.io") for line in lines)
    granted = {
        name for manifest in manifests for rule in manifest.get("rules", []) for name in rule["resources"]
    }
    assert granted == {
        "clusters",
        "customresourcedefinitions",
        "kubeadmcontrolplanes",
        "machinedeployments",
        "machines",
        "machinesets",
    }
    assert ("Role" in {manifest["kind"] for manifest in manifests}) == bool(scope)
    server.apply_grants(manifests)
    passed, lines, manifests = doctor(*arguments)
    assert (passed, len(lines), manifests) == (True, 3, [])
    assert PolledSource(kubeconfig, namespaces=scope).poll().state == "Ok"


def test_missing_rights_that_cost_no_data_are_warnings(server, kubeconfig):
    server.grant(rules(verbs=["list"], definitions=False))
    passed, lines, manifests = doctor("--kubeconfig", server.kubeconfig(kubeconfig, "limited"))
    assert passed
    assert lines[3].startswith("warning test: May not list customresourcedefinitions")
    assert lines[4].startswith("warning test: May not watch machines")
    assert [manifest["kind"] for manifest in manifests] == ["ClusterRole", "ClusterRoleBinding"]


def test_a_failure_that_is_no_refusal_prints_no_rules(relay, kubeconfig):
    relay.fault = lambda to: to.resource == "machines" and to.status(500, "conversion webhook failed")
    passed, lines, manifests = doctor("--kubeconfig", relay.kubeconfig(kubeconfig))
    assert (passed, manifests) == (False, [])
    assert "conversion webhook" in lines[3]


def test_a_dead_source_hides_no_other(server, tmp_path):
    write_kubeconfig(tmp_path / "dead", {"server": f"https://127.0.0.1:{free_port()}"}, {})
    server.kubeconfig(tmp_path / "alive")
    sources = [{"name": name, "kubeconfig": name} for name in ("dead", "absent", "alive")]
    (tmp_path / "config").write_text(json.dumps({"sources": sources}))
    passed, lines, _ = doctor("--config", tmp_path / "config")
    assert not passed
    assert [line.split(":")[0] for line in lines[2:]] == ["FAILED dead", "FAILED absent", "ok alive"]


def run_doctor(folder, **settings):
    (folder / "config").write_text("sources: []")
    settings = {"DATA_DIR": folder / "data", "CONFIG": folder / "config", **settings}
    environment = os.environ | {f"CAPISCOPE_{name}": str(value) for name, value in settings.items()}
    command = [Path(sys.executable).with_name("capiscope"), "doctor"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    return done.returncode, " ".join(done.stdout.split()), done.stderr


def test_it_creates_no_database(tmp_path):
    status, output, _ = run_doctor(tmp_path)
    assert (status, (tmp_path / "data").exists()) == (0, False)
    assert "which the first poll will create" in output


def test_a_real_database_and_broker_are_reached(tmp_path, postgres_url, redis_server):
    status, output, _ = run_doctor(tmp_path, DATABASE_URL=postgres_url, BROKER_URL=redis_server.url)
    assert status == 0
    assert "Run `capiscope migrate`. ok broker: Redis answers." in output


def test_a_database_and_broker_that_are_down_are_named_without_their_passwords(tmp_path):
    address = f"me:s3cr3t@127.0.0.1:{free_port()}"
    status, output, errors = run_doctor(
        tmp_path, DATABASE_URL=f"postgres://{address}/db", BROKER_URL=f"redis://{address}/0"
    )
    assert (status, errors) == (1, "capiscope: 2 checks failed.\n")
    assert "FAILED database" in output
    assert "FAILED broker" in output
    assert "s3cr3t" not in output
