"""All that is added to a finished report when it is read: its source, its age and the time left."""

import shlex
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from collector.reports import (
    Cause,
    ClusterReport,
    ClusterSummary,
    Estimate,
    RolloutStatus,
    SourceReport,
    UpgradeStatus,
)

C = TypeVar("C", ClusterSummary, ClusterReport)
Status = TypeVar("Status", UpgradeStatus, RolloutStatus)
AnyCause = TypeVar("AnyCause", bound=Cause)


def with_age(cluster: C, source: SourceReport, now: datetime, context: str | None) -> C:
    """`context` is the kubeconfig context for kubectl lines."""
    upgrade = _current(cluster.upgrade, now, context)
    return replace(
        cluster,
        source=source.name,
        observed_at=source.observed_at,
        stale=source.stale,
        upgrade=replace(upgrade, cause=_in_context(upgrade.cause, context)) if upgrade.cause else upgrade,
        rollout=cluster.rollout and _current(cluster.rollout, now, context),
        health_cause=cluster.health_cause and _in_context(cluster.health_cause, context),
    )


def _current(status: Status, now: datetime, context: str | None) -> Status:
    if not (status.waiting_on or status.estimate):
        return status
    return replace(
        status,
        waiting_on=tuple(_in_context(wait, context) for wait in status.waiting_on),
        estimate=status.estimate and _counted_down(status.estimate, now),
    )


def _in_context(cause: AnyCause, context: str | None) -> AnyCause:
    if context is None:
        return cause
    prefix = shlex.join(["kubectl", f"--context={context}"])
    return replace(cause, kubectl=prefix + cause.kubectl.removeprefix("kubectl"))


def _counted_down(estimate: Estimate, now: datetime) -> Estimate:
    # The Machine under way may be late, but those behind it still take their time.
    queued = estimate.seconds_left - estimate.seconds_per_machine
    seconds_left = max(queued, round((estimate.finish_at - now).total_seconds()), 0)
    return replace(estimate, finish_at=now + timedelta(seconds=seconds_left), seconds_left=seconds_left)
