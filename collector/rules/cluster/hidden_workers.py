"""Worker groups for Nodes that are known to exist, but whose number and version no object reports."""

from collector.objects.hidden_workers import HiddenWorkers
from collector.objects.providers import provider_of
from collector.objects.records import Base, Record, WorkerProfile
from collector.reports import Missing, Side
from collector.rules.cluster.facts import Groups, NodeGroup
from collector.rules.cluster.ownership import ClusterObjects, oldest_first


def hidden_groups_of(objects: ClusterObjects, records: list[Record]) -> Groups:
    """They have no target and no work, since no reading could ever show that work finished."""
    control_plane = objects.control_plane
    if control_plane is None or (hidden := provider_of(control_plane).hidden_workers) is None:
        return ()
    if hidden.profile:
        return tuple(_group(hidden, found.name, found) for found in oldest_first(records, WorkerProfile))
    exist = control_plane.hides_workers if hidden.flag else not _has_pool(objects)
    return (_group(hidden, control_plane.name, None),) if exist else ()


def as_missing(group: NodeGroup) -> Missing:
    return Missing(f"{group.kind} {group.name}: {group.unconfirmable}", kind=group.kind, name=group.name)


def _has_pool(objects: ClusterObjects) -> bool:
    return any(group.kind == "MachinePool" for group in objects.workers)


def _group(hidden: HiddenWorkers, name: str, record: Base | None) -> NodeGroup:
    return NodeGroup(
        side=Side.WORKERS,
        kind=hidden.kind,
        name=name,
        record=record,
        uncounted=True,
        unconfirmable=hidden.reason,
    )
