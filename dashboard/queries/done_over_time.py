"""How much of a wave was done at each time, from the upgrade records of the clusters that match today."""

from bisect import bisect_right
from datetime import datetime

from django.db.models import Case, F, OuterRef, QuerySet, Subquery, When

from collector.models import ClusterSnapshot, Upgrade
from collector.objects.version import Version
from collector.reports import Outcome
from dashboard.queries.answers import DoneAt
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet

MAX_POINTS = 120


def done_over_time(
    fleet: Fleet, clusters: QuerySet[ClusterSnapshot], done: set[int], goal: Version
) -> tuple[DoneAt, ...]:
    """A cluster that is done and was never seen to upgrade to the goal counts as done from the start."""
    snapshot = clusters.filter(**{name: OuterRef(name) for name in ("source", "namespace", "name", "uid")})
    crossings: QuerySet[Upgrade] = fleet.upgrades(Filters()).filter(
        from_order__lt=goal.order, to_order__gte=goal.order, to_order__startswith=goal.order[:6]
    )
    # After drift, or with no kubelet to confirm it, the record's end is too early; the last change is not.
    reached = Case(
        When(outcome=Outcome.COMPLETED, then=F("finished_at")),
        default=Subquery(snapshot.values("valid_from")),
    )
    rows = crossings.order_by("started_at").values_list(
        Subquery(snapshot.values("pk")), "started_at", reached
    )
    start: datetime | None = None
    finished: dict[int, datetime] = {}
    for pk, started_at, reached_at in rows:
        if pk is not None:
            start = start or started_at
            if pk in done:
                finished[pk] = reached_at
    if start is None:
        return ()
    times = sorted(finished.values())
    step = len(times) // MAX_POINTS + 1
    moments = sorted({start, *times[::step], *times[-1:], max(fleet.now, start)})
    return tuple(DoneAt(at, len(done) - len(times) + bisect_right(times, at)) for at in moments)
