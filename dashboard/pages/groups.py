"""A cluster's control plane and worker groups as rows, notable groups first."""

from collections import Counter
from typing import NamedTuple

from collector.reports import (
    Activity,
    ClusterReport,
    ControlPlaneReport,
    Evidence,
    GroupReport,
    Segment,
)
from collector.rules import versions

# Above this many rows, a page offers a link to the whole list.
GROUPS_SHOWN = 15

_ACTIVITY_ORDER = (Activity.MOVING, Activity.HELD, Activity.QUEUED, Activity.IDLE)


class Row(NamedTuple):
    title: str
    part: ControlPlaneReport | GroupReport
    # What the object's own status.versions says, where that is not what its Machines say.
    disagrees: bool
    # Its Machines that are yet to be replaced or updated.
    outdated: int


class GroupList(NamedTuple):
    rows: list[Row]
    left_out: int
    # Each stand-alone Machine is a group of its own, and there may be hundreds, so they share one row.
    stand_alone: tuple[Segment, ...]


def group_list(cluster: ClusterReport, *, whole: bool) -> GroupList:
    groups = sorted(
        (group for group in cluster.workers.groups if group.kind != "Machine"),
        key=lambda group: (
            _ACTIVITY_ORDER.index(group.activity),
            not group.progress.off_target,
            not _outdated(group),
        ),
    )
    shown = groups if whole else groups[:GROUPS_SHOWN]
    rows = [_row("Control plane", cluster.control_plane), *(_row(group.name, group) for group in shown)]
    return GroupList(rows, len(groups) - len(shown), _stand_alone(cluster))


def _row(title: str, part: ControlPlaneReport | GroupReport) -> Row:
    return Row(title, part, part.reported_versions not in (None, part.versions), _outdated(part))


def _outdated(part: ControlPlaneReport | GroupReport) -> int:
    return sum(1 for machine in part.machines if machine.outdated)


def _stand_alone(cluster: ClusterReport) -> tuple[Segment, ...]:
    counts: Counter[tuple[str | None, Evidence]] = Counter()
    for group in cluster.workers.groups:
        if group.kind == "Machine":
            counts.update((segment.version, segment.evidence) for segment in group.segments)
    in_order = sorted(counts, key=lambda kind: versions.sort_key(kind[0]))
    return tuple(Segment(version, counts[version, evidence], evidence) for version, evidence in in_order)
