"""What stands between a cluster and a version that it has not been asked for yet."""

from collections.abc import Iterator
from enum import StrEnum

from collector.objects.version import Version, parse_version
from collector.reports import Health, Report, RolloutState, UpgradeState
from collector.rules import versions
from collector.rules.cluster.findings import allowed_lag
from collector.rules.finding_codes import BROKEN_CLASS_CODES, listing
from collector.rules.goals.verdict import GateFacts
from collector.rules.management import untested_with


class BlockerReason(StrEnum):
    CLASS_BROKEN = "ClassBroken"
    VERSION_NOT_OFFERED = "VersionNotOffered"
    JUMP_TOO_LARGE = "JumpTooLarge"
    SKEW = "Skew"
    PAUSED = "Paused"
    UNHEALTHY = "Unhealthy"
    UPGRADE_UNFINISHED = "UpgradeUnfinished"
    ROLLOUT_STUCK = "RolloutStuck"
    PROVISIONING = "Provisioning"
    UNCONFIRMED = "Unconfirmed"
    SOURCE_STALE = "SourceStale"


class CautionReason(StrEnum):
    ROLLOUT_OPEN = "RolloutOpen"
    VERSION_UNTESTED = "VersionUntested"


_STUCK = (RolloutState.HELD, RolloutState.STALLED)
NOT_CHECKED = "Readiness does not check workloads for removed APIs, nor whether add-ons support the version."


class Blocker(Report, frozen=True):
    reason: BlockerReason
    message: str


class Caution(Report, frozen=True):
    """Worth knowing before an upgrade, and no reason to wait."""

    reason: CautionReason
    message: str


def source_cautions(cluster_api_version: str | None, goal: Version) -> tuple[Caution, ...]:
    """Never a blocker: nothing refuses such an upgrade, and the table of tested versions ages."""
    message = untested_with(cluster_api_version, goal)
    return (Caution(CautionReason.VERSION_UNTESTED, message),) if message else ()


def cautions(facts: GateFacts) -> tuple[Caution, ...]:
    if not facts.open_rollout or facts.rollout_state in _STUCK:
        return ()
    message = "A rollout is open, and an upgrade would replace its new Machines again"
    return (Caution(CautionReason.ROLLOUT_OPEN, message),)


def blockers(
    facts: GateFacts, state: UpgradeState, goal: Version, *, stale: bool = False
) -> tuple[Blocker, ...]:
    """Empty if the cluster can be upgraded to the goal now."""
    found = [*_state_blockers(facts, state)]
    if stale:
        found.append(Blocker(BlockerReason.SOURCE_STALE, "Its source has not been read recently"))
    if goal.is_kubernetes:
        found += filter(None, (check(facts, goal) for check in (_not_offered, _jump_too_large, _skew)))
    elif (current := parse_version(facts.distribution_version)) and _lines_apart(current, goal) > 1:
        message = f"It runs {current.release}, and can move only one minor at a time"
        found.append(Blocker(BlockerReason.JUMP_TOO_LARGE, message))
    return tuple(sorted(found, key=lambda blocker: list(BlockerReason).index(blocker.reason)))


def _lines_apart(current: Version, goal: Version) -> int:
    return goal.minor - current.minor if goal.major == current.major else 0


def _state_blockers(facts: GateFacts, state: UpgradeState) -> Iterator[Blocker]:
    if broken := [code for code in facts.blocking_codes if code in BROKEN_CLASS_CODES]:
        yield Blocker(BlockerReason.CLASS_BROKEN, f"Its class cannot be reconciled ({listing(broken)})")
    if facts.paused:
        yield Blocker(BlockerReason.PAUSED, "It is paused")
    if facts.health in (Health.DEGRADED, Health.UNAVAILABLE):
        yield Blocker(BlockerReason.UNHEALTHY, f"It is {facts.health.lower()}")
    elif facts.health is Health.UNKNOWN and state is not UpgradeState.PROVISIONING:
        yield Blocker(BlockerReason.UNHEALTHY, "Its health is not known")
    if unfinished := _unfinished(facts, state):
        yield Blocker(BlockerReason.UPGRADE_UNFINISHED, unfinished)
    if facts.rollout_state in _STUCK:
        yield Blocker(BlockerReason.ROLLOUT_STUCK, f"Its rollout is {facts.rollout_state.lower()}")
    if state is UpgradeState.PROVISIONING:
        yield Blocker(BlockerReason.PROVISIONING, "Its control plane has not come up yet")
    elif not facts.whole:
        message = "Part of it reports no running version, so skew cannot be checked"
        yield Blocker(BlockerReason.UNCONFIRMED, message)


