"""What the upgrade of a Cluster API cluster is waiting for: its holds, its providers and its groups."""

import re
from collections.abc import Iterator
from datetime import datetime

from collector.objects.kinds import CAPI
from collector.objects.providers import CONTROL_PLANE_GROUP, provider_of
from collector.objects.records import Base, Cluster, Condition
from collector.reports import Activity, Side, Wait, WaitReason
from collector.rules.cluster.facts import Groups, NodeGroup
from collector.rules.cluster.group_waits import group_waits, next_move, pending_wait
from collector.rules.cluster.machine_waits import etcd_waits, machine_wait
from collector.rules.cluster.ownership import ClusterObjects
from collector.rules.cluster.waits import changed_at, quoting, wait_on
from collector.rules.conditions import TOPOLOGY_FAULTS, current

_CLOSING_HOOK = re.compile(r'hooks are blocking upgrade:.*\bAfter\w+Upgrade|After\w+Upgrade"? is blocking')


def find_waits(objects: ClusterObjects, groups: Groups) -> list[Wait]:
    """Never empty while a group has work."""
    cluster, waits = objects.cluster, list(_etcd_waits(objects))
    if cluster and (found := cluster.condition("TopologyReconciled")) and found.reason in TOPOLOGY_FAULTS:
        waits.append(quoting(WaitReason.TOPOLOGY_ERROR, cluster, found))
    for group in groups:
        waits += _waits_of(group, cluster)
    if not any(group.rolling for group in groups):
        # A group counts as upgrading until its last replacement has joined.
        joining = (m for group in groups if not group.work for m in group.machines if not m.joined)
        waits += filter(None, map(machine_wait, joining))
    return waits or [_queued_wait(cluster, group) for group in groups if group.work][:1]


def _waits_of(group: NodeGroup, cluster: Cluster | None) -> list[Wait]:
    moving = group.activity is Activity.MOVING
    own = group_waits(group, replacing=moving)
    if group.hold:
        return [*own, _hold_wait(cluster or _subject(group, cluster), group, group.hold)]
    if moving and (not own or _provider_updates(group)):
        return [*own, *_update_waits(group, _subject(group, cluster), own)]
    return own


def closing_hook_wait(cluster: Cluster | None) -> Wait | None:
    """A hook that blocks after the last Machine has moved. Even a stale condition counts, until rewritten."""
    found = cluster.condition("TopologyReconciled") if cluster else None
    if cluster and found and found.status == "False" and _CLOSING_HOOK.search(found.message or ""):
        return wait_on(WaitReason.UPGRADE_HOOK, cluster, _hook_message(cluster), found.changed_at)
    return None


def is_paused_for_etcd(objects: ClusterObjects) -> bool:
    """The controllers pause a control plane while its external etcd changes, and then resume it."""
    record, cluster = objects.control_plane, objects.cluster
    by_itself = record is not None and record.paused and not (cluster and cluster.paused)
    return by_itself and any(_etcd_waits(objects))


def updating_condition(record: Base | None) -> Condition | None:
    """The condition by which a provider says that it is applying an update."""
    own = provider_of(record).updating
    types = (c.type for c in (record.conditions if record else ()))
    updating = (type_ for type_ in types if type_ in own or type_.endswith(("Updating", "Upgrading")))
    return next(filter(None, (current(record, type_, "True") for type_ in updating)), None)


def _etcd_waits(objects: ClusterObjects) -> Iterator[Wait]:
    yield from (own := list(etcd_waits(objects.etcd_machines)))
    if not own and objects.cluster and (summary := current(objects.cluster, "ManagedEtcdReady", "False")):
        yield quoting(WaitReason.ETCD_NOT_READY, objects.cluster, summary)


def _subject(group: NodeGroup, cluster: Cluster | None) -> Base:
    """The group's object, or a stand-in that names it if it was not read."""
    if group.record is not None:
        return group.record
    namespace = next((record.namespace for record in (cluster, *group.machine_records) if record), "")
    api_group = CONTROL_PLANE_GROUP if group.side is Side.CONTROL_PLANE else CAPI
    return Base(group=api_group, kind=group.ref.kind, name=group.ref.name, namespace=namespace)


def _provider_updates(group: NodeGroup) -> bool:
    """The provider does the work, and no Machine need show it."""
    if group.side is Side.WORKERS:
        return bool(group.machineless)
    in_place = provider_of(group.record).upgrades_in_place
    return group.managed or in_place or not any(machine.work for machine in group.machines)


def _update_waits(group: NodeGroup, record: Base, known: list[Wait]) -> list[Wait]:
    if any(wait.reason is WaitReason.CONTROLLER_ERROR for wait in known):
        return []
    if not _provider_updates(group):
        return [pending_wait(WaitReason.CONTROLLER_PENDING, record, next_move(group), _rolling_since(record))]
    to_do = "The provider has not yet reported the new version"
    if group.side is Side.WORKERS:
        to_do = "The provider is replacing the pool's Nodes"
    return [pending_wait(WaitReason.PROVIDER_UPDATE, record, to_do, _rolling_since(record))]


def _rolling_since(record: Base) -> datetime | None:
    if updating := updating_condition(record):
        return updating.changed_at
    return changed_at(record, "RollingOut", "True") or changed_at(record, "MachinesSpecUpToDate", "False")


def _queued_wait(cluster: Cluster | None, group: NodeGroup) -> Wait:
    record, reconciling = _subject(group, cluster), current(cluster, "TopologyReconciled", "False")
    message = f"{record.kind} {record.name} has not been given {group.target} yet"
    if reconciling and reconciling.message:
        message += f": {reconciling.message}"
    return wait_on(
        WaitReason.CONTROLLER_PENDING, record, message, reconciling.changed_at if reconciling else None
    )


def _hold_wait(cluster: Base, group: NodeGroup, hold: WaitReason) -> Wait:
    """`cluster` is the group's own record if the Cluster was not read."""
    subject, since = group.record or cluster, changed_at(cluster, "TopologyReconciled", "False")
    match hold:
        case WaitReason.PAUSED:
            subject = cluster if cluster.paused else subject
            message = f"{subject.kind} {subject.name} is paused"
            since = changed_at(subject, "Paused", "True")
        case WaitReason.UPGRADE_HOOK:
            subject, message = cluster, _hook_message(cluster)
        case WaitReason.DEFERRED:
            message = (
                "Deferred by a defer-upgrade or hold-upgrade-sequence annotation in the Cluster's topology"
            )
        case WaitReason.ON_DELETE:
            message = "Its strategy is OnDelete: each old Machine stays until somebody deletes it"
            since = changed_at(subject, "RollingOut", "True")
        case _:
            message, since = f"Its template is still at {group.spec}; set it to {group.target}", None
    return wait_on(hold, subject, message, since)


def _hook_message(cluster: Base) -> str:
    reconciled = cluster.condition("TopologyReconciled")
    lines = (reconciled.message or "").splitlines() if reconciled else []
    hooks = cluster.topology.upgrade_hooks if isinstance(cluster, Cluster) and cluster.topology else ()
    said = next((line.strip(" *") for line in lines if "blocking" in line), None)
    return said or f"A hook blocks the upgrade: {', '.join(hooks) or 'see the Cluster'}"
