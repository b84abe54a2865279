"""What happened to a cluster between two readings."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import reduce
from typing import NamedTuple

from msgspec.structs import replace

from collector.events import EventType
from collector.reports import ChangeRecord, ClassRef, ClusterReport, Finding, ObjectRef, UpgradeState
from collector.rules.clock import Clock
from collector.rules.history import damping, news
from collector.rules.history.damping import HEALTH, Comparison, Memory, Shift, Values
from collector.rules.history.gaps import target_of
from collector.rules.history.news import ROLLOUT, UPGRADE, News
from collector.rules.history.timing import Timer
from collector.rules.source_facts import ReadScope

# It comes and goes with every patch release, for the whole fleet at once.
_UNANNOUNCED = "BehindLatestPatch"


class Occasion(NamedTuple):
    """Why reports may differ though nothing happened."""

    # When the source was read before, and what that reading and this one covered.
    previous_at: datetime | None
    scope_before: ReadScope | None
    scope: ReadScope
    new_rules: bool = False
    # When the current reports were judged, if that is later than this reading.
    judged_at: datetime | None = None

    @property
    def silent(self) -> bool:
        return self.new_rules or self.previous_at is None

    @property
    def reads_alike(self) -> bool:
        """Both readings kept the same fields of the same kinds in the same namespaces."""
        return self.scope_before == self.scope

    def is_recent(self, time: datetime | None) -> bool:
        """Objects give their times in whole seconds."""
        return bool(time and self.previous_at and time >= self.previous_at.replace(microsecond=0))

    def would_have_seen(self, namespace: str, created_at: datetime | None) -> bool:
        """Whether an object that the previous reading lacks is new, and not only newly in sight."""
        if self.silent or self.reads_alike or self.is_recent(created_at):
            return not self.silent
        was = self.scope_before
        return (
            was is not None
            and was.record_format == self.scope.record_format
            and was.reach == self.scope.reach
            and _looks_in(was, namespace)
            and not any(gap.reaches(namespace) and not gap.tolerated for gap in was.gaps)
        )

    def would_still_see(self, namespace: str) -> bool:
        return not self.silent and (self.reads_alike or _looks_in(self.scope, namespace))


def _looks_in(scope: ReadScope, namespace: str) -> bool:
    return not scope.namespaces or namespace in scope.namespaces


class Records(NamedTuple):
    """A cluster's upgrades or its rollouts: those open before this reading, ended by it, and open now."""

    was_open: Timer | None
    closed: Sequence[Timer]
    open: Timer | None


class Judged(NamedTuple):
    before: ClusterReport | None
    report: ClusterReport
    # By UPGRADE and ROLLOUT.
    records: dict[str, Records]
    clock: Clock
    # A deadline of the previous report has come.
    was_due: bool


def finding_values(findings: Iterable[Finding]) -> Values:
    return {found.code: "raised" for found in findings if found.code != _UNANNOUNCED}


def cluster_news(judged: Judged, memory: Memory, occasion: Occasion) -> tuple[list[News], Memory]:
    before, report, records, clock, _ = judged
    if before is None and not occasion.would_have_seen(report.namespace, report.created_at):
        return [], memory
    changed = not occasion.silent and (occasion.reads_alike or _has_changed(judged, occasion))
    found = list(_identity_news(before, report)) if changed else []
    compared = _comparison(judged, memory)
    back_in_sight = memory.last_sight is not None and _unread(report) <= memory.last_sight.unread
    sure = occasion.reads_alike or back_in_sight or before is None
    if not occasion.silent:
        for topic, each in records.items():
            found += _record_news(topic, each, report, occasion, sure=sure, changed=changed)
    compared = damping.without_backdating(compared, occasion.judged_at, clock)
    compared = damping.within_sight(compared, _unread(before or report), _unread(report), silent=not changed)
    percents = {topic: each.open.record.percent for topic, each in records.items() if each.open}
    shifts, memory = damping.damp(compared, clock, percents)
    return found + [_shift_news(shift, judged) for shift in shifts], _with_finding_dates(memory, before)


def _comparison(judged: Judged, memory: Memory) -> Comparison:
    before, records = judged.before, judged.records
    was = _values(before, {topic: each.was_open for topic, each in records.items()}) if before else {}
    values = _values(judged.report, {topic: each.open for topic, each in records.items()})
    closed = (topic for topic, each in records.items() if each.closed)
    return reduce(damping.afresh, closed, Comparison({HEALTH: values[HEALTH]} | was, values, memory))


