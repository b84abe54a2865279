"""Gathers the facts about an OpenShift cluster that manages itself, and upgrades its Nodes in place."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import msgspec

from collector.objects.records import (
    OPENSHIFT_GROUPS,
    OPENSHIFT_NAMESPACE,
    ClusterVersion,
    ConfigPool,
    Infrastructure,
    Machine,
    MachineGroup,
    Malformed,
    Node,
    Record,
    Release,
)
from collector.reports import Activity, Bucket, Distribution, Missing, Side, Wait, WaitReason
from collector.rules import versions
from collector.rules.clock import Clock
from collector.rules.cluster.facts import (
    ClusterFacts,
    GroupMachine,
    Groups,
    NodeConfig,
    NodeGroup,
    UpgradeWork,
)
from collector.rules.cluster.group_waits import next_move, refusal_waits
from collector.rules.cluster.machine_waits import STUCK_STATES, node_waits
from collector.rules.cluster.ownership import MachineSet, oldest_first, set_of
from collector.rules.cluster.steps import distribution_steps
from collector.rules.cluster.waits import HOLDS, quoting, wait_on
from collector.rules.history.gaps import unreadable
from collector.rules.source_facts import SourceFacts


class Host(NamedTuple):
    """A Node, a Machine, or both. `machine` holds what the two know together."""

    machine: Machine
    node: Node | None


class _Objects(NamedTuple):
    history: tuple[Release, ...]
    hosts: list[Host]
    pools: list[ConfigPool]
    sets: list[MachineGroup]


class _Target(NamedTuple):
    """What the Nodes of one pool are judged against."""

    pool: ConfigPool | None
    history: tuple[Release, ...]
    # The control plane's kubelet version, which every Node runs once an upgrade is over.
    kubelet: str | None
    # The pool's config is that of the newest release, and is being rolled out as part of its upgrade.
    rolls_out: bool


def openshift_facts(records: list[Record], source_facts: SourceFacts, clock: Clock) -> ClusterFacts:
    gaps = tuple(gap for gap in source_facts.gaps if gap.group in OPENSHIFT_GROUPS or gap.kind == "Node")
    cluster_version = next(iter(oldest_first(records, ClusterVersion)), None)
    history = cluster_version.history if cluster_version else ()
    hosts = _hosts(oldest_first(records, Node), oldest_first(records, Machine))
    objects = _Objects(history, hosts, oldest_first(records, ConfigPool), oldest_first(records, MachineGroup))
    groups = tuple(_node_groups(objects))
    name, providers = _identity(records, hosts)
    distribution = _distribution(cluster_version)
    missing = unreadable(gaps, oldest_first(records, Malformed)) or map(Missing, _absences(objects))
    return ClusterFacts(
        namespace=OPENSHIFT_NAMESPACE,
        name=name,
        uid=cluster_version.uid if cluster_version else None,
        record=cluster_version,
        providers=providers,
        distribution=distribution,
        groups=groups,
        machines=[host.machine for host in hosts],
        owners=[record for record in (cluster_version, *(group.record for group in groups)) if record],
        missing=tuple(missing),
        provisioning=_is_installing(history),
        unreadable=any(gap.kind in ("Node", "ClusterVersion") for gap in gaps),
        confirmed=distribution.version == distribution.target_version and bool(groups[0].machines),
        work=_upgrade_work(cluster_version, groups, hosts) if cluster_version else None,
        clock=clock,
        support=source_facts.support_for(()),
        stall_after=source_facts.stall_after,
        node_configs=_node_configs(hosts, objects.pools),
    )


def _node_configs(hosts: list[Host], pools: list[ConfigPool]) -> dict[str, NodeConfig]:
    return {
        host.machine.name: NodeConfig(host.node, pool)
        for host in hosts
        if host.node and (pool := _pool_of(host, pools))
    }


def _identity(records: list[Record], hosts: list[Host]) -> tuple[str, tuple[str, ...]]:
    """The cluster's name, and its providers."""
    infrastructure = oldest_first(records, Infrastructure)[:1]
    names = (record.cluster_name for record in (*infrastructure, *(host.machine for host in hosts)))
    platforms = (record.platform for record in infrastructure if record.platform)
    return next(filter(None, names), "openshift"), (*platforms, "OpenShift")


