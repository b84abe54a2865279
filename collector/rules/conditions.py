"""What a condition means, in either style and whichever way round its type is phrased."""

from collector.objects.records import Base, Condition
from collector.reports import ConditionReport, Meaning

_TRUE_IS_ACTIVITY = frozenset(
    {"RollingOut", "ScalingUp", "ScalingDown", "Deleting", "Paused", "Updating", "Progressing"}
    | {"EKSControlPlaneCreating", "EKSControlPlaneUpdating", "ROSAControlPlaneUpgrading"}
)
_TRUE_IS_BAD = frozenset(
    {"Remediating", "Degraded", "NodeDegraded", "RenderDegraded", "Error", "Failing", "Invalid"}
    | {"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}
)
_FALSE_IS_ACTIVITY = frozenset(
    {"UpToDate", "MachinesUpToDate", "ControlPlaneMachinesUpToDate", "WorkerMachinesUpToDate"}
    | {"MachinesSpecUpToDate", "Resized", "Updated", "TopologyReconciled"}
)
_FALSE_IS_WARNING = frozenset(
    {"RefVersionsUpToDate", "ClusterClassValidationSucceeded", "RetrievedUpdates", "Upgradeable"}
)
# False only says that a hook is registered, which matters once the Machine is being deleted.
_DELETION_GATES = frozenset({"Drainable", "Terminable"})
_TRUE_IS_GOOD = frozenset(
    {
        "Available",
        "Ready",
        "Initialized",
        "RemoteConnectionProbe",
        "InfrastructureReady",
        "CertificatesAvailable",
    }
    | {"ControlPlaneInitialized", "ControlPlaneAvailable", "WorkersAvailable", "VariablesReady"}
    | {"MachinesReady", "ControlPlaneMachinesReady", "WorkerMachinesReady", "BootstrapConfigReady"}
    | {
        "EtcdClusterHealthy",
        "ControlPlaneComponentsHealthy",
        "NodeHealthy",
        "NodeReady",
        "HealthCheckSucceeded",
    }
    | {"OwnerRemediated", "ExternallyRemediated", "NodeKubeadmLabelsAndTaintsSet", "EtcdMemberHealthy"}
    | {"APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdPodHealthy"}
    | {"ControlPlaneReady", "BootstrapReady", "ReplicasReady", "MachinesCreated", "MachineSetReady"}
    | {"VariablesReconciled", "DrainingSucceeded", "VolumeDetachSucceeded", "EKSControlPlaneReady"}
    | {"PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded"}
    | {
        "InstanceExists",
        "Drained",
        "IPAddressClaimed",
        "MachineCreation",
        "MachineCreated",
        "ReleaseAccepted",
    }
    | _FALSE_IS_ACTIVITY
    | _FALSE_IS_WARNING
    | _DELETION_GATES
)

TOPOLOGY_FAULTS = ("ReconcileFailed", "TopologyReconcileFailed", "ClusterClassNotReconciled")
# Old-style conditions give these routine steps a severity of Warning or even Error.
_ROUTINE_REASONS = ("RollingUpdateInProgress", "ScalingUp", "ScalingDown", "PreflightCheckFailed")
_SEVERITIES = {"Error": Meaning.BAD, "Warning": Meaning.WARNING, "Info": Meaning.ACTIVITY}
_DISPLAY_ORDER = {meaning: rank for rank, meaning in enumerate(Meaning)}


def meaning_of(condition: Condition, record: Base) -> Meaning:
    """What it meant when it was written, stale or not."""
    type_, true = condition.type, condition.status == "True"
    if condition.status == "Unknown":
        return Meaning.UNKNOWN
    if type_ in _TRUE_IS_ACTIVITY:
        return Meaning.ACTIVITY if true else Meaning.NEUTRAL
    if type_ in _TRUE_IS_BAD:
        return Meaning.BAD if true else Meaning.GOOD
    # In the old style True is always good; a new-style type that we do not know may be either.
    if type_ not in _TRUE_IS_GOOD and not condition.old_style:
        return Meaning.NEUTRAL
    return Meaning.GOOD if true else _meaning_of_false(condition, record)


def _meaning_of_false(condition: Condition, record: Base) -> Meaning:
    if condition.type == "TopologyReconciled" and condition.reason in TOPOLOGY_FAULTS:
        return Meaning.BAD
    if condition.type in _DELETION_GATES:
        return Meaning.ACTIVITY if record.deleted_at else Meaning.NEUTRAL
    if condition.type in _FALSE_IS_ACTIVITY or condition.reason in _ROUTINE_REASONS:
        return Meaning.ACTIVITY
    if condition.type in _FALSE_IS_WARNING:
        return Meaning.WARNING
    if condition.severity in _SEVERITIES:
        return _SEVERITIES[condition.severity]
    return Meaning.BAD if condition.type in _TRUE_IS_GOOD else Meaning.NEUTRAL


def is_stale(condition: Condition, record: Base) -> bool:
    observed = condition.observed_generation or record.observed_generation
    return observed is not None and record.generation is not None and observed < record.generation


def current(record: Base | None, type_: str, status: str) -> Condition | None:
    """That condition, if it has that status and describes the object's present spec."""
    found = record.condition(type_) if record else None
    return found if record and found and found.status == status and not is_stale(found, record) else None


def explain(condition: Condition) -> str:
    return condition.message or f"{condition.type} is {condition.status}" + (
        f" ({condition.reason})" if condition.reason else ""
    )


def report_conditions(record: Base | None) -> tuple[ConditionReport, ...]:
    """Problems first."""
    if record is None:
        return ()
    reports = [
        ConditionReport(
            type=condition.type,
            status=condition.status,
            reason=condition.reason,
            message=condition.message,
            severity=condition.severity,
            last_transition_time=condition.changed_at,
            stale=(stale := is_stale(condition, record)),
            meaning=Meaning.UNKNOWN if stale else meaning_of(condition, record),
        )
        for condition in record.conditions
    ]
    return tuple(sorted(reports, key=lambda report: (_DISPLAY_ORDER[report.meaning], report.type)))
