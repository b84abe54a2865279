"""Seeded: objects with fields missing, null or of the wrong type crash nothing, from parser to output."""

import io
import json
import os
import random
from datetime import timedelta

import msgspec
import pytest

from collector import export, terminal
from collector.objects.parse import parse
from collector.reports import FleetReport
from collector.sources.dumps.formats import values_in
from collector.sources.dumps.window import Window
from tests.support import recordings
from tests.support.builders import START, classic
from tests.support.needs import shared
from tests.support.thorough import some

ROUNDS = int(os.environ.get("CAPISCOPE_TEST_ROUNDS", "60"))
MISSING = object()
WRONG = [
    *(MISSING, None, True, False, 0, -1, 1.5, 2**31, 10**40, float("nan")),
    *([], [None], ["text"], [[]], [{}], {}, {"name": {}}),
    *("", "null", "text", "a/b", "\x00\ud800\x1b[2J[/]", "9" * 5000, "True", "False", "Completed"),
    *("v1.2.3", "v1.999999.0", "1.30", "4.17.0", "0.0", "Machine", "Cluster", "MachineSet", "Node"),
    *("0001-01-01T00:00:00Z", "1971-01-01T00:00:00+23:59", "8999-12-31T23:59:59Z", "2026-02-31"),
]
NEVER_READ = ("managedFields", "images", "providerSpec", "kubeadmConfigSpec", "source", "conversion-data")


def loaded(*parts):
    path = shared(*parts)
    files = sorted(path.rglob("*.yaml")) if path.is_dir() else [path]
    return [
        value for file in files for value in values_in(Window([file.read_text()])) if value and parse(value)
    ]


def busiest_frame(folder):
    frames = recordings.frames(folder)
    return frames[len(frames) * 2 // 3].objects


SAMPLES = {
    "made": lambda: classic(worker_kubelet="v1.34.2"),
    "reports": lambda: loaded("reports"),
    "rancher": lambda: loaded("public", "rancher-harvester-bundle"),
    "must-gather": lambda: loaded("public", "openshift-must-gather", "aws"),
    "openshift upgrade": lambda: loaded("public", "openshift-oc", "to-multi-arch"),
    "chained": lambda: busiest_frame("chained"),
    "held": lambda: busiest_frame("held"),
    "classes": lambda: busiest_frame("classes"),
}


def places(value):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        if not str(key).endswith(NEVER_READ):
            yield value, key
            yield from places(member)


def damaged(text, chance):
    objects = json.loads(text)
    everywhere = [place for obj in objects for place in places(obj)]
    # One fault lets the rest of an object reach the rules; many find what faults do together.
    for holder, key in chance.sample(everywhere, chance.choice((1, 3, 10, 30))):
        wrong = chance.choice(WRONG)
        if wrong is MISSING and isinstance(holder, dict):
            del holder[key]
        else:
            holder[key] = None if wrong is MISSING else wrong
    return objects


@pytest.mark.parametrize("sample", some(SAMPLES, 5))
def test_damaged_objects_still_give_a_report_that_can_be_printed(sample):
    text = json.dumps(SAMPLES[sample]())
    warned = 0
    for seed in range(ROUNDS):
        report = recordings.assess(damaged(text, random.Random(seed)), START)
        assert msgspec.json.decode(msgspec.json.encode(report), type=FleetReport) == report, seed
        table = io.StringIO()
        terminal.print_report(report, table)
        printed = table.getvalue() + export.clusters_csv(report.clusters)
        assert b"\x1b" not in printed.encode(), seed
        warned += bool(report.sources[0].warnings)
    assert 0 < warned < ROUNDS


@pytest.mark.django_db
def test_damaged_objects_can_be_stored_one_dump_after_another():
    text = json.dumps(SAMPLES["made"]())
    states = {
        recordings.ingest(damaged(text, random.Random(seed)), START + timedelta(minutes=seed)).state
        for seed in range(ROUNDS)
    }
    assert states == {"Ok"}
