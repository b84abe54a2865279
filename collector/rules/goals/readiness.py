"""What stands between a cluster and a version that it has not been asked for yet."""

from collections.abc import Iterator
from enum import StrEnum

from collector.objects.version import Version, parse_version
from collector.reports import Health, Report, UpgradeState
from collector.rules import versions
from collector.rules.cluster.findings import allowed_lag
from collector.rules.finding_codes import BROKEN_CLASS_CODES, listing
from collector.rules.goals.verdict import GateFacts


class BlockerReason(StrEnum):
    CLASS_BROKEN = "ClassBroken"
    VERSION_NOT_OFFERED = "VersionNotOffered"
    JUMP_TOO_LARGE = "JumpTooLarge"
    SKEW = "Skew"
    PAUSED = "Paused"
    UNHEALTHY = "Unhealthy"
    UPGRADE_UNFINISHED = "UpgradeUnfinished"
    PROVISIONING = "Provisioning"
    UNCONFIRMED = "Unconfirmed"


class Blocker(Report, frozen=True):
    reason: BlockerReason
    message: str


def blockers(facts: GateFacts, state: UpgradeState, goal: Version) -> tuple[Blocker, ...]:
    """None means that it can go now."""
    found = [*_state_blockers(facts, state)]
    if goal.is_kubernetes:
        found += _path_blockers(facts, goal)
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
    if facts.open_upgrade:
        target = facts.distribution_target or facts.target
        yield Blocker(BlockerReason.UPGRADE_UNFINISHED, f"Its upgrade to {target} has not finished")
    elif "SuffixOnlyMismatch" in facts.blocking_codes:
        yield Blocker(
            BlockerReason.UPGRADE_UNFINISHED, "Cluster API takes a vendor suffix for an unfinished upgrade"
        )
    if state is UpgradeState.PROVISIONING:
        yield Blocker(BlockerReason.PROVISIONING, "Its control plane has not come up yet")
    elif not facts.whole:
        yield Blocker(
            BlockerReason.UNCONFIRMED, "Part of it reports no running version, so skew cannot be checked"
        )


def _path_blockers(facts: GateFacts, goal: Version) -> Iterator[Blocker]:
    offered = facts.offer.versions if facts.offer else ()
    wanted = goal.release + goal.suffix
    if offered and not any(
        versions.compare(text, wanted) == 0 and not (goal.suffix and versions.specs_differ(text, wanted))
        for text in offered
    ):
        yield Blocker(BlockerReason.VERSION_NOT_OFFERED, f"Its class does not offer {wanted}")

    current = versions.kubernetes(versions.lowest(facts.control_plane) or facts.target)
    jump = goal.minor - current.minor if current else 0
    chained = jump > 1 and facts.offer is not None and (bool(offered) or facts.offer.plans_by_extension)
    if current and jump > 1:
        minors = {version.minor for text in offered if (version := versions.kubernetes(text))}
        lacking = next((minor for minor in range(current.minor + 1, goal.minor) if minor not in minors), None)
        if not chained:
            message = f"It can move only one minor at a time; go to v1.{current.minor + 1} first"
            yield Blocker(BlockerReason.JUMP_TOO_LARGE, message)
        elif offered and lacking is not None:
            yield Blocker(BlockerReason.JUMP_TOO_LARGE, f"Its class offers no v1.{lacking} to chain through")

    # A chain takes the topology's own workers along in time; without one, the next step is a single minor.
    oldest = versions.kubernetes(facts.oldest_outside_topology if chained else versions.lowest(facts.running))
    reach = goal.minor if chained or current is None else min(goal.minor, current.minor + 1)
    if oldest and reach - oldest.minor > allowed_lag(oldest):
        message = f"Kubelet {oldest.release} would be {reach - oldest.minor} minors behind the control plane"
        yield Blocker(BlockerReason.SKEW, message)
    elif "ControlPlaneSkew" in facts.blocking_codes:
        yield Blocker(BlockerReason.SKEW, "Its control-plane Machines are more than one minor apart")
