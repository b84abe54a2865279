import csv
import io
import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from collector.models import ClusterSnapshot
from collector.reports import FleetReport, ObjectRef, Wait, WaitReason
from collector.store import load
from collector.terminal import print_report
from tests.support.builders import NEW, OLD, at, fleet_class, fleet_cluster, stamp
from tests.support.dumps import store
from tests.support.pages import MARKUP
from tests.support.rollouts import REASON, give_rollout, rewrite

DRAIN = Wait(
    reason=WaitReason.DRAIN_BLOCKED,
    object=ObjectRef("Machine", "stuck-md-1"),
    message="cannot evict db-0",
    since=at(0),
    kubectl="kubectl get machine",
)
USERS = ("calm", "due", "edited", "held", "rolling", "stuck")


@pytest.fixture(autouse=True)
def _fleet(db, clock):
    store(
        fleet_class(),
        *(fleet_cluster(name, uses="platform/standard") for name in USERS),
        fleet_cluster("both", NEW, workers=[OLD, NEW]),
        fleet_cluster("down", available=False),
        stall_after=timedelta(days=30),
    )
    for name in USERS:
        rewrite(name, lambda report: replace(report, class_applied=report.name != "edited"))
    for name, state in (("due", "Pending"), ("held", "Held"), ("rolling", "Rolling"), ("both", "Rolling")):
        give_rollout(name, state)
    give_rollout("stuck", "Stalled", waits=(DRAIN,))


def tiles(page):
    found = ((re.fullmatch(r"(\d+) (\D+)", text), url) for text, url in page.links)
    return {match[2]: (int(match[1]), url) for match, url in found if match}


def rows(client, route):
    return list(csv.DictReader(io.StringIO(client.get(f"/api/v1/{route}").content.decode("utf-8-sig"))))


def test_rollouts_sort_with_upgrades_in_the_same_state(visit):
    assert visit("/").names == ["stuck", "down", "held", "both", "rolling", "due", "calm", "edited"]


def test_a_row_shows_the_upgrade_or_else_the_rollout(visit):
    stuck = visit("/", cause="DrainBlocked")
    assert stuck.names == ["stuck"]
    assert re.search(rf"Rollout stalled 40% .* 10 min ago Drain blocked .* Rollout: {REASON}", stuck.text)
    assert re.search(rf"Upgrading 66% .* Rolling out: {REASON}", visit("/", name="both").text)


def test_each_tile_leads_to_its_clusters_and_a_rolling_cluster_is_not_settled(visit, client):
    found = {word: (count, visit(url).names) for word, (count, url) in tiles(visit("/")).items()}
    assert all(count == len(names) for count, names in found.values())
    assert found["At target"][1] == ["down", "calm", "edited"]
    assert found["Rollout stalled"][1] == ["stuck"]
    summary = client.get("/api/v1/summary").json()
    assert (summary["states"]["UpToDate"], summary["settled"]) == (7, 3)
    assert summary["rollouts"] == {"Held": 1, "Stalled": 1, "Rolling": 2, "Pending": 1}


@pytest.mark.parametrize(
    ("name", "sentence"),
    [
        ("due", "A rollout is due, and no Machine has moved yet."),
        ("rolling", "A rollout is 40% done."),
        ("held", "A rollout is held at 40% and waits for a person."),
        ("stuck", "A rollout has stalled at 40%, with no progress for 10 min (drain blocked)."),
        ("both", f"The upgrade to {NEW} is 66% done"),
    ],
)
def test_a_clusters_page_gives_the_verdict_the_reasons_and_the_record(visit, name, sentence):
    text = visit(f"/clusters/eu/apps/{name}").text
    assert sentence in text
    assert re.search(rf"{REASON} .* Rollouts .* {REASON} 2 Machines done Rolling out 40%", text)


def test_outdated_and_awaited_machines_are_marked(visit):
    assert re.search(
        r"rolling-md-0 \S+ Outdated .* rolling-md-1 \S+ At target", visit("/clusters/eu/apps/rolling").text
    )
    assert re.search(
        r"stuck-md-1 \S+ At target The rollout waits for it", visit("/clusters/eu/apps/stuck").text
    )


