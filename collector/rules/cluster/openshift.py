"""The report of an OpenShift cluster that manages itself. Its Nodes are upgraded in place, pool by pool."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec

from collector.objects.reading import Gap
from collector.objects.records import (
    OPENSHIFT_GROUPS,
    ClusterVersion,
    ConfigPool,
    Group,
    Infrastructure,
    Machine,
    Malformed,
    Node,
    Record,
    Release,
)
from collector.reports import (
    Activity,
    Bucket,
    ClusterReport,
    Distribution,
    Missing,
    Side,
    UpgradeState,
    UpgradeStatus,
    Wait,
    WaitReason,
)
from collector.rules import versions
from collector.rules.cluster.findings import version_findings
from collector.rules.cluster.health import assess_health
from collector.rules.cluster.node_groups import Member, NodeGroup, control_plane_report, workers_report
from collector.rules.cluster.ownership import MachineSet, oldest_first, set_of
from collector.rules.cluster.state import settled_state
from collector.rules.cluster.steps import distribution_steps, percent_of
from collector.rules.cluster.waits import most_telling_first, quoting, wait_on
from collector.rules.conditions import report_conditions
from collector.rules.finding_codes import worst_first
from collector.rules.history.gaps import unreadable

NAMESPACE = "openshift-machine-api"
_STUCK = ("Degraded", "Unreconcilable")


@dataclass(frozen=True, slots=True)
class Host:
    """A Node, a Machine, or both. `machine` holds what the two know together."""

    machine: Machine
    node: Node | None


def assess_openshift(records: list[Record], gaps: tuple[Gap, ...]) -> ClusterReport:
    gaps = tuple(gap for gap in gaps if gap.group in OPENSHIFT_GROUPS or gap.kind == "Node")
    cluster_version = next(iter(oldest_first(records, ClusterVersion)), None)
    infrastructure = next(iter(oldest_first(records, Infrastructure)), None)
    history = cluster_version.history if cluster_version else ()
    hosts = _hosts(oldest_first(records, Node), oldest_first(records, Machine))
    pools = oldest_first(records, ConfigPool)
    parts = _parts(hosts, pools, oldest_first(records, Group), history)
    control_plane, *groups = parts

    installed = [release for release in history if release.completed]
    distribution = Distribution(
        "OpenShift",
        installed[0].version if installed else None,
        cluster_version.version if cluster_version else None,
    )
    provisioning = bool(history) and not installed
    missing = unreadable(gaps, oldest_first(records, Malformed))
    if not missing and not history:
        missing.append(Missing("The ClusterVersion is not among the objects read."))
    if not missing and not provisioning:
        missing += map(Missing, _absences(pools, hosts, history))

    if provisioning or any(gap.kind in ("Node", "ClusterVersion") for gap in gaps):
        state = UpgradeState.PROVISIONING if provisioning else UpgradeState.UNKNOWN
        upgrade = UpgradeStatus(state=state, target_version=None)
    elif cluster_version is not None and any(part.work for part in parts):
        upgrade = _working_status(cluster_version, parts, hosts)
    else:
        arrived = distribution.version == distribution.target_version
        confirmed = arrived and not missing and bool(control_plane.members)
        upgrade = UpgradeStatus(state=settled_state(parts, confirmed=confirmed), target_version=None)

    owners = [part.record for part in parts if part.record]
    health, health_reason = assess_health(
        cluster_version, None, owners, [host.machine for host in hosts], provisioning=provisioning
    )
    names = (record.cluster_name for record in (infrastructure, *(host.machine for host in hosts)) if record)
    return ClusterReport(
        namespace=NAMESPACE,
        name=next(filter(None, names), "openshift"),
        uid=cluster_version.uid if cluster_version else None,
        created_at=cluster_version.created_at if cluster_version else None,
        labels={},
        cluster_class=None,
        class_offer=None,
        providers=tuple(filter(None, (infrastructure.platform if infrastructure else None, "OpenShift"))),
        paused=False,
        incomplete=bool(missing),
        missing=tuple(missing),
        health=health,
        health_reason=health_reason,
        distribution=distribution,
        control_plane=control_plane_report(control_plane, None),
        workers=workers_report(groups, None),
        upgrade=upgrade,
        conditions=report_conditions(cluster_version),
        findings=worst_first(version_findings(cluster_version, parts, upgrade.state)),
    )


def _hosts(nodes: list[Node], machines: list[Machine]) -> list[Host]:
    by_name = {node.name: node for node in nodes}
    claimed = {machine.node_name for machine in machines}
    bare = [
        Machine(group="", kind="Node", name=node.name, node_name=node.name, created_at=node.created_at)
        for node in nodes
        if node.name not in claimed
    ]
    hosts = []
    for machine in (*machines, *bare):
        if (node := by_name.get(machine.node_name or "")) is not None:
            own = {condition.type for condition in machine.conditions}
            conditions = (*machine.conditions, *(found for found in node.conditions if found.type not in own))
            # A Node that is rebooting into its new config is expected to be unready.
            if node.config_state == "Working":
                conditions = tuple(found for found in conditions if found.type != "Ready")
            machine = msgspec.structs.replace(
                machine,
                kubelet_version=node.kubelet_version,
                control_plane=machine.control_plane or node.control_plane,
                conditions=conditions,
            )
        hosts.append(Host(machine, node))
    return hosts


def _pool_of(host: Host, pools: list[ConfigPool]) -> ConfigPool | None:
    """Of the pools that select a Node, master wins, and a custom pool wins over worker."""
    labels = host.node.labels if host.node else {}
    matching = [
        pool for pool in pools if pool.selector and all(term.matches(labels) for term in pool.selector)
    ]
    return min(
        matching, key=lambda pool: (pool.name != "master", pool.name == "worker", pool.name), default=None
    )


def _parts(
    hosts: list[Host], pools: list[ConfigPool], sets: list[Group], history: tuple[Release, ...]
) -> list[NodeGroup]:
    master = next((pool for pool in pools if pool.name == "master"), None)
    machine_sets = {record.name: record for record in sets if not record.control_plane}
    workers: dict[tuple[str, str], list[Host]] = defaultdict(list)
    for host in hosts:
        if not host.machine.control_plane:
            pool, set_name = _pool_of(host, pools), set_of(host.machine)
            home = (
                (pool.kind, pool.name)
                if pool
                else ("MachineSet", set_name)
                if set_name
                else ("Node", "workers")
            )
            workers[home].append(host)

    masters = [host for host in hosts if host.machine.control_plane]
    record = next((found for found in sets if found.control_plane), None) or master
    control_plane = NodeGroup(
        side=Side.CONTROL_PLANE,
        kind=record.kind if record else None,
        name=record.name if record else None,
        record=record,
    )
    kubelet = versions.highest(host.machine.kubelet_version for host in masters)
    _judge(control_plane, masters, master, history, kubelet)
    if len(history) > 1 and not history[0].completed:
        control_plane.work = control_plane.rolling = True

    parts = [control_plane]
    by_name = {pool.name: pool for pool in pools}
    for (kind, name), members in sorted(workers.items()):
        pool = by_name[name] if kind == "MachineConfigPool" else None
        part = NodeGroup(side=Side.WORKERS, kind=kind, name=name, record=pool or machine_sets.get(name))
        _judge(part, members, pool, history, kubelet)
        for set_name in sorted({set_of(machine) for machine in part.machines} & machine_sets.keys()):
            part.sets.append(
                MachineSet(machine_sets[set_name], [m for m in part.machines if set_of(m) == set_name])
            )
        parts.append(part)
    # A pool whose Nodes are not among the objects still has them. Machines, if any, stand for them.
    if not any(host.node is None and host.machine.node_name for host in hosts):
        parts += [
            NodeGroup(
                side=Side.WORKERS,
                kind=pool.kind,
                name=pool.name,
                record=pool,
                desired=pool.replicas,
                unseen=pool.replicas,
            )
            for pool in sorted(pools, key=lambda pool: pool.name)
            if pool.replicas and pool is not master and (pool.kind, pool.name) not in workers
        ]
    return parts


def _judge(
    part: NodeGroup,
    hosts: list[Host],
    pool: ConfigPool | None,
    history: tuple[Release, ...],
    kubelet: str | None,
) -> None:
    """`kubelet` is the control plane's, which every Node runs once an upgrade is over."""
    upgrading = len(history) > 1 and not history[0].completed
    # Whether the config that the pool hands out is that of the newest release, and part of its upgrade.
    handed = pool is not None and len(history) > 1 and _rolls_out(pool, history[0], hosts)
    passed_by = pool is not None and len(history) > 1 and _slept_through(pool, history[0])
    for host in hosts:
        if host.machine.node_name is None:
            part.members.append(Member(host.machine, Bucket.JOINING))
            continue
        running = host.machine.kubelet_version
        older = versions.is_older(running, kubelet)
        configured = _has_config(host.node, pool) and not passed_by
        if upgrading:
            work = not (handed and configured)
        else:
            work = pool is not None and len(history) > 1 and not configured and (handed or older)
        if pool is not None and host.node is not None and host.node.current_config is None and work:
            bucket = Bucket.OFF_TARGET if older else Bucket.UNKNOWN
        elif work or older:
            bucket = Bucket.OFF_TARGET
        else:
            bucket = (
                Bucket.AT_TARGET if handed or (history and versions.kubernetes(running)) else Bucket.UNKNOWN
            )
        part.members.append(Member(host.machine, bucket, work))
    part.desired = len(hosts) or None
    part.work = any(member.work for member in part.members)
    part.rolling = part.work and (handed or not upgrading)
    part.hold = WaitReason.PAUSED if part.work and pool is not None and pool.paused else None


