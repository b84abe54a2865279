"""Real servers. Each starts when a test first asks for it, and is as new for every test."""

import pytest

from tests.support.receiver import Webhook
from tests.support.servers import ApiServer, Postgres, Redis

SLOW = ("tests/test_on_postgres.py", "tests/browser/", "tests/end_to_end/", "tests/deploy/")


def pytest_collection_modifyitems(items):
    """Slow files go first, so that the run does not end with one process working alone."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


@pytest.fixture(scope="session")
def session_api_server():
    with ApiServer() as server:
        yield server


@pytest.fixture(scope="session")
def session_redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def session_postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def api_server(session_api_server):
    session_api_server.reset()
    return session_api_server


@pytest.fixture
def redis_server(session_redis):
    session_redis.reset()
    return session_redis


@pytest.fixture
def postgres_server(session_postgres):
    session_postgres.start()
    return session_postgres


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    return postgres_server.create_database()


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
        server.shutdown()
