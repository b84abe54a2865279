"""The released databases migrate whole, and give the answers that they gave."""

import pytest

from tests.released import corrections
from tests.released.answers import differences, released_answers, unexplained
from tests.released.corrections import Correction
from tests.released.installations import RELEASE, Installation

KEPT_ROWS = {
    "collector_source": "id, name, settings, observed_at",
    "collector_coverage": "id, source_id, first_at, last_at, complete",
    "collector_storedobject": 'source_id, "key"',
    "collector_upgrade": "id, source_id, name, started_at, finished_at",
    "dashboard_token": "name, digest, grants, expires_at, revoked_at",
}
# Judging again may add to these.
KEPT_HISTORY = {
    "collector_clustersnapshot": "id, source_id, namespace, name, valid_from",
    "collector_clusterdocument": "snapshot_id",
    "collector_classsnapshot": "id, source_id, namespace, name, valid_from",
}

SQLITE_SCHEMA = (
    "SELECT t.name, c.name, c.type, c.'notnull', c.dflt_value, c.pk"
    " FROM sqlite_master t, pragma_table_info(t.name) c",
    "SELECT t.name, k.'from', k.'table' FROM sqlite_master t, pragma_foreign_key_list(t.name) k",
    "SELECT name, sql FROM sqlite_master WHERE type = 'index'",
)
POSTGRES_SCHEMA = (
    "SELECT table_name, column_name, data_type, is_nullable, column_default"
    " FROM information_schema.columns WHERE table_schema = 'public'",
    "SELECT conrelid::regclass::text, pg_get_constraintdef(oid)"
    " FROM pg_constraint WHERE connamespace = 'public'::regnamespace",
    "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
)


def rows(installation, tables):
    return {
        table: installation.sql(f"SELECT {columns} FROM {table} ORDER BY {columns}")
        for table, columns in tables.items()
    }


@pytest.fixture(params=["sqlite", "postgresql"])
def installation(request, tmp_path):
    if request.param == "sqlite":
        return Installation.on_sqlite(RELEASE, tmp_path)
    return Installation.on_postgres(RELEASE, tmp_path, request.getfixturevalue("postgres_url"))


def test_a_released_database_migrates_whole_and_gives_the_same_answers(installation):
    kept, history = rows(installation, KEPT_ROWS), rows(installation, KEPT_HISTORY)
    assert [len(found) for found in (kept | history).values()] == [4, 32, 82, 7, 1, 57, 57, 15]

    installation.capiscope("migrate")

    assert rows(installation, KEPT_ROWS) == kept
    for table, found in rows(installation, KEPT_HISTORY).items():
        assert found[: len(history[table])] == history[table]
    for table in ("clusterdocument", "classsnapshot", "upgrade"):
        assert installation.sql(f"SELECT count(*) FROM collector_{table} WHERE format = 1") == [(0,)]
    assert "reader" in installation.capiscope("token", "list").stdout
    released = released_answers(RELEASE)
    if report := unexplained(released, installation.ask(released), corrections.RECORDINGS):
        pytest.fail(report, pytrace=False)


def test_a_new_database_has_the_tables_and_indexes_of_a_migrated_one(installation, tmp_path, request):
    """A new one takes the squashed migration."""
    url = installation.url and request.getfixturevalue("postgres_server").create_database()
    new = Installation(tmp_path / "new", url)
    for each in (installation, new):
        each.capiscope("migrate")
    for query in POSTGRES_SCHEMA if url else SQLITE_SCHEMA:
        assert set(new.sql(query)) == set(installation.sql(query)) != set()


@pytest.mark.parametrize(
    ("was", "now", "places"),
    [
        ({"a": 1}, {"a": 1, "b": 2}, []),
        ({"message": "Old words", "reason": "It runs"}, {"message": "New", "reason": "It still runs"}, []),
        ({"reason": "Draining"}, {"reason": "DrainBlocked"}, ["reason"]),
        ({"message": "Old words", "a": None}, {}, ["message", "a"]),
        ({"items": [{"a": 1}, {"a": 2}]}, {"items": [{"a": 1}, {"a": 3}]}, ["items.1.a"]),
        ({"items": [1]}, {"items": [1, 2]}, ["items"]),
    ],
)
def test_only_new_keys_and_reworded_messages_are_no_difference(was, now, places):
    assert [place for place, _, _ in differences(was, now)] == places


def test_a_correction_explains_only_the_value_that_it_names():
    released, fix = {"/a?at=1": {"state": "Done"}}, [Correction("/a", "state", "Unknown", "No evidence.")]

    assert unexplained(released, {"/a?at=1": {"state": "Unknown"}}, fix) == ""
    assert '/a?at=1 state: was "Done", is "Held"' in unexplained(
        released, {"/a?at=1": {"state": "Held"}}, fix
    )
    assert "explains nothing" in unexplained(released, released, fix)
