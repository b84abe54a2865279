"""What a test needs from outside the repository. Missing, it skips the test, or fails it in CI."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def unavailable(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared(*parts):
    """A path in the reference data set, which lies beside the checkout and is read in place."""
    folder = Path(os.environ.get("CAPISCOPE_TEST_DATA", ROOT.parent / "shared"))
    # A lone clone has none of it, even in CI. A folder that was named, or has a hole, is a mistake.
    if "CAPISCOPE_TEST_DATA" not in os.environ and not (folder / "recordings").is_dir():
        pytest.skip("the reference data set is not beside the checkout", allow_module_level=True)
    path = folder.joinpath(*parts)
    if not path.exists():
        unavailable(f"the reference data set has no {'/'.join(parts)}")
    return path


def program(name):
    """A server program, from those that `.ci/run` installs or else from PATH."""
    found = shutil.which(name, path=ROOT / ".tools/servers/bin") or shutil.which(name)
    if found is None:
        unavailable(f"{name} is not installed")
    return found
