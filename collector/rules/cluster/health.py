"""Whether a cluster is well, apart from whether it is upgraded."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from collector.objects.kinds import CAPI
from collector.objects.records import Base, Condition, ControlPlane
from collector.reports import Cause, Health, Meaning, ObjectRef
from collector.rules.cluster import excuses
from collector.rules.cluster.causes import cause_in, kubectl_line
from collector.rules.cluster.facts import ClusterFacts
from collector.rules.cluster.machine_health import (
    failure_of,
    has_time_left,
    lateness,
    machine_fault,
    own_words,
)
from collector.rules.conditions import ROLL_UPS, SUMMARIES, TROUBLE, explain, meaning_of, most_specific

# These are about available updates and the first start-up, not about the running cluster.
_NOT_ABOUT_HEALTH = ("RetrievedUpdates", "Upgradeable", "ControlPlaneInitialized")
_NAMES_SHOWN = 5


class Diagnosis(NamedTuple):
    health: Health
    reason: str | None = None
    cause: Cause | None = None


def assess_health(facts: ClusterFacts) -> Diagnosis:
    if unread := next((gap for gap in facts.missing if gap.kind == "Cluster" and gap.name is None), None):
        return _plain(Health.UNKNOWN, _cluster_cause(facts, unread.message))
    if facts.cluster and facts.deleting:
        return _deletion(facts, facts.cluster)
    excused = excuses.excused_conditions(facts)
    if not facts.provisioning and (outage := next(_outages(facts, excused), None)):
        return _plain(Health.UNAVAILABLE, outage)
    if facts.provisioning:
        return next(_problems(facts, excused, [], []), None) or _creation(facts)
    late = [cause for machine in excuses.every_machine(facts) if (cause := lateness(facts, machine))]
    short = list(excuses.shortages(facts))
    problems = _problems(facts, excused, _dated(late), _dated(short))
    return next(problems, None) or _doubt(facts, [*late, *short]) or Diagnosis(Health.HEALTHY)


def _dated(causes: list[Cause]) -> list[Cause]:
    return [cause for cause in causes if cause.since]


def _plain(health: Health, cause: Cause) -> Diagnosis:
    return Diagnosis(health, cause.message, cause)


def _named(health: Health, cause: Cause) -> Diagnosis:
    return Diagnosis(health, f"{cause.object.kind} {cause.object.name}: {cause.message}", cause)


def _quote(record: Base, condition: Condition) -> Cause:
    return cause_in(record, explain(condition), condition.changed_at)


def _cluster_cause(facts: ClusterFacts, message: str, since: datetime | None = None) -> Cause:
    """For when no other object says more. The cluster's own object may be among those that were not read."""
    if record := facts.record or next(iter((*facts.owners, *facts.machines)), None):
        return cause_in(record, message, since)
    kubectl = kubectl_line(CAPI, "Cluster", facts.namespace, facts.name)
    return Cause(object=ObjectRef("Cluster", facts.name), message=message, since=since, kubectl=kubectl)


def _phase(health: Health, summary: str, cause: Cause) -> Diagnosis:
    detail = "" if cause.message == summary else f". {_named(health, cause).reason}"
    return Diagnosis(health, summary + detail, cause)


def _deletion(facts: ClusterFacts, cluster: Base) -> Diagnosis:
    """Deletion goes from the Machines up, so the lowest object that says something is the one in the way."""
    summary = "It is being deleted"
    for record in (*facts.machines, *facts.etcd_machines, *reversed(facts.owners)):
        if record.deleted_at and (said := own_words(record)):
            return _phase(Health.UNKNOWN, summary, cause_in(record, said, record.deleted_at))
    return _plain(Health.UNKNOWN, cause_in(cluster, summary, cluster.deleted_at))


def _creation(facts: ClusterFacts) -> Diagnosis:
    created = (record.created_at for record in (*facts.owners, *facts.machines))
    began = facts.record.created_at if facts.record else min(filter(None, created), default=None)
    stuck = began is not None and not has_time_left(facts, began)
    summary = "The control plane has still not come up" if stuck else "The control plane has not come up yet"
    # Workers only wait for the control plane, so they never hold the cause.
    suspects = (*facts.etcd_machines, *facts.groups[0].machine_records, facts.groups[0].record, facts.record)
    failing = [(record, found) for record in suspects if record and (found := most_specific(record))]
    # Until the Cluster's infrastructure is ready, everything else waits for that.
    failing.sort(key=lambda pair: pair[0] is not facts.record or pair[1].type != "InfrastructureReady")
    told = next((pair for pair in failing if pair[1].message), failing[0] if failing else None)
    cause = _quote(*told) if told else _cluster_cause(facts, summary, began)
    return _phase(Health.DEGRADED if stuck else Health.UNKNOWN, summary, cause)


