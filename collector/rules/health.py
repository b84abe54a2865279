"""Whether a cluster is well, apart from whether it is upgraded."""

from collections.abc import Iterator, Sequence

from collector.objects.records import Base, ControlPlane, Machine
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


def assess_health(
    cluster: Base | None,
    control_plane: Base | None,
    groups: Sequence[Base],
    machines: Sequence[Machine],
    *,
    provisioning: bool = False,
) -> tuple[Health, str | None]:
    owners = [record for record in (cluster, control_plane, *groups) if record is not None]
    if not provisioning and (outage := next(_outages(cluster, control_plane), None)):
        return Health.UNAVAILABLE, outage
    if problem := next(_problems(owners, machines, provisioning), None):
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


def _outages(cluster: Base | None, control_plane: Base | None) -> Iterator[str]:
    for record, type_ in (
        (cluster, "ControlPlaneAvailable"),
        (cluster, "RemoteConnectionProbe"),
        (control_plane, "Available"),
    ):
        if record and (found := record.condition(type_)) and found.status == "False":
            yield explain(found)
    if cluster is not None:
        # Alone, Available=False may mean no more than a scale-up or a broken class.
        available = cluster.condition("Available")
        if available and available.status == "False" and not cluster.condition("ControlPlaneAvailable"):
            yield explain(available)
        ready = cluster.condition("ControlPlaneReady")
        if not available and ready and meaning_of(ready, cluster) is Meaning.BAD:
            yield explain(ready)
    if isinstance(control_plane, ControlPlane) and control_plane.ready is False:
        yield control_plane.failure or f"{control_plane.kind} {control_plane.name} is not ready"


def _problems(owners: list[Base], machines: Sequence[Machine], provisioning: bool) -> Iterator[str]:
    for machine in machines:
        if (not provisioning or failure_of(machine)) and (problem := machine_problem(machine)):
            yield f"{machine.kind} {machine.name}: {problem}"
    in_motion = any(machine.node_name is None or machine.deleted_at for machine in machines) or any(
        record.deleted_at or record.says("ScalingUp", "True") or record.says("RollingOut", "True")
        for record in owners
    )
    for record in owners:
        if record.failure:
            yield record.failure
        # The causes come before the conditions that only sum them up.
        for condition in sorted(record.conditions, key=lambda condition: condition.type in _ROLL_UPS):
            if condition.type in _NOT_ABOUT_HEALTH or meaning_of(condition, record) not in _TROUBLE:
                continue
            serious = condition.severity == "Error" or condition.type == "TopologyReconciled"
            if serious or not (provisioning or (in_motion and condition.type in _ROLL_UPS)):
                yield explain(condition)
        if failure := failure_of(record):
            yield failure