def test_a_class_counts_the_clusters_that_it_has_reached(visit, client):
    page = visit("/classes/eu/platform/standard")
    assert "has reached 1 of 6 clusters" in page.text
    found = {word: (count, visit(url).names) for word, (count, url) in tiles(page).items() if "reach" in url}
    assert found == {
        "Done": (1, ["calm"]),
        "Not yet applied": (1, ["edited"]),
        "Pending or rolling": (2, ["rolling", "due"]),
        "Held": (1, ["held"]),
        "Stalled": (1, ["stuck"]),
        "Unknown": (0, []),
    }
    report = client.get(page.link("JSON")).json()
    assert report["reach"] == {
        "Done": 1,
        "NotApplied": 1,
        "Rolling": 2,
        "Held": 1,
        "Stalled": 1,
        "Unknown": 0,
    }
    assert {"name": "held", "rollout": "Held", "classApplied": True}.items() <= report["clusters"][3].items()


def test_records_are_listed_filtered_and_exported(visit, client):
    page = visit(next(url for text, url in visit("/upgrades", q="stuck").links if text == "Rollouts"))
    assert page.names == ["stuck"]
    assert "Rolling out 1" in page.text
    assert "Upgrading" not in page.text.partition("Outcome")[0]
    (row,) = rows(client, "rollouts.csv?rollout=Stalled&outcome=InProgress")
    assert (row["name"], row["reasons"], row["machines"]) == ("stuck", REASON, "2")
    assert rows(client, "rollouts.csv?outcome=Completed") == []
    assert rows(client, f"rollouts.csv?at={stamp(-1)}") == []
    assert len(client.get("/api/v1/clusters/eu/apps/stuck/history").json()["rollouts"]) == 1


def test_a_past_record_has_the_rollouts_percent_and_not_the_upgrades(client):
    (record,) = client.get("/api/v1/rollouts", {"name": "both", "at": stamp(5)}).json()["items"]
    assert (record["percent"], record["machines"]) == (40, None)


@pytest.mark.parametrize(
    ("route", "before"), [("clusters.csv?", "observedAt"), (f"wave.csv?version={NEW}&", "blockers")]
)
def test_rollout_columns_follow_the_released_columns(client, route, before):
    (row,) = rows(client, f"{route}name=stuck")
    assert list(row).index("rolloutState") > list(row).index(before)
    assert (row["state"], row["rolloutState"], row["rolloutWaitingOn"]) == (
        "UpToDate",
        "Stalled",
        "DrainBlocked",
    )


def test_a_reason_stays_text(visit):
    give_rollout("calm", reason=MARKUP)
    for url in ("/", "/rollouts", "/clusters/eu/apps/calm"):
        page = visit(url)
        assert "id=injected" in page.html
        assert MARKUP not in page.html


def test_metrics_tell_a_rollouts_waits_from_an_upgrades(client):
    store(fleet_cluster("new", initialized=False), fleet_cluster("old", deleting=True), source="us")
    lines = client.get("/metrics").content.decode().splitlines()
    labels = 'cluster="stuck",namespace="apps"'
    assert [line for line in lines if line.startswith("capiscope_rollout") and labels in line] == [
        f'capiscope_rollout_state{{{labels},source="eu",state="Stalled"}} 1.0',
        f'capiscope_rollout_done_ratio{{{labels},source="eu"}} 0.4',
        f'capiscope_rollout_progress_age_seconds{{{labels},source="eu"}} 600.0',
        f'capiscope_rollout_waiting{{{labels},reason="DrainBlocked",source="eu"}} 1.0',
    ]
    assert ClusterSnapshot.objects.filter(source__name="us").exclude(cause="").exists()
    assert not [line for line in lines if "upgrade_waiting{" in line and 'cluster="both"' not in line]


def test_the_terminal_report_names_a_rollout_and_its_cause():
    clusters = tuple(map(load.stored_report, ClusterSnapshot.objects.filter(name__in=("calm", "stuck"))))
    print_report(FleetReport(clusters=clusters, cluster_classes=(), sources=()), output := io.StringIO())
    text = " ".join(output.getvalue().split())
    assert "WORKERS apps/stuck RolloutStalled 40%" in text
    assert f"apps/stuck Rollout {REASON} apps/stuck DrainBlocked Machine stuck-md-1: cannot evict" in text
    assert text.endswith("2 clusters: 1 RolloutStalled, 1 UpToDate.")
