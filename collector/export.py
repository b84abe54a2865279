"""Reports as CSV. Column names follow the JSON keys, and an empty cell means unknown."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from collector.reports import (
    ChangeRecord,
    ClassReport,
    ClusterReport,
    ClusterSummary,
    Delay,
    Finding,
    FleetListing,
    FleetReport,
    RolloutRecord,
    SideSummary,
    SourceReport,
    UpgradeRecord,
    Wait,
)
from collector.times import stamp

Row = TypeVar("Row")
Cell = str | int | datetime | None
Columns = Mapping[str, Callable[[Row], Cell]]

# What a spreadsheet would run as a formula (full-width signs too), or round, as it does 1.30 to 1.3.
_NOT_TAKEN_AS_TEXT = re.compile(r"[\t\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|\d+\.\d*0\Z")
# CSV is also printed on terminals, which obey these.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class FindingRow(NamedTuple):
    """A finding with the cluster or class that has it. A source's finding has no namespace or name."""

    source: str
    namespace: str | None
    name: str | None
    finding: Finding
    labels: Mapping[str, str] = {}


def findings_of(report: FleetReport | FleetListing) -> list[FindingRow]:
    owners: tuple[ClusterSummary | ClusterReport | ClassReport, ...] = (
        *report.clusters,
        *report.cluster_classes,
    )
    return [
        *(FindingRow(of.source, of.namespace, of.name, found) for of in owners for found in of.findings),
        *(
            FindingRow(of.name, None, None, found)
            for of in report.sources
            for found in of.management.findings
        ),
    ]


def _cell(value: Cell) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case datetime():
            return stamp(value.astimezone(UTC))
        case int():
            return str(value)
    text = _CONTROL.sub(" ", value)
    return f"'{text}" if _NOT_TAKEN_AS_TEXT.match(text) else text


def _label_cell(key: str, row: Any) -> Cell:
    labels: Mapping[str, str] = row.labels
    return labels.get(key)


def write_csv(
    columns: Columns[Row], rows: Iterable[Row], *, header: bool = True, labels: Iterable[str] = ()
) -> str:
    """Each key in `labels` adds a column at the end, from the row's own `labels`."""
    columns = {**columns, **{f"label.{key}": partial(_label_cell, key) for key in labels}}
    output = io.StringIO()
    writer = csv.writer(output)
    if header:
        writer.writerow(columns)
    writer.writerows([_cell(value_of(row)) for value_of in columns.values()] for row in rows)
    return output.getvalue()


def _running(side: SideSummary) -> str:
    """A managed control plane has a version and no `versions`; its bar has it."""
    counts = [(entry.version, entry.replicas) for entry in side.versions] or [
        (segment.version, segment.replicas) for segment in side.segments if segment.version
    ]
    return ", ".join(version if count is None else f"{version} ({count})" for version, count in counts)


def _codes(findings: Iterable[Finding]) -> str:
    return ", ".join(finding.code for finding in findings)


