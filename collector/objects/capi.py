"""Clusters, groups and Machines of cluster.x-k8s.io in every version, and of cluster.k8s.io."""

from collections.abc import Iterator

from collector.objects.common import Item, any_flag, group_of, reported_versions, selector
from collector.objects.kinds import CAPI, LEGACY
from collector.objects.providers import RELEASE_ANNOTATIONS
from collector.objects.records import Cluster, Machine, MachineGroup, Ref, Topology, WorkerEntry
from collector.objects.version import is_distribution
from collector.objects.wire import Fields, clean

ACKNOWLEDGED_UNTIL, NOTE = "capiscope/acknowledged-until", "capiscope/note"
_LONGEST_DATE, _LONGEST_NOTE = 60, 500
TOPOLOGY = f"topology.{CAPI}"
_DELETION_HOOKS = (f"pre-drain.delete.hook.machine.{CAPI}", f"pre-terminate.delete.hook.machine.{CAPI}")
# KubeadmControlPlane keeps this hook on every healthy Machine.
_ROUTINE_HOOK = f"pre-terminate.delete.hook.machine.{CAPI}/kcp-cleanup"


def cluster(item: Item) -> Cluster:
    name = item.name_at("metadata.name")
    base = item.base(cluster_name=name)
    base["paused"] |= bool(item.flag("spec.paused"))
    control_plane = item.part("status.controlPlane", "status.v1beta2.controlPlane")
    workers = item.part("status.workers", "status.v1beta2.workers")
    ref = item.part("spec.controlPlaneRef")
    group = ref.text("apiGroup") or group_of(ref.text("apiVersion"))
    return Cluster(
        **base,
        labels=item.meta_labels,
        acknowledged_until=_written(item, ACKNOWLEDGED_UNTIL, _LONGEST_DATE),
        note=_written(item, NOTE, _LONGEST_NOTE) or None,
        topology=_topology(item, control_plane, workers),
        control_plane=Ref(group, ref.text("kind") or "", ref.text("name") or "") if ref else None,
        infrastructure_kind=item.text("spec.infrastructureRef.kind"),
        initialized=any_flag(
            item,
            "status.initialization.controlPlaneInitialized",
            "status.controlPlaneInitialized",
            "status.controlPlaneReady",
        ),
        worker_replicas=workers.count("replicas"),
        control_plane_versions=reported_versions(control_plane, "versions"),
        worker_versions=reported_versions(workers, "versions"),
    )


def _written(item: Item, annotation: str, longest: int) -> str | None:
    """As text, even where a hand-written dump leaves the value unquoted."""
    if (value := item.annotations.get(annotation)) is None:
        return None
    text = "" if isinstance(value, dict | list) else clean(str(value)).strip()
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _topology(item: Item, control_plane: Fields, workers: Fields) -> Topology | None:
    if not (topology := item.part("spec.topology")):
        return None
    concurrency = item.annotation(f"{TOPOLOGY}/upgrade-concurrency") or ""
    return Topology(
        class_namespace=topology.text("classRef.namespace", "classNamespace")
        or item.name_at("metadata.namespace"),
        class_name=topology.text("classRef.name", "class") or "",
        version=topology.text("version"),
        workers=tuple(_worker_entries(topology)),
        concurrency=max(1, int(concurrency[:6])) if concurrency.isdecimal() else 1,
        upgrade_hooks=item.annotation_keys(f"before-upgrade.hook.cluster.{CAPI}"),
        control_plane_plan=_plan(control_plane),
        workers_plan=_plan(workers),
        control_plane_rollout_after=topology.time("controlPlane.rollout.after"),
    )


def _plan(summary: Fields) -> tuple[str, ...]:
    return tuple(version for step in summary.parts("upgradePlan") if (version := step.text("version")))


def _worker_entries(topology: Fields) -> Iterator[WorkerEntry]:
    for kind, path in (
        ("MachineDeployment", "workers.machineDeployments"),
        ("MachinePool", "workers.machinePools"),
    ):
        for entry in topology.parts(path):
            annotations = entry.part("metadata.annotations").data
            yield WorkerEntry(
                kind,
                entry.text("name") or "",
                entry.count("replicas"),
                entry.text("version"),
                deferred=f"{TOPOLOGY}/defer-upgrade" in annotations,
                holds_sequence=f"{TOPOLOGY}/hold-upgrade-sequence" in annotations,
                rollout_after=entry.time("rollout.after"),
            )


