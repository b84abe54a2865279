"""Small API objects, all of one cluster called shop, for tests of parsers, dumps and commands."""

import json
from datetime import UTC, datetime

from collector.assessment import assess_reading, newest_time
from collector.sources.dumps import read_dump
from collector.sources.spec import SourceSpec
from tests.support.recordings import assess

CAPI = "cluster.x-k8s.io"
THEN = "2026-03-01T10:00:00Z"
NOW = datetime(2026, 3, 1, 10, 5, tzinfo=UTC)


def manifest(api_version, kind, name, spec=None, status=None, **metadata):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "creationTimestamp": THEN, **metadata},
        "spec": spec or {},
        "status": status or {},
    }


def part(kind, name, spec=None, status=None, *, api=f"{CAPI}/v1beta2", labels=None, **metadata):
    labels = {f"{CAPI}/cluster-name": "shop", **(labels or {})}
    return manifest(api, kind, name, spec, status, namespace="team", labels=labels, **metadata)


def condition(type_, status, at=THEN, **fields):
    return {"type": type_, "status": status, "lastTransitionTime": at, **fields}


def cluster(control_plane=None, **spec):
    if control_plane:
        spec["controlPlaneRef"] = {
            "apiGroup": control_plane["apiVersion"].partition("/")[0],
            "kind": control_plane["kind"],
            "name": control_plane["metadata"]["name"],
        }
    status = {"phase": "Provisioned", "conditions": [condition("Available", "True")]}
    return part("Cluster", "shop", spec, status, uid="uid-shop")


def control_plane(spec, status=None, kind="KubeadmControlPlane", group=f"controlplane.{CAPI}"):
    return part(kind, "shop-cp", spec, status, api=f"{group}/v1beta2")


def group(version, replicas=1, *, kind="MachineDeployment", name="shop-md", labels=None, **status):
    template = {"metadata": {"labels": labels or {}}, "spec": {"version": version}}
    return part(kind, name, {"replicas": replicas, "template": template}, {"replicas": replicas, **status})


def machine(name, version, kubelet, labels):
    status = {"nodeRef": {"name": name}, "nodeInfo": {"kubeletVersion": kubelet}}
    return part("Machine", name, {"clusterName": "shop", "version": version}, status, labels=labels)


def master(version, kubelet, name="cp-1"):
    return machine(name, version, kubelet, {f"{CAPI}/control-plane": ""})


def worker(version, kubelet, name="worker-1"):
    return machine(name, version, kubelet, {f"{CAPI}/deployment-name": "shop-md"})


def shop(version="v1.35.1", worker_kubelet=None):
    """A whole kubeadm cluster. Its worker comes last."""
    plane = control_plane({"version": version, "replicas": 1}, {"replicas": 1})
    machines = [master(version, version), worker(version, worker_kubelet or version)]
    return [cluster(plane), plane, group(version), *machines]


def as_list(objects):
    """With its keys in kubectl's order."""
    return {"apiVersion": "v1", "items": objects, "kind": "List", "metadata": {"resourceVersion": ""}}


def save(path, objects):
    path.write_text(json.dumps(as_list(objects), indent=4))
    return str(path)


def judged(objects, now=NOW):
    (report,) = assess(objects, now).clusters
    return report


def dumped(*paths, at=None):
    reading = read_dump([str(path) for path in paths])
    return assess_reading(SourceSpec(name="test"), reading, at or newest_time(reading.records) or NOW)


def counts(side):
    return {entry.version: entry.replicas for entry in side.versions}


def codes(report):
    """Less the findings that depend on the date."""
    return {found.code for found in report.findings} - {"EndOfLife", "EndOfLifeSoon"}