def _distribution(record: ClusterVersion | None) -> Distribution:
    installed = (release.version for release in (record.history if record else ()) if release.completed)
    return Distribution("OpenShift", next(installed, None), record.version if record else None)


def _is_installing(history: tuple[Release, ...]) -> bool:
    return bool(history) and not any(release.completed for release in history)


def _is_upgrading(history: tuple[Release, ...]) -> bool:
    return len(history) > 1 and not history[0].completed


def _hosts(nodes: list[Node], machines: list[Machine]) -> list[Host]:
    by_name = {node.name: node for node in nodes}
    claimed = {machine.node_name for machine in machines}
    bare = [
        Machine(group="", kind="Node", name=node.name, node_name=node.name, created_at=node.created_at)
        for node in nodes
        if node.name not in claimed
    ]
    paired = ((machine, by_name.get(machine.node_name or "")) for machine in (*machines, *bare))
    return [Host(_with_node(machine, node) if node else machine, node) for machine, node in paired]


def _with_node(machine: Machine, node: Node) -> Machine:
    own = {condition.type for condition in machine.conditions}
    conditions = (*machine.conditions, *(found for found in node.conditions if found.type not in own))
    # A Node that is rebooting into its new config is expected to be unready.
    if node.config_state == "Working":
        conditions = tuple(found for found in conditions if found.type != "Ready")
    return msgspec.structs.replace(
        machine,
        kubelet_version=node.kubelet_version,
        os_image=node.os_image,
        kernel_version=node.kernel_version,
        container_runtime_version=node.container_runtime_version,
        failure_domain=node.failure_domain or machine.failure_domain,
        provider_id=node.provider_id or machine.provider_id,
        control_plane=machine.control_plane or node.control_plane,
        conditions=conditions,
    )


def _pool_of(host: Host, pools: list[ConfigPool]) -> ConfigPool | None:
    """Of the pools that select a Node, master wins, and a custom pool wins over worker."""
    labels = host.node.labels if host.node else {}
    matching = [p for p in pools if p.selector and all(term.matches(labels) for term in p.selector)]
    return min(matching, key=lambda p: (p.name != "master", p.name == "worker", p.name), default=None)


def _node_groups(objects: _Objects) -> Iterator[NodeGroup]:
    masters, workers = [], defaultdict(list)
    for host in objects.hosts:
        if host.machine.control_plane:
            masters.append(host)
        elif pool := _pool_of(host, objects.pools):
            workers[pool.kind, pool.name].append(host)
        else:
            name = set_of(host.machine)
            workers[("MachineSet", name) if name else ("Node", "workers")].append(host)
    kubelet = versions.highest(host.machine.kubelet_version for host in masters)
    yield _control_plane(objects, masters, kubelet)
    for key in sorted(workers):
        yield _worker_group(objects, key, workers[key], kubelet)
    # A pool whose Nodes were not read counts them as unseen, unless Machines already stand for those Nodes.
    if not any(host.node is None and host.machine.node_name for host in objects.hosts):
        for pool in sorted(objects.pools, key=lambda pool: pool.name):
            if (size := pool.replicas) and pool.name != "master" and (pool.kind, pool.name) not in workers:
                yield NodeGroup(
                    side=Side.WORKERS, kind=pool.kind, name=pool.name, record=pool, desired=size, unseen=size
                )


