"""The product's settings, kept away from the user's own data and clusters.

The tests use SQLite, or the PostgreSQL server that CAPISCOPE_TEST_DATABASE_URL names.
"""

import atexit
import os
import shutil
import tempfile

for _name in list(os.environ):
    if _name.startswith("CAPISCOPE_") and not _name.startswith("CAPISCOPE_TEST_"):
        del os.environ[_name]

_folder = tempfile.mkdtemp(prefix="capiscope-test-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["CAPISCOPE_DATA_DIR"] = _folder
os.environ["CAPISCOPE_DATABASE_URL"] = os.environ.get("CAPISCOPE_TEST_DATABASE_URL", "")
os.environ["KUBECONFIG"] = os.devnull

from dashboard.settings import *  # noqa: E402, F403

# Programs that tests start get a database of their own.
del os.environ["CAPISCOPE_DATABASE_URL"]
