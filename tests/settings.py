"""The product's settings, kept away from the user's own data and clusters."""

import os
import tempfile

os.environ["CAPISCOPE_DATA_DIR"] = tempfile.mkdtemp(prefix="capiscope-test-")
os.environ["KUBECONFIG"] = os.devnull

from dashboard.settings import *  # noqa: F403