def _has_config(node: Node | None, pool: ConfigPool | None) -> bool:
    if node is None or pool is None or pool.config is None:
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
    # Until the new release renders its config, a pool says that every Node is updated. That it has
    # finished is believed only of Nodes that report what they run.
    believable = updated.status == "False" or all(host.machine.kubelet_version for host in hosts)
    return believable and updated.changed_at >= edge


def _slept_through(pool: ConfigPool, release: Release) -> bool:
    """Every release brings a new config, so a paused pool that last changed before it has not had it."""
    updated = pool.condition("Updated")
    changed_at = updated.changed_at if updated and pool.paused else None
    return changed_at is not None and release.started_at is not None and changed_at < release.started_at


def _absences(pools: list[ConfigPool], hosts: list[Host], history: tuple[Release, ...]) -> Iterator[str]:
    counted = sum(pool.replicas or 0 for pool in pools)
    expected = max(counted, sum(host.machine.node_name is not None for host in hosts))
    if (absent := expected - sum(host.node is not None for host in hosts)) > 0:
        yield f"{absent} of the cluster's Nodes are not among the objects read."
    # After an upgrade, only the pools can tell whether the Nodes have followed.
    if not pools and len(history) > 1:
        yield "The MachineConfigPools are not among the objects read."


def _working_status(
    cluster_version: ClusterVersion, parts: list[NodeGroup], hosts: list[Host]
) -> UpgradeStatus:
    control_plane, *groups = parts
    release, *earlier = cluster_version.history
    target = cluster_version.version or release.version or ""
    steps = distribution_steps(control_plane, groups, target)
    held = all(part.activity in (Activity.HELD, Activity.IDLE) for part in parts)
    working = {
        member.machine.name for part in parts if not part.hold for member in part.members if member.work
    }
    nodes = [host.node for host in hosts if host.node and host.machine.name in working]
    return UpgradeStatus(
        state=UpgradeState.HELD if held else UpgradeState.UPGRADING,
        target_version=None,
        from_version=next((entry.version for entry in earlier if entry.completed), None),
        to_version=target,
        percent=percent_of(steps),
        steps=steps,
        waiting_on=most_telling_first(_waits(cluster_version, parts, nodes), held=held),
        started_at=release.started_at,
        last_progress_at=_failing_since(cluster_version, parts),
        manifests_applied=None if release.completed else cluster_version.manifests_applied,
    )


