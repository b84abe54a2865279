"""Real servers. Each starts when a test first asks for it, and is as new for every test."""

import pytest

from tests.support.receiver import Webhook
from tests.support.servers import ApiServer, Postgres, Redis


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