def _is_control_plane(labels: dict[str, str], spec: Fields) -> bool:
    return (
        f"{CAPI}/control-plane" in labels
        or labels.get("rke.cattle.io/control-plane-role") == "true"
        or spec.text("versions.controlPlane") is not None
    )


def group(item: Item) -> MachineGroup:
    template = item.part("spec.template.spec")
    labels = item.meta_labels
    is_set = item.kind == "MachineSet"
    revision = item.annotation("machinedeployment.clusters.x-k8s.io/revision") or ""
    return MachineGroup(
        **item.base(),
        version=template.text("version", "versions.kubelet"),
        reported_versions=reported_versions(item, "status.versions"),
        desired=item.count("spec.replicas"),
        replicas=item.count("status.replicas"),
        labels=labels if is_set else {},
        selector=tuple(selector(item.part("spec.selector"))) if item.kind == "MachineDeployment" else (),
        deployment_name=labels.get(f"{CAPI}/deployment-name") if is_set else None,
        topology_name=labels.get(f"{TOPOLOGY}/deployment-name") or labels.get(f"{TOPOLOGY}/pool-name"),
        control_plane=_is_control_plane(item.labels("spec.template.metadata.labels"), template),
        rollout_paused=bool(item.flag("spec.paused")),
        on_delete=item.text("spec.rollout.strategy.type", "spec.strategy.type") == "OnDelete",
        rollout_after=item.time("spec.rollout.after", "spec.rolloutAfter"),
        machine_template=template.text("infrastructureRef.name"),
        bootstrap_template=template.text("bootstrap.configRef.name"),
        failure_domain=template.text("failureDomain"),
        revision=int(revision[:18]) if revision.isdecimal() else None,
    )


def machine(item: Item) -> Machine:
    base = item.base()
    labels = item.meta_labels
    owner = base["owner"]
    in_pool = f"{CAPI}/pool-name" in labels or (owner is not None and owner.kind == "MachinePool")
    owned_by_control_plane = owner is not None and owner.kind.endswith("ControlPlane")
    hooks = (key for prefix in _DELETION_HOOKS for key in item.annotation_keys(prefix))
    kubelet_path = "status.versions.kubelet" if item.group == LEGACY else "status.nodeInfo.kubeletVersion"
    version = item.text("spec.version", "spec.versions.kubelet", "spec.versions.controlPlane")
    releases = filter(None, map(item.annotation, RELEASE_ANNOTATIONS))
    return Machine(
        **base,
        version=version,
        annotated_release=next(releases, "") if is_distribution(version) else None,
        kubelet_version=item.text(kubelet_path),
        os_image=item.text("status.nodeInfo.osImage"),
        kernel_version=item.text("status.nodeInfo.kernelVersion"),
        container_runtime_version=item.text("status.nodeInfo.containerRuntimeVersion"),
        failure_domain=item.text("status.failureDomain", "spec.failureDomain"),
        provider_id=item.text("spec.providerID"),
        node_name=item.text("status.nodeRef.name"),
        control_plane=owned_by_control_plane or _is_control_plane(labels, item.part("spec")),
        etcd_only=f"{CAPI}/etcd-cluster" in labels,
        set_name=labels.get(f"{CAPI}/set-name"),
        deployment_name=labels.get(f"{CAPI}/deployment-name"),
        pool_name=labels.get(f"{CAPI}/pool-name", "") if in_pool else None,
        updating_in_place=f"in-place-updates.internal.{CAPI}/update-in-progress" in item.annotations
        or base["phase"] == "Updating"
        or any(found.type == "Updating" and found.status == "True" for found in base["conditions"]),
        deletion_hooks=tuple(key for key in hooks if key != _ROUTINE_HOOK),
        certificates_expire_at=item.time("status.certificatesExpiryDate"),
    )
