"""Keeps when each ring passed, so that neither later trouble nor pruning undoes it."""

import logging
from datetime import datetime

import msgspec
from django.db import transaction

from collector.models import RingRecord, Source
from collector.rules.goals.plans import Plan
from collector.store import fleet_settings
from collector.store.plan_events import announce_pass
from collector.store.ring_history import Search, search
from collector.store.rings import RingExtent

logger = logging.getLogger(__name__)


def load(plan: Plan) -> dict[str, Search]:
    """By ring. `passed_at` holds whatever has become of the ring's selector or soak since."""
    return {
        row.ring: Search(passed_at=row.passed_at) if row.passed_at else msgspec.convert(row.search, Search)
        for row in RingRecord.objects.filter(plan=plan.name, goal_digest=plan.goal_digest)
    }


def record_passes(now: datetime) -> None:
    """For workers and commands. Any number may run at once."""
    for plan in fleet_settings.load().plans:
        stored, sources = load(plan), list(Source.objects.defer("cursors"))
        for number, ring in enumerate(plan.rings):
            earlier = stored.get(ring.name, Search())
            if earlier.passed_at:
                continue
            extent = RingExtent(plan, number, sources)
            if (found := search(extent, now, [earlier])) != earlier:
                _save(extent, found, was_followed=earlier != Search())


def _save(extent: RingExtent, found: Search, *, was_followed: bool) -> None:
    """A pass that the first search of a ring finds is history, and no event."""
    plan, ring = extent.plan, extent.ring.name
    record, _ = RingRecord.objects.get_or_create(plan=plan.name, ring=ring, goal_digest=plan.goal_digest)
    not_passed = RingRecord.objects.filter(pk=record.pk, passed_at=None)
    with transaction.atomic():
        # Of two workers that find the same pass, only one changes the row.
        changed = not_passed.update(passed_at=found.passed_at, search=msgspec.to_builtins(found))
        if changed and found.passed_at:
            logger.info("The ring %s of the plan %s has passed.", ring, plan.name)
            if was_followed:
                announce_pass(extent, found.passed_at)
