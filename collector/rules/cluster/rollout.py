"""What one reading tells of a rollout: its holds and waits, and the times that the objects prove."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime

from msgspec.structs import replace

from collector.reports import Side, Wait, WaitReason
from collector.rules.cluster.dates import joined_at
from collector.rules.cluster.facts import ClusterFacts, Groups, NodeGroup
from collector.rules.cluster.machine_waits import node_waits
from collector.rules.cluster.outdated import Differences
from collector.rules.cluster.targets import replacement_hold
from collector.rules.cluster.upgrade_waits import find_waits, is_paused_for_etcd
from collector.rules.cluster.waits import changed_at
from collector.rules.conditions import current
from collector.rules.reconciliation import waits_for_class

_TO_DO = {
    WaitReason.PAUSED: "The rollout goes on once it is unpaused",
    WaitReason.ON_DELETE: "Delete the outdated Machines one by one",
}


def rolling_groups(facts: ClusterFacts, old: Collection[str], short: Collection[str]) -> Groups:
    """The rollout's groups, with its `old` Machines as their work, so that an upgrade's rules can read them.

    `short` are the keys of the groups that lack replacements.
    """
    return tuple(
        _as_rolling(facts, group, old)
        for group in facts.groups
        if group.key in short or any(machine.name in old for machine in group.machine_records)
    )


def _as_rolling(facts: ClusterFacts, group: NodeGroup, old: Collection[str]) -> NodeGroup:
    machines = tuple(
        replace(m, work=m.record.name in old, rolling=m.record.name in old) for m in group.machines
    )
    configs = filter(None, (facts.node_configs.get(m.record.name) for m in machines if m.work))
    # OpenShift's control plane has two owners: a pool updates its Nodes, and a set replaces its Machines.
    pools = (pool for node, pool in configs if node.current_config != pool.config)
    group = replace(
        group, record=next(pools, group.record), machines=machines, awaits_target=False, provider_busy=False
    )
    hold = replacement_hold(facts.cluster, group)
    if group.side is Side.CONTROL_PLANE and is_paused_for_etcd(facts.objects):
        hold = None
    return replace(group, hold=hold)


def rollout_waits(facts: ClusterFacts, groups: Groups, differences: Mapping[str, Differences]) -> list[Wait]:
    control_plane = facts.groups[0]
    # An unhealthy control plane delays the workers too.
    beside = () if control_plane.work or groups[0].side is Side.CONTROL_PLANE else (control_plane,)
    waits = find_waits(facts.objects, (*beside, *groups))
    waits += _config_waits(facts, groups)
    reconciled = facts.cluster.condition("TopologyReconciled") if facts.cluster else None
    if reconciled and waits_for_class(reconciled):
        waits = [wait for wait in waits if wait.reason is not WaitReason.TOPOLOGY_ERROR]
    unnoticed = {(g.ref.kind, g.ref.name): why for g in groups if (why := _unnoticed(g, differences))}
    return [_explained(wait, unnoticed.get((wait.object.kind, wait.object.name))) for wait in waits]


def _config_waits(facts: ClusterFacts, groups: Groups) -> Iterable[Wait]:
    """Of OpenShift's Nodes that have yet to take their pool's configuration."""
    working = (m.record.name for group in groups if not group.hold for m in group.machines if m.work)
    return node_waits([config.node for config in filter(None, map(facts.node_configs.get, working))])


def _unnoticed(group: NodeGroup, differences: Mapping[str, Differences]) -> str | None:
    """Why the group's Machines are outdated, if its controller has said so of none."""
    found = [each for machine in group.machine_records for each in differences.get(machine.name) or ()]
    return found[0].reason if found and not any(each.noticed for each in found) else None


def _explained(wait: Wait, unnoticed: str | None) -> Wait:
    if wait.reason in _TO_DO:
        return replace(wait, message=f"{wait.message}. {_TO_DO[wait.reason]}")
    if unnoticed and wait.reason is WaitReason.CONTROLLER_PENDING:
        return replace(wait, message=f"{unnoticed}, and the controller has not acted on that yet")
    return wait


def has_begun(facts: ClusterFacts, groups: Groups, start: datetime) -> bool:
    """An old Machine is leaving or being updated, or a replacement has been made."""
    for machine in (machine for group in groups for machine in group.machines):
        record, config = machine.record, facts.node_configs.get(machine.record.name)
        if config and config.node.desired_config == config.pool.config:
            return True
        if machine.work and (record.deleted_at or record.updating_in_place):
            return True
        if not machine.work and (not machine.joined or (record.created_at or start) >= start):
            return True
    return False


def started_at(groups: Groups, differences: Mapping[str, Differences]) -> datetime | None:
    return min((time for group in groups for time in _asked_at(group, differences)), default=None)


def last_progress_at(
    facts: ClusterFacts, groups: Groups, differences: Mapping[str, Differences]
) -> datetime | None:
    """None if a group can have been asked, or have advanced, later than any timestamp shows."""
    if facts.node_configs:
        # OpenShift's progress leaves no timestamps, so only a reported failure can say when progress ended.
        failures = [changed_at(g.record, "Degraded", "True") if g.record else None for g in groups]
        return max(filter(None, failures), default=None) if all(failures) else None
    times: list[datetime | None] = []
    for group in groups:
        own = [*_asked_at(group, differences), *(m.record.deleted_at for m in group.machines if m.work)]
        if not (any(own) or group.hold):
            return None
        times += own
    if (start := min(filter(None, times), default=None)) is None:
        return None
    return max(filter(None, (*times, *_arrivals(facts, differences, start), *_resumptions(facts, groups))))


def _arrivals(
    facts: ClusterFacts, differences: Mapping[str, Differences], start: datetime
) -> Iterator[datetime | None]:
    """When each Machine that is up to date joined, or was updated in place."""
    for machine in (m.record for group in facts.groups for m in group.machines if m.joined):
        if not (differences.get(machine.name) or machine.deleted_at):
            is_new = machine.created_at is not None and machine.created_at >= start
            yield joined_at(machine) if is_new else changed_at(machine, "UpToDate", "True")


def _resumptions(facts: ClusterFacts, groups: Groups) -> Iterator[datetime | None]:
    for record in (facts.cluster, *(group.record for group in groups)):
        if resumed := current(record, "Paused", "False"):
            yield resumed.changed_at


def _asked_at(group: NodeGroup, differences: Mapping[str, Differences]) -> Iterator[datetime]:
    for machine in group.machine_records:
        yield from (found.since for found in differences.get(machine.name) or () if found.since)
