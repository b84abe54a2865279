"""A simulated Cluster and all that it owns, as Cluster API v1.14 would serve them."""

from datetime import datetime

from collector.objects.kinds import CAPI
from collector.sources.demo import groups
from collector.sources.demo.machines import etcd_machines
from collector.sources.demo.plans import INFRASTRUCTURE, Plan, Snag, Workers
from collector.sources.demo.scene import TOPOLOGY, Scene
from collector.sources.demo.timeline import GroupPlan, life_of
from collector.sources.demo.wire import CORE, PAUSED_MESSAGE, Conditions, Json, ref, stamp, without_empty

CLASS_NAMESPACE = "platform"
UPGRADE_HOOK = "before-upgrade.hook.cluster.cluster.x-k8s.io/change-freeze"
HOOK_BLOCKING = "Following hooks are blocking upgrade"
CLASS_BROKEN = (
    "ClusterClass is not successfully reconciled: "
    'status of VariablesReady condition on ClusterClass must be "True"'
)


def cluster_objects(plan: Plan, now: datetime) -> list[Json]:
    """Nothing before the cluster is created, or once it is gone."""
    life = life_of(plan)
    if not plan.created <= now < life.ended:
        return []
    scene = Scene(life, now)
    cluster = _cluster(scene)
    owned = [each for group in life.groups for each in groups.workers(scene, group, cluster)]
    etcd = etcd_machines(scene, life.etcd) if life.etcd else []
    return [cluster, *groups.control_plane(scene, cluster), *owned, *etcd]


def _cluster(scene: Scene) -> Json:
    plan, life, platform = scene.plan, scene.life, scene.platform
    deleted = plan.deleted if plan.deleted and plan.deleted <= scene.now else None
    initialized = life.initialized <= scene.now
    obj = scene.new(
        CORE,
        "Cluster",
        plan.name,
        plan.created,
        generation=1 + len(life.upgrades(scene.now)),
        labels=scene.labels | dict(plan.labels),
        annotations=_annotations(scene) or None,
        deletionTimestamp=deleted and stamp(deleted),
    )
    obj["spec"] = without_empty(
        paused=scene.snag is Snag.PAUSE or None,
        controlPlaneRef=ref(platform.control_plane_group, platform.control_plane, life.control_plane.name),
        infrastructureRef=ref(INFRASTRUCTURE, f"{platform.infrastructure}Cluster", plan.name),
        topology=_topology(scene) if plan.cluster_class else None,
    )
    conditions = _conditions(scene)
    if deleted:
        conditions.set(deleted, "Deleting", "True", "WaitingForWorkersDeletion")
        conditions.set(deleted, "Available", "False", "NotAvailable", "* Deleting: Cluster is being deleted")
    obj["status"] = conditions.status(
        obj,
        phase="Deleting" if deleted else "Provisioned",
        initialization={"infrastructureProvisioned": True, "controlPlaneInitialized": initialized},
        controlPlane=None if platform.hosted else _control_plane_summary(scene),
        workers=_summary(scene, life.groups, [life.target(scene.now)]),
    )
    if scene.snag is Snag.UNWATCHED:
        # The status above stays at the generation before the edit.
        obj["metadata"]["generation"] += 1
        obj["metadata"]["labels"][f"{CAPI}/watch-filter"] = "shard-2"
    return obj


def _is_deferred(scene: Scene, group: GroupPlan) -> bool:
    life, trouble = scene.life, scene.plan.trouble
    if not trouble or trouble.snag is not Snag.LAST_GROUP_WAITS or group is not life.groups[-1]:
        return False
    return scene.plan.upgrades[-1].at <= scene.now < life.trouble_to


def _annotations(scene: Scene) -> dict[str, str]:
    annotations = {UPGRADE_HOOK: ""} if scene.snag is Snag.UPGRADE_HOOK else {}
    if scene.plan.acknowledged:
        start, end, note = scene.plan.acknowledged
        if start <= scene.now:
            annotations |= {"capiscope/acknowledged-until": str(end.date()), "capiscope/note": note}
    return annotations


def _topology(scene: Scene) -> Json:
    life = scene.life
    entries = []
    for group in life.groups:
        entry: Json = {"class": "worker", "name": group.entry, "replicas": group.replicas}
        if _is_deferred(scene, group):
            entry["metadata"] = {"annotations": {f"{TOPOLOGY}/defer-upgrade": ""}}
        if scene.is_on_delete(group):
            entry["rollout"] = {"strategy": {"type": "OnDelete"}}
        entries.append(entry)
    key = "machineDeployments" if scene.platform.workers is Workers.DEPLOYMENTS else "machinePools"
    return without_empty(
        classRef={"name": scene.plan.cluster_class, "namespace": CLASS_NAMESPACE},
        version=scene.declared(life.target(scene.now)),
        controlPlane=None if scene.platform.hosted else {"replicas": life.control_plane.replicas},
        workers={key: entries},
    )