def _with_finding_dates(memory: Memory, before: ClusterReport | None) -> Memory:
    """A finding that leaves the report only because less can be read will need its date again."""
    if (sight := memory.last_sight) is None or before is None:
        return memory
    dates = sight.since | {found.code: found.since for found in before.findings if found.since}
    standing = {code: since for code, since in dates.items() if sight.values.get(code)}
    return replace(memory, last_sight=replace(sight, since=standing))


def gone_news(report: ClusterReport, ended: dict[str, ChangeRecord]) -> list[News]:
    """`report` is the cluster's last, and `ended` the records that were open."""
    deleted = report.upgrade.state is UpgradeState.DELETING
    message = f"Cluster{news.on_version(report)} {'was deleted' if deleted else 'is no longer seen'}."
    finished = [news.finished(topic, record, report) for topic, record in ended.items()]
    return [*finished, News(EventType.CLUSTER_GONE, message)]


def _values(report: ClusterReport, trackers: dict[str, Timer | None]) -> Values:
    # A stalled rollback has no record. A record keeps its delay while the cluster is unreadable.
    delays = {UPGRADE: "Stalled"} if report.upgrade.state is UpgradeState.STALLED else {}
    delays |= {topic: each.delay.state.value for topic, each in trackers.items() if each and each.delay}
    return {HEALTH: str(report.health)} | finding_values(report.findings) | delays


def _unread(report: ClusterReport) -> frozenset[str]:
    return frozenset(each.kind for each in report.missing if each.unreadable and each.kind and not each.name)


def _has_changed(judged: Judged, occasion: Occasion) -> bool:
    """By evidence that does not depend on which fields and kinds were read."""
    before, report = judged.before, judged.report
    if before is None or judged.was_due:
        return True
    was, now = _evidence(before), _evidence(report)
    holders = (report, *report.parts, *report.machines)
    return (
        any(None not in (was[key], now[key]) and was[key] != now[key] for key in was.keys() & now.keys())
        or any(occasion.is_recent(machine.created_at) for machine in report.machines)
        or any(occasion.is_recent(each.last_transition_time) for held in holders for each in held.conditions)
    )


def _evidence(report: ClusterReport) -> dict[tuple[str, ...], object]:
    return {
        ("target",): target_of(report),
        ("class",): report.cluster_class,
        ("paused",): report.paused,
        ("deleting",): report.upgrade.state is UpgradeState.DELETING,
        **{("condition", each.type): each.status for each in report.conditions},
        **{("machine", each.name): (each.kubelet_version, each.deleting) for each in report.machines},
    }


def _identity_news(before: ClusterReport | None, report: ClusterReport) -> Iterator[News]:
    if before is None:
        target = f", with the target {target}" if (target := target_of(report)) else ""
        yield News(EventType.CLUSTER_SEEN, f"Cluster was first seen{news.on_version(report) or target}.")
    elif (new := report.cluster_class) and new != before.cluster_class and before.uid:
        old = f" from class {_class_name(before.cluster_class, new)}" if before.cluster_class else ""
        message = f"Cluster{news.on_version(report)} was rebased{old} to class {new.name}."
        yield News(EventType.CLASS_CHANGED, message, object=ObjectRef("ClusterClass", new.name))


def _class_name(ref: ClassRef, other: ClassRef) -> str:
    return ref.name if ref.namespace == other.namespace else f"{ref.namespace}/{ref.name}"


def _record_news(
    topic: str, records: Records, report: ClusterReport, occasion: Occasion, *, sure: bool, changed: bool
) -> Iterator[News]:
    """Unless `sure`, a new record may be of something that was under way and has only come into sight."""
    for number, tracker in enumerate(filter(None, (*records.closed, records.open))):
        record = tracker.record
        if number or records.was_open is None:
            if not (sure or (changed and (record.start_witnessed or occasion.is_recent(record.started_at)))):
                continue
            yield news.started(topic, record, report)
        if record.finished_at:
            yield news.finished(topic, record, report)


def _shift_news(shift: Shift, judged: Judged) -> News:
    report = judged.report
    if shift.topic == HEALTH:
        return news.health(shift, report)
    if shift.topic in (UPGRADE, ROLLOUT):
        tracker = judged.records[shift.topic].open
        return news.delay(shift, tracker.record if tracker else None, report)
    return news.finding(shift, report.findings, news.on_version(report))
