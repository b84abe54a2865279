"""What a reading proves by coming after a deadline: a stall, and a drain that is blocked."""

from datetime import timedelta

from msgspec.structs import replace

from collector.reports import UpgradeState, Wait, WaitReason
from collector.rules.age import Status
from collector.rules.clock import Clock
from collector.rules.cluster.waits import BLOCKS, most_telling_first

# Cluster API, too, begins to name a drain's cause after this long.
DRAIN_PATIENCE = timedelta(minutes=5)


def with_deadlines(status: Status, clock: Clock) -> Status:
    stalled = status.stalls_at is not None and clock.read_after(status.stalls_at)
    waits = most_telling_first(
        (_blocked_if_overdue(wait, clock, stalled=stalled) for wait in status.waiting_on),
        held=status.state in (UpgradeState.HELD, UpgradeState.PROVISIONING, UpgradeState.DELETING),
    )
    blocked = stalled or any(wait.reason in BLOCKS for wait in waits)
    return replace(
        status,
        state=type(status.state).STALLED if stalled else status.state,
        waiting_on=waits,
        estimate=None if blocked else status.estimate,
    )


def _blocked_if_overdue(wait: Wait, clock: Clock, *, stalled: bool) -> Wait:
    """A drain that goes on too long is blocked, whether or not its message says why."""
    if wait.reason is not WaitReason.DRAINING:
        return wait
    overdue = stalled or (wait.since is not None and clock.read_after(wait.since + DRAIN_PATIENCE))
    return replace(wait, reason=WaitReason.DRAIN_BLOCKED) if overdue else wait