def _summary(scene: Scene, members: list[GroupPlan], steps: list[str]) -> Json:
    """The Cluster's status for these groups. Its upgrade plan lists the versions not yet in every spec."""
    given = [{revision.version for revision in group.specs(scene.now)} for group in members]
    plan = [{"version": scene.declared(step)} for step in steps if any(step not in each for each in given)]
    return without_empty(
        desiredReplicas=sum(group.replicas for group in members),
        upgradePlan=plan if scene.plan.cluster_class else None,
        **scene.counters(members),
    )


def _control_plane_summary(scene: Scene) -> Json:
    steps = [step for upgrade in scene.life.upgrades(scene.now) for step in upgrade.path]
    summary = _summary(scene, [scene.life.control_plane], steps)
    if scene.platform.control_plane != "KubeadmControlPlane":
        summary.pop("versions", None)
    return summary


def _conditions(scene: Scene) -> Conditions:
    life, created = scene.life, scene.plan.created
    conditions = scene.conditions(created)
    conditions.rest(created, "InfrastructureReady", "Remediating")
    if scene.plan.cluster_class:
        _set_topology_reconciled(scene, conditions)
    if life.initialized > scene.now:
        waiting = "Control plane not yet initialized"
        conditions.set(created, "ControlPlaneInitialized", "False", "NotInitialized", waiting)
        conditions.set(created, "Available", "False", "NotAvailable", f"* ControlPlaneAvailable: {waiting}")
        return conditions

    conditions.rest(life.initialized, "Available", "RemoteConnectionProbe", "ControlPlaneInitialized")
    conditions.rest(life.initialized, "ControlPlaneAvailable", "WorkersAvailable", "WorkerMachinesReady")
    conditions.rest(max(group.changed(scene.now) for group in life.all_groups), "RollingOut")
    for group in life.all_groups:
        if (outdated := group.outdated(scene.now)) and (kind := _kind(scene, group)) != "MachinePool":
            lines = [f"* {kind} {group.name}:\n  * Rolling out {len(outdated)} not up-to-date replicas"]
            message = "\n    ".join(lines + scene.differences(outdated[0], group.wanted(scene.now)))
            conditions.set(group.changed(scene.now), "RollingOut", "True", "RollingOut", message)
    since = life.trouble_from
    if scene.snag is Snag.NODE_DOWN:
        message = f"* MachineDeployment {life.groups[0].name}: a Node stopped posting its status"
        conditions.set(since, "WorkerMachinesReady", "False", "NotReady", message)
    if scene.snag is Snag.WORKER_LOST:
        message = f"* MachineDeployment {life.groups[0].name}: a Machine is waiting for a Node to exist"
        conditions.set(since, "WorkerMachinesReady", "False", "NotReady", message)
    if scene.snag is Snag.CONTROL_PLANE_DOWN:
        for type_ in ("Available", "ControlPlaneAvailable"):
            conditions.set(since, type_, "False", "NotAvailable", groups.QUORUM_LOST)
        conditions.set(
            since, "RemoteConnectionProbe", "False", "ProbeFailed", "Remote connection probe failed"
        )
    return conditions


def _kind(scene: Scene, group: GroupPlan) -> str:
    if group is scene.life.control_plane:
        return scene.platform.control_plane
    return "MachineDeployment" if scene.platform.workers is Workers.DEPLOYMENTS else "MachinePool"


def _set_topology_reconciled(scene: Scene, conditions: Conditions) -> None:
    life, type_ = scene.life, "TopologyReconciled"
    begun = life.upgrades(scene.now)
    settled = life.finished[len(begun) - 1] if begun else scene.plan.created
    if settled <= scene.now:
        conditions.rest(settled, type_)
    elif scene.snag is Snag.BROKEN_CLASS:
        conditions.set(life.trouble_from, type_, "False", "ReconcileFailed", CLASS_BROKEN)
    elif scene.snag is Snag.PAUSE:
        conditions.set(life.trouble_from, type_, "False", "Paused", PAUSED_MESSAGE)
    else:
        deferred = scene.snag is Snag.LAST_GROUP_WAITS
        reason = "MachineDeploymentsUpgradeDeferred" if deferred else "ClusterUpgrading"
        conditions.set(begun[-1].at, type_, "False", reason, _upgrade_message(scene))


def _upgrade_message(scene: Scene) -> str:
    target = scene.life.target(scene.now)
    lines = [f"Cluster is upgrading to {scene.declared(target)}"]
    if scene.snag is Snag.UPGRADE_HOOK:
        lines.append(f"{HOOK_BLOCKING}: BeforeClusterUpgrade: annotation {UPGRADE_HOOK} is set")
    for group in scene.life.all_groups:
        who = _kind(scene, group) + ("" if group is scene.life.control_plane else f" {group.name}")
        version = group.version(scene.now)
        if group.outdated(scene.now):
            lines.append(f"{who} upgrading to version {scene.declared(version)}")
        elif _is_deferred(scene, group):
            how = "deferred using defer-upgrade or hold-upgrade-sequence annotations"
            lines.append(f"{who} upgrade to version {scene.declared(target)} {how}")
        elif version != target:
            lines.append(f"{who} pending upgrade to version {scene.declared(target)}")
    return "\n  * ".join(lines)
