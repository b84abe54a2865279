"""All that is added to a finished report when it is read: its source, its age and the time left."""

import shlex
from datetime import datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from collector.reports import ClusterReport, ClusterSummary, Estimate, SourceReport, Wait

C = TypeVar("C", ClusterSummary, ClusterReport)


def with_age(cluster: C, source: SourceReport, now: datetime, context: str | None) -> C:
    """`context` is the kubeconfig context for kubectl lines."""
    status = cluster.upgrade
    if status.waiting_on or status.estimate:
        status = replace(
            status,
            waiting_on=tuple(_in_context(wait, context) for wait in status.waiting_on),
            estimate=status.estimate and _counted_down(status.estimate, now),
        )
    return replace(
        cluster, source=source.name, observed_at=source.observed_at, stale=source.stale, upgrade=status
    )


def _in_context(wait: Wait, context: str | None) -> Wait:
    if context is None:
        return wait
    prefix = shlex.join(["kubectl", f"--context={context}"])
    return replace(wait, kubectl=prefix + wait.kubectl.removeprefix("kubectl"))


def _counted_down(estimate: Estimate, now: datetime) -> Estimate:
    # The Machine under way may be late, but those behind it still take their time.
    queued = estimate.seconds_left - estimate.seconds_per_machine
    seconds_left = max(queued, round((estimate.finish_at - now).total_seconds()), 0)
    return replace(estimate, finish_at=now + timedelta(seconds=seconds_left), seconds_left=seconds_left)
