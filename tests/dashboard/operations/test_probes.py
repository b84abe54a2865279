import pytest
from django.db import OperationalError, connection
from django.db.migrations.recorder import MigrationRecorder

from collector.models import ClusterDocument
from tests.support.builders import START
from tests.support.live import cluster
from tests.support.recordings import ingest

pytestmark = pytest.mark.django_db


def refuse(*_):
    raise OperationalError("connection to db.internal failed")


def statuses(client):
    return [
        client.get(path, headers={"Host": "10.0.0.7:8000"}).status_code for path in ("/healthz", "/readyz")
    ]


def test_probes_need_neither_sign_in_nor_a_known_host(client, settings):
    settings.ACCESS = "token"

    assert statuses(client) == [200, 200]


def test_a_server_without_its_database_or_its_migrations_is_alive_and_not_ready(client):
    with connection.execute_wrapper(refuse):
        assert statuses(client) == [200, 503]

    MigrationRecorder(connection).record_unapplied("dashboard", "0001_initial")

    assert statuses(client) == [200, 503]


@pytest.mark.parametrize("access", ["local", "token"])
@pytest.mark.parametrize("path", ["/", "/api/v1/clusters", "/metrics"])
def test_a_database_outage_is_a_503_whose_cause_only_the_log_has(client, settings, caplog, access, path):
    settings.ACCESS = access

    with connection.execute_wrapper(refuse):
        response = client.get(path, headers={"Authorization": "Bearer capiscope_any"})

    assert response.status_code == 503
    assert b"db.internal" not in response.content
    assert "db.internal" in caplog.text


def test_reports_of_another_release_are_a_503(client):
    ingest(cluster(), START)
    ClusterDocument.objects.update(format=999)

    assert client.get("/metrics").status_code == 503


def test_a_browser_gets_a_page_about_a_database_outage(client):
    with connection.execute_wrapper(refuse):
        response = client.get("/", headers={"Accept": "text/html"})

    assert (response.status_code, response["Content-Type"]) == (503, "text/html; charset=utf-8")
    assert "<p>The database cannot be read." in response.text


def test_a_browser_that_has_not_signed_in_gets_a_page_that_says_how(client, settings):
    settings.ACCESS = "token"

    response = client.get("/", headers={"Accept": "text/html"})

    assert (response.status_code, response["WWW-Authenticate"]) == (401, 'Basic realm="capiscope"')
    assert "<p>Send a token" in response.text
