"""The words of events. A message is ours and gives versions; a controller's own words go in the cause."""

from datetime import timedelta
from typing import NamedTuple

from collector.durations import duration_text
from collector.events import EventType
from collector.reports import (
    ChangeRecord,
    ClusterReport,
    Finding,
    Health,
    ObjectRef,
    Outcome,
    RolloutRecord,
    UpgradeRecord,
    Wait,
)
from collector.rules import versions
from collector.rules.history.damping import STEADY_AFTER, Shift

UPGRADE, ROLLOUT = "Upgrade", "Rollout"
_ENDINGS = {
    Outcome.COMPLETED: "completed",
    Outcome.COMPLETED_WITH_DRIFT: "completed with drift",
    Outcome.UNCONFIRMED: "ended unconfirmed",
    Outcome.SUPERSEDED: "was superseded",
    Outcome.CLUSTER_DELETED: "ended with the cluster's deletion",
    Outcome.NO_LONGER_SEEN: "was no longer seen",
}


class News(NamedTuple):
    """An event, less its subject and time."""

    type: EventType
    message: str
    reason: str = ""
    cause: str = ""
    object: ObjectRef | None = None


def sentence(text: str, shift: Shift) -> str:
    if shift.flapping:
        steady = duration_text(STEADY_AFTER)
        return f"{text}; this is flapping, so repeats are left out until it has been steady for {steady}."
    return f"{text}, and this has stopped flapping." if shift.settled else f"{text}."


def cause_text(reason: str, subject: ObjectRef | None, message: str | None) -> str:
    named = f"{subject.kind} {subject.name}" if subject else ""
    return ": ".join(filter(None, (reason, "" if named in (message or "") else named, message)))


def on_version(report: ClusterReport) -> str:
    """` on v1.33.4`, by the lowest version that runs."""
    running = versions.lowest(each.version for part in report.parts for each in part.versions)
    version = report.distribution.version if report.distribution else running
    return f" on {version}" if version else ""


def _title(record: ChangeRecord | None, report: ClusterReport) -> str:
    if isinstance(record, RolloutRecord):
        return f"Rollout{on_version(report)}"
    ends = record if isinstance(record, UpgradeRecord) else report.upgrade
    start = f" from {ends.from_version}" if ends.from_version else ""
    return f"Upgrade{start}" + (f" to {ends.to_version}" if ends.to_version else "")


def started(topic: str, record: ChangeRecord, report: ClusterReport) -> News:
    cause = "; ".join(record.reasons) if isinstance(record, RolloutRecord) else ""
    return News(EventType(f"{topic}Started"), f"{_title(record, report)} started.", cause=cause)


def finished(topic: str, record: ChangeRecord, report: ClusterReport) -> News:
    seconds = int(((record.finished_at or record.started_at) - record.started_at).total_seconds())
    took = duration_text(timedelta(seconds=seconds if seconds < 60 else seconds // 60 * 60))
    length = f"after {took}" if record.start_witnessed else f"after about {took}"
    when = length if seconds else "between two readings"
    message = f"{_title(record, report)} {_ENDINGS[record.outcome]} {when}."
    news = News(EventType(f"{topic}Finished"), message, record.outcome)
    if isinstance(record, RolloutRecord):
        return news._replace(cause="; ".join(record.reasons))
    if record.outcome in (Outcome.COMPLETED_WITH_DRIFT, Outcome.UNCONFIRMED) and (
        why := report.upgrade.cause
    ):
        return news._replace(cause=cause_text("", why.object, why.message), object=why.object)
    return news


def delay(shift: Shift, record: ChangeRecord | None, report: ClusterReport) -> News:
    """The topic is UPGRADE or ROLLOUT, and the value Held, Stalled or nothing."""
    if shift.topic == ROLLOUT:
        title, status = f"Rollout{on_version(report)}", report.rollout
        waits: tuple[Wait, ...] = status.waiting_on if status else ()
    else:
        title, waits = _title(record, report), report.upgrade.waiting_on
    if not shift.now:
        return News(EventType(f"{shift.topic}Resumed"), sentence(f"{title} resumed", shift))
    progress = f" at {record.percent}%" if record else ""
    news = News(
        EventType(shift.topic + shift.now), sentence(f"{title} is {shift.now.lower()}{progress}", shift)
    )
    for wait in waits[:1]:
        cause = cause_text(wait.reason, wait.object, wait.message)
        return news._replace(reason=wait.reason, cause=cause, object=wait.object)
    return news


def health(shift: Shift, report: ClusterReport) -> News:
    change = f"is {shift.now}" if shift.was == shift.now else f"went from {shift.was} to {shift.now}"
    news = News(EventType.HEALTH_CHANGED, sentence(f"Health {change}{on_version(report)}", shift), shift.now)
    if shift.now == Health.HEALTHY or shift.now != report.health:
        return news
    if why := report.health_cause:
        return news._replace(cause=cause_text("", why.object, why.message), object=why.object)
    return news._replace(cause=report.health_reason or "")


def finding(shift: Shift, findings: tuple[Finding, ...], where: str = "") -> News:
    """The topic is the finding's code."""
    type_, verb = (
        (EventType.FINDING_RAISED, "raised") if shift.now else (EventType.FINDING_CLEARED, "cleared")
    )
    news = News(type_, sentence(f"Finding {shift.topic} was {verb}{where}", shift), shift.topic)
    if shift.now and (found := next((each for each in findings if each.code == shift.topic), None)):
        return news._replace(cause=cause_text(found.code, found.object, found.message), object=found.object)
    return news
