"""The image's and the chart's own commands, run from the wheel that the Dockerfile builds."""

import html
import json
import re
from contextlib import closing
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import pytest

from tests.deploy.chart import BEHIND_PROXY, PREFIX, PUBLIC_HOST, SCALED, pods
from tests.deploy.identity import IdentityProvider
from tests.deploy.node import POD_IP, POD_IPV6, Image, Node
from tests.support.live import cluster
from tests.support.processes import wait_until

# A pod's own account is at a fixed path, which a test cannot fill.
MOUNTED = {
    "thisCluster": {"enabled": False},
    "sources": [{"name": "prod", "secret": "prod"}],
    "defaults": {"interval": "1s", "staleAfter": "5m"},
}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def node(image, tmp_path):
    with closing(Node(tmp_path, image)) as node:
        yield node


@pytest.fixture
def kubeconfig(api_server, tmp_path):
    api_server.put([*cluster("shop", "team-a"), *cluster("bank", "team-b")])
    return lambda user: {"kubeconfig": api_server.kubeconfig(tmp_path / "kubeconfig", user).read_text()}


def bearer(node, objects, *scope):
    output = node.exec(objects, "web", "capiscope", "token", "create", "script", *scope)
    return {"Authorization": "Bearer " + re.search(r"capiscope_\w+", output)[0]}


def names(response):
    assert response.status == 200, response.data
    return sorted(item["name"] for item in response.json()["items"])


def assert_serves_both_families(node, token):
    for address, host in (("127.0.0.1", POD_IP), ("[::1]", f"[{POD_IPV6}]:8000")):
        assert node.get("/readyz", address=address, host=host).status == 200
        assert node.get("/metrics", address=address, host=host, headers=token).status == 200


def assert_well_behaved(node):
    assert list(node.read_only.iterdir()) == []
    own = [process for process in node.processes if "oauth2-proxy" not in str(process.popen.args[0])]
    servers = [process.output.splitlines() for process in own if process.popen.poll() is None]
    assert all(servers)
    assert "error" not in {json.loads(line)["level"] for lines in servers for line in lines}


def test_the_image_is_not_root_and_gunicorn_stops_at_a_missing_or_bad_setting(node):
    gunicorn = ["gunicorn", "--config", "python:dashboard.operations.gunicorn", "--bind", "127.0.0.1:8000"]
    bad = [{"name": "CAPISCOPE_LOG_LEVEL", "value": "loud"}]

    assert node.image.settings["USER"] == "10001:10001"
    for env, named in (([], "needs sign-in"), (bad, "CAPISCOPE_LOG_LEVEL")):
        process = node.start({"image": "capiscope:", "command": gunicorn, "env": env}, node.folder)
        assert process.popen.wait(60) != 0
        assert named in process.output
        assert "Traceback" not in process.output


def test_the_single_pod_takes_up_new_credentials_and_sources_and_keeps_its_history(node, tools, kubeconfig):
    objects = tools.render(MOUNTED)
    assert pods(objects)["web"]["containers"][0]["command"] == node.image.command
    node.secrets["prod"] = kubeconfig("reader")
    node.run(objects, "web")
    token = bearer(node, objects, "--everything")

    def wait_for_sources(**states):
        def current():
            return {s["name"]: s["state"] for s in node.get("/api/v1/sources", headers=token).json()["items"]}

        wait_until(lambda: current() == states, states)

    def history():
        return node.get("/api/v1/clusters/prod/team-a/shop/history", headers=token).json()["changes"]

    wait_for_sources(prod="Ok")
    before = history()
    for user, state in (({"token": "expired"}, "Failed"), ("admin", "Ok")):
        node.secrets["prod"] = kubeconfig(user)
        node.mount(objects, "web")
        wait_for_sources(prod=state)
    more = [{"name": "copy", "secret": "prod"}, {"name": "lost", "secret": "absent"}]
    node.mount(tools.render(MOUNTED | {"sources": [*MOUNTED["sources"], *more]}), "web")

    wait_for_sources(prod="Ok", copy="Ok", lost="Failed")
    assert history() == before != []
    assert node.get("/metrics").status == 401
    assert_serves_both_families(node, token)
    assert node.get("/metrics", host="capiscope.tools.svc:8000", headers=token).status == 200
    assert node.get("/metrics", host="other.example", headers=token).status == 400
    assert_well_behaved(node)