def _failing_since(cluster_version: ClusterVersion, parts: list[NodeGroup]) -> datetime | None:
    """Progress leaves no timestamps here, so only a reported failure can date its end."""
    failing = [(cluster_version, "Failing"), *((part.record, "Degraded") for part in parts if part.work)]
    found = (record.condition(type_) for record, type_ in failing if record and record.says(type_, "True"))
    return min(
        (condition.changed_at for condition in found if condition and condition.changed_at), default=None
    )


def _waits(cluster_version: ClusterVersion, parts: list[NodeGroup], nodes: list[Node]) -> Iterator[Wait]:
    for part in parts:
        if part.hold and part.record is not None:
            yield wait_on(part.hold, part.record, f"{part.kind} {part.name} is paused", None)
    # Once stalled, any drain reads as blocked, and would bury the Nodes that say why.
    explained = any(node.config_state in _STUCK for node in nodes)
    for node in nodes:
        if node.config_state in _STUCK:
            reason = WaitReason.DRAIN_BLOCKED if node.draining else WaitReason.NODE_DEGRADED
            yield wait_on(reason, node, node.config_reason or f"Its state is {node.config_state}", None)
        elif node.draining and not explained:
            yield wait_on(WaitReason.DRAINING, node, "It is draining", None)
        elif node.current_config != node.desired_config:
            yield wait_on(WaitReason.IN_PLACE_UPDATE, node, "It is updating", None)
    if not cluster_version.history[0].completed:
        if (failing := cluster_version.condition("Failing")) and failing.status == "True":
            yield quoting(WaitReason.CONTROL_PLANE_UNHEALTHY, cluster_version, failing)
        if progressing := cluster_version.condition("Progressing"):
            yield quoting(WaitReason.OPERATORS_UPDATING, cluster_version, progressing)
