from contextlib import closing

import pytest

from tests.end_to_end.fleet import SilentServer
from tests.end_to_end.installation import Installation
from tests.end_to_end.packages import runtime_environment


@pytest.fixture
def capiscope(tmp_path):
    with closing(Installation(tmp_path)) as installation:
        yield installation


@pytest.fixture
def silent_server():
    with closing(SilentServer()) as server:
        yield server


@pytest.fixture
def kubeconfig(api_server, tmp_path):
    return api_server.kubeconfig(tmp_path / "kubeconfig")


@pytest.fixture(scope="session")
def installed_python(tmp_path_factory):
    return runtime_environment(tmp_path_factory.mktemp("installed"))
