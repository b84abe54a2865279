import pytest

from collector.models import ClusterSnapshot
from dashboard.api import openapi
from dashboard.queries import parameters
from dashboard.queries.filters import Menu
from dashboard.queries.matching import one_of
from tests.support.builders import NEW, OLD, fleet_cluster
from tests.support.dumps import store
from tests.support.pages import Page

pytestmark = pytest.mark.django_db


@pytest.fixture
def declared(monkeypatch):
    alias = parameters.texts(
        "alias", "Another name.", where={ClusterSnapshot: one_of("name")}, label="Alias", menu=Menu("name")
    )
    for offered in (parameters.CLUSTERS, parameters.UPGRADES):
        monkeypatch.setitem(offered, alias.name, alias)
    monkeypatch.setattr(openapi, "_description", openapi._description.__wrapped__)


def test_one_declaration_gives_the_form_the_query_the_menu_and_the_openapi_parameter(declared, client):
    store(*(fleet_cluster(name, NEW, workers=[OLD, NEW]) for name in ("shop", "blog")))

    for route in ("clusters", "upgrades"):
        assert [item["name"] for item in client.get(f"/api/v1/{route}?alias=shop").json()["items"]] == [
            "shop"
        ]
    refused = client.get("/api/v1/clusters", {"alias": ["shop"] * 101}).json()
    assert refused["invalidParams"] == [{"name": "alias", "reason": "Give it at most 100 times."}]

    page = Page(client.get("/?alias=shop"))
    assert page.names == ["shop"]
    assert '<option value="blog">blog</option><option value="shop" selected>' in page.html

    described = client.get("/api/v1/openapi.json").json()["paths"]["/clusters"]["get"]["parameters"]
    assert [each["description"] for each in described if each["name"] == "alias"] == ["Another name."]


def test_search_finds_a_source_in_any_case_and_takes_its_words_literally(client):
    store(fleet_cluster("shop"), source="Ärzte (eu)")
    found = {q: client.get("/api/v1/clusters", {"q": q}).json()["total"] for q in ("ärzte", "(EU)", "ä.zte")}
    assert found == {"ärzte": 1, "(EU)": 1, "ä.zte": 0}
