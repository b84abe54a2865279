import re
import subprocess

import pytest
import yaml

from collector.objects.kinds import ADDED_KINDS, ALL_KINDS, OPENSHIFT_KINDS, OPTIONAL_KINDS
from collector.objects.providers import PROVIDERS
from tests.deploy.chart import DEPLOY, only
from tests.support.live import PolledSource, cluster, first_release_rules, new_object
from tests.support.needs import ROOT
from tests.support.processes import wait_until

READ = {*ALL_KINDS, *(provider.api_kind for provider in PROVIDERS)}


def rules_in(name):
    return only(yaml.safe_load_all((DEPLOY / name).read_text()), "ClusterRole")["rules"]


@pytest.mark.parametrize(
    ("name", "kinds"), [("role.yaml", READ - {*OPENSHIFT_KINDS}), ("role-openshift.yaml", OPENSHIFT_KINDS)]
)
def test_the_roles_grant_reads_of_exactly_the_kinds_that_are_read(name, kinds):
    granted = {
        (group, resource, verb)
        for rule in rules_in(name)
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }

    assert granted == {(kind.group, kind.plural, verb) for kind in kinds for verb in ("get", "list", "watch")}


def test_every_kind_that_the_first_role_lacks_may_be_refused():
    granted = {(*rule["apiGroups"], name) for rule in first_release_rules() for name in rule["resources"]}
    lacking = {kind for kind in READ - {*OPENSHIFT_KINDS} if (kind.group, kind.plural) not in granted}

    assert lacking - {*OPTIONAL_KINDS} == {*ADDED_KINDS}


@pytest.mark.parametrize("page", ["README.md", "docs/dumps.md"])
def test_the_dump_command_asks_for_the_kinds_that_are_read_and_no_other(page):
    [pattern] = re.findall(r"grep -E '(.+)' \| paste .* > dump.json", (ROOT / page).read_text())
    wanted = {kind.resource for kind in READ - {*OPENSHIFT_KINDS, *OPTIONAL_KINDS}}
    others = {
        "secrets",
        "kubeadmconfigs.bootstrap.cluster.x-k8s.io",
        "kubeadmcontrolplanetemplates.controlplane.cluster.x-k8s.io",
        "awsclusters.infrastructure.cluster.x-k8s.io",
        "kubevirtvclusters.infrastructure.cluster.x-k8s.io",
        "clusters.postgresql.cnpg.io",
    }
    names = "\n".join(wanted | others)

    found = subprocess.run(["grep", "-E", pattern], input=names, capture_output=True, text=True, check=True)

    assert set(found.stdout.split()) == wanted


def test_the_chart_grants_the_same(tools):
    def rendered(**this_cluster):
        return only(tools.render({"thisCluster": this_cluster}), "ClusterRole")["rules"]

    assert rendered() == rules_in("role.yaml")
    assert rendered(openshift=True) == rules_in("role.yaml") + rules_in("role-openshift.yaml")


def test_the_shipped_account_can_poll_and_is_refused_secrets_and_writes(
    api_server, admin, tmp_path, transactional_db
):
    inventory = new_object("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "capi-system", "cluster-api")
    api_server.put([*cluster(), inventory | {"type": "CoreProvider", "version": "v1.14.0"}])
    admin.run("kubectl", "apply", "-f", DEPLOY / "role.yaml", "-f", DEPLOY / "role-openshift.yaml")
    token = admin.run("kubectl", "-n", "capiscope-reader", "create", "token", "capiscope-reader").strip()

    def status(method, path):
        return api_server.request(method, path, None if method == "GET" else {}, token=token).status

    clusters = "/apis/cluster.x-k8s.io/v1beta2/namespaces/team-a/clusters"
    wait_until(lambda: status("GET", clusters) == 200, "the role to take effect")
    source = PolledSource(api_server.kubeconfig(tmp_path / "kubeconfig", {"token": token}))

    source.poll()
    api_server.put(cluster(target="v1.34.1"))
    source.poll()

    assert (source.report.state, source.report.error, source.report.warnings) == ("Ok", None, ())
    assert source.report.management.cluster_api_version == "v1.14.0"
    assert source.clusters["shop"].upgrade.target_version == "v1.34.1"
    refused = [
        ("GET", "/api/v1/secrets"),
        ("GET", "/api/v1/namespaces/team-a/secrets/shop-kubeconfig"),
        ("GET", "/api/v1/namespaces/capiscope-reader/secrets"),
        ("GET", "/api/v1/configmaps"),
        ("GET", "/apis/bootstrap.cluster.x-k8s.io/v1beta2/kubeadmconfigs"),
        ("POST", "/api/v1/namespaces/capiscope-reader/serviceaccounts/capiscope-reader/token"),
        ("POST", clusters),
        ("DELETE", clusters),
        *((method, f"{clusters}/shop") for method in ("PUT", "PATCH", "DELETE")),
        ("PUT", f"{clusters}/shop/status"),
    ]
    assert {request: status(*request) for request in refused} == dict.fromkeys(refused, 403)


def test_the_charts_account_can_poll_its_named_namespaces_and_no_other(
    api_server, admin, tmp_path, transactional_db
):
    api_server.put([*cluster("shop", "stores"), *cluster("bank", "finance")])
    admin.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "stores"}}])
    admin.apply(admin.render({"thisCluster": {"namespaces": ["stores"]}}, "stores"))
    token = admin.run("kubectl", "-n", "stores", "create", "token", "capiscope").strip()

    def status(namespace):
        path = f"/apis/cluster.x-k8s.io/v1beta2/namespaces/{namespace}/clusters"
        return api_server.request("GET", path, token=token).status

    wait_until(lambda: status("stores") == 200, "the role to take effect")
    kubeconfig = api_server.kubeconfig(tmp_path / "kubeconfig", {"token": token})
    source = PolledSource(kubeconfig, namespaces=("stores",))
    source.poll()

    assert (source.report.state, list(source.clusters), status("finance")) == ("Ok", ["shop"], 403)
