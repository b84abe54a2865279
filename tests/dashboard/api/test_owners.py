"""The configured labels and links, from the file to the pages, JSON, CSV and metrics."""

import csv

import pytest

from collector.config import ConfigError, load
from collector.store import fleet_settings
from tests.support.builders import NEW, at, edit, shop
from tests.support.pages import Page, blocked_shop
from tests.support.recordings import ingest

PART_OF = "app.kubernetes.io/part-of"
FILE = f"""
labels: [team, {PART_OF}]
links:
  - {{name: Argo, url: "https://argo.example.com/{{source}}/{{name}}?ns={{namespace}}"}}
  - {{name: Runbook, url: "https://wiki.example.com/{{labels.team}}"}}
"""


def settings_in(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    return load(tmp_path / "c.yaml").fleet


@pytest.fixture
def owned(db, clock, tmp_path):
    def labelled(objects, name, **labels):
        return edit(objects, name, metadata={"labels": labels})

    fleet_settings.store(settings_in(tmp_path, FILE))
    objects = [
        *labelled(blocked_shop(name="till"), "till", team="pay", **{PART_OF: "shop"}),
        *labelled(shop(name="bank"), "bank", team="pay"),
        *labelled(shop(name="blog"), "blog", team="payroll"),
        *labelled(shop(name="blank"), "blank", team=""),
        *labelled(shop(name="odd"), "odd", team="=a/b?c#d"),
        *labelled(shop(name="stray"), "stray", steam="pay"),
    ]
    # An unreadable date is a finding.
    objects = edit(objects, "till", metadata={"annotations": {"capiscope/acknowledged-until": "soon"}})
    ingest(objects, at(9), "eu/1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("labels: [a.b, a-b]", "both label_a_b"),
        ("labels: team, env", "must list label keys"),
        ("labels: [a, b, c, d, e, f, g, h, i]", "at most 8"),
        ("links: [{name: a}]", "needs a url"),
        *(
            (f"links: [{{name: a, url: '{url}'}}]", cause)
            for url, cause in {
                "javascript:alert(1)": "http or https",
                "ftp://example.com/": "http or https",
                "{labels.url}": "http or https",
                "https:///{name}": "http or https",
                "https://example.com\\{name}": "http or https",
                "https://{name}.example.com/": "in its host",
                "https://example.com{labels.a/b}": "in its host",
                "https://example.com:{name}/": "in its host",
                "https://ada:hunter2@example.com/": "no user or password",
                "https://example.com/{cluster}": "unknown placeholder {cluster}",
                "https://example.com/{labels.}": "unknown placeholder",
                "https://example.com/{name": "a brace",
            }.items()
        ),
    ],
)
def test_a_mistake_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigError) as refusal:
        settings_in(tmp_path, text)
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_links_escape_their_values_and_need_their_labels(owned, api, client):
    urls = {item["name"]: item["url"] for item in api("clusters")["items"]}
    space = api(urls["odd"])["namespace"]

    assert api(urls["odd"])["links"] == [
        {"name": "Argo", "url": f"https://argo.example.com/eu%2F1/odd?ns={space}"},
        {"name": "Runbook", "url": "https://wiki.example.com/%3Da%2Fb%3Fc%23d"},
    ]
    assert [link["name"] for name in ("stray", "blank") for link in api(urls[name])["links"]] == ["Argo"] * 2
    page = Page(client.get(urls["bank"].removeprefix("/api/v1")))
    assert page.link("Runbook") == "https://wiki.example.com/pay"


def test_a_label_parameter_is_short_for_a_selector(owned, api, names):
    assert names(sort="name", **{"label.team": ["pay", "payroll"]}) == ["bank", "blog", "till"]
    assert names(selector=f"!{PART_OF}", **{"label.team": "pay"}) == ["bank"]
    assert api("gate", version=NEW, **{"label.team": "pay"})["scope"]["selector"] == "team=pay"
    for route, name, value in (("clusters", "label.team", "a,b"), ("clusters", "label.a,b", "c")):
        assert api(route, 400, **{name: value})["invalidParams"][0]["name"] == name
    api("sources", 400, **{"label.team": "pay"})


@pytest.mark.parametrize("route", ["clusters", "wave", "upgrades", "machines", "findings"])
def test_labels_are_the_last_columns_of_a_csv(owned, client, route):
    query = {"name": "till"} | ({"version": NEW} if route == "wave" else {})
    text = client.get(f"/api/v1/{route}.csv", query).getvalue().decode()

    header, *rows = csv.reader(text.splitlines())
    assert header[-2:] == ["label.team", f"label.{PART_OF}"]
    assert {tuple(row[-2:]) for row in rows} == {("pay", "shop")}


@pytest.mark.parametrize("path", ["/?", f"/wave?version={NEW}&", "/upgrades?", "/machines?"])
def test_a_list_has_a_column_and_a_menu_for_each_label(owned, client, path):
    page = Page(client.get(f"{path}label.team=pay"))

    assert '<td data-label="team" class="owner">pay</td>' in page.html
    assert '<option value="pay" selected>pay</option>' in page.html
    # A menu offers the values of its own list, and payroll has had no upgrade.
    assert ('<option value="payroll">' in page.html) == (path != "/upgrades?")
    assert "blog" not in page.text
    assert "label.team=pay" in page.link("CSV")
    assert "label.team" not in page.link("Clear")


def test_the_info_metric_carries_the_labels(owned, client):
    lines = client.get("/metrics").content.decode().splitlines()
    till = next(line for line in lines if line.startswith('capiscope_cluster_info{cluster="till"'))

    assert 'label_app_kubernetes_io_part_of="shop",label_team="pay"' in till


@pytest.mark.parametrize(
    ("route", "query"), [("summary", {}), ("wave", {"version": NEW, "position": "Done", "ready": "true"})]
)
def test_each_total_links_to_exactly_its_clusters(owned, api, route, query):
    rows = api(route, by="team", **query)["by"]["rows"]

    totals = [(row["value"], row["clusters"]) for row in rows]
    assert totals == [("", 1), ("=a/b?c#d", 1), ("pay", 2), ("payroll", 1), (None, 1)]
    assert rows.pop(1)["url"] is None
    for row in rows:
        for count in (row, *(count for found in row["counts"].values() for count in found.values())):
            teams = [item["labels"].get("team") for item in api(count["url"])["items"]]
            assert teams == [row["value"]] * count["clusters"]


@pytest.mark.parametrize("path", ["/?", f"/wave?version={NEW}&"])
def test_the_page_totals_by_a_label(owned, client, path):
    page = Page(client.get(f"{path}by=team"))

    assert "No team label 1" in page.text
    url = next(url for text, url in page.links if text == "2" and "label.team=pay" in url)
    assert sorted(Page(client.get(url)).names) == ["bank", "till"]
