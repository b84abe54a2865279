"""The suite itself uses SQLite. What depends on the database runs a second time here."""

import os
import subprocess
import sys

from tests.support.needs import ROOT

FOLDERS = ["tests/collector/store", "tests/dashboard/queries", "tests/dashboard/api"]


def test_the_storage_and_query_tests_pass_on_postgresql(postgres_url):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *FOLDERS],
        cwd=ROOT,
        env=environment | {"CAPISCOPE_TEST_DATABASE_URL": postgres_url},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-2000:]
