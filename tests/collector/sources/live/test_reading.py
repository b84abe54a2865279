"""What is read from a real API server, and with which rights."""

import msgspec
import pytest
import yaml

from collector.assessment import assess_reading
from collector.objects.kinds import ALL_KINDS, OPENSHIFT_KINDS, kind_of
from collector.objects.parse import reading_of
from collector.objects.reading import SourceError
from collector.sources.live import read
from tests.support.live import (
    CAPI,
    CONTROL_PLANES,
    NEW,
    OLD,
    PolledSource,
    cluster,
    new_object,
    rules,
    spec_of,
)
from tests.support.needs import shared
from tests.support.recordings import assess, frames

pytestmark = pytest.mark.usefixtures("transactional_db")

TEMPLATE = kind_of(f"infrastructure.{CAPI}", "DockerClusterTemplate")


def cluster_class(namespace="team-a", conditions=()):
    ref = {"apiVersion": f"{TEMPLATE.group}/v1beta1", "kind": TEMPLATE.kind, "name": "docker"}
    spec, status = {"infrastructure": {"templateRef": ref}}, {"conditions": conditions}
    return new_object(f"{CAPI}/v1beta2", "ClusterClass", namespace, "standard", spec=spec, status=status)


def states(source):
    return {name: report.upgrade.state for name, report in source.clusters.items()}


def resources_asked(server):
    return {event["objectRef"]["resource"] for event in server.audit() if "objectRef" in event}


@pytest.mark.parametrize("api", ["v1beta2", "v1beta1"])
def test_a_recorded_upgrade_reads_the_same_live_as_from_its_dump(api_server, kubeconfig, api):
    twins = [each for each in frames("upgrade") if each.twin]
    recorded = next(each for each in twins if assess(each.objects, each.at).clusters[0].upgrade.percent)
    objects = (recorded if api == "v1beta2" else recorded.twin).objects
    api_server.put(objects)
    spec = spec_of(api_server.kubeconfig(kubeconfig))
    reading = read(spec)
    assert {batch.version for batch in reading.batches if batch.group.endswith(CAPI)} == {api}
    [live] = assess_reading(spec, reading, recorded.at).clusters
    assert (live,) == assess_reading(spec, reading_of(objects), recorded.at).clusters
    assert live.upgrade.state == "Upgrading"


def test_a_move_from_v1beta1_to_v1beta2_is_followed_and_changes_no_report(api_server, kubeconfig):
    api_server.put(cluster(api="v1beta1", target=NEW))
    source = PolledSource(api_server.kubeconfig(kubeconfig))
    source.poll()
    before = source.clusters, source.history_size
    assert (source.report.management.api_version, states(source)) == ("v1beta1", {"shop": "Pending"})
    api_server.put(cluster(target=NEW))
    assert source.poll().state == "Ok"
    assert source.report.management.api_version == "v1beta2"
    assert (source.clusters, source.history_size) == before


def test_each_kind_is_found_at_its_own_version_without_aggregated_discovery(server, relay, kubeconfig):
    server.put([new_object(f"{CAPI}/v1beta1", "MachinePool", "team-a", "pool", cluster="shop")])
    relay.fault = lambda to: to.resource == "apis" and to.headers.replace_header("Accept", "application/json")
    reading = read(spec_of(relay.kubeconfig(kubeconfig)))
    versions = {batch.kind: batch.version for batch in reading.batches}
    assert (versions["Machine"], versions["MachinePool"], reading.gaps) == ("v1beta2", "v1beta1", [])
    assert f"/apis/{CAPI}/v1beta1" in relay.requests


def test_a_cluster_without_cluster_api_is_refused_rather_than_shown_empty(api_server, kubeconfig):
    with pytest.raises(SourceError, match="serves neither Cluster API nor"):
        read(spec_of(api_server.kubeconfig(kubeconfig)))


def test_only_reads_of_the_named_kinds_reach_the_server(server, kubeconfig):
    bootstrap = new_object(f"bootstrap.{CAPI}/v1beta2", "KubeadmConfig", "team-a", "shop-cp", spec={})
    misleading = {"secret": ("", "Secret"), "bootstrap": (f"bootstrap.{CAPI}", "KubeadmConfig")}
    server.put([bootstrap, cluster_class()])
    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    for name, (group, kind) in misleading.items():
        root = cluster(name)[0]
        root["spec"]["controlPlaneRef"] = {"apiGroup": group, "kind": kind, "name": "shop-cp"}
        server.put([root])
    assert "is no control plane and is never read" in source.poll().problem
    assert {event["verb"] for event in server.audit()} == {"get", "list", "watch"}
    allowed = {kind.plural for kind in ALL_KINDS if kind not in OPENSHIFT_KINDS or kind.namespaced}
    assert (
        {"machines", "kubeadmcontrolplanes"} <= resources_asked(server) <= {*allowed, "kubeadmcontrolplanes"}
    )
    assert {event["userAgent"].split("/")[0] for event in server.audit()} == {"capiscope"}
    assert states(source)["shop"] == "UpToDate"


