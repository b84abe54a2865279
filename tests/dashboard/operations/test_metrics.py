import re
import subprocess
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from collector.objects.parse import reading_of
from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import publish, record_failure
from dashboard.operations.metrics import GAUGES
from tests.support.live import CAPI, NEW, OLD, cluster, new_object
from tests.support.needs import ROOT, program
from tests.support.recordings import ingest

NOW = datetime(2026, 12, 1, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _clock(db):
    with time_machine.travel(NOW, tick=False):
        yield


@pytest.fixture
def gauge(client):
    """The values of a gauge, by these of its labels."""

    def read(name, *labels):
        families = text_string_to_metric_families(client.get("/metrics").content.decode())
        (family,) = (family for family in families if family.name == f"capiscope_{name}")
        return {" ".join(each.labels[label] for label in labels): each.value for each in family.samples}

    return read


def broken_class():
    conditions = [
        {"type": "VariablesReady", "status": "False"},
        {"type": "RefVersionsUpToDate", "status": "True", "observedGeneration": 1},
    ]
    broken = new_object(f"{CAPI}/v1beta2", "ClusterClass", "base", "gpu", status={"conditions": conditions})
    broken["metadata"]["generation"] = 2
    return broken


def test_machines_are_counted_by_what_runs_and_none_has_a_series_of_its_own(client, gauge):
    objects = cluster(workers=4)
    objects[-1]["status"]["nodeInfo"]["kubeletVersion"] = "v1.32.9"
    objects[-2]["status"] = {}
    ingest(objects, NOW)

    assert gauge("machines", "cluster", "role", "version", "evidence") == {
        f"shop control_plane {OLD} Running": 1,
        f"shop worker {OLD} Running": 2,
        f"shop worker {OLD} Joining": 1,
        "shop worker v1.32.9 Running": 1,
    }
    assert b"shop-md" not in client.get("/metrics").content


def test_an_upgrade_turns_stalled_and_a_settled_cluster_has_no_age(gauge):
    settled = cluster("bank")
    ingest(cluster() + settled, NOW - timedelta(minutes=20))
    ingest(cluster(target=NEW) + settled, NOW - timedelta(minutes=10))
    assert gauge("upgrade_progress_age_seconds", "cluster") == {"shop": 600}

    ingest(cluster(target=NEW) + settled, NOW + timedelta(hours=1))
    with time_machine.travel(NOW + timedelta(hours=1), tick=False):
        assert gauge("upgrade_state", "cluster", "state") == {"shop Stalled": 1, "bank UpToDate": 1}
        assert gauge("upgrade_progress_age_seconds", "cluster") == {"shop": 4200}
        assert gauge("upgrade_done_ratio", "cluster") == {"shop": 0}


def test_findings_and_class_conditions_are_given_and_an_old_condition_is_unknown(gauge):
    ingest([broken_class(), *cluster()], NOW)

    assert gauge("finding", "kind", "name", "code", "severity") == {
        "ClusterClass gpu ClassVariablesNotReady Error": 1,
        "Cluster shop EndOfLife Warning": 1,
    }
    assert gauge("clusterclass_condition", "type", "status") == {
        "VariablesReady False": 1,
        "RefVersionsUpToDate Unknown": 1,
    }


def test_each_source_gives_its_last_poll_and_a_retired_one_nothing(gauge):
    then = NOW - timedelta(minutes=5)
    read, _ = (sources.register(SourceSpec(name=name)) for name in ("read", "new"))
    publish(leases.claim(read.pk, then), reading_of([]), then, seconds=1)
    record_failure(leases.claim(read.pk, NOW), "No route.", NOW, seconds=2.5)
    ingest(cluster(), NOW, "retired")
    sources.retire("retired", NOW)

    assert gauge("source_state", "source", "state") == {"read Failed": 1, "new Waiting": 1}
    assert gauge("source_stale", "source") == {"read": 1, "new": 1}
    assert gauge("source_success_age_seconds", "source") == {"read": 300}
    assert gauge("source_poll_age_seconds", "source") == {"read": 0}
    assert gauge("source_poll_duration_seconds", "source") == {"read": 2.5}
    assert (gauge("sources"), gauge("machines")) == ({"": 2}, {})


def test_promtool_accepts_the_text_whatever_the_names_hold(client, gauge):
    name = 'a"b\\c{d} é'
    ingest([broken_class(), *cluster(target=NEW)], NOW, name)

    text = client.get("/metrics").content
    done = subprocess.run([program("promtool"), "check", "metrics"], input=text, capture_output=True)

    assert done.returncode == 0, done.stderr
    assert gauge("source_stale", "source") == {name: 0}


def test_a_scrape_costs_no_query_for_each_cluster(client):
    counts = []
    for size in (1, 30):
        ingest([broken_class(), *(obj for n in range(size) for obj in cluster(f"shop-{n}"))], NOW)
        with CaptureQueriesContext(connection) as queries:
            client.get("/metrics")
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_every_metric_is_documented():
    documented = re.findall(r"^\| `capiscope_(\w+)`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)

    assert documented == list(GAUGES)


def test_what_an_alert_can_name_has_its_page_and_a_stall_its_cause(client, gauge, settings):
    settings.PUBLIC_URL = urlsplit("http://localhost")
    for minutes in (60, 0):
        objects = [broken_class(), *cluster(target=NEW), *cluster("bank")]
        ingest(objects, NOW - timedelta(minutes=minutes), "eu")
    (stalled,) = client.get("/api/v1/clusters?state=Stalled").json()["items"]
    wait = stalled["upgrade"]["waitingOn"][0]

    assert gauge("stall_info", "cluster", "change", "reason", "object") == {
        f"shop upgrade {wait['reason']} {wait['object']['kind']}/{wait['object']['name']}": 1
    }
    assert gauge("page_info", "kind", "name", "url") == {
        "Source eu http://localhost/sources": 1,
        f"Cluster shop http://localhost/clusters/eu/{stalled['namespace']}/shop": 1,
        "ClusterClass gpu http://localhost/classes/eu/base/gpu": 1,
    }
    assert {client.get(url).status_code for url in gauge("page_info", "url")} == {200}
