"""Behind a real PgBouncer in transaction mode, with the smallest pool that is supported."""

import os

import psycopg
import pytest

from tests.end_to_end.fleet import stages
from tests.support.needs import program
from tests.support.processes import Server


class PgBouncer(Server):
    def __init__(self, postgres_port, database):
        super().__init__()
        self.url = f"postgres://capiscope@127.0.0.1:{self.port}/{database}"
        self.postgres_port = postgres_port

    def prepare(self):
        # PgBouncer refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder.chmod(0o755)
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres_port} user=capiscope\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
        )

    def command(self):
        return [program("pgbouncer"), "pgbouncer.ini"]

    def is_ready(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@pytest.fixture
def pooled_url(postgres_server, postgres_url):
    with PgBouncer(postgres_server.port, postgres_url.rpartition("/")[2]) as pooler:
        yield pooler.url


def test_migrations_take_turns_and_nothing_is_left_on_the_pooled_connections(
    capiscope, pooled_url, api_server, kubeconfig
):
    capiscope.environment["CAPISCOPE_DATABASE_URL"] = pooled_url
    api_server.hold(stages()[0])

    runs = [capiscope.start("migrate") for _ in range(3)]

    assert [run.popen.wait(120) for run in runs] == [0, 0, 0], [run.output for run in runs]
    assert sum("Applying" in run.output for run in runs) == 1
    status, output = capiscope.run("poll", KUBECONFIG=str(kubeconfig))
    assert (status, "test: Ok" in output) == (0, True), output
    # Two open transactions take both of the pool's connections.
    with psycopg.connect(pooled_url) as first, psycopg.connect(pooled_url) as second:
        for client in (first, second):
            assert client.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)
            assert client.execute("SELECT * FROM pg_locks WHERE locktype = 'advisory'").fetchall() == []
            assert client.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