def test_rights_in_named_namespaces_are_enough(server, kubeconfig):
    server.put([*cluster("blog", "team-b"), *cluster("wiki", "team-c")])
    for namespace in ("team-a", "team-b"):
        server.grant(rules(definitions=False), namespace)
    server.kubeconfig(kubeconfig, "limited")
    assert "--namespace" in PolledSource(kubeconfig, "everything").poll().problem
    source = PolledSource(kubeconfig, namespaces=("team-a", "team-b"))
    assert source.poll().state == "Ok"
    server.put(cluster("blog", "team-b", target=NEW))
    assert source.poll().state == "Ok"
    assert (states(source), source.row.warnings) == ({"shop": "UpToDate", "blog": "Pending"}, [])


def test_the_contexts_namespace_is_read_when_all_are_refused_and_the_source_says_so(server, kubeconfig):
    server.put(cluster("blog", "team-b"))
    server.grant(rules(definitions=False), "team-a")
    source = PolledSource(server.kubeconfig(kubeconfig, "limited", namespace="team-a"))
    assert (source.poll().state, list(source.clusters)) == ("Ok", ["shop"])
    assert "Only the context's namespace, team-a" in source.row.warnings[0]


def test_losing_the_right_to_all_namespaces_deletes_no_cluster(server, kubeconfig):
    server.put(cluster("blog", "team-b"))
    server.grant(rules())
    source = PolledSource(server.kubeconfig(kubeconfig, "limited", namespace="team-a"))
    source.poll()
    server.revoke()
    server.grant(rules(definitions=False), "team-a")
    assert (source.poll().state, sorted(source.clusters)) == ("Failed", ["blog", "shop"])


def test_a_class_in_another_namespace_is_read_for_the_cluster_that_uses_it(server, kubeconfig):
    root = cluster()[0]
    root["spec"]["topology"] = {"classRef": {"name": "standard", "namespace": "platform"}, "version": OLD}
    server.put([root, cluster_class("platform")])
    source = PolledSource(server.kubeconfig(kubeconfig), namespaces=("team-a",))
    for _ in range(2):
        assert (source.poll().state, list(source.classes)) == ("Ok", ["standard"])


def test_without_the_right_to_watch_it_lists_and_says_so(server, kubeconfig):
    server.grant(rules(verbs=["list"]))
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))
    source.poll()
    for objects, state in ((cluster(target=NEW), "Pending"), ([], "Pending")):
        server.put(objects)
        server.clear_audit()
        assert (source.poll().state, states(source)) == ("Ok", {"shop": state})
        assert sum("/clusters?resourceVersion=" in event["requestURI"] for event in server.audit()) == 1
        [note] = source.row.warnings
        assert "Without the right to watch" in note
        assert f"machines.{CAPI}" in note


def test_an_unreadable_kind_makes_the_source_partial_and_its_clusters_unknown(server, kubeconfig):
    server.grant(rules())
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))
    source.poll()
    whole, records, fresh_at = source.clusters, source.records, source.row.last_success_at
    server.revoke()
    server.grant(rules(without=["machines"]))
    polled = source.poll()
    assert (polled.state, states(source)) == ("Partial", {"shop": "Unknown"})
    assert f"refused to list machines.{CAPI} (403)" in polled.problem
    assert (source.records, source.row.last_success_at) == (records, fresh_at)
    size = source.history_size
    assert (source.poll().problem, source.history_size) == (polled.problem, size)
    server.grant(rules())
    assert (source.poll().state, source.clusters) == ("Ok", whole)


def test_a_control_plane_whose_provider_is_not_installed_costs_only_its_cluster(server, kubeconfig):
    root = cluster("blog", "team-b")[0]
    root["spec"]["controlPlaneRef"]["kind"] = "TalosControlPlane"
    server.put([root])
    source = PolledSource(server.kubeconfig(kubeconfig))
    assert "Install its provider" in source.poll().problem
    assert states(source) == {"shop": "UpToDate", "blog": "Unknown"}


def test_a_changed_contract_label_makes_a_ref_outdated_with_no_condition_present(server, kubeconfig):
    server.define(TEMPLATE, "v1beta1", {f"{CAPI}/v1beta1": "v1beta1"})
    server.put([cluster_class()])
    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    assert source.classes["standard"].outdated_refs == ()
    server.define(TEMPLATE, "v1beta1", {f"{CAPI}/v1beta1": "v1beta1", f"{CAPI}/v1beta2": "v1beta1_v1beta2"})
    source.poll()
    report = source.classes["standard"]
    [ref] = report.outdated_refs
    assert (ref.kind, ref.name, ref.current, ref.latest) == (TEMPLATE.kind, "docker", "v1beta1", "v1beta2")
    assert (report.conditions, report.outdated_refs_from) == ((), "ContractLabels")
    assert [finding.code for finding in report.findings] == ["OutdatedRefs"]


