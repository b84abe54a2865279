"""The Nodes of a cluster that a list of Machines leaves out, such as those of managed pools."""

from collector.reports import ClusterReport, GroupReport, SideSummary

_KINDS_THAT_HOLD_NODES = (None, "Machine", "MachinePool", "Node")


def unlisted_nodes(report: ClusterReport) -> int:
    """How many are known to exist. The replicas of a managed control plane are not Nodes."""
    control_plane = (
        len(report.control_plane.machines) if report.control_plane.managed else _size(report.control_plane)
    )
    return max(0, control_plane + _size(report.workers) - len(report.machines))


def has_uncounted_nodes(report: ClusterReport) -> bool:
    """Whether there may be more, of which not even the number is known."""
    unreadable = any(each.unreadable and each.kind in _KINDS_THAT_HOLD_NODES for each in report.missing)
    return unreadable or any(map(_is_uncounted, report.workers.groups))


def _size(side: SideSummary) -> int:
    return sum(segment.replicas or 0 for segment in side.segments)


def _is_uncounted(group: GroupReport) -> bool:
    if not group.segments:
        return group.kind == "MachinePool" and group.progress.desired is None
    return any(segment.replicas is None for segment in group.segments)
