"""Turns new reports into snapshots and upgrade records. Nothing is written until `save`."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from collector.models import ClassSnapshot, ClusterDocument, ClusterSnapshot, Source, Upgrade
from collector.models.history import Snapshot, span_of
from collector.reports import REPORT_FORMAT, ClassReport, ClusterReport, Outcome, Period
from collector.rules.age import first_expiry, summary_of
from collector.rules.history.changes import class_changes, cluster_changes
from collector.rules.history.upgrades import Poll, Tracker, close, track, with_missed_polls
from collector.store import load
from collector.store.columns import (
    StoredSummary,
    as_text,
    cluster_columns,
    digest,
    label_tags,
    order_of,
    pack,
    tags,
)
from collector.store.objects import chunks


@dataclass(slots=True)
class History:
    source: Source
    poll: Poll
    # The stall time has changed, so the deadline of each open upgrade has too.
    new_deadlines: bool = False
    ended: list[Snapshot] = field(default_factory=list)
    clusters: list[tuple[ClusterSnapshot, ClusterDocument]] = field(default_factory=list)
    classes: list[ClassSnapshot] = field(default_factory=list)
    upgrades: dict[int, Upgrade] = field(default_factory=dict)
    new_upgrades: list[Upgrade] = field(default_factory=list)

    def miss_polls(self, period: Period) -> None:
        """Call it first: it notes the gap on every open upgrade, whether or not its cluster has changed."""
        for row in Upgrade.objects.filter(source=self.source, finished_at=None):
            self._keep(row, with_missed_polls(load.tracker(row), period))

    def add_clusters(self, cluster_keys: set[str], reports: Iterable[tuple[str, ClusterReport]]) -> None:
        """`reports` are all the clusters that those cluster_keys now hold."""
        rows = ClusterSnapshot.objects.filter(source=self.source, valid_to=None, cluster_key__in=cluster_keys)
        current = {(row.namespace, row.name): row for row in rows.select_related("document")}
        names = {name for _, name in current}
        open_rows = Upgrade.objects.filter(source=self.source, finished_at=None, name__in=names)
        upgrades = {(row.namespace, row.name): self.upgrades.get(row.pk, row) for row in open_rows}
        for cluster_key, report in reports:
            key = report.namespace, report.name
            self._add_cluster(cluster_key, report, current.pop(key, None), upgrades.get(key))
        for key, row in current.items():
            self._end_cluster(row, upgrades.get(key))

    def _end_cluster(self, row: ClusterSnapshot, upgrade: Upgrade | None) -> None:
        self.ended.append(row)
        if upgrade is not None:
            self._keep(upgrade, close(load.tracker(upgrade), Outcome.NO_LONGER_SEEN, self.poll))

    def _add_cluster(
        self, cluster_key: str, report: ClusterReport, row: ClusterSnapshot | None, upgrade: Upgrade | None
    ) -> None:
        encoded = msgspec.json.encode(report)
        if row is not None and row.digest == digest(encoded) and not (self.new_deadlines and upgrade):
            return
        if row is not None and row.uid and report.uid and row.uid != report.uid:
            self._end_cluster(row, upgrade)
            row = upgrade = None
        before = load.pure_report(row) if row else None
        tracked = track(load.tracker(upgrade) if upgrade else None, before, report, self.poll)
        for tracker in filter(None, (*tracked.closed, tracked.open)):
            self._keep(upgrade or Upgrade(source=self.source), tracker).labels = label_tags(report.labels)
            upgrade = None

        if row is not None and before is not None:
            self.ended.append(row)
            before = replace(before, upgrade=load.stored_summary(row).summary.upgrade)
        report = replace(report, upgrade=tracked.status)
        certificates = first_expiry(report)
        snapshot = ClusterSnapshot(
            source=self.source,
            namespace=report.namespace,
            name=report.name,
            # While its Cluster object cannot be seen, it is still the same cluster.
            uid=report.uid or (row.uid if row else ""),
            cluster_key=cluster_key,
            valid_from=self.poll.at,
            digest=digest(encoded),
            certificates_expire_at=certificates.at if certificates else None,
            **cluster_columns(report, open_upgrade=tracked.open is not None),
        )
        document = ClusterDocument(
            format=REPORT_FORMAT,
            report=pack(encoded),
            summary=pack(msgspec.json.encode(StoredSummary(summary_of(report), certificates))),
            changes=msgspec.to_builtins(cluster_changes(before, report, self.poll.at)),
        )
        self.clusters.append((snapshot, document))

    def _keep(self, row: Upgrade, tracker: Tracker) -> Upgrade:
        record = tracker.record
        row.namespace, row.name, row.uid = record.namespace, record.name, record.uid or ""
        row.from_order, row.to_order = order_of(record.from_version), order_of(record.to_version)
        row.started_at, row.finished_at, row.outcome = record.started_at, record.finished_at, record.outcome
        row.format, row.tracker = REPORT_FORMAT, as_text(tracker)
        if row.pk is None:
            self.new_upgrades.append(row)
        else:
            self.upgrades[row.pk] = row
        return row

    def add_classes(self, reports: list[ClassReport], existing: Iterable[tuple[str, str]]) -> None:
        """A class that exists but is malformed has no report, and keeps its last one."""
        current = {
            (row.namespace, row.name): row
            for row in ClassSnapshot.objects.filter(source=self.source, valid_to=None)
        }
        self.ended += [current[key] for key in current.keys() - set(existing)]
        for report in reports:
            encoded = msgspec.json.encode(report)
            row = current.get((report.namespace, report.name))
            if row is not None and row.digest == digest(encoded):
                continue
            self.ended += [row] if row else []
            before = load.pure_class_report(row) if row and row.uid == (report.uid or "") else None
            self.classes.append(
                ClassSnapshot(
                    source=self.source,
                    namespace=report.namespace,
                    name=report.name,
                    uid=report.uid or "",
                    valid_from=self.poll.at,
                    digest=digest(encoded),
                    state=report.state,
                    labels=label_tags(report.labels),
                    findings=tags(found.code for found in report.findings),
                    format=REPORT_FORMAT,
                    report=pack(encoded),
                    changes=msgspec.to_builtins(class_changes(before, report, self.poll.at)),
                )
            )

    def save(self) -> None:
        ended: dict[tuple[type[Snapshot], int], list[int]] = defaultdict(list)
        for row in self.ended:
            ended[type(row), span_of(row.valid_from, self.poll.at)].append(row.pk)
        for (model, span), ids in ended.items():
            for chunk in chunks(ids):
                model._default_manager.filter(pk__in=chunk).update(valid_to=self.poll.at, span=span)

        ClassSnapshot.objects.bulk_create(self.classes, batch_size=200)
        ClusterSnapshot.objects.bulk_create((snapshot for snapshot, _ in self.clusters), batch_size=200)
        for snapshot, document in self.clusters:
            document.snapshot = snapshot
        ClusterDocument.objects.bulk_create((document for _, document in self.clusters), batch_size=200)
        # The old ones first: a cluster can have only one that is open.
        for upgrade in self.upgrades.values():
            upgrade.save()
        Upgrade.objects.bulk_create(self.new_upgrades, batch_size=200)
