"""Why a cluster with no work left is not at its target: the cause of the states Drifted and Unknown."""

from collections.abc import Iterator

from collector.objects.kinds import CAPI
from collector.objects.records import Base
from collector.reports import Bucket, Cause, UpgradeState
from collector.rules.cluster.causes import cause_in
from collector.rules.cluster.facts import ClusterFacts, NodeGroup, bucket_of


def state_cause(facts: ClusterFacts, state: UpgradeState) -> Cause | None:
    if state is UpgradeState.DRIFTED:
        return next(_off_target(facts), None)
    return next(_unconfirmed(facts)) if state is UpgradeState.UNKNOWN else None


def _subject(facts: ClusterFacts, group: NodeGroup | None = None) -> Base:
    """The group's own object if it was read, or else the cluster's."""
    unread = Base(group=CAPI, kind="Cluster", namespace=facts.namespace, name=facts.name)
    return (group.record if group else None) or facts.record or unread


def _off_target(facts: ClusterFacts) -> Iterator[Cause]:
    for group in facts.groups:
        target = f"the target is {group.target}" if group.target else "the control plane's is newer"
        for machine in (each.record for each in group.machines if each.bucket is Bucket.OFF_TARGET):
            runs = machine.kubelet_version or machine.version
            yield cause_in(machine, f"It runs {runs}, and {target}", machine.created_at)
        for entry in () if group.managed else group.machineless:
            if bucket_of(entry.version, group.target) is Bucket.OFF_TARGET:
                yield cause_in(_subject(facts, group), f"It has Nodes at {entry.version}, and {target}", None)


def _unconfirmed(facts: ClusterFacts) -> Iterator[Cause]:
    for missing in facts.missing:
        yield cause_in(_subject(facts), missing.message, None)
    for group in facts.groups:
        if Bucket.UNKNOWN in group.buckets:
            yield _unconfirmed_group(facts, group)
    control_plane = facts.groups[0]
    message = control_plane.unconfirmable or "Nothing reports the version that the control plane runs"
    yield cause_in(_subject(facts, control_plane), message, None)


def _unconfirmed_group(facts: ClusterFacts, group: NodeGroup) -> Cause:
    if group.running and group.target is None:
        return cause_in(_subject(facts, group), "No spec says which version it should run", None)
    machine = next((each.record for each in group.machines if each.bucket is Bucket.UNKNOWN), None)
    if machine is None or group.unconfirmable:
        message = group.unconfirmable or "Nothing reports the version that its Nodes run"
        return cause_in(_subject(facts, group), message, None)
    said = machine.kubelet_version
    message = f"Its kubelet, {said}, does not confirm the target" if said else "It reports no kubelet version"
    return cause_in(machine, message, machine.created_at)
