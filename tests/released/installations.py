"""A release's database, restored where today's `capiscope` command can work on it."""

import gzip
import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg

from tests.support.needs import ROOT, program

RELEASE = Path(__file__).parent / "a4af816"
DEADLINES = RELEASE / "deadlines"


class Installation:
    def __init__(self, folder, url=""):
        self.folder, self.url = folder, url

    @classmethod
    def on_sqlite(cls, release, folder):
        stored = gzip.decompress((release / "capiscope.sqlite3.gz").read_bytes())
        (folder / "capiscope.sqlite3").write_bytes(stored)
        return cls(folder)

    @classmethod
    def on_postgres(cls, release, folder, url):
        dump = gzip.decompress((release / "postgresql.sql.gz").read_bytes())
        # A server older than the dump refuses timeouts that it does not know. Zero is their default.
        dump = re.sub(rb"(?m)^SET \w+_timeout = 0;$", b"", dump)
        command = [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
        done = subprocess.run(command, input=dump, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return cls(folder, url)

    def take_rows_of(self, other):
        """Replaces a PostgreSQL database's rows with those of a SQLite file of the same release."""
        with closing(sqlite3.connect(other.folder / "capiscope.sqlite3")) as file, self._connect() as server:
            server.execute("SET session_replication_role = replica")
            server.execute("SET TIME ZONE 'UTC'")
            for (table,) in file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                if not table.startswith("collector_"):
                    continue
                rows = file.execute(f"SELECT * FROM {table}")
                names = [column[0] for column in rows.description]
                server.execute(f"DELETE FROM {table}")
                columns = ", ".join(f'"{name}"' for name in names)
                with server.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
                if "id" in names:
                    sequence = f"pg_get_serial_sequence('{table}', 'id')"
                    server.execute(f"SELECT setval({sequence}, max(id)) FROM {table}")

    def capiscope(self, *arguments, **options):
        return self._python("-c", "from dashboard.cli import main; main()", *arguments, **options)

    def ask(self, paths):
        """The reply to each path: parsed JSON, or else text."""
        return json.loads(self._python("-m", "tests.released.ask", stdin=json.dumps(list(paths))).stdout)

    def sql(self, statement):
        with closing(self._connect()) as connection:
            return connection.execute(statement).fetchall()

    def _connect(self):
        if self.url:
            return psycopg.connect(self.url, autocommit=True)
        return sqlite3.connect(self.folder / "capiscope.sqlite3")

    def _python(self, *arguments, stdin="", succeeds=True):
        settings = {
            "CAPISCOPE_DATA_DIR": str(self.folder),
            "CAPISCOPE_DATABASE_URL": self.url,
            "KUBECONFIG": os.devnull,
        }
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=os.environ | settings,
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stderr[-3000:]
        return done
