"""A cluster's upgrade state, as far as one reading can tell."""

from collections.abc import Callable

from collector.reports import Bucket, UpgradeState, UpgradeStatus
from collector.rules.cluster.facts import ClusterFacts
from collector.rules.cluster.lifecycle import creation_waits, deletion_waits
from collector.rules.cluster.steps import percent_of
from collector.rules.cluster.unsettled import state_cause
from collector.rules.cluster.waits import most_telling_first

WORKING_STATES = (UpgradeState.HELD, UpgradeState.STALLED, UpgradeState.UPGRADING, UpgradeState.PENDING)
_LIFECYCLE_WAITS = {UpgradeState.PROVISIONING: creation_waits, UpgradeState.DELETING: deletion_waits}


def _is_drifted(facts: ClusterFacts) -> bool:
    """No work is left, and yet a Machine or Node is off its target."""
    return any(Bucket.OFF_TARGET in group.buckets for group in facts.groups if not group.managed)


def _is_unconfirmed(facts: ClusterFacts) -> bool:
    unknown = any(Bucket.UNKNOWN in group.buckets for group in facts.groups if not group.managed)
    return unknown or bool(facts.missing) or not facts.confirmed


# The first check that applies gives the state.
_LADDER: tuple[tuple[UpgradeState, Callable[[ClusterFacts], bool]], ...] = (
    (UpgradeState.DELETING, lambda facts: facts.deleting),
    (UpgradeState.PROVISIONING, lambda facts: facts.provisioning),
    (UpgradeState.UNKNOWN, lambda facts: facts.unreadable),
    (UpgradeState.HELD, lambda facts: facts.work is not None and facts.work.held),
    (UpgradeState.UPGRADING, lambda facts: facts.work is not None and facts.work.begun),
    (UpgradeState.PENDING, lambda facts: facts.work is not None),
    (UpgradeState.DRIFTED, _is_drifted),
    (UpgradeState.UNKNOWN, _is_unconfirmed),
)


def upgrade_state(facts: ClusterFacts) -> UpgradeState:
    return next((state for state, applies in _LADDER if applies(facts)), UpgradeState.UP_TO_DATE)


def upgrade_status(facts: ClusterFacts) -> UpgradeStatus:
    state, work, target = upgrade_state(facts), facts.work, facts.groups[0].target
    if find_waits := _LIFECYCLE_WAITS.get(state):
        waits = most_telling_first(find_waits(facts), held=True)
        return UpgradeStatus(state=state, target_version=target, waiting_on=waits)
    if work is None or state not in WORKING_STATES:
        return UpgradeStatus(state=state, target_version=target, cause=state_cause(facts, state))
    return UpgradeStatus(
        state=state,
        target_version=target,
        from_version=work.from_version,
        to_version=work.to_version,
        percent=percent_of(work.steps),
        steps=work.steps,
        waiting_on=most_telling_first(work.waits, held=work.held),
        started_at=work.started_at,
        last_progress_at=work.last_progress_at,
        manifests_applied=work.manifests_applied,
    )
