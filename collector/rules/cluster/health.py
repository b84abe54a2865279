"""Whether a cluster is well, apart from whether it is upgraded."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from collector.objects.records import Base, ControlPlane, Group, Machine
from collector.reports import Health, Meaning
from collector.rules.conditions import explain, meaning_of

_SUMMARIES = ("Available", "Ready")
_NODE_CONDITIONS = ("NodeHealthy", "NodeReady", "HealthCheckSucceeded")
# These also turn False while Machines come and go, as in a plain scale-up.
_ROLL_UPS = frozenset(
    {
        "Available",
        "Ready",
        "WorkersAvailable",
        "MachinesReady",
        "WorkerMachinesReady",
        "ControlPlaneMachinesReady",
    }
    | {"MachineSetReady", "ReplicasReady", "ControlPlaneReady"}
)
# They speak of updates on offer and of first start-up, not of the running cluster.
_NOT_ABOUT_HEALTH = frozenset({"RetrievedUpdates", "Upgradeable", "ControlPlaneInitialized"})
_TROUBLE = (Meaning.BAD, Meaning.WARNING)
# A control plane's sums of the checks that it makes on each member.
MEMBER_ROLL_UPS = ("EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
_MEMBER_CHECKS = (
    "APIServerPodHealthy",
    "ControllerManagerPodHealthy",
    "SchedulerPodHealthy",
    "EtcdPodHealthy",
    "EtcdMemberHealthy",
)
_STARTING_UP = ("Provisioning", "PodProvisioning")
_RESIZING = (("ScalingUp", "True"), ("ScalingDown", "True"), ("Resized", "False"))
_ADDING = (("RollingOut", "True"), ("ScalingUp", "True"), ("MachinesSpecUpToDate", "False"))
# As long as a MachineHealthCheck gives a Node to start, by default.
_NODE_STARTUP = timedelta(minutes=10)


def failure_of(record: Base) -> str | None:
    return record.failure or (
        f"{record.kind} {record.name} is in phase Failed" if record.phase == "Failed" else None
    )


def machine_problem(machine: Machine) -> str | None:
    """A Machine that is still joining, or already leaving, is not expected to be ready."""
    if machine.failure or machine.phase == "Failed":
        failed = machine.condition("Ready")
        return machine.failure or (failed and failed.message) or "The Machine is in phase Failed"
    if machine.deleted_at is not None:
        return None
    has_node_conditions = machine.condition(*_NODE_CONDITIONS) is not None
    for condition in machine.conditions:
        if machine.node_name is None:
            relevant = condition.severity == "Error" or condition.type in (
                "HealthCheckSucceeded",
                "MachineCreation",
            )
        else:
            relevant = condition.type in (
                _NODE_CONDITIONS if has_node_conditions else ("Ready", "InstanceExists")
            )
        # A Node that has stopped reporting leaves its readiness Unknown.
        silent = (
            condition.status == "Unknown"
            and machine.node_name is not None
            and condition.type != "HealthCheckSucceeded"
        )
        if relevant and (silent or meaning_of(condition, machine) in _TROUBLE):
            return explain(condition)
    return None


def _staying_members(machines: Sequence[Machine]) -> list[Machine]:
    return [m for m in machines if m.control_plane and m.node_name and m.deleted_at is None]


def is_handing_over(control_plane: Base | None, machines: Sequence[Machine]) -> bool:
    """A member is joining or leaving, which fails the roll-ups as a matter of course, and no other ails."""
    staying = _staying_members(machines)
    changing = len(staying) < sum(machine.control_plane for machine in machines) or (
        control_plane is not None and any(control_plane.says(*sign) for sign in _RESIZING)
    )
    checks = (machine.condition(type_) for machine in staying for type_ in _MEMBER_CHECKS)
    return changing and not any(
        check and check.status == "False" and check.reason not in _STARTING_UP for check in checks
    )


def _members_serve(machines: Sequence[Machine]) -> bool:
    staying = _staying_members(machines)
    return bool(staying) and all(
        machine.says("APIServerPodHealthy", "True") and machine.says("EtcdMemberHealthy", "True")
        for machine in staying
    )


def assess_health(
    cluster: Base | None,
    control_plane: Base | None,
    groups: Sequence[Base],
    machines: Sequence[Machine],
    *,
    provisioning: bool = False,
) -> tuple[Health, str | None]:
    owners = [record for record in (cluster, control_plane, *groups) if record is not None]
    excused: tuple[str, ...] = MEMBER_ROLL_UPS if is_handing_over(control_plane, machines) else ()
    # For a moment the quorum is counted with the member that has left; those that stay know better.
    if excused and _members_serve(machines):
        excused += ("ControlPlaneAvailable", "ControlPlaneReady", *_SUMMARIES)
    if not provisioning and (outage := next(_outages(cluster, control_plane, excused), None)):
        return Health.UNAVAILABLE, outage
    if problem := next(_problems(owners, machines, provisioning, excused), None):
        return Health.DEGRADED, problem
    if provisioning:
        return Health.UNKNOWN, "The control plane has not come up yet"
    for record in (cluster, control_plane):
        if record and (summary := record.condition(*_SUMMARIES)) and summary.status == "Unknown":
            return Health.UNKNOWN, explain(summary)
    witnesses = (*owners, *machines)
    if any(record.says(type_, "True") for record in witnesses for type_ in _SUMMARIES) or (
        isinstance(control_plane, ControlPlane) and control_plane.ready
    ):
        return Health.HEALTHY, None
    return Health.UNKNOWN, "Nothing reports whether it is ready"


def _outages(cluster: Base | None, control_plane: Base | None, excused: tuple[str, ...]) -> Iterator[str]:
    for record, type_ in (
        (cluster, "ControlPlaneAvailable"),
        (cluster, "RemoteConnectionProbe"),
        (control_plane, "Available"),
    ):
        if record and type_ not in excused and (found := record.condition(type_)) and found.status == "False":
            yield explain(found)
    if cluster is not None and "Available" not in excused:
        # Alone, Available=False may mean no more than a scale-up or a broken class.
        available = cluster.condition("Available")
        if available and available.status == "False" and not cluster.condition("ControlPlaneAvailable"):
            yield explain(available)
        ready = cluster.condition("ControlPlaneReady")
        if not available and ready and meaning_of(ready, cluster) is Meaning.BAD:
            yield explain(ready)
    if isinstance(control_plane, ControlPlane) and control_plane.ready is False:
        yield control_plane.failure or f"{control_plane.kind} {control_plane.name} is not ready"


def _is_starting_up(machine: Machine) -> bool:
    """A Node can register just before the provider calls its Machine ready."""
    infrastructure, node = machine.condition("InfrastructureReady"), machine.condition("NodeHealthy")
    if infrastructure and node and infrastructure.changed_at and node.changed_at:
        return infrastructure.status == "False" and infrastructure.changed_at <= node.changed_at
    return False


def _has_never_been_ready(machine: Machine) -> bool:
    """A Node registers before its network is up. One that fails later is far older than its failure."""
    node, infrastructure = machine.condition("NodeHealthy"), machine.condition("InfrastructureReady")
    up_at = infrastructure.changed_at if infrastructure and infrastructure.status == "True" else None
    born = up_at or machine.created_at
    if not (node and node.status == "False" and node.changed_at and born):
        return False
    condemned = failure_of(machine) or machine.says("HealthCheckSucceeded", "False")
    return not condemned and node.changed_at - born <= _NODE_STARTUP


def _roll_ups_are_unsettled(owners: list[Base], machines: Sequence[Machine]) -> bool:
    """Machines are coming or going, or they are all there and ready before their owners have noticed."""
    if any(m.node_name is None or m.deleted_at or _is_starting_up(m) for m in machines):
        return True
    if any(o.deleted_at or o.says("ScalingUp", "True") or o.says("RollingOut", "True") for o in owners):
        return True
    desired = sum(owner.desired or 0 for owner in owners if isinstance(owner, Group | ControlPlane))
    return (
        0 < desired <= len(machines)
        and all(machine.says("Ready", "True") for machine in machines)
        and any(
            found.type.endswith("MachinesReady") and found.status == "False"
            for owner in owners
            for found in owner.conditions
        )
    )


def _problems(
    owners: list[Base], machines: Sequence[Machine], provisioning: bool, excused: tuple[str, ...]
) -> Iterator[str]:
    adding = any(owner.says(*sign) for owner in owners for sign in _ADDING)
    starting = {machine.name for machine in machines if adding and _has_never_been_ready(machine)}
    for machine in machines:
        judged = machine.name not in starting and (not provisioning or failure_of(machine))
        if judged and (problem := machine_problem(machine)):
            yield f"{machine.kind} {machine.name}: {problem}"
    in_motion = bool(starting) or _roll_ups_are_unsettled(owners, machines)
    ignored = _NOT_ABOUT_HEALTH.union(excused)
    for record in owners:
        if record.failure:
            yield record.failure
        # The causes come before the conditions that only sum them up.
        for condition in sorted(record.conditions, key=lambda condition: condition.type in _ROLL_UPS):
            if condition.type in ignored or meaning_of(condition, record) not in _TROUBLE:
                continue
            serious = condition.severity == "Error" or condition.type == "TopologyReconciled"
            if serious or not (provisioning or (in_motion and condition.type in _ROLL_UPS)):
                yield explain(condition)
        if failure := failure_of(record):
            yield failure
