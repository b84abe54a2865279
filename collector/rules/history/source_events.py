"""What happened to a source, its providers and its classes between two readings."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from collector.events import EventType
from collector.objects.records import ClusterClass
from collector.reports import ClassReport, ClassState, Management, Meaning, ObjectRef, Outcome, SourceState
from collector.rules.clock import Clock
from collector.rules.history import damping, news
from collector.rules.history.damping import Comparison, Memory, Shift, Values
from collector.rules.history.events import Occasion, finding_values
from collector.rules.history.news import News

_STATE = "state"
# From the mildest.
_OUTAGES = ("", SourceState.PARTIAL.value, SourceState.FAILED.value)


def class_news(
    before: ClassReport | None,
    report: ClassReport,
    records: tuple[ClusterClass | None, ClusterClass],
    memory: Memory,
    occasion: Occasion,
    clock: Clock,
) -> tuple[list[News], Memory]:
    """`records` are the class as the previous reading and this one found it."""
    if before is None and not occasion.would_have_seen(report.namespace, records[1].created_at):
        return [], memory
    found = (
        list(_edit_news(*records, occasion))
        if before
        else [News(EventType.CLASS_CHANGED, "Class was added.")]
    )
    values = _class_values(report)
    was = _class_values(before) if before else {_STATE: values[_STATE]}
    moved = any(occasion.is_recent(each.last_transition_time) for each in report.conditions)
    changed = not occasion.silent and (occasion.reads_alike or moved or bool(found))
    shifts, memory = damping.damp(Comparison(was if changed else values, values, memory), clock)
    return found + [
        _class_state_news(shift, report) if shift.topic == _STATE else news.finding(shift, report.findings)
        for shift in shifts
    ], memory


def class_gone_news() -> list[News]:
    return [News(EventType.CLASS_CHANGED, "Class is no longer seen.", Outcome.NO_LONGER_SEEN)]


def _class_values(report: ClassReport) -> Values:
    return {_STATE: report.state.value} | finding_values(report.findings)


def _edit_news(was: ClusterClass | None, now: ClusterClass, occasion: Occasion) -> Iterator[News]:
    if was is None:
        return
    if was.generation and now.generation:
        if was.generation != now.generation:
            message = f"Class was edited, from generation {was.generation} to {now.generation}."
            yield News(EventType.CLASS_CHANGED, message)
    elif occasion.reads_alike and (was.refs, was.kubernetes_versions) != (now.refs, now.kubernetes_versions):
        yield News(EventType.CLASS_CHANGED, "Class was edited.")


def _class_state_news(shift: Shift, report: ClassReport) -> News:
    change = f"is {shift.now}" if shift.was == shift.now else f"went from {shift.was} to {shift.now}"
    faults = [each.message for each in report.findings]
    faults += [each.message for each in report.conditions if each.message and each.meaning is Meaning.BAD]
    cause = faults[0] if faults and report.state is not ClassState.VALID else ""
    return News(EventType.CLASS_CHANGED, news.sentence(f"Class {change}", shift), shift.now, cause)


def source_news(
    states: tuple[str, SourceState],
    error: str,
    managements: tuple[Management, Management],
    memory: Memory,
    occasion: Occasion,
    clock: Clock,
) -> tuple[list[News], Memory]:
    """Each pair is from before this poll and after it."""
    before, after = managements
    was_out = memory.outage or (states[0] if states[0] in _OUTAGES else "")
    # An outage lasts until a whole reading, and is told again only when it gets worse.
    outage = max(was_out, states[1].value, key=_OUTAGES.index) if states[1] in _OUTAGES else ""
    found = [] if occasion.silent else list(_provider_news(before, after, occasion))
    findings = finding_values(after.findings)
    changed = not occasion.silent and (occasion.reads_alike or bool(found))
    was = finding_values(before.findings) if changed else findings
    compared = Comparison(
        was | {_STATE: was_out}, findings | {_STATE: outage}, replace(memory, outage=outage)
    )
    judged_at: datetime | None = None if found else occasion.judged_at
    shifts, memory = damping.damp(damping.without_backdating(compared, judged_at, clock), clock)
    return found + [
        _outage_news(shift, error) if shift.topic == _STATE else news.finding(shift, after.findings)
        for shift in shifts
    ], memory


def _outage_news(shift: Shift, error: str) -> News:
    """The error may name hosts and namespaces, which not every reader may see, so it is only the cause."""
    if not shift.now:
        return News(EventType.SOURCE_RECOVERED, news.sentence("Source can be read again", shift))
    text = "Source can be read only in part" if shift.now == SourceState.PARTIAL else "Source cannot be read"
    return News(EventType.SOURCE_FAILED, news.sentence(text, shift), shift.now, error)


def _provider_news(before: Management, after: Management, occasion: Occasion) -> Iterator[News]:
    was, now = ({each.name: each.version for each in side.providers} for side in (before, after))
    for name in sorted(was.keys() | now.keys()):
        old, new = was.get(name), now.get(name)
        if old and new and old != new:
            text = f"went from {old} to {new}"
        elif name not in was and (occasion.reads_alike or _only_kinds_came_or_went(occasion)):
            text = f"was installed at {new}" if new else "was installed"
        elif name not in now and (occasion.reads_alike or _only_kinds_came_or_went(occasion)):
            text = f"was removed at {old}" if old else "was removed"
        else:
            continue
        yield News(EventType.PROVIDER_CHANGED, f"Provider {name} {text}.", object=ObjectRef("Provider", name))


def _only_kinds_came_or_went(occasion: Occasion) -> bool:
    """A provider brings kinds of its own, which are then listed too."""
    was, now = occasion.scope_before, occasion.scope
    return was is not None and replace(was, listed=now.listed) == now