def _labels(labels: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


_ADDRESS: Columns[ClusterSummary | ClusterReport | ClassReport | ChangeRecord | FindingRow] = {
    "source": lambda row: row.source,
    "namespace": lambda row: row.namespace,
    "name": lambda row: row.name,
}

CLUSTER_COLUMNS: Columns[ClusterSummary | ClusterReport] = {
    **_ADDRESS,
    "state": lambda row: row.upgrade.state,
    "health": lambda row: row.health,
    "targetVersion": lambda row: row.upgrade.target_version,
    "percent": lambda row: row.upgrade.percent,
    "controlPlaneVersions": lambda row: _running(row.control_plane),
    "workerVersions": lambda row: _running(row.workers),
    "atTarget": lambda row: row.control_plane.progress.at_target + row.workers.progress.at_target,
    "offTarget": lambda row: row.control_plane.progress.off_target + row.workers.progress.off_target,
    "joining": lambda row: row.control_plane.progress.joining + row.workers.progress.joining,
    "unknown": lambda row: row.control_plane.progress.unknown + row.workers.progress.unknown,
    "distribution": lambda row: row.distribution.name if row.distribution else None,
    "distributionVersion": lambda row: row.distribution.version if row.distribution else None,
    "distributionTargetVersion": lambda row: row.distribution.target_version if row.distribution else None,
    "waitingOn": lambda row: next((wait.reason for wait in row.upgrade.waiting_on), None),
    "waitingOnMessage": lambda row: next((wait.message for wait in row.upgrade.waiting_on), None),
    "lastProgressAt": lambda row: row.upgrade.last_progress_at,
    "findings": lambda row: _codes(row.findings),
    "clusterClass": lambda row: (
        f"{row.cluster_class.namespace}/{row.cluster_class.name}" if row.cluster_class else None
    ),
    "providers": lambda row: ", ".join(row.providers),
    "labels": lambda row: _labels(row.labels),
    "incomplete": lambda row: row.incomplete,
    "stale": lambda row: row.stale,
    "observedAt": lambda row: row.observed_at,
}


def _rollout_wait(cluster: ClusterSummary | ClusterReport) -> Wait | None:
    return next(iter(cluster.rollout.waiting_on), None) if cluster.rollout else None


# Apart from CLUSTER_COLUMNS, because a file that adds columns of its own must keep those in their places.
CLUSTER_ROLLOUT_COLUMNS: Columns[ClusterSummary | ClusterReport] = {
    "rolloutState": lambda row: row.rollout.state if row.rollout else None,
    "rolloutReasons": lambda row: "; ".join(row.rollout.reasons) if row.rollout else None,
    "rolloutOutdated": lambda row: row.rollout.outdated if row.rollout else None,
    "rolloutPercent": lambda row: row.rollout.percent if row.rollout else None,
    "rolloutWaitingOn": lambda row: wait.reason if (wait := _rollout_wait(row)) else None,
    "rolloutWaitingOnMessage": lambda row: wait.message if (wait := _rollout_wait(row)) else None,
    "rolloutLastProgressAt": lambda row: row.rollout.last_progress_at if row.rollout else None,
    "classApplied": lambda row: row.class_applied,
}

ACKNOWLEDGEMENT_COLUMNS: Columns[ClusterSummary | ClusterReport] = {
    "acknowledgedUntil": lambda row: str(row.acknowledgement.until) if row.acknowledgement else None,
    "acknowledgementNote": lambda row: row.acknowledgement.note if row.acknowledgement else None,
}

_CLASSES: Columns[ClassReport] = {
    **_ADDRESS,
    "state": lambda row: row.state,
    "clusters": lambda row: len(row.clusters),
    "kubernetesVersions": lambda row: ", ".join(row.kubernetes_versions),
    "outdatedRefs": lambda row: ", ".join(
        f"{'/'.join(filter(None, (ref.kind, ref.name)))} ({ref.current} to {ref.latest})"
        for ref in row.outdated_refs
    ),
    "outdatedRefsFrom": lambda row: row.outdated_refs_from,
    "findings": lambda row: _codes(row.findings),
    "labels": lambda row: _labels(row.labels),
    "stale": lambda row: row.stale,
    "observedAt": lambda row: row.observed_at,
}

_FINDINGS: Columns[FindingRow] = {
    **_ADDRESS,
    "code": lambda row: row.finding.code,
    "severity": lambda row: row.finding.severity,
    "objectKind": lambda row: row.finding.object.kind,
    "objectName": lambda row: row.finding.object.name,
    "message": lambda row: row.finding.message,
    "why": lambda row: row.finding.why,
    "action": lambda row: row.finding.action,
    "since": lambda row: row.finding.since,
}


def _delay(delay: Delay) -> str:
    subject = f" on {delay.object.kind}/{delay.object.name}" if delay.object else ""
    message = f": {' '.join(delay.message.split())}" if delay.message else ""
    return (
        f"{_cell(delay.start)}/{_cell(delay.end)} {delay.state} {delay.cause or 'Unknown'}{subject}{message}"
    )


_RECORD: Columns[ChangeRecord] = {
    "outcome": lambda row: row.outcome,
    "percent": lambda row: row.percent,
    "startedAt": lambda row: row.started_at,
    "startWitnessed": lambda row: row.start_witnessed,
    "controlPlaneFinishedAt": lambda row: row.control_plane_finished_at,
    "finishedAt": lambda row: row.finished_at,
    "heldSeconds": lambda row: row.held_seconds,
    "stalledSeconds": lambda row: row.stalled_seconds,
    "missedPolls": lambda row: ", ".join(f"{_cell(gap.start)}/{_cell(gap.end)}" for gap in row.missed_polls),
    "delays": lambda row: " | ".join(map(_delay, row.delays)),
}

_UPGRADES: Columns[UpgradeRecord] = {
    **_ADDRESS,
    "distribution": lambda row: row.distribution,
    "from": lambda row: row.from_version,
    "to": lambda row: row.to_version,
    **_RECORD,
}

_ROLLOUTS: Columns[RolloutRecord] = {
    **_ADDRESS,
    "reasons": lambda row: "; ".join(row.reasons),
    "machines": lambda row: row.machines,
    **_RECORD,
}

_SOURCES: Columns[SourceReport] = {
    "name": lambda row: row.name,
    "state": lambda row: row.state,
    "stale": lambda row: row.stale,
    "ingested": lambda row: row.ingested,
    "lastSuccessAt": lambda row: row.last_success_at,
    "lastPollAt": lambda row: row.last_poll_at,
    "error": lambda row: row.error,
    "clusterApiVersion": lambda row: row.management.cluster_api_version,
    "apiVersion": lambda row: row.management.api_version,
    "findings": lambda row: _codes(row.management.findings),
}

clusters_csv = partial(write_csv, {**CLUSTER_COLUMNS, **CLUSTER_ROLLOUT_COLUMNS, **ACKNOWLEDGEMENT_COLUMNS})
classes_csv = partial(write_csv, _CLASSES)
sources_csv = partial(write_csv, _SOURCES)
findings_csv = partial(write_csv, _FINDINGS)
upgrades_csv = partial(write_csv, _UPGRADES)
rollouts_csv = partial(write_csv, _ROLLOUTS)
