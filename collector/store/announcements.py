"""Gathers the events of one poll, and what the feed must remember. Nothing is written until `save`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec

from collector.events import EventKind
from collector.models import ClassSnapshot, ClusterSnapshot, Event, EventMemory, Source, StoredObject
from collector.objects.records import SHARED_KEY, ClusterClass
from collector.reports import ChangeRecord, ClassReport, ClusterReport, Management, SourceState
from collector.rules.clock import Clock
from collector.rules.history.damping import Memory
from collector.rules.history.events import Judged, Occasion, cluster_news, gone_news
from collector.rules.history.news import News
from collector.rules.history.source_events import class_gone_news, class_news, source_news
from collector.store import events, load
from collector.store.bulk import chunks
from collector.store.columns import as_text, cluster_columns, label_tags
from collector.store.objects import decode

# Kind, namespace and name.
_Subject = tuple[str, str, str]
_FILTERED_BY = ("labels", "cluster_class", "providers", "versions")
_NOTHING = Memory()


@dataclass(slots=True)
class Announcements:
    # As it was before the poll.
    source: Source
    at: datetime
    occasion: Occasion
    rows: list[Event] = field(default_factory=list)
    stored: dict[_Subject, EventMemory] = field(default_factory=dict)
    changed: dict[_Subject, Memory] = field(default_factory=dict)
    classes_before: dict[tuple[str, str], ClusterClass] = field(default_factory=dict)

    def recall(self, kind: EventKind, names: Iterable[str]) -> None:
        """Call it before adding clusters or classes of those names."""
        for chunk in chunks(names):
            rows = EventMemory.objects.filter(source=self.source, kind=kind, name__in=chunk)
            self.stored |= {(row.kind, row.namespace, row.name): row for row in rows}

    def recall_classes(self, names: Iterable[str]) -> None:
        self.recall(EventKind.CLUSTER_CLASS, names)
        if self.occasion.silent:
            return
        rows = StoredObject.objects.filter(
            source=self.source, cluster_key=SHARED_KEY, key__contains="/ClusterClass/"
        )
        records = map(decode, rows.values_list("record", flat=True))
        self.classes_before = {(r.namespace, r.name): r for r in records if isinstance(r, ClusterClass)}

    def _memory(self, subject: _Subject) -> Memory:
        if subject in self.changed:
            return self.changed[subject]
        row = self.stored.get(subject)
        return msgspec.json.decode(row.memory, type=Memory) if row else _NOTHING

    def _add(self, subject: _Subject, news: list[News], memory: Memory, **columns: Any) -> None:
        if memory != self._memory(subject):
            self.changed[subject] = memory
        kind, namespace, name = subject
        self.rows += [
            events.row_of(each, self.at, kind, source=self.source, namespace=namespace, name=name, **columns)
            for each in news
        ]

    def dates_out_of_sight(self, report: ClusterReport) -> dict[str, datetime]:
        """By code, the dates of the findings that stood when less of the cluster became readable."""
        sight = self._memory((EventKind.CLUSTER, report.namespace, report.name)).last_sight
        return sight.since if sight else {}

    def add_cluster(self, judged: Judged) -> None:
        report = judged.report
        subject = EventKind.CLUSTER, report.namespace, report.name
        news, memory = cluster_news(judged, self._memory(subject), self.occasion)
        self._add(subject, news, memory, **(_cluster_columns(report) if news else {}))

    def end_cluster(self, row: ClusterSnapshot, ended: dict[str, ChangeRecord]) -> None:
        subject = EventKind.CLUSTER, row.namespace, row.name
        if not self.occasion.would_still_see(row.namespace):
            self._add(subject, [], _NOTHING)
            return
        report = load.stored_report(row)
        self._add(subject, gone_news(report, ended), _NOTHING, **_cluster_columns(report) | {"uid": row.uid})

    def add_class(
        self, before: ClassReport | None, report: ClassReport, record: ClusterClass, clock: Clock
    ) -> None:
        subject = EventKind.CLUSTER_CLASS, report.namespace, report.name
        records = self.classes_before.get((report.namespace, report.name)), record
        news, memory = class_news(before, report, records, self._memory(subject), self.occasion, clock)
        self._add(subject, news, memory, **_class_columns(report, label_tags(report.labels)))

    def end_class(self, row: ClassSnapshot) -> None:
        news = class_gone_news() if self.occasion.would_still_see(row.namespace) else []
        subject = EventKind.CLUSTER_CLASS, row.namespace, row.name
        self._add(subject, news, _NOTHING, **_class_columns(row, row.labels))

    def add_source(self, state: SourceState, error: str, management: object, clock: Clock) -> None:
        """`management` is the source's new field, or None if that was not judged again."""
        subject = EventKind.SOURCE, "", ""
        self.recall(EventKind.SOURCE, [""])
        before = msgspec.convert(self.source.management, Management)
        after = before if management is None else msgspec.convert(management, Management)
        news, memory = source_news(
            (self.source.state, state), error, (before, after), self._memory(subject), self.occasion, clock
        )
        self._add(subject, news, memory)

    def save(self) -> None:
        """The last thing in the poll's transaction, as `events.append` asks."""
        for ids in chunks(row.pk for subject, row in self.stored.items() if subject in self.changed):
            EventMemory.objects.filter(pk__in=ids).delete()
        memories = [
            EventMemory(source=self.source, kind=kind, namespace=namespace, name=name, memory=as_text(memory))
            for (kind, namespace, name), memory in self.changed.items()
            if memory != _NOTHING
        ]
        EventMemory.objects.bulk_create(memories, batch_size=200)
        events.append(self.rows)


def _cluster_columns(report: ClusterReport) -> dict[str, Any]:
    columns = cluster_columns(report, open_upgrade=False)
    own = {"uid": report.uid or "", "acknowledged": report.acknowledgement is not None}
    return own | {name: columns[name] for name in _FILTERED_BY}


def _class_columns(of: ClassReport | ClassSnapshot, labels: str) -> dict[str, Any]:
    return {"uid": of.uid or "", "labels": labels, "cluster_class": f"{of.namespace}/{of.name}"}
