"""Tells the feed of each plan that its own page would show as late."""

from collector.store import fleet_settings
from collector.store.plan_events import note_risk, note_safety
from dashboard.access.scope import EVERYTHING
from dashboard.queries.fleet import Fleet
from dashboard.queries.plans import get_plan


def announce_risks() -> None:
    fleet = Fleet(EVERYTHING)
    for plan in fleet_settings.load().plans:
        has_dates = plan.due or any(ring.due for ring in plan.rings)
        detail = get_plan(fleet, plan.name) if has_dates else None
        if detail is None or detail.passed_at or not detail.total:
            continue
        passed = {ring.name for ring in detail.rings if ring.passed_at}
        if missed := [each for each in detail.missed if each.ring not in passed]:
            note_risk(plan, missed, fleet.now)
        elif detail.forecast:
            note_safety(plan, fleet.now)
