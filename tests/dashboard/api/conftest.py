import pytest
import time_machine

from tests.support.builders import at


@pytest.fixture
def clock():
    with time_machine.travel(at(10), tick=False) as traveller:
        yield traveller


@pytest.fixture
def api(client, db, clock):
    """Gives the JSON of a route, or of a URL that a reply gave."""

    def get(route, status=200, **query):
        response = client.get(route if route.startswith("/") else f"/api/v1/{route}", query)
        assert response.status_code == status, response.content
        assert response["Content-Type"] == (
            "application/json" if status == 200 else "application/problem+json"
        )
        return response.json()

    return get


@pytest.fixture
def names(api):
    def listed(route="clusters", **query):
        return [item["name"] for item in api(route, **query)["items"]]

    return listed
