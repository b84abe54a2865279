"""The suite itself uses SQLite. What depends on the database runs a second time here."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import ROOT

FOLDERS = ["tests/collector/store", "tests/dashboard/queries", "tests/dashboard/api"]
# These take longest, and exercise rules more than SQL.
LONG = (
    "replay or recording or schemathesis or fits_its_schema or observed or each_point or oracle"
    " or nothing_kept or real_upgrades or never_done or three_rings"
)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    "chosen", [f"not ({LONG})", pytest.param(LONG, marks=pytest.mark.thorough)], ids=["most", "long"]
)
def test_the_storage_and_query_tests_pass_on_postgresql(postgres_url, chosen):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *FOLDERS],
        cwd=ROOT,
        env=environment | {"CAPISCOPE_TEST_DATABASE_URL": postgres_url},
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-2000:]
