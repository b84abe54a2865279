import pytest

from tests.deploy.chart import Tools


@pytest.fixture
def tools(tmp_path):
    """With no cluster."""
    return Tools(tmp_path)


@pytest.fixture
def admin(api_server, tmp_path):
    return Tools(tmp_path, api_server.kubeconfig(tmp_path / "admin.kubeconfig", "admin"))
