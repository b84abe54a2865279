"""Turns new reports into snapshots, and records of upgrades and rollouts. Nothing is written until `save`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import F, QuerySet

from collector.events import EventKind
from collector.models import (
    ClassSnapshot,
    ClusterDocument,
    ClusterSnapshot,
    MachineSnapshot,
    Rollout,
    Source,
    Upgrade,
)
from collector.models.history import ChangeRow, Snapshot, span_of
from collector.objects.records import ClusterClass
from collector.reports import REPORT_FORMAT, ClassReport, Outcome, Period, UpgradeRecord, UpgradeState
from collector.rules.clock import Clock
from collector.rules.expiry import end_of_life_codes
from collector.rules.fleet import Assessed
from collector.rules.history.changes import class_changes, cluster_changes
from collector.rules.history.events import Judged, Occasion, Records
from collector.rules.history.finding_dates import undated, with_dates
from collector.rules.history.news import ROLLOUT, UPGRADE
from collector.rules.history.rollouts import RolloutTracker, TrackedRollout, track_rollout
from collector.rules.history.timing import Poll, T, Timer, close, with_missed_polls
from collector.rules.history.upgrades import Tracked, Tracker, track
from collector.rules.source_facts import SourceFacts
from collector.rules.version_totals import running_minors
from collector.store import columns, load
from collector.store.announcements import Announcements
from collector.store.bulk import chunks, insert_instances
from collector.store.columns import Labelled, as_text, label_tags, order_of, pack, tags
from collector.store.machines import MachineChanges
from collector.store.record_columns import fill_from_cluster, fill_from_tracker

# Some controllers put a counter or a time in a message, which would make a snapshot at every poll.
MESSAGE_INTERVAL = timedelta(hours=1)
_TRACKERS: dict[type[ChangeRow], type[Timer]] = {Upgrade: Tracker, Rollout: RolloutTracker}


def _decoded(row: ChangeRow, type_: type[T]) -> T:
    columns.check_format(row.format)
    return msgspec.json.decode(row.tracker, type=type_)


def _timer(row: ChangeRow) -> Timer:
    return _decoded(row, _TRACKERS[type(row)])


@dataclass(slots=True)
class History:
    source: Source
    poll: Poll
    # When new snapshots begin. It is later than the poll when stored records are judged again.
    at: datetime
    occasion: Occasion
    ended: list[Snapshot] = field(default_factory=list)
    # Rows to update in place, and their new fields.
    amended: list[tuple[QuerySet[Any], dict[str, Any]]] = field(default_factory=list)
    clusters: list[tuple[ClusterSnapshot, ClusterDocument]] = field(default_factory=list)
    classes: list[ClassSnapshot] = field(default_factory=list)
    records: dict[tuple[type[ChangeRow], int], ChangeRow] = field(default_factory=dict)
    new_records: list[ChangeRow] = field(default_factory=list)
    machines: MachineChanges = field(init=False)
    announcements: Announcements = field(init=False)

    def __post_init__(self) -> None:
        self.machines = MachineChanges(self.source.pk)
        self.announcements = Announcements(self.source, self.at, self.occasion)

    @property
    def overtakes_a_judging(self) -> bool:
        """A dump can be older than the time at which the dump before it was judged again."""
        return self.source.judged_at is not None and self.source.judged_at > self.at

    @property
    def seen_at(self) -> datetime | None:
        """When what differs from the stored reports was first seen. None if no new reading showed it."""
        return self.poll.at if self.poll.previous_at else None

    def miss_polls(self, period: Period) -> None:
        """Call it first: it notes the gap on every open record, whether or not its cluster has changed."""
        for model in _TRACKERS:
            for row in model._default_manager.filter(source=self.source, finished_at=None):
                self._keep(row, with_missed_polls(_timer(row), period))

    def add_clusters(self, keys: set[str], assessed: Iterable[Assessed], facts: SourceFacts) -> None:
        """`assessed` are all the clusters that now have those keys."""
        rows = ClusterSnapshot.objects.filter(source=self.source, valid_to=None, cluster_key__in=keys)
        current = {(row.namespace, row.name): row for row in rows.select_related("document")}
        names = {name for _, name in current}
        upgrades, rollouts = self._open_rows(Upgrade, names), self._open_rows(Rollout, names)
        self.announcements.recall(EventKind.CLUSTER, names)
        for cluster in assessed:
            address = cluster.report.namespace, cluster.report.name
            row = current.pop(address, None)
            self._add_cluster(cluster, row, upgrades.get(address), rollouts.get(address), facts)
        for address, row in current.items():
            self._end_cluster(row, upgrades.get(address), rollouts.get(address))

    def _open_rows(self, model: type[ChangeRow], names: set[str]) -> dict[tuple[str, str], ChangeRow]:
        rows = model._default_manager.filter(source=self.source, finished_at=None, name__in=names)
        return {(row.namespace, row.name): self.records.get((model, row.pk), row) for row in rows}

    def _end_cluster(
        self, row: ClusterSnapshot, upgrade: ChangeRow | None, rollout: ChangeRow | None
    ) -> None:
        self.ended.append(row)
        self.machines.end_cluster(row.namespace, row.name)
        ended = {}
        for topic, open_row in ((UPGRADE, upgrade), (ROLLOUT, rollout)):
            if open_row:
                closed = close(_timer(open_row), Outcome.NO_LONGER_SEEN, self.poll)
                self._keep(open_row, closed)
                ended[topic] = closed.record
        self.announcements.end_cluster(row, ended)

    def _add_cluster(
        self,
        cluster: Assessed,
        row: ClusterSnapshot | None,
        upgrade: ChangeRow | None,
        rollout: ChangeRow | None,
        facts: SourceFacts,
    ) -> None:
        key, report, clock = cluster.cluster_key, cluster.report, cluster.facts.clock
        if row is not None and row.uid and report.uid not in (None, row.uid):
            self._end_cluster(row, upgrade, rollout)
            row = upgrade = rollout = None
        before = load.stored_report(row) if row else None
        upgrading = _decoded(upgrade, Tracker) if upgrade else None
        tracked = track(upgrading, before, report, self.poll, clock)
        self._keep_records(Upgrade, upgrade, tracked)
        tracker = _decoded(rollout, RolloutTracker) if rollout else None
        rolled = track_rollout(tracker, before, tracked.report, cluster.facts, cluster.differences, self.poll)
        self._keep_records(Rollout, rollout, rolled)
        report = with_dates(
            rolled.report, before, self.seen_at, self.announcements.dates_out_of_sight(report)
        )
        records = {
            UPGRADE: Records(upgrading, tracked.closed, tracked.open),
            ROLLOUT: Records(tracker, rolled.closed, rolled.open),
        }
        was_due = bool(row and row.recheck_at and row.recheck_at <= self.at)
        self.announcements.add_cluster(Judged(before, report, records, clock, was_due))
        support = end_of_life_codes(
            running_minors(report.control_plane, report.workers),
            facts.support_for(report.providers).last_days,
            clock,
        )
        # A stalled rollback has no record, and is unfinished all the same.
        unfinished = tracked.open is not None or report.upgrade.state is UpgradeState.STALLED
        fields = columns.cluster_columns(report, open_upgrade=unfinished) | {
            "end_of_life": tags(map("=".join, support.items())),
            "recheck_at": clock.recheck_at,
        }
        if row is not None and before is not None and self._can_amend(row, before, report):
            self._amend(row, fields)
            self._amend(row.document, {} if before == report else columns.document_of(report))
            return

        self.ended += [row] if row else []
        snapshot = ClusterSnapshot(
            source=self.source,
            namespace=report.namespace,
            name=report.name,
            # While its Cluster object cannot be seen, it is still the same cluster.
            uid=report.uid or (row.uid if row else ""),
            cluster_key=key,
            judged_again=self.poll.at < self.at,
            valid_from=self.at,
            **fields,
        )
        changes = msgspec.to_builtins(
            [] if self.occasion.new_rules else cluster_changes(before, report, self.at)
        )
        self.machines.add_cluster(report)
        self.clusters.append((snapshot, ClusterDocument(changes=changes, **columns.document_of(report))))

    def _can_amend(self, row: Snapshot, before: Labelled, report: Labelled) -> bool:
        before, report = undated(before), undated(report)
        recent = self.at - row.valid_from < MESSAGE_INTERVAL
        return before == report or (recent and columns.differ_only_in_messages(before, report))

    def _amend(self, row: Snapshot | ClusterDocument, fields: dict[str, Any]) -> None:
        if changed := {name: value for name, value in fields.items() if getattr(row, name) != value}:
            self.amended.append((type(row)._default_manager.filter(pk=row.pk), changed))

    def _keep_records(
        self, model: type[ChangeRow], row: ChangeRow | None, tracked: Tracked | TrackedRollout
    ) -> None:
        """The first tracker carries on the open record in `row`, if there is one."""
        for tracker in filter(None, (*tracked.closed, tracked.open)):
            fill_from_cluster(self._keep(row or model(source=self.source), tracker), tracked.report)
            row = None

    def _keep(self, row: ChangeRow, tracker: Timer) -> ChangeRow:
        record = tracker.record
        row.namespace, row.name, row.uid = record.namespace, record.name, record.uid or ""
        if isinstance(row, Upgrade) and isinstance(record, UpgradeRecord):
            row.from_order, row.to_order = order_of(record.from_version), order_of(record.to_version)
        row.started_at, row.finished_at, row.outcome = record.started_at, record.finished_at, record.outcome
        fill_from_tracker(row, tracker)
        row.format, row.tracker = REPORT_FORMAT, as_text(tracker)
        if row.pk is None:
            self.new_records.append(row)
        else:
            self.records[type(row), row.pk] = row
        return row

    def add_classes(
        self,
        reports: Iterable[tuple[ClassReport, Clock]],
        existing: dict[tuple[str, str], ClusterClass | None],
    ) -> None:
        """A class that exists but is malformed has no report, and keeps its last one."""
        current = {
            (row.namespace, row.name): row
            for row in ClassSnapshot.objects.filter(source=self.source, valid_to=None)
        }
        self.announcements.recall_classes({name for _, name in current})
        for address in sorted(current.keys() - existing.keys()):
            self.ended.append(current[address])
            self.announcements.end_class(current[address])
        for report, clock in reports:
            address = report.namespace, report.name
            self._add_class(report, existing[address], clock, current.get(address))

    def _add_class(
        self, report: ClassReport, record: ClusterClass | None, clock: Clock, row: ClassSnapshot | None
    ) -> None:
        before = load.stored_class_report(row) if row and row.uid == (report.uid or "") else None
        report = with_dates(report, before, self.seen_at)
        if record:
            self.announcements.add_class(before, report, record, clock)
        fields = {
            "state": report.state,
            "labels": label_tags(report.labels),
            "findings": tags(found.code for found in report.findings),
            "recheck_at": clock.recheck_at,
            "format": REPORT_FORMAT,
            "report": pack(report),
        }
        if row is not None and before is not None and self._can_amend(row, before, report):
            self._amend(row, fields)
            return
        self.ended += [row] if row else []
        self.classes.append(
            ClassSnapshot(
                source=self.source,
                namespace=report.namespace,
                name=report.name,
                uid=report.uid or "",
                valid_from=self.at,
                changes=msgspec.to_builtins(
                    [] if self.occasion.new_rules else class_changes(before, report, self.at)
                ),
                **fields,
            )
        )

    def save(self) -> None:
        if any((self.ended, self.amended, self.clusters, self.classes, self.records, self.new_records)):
            Source.objects.filter(pk=self.source.pk).update(edition=F("edition") + 1)
        ended: dict[tuple[type[Snapshot], int], list[int]] = defaultdict(list)
        for row in self.ended:
            ended[type(row), span_of(row.valid_from, self.at)].append(row.pk)
        for (model, span), ids in ended.items():
            read = {"last_read_at": self.poll.previous_at or self.poll.at} if model is ClusterSnapshot else {}
            for chunk in chunks(ids):
                model._default_manager.filter(pk__in=chunk).update(valid_to=self.at, span=span, **read)
        for rows, fields in self.amended:
            rows.update(**fields)
        self.machines.save(self.at)
        if self.overtakes_a_judging:
            self._pull_back()

        ClassSnapshot.objects.bulk_create(self.classes, batch_size=200)
        self._insert_clusters()
        # The old ones first: a cluster can have only one that is open.
        for record in self.records.values():
            record.save()
        for table in _TRACKERS:
            table._default_manager.bulk_create(
                (r for r in self.new_records if type(r) is table), batch_size=200
            )

    def _insert_clusters(self) -> None:
        current = ClusterSnapshot.objects.filter(source=self.source, valid_to=None)
        for chunk in chunks(self.clusters):
            insert_instances(ClusterSnapshot, (snapshot for snapshot, _ in chunk))
            rows = current.filter(name__in={snapshot.name for snapshot, _ in chunk})
            ids = {
                (namespace, name): pk for namespace, name, pk in rows.values_list("namespace", "name", "pk")
            }
            for snapshot, document in chunk:
                document.snapshot_id = ids[snapshot.namespace, snapshot.name]
            ClusterDocument.objects.bulk_create((document for _, document in chunk), batch_size=200)

    def _pull_back(self) -> None:
        """Snapshots that begin after this reading came from no reading, and give way to it."""
        for model in (ClusterSnapshot, ClassSnapshot, MachineSnapshot):
            rows = model.objects.filter(source=self.source)
            rows.filter(valid_from__gt=self.at).exclude(valid_to=None).delete()
            rows.filter(valid_from__gt=self.at).update(valid_from=self.at)
            rows.filter(valid_to__gt=self.at).update(valid_to=self.at)
