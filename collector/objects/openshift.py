"""The objects with which an OpenShift cluster manages itself."""

import re

from collector.objects.common import Item, selector
from collector.objects.kinds import MACHINE_API
from collector.objects.records import (
    ClusterVersion,
    ConfigPool,
    Infrastructure,
    Machine,
    MachineGroup,
    Node,
    Release,
)

_CONFIG = "machineconfiguration.openshift.io"
_CONTROL_PLANE_ROLES = ("master", "control-plane")
_MANIFESTS_APPLIED = re.compile(r"\b([0-9]{1,9}) of [0-9]+ done")


def _infrastructure_name(item: Item) -> str:
    return item.meta_labels.get(f"{MACHINE_API}/cluster-api-cluster", "")[:253]


def machine(item: Item) -> Machine:
    labels = item.meta_labels
    roles = (labels.get(f"{MACHINE_API}/cluster-api-machine-{label}") for label in ("role", "type"))
    return Machine(
        **item.base(cluster_name=_infrastructure_name(item)),
        node_name=item.text("status.nodeRef.name"),
        failure_domain=labels.get(f"{MACHINE_API}/zone"),
        provider_id=item.text("spec.providerID"),
        control_plane=any(role in _CONTROL_PLANE_ROLES for role in roles),
        set_name=labels.get(f"{MACHINE_API}/cluster-api-machineset"),
    )


def machine_set(item: Item) -> MachineGroup:
    return MachineGroup(
        **item.base(cluster_name=_infrastructure_name(item)),
        desired=item.count("spec.replicas"),
        replicas=item.count("status.replicas"),
        control_plane=item.kind == "ControlPlaneMachineSet",
        on_delete=item.text("spec.strategy.type") == "OnDelete",
        updated_replicas=item.count("status.updatedReplicas"),
        inactive=item.text("spec.state") == "Inactive",
    )


def node(item: Item) -> Node:
    def config(name: str) -> str | None:
        return item.annotation(f"{_CONFIG}/{name}")

    drain = config("desiredDrain") or ""
    return Node(
        **item.base(cluster_name=""),
        labels=item.meta_labels,
        kubelet_version=item.text("status.nodeInfo.kubeletVersion"),
        os_image=item.text("status.nodeInfo.osImage"),
        kernel_version=item.text("status.nodeInfo.kernelVersion"),
        container_runtime_version=item.text("status.nodeInfo.containerRuntimeVersion"),
        failure_domain=item.meta_labels.get("topology.kubernetes.io/zone"),
        provider_id=item.text("spec.providerID"),
        control_plane=any(
            f"node-role.kubernetes.io/{role}" in item.meta_labels for role in _CONTROL_PLANE_ROLES
        ),
        current_config=config("currentConfig"),
        desired_config=config("desiredConfig"),
        config_state=config("state"),
        config_reason=config("reason"),
        draining=drain.startswith("drain-") and drain != config("lastAppliedDrain"),
    )


def cluster_version(item: Item) -> ClusterVersion:
    base = item.base(cluster_name="")
    progress = next((found.message for found in base["conditions"] if found.type == "Progressing"), None)
    applied = _MANIFESTS_APPLIED.search(progress or "")
    return ClusterVersion(
        **base,
        version=item.text("status.desired.version"),
        history=tuple(
            Release(
                entry.text("version"),
                entry.text("state") == "Completed",
                entry.time("startedTime"),
                entry.time("completionTime"),
            )
            for entry in item.parts("status.history")
        ),
        manifests_applied=int(applied[1]) if applied else None,
    )


def config_pool(item: Item) -> ConfigPool:
    return ConfigPool(
        **item.base(cluster_name="", paused=bool(item.flag("spec.paused"))),
        selector=tuple(selector(item.part("spec.nodeSelector"))),
        config=item.text("spec.configuration.name"),
        replicas=item.count("status.machineCount"),
    )


def infrastructure(item: Item) -> Infrastructure:
    platform = item.text("status.platformStatus.type", "status.platform")
    return Infrastructure(
        **item.base(cluster_name=item.name_at("status.infrastructureName")),
        platform=None if platform == "None" else platform,
    )
