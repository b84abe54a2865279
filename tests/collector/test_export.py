import csv
import io
from datetime import timedelta, timezone

import pytest

from collector import export
from collector.reports import Period, UpgradeRecord
from tests.support.builders import START, classic, cluster_of, obj, provider_control_plane
from tests.support.recordings import assess
from tests.support.verdicts import judged


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def cell(value):
    return rows(export.write_csv({"value": lambda row: row, "next": lambda row: "x"}, [value]))[0]["value"]


@pytest.mark.parametrize(
    "text", ["=1+1", "+k0s.0", "-2", "@SUM(A1)", " =1", "\t1", "\n=1", "\uff1d1", "1.30", "4.20"]
)
def test_text_that_a_spreadsheet_would_run_or_round_stays_text(text):
    assert cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["v1.30", "4.17.0", 'a, "b"\nc', "a=b", "Zoë"])
def test_other_text_comes_back_as_it_was(text):
    assert cell(text) == text


def test_control_characters_cannot_hide_a_formula_or_steer_a_terminal():
    assert (cell("\r=1"), cell("a\x1b[2Jb")) == ("' =1", "a [2Jb")


def test_unknown_is_empty_and_not_zero_and_times_are_in_utc():
    values = (None, 0, False, START.astimezone(timezone(timedelta(hours=2))))
    assert [cell(value) for value in values] == ["", "0", "false", "2026-01-10T00:00:00Z"]


def test_a_cluster_is_one_row():
    (row,) = rows(export.clusters_csv([judged(classic(worker_kubelet="v1.35.0"))]))
    expected = {
        "name": "shop",
        "state": "Drifted",
        "percent": "",
        "controlPlaneVersions": "v1.35.1 (1)",
        "workerVersions": "v1.35.0 (1)",
        "atTarget": "1",
        "offTarget": "1",
        "findings": "KubeletDiffersFromSpec",
    }
    assert {key: row[key] for key in expected} == expected


def test_a_managed_control_plane_has_a_version_and_no_count():
    plane = provider_control_plane({"version": "1.30"}, {"version": "1.30"}, "AWSManagedControlPlane")
    (row,) = rows(export.clusters_csv([judged([cluster_of(plane), plane])]))
    assert row["controlPlaneVersions"] == "'1.30"


def test_findings_of_clusters_and_classes_are_listed_with_their_owners():
    paused = obj("ClusterClass", "std", spec={"kubernetesVersions": ["v1.35.1"]})
    paused["metadata"]["annotations"] = {"cluster.x-k8s.io/paused": ""}
    report = assess([*classic(worker_kubelet="v1.35.0"), paused], START)
    found = rows(export.findings_csv(export.findings_of(report)))
    assert [(row["name"], row["code"], row["objectName"]) for row in found] == [
        ("shop", "KubeletDiffersFromSpec", "shop-md-0"),
        ("std", "ClassPaused", "std"),
    ]
    (row,) = rows(export.classes_csv(report.cluster_classes))
    assert (row["state"], row["clusters"], row["kubernetesVersions"]) == ("Paused", "0", "v1.35.1")


def test_an_upgrade_record_is_one_row():
    record = UpgradeRecord(
        namespace="team",
        name="shop",
        uid=None,
        from_version="1.29",
        to_version="1.30",
        started_at=START,
        start_witnessed=False,
        missed_polls=(Period(START, START + timedelta(hours=1)),),
    )
    (row,) = rows(export.upgrades_csv([record]))
    assert (row["from"], row["to"], row["outcome"], row["finishedAt"]) == ("1.29", "'1.30", "InProgress", "")
    assert row["missedPolls"] == "2026-01-10T00:00:00Z/2026-01-10T01:00:00Z"


def test_no_rows_still_give_the_header():
    assert export.upgrades_csv([]).startswith("source,namespace,name,")
