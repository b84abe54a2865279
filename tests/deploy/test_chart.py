import json
import secrets
import tomllib
from datetime import date, timedelta

import pytest
import yaml

from collector import config
from collector.objects.kinds import kind_of
from tests.deploy.chart import BEHIND_PROXY, DEPLOY, SCALED, only, pods, source_list
from tests.support.needs import ROOT

EVERY_OPTION = BEHIND_PROXY | {
    "thisCluster": {
        "openshift": True,
        "kubectlContext": "hub",
        "extraControlPlanes": [{"group": "x.example", "resource": "planes"}],
    },
    "sources": [
        {"name": "arn:aws:eks:eu/prod", "secret": "prod", "key": "value", "interval": 60},
        {
            "name": "no",
            "secret": "prod",
            "context": "other",
            "kubectlContext": "admin@no",
            "namespaces": ["team-a"],
        },
        {"name": "air-gapped", "ingested": True, "staleAfter": "7d"},
    ],
    "defaults": {"stallAfter": "45m", "endOfLife": {"1.30": "2027-03-31"}},
    "releaseFeed": "https://example.com/api/v1",
    "plans": [
        {
            "name": "a",
            "version": "1.30",
            "due": "2027-03-31",
            "rings": [{"name": "b", "selector": "!c", "soak": "2d"}],
        }
    ],
    "ingress": {"enabled": True, "className": "nginx", "tlsSecret": "tls", "annotations": {"a": "b"}},
    "monitoring": {
        "serviceMonitor": True,
        "prometheusRule": True,
        "grafanaDashboard": True,
        "tokenSecret": "t",
        "labels": {"a": "b"},
    },
    "serviceAccount": {"annotations": {"a": "b"}},
    "storage": {"className": "fast"},
    "imagePullSecrets": [{"name": "registry"}],
    "extraEnv": [{"name": "CAPISCOPE_RETENTION_DAYS", "value": "30"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
    "podAnnotations": {"a": "b"},
    "nodeSelector": {"a": "b"},
    "tolerations": [{"operator": "Exists"}],
}
OWN_PROXY = {"access": {"mode": "proxy", "groups": {"*": "everything"}, "proxySecret": "shared"}}


def new_namespace(admin):
    name = f"tools-{secrets.token_hex(4)}"
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    admin.apply(
        [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}},
            # A controller's work, and no controller runs here.
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "default", "namespace": name},
            },
        ]
    )
    return name


@pytest.mark.parametrize(
    "values",
    [{}, EVERY_OPTION, SCALED | OWN_PROXY, SCALED | EVERY_OPTION],
    ids=["single", "single with every option", "scaled", "scaled with every option"],
)
def test_a_real_api_server_accepts_the_chart_and_its_pods_as_restricted(api_server, admin, values):
    for kind in ("ServiceMonitor", "PrometheusRule") if "monitoring" in values else ():
        api_server.define(kind_of("monitoring.coreos.com", kind), "v1")
    namespace = new_namespace(admin)
    objects = admin.render(values, namespace)

    admin.apply(objects)

    for name, spec in pods(objects).items():
        api_server.call(
            "POST", f"/api/v1/namespaces/{namespace}/pods", {"metadata": {"name": name}, "spec": spec}
        )
        for container in (*spec["containers"], *spec.get("initContainers", ())):
            assert container["securityContext"]["readOnlyRootFilesystem"]


def test_a_new_source_list_restarts_no_pod_and_an_uninstall_keeps_the_volume(api_server, admin):
    namespace = new_namespace(admin)
    release = ("capiscope", "--namespace", namespace)
    base = f"/apis/apps/v1/namespaces/{namespace}"

    notes = admin.run("helm", "install", *release, DEPLOY)
    admin.run("helm", "upgrade", *release, DEPLOY, "--set", "thisCluster.name=hub")

    assert "exec deploy/capiscope-web -- capiscope token create" in notes
    assert api_server.call("GET", f"{base}/deployments/capiscope-web")["metadata"]["generation"] == 1
    admin.run("helm", "uninstall", *release)
    assert api_server.call("GET", f"{base}/deployments")["items"] == []
    claim = api_server.call("GET", f"/api/v1/namespaces/{namespace}/persistentvolumeclaims/capiscope")
    assert "deletionTimestamp" not in claim["metadata"]


