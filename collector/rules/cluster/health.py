"""Whether a cluster is well, apart from whether it is upgraded."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from collector.objects.records import Base, Condition, ControlPlane, Machine, MachineGroup
from collector.reports import Health, Meaning
from collector.rules.cluster.facts import ClusterFacts
from collector.rules.conditions import explain, meaning_of

_SUMMARIES = ("Available", "Ready")
_NODE_CONDITIONS = ("NodeHealthy", "NodeReady", "HealthCheckSucceeded")
# These also turn False while Machines come and go, as in a plain scale-up.
_ROLL_UPS = {*_SUMMARIES, "WorkersAvailable", "MachinesReady", "WorkerMachinesReady", "MachineSetReady"}
_ROLL_UPS |= {"ControlPlaneMachinesReady", "ReplicasReady", "ControlPlaneReady"}
# These are about available updates and the first start-up, not about the running cluster.
_NOT_ABOUT_HEALTH = frozenset({"RetrievedUpdates", "Upgradeable", "ControlPlaneInitialized"})
_TROUBLE = (Meaning.BAD, Meaning.WARNING)
# A control plane's summaries of its checks on each of its Machines.
MEMBER_ROLL_UPS = ("EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
_SERVING = ("APIServerPodHealthy", "EtcdMemberHealthy")
_MEMBER_CHECKS = (*_SERVING, "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdPodHealthy")
_STARTING_UP = ("Provisioning", "PodProvisioning")
_RESIZING = (("ScalingUp", "True"), ("ScalingDown", "True"), ("Resized", "False"))
_ADDING = (("RollingOut", "True"), ("ScalingUp", "True"), ("MachinesSpecUpToDate", "False"))
# As long as a MachineHealthCheck gives a Node to start, by default.
_NODE_STARTUP = timedelta(minutes=10)


def failure_of(record: Base) -> str | None:
    failed = record.phase == "Failed"
    return record.failure or (f"{record.kind} {record.name} is in phase Failed" if failed else None)


def machine_problem(machine: Machine) -> str | None:
    """A Machine that is still joining, or already leaving, is not expected to be ready."""
    if machine.failure or machine.phase == "Failed":
        failed = machine.condition("Ready")
        return machine.failure or (failed and failed.message) or "The Machine is in phase Failed"
    if machine.deleted_at is not None:
        return None
    return next(map(explain, _failing_conditions(machine)), None)


def _failing_conditions(machine: Machine) -> Iterator[Condition]:
    if machine.node_name is None:
        fatal = ("HealthCheckSucceeded", "MachineCreation")
        relevant = [found for found in machine.conditions if found.severity == "Error" or found.type in fatal]
    else:
        types = _NODE_CONDITIONS if machine.condition(*_NODE_CONDITIONS) else ("Ready", "InstanceExists")
        relevant = [found for found in machine.conditions if found.type in types]
    for found in relevant:
        # A Node that has stopped reporting leaves its readiness Unknown.
        silent = found.status == "Unknown" and found.type != "HealthCheckSucceeded"
        if (silent and machine.node_name is not None) or meaning_of(found, machine) in _TROUBLE:
            yield found


def _staying_members(machines: Sequence[Machine]) -> list[Machine]:
    return [m for m in machines if m.control_plane and m.node_name and m.deleted_at is None]


def is_handing_over(control_plane: Base | None, machines: Sequence[Machine]) -> bool:
    """A control-plane Machine is joining or leaving, which always fails the roll-ups; the rest are well."""
    staying = _staying_members(machines)
    resizing = control_plane is not None and any(control_plane.says(*sign) for sign in _RESIZING)
    changing = resizing or len(staying) < sum(machine.control_plane for machine in machines)
    checks = filter(None, (machine.condition(type_) for machine in staying for type_ in _MEMBER_CHECKS))
    return changing and not any(c.status == "False" and c.reason not in _STARTING_UP for c in checks)


def assess_health(facts: ClusterFacts) -> tuple[Health, str | None]:
    """The health, and its cause unless the cluster is healthy."""
    if unread := next((gap for gap in facts.missing if gap.kind == "Cluster" and gap.name is None), None):
        return Health.UNKNOWN, unread.message
    if facts.deleting:
        return Health.UNKNOWN, "It is being deleted"
    excused = _excused_conditions(facts)
    if not facts.provisioning and (outage := next(_outages(facts, excused), None)):
        return Health.UNAVAILABLE, outage
    if problem := next(_problems(facts, excused), None):
        return Health.DEGRADED, problem
    return (Health.UNKNOWN, doubt) if (doubt := _doubt(facts)) else (Health.HEALTHY, None)


def _excused_conditions(facts: ClusterFacts) -> tuple[str, ...]:
    """The condition types that may be False while control-plane Machines are being replaced."""
    if not is_handing_over(facts.control_plane_record, facts.machines):
        return ()
    # For a moment the quorum still counts the member that has left, so the remaining members decide.
    staying = _staying_members(facts.machines)
    if staying and all(machine.says(type_, "True") for machine in staying for type_ in _SERVING):
        return (*MEMBER_ROLL_UPS, "ControlPlaneAvailable", "ControlPlaneReady", *_SUMMARIES)
    return MEMBER_ROLL_UPS


def _doubt(facts: ClusterFacts) -> str | None:
    """Why a cluster that shows no problem still cannot be called healthy."""
    if facts.provisioning:
        return "The control plane has not come up yet"
    control_plane = facts.control_plane_record
    for record in (facts.record, control_plane):
        if record and (summary := record.condition(*_SUMMARIES)) and summary.status == "Unknown":
            return explain(summary)
    ready = any(r.says(type_, "True") for r in (*facts.owners, *facts.machines) for type_ in _SUMMARIES)
    return None if ready or (control_plane and control_plane.ready) else "Nothing reports whether it is ready"


def _outages(facts: ClusterFacts, excused: tuple[str, ...]) -> Iterator[str]:
    cluster, control_plane = facts.record, facts.control_plane_record
    vital = (
        (cluster, "ControlPlaneAvailable"),
        (cluster, "RemoteConnectionProbe"),
        (control_plane, "Available"),
    )
    for record, type_ in vital:
        if record and type_ not in excused and (found := record.condition(type_)) and found.status == "False":
            yield explain(found)
    if cluster and "Available" not in excused and (found := _failed_summary(cluster)):
        yield explain(found)
    if control_plane and control_plane.ready is False:
        yield control_plane.failure or f"{control_plane.kind} {control_plane.name} is not ready"


def _failed_summary(cluster: Base) -> Condition | None:
    if available := cluster.condition("Available"):
        # Next to ControlPlaneAvailable, Available=False may mean no more than a scale-up or a broken class.
        failed = available.status == "False" and not cluster.condition("ControlPlaneAvailable")
        return available if failed else None
    ready = cluster.condition("ControlPlaneReady")
    return ready if ready and meaning_of(ready, cluster) is Meaning.BAD else None


def _is_starting_up(machine: Machine) -> bool:
    """A Node can register just before the provider calls its Machine ready."""
    infrastructure, node = machine.condition("InfrastructureReady"), machine.condition("NodeHealthy")
    if infrastructure and node and infrastructure.changed_at and node.changed_at:
        return infrastructure.status == "False" and infrastructure.changed_at <= node.changed_at
    return False


def _has_never_been_ready(machine: Machine) -> bool:
    """A new Node is unready until its network is up. A Node that failed later is older than its failure."""
    node, infrastructure = machine.condition("NodeHealthy"), machine.condition("InfrastructureReady")
    up_at = infrastructure.changed_at if infrastructure and infrastructure.status == "True" else None
    born = up_at or machine.created_at
    if not (node and node.status == "False" and node.changed_at and born):
        return False
    condemned = failure_of(machine) or machine.says("HealthCheckSucceeded", "False")
    return not condemned and node.changed_at - born <= _NODE_STARTUP


def _machines_come_or_go(facts: ClusterFacts) -> bool:
    if any(m.node_name is None or m.deleted_at or _is_starting_up(m) for m in facts.machines):
        return True
    growing = any(o.says("ScalingUp", "True") or o.says("RollingOut", "True") for o in facts.owners)
    return growing or any(owner.deleted_at for owner in facts.owners)


def _roll_ups_lag(facts: ClusterFacts) -> bool:
    """Every Machine is there and ready, but an owner has not noticed yet."""
    desired = sum(o.desired or 0 for o in facts.owners if isinstance(o, MachineGroup | ControlPlane))
    if not (0 < desired <= len(facts.machines) and all(m.says("Ready", "True") for m in facts.machines)):
        return False
    conditions = (found for owner in facts.owners for found in owner.conditions)
    return any(found.type.endswith("MachinesReady") and found.status == "False" for found in conditions)


def _problems(facts: ClusterFacts, excused: tuple[str, ...]) -> Iterator[str]:
    adding = any(owner.says(*sign) for owner in facts.owners for sign in _ADDING)
    starting = {machine.name for machine in facts.machines if adding and _has_never_been_ready(machine)}
    for machine in facts.machines:
        judged = machine.name not in starting and (not facts.provisioning or failure_of(machine))
        if judged and (problem := machine_problem(machine)):
            yield f"{machine.kind} {machine.name}: {problem}"
    unsettled = bool(starting) or _machines_come_or_go(facts) or _roll_ups_lag(facts)
    yield from _owner_problems(facts, _NOT_ABOUT_HEALTH.union(excused), _ROLL_UPS if unsettled else set())


def _owner_problems(facts: ClusterFacts, ignored: frozenset[str], tolerated: set[str]) -> Iterator[str]:
    """A condition of a `tolerated` type counts only if it is serious."""
    for record in facts.owners:
        if record.failure:
            yield record.failure
        # The causes come before the conditions that only sum them up.
        for condition in sorted(record.conditions, key=lambda condition: condition.type in _ROLL_UPS):
            if condition.type in ignored or meaning_of(condition, record) not in _TROUBLE:
                continue
            serious = condition.severity == "Error" or condition.type == "TopologyReconciled"
            if serious or not (facts.provisioning or condition.type in tolerated):
                yield explain(condition)
        if failure := failure_of(record):
            yield failure
