"""What people type or paste leads somewhere."""

import html
import os
import re
import shlex
import subprocess
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command

from collector import config
from collector.models import ClusterSnapshot
from collector.store import sources
from collector.store.columns import MAX_CAUSE_WORDS_LENGTH
from dashboard.queries.filters import DEFAULT_LIMIT
from tests.support import builders
from tests.support.builders import NEW, at, fleet_cluster
from tests.support.dashboard import serve_dashboard
from tests.support.dumps import store
from tests.support.needs import program
from tests.support.pages import blocked_shop

dashboard = pytest.fixture(serve_dashboard)


@pytest.fixture
def fleet(db, clock):
    others = fleet_cluster("calm"), fleet_cluster("elder", "v1.30.2")
    for minute in (1, 40, 45):
        store(blocked_shop(), *others, at=at(minute))
    clock.move_to(at(45))


@pytest.mark.parametrize(
    ("route", "words", "expected"),
    [
        ("clusters", "v1.30", {"elder"}),
        ("clusters", "1.30.2", {"elder"}),
        ("clusters", "v1.3", set()),
        ("clusters", NEW, {"shop"}),
        ("clusters", "Disruption budget", {"shop"}),
        ("clusters", "drain blocked", {"shop"}),
        ("clusters", "disruption calm", set()),
        ("clusters", "end of life v1.30", {"elder"}),
        ("machines", NEW, {"shop-cp-0", "shop-md-2"}),
        ("machines", "v1.3", set()),
        ("machines", "disruption cp", {"shop-cp-0"}),
        ("upgrades", NEW, {"shop"}),
        ("upgrades", "drain", {"shop"}),
        ("upgrades", "v1.30", set()),
        ("events", "disruption", {"shop"}),
        ("events", NEW, {"shop"}),
    ],
)
def test_search_finds_versions_and_causes(client, fleet, route, words, expected):
    assert {item["name"] for item in client.get(f"/api/v1/{route}", {"q": words}).json()["items"]} == expected


def test_a_gate_does_not_choose_its_clusters_by_what_changes_as_they_move(client, fleet):
    for words, total in (("disruption", 0), (NEW, 0), ("shop", 1)):
        assert client.get("/api/v1/wave", {"version": NEW, "q": words}).json()["total"] == total


def test_a_long_message_keeps_the_row_narrow(db):
    store(blocked_shop(" ".join(f"pod-{n}" for n in range(400))), at=at(1))
    assert len(ClusterSnapshot.objects.get().cause_words) == MAX_CAUSE_WORDS_LENGTH


@pytest.mark.parametrize(
    "path", ["/findings", "/changes", "/plans", "/clusters/eu/apps/shop", "/api/v1/clusters", "/metrics"]
)
def test_a_trailing_slash_redirects_and_keeps_the_query(client, db, path):
    response = client.get(f"{path}/?q=a+b&q=%26")
    assert (response.status_code, response["Location"]) == (301, f"{path}?q=a+b&q=%26")


@pytest.mark.parametrize("path", ["/nothing/", "//nothing/", "//findings/"])
def test_a_slash_after_no_route_is_not_redirected(client, db, path):
    assert client.get("/", PATH_INFO=path).status_code == 404


def test_kubectl_lines_name_the_context_that_people_use_with_no_new_reading(visit, client, fleet, tmp_path):
    context, file = "it's $prod eu", tmp_path / "sources.yaml"
    file.write_text(f'sources: [{{name: eu, ingested: true, kubectlContext: "{context}"}}]')
    sources.register(config.load(file).sources[0])
    line = client.get("/api/v1/clusters/eu/team/shop").json()["upgrade"]["waitingOn"][0]["kubectl"]
    assert shlex.split(line)[:3] == ["kubectl", f"--context={context}", "-n"]
    for url in ("/", "/clusters/eu/team/shop", f"/wave?version={NEW}", f"/?at={builders.stamp(2)}"):
        assert line in visit(url).text


def test_every_example_on_the_api_page_works_as_written_past_the_first_page(
    client, transactional_db, clock, dashboard, settings
):
    count = DEFAULT_LIMIT + 1
    classes = [builders.cluster_class(version="v1beta1", name=f"class-{n}") for n in range(count)]
    classes.append(builders.definition("DevClusterTemplate", v1beta2="v1beta2"))
    stalled = [blocked_shop("A budget refuses", f"shop-{n}") for n in range(count)]
    for minute, workers in ((1, ["v1.35.0"]), (45, ["v1.36.0"])):
        moved = [fleet_cluster(f"next-{n}", "v1.36.0", workers=workers) for n in range(count)]
        store(*stalled, *moved, classes, at=at(minute), end_of_life={"1.36": at(10**6).date()})
    clock.move_to(at(45))
    host = f"127.0.0.1:{dashboard.server.server_port}"
    settings.ALLOWED_HOSTS = ["127.0.0.1"]
    page = client.get("/api-docs", HTTP_HOST=host).text
    token, function, *examples = map(
        html.unescape, re.findall(r'class="command"><code>(.*?)</code>', page, re.DOTALL)
    )
    path = os.pathsep.join([*(str(Path(program(name)).parent) for name in ("curl", "jq")), os.defpath])

    def run(example, secret=""):
        variables = {"PATH": path, "CAPISCOPE_TOKEN": secret}
        script = f"{function}\n{example}"
        return subprocess.run(
            ["sh", "-c", script], env=variables, capture_output=True, text=True, timeout=120
        )

    assert len(run(examples[0]).stdout.splitlines()) == count
    settings.ACCESS = "token"
    assert "401" in run(examples[0]).stderr
    secret = StringIO()
    arguments = re.fullmatch(r"export CAPISCOPE_TOKEN=\$\(capiscope (.*)\)", token)[1].split()
    call_command(*arguments, stdout=secret, stderr=StringIO())
    results = [run(example, secret.getvalue().strip()) for example in examples]
    assert [(result.stderr, "null" in result.stdout) for result in results] == [("", False)] * 7
    assert [len(set(result.stdout.splitlines())) for result in results] == [
        count,
        count,
        3,
        2,
        count,
        count,
        count,
    ]
    assert any("outcome=" in example for example in examples)
