"""Simulated control planes, MachineDeployments, MachineSets and MachinePools, each with its Machines."""

from collector.objects.kinds import CAPI
from collector.sources.demo.machines import NODE_LOST, machine, machine_name
from collector.sources.demo.plans import Snag, Workers
from collector.sources.demo.scene import TOPOLOGY, Scene, release_order
from collector.sources.demo.timeline import GroupPlan, Host, Revision, suffix
from collector.sources.demo.wire import CORE, Conditions, Json, owned_by, without_empty

QUORUM_LOST = "* EtcdClusterHealthy: 1 of 3 etcd members is healthy, at least 2 required for etcd quorum"
REVISION = "machinedeployment.clusters.x-k8s.io/revision"


def control_plane(scene: Scene, cluster: Json) -> list[Json]:
    group, platform, now = scene.life.control_plane, scene.platform, scene.now
    hosts = group.present(now)
    initialized = scene.life.initialized <= now
    obj = _new_group(
        scene,
        group,
        f"{platform.control_plane_group}/{platform.control_plane_api}",
        platform.control_plane,
        labels=scene.labels,
        ownerReferences=owned_by(cluster),
    )
    lowest = min((host.version for host in hosts), key=release_order) + platform.spec_suffix
    if platform.autopilot:
        # GKE reports its version without the v.
        lowest = lowest.removeprefix("v")
    obj["spec"] = without_empty(
        version=scene.declared(group.version(now)),
        distributionVersion=platform.distribution,
        enableAutopilot=platform.autopilot or None,
    )
    status = without_empty(
        initialization={"controlPlaneInitialized": True} if initialized else None,
        version=lowest if initialized else None,
        distributionVersion=platform.distribution,
    )
    if platform.hosted:
        conditions = Conditions()
        if initialized:
            conditions.rest(scene.life.initialized, "Ready")
        obj["status"] = conditions.status(obj, ready=initialized, **status)
        return [obj]

    template = scene.template_ref(group, group.wanted(now))
    obj["spec"] |= {"replicas": group.replicas, "machineTemplate": {"spec": {"infrastructureRef": template}}}
    status |= scene.counters([group])
    if platform.control_plane != "KubeadmControlPlane":
        # No other provider reports this list yet.
        status.pop("versions", None)
    obj["status"] = _control_plane_conditions(scene, obj).status(obj, **status)
    labels = scene.labels | {f"{CAPI}/control-plane": "", f"{CAPI}/control-plane-name": group.name}
    return [obj, *(machine(scene, group, host, obj, labels) for host in hosts)]


def workers(scene: Scene, group: GroupPlan, cluster: Json) -> list[Json]:
    if scene.platform.workers is Workers.DEPLOYMENTS:
        return _deployment(scene, group, cluster)
    return _pool(scene, group, cluster)


def _new_group(scene: Scene, group: GroupPlan, api_version: str, kind: str, **metadata: object) -> Json:
    generation = len(group.specs(scene.now))
    return scene.new(api_version, kind, group.name, scene.plan.created, generation=generation, **metadata)


def _new_worker_group(
    scene: Scene, group: GroupPlan, cluster: Json, kind: str, label: str
) -> tuple[Json, dict[str, str]]:
    """A MachineDeployment or MachinePool, and the labels for the objects that it owns."""
    labels = scene.labels | ({f"{TOPOLOGY}/{label}": group.entry} if scene.plan.cluster_class else {})
    owner = owned_by(cluster, controller=False)
    obj = _new_group(scene, group, CORE, kind, labels=labels, ownerReferences=owner)
    return obj, labels | {f"{CAPI}/{label}": group.name}


def _selecting_spec(
    scene: Scene, group: GroupPlan, revision: Revision, replicas: int, labels: dict[str, str]
) -> Json:
    spec = scene.machine_spec(group.name, scene.declared(revision.version), "Template")
    spec["infrastructureRef"] = scene.template_ref(group, revision)
    return {
        "clusterName": scene.plan.name,
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": spec},
    }