def test_the_source_list_is_a_valid_configuration_whose_kubeconfigs_are_mounted(tools, tmp_path):
    objects = tools.render(EVERY_OPTION | {"monitoring": {}})
    (tmp_path / "sources.yaml").write_text(source_list(objects))

    loaded = config.load(tmp_path / "sources.yaml")

    here, prod, other, dumps = loaded.sources
    assert loaded.fleet.release_feed == "https://example.com/api/v1"
    assert (here.in_cluster, here.namespaces, here.stall_after) == (True, (), timedelta(minutes=45))
    assert (prod.interval, prod.end_of_life) == (timedelta(minutes=1), {"1.30": date(2027, 3, 31)})
    assert (other.name, other.context, other.namespaces, dumps.ingested) == ("no", "other", ("team-a",), True)
    assert [source.context_for_people for source in loaded.sources] == ["hub", None, "admin@no", None]
    mounts = pods(objects)["web"]["containers"][0]["volumeMounts"]
    (mount,) = (mount for mount in mounts if mount["name"].startswith("kubeconfig"))
    assert prod.kubeconfig == (f"{mount['mountPath']}/value",)
    # The kubelet never updates a file that is mounted by itself.
    assert not any("subPath" in mount for mount in mounts)


def test_only_workers_hold_credentials_of_management_clusters(tools):
    scaled = pods(tools.render(SCALED | EVERY_OPTION))

    assert [name for name, spec in scaled.items() if spec["automountServiceAccountToken"]] == ["worker"]
    assert [name for name, spec in scaled.items() if '"secretName": "prod"' in json.dumps(spec)] == ["worker"]


def test_the_proxy_in_the_single_pod_holds_no_credential_of_a_management_cluster(tools):
    spec = pods(tools.render(EVERY_OPTION))["web"]
    own, proxy = ({mount["name"] for mount in each["volumeMounts"]} for each in spec["containers"])

    assert not spec["automountServiceAccountToken"]
    assert {"account", "kubeconfig-0"} <= own
    assert proxy == {"config", "proxy", "oidc"}


def test_migrations_run_in_one_job_that_needs_nothing_of_the_release(tools):
    objects = tools.render(SCALED | EVERY_OPTION)
    job = pods(objects)["migrate"]

    assert only(objects, "Job")["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade"
    assert "serviceAccountName" not in job
    assert [volume["name"] for volume in job["volumes"]] == ["tmp", "ca"]


def test_the_ingress_leads_to_the_proxy_and_the_rules_are_the_shipped_ones(tools):
    objects = tools.render(EVERY_OPTION)

    (rule,) = only(objects, "Ingress")["spec"]["rules"]
    (path,) = rule["http"]["paths"]
    assert f"https://{rule['host']}{path['path']}" == EVERY_OPTION["publicUrl"]
    assert path["backend"]["service"]["port"] == {"name": "proxy"}
    assert only(objects, "PrometheusRule")["spec"] == yaml.safe_load((DEPLOY / "alerts.yaml").read_text())


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("profile: big", "profile"),
        ("publicURL: https://example.com", "publicURL"),
        ("publicUrl: example.com/capiscope", "publicUrl"),
        ("access: {mode: local}", "mode"),
        ("access: {mode: proxy, proxySecret: s}", "access.groups"),
        ("access: {mode: proxy, groups: {a: everything}}", "access.proxySecret"),
        ("access: {mode: proxy, proxySecret: s, groups: {a: [{namespace: [b]}]}}", "groups/a"),
        ("access: {groups: {a: everything}}", "access.mode=proxy"),
        ("profile: scaled", "databaseSecret"),
        ("databaseSecret: database", "profile=scaled"),
        ("ingress: {enabled: true}", "publicUrl"),
        ("monitoring: {serviceMonitor: true}", "monitoring.tokenSecret"),
        ("sources: [{name: prod}]", "secret"),
        ("sources: [{name: in-cluster, secret: s}]", "Two sources"),
        ("defaults: {endOfLife: {1.30: 2027-03-31}}", "1.3"),
    ],
)
def test_bad_values_are_refused_by_name(tools, values, named):
    done = tools.attempt("helm", "template", DEPLOY, "--values", "-", stdin=values)

    assert done.returncode != 0
    assert named in done.stderr


def test_the_chart_passes_lint_and_names_this_release(tools):
    tools.run("helm", "lint", "--strict", DEPLOY)

    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((DEPLOY / "Chart.yaml").read_text())["appVersion"] == release


def test_a_notification_secret_reaches_only_the_pods_that_send(tools, tmp_path):
    routes = [{"name": "a", "secret": "slack", "selector": "team=a"}, {"name": "b", "urlEnv": "B_URL"}]
    objects = tools.render(SCALED | {"notifications": routes, "publicUrl": "https://example.com"})
    (tmp_path / "sources.yaml").write_text(source_list(objects))

    first, second = config.load(tmp_path / "sources.yaml").fleet.notifications

    worker = pods(objects)["worker"]["containers"][0]
    (mount,) = (mount for mount in worker["volumeMounts"] if mount["name"].startswith("receiver"))
    assert (first.url_file, second.url_env) == (f"{mount['mountPath']}/url", "B_URL")
    assert [role for role, pod in pods(objects).items() if "slack" in json.dumps(pod)] == ["worker"]
    assert {"name": "CAPISCOPE_PUBLIC_URL", "value": "https://example.com"} in worker["env"]
