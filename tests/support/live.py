"""A small fleet for a real API server, and a source that polls it into the test's database."""

from datetime import UTC, datetime

import msgspec
import yaml

from collector import polling
from collector.models import ClassSnapshot, ClusterSnapshot, Source, StoredObject, Upgrade
from collector.sources.spec import SourceSpec
from collector.store import load, sources
from tests.support.needs import ROOT

CAPI = "cluster.x-k8s.io"
CONTROL_PLANES = f"controlplane.{CAPI}"
OLD, NEW = "v1.33.4", "v1.34.1"
READS = ["get", "list", "watch"]
CORE = ["clusters", "clusterclasses", "machinedeployments", "machinesets", "machines", "machinepools"]


def rules(*, verbs=READS, without=(), definitions=True):
    groups = {CAPI: CORE, CONTROL_PLANES: ["kubeadmcontrolplanes"]}
    if definitions:
        groups["apiextensions.k8s.io"] = ["customresourcedefinitions"]
    kept = {group: [name for name in names if name not in without] for group, names in groups.items()}
    return [
        {"apiGroups": [group], "resources": names, "verbs": verbs} for group, names in kept.items() if names
    ]


def first_release_rules():
    return yaml.safe_load((ROOT / "tests/deploy/first_release_rules.yaml").read_text())


def new_object(api_version, kind, namespace, name, *, cluster=None, owner=None, labels=None, **body):
    metadata = {
        "name": name,
        "uid": f"{kind}-{namespace}-{name}",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "labels": ({f"{CAPI}/cluster-name": cluster} if cluster else {}) | (labels or {}),
    }
    if namespace:
        metadata["namespace"] = namespace
    if owner:
        reference = {key: owner["metadata"][key] for key in ("name", "uid")} | {"controller": True}
        metadata["ownerReferences"] = [
            {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **reference}
        ]
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def cluster(name="shop", namespace="team-a", *, target=OLD, running=OLD, workers=2, api="v1beta2"):
    """Its Cluster, control plane, MachineDeployment, MachineSet and Machines, in that order."""
    core, planes = f"{CAPI}/{api}", f"{CONTROL_PLANES}/{api}"

    def part(api_version, kind, suffix, **fields):
        return new_object(api_version, kind, namespace, name + suffix, cluster=name, **fields)

    def group(kind, suffix, version, owner):
        spec = {"clusterName": name, "replicas": workers, "template": {"spec": {"version": version}}}
        return part(core, kind, suffix, owner=owner, spec=spec)

    def machine(suffix, owner, labels=None):
        status = {"nodeRef": {"name": name + suffix}, "nodeInfo": {"kubeletVersion": running}}
        spec = {"clusterName": name, "version": running}
        return part(core, "Machine", suffix, owner=owner, labels=labels, spec=spec, status=status)

    reference = {"kind": "KubeadmControlPlane", "name": f"{name}-cp"}
    if api == "v1beta2":
        reference["apiGroup"], status = CONTROL_PLANES, {"initialization": {"controlPlaneInitialized": True}}
    else:
        reference["apiVersion"], status = planes, {"controlPlaneReady": True, "initialized": True}
    root = part(core, "Cluster", "", spec={"controlPlaneRef": reference}, status=status)
    plane = part(
        planes,
        "KubeadmControlPlane",
        "-cp",
        owner=root,
        spec={"version": target, "replicas": 1},
        status=status,
    )
    deployment = group("MachineDeployment", "-md", target, root)
    machine_set = group("MachineSet", "-md-a", running, deployment)
    return [
        root,
        plane,
        deployment,
        machine_set,
        machine("-cp-0", plane, {f"{CAPI}/control-plane": ""}),
        *(machine(f"-md-a-{number}", machine_set) for number in range(workers)),
    ]


def spec_of(kubeconfig, name="test", **settings):
    return SourceSpec(name=name, kubeconfig=(str(kubeconfig),), **settings)


class PolledSource:
    """Polls as a worker does. Needs `transactional_db`."""

    def __init__(self, kubeconfig, name="test", **settings):
        self.id = sources.register(spec_of(kubeconfig, name, **settings)).pk

    def set(self, **settings):
        sources.register(msgspec.structs.replace(self.row.spec, **settings))

    def poll(self):
        return polling.poll(self.id)

    @property
    def row(self):
        return Source.objects.get(pk=self.id)

    @property
    def clusters(self):
        """The current reports by name."""
        return {row.name: load.stored_report(row) for row in self._current(ClusterSnapshot)}

    @property
    def classes(self):
        return {row.name: load.stored_class_report(row) for row in self._current(ClassSnapshot)}

    @property
    def records(self):
        stored = StoredObject.objects.filter(source=self.id).values_list("key", "record")
        return {key: msgspec.msgpack.decode(record) for key, record in stored}

    @property
    def history_size(self):
        """How many cluster snapshots and upgrade records there are."""
        return tuple(model.objects.filter(source=self.id).count() for model in (ClusterSnapshot, Upgrade))

    @property
    def report(self):
        return load.source_views(Source.objects.filter(pk=self.id), datetime.now(UTC))[self.id].report

    def _current(self, model):
        return model.objects.filter(source=self.id, valid_to=None)
