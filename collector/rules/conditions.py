"""What a condition means, in either style and whichever way round its type is phrased."""

from collections.abc import Iterable
from operator import attrgetter

from collector.objects.providers import MACHINE_CONDITIONS, provider_of
from collector.objects.records import Base, Condition, ControlPlane
from collector.reports import ConditionReport, Meaning

TROUBLE = (Meaning.BAD, Meaning.WARNING)
SUMMARIES = ("Available", "Ready")
# These sum up other conditions, and also turn False while Machines come and go, as in a plain scale-up.
ROLL_UPS = {*SUMMARIES, "WorkersAvailable", "MachinesReady", "WorkerMachinesReady", "MachineSetReady"}
ROLL_UPS |= {"ControlPlaneMachinesReady", "ReplicasReady", "ControlPlaneReady"}

_TRUE_IS_ACTIVITY = {
    "RollingOut",
    "ScalingUp",
    "ScalingDown",
    "Deleting",
    "Paused",
    "Updating",
    "Progressing",
}
_TRUE_IS_BAD = {"Remediating", "Degraded", "NodeDegraded", "RenderDegraded", "Error", "Failing", "Invalid"}
_TRUE_IS_BAD |= {"MemoryPressure", "DiskPressure", "PIDPressure", "NetworkUnavailable"}
_FALSE_IS_ACTIVITY = {
    "UpToDate",
    "MachinesUpToDate",
    "ControlPlaneMachinesUpToDate",
    "WorkerMachinesUpToDate",
}
_FALSE_IS_ACTIVITY |= {"MachinesSpecUpToDate", "Resized", "Updated", "TopologyReconciled"}
_FALSE_IS_WARNING = {
    "RefVersionsUpToDate",
    "ClusterClassValidationSucceeded",
    "RetrievedUpdates",
    "Upgradeable",
}
# False only says that a hook is registered, which matters once the Machine is being deleted.
_DELETION_GATES = {"Drainable", "Terminable"}
_TRUE_IS_GOOD = (
    {"Available", "Ready", "Initialized", "RemoteConnectionProbe", "InfrastructureReady", "VariablesReady"}
    | {"ControlPlaneInitialized", "ControlPlaneAvailable", "WorkersAvailable", "CertificatesAvailable"}
    | {"MachinesReady", "ControlPlaneMachinesReady", "WorkerMachinesReady", "BootstrapConfigReady"}
    | {"EtcdClusterHealthy", "ControlPlaneComponentsHealthy", "NodeHealthy", "NodeReady"}
    | {"HealthCheckSucceeded", "OwnerRemediated", "ExternallyRemediated", "EtcdMemberHealthy"}
    | {"APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy", "EtcdPodHealthy"}
    | {"ControlPlaneReady", "BootstrapReady", "ReplicasReady", "MachinesCreated", "MachineSetReady"}
    | {"VariablesReconciled", "DrainingSucceeded", "VolumeDetachSucceeded", "ReleaseAccepted"}
    | {"PreDrainDeleteHookSucceeded", "PreTerminateDeleteHookSucceeded"}
    | {"InstanceExists", "Drained", "IPAddressClaimed", "MachineCreation", "MachineCreated"}
    | {*_FALSE_IS_ACTIVITY, *_FALSE_IS_WARNING, *_DELETION_GATES, *MACHINE_CONDITIONS}
)
# By a type, and whether it is True: the meanings that hold on any object, whatever the reason.
_PLAIN_MEANINGS = {
    (type_, true): meaning
    for types, true, meaning in (
        (_TRUE_IS_GOOD, True, Meaning.GOOD),
        (_TRUE_IS_ACTIVITY, True, Meaning.ACTIVITY),
        (_TRUE_IS_ACTIVITY, False, Meaning.NEUTRAL),
        (_TRUE_IS_BAD, True, Meaning.BAD),
        (_TRUE_IS_BAD, False, Meaning.GOOD),
    )
    for type_ in types
}
# Every control-plane provider has types of its own. These endings tell which way round they are phrased.
_GOOD_ENDINGS = ("Healthy", "Ready", "Available")
_BAD_ENDINGS = ("Unhealthy", "NotReady", "Unavailable", "Degraded", "Failed", "Failing")
# A Machine gets these in turn, so the first that fails holds up the others.
_START_UP_ORDER = ("BootstrapReady", "BootstrapConfigReady", "InfrastructureReady")