def _doubt(facts: ClusterFacts, undated: list[Cause]) -> Diagnosis | None:
    """Why a cluster that shows no problem still cannot be called healthy."""
    control_plane = facts.control_plane_record
    if undated:
        return _named(Health.UNKNOWN, undated[0])
    if control_plane and excuses.may_be_updating(control_plane):
        message = "It is not ready, which its provider also says during every update"
        return _named(Health.UNKNOWN, cause_in(control_plane, message, None))
    for record in (facts.record, control_plane):
        if record and (summary := record.condition(*SUMMARIES)) and summary.status == "Unknown":
            return _plain(Health.UNKNOWN, _quote(record, summary))
    ready = any(r.says(type_, "True") for r in (*facts.owners, *facts.machines) for type_ in SUMMARIES)
    if ready or (control_plane and control_plane.ready):
        return None
    return _plain(Health.UNKNOWN, _cluster_cause(facts, "Nothing reports whether it is ready"))


def _outages(facts: ClusterFacts, excused: tuple[str, ...]) -> Iterator[Cause]:
    cluster, control_plane = facts.record, facts.control_plane_record
    vital = (
        (cluster, "ControlPlaneAvailable"),
        (cluster, "RemoteConnectionProbe"),
        (control_plane, "Available"),
    )
    for record, type_ in vital:
        if record and type_ not in excused and (found := record.condition(type_)) and found.status == "False":
            yield _quote(record, found)
    if cluster and "Available" not in excused and (found := _failed_summary(cluster)):
        yield _quote(cluster, found)
    if control_plane and control_plane.ready is False and not excuses.may_be_updating(control_plane):
        yield _unready(control_plane)


def _unready(control_plane: ControlPlane) -> Cause:
    found = most_specific(control_plane)
    said = control_plane.failure or (found and found.message)
    message = said or f"{control_plane.kind} {control_plane.name} is not ready"
    return cause_in(control_plane, message, found.changed_at if found else None)


def _failed_summary(cluster: Base) -> Condition | None:
    if available := cluster.condition("Available"):
        # Next to ControlPlaneAvailable, Available=False may mean no more than a scale-up or a broken class.
        failed = available.status == "False" and not cluster.condition("ControlPlaneAvailable")
        return available if failed else None
    ready = cluster.condition("ControlPlaneReady")
    return ready if ready and meaning_of(ready, cluster) is Meaning.BAD else None


def _problems(
    facts: ClusterFacts, excused: tuple[str, ...], late: list[Cause], short: list[Cause]
) -> Iterator[Diagnosis]:
    """The causes come before the conditions that only sum them up."""
    for machine in excuses.every_machine(facts):
        judged = not facts.provisioning or failure_of(machine.record)
        if judged and (fault := machine_fault(machine.record)) and not excuses.is_new_node(facts, machine):
            yield _named(Health.DEGRADED, fault)
    if late:
        yield _late_machines(late)
    owners = [(owner, _failing(facts, owner, excused)) for owner in facts.owners]
    for owner, failing in owners:
        yield from (_plain(Health.DEGRADED, cause) for cause in _owner_faults(facts, owner, failing))
    yield from (_named(Health.DEGRADED, cause) for cause in short)
    for owner, failing in reversed(owners):
        yield from (_plain(Health.DEGRADED, cause) for cause in _failed_roll_ups(facts, owner, failing))


def _late_machines(late: list[Cause]) -> Diagnosis:
    first = _named(Health.DEGRADED, late[0])
    if len(late) == 1:
        return first
    names = ", ".join(cause.object.name for cause in late[:_NAMES_SHOWN])
    more = f" and {len(late) - _NAMES_SHOWN} more" if len(late) > _NAMES_SHOWN else ""
    return first._replace(reason=f"{len(late)} Machines are late: {names}{more}. {first.reason}")


def _failing(facts: ClusterFacts, owner: Base, excused: tuple[str, ...]) -> list[Condition]:
    workers = any(group.record is owner for group in facts.groups[1:])
    ignored = _NOT_ABOUT_HEALTH if workers else (*_NOT_ABOUT_HEALTH, *excused)
    troubles = [found for found in owner.conditions if meaning_of(found, owner) in TROUBLE]
    # Talos ends the usual types with "Condition".
    return [found for found in troubles if found.type.removesuffix("Condition") not in ignored]


def _is_serious(condition: Condition) -> bool:
    return condition.severity == "Error" or condition.type == "TopologyReconciled"


def _owner_faults(facts: ClusterFacts, owner: Base, failing: list[Condition]) -> Iterator[Cause]:
    if owner.failure:
        yield cause_in(owner, owner.failure, None)
    for found in failing:
        if found.type not in ROLL_UPS and (_is_serious(found) or not facts.provisioning):
            yield _quote(owner, found)


def _failed_roll_ups(facts: ClusterFacts, owner: Base, failing: list[Condition]) -> Iterator[Cause]:
    failing = [found for found in failing if found.type in ROLL_UPS]
    if failing and (facts.provisioning or excuses.roll_ups_are_excused(facts, owner)):
        failing = list(filter(_is_serious, failing))
    if found := most_specific(owner, failing):
        yield _quote(owner, found)
    if failure := failure_of(owner):
        yield cause_in(owner, failure, None)
