from urllib.parse import urlsplit

import pytest

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("path", ["/", "/api/v1/clusters", "/metrics", "/static/django_htmx/htmx.min.js"])
@pytest.mark.parametrize("host", ["example.com", "localhost.example.com:8000", "a b"])
def test_a_foreign_host_is_refused(client, path, host):
    response = client.get(path, headers={"Host": host, "X-Forwarded-Host": "localhost"})

    assert response.status_code == 400
    assert b"CAPISCOPE_ALLOWED_HOSTS" in response.content


def test_replies_allow_no_foreign_content_no_framing_and_no_shared_cache(client):
    headers = client.get("/api/v1/clusters").headers

    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["X-Frame-Options"], headers["X-Content-Type-Options"]) == ("DENY", "nosniff")
    assert "private" in headers["Cache-Control"]


@pytest.mark.parametrize("path", ["/tools/api/v1/sources", "/api/v1/sources"])
def test_a_proxy_may_strip_the_prefix_or_leave_it(client, settings, path):
    settings.FORCE_SCRIPT_NAME = "/tools"

    assert client.get(path).status_code == 200


def test_only_the_public_address_is_taken_for_https(client, settings):
    settings.PUBLIC_URL, settings.ALLOWED_HOSTS = (
        urlsplit("https://example.com"),
        ["example.com", "localhost"],
    )

    public = client.get("/api/v1/sources", headers={"Host": "example.com"})
    direct = client.get("/api/v1/sources", headers={"Host": "localhost", "X-Forwarded-Proto": "https"})

    assert "Strict-Transport-Security" in public
    assert "Strict-Transport-Security" not in direct
