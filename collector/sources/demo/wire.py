"""The pieces that all simulated objects share: metadata, references and conditions."""

import hashlib
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from collector.objects.kinds import CAPI

Json = dict[str, Any]

CORE = f"{CAPI}/v1beta2"
CLUSTER_NAME = f"{CAPI}/cluster-name"
PAUSED_MESSAGE = "Cluster spec.paused is set to true"
# Conditions that are False when all is well.
ACTIVITIES = ("RollingOut", "ScalingUp", "ScalingDown", "Remediating", "Updating", "Paused", "Deleting")
# The reason for True, where it is not the type itself.
REASONS = {
    "BootstrapConfigReady": "Ready",
    "ControlPlaneAvailable": "Available",
    "ControlPlaneComponentsHealthy": "Healthy",
    "ControlPlaneInitialized": "Initialized",
    "EtcdClusterHealthy": "Healthy",
    "InfrastructureReady": "Ready",
    "MachinesReady": "Ready",
    "MachinesUpToDate": "UpToDate",
    "RemoteConnectionProbe": "ProbeSucceeded",
    "TopologyReconciled": "ReconcileSucceeded",
    "WorkerMachinesReady": "Ready",
    "WorkersAvailable": "Available",
}


def stamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def without_empty(**fields: object) -> Json:
    """Cluster API leaves out what is unset, and its schemas refuse empty lists."""
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def ref(group: str, kind: str, name: str) -> Json:
    return {"apiGroup": group, "kind": kind, "name": name}


def new_object(
    api_version: str, kind: str, namespace: str, name: str, created: datetime, **metadata: object
) -> Json:
    uid = UUID(bytes=hashlib.sha256(f"{kind}/{namespace}/{name}".encode()).digest()[:16], version=4)
    identity = {"name": name, "namespace": namespace or None, "uid": str(uid), "generation": 1}
    metadata = {**identity, "creationTimestamp": stamp(created), **metadata}
    return {"apiVersion": api_version, "kind": kind, "metadata": without_empty(**metadata)}


def owned_by(owner: Json, *, controller: bool = True) -> list[Json]:
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    }
    return [{**reference, "controller": True} if controller else reference]


class Conditions:
    """An object's conditions. Each has its healthy status until `set` changes it."""

    def __init__(self) -> None:
        self._by_type: dict[str, Json] = {}

    def rest(self, since: datetime, *types: str) -> None:
        at = stamp(since)
        for type_ in types:
            if type_ in ACTIVITIES:
                self._put(type_, "False", f"Not{type_}", "", at)
            else:
                self._put(type_, "True", REASONS.get(type_, type_), "", at)

    def set(self, since: datetime, type_: str, status: str, reason: str, message: str = "") -> None:
        self._put(type_, status, reason, message, stamp(since))

    def _put(self, type_: str, status: str, reason: str, message: str, at: str) -> None:
        self._by_type[type_] = {
            "type": type_,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": at,
        }

    def status(self, obj: Json, **fields: object) -> Json:
        """The status of that object: these conditions, and whichever of the fields are set."""
        observed = {"observedGeneration": obj["metadata"]["generation"]}
        conditions = [condition | observed for condition in self._by_type.values()]
        return without_empty(**observed, conditions=conditions, **fields)
