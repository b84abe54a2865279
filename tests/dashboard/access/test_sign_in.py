import base64
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.access.grants import parse_groups
from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.access.sign_in import SECRET_HEADER
from dashboard.access.startup import check_exposure

pytestmark = pytest.mark.django_db

SECRET = "s" * 32
ROUTE = "/api/v1/sources"
GROUPS = """
platform: everything
team-a: [{namespaces: [a]}]
Büro: [{sources: [eu], namespaces: [b]}]
"""
TEAM_A = Scope(frozenset({Grant(None, "a")}))
SIGNED_IN = {SECRET_HEADER: SECRET, "X-Forwarded-User": "ada", "X-Forwarded-Groups": "platform"}


@pytest.fixture
def proxy(settings):
    settings.ACCESS, settings.PROXY_SECRET, settings.GROUPS = "proxy", SECRET, parse_groups("GROUPS", GROUPS)


@pytest.fixture
def ask(client):
    """The scope that a request gets, or else the status of its refusal."""

    def ask(headers=None, **meta):
        response = client.get(ROUTE, headers=headers, **meta)
        return response.wsgi_request.scope if response.status_code == 200 else response.status_code

    return ask


def test_without_sign_in_only_this_machine_is_served(ask):
    assert ask(REMOTE_ADDR="127.0.0.1") == ask(REMOTE_ADDR="::1") == EVERYTHING
    assert (
        ask(REMOTE_ADDR="192.0.2.1") == ask({"X-Forwarded-For": "127.0.0.1"}, REMOTE_ADDR="192.0.2.1") == 403
    )


def test_anonymous_access_lets_everybody_see_everything(ask, settings):
    settings.ACCESS = "anonymous"

    assert ask(REMOTE_ADDR="192.0.2.1") == EVERYTHING


@pytest.mark.parametrize(
    ("header", "grants"),
    [
        ("platform", {Grant()}),
        ("staff, team-a", {Grant(None, "a")}),
        ("team-a,Büro".encode().decode("latin-1"), {Grant(None, "a"), Grant("eu", "b")}),
    ],
)
def test_a_person_sees_what_any_of_their_groups_may(ask, proxy, header, grants):
    assert ask(SIGNED_IN | {"X-Forwarded-Groups": header}).grants == grants


@pytest.mark.parametrize("header", ["", "staff", "Platform", "platform-x", "*", "\xff"])
def test_a_person_in_no_listed_group_is_forbidden(ask, proxy, header):
    assert ask(SIGNED_IN | {"X-Forwarded-Groups": header}) == 403


def test_the_star_group_is_everybody_who_is_signed_in(ask, proxy, settings):
    settings.GROUPS = parse_groups("GROUPS", '"*": [{namespaces: [a]}]')

    assert ask({SECRET_HEADER: SECRET, "X-Forwarded-User": "ada"}) == TEAM_A
    assert ask({SECRET_HEADER: SECRET}) == 401


@pytest.mark.parametrize("secret", ["", "wrong", SECRET[:-1], SECRET + "s", f"{SECRET},{SECRET}", "é" * 32])
def test_the_proxys_headers_count_only_with_its_secret(ask, proxy, secret):
    assert ask(SIGNED_IN | {SECRET_HEADER: secret}) == 401


def test_the_proxys_headers_count_for_nothing_in_token_mode(ask, proxy, settings):
    settings.ACCESS = "token"

    assert ask(SIGNED_IN) == 401


def test_the_headers_can_have_other_names(ask, proxy, settings):
    settings.PROXY_USER_HEADER, settings.PROXY_GROUPS_HEADER = "Remote-User", "Remote-Groups"

    assert ask(SIGNED_IN) == 401
    assert ask(SIGNED_IN | {"Remote-User": "ada", "Remote-Groups": "team-a"}) == TEAM_A


def test_a_token_decides_alone_and_another_systems_token_is_passed_over(ask, proxy, bearer):
    assert ask(bearer(TEAM_A)) == ask(SIGNED_IN | bearer(TEAM_A, "second")) == TEAM_A
    assert ask(SIGNED_IN | {"Authorization": "Bearer capiscope_wrong"}) == 401
    assert ask(SIGNED_IN | {"Authorization": "Bearer an.id.token"}) == EVERYTHING


def test_a_browser_gives_a_token_as_the_password(ask, client, settings, bearer):
    settings.ACCESS = "token"
    token = bearer(TEAM_A)["Authorization"].split()[1]

    assert client.get("/", headers={"Accept": "text/html"})["WWW-Authenticate"].startswith("Basic")
    assert ask({"Authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}) == TEAM_A
    assert ask({"Authorization": f"bearer  {token} "}) == TEAM_A


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer capiscope_é", "Basic é", "Basic /w==", "Basic a", "Digest"]
)
def test_a_malformed_credential_is_only_refused(ask, settings, header):
    settings.ACCESS = "token"

    assert ask({"Authorization": header}) == 401


def test_an_expired_sign_in_is_a_401_that_opens_no_dialog_in_a_refresh(client, settings, bearer):
    settings.ACCESS = "token"
    expired = bearer(EVERYTHING, lifetime=timedelta(0))

    refresh = client.get("/", headers=expired | {"HX-Request": "true", "Accept": "text/html"})
    script = client.get(ROUTE, headers=expired)

    assert (refresh.status_code, refresh["WWW-Authenticate"]) == (401, 'Bearer realm="capiscope"')
    assert script["Content-Type"] == "application/problem+json"
    assert b"This token is expired" in script.content


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "localhost", "::1", "[::1]"])
def test_loopback_needs_no_sign_in(settings, host):
    settings.ALLOWED_HOSTS = []

    check_exposure(host)

    assert len(settings.ALLOWED_HOSTS) == 1


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "*", "192.0.2.1", "localhost.example.com", None])
def test_any_other_address_is_refused_until_access_is_chosen(settings, host):
    settings.ALLOWED_HOSTS = []
    with pytest.raises(ImproperlyConfigured, match="CAPISCOPE_ACCESS"):
        check_exposure(host)

    settings.ACCESS = "anonymous"
    check_exposure(host)

    assert "*" not in settings.ALLOWED_HOSTS
