"""Reports in plain words: spans of time, a cluster's verdict and the one line that a list gives it."""

import re
from datetime import UTC, datetime
from functools import lru_cache

from collector.reports import (
    Activity,
    ClassReach,
    ClassReport,
    ClassState,
    ClusterBase,
    ClusterReport,
    ClusterSummary,
    Estimate,
    Health,
    Progress,
    RolloutState,
    RolloutStatus,
    UpgradeState,
    UpgradeStatus,
    WaitReason,
)
from collector.rules.finding_codes import listing
from collector.rules.version_totals import running_releases
from collector.times import exact_stamp

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_UNNAMED_GOAL = "its target"
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LIST_ITEM = re.compile(r"^ *\* +(.+)", re.MULTILINE)
# JSON keeps these values, and pages use the words of their badges.
_PAGE_WORDS = {"UpToDate": "At target", "InProgress": "Upgrading", "Moving": "Upgrading"}
# The other reasons read well as their own words.
_WAIT_TITLES = {
    WaitReason.ON_DELETE: "Waits for manual deletion",
    WaitReason.NODE_NOT_JOINED: "Node not joined yet",
    WaitReason.VOLUME_DETACH: "Volumes detaching",
    WaitReason.IN_PLACE_UPDATE: "In-place update",
    WaitReason.ETCD_NOT_READY: "etcd not ready",
    WaitReason.CONTROLLER_PENDING: "Waits for its controller",
}


