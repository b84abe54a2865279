"""What the release worked out on reading is stored by the migration. README.md tells each source's story."""

import json
from itertools import groupby, pairwise

import pytest

from tests.released import corrections
from tests.released.answers import released_answers, unexplained
from tests.released.installations import DEADLINES, RELEASE, Installation
from tests.support.builders import NEW, cluster_class, shop, stamp

STALLS = {
    "recovers": [
        (0, None, "UpToDate"),
        (10, "UpToDate", "Upgrading"),
        (40, "Upgrading", "Stalled"),
        (60, "Stalled", "Upgrading"),
        (70, "Upgrading", "UpToDate"),
    ],
    "stuck": [(0, None, "UpToDate"), (10, "UpToDate", "Upgrading"), (40, "Upgrading", "Stalled")],
    "found-stalled": [(80, None, "Stalled")],
}
SILENT = "/api/v1/clusters/silent/team/shop"
BLOCKED = f"/api/v1/clusters?source=polled&cause=DrainBlocked&at={stamp(24)}"
CURRENT = "/api/v1/clusters?state=Stalled"
# All but the ids, which depend on the order of writing, and what a later judgement may add.
SNAPSHOTS = """
    SELECT source_id, name, valid_from, state, findings, cause, end_of_life, gate_facts,
        report, summary, changes
    FROM collector_clustersnapshot JOIN collector_clusterdocument ON snapshot_id = id
    WHERE valid_from < '2026-07-01' ORDER BY source_id, name, valid_from, id
"""


def history_of(name):
    return f"/api/v1/clusters/polled/team/{name}/history"


@pytest.fixture(scope="module")
def migrated(tmp_path_factory):
    installation = Installation.on_sqlite(DEADLINES, tmp_path_factory.mktemp("deadlines"))
    installation.capiscope("migrate")
    return installation


@pytest.fixture(scope="module")
def today(migrated):
    return migrated.ask([*released_answers(DEADLINES), *map(history_of, STALLS), SILENT, BLOCKED, CURRENT])


def test_what_came_due_shows_from_the_same_moment_as_before(today):
    released = {path: answer for path, answer in released_answers(DEADLINES).items() if SILENT not in path}

    if report := unexplained(released, today, corrections.DEADLINES):
        pytest.fail(report, pytrace=False)


def test_snapshots_are_split_alike_on_postgresql(today, postgres_url, tmp_path):
    installation = Installation.on_postgres(RELEASE, tmp_path, postgres_url)
    installation.take_rows_of(Installation.on_sqlite(DEADLINES, tmp_path))

    installation.capiscope("migrate")

    past = [path for path in today if "at=" in path]
    assert installation.ask(past) == {path: today[path] for path in past}
    for path, history in installation.ask(map(history_of, STALLS)).items():
        assert history["changes"] == today[path]["changes"]


def test_a_deadline_that_no_reading_followed_has_not_come_due(today):
    late = f"{SILENT}?at={stamp(90)}"
    assert released_answers(DEADLINES)[late]["upgrade"]["state"] == "Stalled"

    for path in (late, SILENT):
        assert today[path]["upgrade"]["state"] == "Upgrading"
        assert [wait["reason"] for wait in today[path]["upgrade"]["waitingOn"]] == [
            "NodeNotJoined",
            "Draining",
        ]


def test_filters_find_the_stored_stalls_and_causes(today):
    assert {item["name"] for item in today[CURRENT]["items"]} == {"stuck", "drains", "found-stalled"}
    assert [item["name"] for item in today[BLOCKED]["items"]] == ["drains"]


@pytest.mark.parametrize("name", STALLS)
def test_a_stall_enters_the_history_once(today, name):
    changes = [c for c in reversed(today[history_of(name)]["changes"]) if c["kind"] in ("Seen", "State")]

    assert [(c["at"], c["before"], c["after"]) for c in changes] == [
        (stamp(minute), before, after) for minute, before, after in STALLS[name]
    ]
    assert all(c["message"] for c in changes if c["kind"] == "State" and c["after"] == "Stalled")


def test_the_pieces_of_a_history_leave_no_gap_and_end_in_one_current_snapshot(migrated):
    rows = migrated.sql(
        "SELECT source_id, name, valid_from, valid_to, span FROM collector_clustersnapshot "
        "ORDER BY 1, 2, 3, id"
    )
    histories = [list(history) for _, history in groupby(rows, key=lambda row: row[:2])]

    assert len(histories) == 8
    for history in histories:
        assert all(earlier[3] == later[2] and earlier[4] is not None for earlier, later in pairwise(history))
        assert history[-1][3:] == (None, None)


def test_only_a_source_that_was_last_read_whole_gets_a_scope(migrated):
    stored = migrated.sql("SELECT name, scope FROM collector_source")

    assert {name: scope and json.loads(scope)["class_namespaces"] for name, scope in stored} == {
        "polled": [None],
        "silent": ["team"],
        "calendar": [],
        "partial": None,
    }


def test_an_interrupted_migration_can_be_run_again(migrated, tmp_path):
    installation = Installation.on_sqlite(DEADLINES, tmp_path)
    [(last,)] = installation.sql("SELECT max(id) FROM collector_clustersnapshot WHERE name = 'supported'")
    installation.sql(
        f"CREATE TRIGGER interrupt BEFORE UPDATE ON collector_clusterdocument WHEN OLD.snapshot_id = {last} "
        "BEGIN SELECT RAISE(ABORT, 'interrupted'); END"
    )
    assert "interrupted" in installation.capiscope("migrate", succeeds=False).stderr
    assert installation.sql("SELECT DISTINCT format FROM collector_clusterdocument ORDER BY 1") == [
        (1,),
        (2,),
    ]
    installation.sql("DROP TRIGGER interrupt")

    installation.capiscope("migrate")

    assert installation.sql(SNAPSHOTS) == migrated.sql(SNAPSHOTS)


def test_a_later_ingest_goes_on_with_the_open_upgrade(tmp_path):
    installation = Installation.on_sqlite(DEADLINES, tmp_path)
    finished = {"kind": "List", "items": [cluster_class(), *shop(NEW, [NEW], [NEW, NEW])]}

    installation.capiscope("migrate")
    installation.capiscope("ingest", "-", "--source=silent", f"--at={stamp(30)}", stdin=json.dumps(finished))

    upgrades, cluster = installation.ask(["/api/v1/upgrades?source=silent", SILENT]).values()
    assert [(u["startedAt"], u["finishedAt"], u["outcome"]) for u in upgrades["items"]] == [
        (stamp(10), stamp(30), "Completed")
    ]
    assert cluster["upgrade"]["state"] == "UpToDate"