def _control_plane(objects: _Objects, hosts: list[Host], kubelet: str | None) -> NodeGroup:
    pool = next((pool for pool in objects.pools if pool.name == "master"), None)
    record = next((found for found in objects.sets if found.control_plane), None) or pool
    machines, hold = _judge_pool(pool, hosts, objects.history, kubelet)
    return NodeGroup(
        side=Side.CONTROL_PLANE,
        kind=record.kind if record else None,
        name=record.name if record else None,
        record=record,
        desired=len(hosts) or None,
        machines=machines,
        provider_busy=_is_upgrading(objects.history),
        hold=hold,
    )


def _worker_group(
    objects: _Objects, key: tuple[str, str], hosts: list[Host], kubelet: str | None
) -> NodeGroup:
    pool = next((pool for pool in objects.pools if (pool.kind, pool.name) == key), None)
    sets = {record.name: record for record in objects.sets if not record.control_plane}
    by_set = defaultdict(list)
    for host in hosts:
        by_set[set_of(host.machine)].append(host.machine)
    machines, hold = _judge_pool(pool, hosts, objects.history, kubelet)
    return NodeGroup(
        side=Side.WORKERS,
        kind=key[0],
        name=key[1],
        record=pool or sets.get(key[1]),
        desired=len(hosts),
        machines=machines,
        sets=tuple(MachineSet(sets[name], by_set[name]) for name in sorted(by_set) if name in sets),
        hold=hold,
    )


def _judge_pool(
    pool: ConfigPool | None, hosts: list[Host], history: tuple[Release, ...], kubelet: str | None
) -> tuple[tuple[GroupMachine, ...], WaitReason | None]:
    rolls_out = pool is not None and len(history) > 1 and _rolls_out(pool, history[0], hosts)
    machines = tuple(_judge(host, _Target(pool, history, kubelet, rolls_out)) for host in hosts)
    held = pool is not None and pool.paused and any(machine.work for machine in machines)
    return machines, WaitReason.PAUSED if held else None


def _judge(host: Host, target: _Target) -> GroupMachine:
    if host.machine.node_name is None:
        return GroupMachine(host.machine, Bucket.JOINING)
    running = host.machine.kubelet_version
    older = versions.is_older(running, target.kubelet)
    if _has_work(host.node, target, older):
        unknown = not older and target.pool and host.node and host.node.current_config is None
        rolling = target.rolls_out or not _is_upgrading(target.history)
        return GroupMachine(host.machine, Bucket.UNKNOWN if unknown else Bucket.OFF_TARGET, True, rolling)
    known = target.rolls_out or (target.history and versions.kubernetes(running))
    bucket = Bucket.OFF_TARGET if older else Bucket.AT_TARGET if known else Bucket.UNKNOWN
    return GroupMachine(host.machine, bucket)


def _has_work(node: Node | None, target: _Target, kubelet_is_older: bool) -> bool:
    pool, history = target.pool, target.history
    if pool is None or len(history) < 2:
        return _is_upgrading(history)
    configured = _has_config(node, pool) and not _paused_since_before(pool, history[0])
    if _is_upgrading(history):
        return not (target.rolls_out and configured)
    return not configured and (target.rolls_out or kubelet_is_older)


def _has_config(node: Node | None, pool: ConfigPool) -> bool:
    if node is None or pool.config is None:
        return False
    return node.current_config == pool.config and node.config_state in ("Done", None)


def _rolls_out(pool: ConfigPool, release: Release, hosts: list[Host]) -> bool:
    """Any change of config rolls a pool, so only its time tells whether it belongs to a release."""
    updated = pool.condition("Updated")
    edge = release.completed_at if release.completed else release.started_at
    if updated is None or updated.changed_at is None or edge is None:
        # In doubt, a Node that is behind its pool is behind the release.
        configs = {host.node.current_config for host in hosts if host.node}
        return pool.config is not None and bool(configs - {pool.config, None})
    # ClusterVersion says Completed while workers lag.
    if release.completed:
        return (updated.status == "False" or pool.paused) and updated.changed_at <= edge
    # Until the new release renders its config, a pool says that every Node is updated. So Updated=True
    # is believed only if every Node reports its kubelet.
    believable = updated.status == "False" or all(host.machine.kubelet_version for host in hosts)
    return believable and updated.changed_at >= edge


