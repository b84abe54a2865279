"""Whether the controllers have taken in the last edit of a Cluster or ClusterClass."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.objects.records import Base, Cluster, ClusterClass, Condition, Record
from collector.rules.clock import Clock

# A running controller needs seconds.
PATIENCE = timedelta(minutes=5)


def reconciled_generation(record: Base) -> int | None:
    """The generation that the object's slowest controller has seen, if that is not its current one."""
    topology = record.condition("TopologyReconciled")
    seen = filter(None, (record.observed_generation, topology.observed_generation if topology else None))
    slowest = min(seen, default=None)
    return slowest if slowest and slowest < (record.generation or 0) and not record.paused else None


def is_unreconciled(record: Record) -> bool:
    return isinstance(record, Cluster | ClusterClass) and reconciled_generation(record) is not None


def dated(record: Record, stored: Record | None, read_at: datetime) -> Record:
    """An edit leaves no timestamp, so an unreconciled record keeps the time of the first reading of it."""
    since = read_at
    if stored and (stored.uid, reconciled_generation(stored)) == (record.uid, reconciled_generation(record)):
        since = stored.unreconciled_since or read_at
    return replace(record, unreconciled_since=since)


def overdue_edit(record: Base, clock: Clock) -> str | None:
    """The rest of a sentence about the object, once an edit has waited too long for a controller."""
    if (since := record.unreconciled_since) is None or not clock.read_after(since + PATIENCE):
        return None
    return (
        f"is at generation {record.generation}, and since {since:%Y-%m-%d %H:%M} UTC no controller has "
        f"got past generation {reconciled_generation(record)}"
    )


def waits_for_class(condition: Condition) -> bool:
    """Every edit of a class fails TopologyReconciled like this, until the class has been validated."""
    awaited = condition.reason == "ClusterClassNotReconciled" or "observedGeneration must be" in (
        condition.message or ""
    )
    return condition.type == "TopologyReconciled" and condition.status == "False" and awaited


def class_is_applied(cluster: Cluster | None, cluster_class: ClusterClass | None) -> bool | None:
    """Whether the topology controller has handed the class, as it now stands, to the cluster's objects."""
    found = cluster.condition("TopologyReconciled") if cluster and cluster.topology else None
    if cluster is None or found is None:
        return None
    if (
        cluster.paused
        or reconciled_generation(cluster)
        or (cluster_class and reconciled_generation(cluster_class))
    ):
        return False
    return found.status == "True"
