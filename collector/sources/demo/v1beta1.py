"""Rewrites a simulated object as Cluster API v1.10 would serve it."""

from collections.abc import Callable
from typing import Any

from collector.sources.demo.clusters import HOOK_BLOCKING
from collector.sources.demo.wire import Json, without_empty

COUNTERS = ("readyReplicas", "availableReplicas", "upToDateReplicas")
# Fields that came after v1.10.
NEWER_FIELDS = ("versions", "upgradePlan", "kubernetesVersions")
# For each kind, the old-style conditions and the new-style ones that they follow.
OLD_CONDITIONS = {
    "Cluster": {
        "Ready": "Available",
        "ControlPlaneInitialized": "ControlPlaneInitialized",
        "ControlPlaneReady": "ControlPlaneAvailable",
        "InfrastructureReady": "InfrastructureReady",
        "TopologyReconciled": "TopologyReconciled",
    },
    "ClusterClass": {"RefVersionsUpToDate": "RefVersionsUpToDate", "VariablesReconciled": "VariablesReady"},
    "KubeadmControlPlane": {
        "Ready": "Available",
        "Available": "Available",
        "EtcdClusterHealthy": "EtcdClusterHealthy",
        "MachinesSpecUpToDate": "MachinesUpToDate",
    },
    "MachineDeployment": {"Ready": "Available", "Available": "Available"},
    "Machine": {"Ready": "Ready", "InfrastructureReady": "InfrastructureReady", "NodeHealthy": "NodeHealthy"},
}
# The old flags, by the key of `status.initialization` that replaced them.
OLD_FLAGS = {
    "Cluster": {
        "infrastructureProvisioned": "infrastructureReady",
        "controlPlaneInitialized": "controlPlaneReady",
    },
    "Machine": {
        "infrastructureProvisioned": "infrastructureReady",
        "bootstrapDataSecretCreated": "bootstrapReady",
    },
}


def as_v1beta1(obj: Json) -> Json:
    old: Json = _rewrite(obj, _older_fields)
    if "spec" not in old:
        return old
    kind, spec = old["kind"], old["spec"]
    if class_ref := spec.get("topology", {}).pop("classRef", None):
        spec["topology"] |= {"class": class_ref["name"], "classNamespace": class_ref["namespace"]}
        for entry in spec["topology"]["workers"].get("machineDeployments", ()):
            entry |= entry.pop("rollout", {})
    if kind == "ClusterClass":
        for entries in spec["workers"].values():
            for entry in entries:
                entry["template"] = {key: entry.pop(key) for key in ("bootstrap", "infrastructure")}
    if "machineTemplate" in spec:
        spec["machineTemplate"] = spec["machineTemplate"]["spec"]
    if kind == "KubeadmControlPlane":
        spec["kubeadmConfigSpec"] = {}
    spec |= spec.pop("rollout", {})
    old["status"] = _status(kind, old["status"])
    return old


def _rewrite(value: Any, change: Callable[[Json], Json]) -> Any:
    """A copy in which every mapping has been changed."""
    if isinstance(value, dict):
        return change({key: _rewrite(item, change) for key, item in value.items()})
    return [_rewrite(item, change) for item in value] if isinstance(value, list) else value


def _older_fields(fields: Json) -> Json:
    if "apiGroup" in fields:
        fields["apiVersion"] = f"{fields.pop('apiGroup')}/v1beta1"
    if "apiVersion" in fields:
        fields["apiVersion"] = fields["apiVersion"].replace("v1beta2", "v1beta1")
    if "templateRef" in fields:
        fields["ref"] = fields.pop("templateRef")
    if fields.get("reason") == "ClusterUpgrading":
        fields["reason"] = _reason_before_v1_12(fields["message"])
    for key in NEWER_FIELDS:
        fields.pop(key, None)
    return fields


def _reason_before_v1_12(message: str) -> str:
    if HOOK_BLOCKING in message:
        return "LifecycleHookBlocking"
    if "ControlPlane pending" in message:
        return "ControlPlaneUpgradePending"
    return "MachineDeploymentsUpgradePending"


def _status(kind: str, status: Json) -> Json:
    flags = OLD_FLAGS.get(kind, {"controlPlaneInitialized": "initialized"})
    status |= {flags[key]: value for key, value in status.pop("initialization", {}).items()}
    if kind.endswith("ManagedControlPlane"):
        # Their providers write old-style conditions only.
        status["conditions"] = [_old_condition(each["type"], each) for each in status.get("conditions", [])]
        return without_empty(**status)
    moved = ("conditions", "controlPlane", "workers", *COUNTERS)
    new_style = {key: status.pop(key) for key in moved if key in status}
    by_type = {condition["type"]: condition for condition in new_style.get("conditions", [])}
    conditions = [
        _old_condition(old, by_type[new])
        for old, new in OLD_CONDITIONS.get(kind, {}).items()
        if new in by_type
    ]
    older = {"conditions": conditions, "readyReplicas": new_style.get("readyReplicas"), "v1beta2": new_style}
    return without_empty(**(status | older))


def _old_condition(type_: str, new: Json) -> Json:
    condition = {"type": type_, "status": new["status"], "lastTransitionTime": new["lastTransitionTime"]}
    if new["status"] != "False":
        return condition
    routine = type_ in ("TopologyReconciled", "MachinesSpecUpToDate")
    severity = "Info" if routine else "Warning"
    return without_empty(**condition, severity=severity, reason=new["reason"], message=new["message"] or None)
