"""Simulated Machines, with the conditions and messages that Cluster API gives them."""

from datetime import timedelta

from collector.sources.demo.plans import Snag
from collector.sources.demo.scene import Scene
from collector.sources.demo.timeline import GroupPlan, Host
from collector.sources.demo.wire import CORE, Conditions, Json, owned_by, stamp

CERTIFICATE_LIFETIME = timedelta(days=365)
DRAIN_HOOK = "pre-drain.delete.hook.machine.cluster.x-k8s.io/etcd-backup"
NODE_LOST = "* Node.Ready: Kubelet stopped posting node status."
NODE_INFO_FIELDS = (
    *("architecture", "bootID", "containerRuntimeVersion", "kernelVersion", "kubeProxyVersion"),
    *("machineID", "operatingSystem", "osImage", "systemUUID"),
)

# The reason and message of the Deleting condition.
DRAINING = "Drain not completed yet (started at {since}):\n* "
DELETIONS: dict[Snag | None, tuple[str, str]] = {
    None: (
        "DrainingNode",
        DRAINING + "Pod {namespace}/web-6d5f7: deletionTimestamp set, but still not removed from the Node",
    ),
    Snag.DISRUPTION_BUDGET: (
        "DrainingNode",
        DRAINING + "Pod {namespace}/postgres-1: cannot evict pod as it would violate the pod's disruption "
        "budget. The disruption budget postgres needs 2 healthy pods and has 2 currently",
    ),
    Snag.MACHINE_HOOK: (
        "WaitingForPreDrainHook",
        f"Waiting for pre-drain hooks to succeed (hooks: {DRAIN_HOOK})",
    ),
    Snag.VOLUME: (
        "WaitingForVolumeDetach",
        "Waiting for Node volumes to be detached (started at {since})\n"
        "* PersistentVolumeClaims: {namespace}/data-kafka-2",
    ),
    Snag.STUCK_DELETION: ("WaitingForInfrastructureDeletion", "Waiting for {machine_kind} to be deleted"),
}
# The reason and message of InfrastructureReady, while the Machine has no Node.
STARTS: dict[Snag | None, tuple[str, str]] = {
    None: ("NotReady", "{machine_kind} status.initialization.provisioned is false"),
    Snag.NO_JOIN: ("InstanceProvisionFailed", "No capacity for the instance type in this failure domain"),
    Snag.NO_QUOTA: (
        "InstanceProvisionFailed",
        "Quota exceeded for cores: requested 8, but 0 of 256 are free",
    ),
}


def machine_name(owner: Json, host: Host) -> str:
    return f"{owner['metadata']['name']}-{host.tag}"


def machine(scene: Scene, group: GroupPlan, host: Host, owner: Json, labels: dict[str, str]) -> Json:
    name = machine_name(owner, host)
    kubelet = scene.kubelet(host)
    deleting = host.deleting <= scene.now
    snag = scene.snag if host is scene.life.culprit or scene.snag is Snag.STUCK_DELETION else None
    obj = scene.new(
        CORE,
        "Machine",
        name,
        host.created,
        labels=labels,
        annotations={DRAIN_HOOK: ""} if snag is Snag.MACHINE_HOOK else None,
        ownerReferences=owned_by(owner),
        deletionTimestamp=stamp(host.deleting) if deleting else None,
    )
    # A pool Machine's version is only a copy of its kubelet's.
    version = kubelet if owner["kind"] == "MachinePool" else scene.declared(host.version)
    obj["spec"] = scene.machine_spec(name, version)
    obj["status"] = _conditions(scene, group, host, snag).status(
        obj, phase="Deleting" if deleting else "Running" if kubelet else "Provisioning"
    )
    if kubelet:
        obj["status"] |= {
            "initialization": {"bootstrapDataSecretCreated": True, "infrastructureProvisioned": True},
            "nodeRef": {"name": name},
            "nodeInfo": dict.fromkeys(NODE_INFO_FIELDS, "") | {"kubeletVersion": kubelet},
        }
        if group is scene.life.control_plane and scene.platform.control_plane == "KubeadmControlPlane":
            obj["status"]["certificatesExpiryDate"] = stamp(host.joined + CERTIFICATE_LIFETIME)
    return obj


def _conditions(scene: Scene, group: GroupPlan, host: Host, snag: Snag | None) -> Conditions:
    conditions = scene.conditions(host.created)
    conditions.rest(host.created, "UpToDate", "BootstrapConfigReady")
    conditions.rest(host.joined, "Available", "Ready", "InfrastructureReady", "NodeHealthy", "NodeReady")
    machine_kind = f"{scene.platform.infrastructure}Machine"

    asked, wanted = group.specs(scene.now)[-1]
    if host.version != wanted:
        message = f"* Version {scene.declared(host.version)}, {scene.declared(wanted)} required"
        conditions.set(asked, "UpToDate", "False", "NotUpToDate", message)

    if host.deleting <= scene.now:
        reason, message = DELETIONS.get(snag, DELETIONS[None])
        since = host.deleting
        message = message.format(
            since=stamp(since), namespace=scene.plan.namespace, machine_kind=machine_kind
        )
        conditions.set(since, "Deleting", "True", reason, message)
        problem = "* Deleting: Machine deletion in progress"
    elif host.joined > scene.now:
        reason, message = STARTS.get(snag, STARTS[None])
        since, message = host.created, message.format(machine_kind=machine_kind)
        conditions.set(since, "InfrastructureReady", "False", reason, message)
        for type_ in ("NodeHealthy", "NodeReady"):
            waiting = f"Waiting for {machine_kind} to report spec.providerID"
            conditions.set(since, type_, "Unknown", "InspectionFailed", waiting)
        problem = f"* InfrastructureReady: {message}"
    elif scene.is_down(host):
        since = scene.life.trouble_from
        conditions.set(since, "NodeHealthy", "False", "NodeNotHealthy", NODE_LOST)
        conditions.set(since, "NodeReady", "False", "NodeNotReady", NODE_LOST)
        problem = f"* NodeHealthy:\n  {NODE_LOST}"
    else:
        return conditions
    conditions.set(since, "Ready", "False", "NotReady", problem)
    conditions.set(since, "Available", "False", "NotReady")
    return conditions
