import os

import pytest

from tests.support.live import cluster
from tests.support.relay import Relay


@pytest.fixture(autouse=True)
def _no_proxy_of_the_user(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server(api_server):
    """Holds the cluster team-a/shop."""
    api_server.put(cluster())
    return api_server


@pytest.fixture
def kubeconfig(tmp_path):
    return tmp_path / "kubeconfig"


@pytest.fixture
def relay(server):
    with Relay(server) as relay:
        yield relay
