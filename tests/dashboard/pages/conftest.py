import pytest
import time_machine

from tests.support.builders import at
from tests.support.pages import Page


@pytest.fixture
def clock():
    with time_machine.travel(at(10), tick=False) as traveller:
        yield traveller


@pytest.fixture
def visit(client, db, clock):
    def get(url, status=200, headers=None, **query):
        response = client.get(url, query or None, headers=headers)
        assert response.status_code == status, url
        return Page(response)

    return get