def _paused_since_before(pool: ConfigPool, release: Release) -> bool:
    """Every release brings a new config, so a paused pool that last changed before the release lacks it."""
    updated = pool.condition("Updated")
    changed_at = updated.changed_at if updated and pool.paused else None
    return changed_at is not None and release.started_at is not None and changed_at < release.started_at


def _absences(objects: _Objects) -> Iterator[str]:
    history, hosts, pools, _ = objects
    if not history:
        yield "The ClusterVersion is not among the objects read."
    if not history or _is_installing(history):
        return
    counted = sum(pool.replicas or 0 for pool in pools)
    expected = max(counted, sum(host.machine.node_name is not None for host in hosts))
    if (absent := expected - sum(host.node is not None for host in hosts)) > 0:
        yield f"{absent} of the cluster's Nodes are not among the objects read."
    # After an upgrade, only the pools can tell whether the Nodes have followed.
    if not pools and len(history) > 1:
        yield "The MachineConfigPools are not among the objects read."


def _upgrade_work(record: ClusterVersion, groups: Groups, hosts: list[Host]) -> UpgradeWork | None:
    if not any(group.work for group in groups):
        return None
    release, *earlier = record.history
    target = record.version or release.version or ""
    return UpgradeWork(
        held=all(group.activity in (Activity.HELD, Activity.IDLE) for group in groups),
        begun=True,
        from_version=next((entry.version for entry in earlier if entry.completed), None),
        to_version=target,
        steps=distribution_steps(groups, target),
        waits=_waits(record, groups, hosts),
        started_at=release.started_at,
        last_progress_at=_failing_since(record, groups),
        manifests_applied=None if release.completed else record.manifests_applied,
    )


def _failing_since(cluster_version: ClusterVersion, groups: Groups) -> datetime | None:
    """OpenShift's progress leaves no timestamps, so only a reported failure can say when progress ended."""
    failing = [(cluster_version, "Failing"), *((group.record, "Degraded") for group in groups if group.work)]
    found = (record.condition(type_) for record, type_ in failing if record and record.says(type_, "True"))
    return min((failure.changed_at for failure in found if failure and failure.changed_at), default=None)


def _waits(cluster_version: ClusterVersion, groups: Groups, hosts: list[Host]) -> tuple[Wait, ...]:
    waits = [*_cluster_waits(cluster_version, groups), *_node_waits(groups, hosts)]
    unheld = [group for group in groups if group.work and not group.hold]
    # A pool's Degraded conditions only repeat what its stuck Nodes say.
    if not any(host.node and host.node.config_state in STUCK_STATES for host in hosts):
        for record in filter(None, (group.record for group in unheld)):
            waits += refusal_waits(record, waits)
    if unheld and all(wait.reason in HOLDS for wait in waits):
        record, since = unheld[0].record or cluster_version, cluster_version.history[0].started_at
        waits.append(wait_on(WaitReason.CONTROLLER_PENDING, record, next_move(unheld[0]), since))
    return tuple(waits)


def _cluster_waits(cluster_version: ClusterVersion, groups: Groups) -> Iterator[Wait]:
    for group in groups:
        if group.hold and group.record is not None:
            yield wait_on(group.hold, group.record, f"{group.kind} {group.name} is paused", None)
    if not cluster_version.history[0].completed:
        if (failing := cluster_version.condition("Failing")) and failing.status == "True":
            yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, cluster_version, failing)
        if progressing := cluster_version.condition("Progressing"):
            yield quoting(WaitReason.OPERATORS_UPDATING, cluster_version, progressing)


def _node_waits(groups: Groups, hosts: list[Host]) -> Iterator[Wait]:
    working = {m.record.name for group in groups if not group.hold for m in group.machines if m.work}
    nodes = [host.node for host in hosts if host.node and host.machine.name in working]
    return node_waits(nodes)