def _deployment(scene: Scene, group: GroupPlan, cluster: Json) -> list[Json]:
    obj, labels = _new_worker_group(scene, group, cluster, "MachineDeployment", "deployment-name")
    hosts, wanted = group.present(scene.now), group.wanted(scene.now)
    obj["metadata"]["annotations"] = {REVISION: str(len(group.specs(scene.now)))}
    obj["spec"] = _selecting_spec(scene, group, wanted, group.replicas, labels)
    obj["spec"]["rollout"] = {
        "strategy": {"type": "OnDelete" if scene.is_on_delete(group) else "RollingUpdate"}
    }

    sets, machines = [], []
    for number, revision in enumerate(group.specs(scene.now), start=1):
        members = [host for host in hosts if host.revision == revision]
        if not members and revision != wanted:
            continue
        template_hash = suffix(group.name, number)
        set_labels = labels | {"machine-template-hash": template_hash}
        name = f"{group.name}-{template_hash}"
        machine_set = scene.new(
            CORE,
            "MachineSet",
            name,
            revision.at,
            labels=set_labels,
            annotations={REVISION: str(number)},
            ownerReferences=owned_by(obj),
        )
        staying = sum(host.deleting > scene.now for host in members)
        machine_set["spec"] = _selecting_spec(scene, group, revision, staying, set_labels)
        machine_set["status"] = scene.conditions(revision.at).status(
            machine_set, **scene.counters([group], members)
        )
        sets.append(machine_set)
        machine_labels = set_labels | {f"{CAPI}/set-name": name}
        machines += [(host, machine(scene, group, host, machine_set, machine_labels)) for host in members]

    conditions = _rollout_conditions(
        scene, group, [(host, each["metadata"]["name"]) for host, each in machines]
    )
    surplus = len(hosts) - group.replicas
    phase = "Running" if surplus == 0 else "ScalingDown" if surplus > 0 else "ScalingUp"
    obj["status"] = conditions.status(obj, phase=phase, **scene.counters([group]))
    return [obj, *sets, *(each for _, each in machines)]


def _pool(scene: Scene, group: GroupPlan, cluster: Json) -> list[Json]:
    obj, labels = _new_worker_group(scene, group, cluster, "MachinePool", "pool-name")
    template = scene.machine_spec(group.name, scene.declared(group.version(scene.now)))
    template["infrastructureRef"]["kind"] += "Pool"
    obj["spec"] = {"clusterName": scene.plan.name, "replicas": group.replicas, "template": {"spec": template}}

    hosts = group.present(scene.now)
    joined = [host for host in hosts if host.joined <= scene.now]
    has_machines = scene.platform.workers is Workers.POOLS
    # As in Cluster API, a pool calls its replicas up to date whatever they run.
    counters = scene.counters([group], hosts if has_machines else joined) | {
        "upToDateReplicas": group.replicas
    }
    counters["versions"] = scene.versions(joined)
    nodes = [{"name": machine_name(obj, host)} for host in joined]
    obj["status"] = scene.conditions(scene.plan.created).status(
        obj, phase="Running", nodeRefs=nodes, **counters
    )
    return [obj, *(machine(scene, group, host, obj, labels) for host in hosts if has_machines)]


def _rollout_conditions(scene: Scene, group: GroupPlan, named: list[tuple[Host, str]]) -> Conditions:
    now, since = scene.now, group.changed(scene.now)
    conditions = scene.conditions(scene.plan.created)
    conditions.rest(group.hosts[0].joined, "Available", "Remediating")
    conditions.rest(since, "RollingOut", "MachinesUpToDate", "MachinesReady")
    if outdated := group.outdated(now):
        cause = "\n".join(scene.differences(outdated[0], group.wanted(now)))
        rolling = f"Rolling out {len(outdated)} not up-to-date replicas\n{cause}"
        conditions.set(since, "RollingOut", "True", "RollingOut", rolling)
        conditions.set(since, "MachinesUpToDate", "False", "NotUpToDate", cause)
    if unready := [(host, name) for host, name in named if not scene.is_ready(host)]:
        message = "\n".join(f"* Machine {name}:\n  {_why_unready(scene, host)}" for host, name in unready[:3])
        began = scene.life.trouble_from if scene.is_down(unready[0][0]) else since
        conditions.set(began, "MachinesReady", "False", "NotReady", message)
    if group.hosts[0].joined > now:
        conditions.rest(scene.plan.created, "Remediating")
        message = f"0 available replicas, at least {group.replicas} required"
        conditions.set(scene.plan.created, "Available", "False", "NotAvailable", message)
    return conditions


def _why_unready(scene: Scene, host: Host) -> str:
    if scene.is_down(host):
        return NODE_LOST
    if host.deleting <= scene.now:
        return "* Deleting: Machine deletion in progress"
    return "* NodeHealthy: Waiting for a Node to exist"


def _control_plane_conditions(scene: Scene, obj: Json) -> Conditions:
    life = scene.life
    named = [(host, machine_name(obj, host)) for host in life.control_plane.present(scene.now)]
    conditions = _rollout_conditions(scene, life.control_plane, named)
    if life.initialized > scene.now:
        conditions.set(scene.plan.created, "Initialized", "False", "NotInitialized")
        return conditions
    conditions.rest(life.initialized, "Initialized", "ControlPlaneComponentsHealthy")
    if not life.etcd:
        conditions.rest(life.initialized, "EtcdClusterHealthy")
    if scene.snag is Snag.CONTROL_PLANE_DOWN:
        conditions.set(life.trouble_from, "Available", "False", "NotAvailable", QUORUM_LOST)
        conditions.set(life.trouble_from, "EtcdClusterHealthy", "False", "NotHealthy", NODE_LOST)
    return conditions
