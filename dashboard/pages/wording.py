"""Reports in plain words: spans of time, a cluster's verdict and the one line that a list gives it."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from collector.reports import (
    Activity,
    ClusterBase,
    ClusterReport,
    ClusterSummary,
    Health,
    UpgradeState,
    Wait,
    WaitReason,
)
from collector.rules.catalog import listing
from collector.rules.mix import running_releases
from dashboard.pages.looks import look_of

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")
# The other reasons read well as their own words.
_WAIT_TITLES = {
    WaitReason.ON_DELETE: "Waits for manual deletion",
    WaitReason.NODE_NOT_JOINED: "Node not joined yet",
    WaitReason.VOLUME_DETACH: "Volumes detaching",
    WaitReason.IN_PLACE_UPDATE: "In-place update",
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


def rfc3339(time: datetime) -> str:
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def words(name: str) -> str:
    """`DrainBlocked` as `Drain blocked`."""
    return _WORD_START.sub(" ", name).capitalize()


def wait_title(reason: WaitReason) -> str:
    return _WAIT_TITLES.get(reason) or words(reason)


class Cause(NamedTuple):
    title: str
    message: str
    wait: Wait | None = None


def cause_of(cluster: ClusterBase) -> Cause | None:
    """The one thing most worth saying about a cluster in a list."""
    upgrade = cluster.upgrade
    if upgrade.waiting_on:
        wait = upgrade.waiting_on[0]
        return Cause(wait_title(wait.reason), wait.message, wait)
    if cluster.health is not Health.HEALTHY and cluster.health_reason:
        return Cause(look_of(cluster.health).word, cluster.health_reason)
    if upgrade.state is UpgradeState.UNKNOWN:
        said = cluster.missing[0].message if cluster.missing else "Part of it reports no running version"
        return Cause("Unconfirmed", said)
    if cluster.findings:
        return Cause(words(cluster.findings[0].code), cluster.findings[0].message)
    return None


def goal_of(cluster: ClusterBase) -> str:
    if (distribution := cluster.distribution) and distribution.target_version:
        return f"{distribution.name} {distribution.target_version}"
    return cluster.upgrade.to_version or cluster.upgrade.target_version or "its target"


def verdict_of(cluster: ClusterReport, now: datetime) -> str:
    """One sentence. It leaves the particulars of a wait to the list below it."""
    sentence = _upgrade_verdict(cluster, now)
    if cluster.health in (Health.DEGRADED, Health.UNAVAILABLE) and cluster.upgrade.state not in (
        UpgradeState.DELETING,
        UpgradeState.PROVISIONING,
    ):
        joint = "but" if cluster.upgrade.state is UpgradeState.UP_TO_DATE else "and"
        sentence += f", {joint} the cluster is {cluster.health.lower()}"
    if cluster.stale:
        sentence = f"When last read, {sentence[0].lower()}{sentence[1:]}"
    return f"{sentence}."


def _upgrade_verdict(cluster: ClusterReport, now: datetime) -> str:
    upgrade, goal = cluster.upgrade, goal_of(cluster)
    cause = f" ({wait_title(upgrade.waiting_on[0].reason).lower()})" if upgrade.waiting_on else ""
    reached = f" at {upgrade.percent}%" if upgrade.percent is not None else ""
    match upgrade.state:
        case UpgradeState.DELETING:
            return "The cluster is being deleted"
        case UpgradeState.PROVISIONING:
            return f"The cluster is being created at {goal}, and its control plane has not come up yet"
        case UpgradeState.HELD:
            return f"The upgrade to {goal} is held{reached} and waits for a person{cause}"
        case UpgradeState.STALLED:
            since = upgrade.last_progress_at or upgrade.started_at
            idle = f", with no progress for {span((now - since).total_seconds())}" if since else ""
            return f"The upgrade to {goal} has stalled{reached}{idle}{cause}"
        case UpgradeState.UPGRADING:
            return _moving_verdict(cluster, goal)
        case UpgradeState.PENDING:
            return f"The target is now {goal}, and no Machine has moved yet{cause}"
        case UpgradeState.DRIFTED:
            return f"Nothing is left to roll out, yet {_off_target(cluster)} off the target, {goal}"
        case UpgradeState.UNKNOWN:
            return f"The cluster cannot be confirmed at {goal}: part of it reports no version or was not read"
        case UpgradeState.UP_TO_DATE:
            return _settled_verdict(cluster, goal)


def _moving_verdict(cluster: ClusterReport, goal: str) -> str:
    upgrade = cluster.upgrade
    done = "under way" if upgrade.percent is None else f"{upgrade.percent}% done"
    left = f", with about {span(max(upgrade.estimate.seconds_left, _MINUTE))} to go" if upgrade.estimate else ""
    moving = [
        "the control plane" if part is cluster.control_plane else part.name or ""
        for part in cluster.parts
        if part.activity is Activity.MOVING
    ]
    now_moving = f"; {listing(moving)} {'is' if len(moving) == 1 else 'are'} moving" if moving else ""
    return f"The upgrade to {goal} is {done}{left}{now_moving}"


def _off_target(cluster: ClusterReport | ClusterSummary) -> str:
    count = cluster.control_plane.progress.off_target + cluster.workers.progress.off_target
    return f"{counted(count, 'Machine')} {'is' if count == 1 else 'are'}" if count else "part of it is"


def _settled_verdict(cluster: ClusterReport, goal: str) -> str:
    # A part may be ahead of its target, or have a target of its own.
    releases = running_releases(cluster.control_plane, cluster.workers)
    if cluster.distribution or not releases:
        return f"Everything that runs is confirmed at {goal}"
    return f"Everything that runs is confirmed at {listing(releases)}"
