"""Simulated Machines, with the conditions and messages that Cluster API gives them."""

import hashlib
from datetime import timedelta
from uuid import UUID

from collector.objects.kinds import CAPI
from collector.sources.demo.plans import BOOTSTRAP, Snag
from collector.sources.demo.scene import Scene
from collector.sources.demo.timeline import GroupPlan, Host
from collector.sources.demo.wire import CLUSTER_NAME, CORE, Conditions, Json, owned_by, ref, stamp

CERTIFICATE_LIFETIME = timedelta(days=365)
DRAIN_HOOK = "pre-drain.delete.hook.machine.cluster.x-k8s.io/etcd-backup"
NODE_LOST = "* Node.Ready: Kubelet stopped posting node status."
# Faults that strike every Machine that comes or goes, not only one.
WIDE_SNAGS = (Snag.STUCK_DELETION, Snag.IMAGE_MISSING)
PROVIDER_IDS = {
    "AWS": "aws:///{zone}/i-0{id.hex:.16}",
    "Azure": "azure:///subscriptions/demo/resourceGroups/{cluster}/providers/Microsoft.Compute/virtualMachines/{name}",
    "Hetzner": "hcloud://{id.time_low}",
    "Kubevirt": "kubevirt://{name}",
    "Metal3": "metal3://{id}",
    "OpenStack": "openstack:///{id}",
    "VSphere": "vsphere://{id}",
}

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
    Snag.IMAGE_MISSING: (
        "InstanceProvisionFailed",
        "InvalidAMIID.NotFound: The image id '[ami-0f3c9a1e7b52d8046]' does not exist",
    ),
    Snag.WORKER_LOST: (
        "InstanceCreateFailed",
        "No valid host was found. There are not enough hosts available.",
    ),
}


def machine_name(owner: Json, host: Host) -> str:
    return f"{owner['metadata']['name']}-{host.tag}"


def machine(scene: Scene, group: GroupPlan, host: Host, owner: Json, labels: dict[str, str]) -> Json:
    name = machine_name(owner, host)
    kubelet = scene.kubelet(host)
    deleting = host.deleting <= scene.now
    snag = scene.snag if host is scene.life.culprit or scene.snag in WIDE_SNAGS else None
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
    obj["spec"] = scene.machine_spec(name, version) | _placement(scene, host, name)
    obj["status"] = _conditions(scene, group, host, snag).status(
        obj, phase="Deleting" if deleting else "Running" if kubelet else "Provisioning"
    )
    if kubelet:
        obj["status"] |= {
            "initialization": {"bootstrapDataSecretCreated": True, "infrastructureProvisioned": True},
            "nodeRef": {"name": name},
            "nodeInfo": _node_info(host, kubelet),
        }
        if group is scene.life.control_plane and scene.platform.control_plane == "KubeadmControlPlane":
            obj["status"]["certificatesExpiryDate"] = stamp(host.joined + CERTIFICATE_LIFETIME)
    return obj


def etcd_machines(scene: Scene, group: GroupPlan) -> list[Json]:
    """As etcdadm's controller makes them: with no version, and never a Node."""
    owner = scene.new(f"etcdcluster.{CAPI}/v1beta1", "EtcdadmCluster", group.name, scene.plan.created)
    labels = {CLUSTER_NAME: scene.plan.name, f"{CAPI}/etcd-cluster": group.name}
    objects = []
    for host in group.present(scene.now):
        name, running = machine_name(owner, host), host.joined <= scene.now
        obj = scene.new(CORE, "Machine", name, host.created, labels=labels, ownerReferences=owned_by(owner))
        obj["spec"] = scene.machine_spec(name, None) | _placement(scene, host, name)
        obj["spec"]["bootstrap"] = {"configRef": ref(BOOTSTRAP, "EtcdadmConfig", name)}
        conditions = scene.conditions(host.created)
        if running:
            conditions.rest(host.joined, "Ready", "BootstrapConfigReady", "InfrastructureReady")
        obj["status"] = conditions.status(obj, phase="Running" if running else "Provisioning")
        objects.append(obj)
    return objects


def _placement(scene: Scene, host: Host, name: str) -> Json:
    """A Machine has its failure domain from the start, and its provider ID once the host runs."""
    region = dict(scene.plan.labels).get("region", "zone")
    zone = f"{region}-{'abc'[host.number % 3]}"
    if host.joined > scene.now:
        return {"failureDomain": zone}
    id_ = UUID(bytes=hashlib.sha256(name.encode()).digest()[:16], version=4)
    pattern = PROVIDER_IDS[scene.platform.infrastructure]
    return {
        "failureDomain": zone,
        "providerID": pattern.format(zone=zone, id=id_, cluster=scene.plan.name, name=name),
    }


def _node_info(host: Host, kubelet: str) -> Json:
    image = host.revision.image
    return {
        # The schema requires these, and capiscope does not read them.
        **dict.fromkeys(("bootID", "kubeProxyVersion", "machineID", "systemUUID"), ""),
        "architecture": "amd64",
        "operatingSystem": "linux",
        "osImage": image.os,
        "kernelVersion": image.kernel,
        "containerRuntimeVersion": image.runtime,
        "kubeletVersion": kubelet,
    }


def _conditions(scene: Scene, group: GroupPlan, host: Host, snag: Snag | None) -> Conditions:
    conditions = scene.conditions(host.created)
    conditions.rest(host.created, "UpToDate", "BootstrapConfigReady")
    conditions.rest(host.joined, "Available", "Ready", "InfrastructureReady", "NodeHealthy", "NodeReady")
    machine_kind = f"{scene.platform.infrastructure}Machine"

    wanted = group.wanted(scene.now)
    if differences := scene.differences(host, wanted):
        conditions.set(wanted.at, "UpToDate", "False", "NotUpToDate", "\n".join(differences))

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