TOPOLOGY_FAULTS = ("ReconcileFailed", "TopologyReconcileFailed", "ClusterClassNotReconciled")
# Old-style conditions give these routine steps a severity of Warning or even Error.
_ROUTINE_REASONS = ("RollingUpdateInProgress", "ScalingUp", "ScalingDown", "PreflightCheckFailed")
_SEVERITIES = {"Error": Meaning.BAD, "Warning": Meaning.WARNING, "Info": Meaning.ACTIVITY}
_DISPLAY_ORDER = {meaning: rank for rank, meaning in enumerate(Meaning)}
_TYPE = attrgetter("type")


def meaning_of(condition: Condition, record: Base) -> Meaning:
    """What the condition meant when it was written, even if it is stale now."""
    type_, true = condition.type, condition.status == "True"
    if condition.status == "Unknown":
        return Meaning.UNKNOWN
    if plain := _PLAIN_MEANINGS.get((type_, true)):
        return plain
    phrase = type_.removesuffix("Condition") if isinstance(record, ControlPlane) else ""
    if phrase.endswith(_BAD_ENDINGS):
        return Meaning.BAD if true else Meaning.GOOD
    if type_ not in _TRUE_IS_GOOD and provider_of(record).is_activity(type_):
        return Meaning.ACTIVITY if true else Meaning.NEUTRAL
    known = type_ in _TRUE_IS_GOOD or type_ in provider_of(record).ready or phrase.endswith(_GOOD_ENDINGS)
    # In the old style True is always good; a new-style type that we do not know may be either.
    if not (known or condition.old_style):
        return Meaning.NEUTRAL
    return Meaning.GOOD if true else _meaning_of_false(condition, record, known=known)


def _meaning_of_false(condition: Condition, record: Base, *, known: bool) -> Meaning:
    if condition.type == "TopologyReconciled" and condition.reason in TOPOLOGY_FAULTS:
        return Meaning.BAD
    if condition.type in _DELETION_GATES:
        return Meaning.ACTIVITY if record.deleted_at else Meaning.NEUTRAL
    if condition.type in _FALSE_IS_ACTIVITY or condition.reason in _ROUTINE_REASONS:
        return Meaning.ACTIVITY
    if condition.type in _FALSE_IS_WARNING:
        return Meaning.WARNING
    return _SEVERITIES.get(condition.severity or "", Meaning.BAD if known else Meaning.NEUTRAL)


def is_stale(condition: Condition, record: Base) -> bool:
    observed = condition.observed_generation or record.observed_generation
    return observed is not None and record.generation is not None and observed < record.generation


def current(record: Base | None, type_: str, status: str) -> Condition | None:
    """That condition, if it has that status and describes the object's present spec."""
    found = record.condition(type_) if record else None
    return found if record and found and found.status == status and not is_stale(found, record) else None


def explain(condition: Condition) -> str:
    reason = f" ({condition.reason})" if condition.reason else ""
    return condition.message or f"{condition.type} is {condition.status}{reason}"


def most_specific(record: Base, among: Iterable[Condition] | None = None) -> Condition | None:
    """The condition that best tells why the object is not ready. By default, of all that are not met."""

    def rank(found: Condition) -> tuple[bool, bool, bool, int]:
        step = _START_UP_ORDER.index(found.type) if found.type in _START_UP_ORDER else len(_START_UP_ORDER)
        return not found.message, found.type in ROLL_UPS, meaning_of(found, record) not in TROUBLE, step

    return min(_unmet(record) if among is None else among, key=rank, default=None)


def _unmet(record: Base) -> Iterable[Condition]:
    for found in record.conditions:
        meaning = meaning_of(found, record)
        waiting = meaning is Meaning.ACTIVITY and found.status == "False"
        if meaning in TROUBLE or (waiting and found.type not in _FALSE_IS_ACTIVITY):
            yield found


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
        for condition in sorted(record.conditions, key=_TYPE)
    ]
    return tuple(sorted(reports, key=lambda report: _DISPLAY_ORDER[report.meaning]))