class Browser:
    """Comes by way of an ingress that has ended TLS."""

    def __init__(self, node):
        self.node, self.cookies = node, SimpleCookie()

    def get(self, path, headers=None):
        cookie = "; ".join(f"{name}={each.value}" for name, each in self.cookies.items() if each.value)
        response = self.node.get(
            path, port=4180, host=PUBLIC_HOST, headers={"Cookie": cookie, **(headers or {})}
        )
        for line in response.headers.getlist("Set-Cookie"):
            self.cookies.load(line)
        return response

    def sign_in(self, provider, *groups):
        request = dict(parse_qsl(urlsplit(self.get(f"{PREFIX}/").headers["Location"]).query))
        answer = urlencode({"code": provider.approve(request, groups), "state": request["state"]})
        back = self.get(request["redirect_uri"].removeprefix(f"https://{PUBLIC_HOST}") + f"?{answer}")
        assert back.headers.get("Location") == f"{PREFIX}/", back.data
        return self


def test_the_scaled_profile_serves_teams_under_a_prefix_through_the_real_proxy(
    node, tools, kubeconfig, postgres_url, redis_server
):
    node.secrets = {
        "prod": kubeconfig("reader"),
        "database": {"url": postgres_url},
        "broker": {"url": redis_server.url},
        "oidc": {"client-secret": "client", "cookie-secret": "c" * 32},
    }
    clusters = f"{PREFIX}/api/v1/clusters"
    with closing(IdentityProvider()) as provider:
        proxy = {"oauth2Proxy": BEHIND_PROXY["oauth2Proxy"] | {"issuerUrl": provider.url}}
        objects = tools.render(SCALED | MOUNTED | BEHIND_PROXY | proxy)
        for component in ("migrate", "beat", "worker", "web"):
            node.run(objects, component)
        platform, team, guest = (Browser(node).sign_in(provider, "staff", g) for g in ("platform", "a", "b"))
    stranger = Browser(node)
    claims = {"X-Forwarded-User": "ada", "X-Forwarded-Groups": "platform"}
    claims |= {name.replace("-", "_"): value for name, value in claims.items()}

    wait_until(lambda: names(platform.get(clusters)) == ["bank", "shop"], "the first poll")
    assert_serves_both_families(node, script := bearer(node, objects, "-n", "team-b"))
    assert node.get("/ping", port=4180, address="[::1]").status == 200
    assert names(team.get(clusters)) == names(team.get(clusters, claims)) == ["shop"]
    assert guest.get(clusters, claims).status == 403
    assert stranger.get(clusters, claims).status == node.get(clusters, headers=claims).status == 401
    assert names(stranger.get(clusters, script)) == ["bank"]
    refresh = {"HX-Request": "true", "Accept": "text/html, application/json"}
    assert stranger.get(f"{PREFIX}/", refresh).status == 401

    assert "max-age" in team.get(f"{PREFIX}/").headers["Strict-Transport-Security"]
    seen = follow_links(team, f"{PREFIX}/")
    assert {f"{PREFIX}/clusters/prod/team-a/shop", f"{clusters}.csv"} <= seen
    assert {path.rpartition(".")[2] for path in seen} >= {"css", "js"}
    assert team.get(team.get(clusters).json()["items"][0]["url"]).status == 200
    assert re.search("^ok +prod: ", node.exec(objects, "worker", "capiscope", "doctor"), re.MULTILINE)
    assert_well_behaved(node)


def follow_links(browser, start):
    """Each path once. All must keep the prefix, and answer."""
    seen, waiting = {start}, [start]
    while waiting:
        url = waiting.pop()
        response = browser.get(url)
        if response.status == 302:
            url = urljoin(url, response.headers["Location"])
            assert url.startswith(f"{PREFIX}/")
            response = browser.get(url)
        assert response.status == 200, url
        page = response.data.decode() if "html" in response.headers["Content-Type"] else ""
        for link in map(html.unescape, re.findall(r'(?:href|src|action|hx-get)="(/[^"]*)"', page)):
            assert link.startswith(f"{PREFIX}/"), f"{url} links to {link}"
            if (path := urlsplit(link).path) not in seen:
                seen.add(path)
                waiting.append(link)
    return seen
