"""A release's database, restored where today's `capiscope` command can work on it."""

import gzip
import json
import os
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
        command = [program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
        done = subprocess.run(command, input=dump, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return cls(folder, url)

    def capiscope(self, *arguments, **options):
        return self._python("-c", "from dashboard.cli import main; main()", *arguments, **options)

    def ask(self, paths):
        """The reply to each path: parsed JSON, or else text."""
        return json.loads(self._python("-m", "tests.released.ask", stdin=json.dumps(list(paths))).stdout)

    def sql(self, statement):
        if self.url:
            connection = psycopg.connect(self.url, autocommit=True)
        else:
            connection = sqlite3.connect(self.folder / "capiscope.sqlite3")
        with closing(connection):
            return connection.execute(statement).fetchall()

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
