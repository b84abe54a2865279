"""The first release's role, against kinds that were added since."""

import pytest

from collector.objects.kinds import ADDED_KINDS, FARGATE_PROFILE, OPERATOR
from tests.collector.sources.live.test_doctor import doctor
from tests.support.live import CONTROL_PLANES, OLD, PolledSource, cluster, first_release_rules, new_object

pytestmark = pytest.mark.usefixtures("transactional_db")


def hosted(name, kind, group=CONTROL_PLANES):
    root = cluster(name)[0]
    root["spec"]["controlPlaneRef"] |= {"apiGroup": group, "kind": kind}
    body = {"spec": {"version": OLD}, "status": {"version": OLD, "ready": True}}
    return [root, new_object(f"{group}/v1beta2", kind, "team-a", f"{name}-cp", cluster=name, **body)]


def profile(name):
    api_version = f"{FARGATE_PROFILE.group}/v1beta2"
    return new_object(api_version, FARGATE_PROFILE.kind, "team-a", "pods", spec={"clusterName": name})


def states(source):
    return {name: report.upgrade.state for name, report in source.clusters.items()}


def gate(client, query=""):
    return client.get(f"/api/v1/gate?version=v1.33{query}").json()["verdict"]


def test_refused_kinds_cost_only_the_clusters_that_need_them(server, kubeconfig, client):
    planes = [kind for kind in ADDED_KINDS if kind != FARGATE_PROFILE]
    needs = {f"c{number}": kind for number, kind in enumerate(planes)}
    server.put([each for name, kind in needs.items() for each in hosted(name, kind.kind, kind.group)])
    server.put([*hosted("eks", "AWSManagedControlPlane"), *hosted("pods", "AWSManagedControlPlane")])
    server.put([profile("pods")])
    server.put(cluster("blog", "team-b"))
    needs |= {"eks": FARGATE_PROFILE, "pods": FARGATE_PROFILE}
    server.grant(first_release_rules())
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))

    for _ in range(2):
        polled = source.poll()
        assert (polled.state, polled.problem) == ("Ok", None)
        assert source.row.last_success_at == source.row.last_poll_at
        assert states(source) == {"shop": "UpToDate", "blog": "UpToDate"} | dict.fromkeys(needs, "Unknown")
    for name, kind in needs.items():
        assert [entry.kind for entry in source.clusters[name].missing if entry.unreadable] == [kind.kind]
        assert any(f"{kind.resource} (403). Grant get, list" in each for each in source.report.warnings)
    assert (gate(client), gate(client, "&namespace=team-b")) == ("Unknown", "Done")

    passed, lines, manifests = doctor("--kubeconfig", kubeconfig)
    [warning] = [line for line in lines if "no cluster that needs them" in line]
    assert passed
    assert all(kind.resource in warning for kind in ADDED_KINDS)

    server.apply_grants(manifests)
    assert (source.poll().state, source.report.warnings) == ("Ok", ())
    assert (states(source)["eks"], states(source)["pods"]) == ("UpToDate", "Unknown")
    assert [group.name for group in source.clusters["pods"].workers.groups] == ["pods"]
    server.delete([profile("pods")])
    source.poll()
    assert states(source)["pods"] == "UpToDate"


def test_profiles_matter_only_where_they_are_served_and_an_eks_cluster_exists(server, kubeconfig):
    server.grant(first_release_rules())
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))
    server.put(eks := hosted("eks", "AWSManagedControlPlane"))
    assert (source.poll().state, source.report.warnings, states(source)["eks"]) == ("Ok", (), "UpToDate")
    server.delete(eks)
    server.define(FARGATE_PROFILE, "v1beta2")
    assert (source.poll().state, source.report.warnings) == ("Ok", ())


def test_the_operators_providers_may_be_refused(server, kubeconfig):
    status = {"installedVersion": "v1.14.0"}
    server.put([new_object(f"{OPERATOR}/v1alpha2", "CoreProvider", "team-a", "cluster-api", status=status)])
    server.grant(first_release_rules())
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))
    assert (source.poll().state, source.report.management.cluster_api_version) == ("Ok", None)

    server.apply_grants(doctor("--kubeconfig", kubeconfig)[2])
    assert (source.poll().state, source.report.management.cluster_api_version) == ("Ok", "v1.14.0")
    assert states(source) == {"shop": "UpToDate"}