def _unfinished(facts: GateFacts, state: UpgradeState) -> str | None:
    """Cluster API's webhook refuses a new version while it takes the last upgrade for unfinished."""
    if facts.open_upgrade:
        return f"Its upgrade to {facts.distribution_target or facts.target} has not finished"
    if "SuffixOnlyMismatch" in facts.blocking_codes:
        return "Cluster API takes a vendor suffix for an unfinished upgrade"
    if state is not UpgradeState.DRIFTED:
        return None
    if versions.is_older(running := versions.lowest(facts.control_plane), facts.target):
        return f"Its control plane runs {running}, and has not reached {facts.target}"
    if facts.has_topology and "KubeletDiffersFromSpec" in facts.blocking_codes:
        return "A kubelet differs from its spec, which Cluster API takes for an unfinished upgrade"
    return None


def _not_offered(facts: GateFacts, goal: Version) -> Blocker | None:
    offered, wanted = facts.offer.versions if facts.offer else (), goal.release + goal.suffix
    builds = (text for text in offered if versions.compare(text, wanted) == 0)
    if not offered or any(not (goal.suffix and versions.specs_differ(text, wanted)) for text in builds):
        return None
    return Blocker(BlockerReason.VERSION_NOT_OFFERED, f"Its class does not offer {wanted}")


def _next_minor(facts: GateFacts, goal: Version) -> int:
    """The minor of the control plane's first step towards the goal."""
    current = versions.kubernetes(versions.lowest(facts.control_plane) or facts.target)
    return min(goal.minor, current.minor + 1) if current else goal.minor


def _can_chain(facts: GateFacts) -> bool:
    return facts.offer is not None and (bool(facts.offer.versions) or facts.offer.plans_by_extension)


def _jump_too_large(facts: GateFacts, goal: Version) -> Blocker | None:
    between = range(_next_minor(facts, goal), goal.minor)
    if between and not _can_chain(facts):
        message = f"It can move only one minor at a time; go to v1.{between[0]} first"
        return Blocker(BlockerReason.JUMP_TOO_LARGE, message)
    offered = facts.offer.versions if facts.offer else ()
    minors = {version.minor for text in offered if (version := versions.kubernetes(text))}
    lacking = next((minor for minor in between if minor not in minors), None)
    if offered and lacking is not None:
        return Blocker(BlockerReason.JUMP_TOO_LARGE, f"Its class offers no v1.{lacking} to chain through")
    return None


def _skew(facts: GateFacts, goal: Version) -> Blocker | None:
    reach, oldest = _next_minor(facts, goal), versions.kubernetes(versions.lowest(facts.running))
    # A chained upgrade goes all the way to the goal, and takes the topology's own workers along in time.
    if reach < goal.minor and _can_chain(facts):
        reach, oldest = goal.minor, versions.kubernetes(facts.oldest_outside_topology)
    if oldest and reach - oldest.minor > allowed_lag(oldest):
        message = f"Kubelet {oldest.release} would be {reach - oldest.minor} minors behind the control plane"
        return Blocker(BlockerReason.SKEW, message)
    if "ControlPlaneSkew" in facts.blocking_codes:
        return Blocker(BlockerReason.SKEW, "Its control-plane Machines are more than one minor apart")
    return None
