"""How far a class, as it now stands, has reached the clusters that use it."""

from collections.abc import Iterable

from msgspec.structs import replace

from collector.reports import ClassReach, ClassReport, ClassUser, ClusterBase, UpgradeState

_MOVING = (UpgradeState.UPGRADING, UpgradeState.PENDING, UpgradeState.PROVISIONING)
_UNTOLD = (UpgradeState.UNKNOWN, UpgradeState.DELETING)


def reach_of(cluster: ClusterBase) -> ClassReach:
    """An open upgrade counts as a rollout does, since the Machines that it will replace may lack the edit."""
    if cluster.cluster_class is None:
        return ClassReach.UNKNOWN
    states = {status.state.value for status in (cluster.upgrade, cluster.rollout) if status}
    if ClassReach.STALLED in states:
        return ClassReach.STALLED
    if ClassReach.HELD in states:
        return ClassReach.HELD
    if cluster.class_applied is False:
        return ClassReach.NOT_APPLIED
    if cluster.rollout or cluster.upgrade.state in _MOVING:
        return ClassReach.ROLLING
    if cluster.class_applied is None or cluster.incomplete or cluster.upgrade.state in _UNTOLD:
        return ClassReach.UNKNOWN
    return ClassReach.DONE


def with_users(report: ClassReport, users: Iterable[ClassUser]) -> ClassReport:
    clusters, totals = tuple(users), dict.fromkeys(ClassReach, 0)
    for user in clusters:
        totals[user.reach] += 1
    return replace(report, clusters=clusters, reach=totals)
