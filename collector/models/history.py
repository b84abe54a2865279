"""Snapshots, each valid from one time to another, and upgrade records."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import models
from django.db.models import Q

from collector.models.indexes import WholeRowIndex
from collector.models.sources import Source

# Upper bounds on how long a closed snapshot was valid. One of span n that was valid at some time began
# at most SPANS[n] before it, so a past view reads a short stretch of an index however long history is.
SPANS = tuple(timedelta(minutes=8**power) for power in range(10))
_FIRST_TIME = datetime.min.replace(tzinfo=UTC)


def span_of(valid_from: datetime, valid_to: datetime) -> int:
    return bisect_left(SPANS, min(valid_to - valid_from, SPANS[-1]))


def valid_at(at: datetime | None) -> Q:
    """The snapshots that were valid at that time, or (None) the current ones."""
    return Q(valid_to=None) if at is None else valid_within(at, at)


def valid_within(start: datetime, end: datetime) -> Q:
    """The snapshots that were valid at some time in that period."""
    return Q(_ValidWithin(start, end))


class _ValidWithin(models.Func):
    """One range of the index on time for each span. As thirty lookups, it takes Django 5 ms to build."""

    output_field = models.BooleanField()

    def __init__(self, start: datetime, end: datetime) -> None:
        super().__init__("span", "valid_from", "valid_to")
        self.start, self.end = start, end

    def as_sql(self, compiler: Any, connection: Any, *_: Any, **__: Any) -> Any:
        span, since, until = (compiler.compile(column)[0] for column in self.get_source_expressions())
        ranges, times = [f"({span} IS NULL AND {since} <= %s)"], [self.end]
        for number, bound in enumerate(SPANS):
            ranges.append(f"({span} = {number} AND {since} BETWEEN %s AND %s AND {until} > %s)")
            times += max(self.start, _FIRST_TIME + bound) - bound, self.end, self.start
        return f"({' OR '.join(ranges)})", list(map(connection.ops.adapt_datetimefield_value, times))


class Snapshot(models.Model):
    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    namespace = models.TextField()
    name = models.TextField()
    uid = models.TextField()
    valid_from = models.DateTimeField()
    valid_to = models.DateTimeField(null=True)
    span = models.SmallIntegerField(null=True)
    state = models.TextField()
    # Tags, as in `collector.store.columns.tags`.
    labels = models.TextField()
    findings = models.TextField()
    # The earliest time at which the same objects would be judged otherwise.
    recheck_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["source", "namespace", "name"],
                condition=Q(valid_to=None),
                name="one_current_%(class)s",
            )
        ]
        indexes = [
            models.Index(fields=["span", "valid_from"], name="%(class)s_by_time"),
            models.Index(fields=["source", "namespace", "name", "valid_from"], name="%(class)s_history"),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} from {self.valid_from}"


class ClusterSnapshot(Snapshot):
    """What lists filter, sort and count by. It is kept narrow: the report is in ClusterDocument."""

    cluster_key = models.TextField()
    # The last reading before `valid_to`. Null while it is current, and if an older release ended it.
    last_read_at = models.DateTimeField(null=True)
    # No reading was taken at `valid_from`: stored records were judged again.
    judged_again = models.BooleanField(default=False)
    health = models.TextField()
    acknowledged = models.BooleanField(default=False)
    # `namespace/name`, or empty.
    cluster_class = models.TextField()
    class_applied = models.BooleanField(null=True)
    class_reach = models.TextField(default="Unknown")
    providers = models.TextField()
    # Tags: the releases ("v1.33.4") and minors ("v1.33") in `release_counts`, and the distribution's.
    versions = models.TextField()
    # Tags such as "v1.33=EndOfLife": which of the running minors have which finding.
    end_of_life = models.TextField(default="\n")
    # JSON, as `collector.rules.version_totals.ReleaseCounts`.
    release_counts = models.TextField()
    # JSON, as `collector.rules.goals.verdict.GateFacts`. Many clusters share one, so judge each text once.
    gate_facts = models.TextField()
    # For the goal `createdAfter`. In `gate_facts`, a time would give each cluster a text of its own.
    oldest_machine_at = models.DateTimeField(null=True)
    # These two sort as versions do, and are empty when unknown.
    version_order = models.TextField()
    target_order = models.TextField()
    # The RolloutState, or empty.
    rollout = models.TextField(default="")
    # These three are of the upgrade, or else of the rollout.
    percent = models.SmallIntegerField(null=True)
    # The reason of the first entry of `waitingOn`, or empty.
    cause = models.TextField()
    last_progress_at = models.DateTimeField(null=True)
    # For the search, as in `collector.store.columns.cause_words`. Empty if nothing is waited for or wrong.
    cause_words = models.TextField(default="")
    # As in `collector.rules.unlisted_nodes`.
    unlisted_nodes = models.IntegerField(default=0)
    has_uncounted_nodes = models.BooleanField(default=False)

    class Meta(Snapshot.Meta):
        indexes = [
            WholeRowIndex(fields=["span", "valid_from", "valid_to"], name="clustersnapshot_by_time"),
            models.Index(
                fields=["source", "namespace", "name", "valid_from"], name="clustersnapshot_history"
            ),
            # In the order in which a wave groups clusters, which saves sorting their long `gate_facts`.
            WholeRowIndex(
                fields=["source"],
                then_by=("gate_facts", "state", "rollout", "cause"),
                condition=Q(valid_to=None),
                name="current_clusters",
            ),
            models.Index(fields=["source", "recheck_at"], condition=Q(valid_to=None), name="snapshot_due"),
        ]


class ClusterDocument(models.Model):
    """A snapshot's compressed report."""

    snapshot = models.OneToOneField(
        ClusterSnapshot, models.CASCADE, primary_key=True, related_name="document"
    )
    format = models.SmallIntegerField()
    report = models.BinaryField()
    # The part of the report that lists show.
    summary = models.BinaryField()
    changes = models.JSONField()

    def __str__(self) -> str:
        return f"report of snapshot {self.pk}"