def test_without_the_right_to_list_crds_the_condition_answers_and_the_source_is_ok(server, kubeconfig):
    message = f"* {TEMPLATE.kind} docker: current: v1beta1, latest: v1beta2"
    server.define(TEMPLATE, "v1beta1", {f"{CAPI}/v1beta1": "v1beta1"})
    server.put(
        [cluster_class(conditions=[{"type": "RefVersionsUpToDate", "status": "False", "message": message}])]
    )
    server.grant(rules(definitions=False))
    source = PolledSource(server.kubeconfig(kubeconfig, "limited"))
    assert source.poll().state == source.poll().state == "Ok"
    report = source.classes["standard"]
    assert ([ref.latest for ref in report.outdated_refs], report.outdated_refs_from) == (
        ["v1beta2"],
        "Condition",
    )


def test_a_malformed_object_costs_only_itself_whether_listed_or_watched(server, kubeconfig):
    listed, watched = cluster("blog"), cluster("wiki")
    listed[-1]["spec"]["version"] = {"not": "text"}
    server.put([*listed, *watched])
    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    watched[-1]["status"] = ["not", "an", "object"]
    server.put(watched)
    assert (source.poll().state, states(source)["shop"]) == ("Ok", "UpToDate")
    first, second = source.row.warnings
    assert "blog-md-a-1" in first
    assert "wiki-md-a-1" in second
    assert "wiki-md-a-0" in [machine.name for machine in source.clusters["wiki"].machines]
    server.put([*cluster("blog"), *cluster("wiki")])
    source.poll()
    assert (set(states(source).values()), source.row.warnings) == ({"UpToDate"}, [])


def test_a_managed_control_plane_is_followed_by_the_version_that_it_reports(server, kubeconfig):
    def managed(asked, running):
        fields = {"cluster": "eks", "spec": {"version": asked}, "status": {"version": running, "ready": True}}
        return new_object(f"{CONTROL_PLANES}/v1beta2", "AWSManagedControlPlane", "team-a", "eks-cp", **fields)

    source = PolledSource(server.kubeconfig(kubeconfig))
    source.poll()
    root = cluster("eks")[0]
    root["spec"]["controlPlaneRef"]["kind"] = "AWSManagedControlPlane"
    seen = []
    for asked, running in (("1.33", "1.33"), ("1.34", "1.33"), ("1.34", "1.34")):
        server.put([root, managed(asked, running)])
        assert source.poll().state == "Ok"
        report = source.clusters["eks"]
        seen.append((report.control_plane.managed, report.control_plane.version, report.upgrade.state))
    assert seen == [(True, "1.33", "UpToDate"), (True, "1.33", "Upgrading"), (True, "1.34", "UpToDate")]


def test_an_openshift_source_shows_itself_and_follows_its_nodes(api_server, kubeconfig):
    files = sorted(shared("public", "openshift-must-gather", "aws").rglob("*.yaml"))
    documents = [yaml.load(file.read_bytes(), yaml.CSafeLoader) for file in files]
    objects = msgspec.to_builtins([obj for obj in documents if "items" not in obj])
    api_server.put(objects)
    source = PolledSource(api_server.kubeconfig(kubeconfig))
    assert source.poll().state == "Ok"
    [report] = source.clusters.values()
    assert report.distribution.version == "4.8.0-0.nightly-2021-07-31-065602"
    for side in (report.control_plane, report.workers):
        assert [(count.version, count.replicas) for count in side.versions] == [("v1.21.1+38b3ecc", 3)]
    assert report.upgrade.state == "UpToDate"

    node = next(
        obj for obj in objects if "node-role.kubernetes.io/worker" in obj["metadata"].get("labels", {})
    )
    node["status"]["nodeInfo"]["kubeletVersion"] = "v1.20.0+2817867"
    api_server.put([node])
    assert source.poll().state == "Ok"
    [report] = source.clusters.values()
    assert {count.version: count.replicas for count in report.workers.versions} == {
        "v1.20.0+2817867": 1,
        "v1.21.1+38b3ecc": 2,
    }


def test_nodes_are_not_read_on_other_sources(server, kubeconfig):
    server.put([new_object("v1", "Node", "", "management-0")])
    assert read(spec_of(server.kubeconfig(kubeconfig))).gaps == []
    assert "machines" in resources_asked(server)
    assert "nodes" not in resources_asked(server)
