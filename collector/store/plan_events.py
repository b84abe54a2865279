"""The events of plans. A message holds only what the plan itself says, which every reader may see."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction

from collector.durations import duration_text
from collector.events import EventKind, EventType
from collector.models import Coverage, PlanRisk
from collector.reports import ObjectRef
from collector.rules.goals.forecast import MissedDate
from collector.rules.goals.plans import Plan
from collector.rules.history.news import News
from collector.store import events
from collector.store.rings import RingExtent

# A forecast that wavers around a due date is one risk, and not a new one each time.
SAFE_AFTER = timedelta(days=1)
_NOTED_EVERY = timedelta(hours=1)


def announce_pass(extent: RingExtent, passed_at: datetime) -> None:
    """Call it last in the transaction that stores the pass. What a first read shows is no news."""
    if not Coverage.objects.filter(source__in=extent.sources, first_at__lt=passed_at).exists():
        return
    plan, ring = extent.plan, extent.ring
    soak = f", after a soak of {duration_text(ring.soak)}" if ring.soak else ""
    message = f"Ring {ring.name} of plan {plan.name} ({plan.goal.title}) passed{soak}."
    news = News(EventType.RING_PASSED, message, object=ObjectRef("Ring", ring.name))
    events.append([events.row_of(news, passed_at, EventKind.PLAN, name=plan.name)])


@transaction.atomic
def note_risk(plan: Plan, missed: Sequence[MissedDate], now: datetime) -> None:
    """`missed` are the dates that rings still to pass will miss. Of two workers, one announces the risk."""
    risk, is_new = PlanRisk.objects.get_or_create(
        plan=plan.name, goal_digest=plan.goal_digest, defaults={"found_at": now}
    )
    if now - risk.found_at >= _NOTED_EVERY:
        PlanRisk.objects.filter(pk=risk.pk).update(found_at=now)
    if is_new:
        first = min(missed, key=lambda each: each.due)
        whose = f"ring {first.ring}'s" if first.ring else "its"
        message = f"Plan {plan.name} ({plan.goal.title}) is at risk of missing {whose} due date, {first.due}."
        cause = " ".join(each.message for each in missed)
        news = News(EventType.PLAN_AT_RISK, message, cause=cause)
        events.append([events.row_of(news, now, EventKind.PLAN, name=plan.name)])


def note_safety(plan: Plan, now: datetime) -> None:
    """For a plan whose forecast meets every date."""
    PlanRisk.objects.filter(plan=plan.name, found_at__lte=now - SAFE_AFTER).delete()
