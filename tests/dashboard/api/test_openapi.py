import html
import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests
import schemathesis
from django.utils import timezone

from collector.demo import seed
from dashboard.api.route_notes import NOTES
from dashboard.api.routes import ADDRESS, PLAN, ROUTES
from tests.support.needs import ROOT
from tests.support.thorough import some


@pytest.fixture
def document(live_server):
    seed(timezone.now())
    return f"{live_server.url}/api/v1/openapi.json"


@pytest.mark.parametrize("examples", some([5, 20]))
def test_schemathesis_finds_no_fault_with_any_of_its_checks(document, tmp_path, examples):
    program = Path(sys.executable).with_name("schemathesis")
    options = ["--checks=all", "--phases=fuzzing", f"--max-examples={examples}", "--generation-deterministic"]
    now = f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}"
    # OpenAPI cannot say that `at` is not in the future, nor that either a goal or a plan is required.
    # Nor can a pattern tell whether the time in `before` exists.
    # The web server turns a very long URL away before the route can.
    (tmp_path / "schemathesis.toml").write_text(
        "checks.negative_data_rejection.expected-statuses = [400, 404, 414]\n"
        f'parameters = {{ at = "{now}" }}\n'
        "[[operations]]\n"
        'include-path-regex = "^/events"\n'
        f'parameters = {{ before = "{now}_1", at = "{now}" }}\n'
        "[[operations]]\n"
        'include-path = "/gate"\n'
        f'parameters = {{ version = "v1.36", plan = "", ring = "", at = "{now}" }}\n'
        "[[operations]]\n"
        'include-path-regex = "^/wave"\n'
        f'parameters = {{ version = "v1.36", at = "{now}" }}\n'
    )
    run = subprocess.run([program, "run", document, *options], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert f"Tested: {sum(2 if route.paged else 1 for route in ROUTES)}" in run.stdout


def test_every_answer_about_the_demo_fleet_fits_its_schema(document, live_server):
    schema = schemathesis.openapi.from_url(document)

    def check(path, url):
        response = requests.get(live_server.url + url, timeout=60)
        assert response.status_code == 200
        schema[path]["GET"].validate_response(response)
        return response.json()

    for route in ROUTES:
        if "{" not in route.path:
            query = "?version=v1.36" if route.name in ("gate", "wave") else ""
            answer = check(f"/{route.path}", f"/api/v1/{route.path}{query}")
            for item in answer["items"] if route.name in ("clusters", "clusterclasses") else ():
                check(f"/{route.path}/{ADDRESS}", item["url"])
                check(f"/{route.path}/{ADDRESS}/history", f"{item['url']}/history")
            for item in answer["items"] if route.name == "plans" else ():
                check(f"/plans/{PLAN}", item["url"])


def test_the_docs_name_every_route():
    named = set(re.findall(r"`([^`\n]+)`", (ROOT / "docs/api.md").read_text()))
    paths = {route.path.replace(ADDRESS, "SOURCE/NAMESPACE/NAME").replace(PLAN, "NAME") for route in ROUTES}
    assert paths - named == set()


def test_the_document_and_the_api_page_describe_every_parameter_and_carry_the_notes(client, db):
    paths = client.get("/api/v1/openapi.json").json()["paths"].values()
    operations = {path["get"]["operationId"]: path["get"] for path in paths}
    parameters = [parameter for operation in operations.values() for parameter in operation["parameters"]]
    assert [parameter["name"] for parameter in parameters if not parameter["description"]] == []
    page = html.unescape(re.sub("</?code>", "`", client.get("/api-docs").text))
    for name, notes in NOTES.items():
        assert operations[name]["description"].split("\n\n") == list(notes)
        assert [note for note in notes if note not in page] == []