class ClassSnapshot(Snapshot):
    format = models.SmallIntegerField()
    report = models.BinaryField()
    changes = models.JSONField()


class ChangeRow(models.Model):
    """The record of an upgrade or rollout. It outlives both the snapshots and the cluster."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    namespace = models.TextField()
    name = models.TextField()
    uid = models.TextField()
    # These three are as in ClusterSnapshot, when the record was last written.
    labels = models.TextField()
    cluster_class = models.TextField(default="")
    providers = models.TextField(default="\n")
    started_at = models.DateTimeField(db_index=True)
    finished_at = models.DateTimeField(null=True)
    outcome = models.TextField()
    start_witnessed = models.BooleanField(default=False)
    # From start to finish. Null while the record is open.
    seconds = models.BigIntegerField(null=True)
    # JSON, as `collector.store.record_columns.Losses`, or empty.
    losses = models.TextField(default="")
    format = models.SmallIntegerField()
    # JSON, as a `collector.rules.history.timing.Timer`, which holds the record.
    tracker = models.TextField()

    class Meta:
        abstract = True
        constraints = [
            models.UniqueConstraint(
                fields=["source", "namespace", "name"],
                condition=Q(finished_at=None),
                name="one_open_%(class)s",
            )
        ]
        indexes = [
            models.Index(fields=["source", "namespace", "name", "started_at"], name="%(class)s_history")
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} from {self.started_at}"


class Upgrade(ChangeRow):
    from_order = models.TextField()
    to_order = models.TextField()
    # Tags: the releases and minors of its steps and its target.
    through = models.TextField(default="\n")
    started_at = models.DateTimeField()

    class Meta(ChangeRow.Meta):
        indexes = [
            *ChangeRow.Meta.indexes,
            # With the versions, so that the start of a wave is found without opening older records.
            models.Index(fields=["started_at", "to_order", "from_order"], name="upgrade_by_time"),
        ]


class Rollout(ChangeRow):
    pass
