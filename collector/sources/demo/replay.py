"""The readings that polls of a simulated site would have given, without those that found nothing new."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec.structs import replace

from collector.objects.parse import reading_of
from collector.objects.reading import Batch, Reading
from collector.objects.records import Record
from collector.sources.demo.plans import Plan
from collector.sources.demo.sites import Site
from collector.sources.demo.timeline import life_of


def replay(
    site: Site, since: datetime, until: datetime, next_poll: Callable[[datetime], datetime]
) -> Iterator[tuple[datetime, Reading]]:
    """Changes only, oldest first. `next_poll` gives the poll that sees what happened at some time."""
    # None stands for the classes and whatever else belongs to no cluster.
    moments: dict[Plan | None, set[datetime]] = {plan: life_of(plan).moments() for plan in site.plans}
    moments[None] = {at for plan in site.classes for at in (plan.flawed_at, *plan.edits) if at}
    moments[None] |= {site.core_upgraded_at} if site.core_upgraded_at else set()
    changed: dict[datetime, list[Plan | None]] = defaultdict(list)
    for plan, times in moments.items():
        for poll in {since, *(min(next_poll(at), until) for at in times if since < at <= until)}:
            changed[poll].append(plan)

    kinds = reading_of(site.objects(until)).batches
    held: dict[Plan | None, list[Record]] = {}
    for poll, plans in sorted(changed.items()):
        before = [record for plan in plans for record in held.get(plan, ())]
        for plan in plans:
            held[plan] = reading_of(
                site.objects_of([plan], poll) if plan else site.shared_objects(poll)
            ).records
        after = [record for plan in plans for record in held[plan]]
        yield poll, Reading(batches=[_changes(kind, before, after) for kind in kinds])


def _changes(kind: Batch, before: list[Record], after: list[Record]) -> Batch:
    records = [record for record in after if record.kind == kind.kind]
    gone = {record.key for record in before if record.kind == kind.kind} - {record.key for record in records}
    return replace(kind, records=records, deleted=sorted(gone), changes_only=True)
