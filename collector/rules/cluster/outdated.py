"""Which Machines a controller has yet to replace or update with no change of version, and why."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from collector.objects.records import Condition, ControlPlane, Machine, MachineGroup
from collector.reports import Side
from collector.rules.cluster.facts import ClusterFacts, GroupMachine, NodeConfig, NodeGroup
from collector.rules.cluster.ownership import set_of
from collector.rules.cluster.waits import changed_at
from collector.rules.conditions import current, is_stale

TEMPLATE = "The machine template changed"
BOOTSTRAP = "The bootstrap configuration changed"
FAILURE_DOMAIN = "The failure domain changed"
ROLLOUT_AFTER = "rollout.after has passed"
CERTIFICATES = "Certificates expire soon"
MACHINE_CONFIG = "The pool has a new machine configuration"
IN_PLACE = "Machines are being updated in place"
UNEXPLAINED = "The spec of the Machines changed"

# The first pattern that a line of an UpToDate message matches gives the reason.
_REASONS = tuple(
    (re.compile(pattern, re.IGNORECASE), reason)
    for pattern, reason in (
        (r"rollout\.?after", ROLLOUT_AFTER),
        (r"certificates", CERTIFICATES),
        (r"in-place", IN_PLACE),
        (r"failure ?domain", FAILURE_DOMAIN),
        (r"^spec\.bootstrap|Config(uration)?\b", BOOTSTRAP),
        (r"infrastructure|Machine(Template)? is not up-to-date", TEMPLATE),
    )
)
_OTHER_VERSION = re.compile(r"^\W*(spec\.)?version \S*, \S* required", re.IGNORECASE | re.MULTILINE)
# Cluster API says this of a kubelet that differs from its spec, even by a vendor suffix. It replaces nothing.
_OTHER_KUBELET = "nodeInfo.kubeletVersion"
_REPLICAS = re.compile(r"\b([0-9]{1,6}) replica")
_MOST_EXPIRY_DAYS = 3650


class Difference(NamedTuple):
    """One way in which a Machine differs from what its group asks for."""

    reason: str
    since: datetime | None
    # A controller has said so. Otherwise only the specs, or the time, tell.
    noticed: bool = True


# Empty: the Machine is up to date. None: nothing tells.
Differences = tuple[Difference, ...] | None


def find_differences(facts: ClusterFacts) -> dict[str, Differences]:
    """By Machine name. Machines that an upgrade will replace are left out."""
    found: dict[str, Differences] = {}
    for group in facts.groups:
        by_owner = _owners_word(group)
        times = _rollout_times(facts, group)
        for machine in (each for each in group.machines if not each.work):
            name = machine.record.name
            found[name] = _differences(facts, group, machine, by_owner.get(name), times)
    return found


def rolling_condition(group: NodeGroup) -> Condition | None:
    """The condition by which a control plane says that some of its Machines are outdated, but not which."""
    record = group.record
    if group.side is not Side.CONTROL_PLANE or any(m.condition("UpToDate") for m in group.machine_records):
        return None
    if isinstance(record, MachineGroup):
        found = None if record.inactive else current(record, "Progressing", "True")
        return found if found and found.reason == "NeedsUpdateReplicas" else None
    return current(record, "MachinesSpecUpToDate", "False")


def _differences(
    facts: ClusterFacts, group: NodeGroup, machine: GroupMachine, by_owner: Differences, times: list[datetime]
) -> Differences:
    record = machine.record
    # A pool's Machines say UpToDate whatever the pool asks for.
    if machine.stranded or record.pool_name is not None:
        return None
    condition = record.condition("UpToDate")
    if condition and _names_another_version(condition):
        return None
    config = facts.node_configs.get(record.name)
    own = _config_differences(config) if config else _own_word(record, condition)
    if own == () and condition and by_owner:
        by_owner = tuple(found for found in by_owner if found.reason != UNEXPLAINED)
    found = (*(own or ()), *(by_owner or ()), *_due(facts, group, record, times))
    return found if found or own is not None or by_owner is not None else None


def _names_another_version(up_to_date: Condition) -> bool:
    """The Machine was read after a change of version, and its group before."""
    return up_to_date.status == "False" and bool(_OTHER_VERSION.search(up_to_date.message or ""))


def _own_word(machine: Machine, condition: Condition | None) -> Differences:
    if machine.updating_in_place:
        return (Difference(IN_PLACE, changed_at(machine, "Updating", "True")),)
    if condition is None or not _can_be_believed(machine, condition):
        return None
    # With no update in place under way, Updating only says that the kubelet differs from the spec.
    if condition.status == "True" or condition.reason == "Updating":
        return ()
    lines = [line.strip(" *") for line in (condition.message or UNEXPLAINED).splitlines()]
    # With a kubelet that differs from the spec, the condition may have been False long before the rollout.
    since = condition.changed_at if machine.kubelet_version in (None, machine.version) else None
    return tuple(Difference(_reason(line), since) for line in lines if line and _OTHER_KUBELET not in line)


def _can_be_believed(machine: Machine, up_to_date: Condition) -> bool:
    if up_to_date.status == "Unknown":
        return False
    if machine.deleted_at:
        # Late in its deletion, an outdated control-plane Machine says that it is up to date. The condition
        # may look stale, since a deletion raises the generation, but no spec has changed.
        return up_to_date.status != "True" and bool(up_to_date.message)
    return not is_stale(up_to_date, machine)


def _reason(line: str) -> str:
    return next((reason for pattern, reason in _REASONS if pattern.search(line)), line)


def _config_differences(config: NodeConfig) -> Differences:
    node, pool = config
    if node.current_config is None or pool.config is None:
        return None
    if node.current_config == node.desired_config == pool.config or (
        node.current_config == pool.config and node.desired_config is None
    ):
        return ()
    return (Difference(MACHINE_CONFIG, changed_at(pool, "Updated", "False")),)


def _owners_word(group: NodeGroup) -> dict[str, Differences]:
    """What a deployment's MachineSets, or a control plane's own status, tell of each Machine."""
    if group.side is Side.CONTROL_PLANE:
        return {} if group.work else _control_planes_word(group)
    if not isinstance(deployment := group.record, MachineGroup) or deployment.kind != "MachineDeployment":
        return {}
    found: dict[str, Differences] = {}
    for machine_set in (each for each in group.sets if each.machines):
        differences = _set_differences(machine_set.record, deployment, group.sets[-1].record)
        found |= dict.fromkeys((machine.name for machine in machine_set.machines), differences)
    return found


def _set_differences(record: MachineGroup, deployment: MachineGroup, newest: MachineGroup) -> Differences:
    if record.version != deployment.version:
        return None
    reasons = list(_template_changes(record, deployment))
    superseded = bool(record.revision and deployment.revision and record.revision < deployment.revision)
    if not (reasons or superseded):
        return () if record.revision or record.machine_template else None
    # A rollback uses an earlier MachineSet again, whose age says nothing.
    is_new = newest is not record and newest.revision == deployment.revision
    since = newest.created_at if is_new and not any(_template_changes(newest, deployment)) else None
    return tuple(Difference(reason, since, superseded or bool(since)) for reason in reasons or [UNEXPLAINED])


def _template_changes(record: MachineGroup, deployment: MachineGroup) -> Iterator[str]:
    for reason, has, wanted in (
        (TEMPLATE, record.machine_template, deployment.machine_template),
        (BOOTSTRAP, record.bootstrap_template, deployment.bootstrap_template),
        (FAILURE_DOMAIN, record.failure_domain, deployment.failure_domain),
    ):
        if has and wanted and has != wanted:
            yield reason


def _control_planes_word(group: NodeGroup) -> dict[str, Differences]:
    record, machines = group.record, group.machine_records
    if not isinstance(record, ControlPlane | MachineGroup) or any(m.condition("UpToDate") for m in machines):
        return {}
    # The status still counts a Machine that is gone, which may have been the last outdated Machine.
    if (record.replicas or 0) > len(machines):
        return {}
    if (rolling := rolling_condition(group)) is None:
        seen = (record.observed_generation or 0) >= (record.generation or 0)
        counted = seen and record.updated_replicas == len(machines)
        settled = counted or current(record, "MachinesSpecUpToDate", "True")
        return {machine.name: () for machine in machines} if settled else {}
    old = _oldest_machines(machines, _outdated_count(record, rolling), rolling.changed_at)
    return {machine.name: (Difference(UNEXPLAINED, rolling.changed_at),) for machine in old}


def _outdated_count(record: ControlPlane | MachineGroup, rolling: Condition) -> int | None:
    if said := _REPLICAS.search(rolling.message or ""):
        return int(said[1])
    if record.replicas and record.updated_replicas is not None:
        return max(0, record.replicas - record.updated_replicas)
    return None


def _oldest_machines(machines: Sequence[Machine], count: int | None, since: datetime | None) -> list[Machine]:
    """Machines are made from the spec of their day, so the outdated Machines are the oldest."""
    if not (since or count):
        return []
    older = [m for m in machines if m.created_at and m.created_at < since] if since else machines
    return sorted(older, key=lambda machine: machine.deleted_at is None)[:count]


def _rollout_times(facts: ClusterFacts, group: NodeGroup) -> list[datetime]:
    """Each `rollout.after` that has passed: the group's own, and what the topology has for the group."""
    record = group.record
    if not isinstance(record, ControlPlane | MachineGroup):
        return []
    times = [record.rollout_after]
    if topology := facts.objects.topology if group.in_topology else None:
        if isinstance(record, ControlPlane):
            times.append(topology.control_plane_rollout_after)
        else:
            own = record.kind, record.topology_name
            times += (entry.rollout_after for entry in topology.workers if (entry.kind, entry.name) == own)
    return [time for time in times if time and facts.clock.read_after(time)]


def _due(
    facts: ClusterFacts, group: NodeGroup, machine: Machine, times: list[datetime]
) -> Iterator[Difference]:
    """What the time alone makes outdated. The controllers set no timer, and can notice many minutes late."""
    if times and (made := _made_at(group, machine)):
        yield from (Difference(ROLLOUT_AFTER, time, noticed=False) for time in times if made < time)
    days = group.record.certificates_expiry_days if isinstance(group.record, ControlPlane) else None
    if days and machine.certificates_expire_at:
        due = machine.certificates_expire_at - timedelta(days=min(days, _MOST_EXPIRY_DAYS))
        if facts.clock.read_after(due):
            # The setting may be newer than that date.
            yield Difference(CERTIFICATES, None, noticed=False)


def _made_at(group: NodeGroup, machine: Machine) -> datetime | None:
    """A deployment holds `rollout.after` against the age of a MachineSet, not of its Machines."""
    sets = (each.record for each in group.sets if set_of(machine) == each.record.name)
    return next(sets, machine).created_at
