"""A cluster's Machines, worst first, with healthy look-alikes folded into one row."""

from collections import defaultdict
from typing import NamedTuple

from collector.reports import Bucket, ClusterReport, MachineReport

# Above these counts, a page offers a link to the whole list.
SINGLES_SHOWN = 40
NAMES_SHOWN = 30

_BUCKET_ORDER = (Bucket.JOINING, Bucket.UNKNOWN, Bucket.OFF_TARGET, Bucket.AT_TARGET)


class Single(NamedTuple):
    group: str
    machine: MachineReport
    # The upgrade is waiting for this Machine.
    awaited: bool


class Fold(NamedTuple):
    key: str
    group: str
    total: int
    # These Machines agree in every column, so the row shows the first.
    machines: list[MachineReport]


class MachineList(NamedTuple):
    total: int
    singles: list[Single]
    singles_left_out: int
    folds: list[Fold]
    # External etcd runs no kubelet, so its Machines are listed apart and are not in the total.
    etcd: tuple[MachineReport, ...]


def machine_list(cluster: ClusterReport, *, whole: bool) -> MachineList:
    awaited = {(wait.object.kind, wait.object.name) for wait in cluster.upgrade.waiting_on}
    singles: list[Single] = []
    alike: dict[tuple[object, ...], list[MachineReport]] = defaultdict(list)
    for part in cluster.parts:
        group = "Control plane" if part is cluster.control_plane else part.name or ""
        for machine in part.machines:
            is_awaited = (machine.kind, machine.name) in awaited
            if is_awaited or machine.problem or machine.deleting or machine.bucket is Bucket.JOINING:
                singles.append(Single(group, machine, is_awaited))
            else:
                # Each stand-alone Machine is a group of its own, and there may be hundreds.
                shared = "Stand-alone" if part.kind == machine.kind else group
                alike[
                    shared, machine.kind, machine.bucket, machine.spec_version, machine.kubelet_version
                ].append(machine)
    singles.sort(key=_worst_first)
    folds = [
        Fold("/".join(map(str, key)), str(key[0]), len(found), found if whole else found[:NAMES_SHOWN])
        for key, found in alike.items()
    ]
    folds.sort(key=lambda fold: _BUCKET_ORDER.index(fold.machines[0].bucket))
    shown = singles if whole else singles[:SINGLES_SHOWN]
    etcd = cluster.etcd.machines if cluster.etcd else ()
    return MachineList(len(cluster.machines), shown, len(singles) - len(shown), folds, etcd)


def _worst_first(single: Single) -> tuple[bool, bool, bool, str]:
    machine = single.machine
    return not single.awaited, not machine.problem, not machine.deleting, machine.name
