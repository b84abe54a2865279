"""A cluster's Machines, worst first, with healthy look-alikes folded into one row."""

import zlib
from collections import defaultdict
from typing import NamedTuple

from collector.reports import Bucket, ClusterReport, MachineReport, UpgradeState

# Above these counts, a page offers a link to the whole list.
SINGLES_SHOWN = 40
NAMES_SHOWN = 30

_BUCKET_ORDER = (Bucket.JOINING, Bucket.UNKNOWN, Bucket.OFF_TARGET, Bucket.AT_TARGET)
_WAITERS = {UpgradeState.PROVISIONING: "creation", UpgradeState.DELETING: "deletion"}


class Single(NamedTuple):
    group: str
    machine: MachineReport
    # What waits for this Machine, such as "rollout". Empty if nothing does.
    awaited: str
    identity: str


class Fold(NamedTuple):
    key: str
    group: str
    total: int
    # These Machines agree in every column, so the row shows the first.
    machines: list[MachineReport]
    # Of all its Machines, also those that are not named, with spaces between.
    identities: str


class MachineList(NamedTuple):
    total: int
    singles: list[Single]
    singles_left_out: int
    folds: list[Fold]
    # External etcd runs no kubelet, so its Machines are listed apart and are not in the total.
    etcd: tuple[MachineReport, ...]


def machine_list(cluster: ClusterReport, *, whole: bool) -> MachineList:
    awaited = _awaited(cluster)
    singles: list[Single] = []
    alike: dict[tuple[object, ...], list[MachineReport]] = defaultdict(list)
    for part in cluster.parts:
        group = "Control plane" if part is cluster.control_plane else part.name or ""
        for machine in part.machines:
            waiter = awaited.get((machine.kind, machine.name), "")
            if waiter or machine.problem or machine.deleting or machine.bucket is Bucket.JOINING:
                singles.append(Single(group, machine, waiter, _identity(machine)))
            else:
                # Each stand-alone Machine is a group of its own, and there may be hundreds.
                shared = "Stand-alone" if part.kind == machine.kind else group
                versions = (machine.spec_version, machine.kubelet_version)
                alike[shared, machine.kind, machine.bucket, *versions, bool(machine.outdated)].append(machine)
    singles.sort(key=_worst_first)
    folds = [
        Fold(
            "/".join(map(str, key)),
            str(key[0]),
            len(found),
            found if whole else found[:NAMES_SHOWN],
            " ".join(map(_identity, found)),
        )
        for key, found in alike.items()
    ]
    folds.sort(key=lambda fold: (_BUCKET_ORDER.index(fold.machines[0].bucket), not fold.machines[0].outdated))
    shown = singles if whole else singles[:SINGLES_SHOWN]
    etcd = cluster.etcd.machines if cluster.etcd else ()
    return MachineList(len(cluster.machines), shown, len(singles) - len(shown), folds, etcd)


def _identity(machine: MachineReport) -> str:
    """Lets the browser follow a Machine from row to row. It is short, because a fold can hold thousands."""
    return f"{zlib.crc32(f'{machine.kind}/{machine.name}'.encode()):x}"


def _awaited(cluster: ClusterReport) -> dict[tuple[str, str], str]:
    """What waits for each object, by the object's kind and name."""
    rollout_waits = cluster.rollout.waiting_on if cluster.rollout else ()
    waiters = {
        "rollout": rollout_waits,
        _WAITERS.get(cluster.upgrade.state, "upgrade"): cluster.upgrade.waiting_on,
    }
    return {(w.object.kind, w.object.name): waiter for waiter, waits in waiters.items() for w in waits}


def _worst_first(single: Single) -> tuple[bool, bool, bool, str]:
    machine = single.machine
    return not single.awaited, not machine.problem, not machine.deleting, machine.name
