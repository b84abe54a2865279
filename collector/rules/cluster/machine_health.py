"""Whether one Machine is well, still starting, or late."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from collector.objects.records import Base, Condition, Machine
from collector.reports import Bucket, Cause
from collector.rules.cluster.causes import cause_in
from collector.rules.cluster.facts import ClusterFacts, GroupMachine
from collector.rules.conditions import TROUBLE, explain, meaning_of, most_specific

_NODE_CONDITIONS = {"NodeHealthy", "NodeReady", "HealthCheckSucceeded"}
# As long as a MachineHealthCheck gives a Node to start, by default.
_NODE_STARTUP = timedelta(minutes=10)


class Delay(NamedTuple):
    """What a Machine has yet to do, and since when. `since` is None if the Machine carries no such time."""

    what: str
    since: datetime | None


def has_time_left(facts: ClusterFacts, since: datetime | None, periods: int = 1) -> bool:
    """Whether an excuse that began then still holds. An excuse with no beginning never does."""
    return since is not None and not facts.clock.read_after(since + periods * facts.stall_after)


def is_starting(facts: ClusterFacts, machine: GroupMachine) -> bool:
    """The Machine is not yet in service, has not failed, and is within its starting time."""
    if machine.record.deleted_at or failure_of(machine.record):
        return False
    delay = _start_delay(machine)
    return delay is not None and has_time_left(facts, delay.since)


def delay_of(machine: GroupMachine) -> Delay | None:
    """None for a Machine that is in service."""
    record = machine.record
    if record.deleted_at:
        return Delay("still being deleted", record.deleted_at)
    if delay := _start_delay(machine):
        return delay
    # Ready sums up the Node too, so it says nothing of a Machine that by design has no Node.
    ready = record.condition("Ready" if record.node_name else "InfrastructureReady")
    return Delay("still not ready", ready.changed_at) if ready and ready.status == "False" else None


def _start_delay(machine: GroupMachine) -> Delay | None:
    record = machine.record
    if not machine.joined:
        return Delay("still not running" if record.etcd_only else "still without a Node", record.created_at)
    if record.node_name and (has_never_been_ready(record) or _node_came_first(record)):
        return Delay("still not ready", _host_up_at(record))
    return None


def _host_up_at(machine: Machine) -> datetime | None:
    infrastructure = machine.condition("InfrastructureReady")
    up_at = infrastructure.changed_at if infrastructure and infrastructure.status == "True" else None
    return up_at or machine.created_at


def _node_came_first(machine: Machine) -> bool:
    """A Node can register just before the provider calls its Machine ready."""
    infrastructure = machine.condition("InfrastructureReady")
    if not (infrastructure and infrastructure.status == "False" and infrastructure.changed_at):
        return False
    node = machine.condition("NodeHealthy")
    return bool(node and node.changed_at and infrastructure.changed_at <= node.changed_at)


def has_never_been_ready(machine: Machine) -> bool:
    """A new Node is unready until its network is up. A Node that failed later is older than its failure."""
    node = machine.condition("NodeHealthy")
    if not (node and node.status == "False" and node.changed_at and (born := _host_up_at(machine))):
        return False
    condemned = failure_of(machine) or machine.says("HealthCheckSucceeded", "False")
    return not condemned and node.changed_at - born <= _NODE_STARTUP


def etcd_members(facts: ClusterFacts) -> tuple[GroupMachine, ...]:
    """An external etcd Machine gets no Node and has no target, so it has joined once its host runs."""
    return tuple(
        GroupMachine(machine, Bucket.UNKNOWN if _host_runs(machine) else Bucket.JOINING)
        for machine in facts.etcd_machines
    )


def _host_runs(machine: Machine) -> bool:
    ready = machine.says("Ready", "True") or machine.says("InfrastructureReady", "True")
    return ready or machine.phase == "Running"


def failure_of(record: Base) -> str | None:
    failed = record.phase == "Failed"
    return record.failure or (f"{record.kind} {record.name} is in phase Failed" if failed else None)


def machine_problem(machine: Machine) -> str | None:
    return cause.message if (cause := machine_fault(machine)) else None


def machine_fault(machine: Machine) -> Cause | None:
    """What is wrong however young the Machine is. One that joins or leaves is not expected to be ready."""
    if machine.failure or machine.phase == "Failed":
        failed = most_specific(machine)
        message = machine.failure or (failed and failed.message) or "The Machine is in phase Failed"
        return cause_in(machine, message, failed.changed_at if failed else None)
    failing = [] if machine.deleted_at else list(_failing_conditions(machine))
    if failing and (found := most_specific(machine, failing)):
        return cause_in(machine, explain(found), found.changed_at)
    return None


def _failing_conditions(machine: Machine) -> Iterator[Condition]:
    if machine.node_name is None:
        fatal = ("HealthCheckSucceeded", "MachineCreation")
        relevant = [found for found in machine.conditions if found.severity == "Error" or found.type in fatal]
    else:
        relevant = [found for found in machine.conditions if found.type in _NODE_CONDITIONS] or [
            found for found in machine.conditions if found.type in ("Ready", "InstanceExists")
        ]
    for found in relevant:
        # A Node that has stopped reporting leaves its readiness Unknown.
        silent = found.status == "Unknown" and found.type != "HealthCheckSucceeded"
        if (silent and machine.node_name is not None) or meaning_of(found, machine) in TROUBLE:
            yield found


def lateness(facts: ClusterFacts, machine: GroupMachine) -> Cause | None:
    """Why a Machine is late, once its time to start, to recover or to leave has run out."""
    if (delay := delay_of(machine)) is None or has_time_left(facts, delay.since):
        return None
    said = own_words(machine.record)
    return cause_in(machine.record, f"It is {delay.what}" + (f": {said}" if said else ""), delay.since)


def own_words(record: Base) -> str | None:
    """What the object's controller says keeps the object from being ready, or from being gone."""
    deleting = record.condition("Deleting") if record.deleted_at else None
    if deleting and deleting.message:
        return deleting.message
    found = most_specific(record)
    return record.failure or (explain(found) if found else None)
