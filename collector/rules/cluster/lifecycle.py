"""What the creation or the deletion of a cluster is waiting for."""

import re
from collections.abc import Iterator

from collector.objects.records import Base, ClusterVersion
from collector.reports import Wait, WaitReason
from collector.rules.cluster.facts import ClusterFacts
from collector.rules.cluster.group_waits import pending_wait, refusal_waits
from collector.rules.cluster.machine_waits import arrival_wait, deletion_wait, etcd_waits, has_failed
from collector.rules.cluster.refusals import has_words, names_failure, remark
from collector.rules.cluster.waits import changed_at, quoting, wait_on
from collector.rules.conditions import TOPOLOGY_FAULTS

_BLOCKING_HOOK = re.compile(r"is blocking|are blocking|BeforeCluster(Create|Delete)")


def creation_waits(facts: ClusterFacts) -> list[Wait]:
    if isinstance(facts.record, ClusterVersion):
        return [*_arrivals(facts), *_install_waits(facts.record)]
    cluster, control_plane = facts.cluster, facts.groups[0].record
    waits = [*_holds(cluster, control_plane), *_topology_faults(facts), *_arrivals(facts)]
    if cluster and (found := cluster.condition("InfrastructureReady")) and found.status == "False":
        waits.append(quoting(WaitReason.INFRASTRUCTURE_NOT_READY, cluster, found))
    if control_plane:
        waits += refusal_waits(control_plane, waits)
    return waits or _last_resort(cluster, control_plane)


def deletion_waits(facts: ClusterFacts) -> list[Wait]:
    if (cluster := facts.cluster) is None:
        return []
    leaving = [m for m in (*facts.machines, *facts.etcd_machines) if m.deleted_at is not None]
    groups = [record for record in facts.owners if record is not cluster and record.deleted_at is not None]
    waits = [*_holds(cluster, *groups), *map(deletion_wait, leaving)]
    return waits or [wait for record in (*groups, cluster) for wait in _removal_waits(record)]


def _last_resort(cluster: Base | None, control_plane: Base | None) -> list[Wait]:
    record = control_plane if control_plane and remark(control_plane) else cluster or control_plane
    if record is None:
        return []
    to_do = record.failure or "The control plane has not come up yet"
    return [pending_wait(WaitReason.CONTROLLER_PENDING, record, to_do, record.created_at)]


def _holds(*records: Base | None) -> Iterator[Wait]:
    for record in filter(None, records):
        if record.paused:
            message = f"{record.kind} {record.name} is paused"
            yield wait_on(WaitReason.PAUSED, record, message, changed_at(record, "Paused", "True"))
        for found in filter(None, map(record.condition, ("TopologyReconciled", "Deleting"))):
            if _BLOCKING_HOOK.search(f"{found.reason} {found.message}"):
                yield quoting(WaitReason.LIFECYCLE_HOOK, record, found)
                break


def _topology_faults(facts: ClusterFacts) -> Iterator[Wait]:
    if (cluster := facts.cluster) is None:
        return
    if (found := cluster.condition("TopologyReconciled")) and found.reason in TOPOLOGY_FAULTS:
        yield quoting(WaitReason.TOPOLOGY_ERROR, cluster, found)
    elif facts.class_missing and cluster.topology:
        message = f"Its ClusterClass {'/'.join(cluster.topology.class_key)} does not exist"
        yield wait_on(WaitReason.TOPOLOGY_ERROR, cluster, message, cluster.created_at)


def _arrivals(facts: ClusterFacts) -> Iterator[Wait]:
    """Workers only wait for the control plane, so they are a cause only once they have failed."""
    yield from etcd_waits(facts.etcd_machines)
    for group in facts.groups:
        for machine in group.machines:
            if has_failed(machine.record) or (group is facts.groups[0] and not machine.joined):
                record = machine.record
                yield deletion_wait(record) if record.deleted_at else arrival_wait(record)


def _install_waits(record: ClusterVersion) -> Iterator[Wait]:
    if (failing := record.condition("Failing")) and failing.status == "True":
        yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, record, failing)
    if progressing := record.condition("Progressing"):
        yield quoting(WaitReason.OPERATORS_UPDATING, record, progressing)
    else:
        message = "The installation has not completed"
        yield wait_on(WaitReason.OPERATORS_UPDATING, record, message, record.history[0].started_at)


def _removal_waits(record: Base) -> Iterator[Wait]:
    """Much is unready during any deletion, so only a failure of the deletion itself is a cause."""
    for found in record.conditions:
        about_deletion = found.type == "InfrastructureReady" or "Delet" in (found.reason or "")
        if about_deletion and found.status == "False" and names_failure(found) and has_words(found):
            yield quoting(WaitReason.CONTROLLER_ERROR, record, found)
    yield wait_on(WaitReason.CONTROLLER_PENDING, record, _deletion_stage(record), record.deleted_at)


def _deletion_stage(record: Base) -> str:
    deleting = [c for c in record.conditions if c.type == "Deleting" and c.status == "True"]
    parts = [c for c in record.conditions if c.status == "False" and (c.reason or "").startswith("Delet")]
    said = next((found.message for found in (*deleting, *parts) if has_words(found)), None)
    return said or record.failure or f"{record.kind} {record.name} is being deleted"
