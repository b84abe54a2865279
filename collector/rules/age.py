"""Adds to a stored report what depends on the time of reading, so that it turns true with no new data."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TypeVar

from msgspec.structs import replace

from collector.reports import (
    ClusterBase,
    ClusterReport,
    ClusterSummary,
    Finding,
    SideSummary,
    UpgradeState,
    UpgradeStatus,
)
from collector.rules.cluster.waits import BLOCKS, overdue
from collector.rules.expiry import CertificateExpiry, dated_findings
from collector.rules.finding_codes import worst_first
from collector.rules.version_totals import running_minors

C = TypeVar("C", ClusterSummary, ClusterReport)


@dataclass(frozen=True, slots=True, kw_only=True)
class Viewpoint:
    """A source as seen at one time."""

    source: str
    now: datetime
    observed_at: datetime | None
    stale: bool
    end_of_life: Mapping[str, date]
    # The kubeconfig context for kubectl lines, where there is one.
    context: str | None = None


def as_seen(cluster: C, certificates: CertificateExpiry | None, view: Viewpoint) -> C:
    minors = running_minors(cluster.control_plane, cluster.workers)
    dated: list[Finding] = dated_findings(cluster.name, minors, certificates, view.now, view.end_of_life)
    return replace(
        cluster,
        source=view.source,
        observed_at=view.observed_at,
        stale=view.stale,
        upgrade=_upgrade_as_seen(cluster.upgrade, view),
        findings=worst_first((*cluster.findings, *dated)),
    )


def _upgrade_as_seen(status: UpgradeStatus, view: Viewpoint) -> UpgradeStatus:
    status = replace(status, waiting_on=overdue(status, view.now))
    if view.context is not None and status.waiting_on:
        prefix = shlex.join(["kubectl", f"--context={view.context}"])
        waits = (
            replace(wait, kubectl=prefix + wait.kubectl.removeprefix("kubectl")) for wait in status.waiting_on
        )
        status = replace(status, waiting_on=tuple(waits))
    if status.stalls_at is not None and status.stalls_at <= view.now:
        return replace(status, state=UpgradeState.STALLED, estimate=None)
    if (estimate := status.estimate) is None or any(wait.reason in BLOCKS for wait in status.waiting_on):
        return replace(status, estimate=None)
    # The Machine under way may be late, but those behind it still take their time.
    queued = estimate.seconds_left - estimate.seconds_per_machine
    seconds_left = max(queued, round((estimate.finish_at - view.now).total_seconds()), 0)
    finish_at = view.now + timedelta(seconds=seconds_left)
    return replace(status, estimate=replace(estimate, finish_at=finish_at, seconds_left=seconds_left))


def first_expiry(report: ClusterReport) -> CertificateExpiry | None:
    dated: Iterable[tuple[datetime, str]] = (
        (machine.certificates_expire_at, machine.name)
        for machine in report.machines
        if machine.certificates_expire_at and not machine.deleting
    )
    first = min(dated, default=None)
    return CertificateExpiry(first[1], first[0]) if first else None


def summary_of(report: ClusterReport) -> ClusterSummary:
    def side(full: SideSummary) -> SideSummary:
        return SideSummary(versions=full.versions, segments=full.segments, progress=full.progress)

    shared = {name: getattr(report, name) for name in ClusterBase.__struct_fields__}
    return ClusterSummary(**shared, control_plane=side(report.control_plane), workers=side(report.workers))
