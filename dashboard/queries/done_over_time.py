"""How much of a wave was done at each time, from the upgrade records of the clusters that match today."""

from bisect import bisect_right
from datetime import UTC, datetime
from typing import Any

from django.db.models import Case, F, FloatField, Func, OuterRef, Subquery, When

from collector.reports import Outcome
from collector.rules.goals.verdict import Verdict
from dashboard.queries.answers import DoneAt
from dashboard.queries.cohorts import IDENTITY, Cohorts, Identity
from dashboard.queries.filters import Filters
from dashboard.queries.json_arrays import json_arrays, rows_of

MAX_POINTS = 120


class _Seconds(Func):
    """A time in whole seconds since 1970. Thousands of datetimes would cost more than the rest of a wave."""

    template = "FLOOR(DATE_PART('epoch', %(expressions)s))"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra_context: Any) -> Any:
        return self.as_sql(compiler, connection, template="STRFTIME('%%%%s', %(expressions)s) + 0")


def done_over_time(cohorts: Cohorts) -> tuple[DoneAt, ...]:
    """A cluster that is done, and was never seen to upgrade to the goal, was done from the start."""
    # Where no cluster can match, Django drops the subquery below, and its cell would come back short.
    if not cohorts.all:
        return ()
    fleet, clusters, goal = cohorts.fleet, cohorts.clusters, cohorts.goal
    is_done: dict[Identity, bool] = {}
    for cohort in cohorts.all:
        is_done |= dict.fromkeys(cohort.snapshots, cohort.verdict is Verdict.DONE)
    crossings = fleet.upgrades(Filters()).filter(
        from_order__lt=goal.order, to_order__gte=goal.order, to_order__startswith=goal.order[:6]
    )
    # After drift, or with no kubelet to confirm it, the record's end is too early; the last change is not.
    last_change = clusters.filter(**{name: OuterRef(name) for name in IDENTITY}).values("valid_from")
    reached = Case(
        When(outcome=Outcome.COMPLETED, then=F("finished_at")),
        When(outcome=Outcome.IN_PROGRESS, then=F("started_at")),
        default=Subquery(last_change),
    )
    starts: list[float] = []
    finished: dict[Identity, float] = {}
    cells = crossings.aggregate(**json_arrays(*IDENTITY, _Seconds("started_at"), _Seconds(reached)))
    for row in rows_of(cells.values()):
        if (cluster := row[:-2]) in is_done:
            starts.append(row[-2])
            if is_done[cluster]:
                finished[cluster] = max(row[-1], finished.get(cluster, 0))
    if not starts:
        return ()
    times = sorted(finished.values())
    already = sum(is_done.values()) - len(times)
    moments = {min(starts), *times[:: len(times) // MAX_POINTS + 1], *times[-1:]}
    moments.add(max(*moments, int(fleet.now.timestamp())))
    return tuple(
        DoneAt(datetime.fromtimestamp(at, UTC), already + bisect_right(times, at)) for at in sorted(moments)
    )
