"""What a record of an upgrade or rollout is filtered and summed by, so that lists need not decode it."""

from collections import defaultdict

from collector.models.history import ChangeRow, Upgrade
from collector.objects.version import parse_version
from collector.reports import ChangeRecord, ClusterReport, UpgradeState, WaitReason
from collector.rules.history.timing import Timer, seconds_between, seconds_in
from collector.rules.history.upgrades import Tracker
from collector.store.columns import as_text, label_tags, tags

# Seconds held or stalled, by state and cause. None: the cause is unknown.
Losses = list[tuple[UpgradeState, WaitReason | None, float]]


def losses_of(record: ChangeRecord) -> Losses:
    lost: dict[tuple[UpgradeState, WaitReason | None], float] = defaultdict(float)
    for delay in record.delays:
        lost[delay.state, delay.cause] += (delay.end - delay.start).total_seconds()
    # Records of report format 1 have totals and no delays.
    totals = {UpgradeState.HELD: record.held_seconds, UpgradeState.STALLED: record.stalled_seconds}
    for state, total in totals.items():
        lost[state, None] += total - seconds_in(record.delays, state)
    return [(state, cause, seconds) for (state, cause), seconds in lost.items() if seconds > 0]


def fill_from_tracker(row: ChangeRow, tracker: Timer) -> None:
    record, losses = tracker.record, losses_of(tracker.record)
    row.start_witnessed = record.start_witnessed
    row.seconds = seconds_between(record.started_at, record.finished_at) if record.finished_at else None
    row.losses = as_text(losses) if losses else ""
    if isinstance(row, Upgrade) and isinstance(tracker, Tracker):
        texts = (*(step.version for step in tracker.steps), tracker.record.to_version)
        versions = filter(None, map(parse_version, texts))
        row.through = tags(text for version in versions for text in (version.release, version.line))


def fill_from_cluster(row: ChangeRow, report: ClusterReport) -> None:
    row.labels = label_tags(report.labels)
    # While its Cluster object cannot be seen, a cluster's class and providers are unknown, not gone.
    if report.uid or row.pk is None:
        row.cluster_class = f"{ref.namespace}/{ref.name}" if (ref := report.cluster_class) else ""
        row.providers = tags(report.providers)
