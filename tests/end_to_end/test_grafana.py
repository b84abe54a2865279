"""The shipped dashboard's queries, on a real Prometheus that scrapes the demo."""

import json
import re

import pytest
import urllib3

from tests.deploy.chart import DEPLOY, Tools
from tests.end_to_end.installation import Installation
from tests.support.needs import program
from tests.support.processes import Server, wait_until

DASHBOARD = json.loads((DEPLOY / "grafana.json").read_text())
QUERIES = {panel["title"]: panel["targets"][0]["expr"] for panel in DASHBOARD["panels"]}


class Prometheus(Server):
    def __init__(self, address):
        super().__init__()
        # Two targets stand for two replicas, which no panel may count twice.
        replicas = [{"targets": [address], "labels": {"pod": pod}} for pod in "ab"]
        job = {"job_name": "capiscope", "scrape_interval": "5s", "static_configs": replicas}
        (self.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))

    def command(self):
        listen = f"--web.listen-address=127.0.0.1:{self.port}"
        return [program("prometheus"), listen, "--config.file=prometheus.yml", "--storage.tsdb.path=data"]

    def is_ready(self):
        try:
            return (
                urllib3.request("GET", f"http://127.0.0.1:{self.port}/-/ready", retries=False).status == 200
            )
        except urllib3.exceptions.HTTPError:
            return False

    def query(self, expression, source=".*"):
        expression = expression.replace("$source", source).replace("$namespace", ".*")
        url = f"http://127.0.0.1:{self.port}/api/v1/query"
        answer = urllib3.request("GET", url, fields={"query": expression}).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    def number(self, expression, **variables):
        (series,) = self.query(expression, **variables)
        return float(series["value"][1])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("demo"))
    try:
        installation.serve("--demo")
        wait_until(
            lambda: installation.items("plans") and installation.items("clusters?state=Stalled"), "the demo"
        )
        yield installation
    finally:
        installation.close()


@pytest.fixture(scope="module")
def prometheus(demo):
    with Prometheus(demo.url.removeprefix("http://")) as server:
        wait_until(lambda: len(server.query("capiscope_sources")) == 2, "both replicas to be scraped")
        yield server


# No source of the demo need be stale.
@pytest.mark.parametrize("title", sorted(QUERIES.keys() - {"Stale sources"}))
def test_each_panel_shows_something_of_the_demo(prometheus, title):
    assert any(float(series["value"][1]) > 0 for series in prometheus.query(QUERIES[title]))


def test_each_variable_has_values(prometheus):
    for variable in DASHBOARD["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        assert len({series["metric"][label] for series in prometheus.query(selector)}) > 1


def test_replicas_are_counted_once_and_none_is_zero(prometheus, demo):
    stale = sum(source["stale"] for source in demo.items("sources"))
    assert prometheus.number(QUERIES["Stale sources"]) == stale
    assert prometheus.number(QUERIES["Clusters"]) == prometheus.number(
        'count(capiscope_cluster_health{pod="a"})'
    )
    assert prometheus.number(QUERIES["Stalled"], source="no-such") == 0


def test_the_chart_offers_the_dashboard_as_it_is(tmp_path):
    objects = Tools(tmp_path).render({"monitoring": {"grafanaDashboard": True}})
    (offered,) = (obj for obj in objects if "grafana_dashboard" in obj["metadata"].get("labels", {}))
    assert json.loads(offered["data"]["capiscope.json"]) == DASHBOARD