def span(seconds: float) -> str:
    """Two units where the second still matters: `45 s`, `12 min`, `3 h 5 min`, `14 h`, `6 d`."""
    whole = round(abs(seconds))
    if whole < _MINUTE:
        return f"{whole} s"
    if whole < _HOUR:
        return f"{whole // _MINUTE} min"
    hours, minutes = divmod(whole // _MINUTE, 60)
    if hours < 10 and minutes:
        return f"{hours} h {minutes} min"
    return f"{hours} h" if whole < 2 * _DAY else f"{whole // _DAY} d"


def relative(time: datetime, now: datetime) -> str:
    seconds = (now - time).total_seconds()
    if abs(seconds) < 1:
        return "just now"
    return f"{span(seconds)} ago" if seconds > 0 else f"in {span(seconds)}"


def exact(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def clock_time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%H:%M}"


def rfc3339(time: datetime) -> str:
    return exact_stamp(time.astimezone(UTC))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def out_of(count: int, whole: int, noun: str) -> str:
    """`6 of 59 clusters`, or `59 clusters` if none is left out."""
    return counted(count, noun) if count >= whole else f"{count:,} of {counted(whole, noun)}"


@lru_cache(1024)
def words(name: str) -> str:
    """`DrainBlocked` as `Drain blocked`."""
    if name in _PAGE_WORDS:
        return _PAGE_WORDS[name]
    return _WORD_START.sub(" ", name.replace("API", "Api")).capitalize().replace(" api ", " API ")


def wait_title(reason: WaitReason) -> str:
    return _WAIT_TITLES.get(reason) or words(reason)


def gist(message: str) -> str:
    """For one line. A controller's message is often a preamble and then a list, and the list says more."""
    return "; ".join(_LIST_ITEM.findall(message)).replace(":; ", ": ") or message.replace(": * ", ": ")


def progress_words(progress: Progress) -> str:
    """How many are at target: `2 of 5, 1 joining`. Empty for what has no Machines."""
    if not (seen := progress.at_target + progress.off_target + progress.joining + progress.unknown):
        return f"0 of {progress.desired:,} exist" if progress.desired else ""
    parts = [f"{progress.at_target:,} of {seen:,}"]
    if progress.joining:
        parts.append(f"{progress.joining:,} joining")
    if progress.unknown:
        parts.append(f"{progress.unknown:,} unconfirmed")
    if progress.desired not in (None, seen):
        parts.append(f"{progress.desired:,} desired")
    return ", ".join(parts)


def is_ill(cluster: ClusterBase) -> bool:
    return cluster.health in (Health.DEGRADED, Health.UNAVAILABLE)


def class_verdict(report: ClassReport, limited: bool = False) -> str:
    users = counted(len(report.clusters), "cluster") if report.clusters else "no cluster"
    used = (
        f"{users}{' that you may see' if limited else ''} {'use' if len(report.clusters) > 1 else 'uses'} it"
    )
    match report.state:
        case ClassState.BROKEN:
            return f"The class cannot be reconciled, and {used}."
        case ClassState.PAUSED:
            return f"The class is paused, so nothing validates it, and {used}."
        case ClassState.OUTDATED:
            return f"The class works but refers to old API versions, and {used}."
        case ClassState.UNKNOWN:
            return f"The controller has not validated the class as it now stands, and {used}."
        case ClassState.VALID:
            return f"The class is valid, and {used}."


def reach_verdict(report: ClassReport) -> str:
    done, total = report.reach[ClassReach.DONE], len(report.clusters)
    lead = "As last read, the class" if report.stale else "As it now stands, the class"
    return f"{lead} has reached {done:,} of {counted(total, 'cluster')}"


def goal_of(cluster: ClusterBase) -> str:
    if (distribution := cluster.distribution) and distribution.target_version:
        return f"{distribution.name} {distribution.target_version}"
    return cluster.upgrade.to_version or cluster.upgrade.target_version or _UNNAMED_GOAL


def verdict_of(cluster: ClusterReport, now: datetime) -> str:
    """One sentence. It leaves the particulars of a wait to the list below it."""
    change = cluster.change
    if isinstance(change, RolloutStatus):
        sentence = _rollout_verdict(change, now, stale=cluster.stale)
    else:
        sentence = _upgrade_verdict(cluster, now)
    if is_ill(cluster):
        joint = "but" if change.state is UpgradeState.UP_TO_DATE else "and"
        sentence += f", {joint} the cluster is {cluster.health.lower()}"
    if cluster.stale:
        sentence = f"As last read, {sentence[0].lower()}{sentence[1:]}"
    return f"{sentence}."


def _cause(status: UpgradeStatus | RolloutStatus) -> str:
    return f" ({wait_title(status.waiting_on[0].reason).lower()})" if status.waiting_on else ""


def _idle(status: UpgradeStatus | RolloutStatus, now: datetime, *, stale: bool) -> str:
    since = status.last_progress_at or status.started_at
    # Nobody knows what has happened since a stale source was read.
    lack = "no progress seen" if stale else "no progress"
    return f", with {lack} for {span((now - since).total_seconds())}" if since else ""


def _time_left(estimate: Estimate | None) -> str:
    return f", with about {span(max(estimate.seconds_left, _MINUTE))} to go" if estimate else ""


def _rollout_verdict(rollout: RolloutStatus, now: datetime, *, stale: bool) -> str:
    match rollout.state:
        case RolloutState.HELD:
            return f"A rollout is held at {rollout.percent}% and waits for a person{_cause(rollout)}"
        case RolloutState.STALLED:
            idle = _idle(rollout, now, stale=stale)
            return f"A rollout has stalled at {rollout.percent}%{idle}{_cause(rollout)}"
        case RolloutState.ROLLING:
            return f"A rollout is {rollout.percent}% done{_time_left(rollout.estimate)}"
        case RolloutState.PENDING:
            return f"A rollout is due, and no Machine has moved yet{_cause(rollout)}"


def _upgrade_verdict(cluster: ClusterReport, now: datetime) -> str:
    upgrade, goal = cluster.upgrade, goal_of(cluster)
    cause = _cause(upgrade)
    reached = f" at {upgrade.percent}%" if upgrade.percent is not None else ""
    match upgrade.state:
        case UpgradeState.DELETING:
            return "The cluster is being deleted"
        case UpgradeState.PROVISIONING:
            return f"The cluster is being created at {goal}, and its control plane has not come up yet"
        case UpgradeState.HELD:
            return f"The upgrade to {goal} is held{reached} and waits for a person{cause}"
        case UpgradeState.STALLED:
            idle = _idle(upgrade, now, stale=cluster.stale)
            return f"The upgrade to {goal} has stalled{reached}{idle}{cause}"
        case UpgradeState.UPGRADING:
            return _moving_verdict(cluster, goal)
        case UpgradeState.PENDING:
            return f"The target is now {goal}, and no Machine has moved yet{cause}"
        case UpgradeState.DRIFTED:
            target = goal if goal == _UNNAMED_GOAL else f"the target, {goal}"
            return f"Nothing is left to roll out, yet {_off_target(cluster)} off {target}"
        case UpgradeState.UNKNOWN:
            return f"The cluster cannot be confirmed at {goal}: part of it reports no version or was not read"
        case UpgradeState.UP_TO_DATE:
            return _settled_verdict(cluster, goal)


def _moving_verdict(cluster: ClusterReport, goal: str) -> str:
    upgrade = cluster.upgrade
    done = "under way" if upgrade.percent is None else f"{upgrade.percent}% done"
    left = _time_left(upgrade.estimate)
    moving = [
        "the control plane" if part is cluster.control_plane else part.name or ""
        for part in cluster.parts
        if part.activity is Activity.MOVING
    ]
    now_moving = f"; {listing(moving)} {'is' if len(moving) == 1 else 'are'} upgrading" if moving else ""
    return f"The upgrade to {goal} is {done}{left}{now_moving}"


def _off_target(cluster: ClusterReport | ClusterSummary) -> str:
    count = cluster.control_plane.progress.off_target + cluster.workers.progress.off_target
    return f"{counted(count, 'Machine')} {'is' if count == 1 else 'are'}" if count else "part of it is"


def _settled_verdict(cluster: ClusterReport, goal: str) -> str:
    # A node group may be ahead of its target, or have a target of its own.
    releases = running_releases(cluster.control_plane, cluster.workers)
    if cluster.distribution or not releases:
        return f"Everything that runs is confirmed at {goal}"
    return f"Everything that runs is confirmed at {listing(releases)}"
