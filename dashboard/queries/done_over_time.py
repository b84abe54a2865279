"""How much of a wave was done at each time. A point is counted from the snapshots, as `wave?at=` counts."""

import hashlib
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar, cast

from django.core.cache import cache
from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from collector.models import ClusterSnapshot, Coverage, Upgrade
from collector.objects.version import Version
from collector.rules.goals.goal import Goal
from collector.rules.goals.verdict import Verdict
from collector.store.subjects import SUBJECT, SubjectCells, columns_asked, with_subject
from dashboard.queries.answers import DoneAt
from dashboard.queries.cohorts import STALE, judged_cohort
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.goal_parameters import asks_for_health, goal_of
from dashboard.queries.matching import any_of
from dashboard.queries.parameters import SOURCE

# Each point that is not in the cache costs one pass over the fleet, however long the history is.
MAX_STEPS = 24
_SHORTEST_STEP = timedelta(minutes=1)
_CACHE_SECONDS = 24 * 60 * 60
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# No record says when work on a class, a runtime or an image began.
_DAYS_WITHOUT_A_START = timedelta(days=7)

T = TypeVar("T")
# Whether the source was stale, and what a snapshot says.
Facts = tuple[bool, SubjectCells]


def chart_start(fleet: Fleet, clusters: QuerySet[ClusterSnapshot], goal: Goal) -> datetime | None:
    starts = [_first_asked(fleet, clusters, goal.floors) if goal.version else None, goal.created_after]
    if goal.to_class or goal.runtime or goal.os_image:
        # From midnight, so that a day's requests share the first point.
        starts.append(fleet.now.replace(hour=0, minute=0, second=0, microsecond=0) - _DAYS_WITHOUT_A_START)
    return min(filter(None, starts), default=None)


def _crosses(floor: Version) -> Q:
    return Q(from_order__lt=floor.order, to_order__gte=floor.order, to_order__startswith=floor.order[:6])


def _first_asked(
    fleet: Fleet, clusters: QuerySet[ClusterSnapshot], floors: tuple[Version, ...]
) -> datetime | None:
    """When the first of these clusters began an upgrade that reaches a floor."""
    # `clusters` applies the scope. A condition on sources here would lead SQLite away from the index on time.
    crossings = Upgrade.objects.filter(
        any_of(map(_crosses, floors)), Q(started_at__lte=fleet.at) if fleet.at else Q()
    )
    same = clusters.filter(**{name: OuterRef(name) for name in ("source", "namespace", "name", "uid")})
    return crossings.filter(Exists(same)).order_by("started_at").values_list("started_at", flat=True).first()


def done_over_time(fleet: Fleet, filters: Filters, start: datetime) -> list[DoneAt]:
    """The points from `start` up to, and without, the fleet's own time. A soak is not taken into account."""
    goal, healthy = goal_of(filters), asks_for_health(filters)
    narrowing = [(p.name, value) for p, value in filters.given.items() if p.where or p is SOURCE]
    question = repr((fleet.scope, narrowing, columns_asked(goal)))

    def point(at: datetime, key: str) -> DoneAt:
        # Other goals share the counts, which are the costly part.
        counts = _cached(key, lambda: _counts(Fleet(fleet.scope, at), filters))
        verdicts: Counter[Verdict] = Counter()
        for (stale, subject), clusters in counts.items():
            verdicts[judged_cohort(goal, healthy, stale, STALE if stale else "", subject, "").verdict] += (
                clusters
            )
        return DoneAt(at, verdicts[Verdict.DONE], verdicts.total() - verdicts[Verdict.SKIPPED])

    points = []
    for at in _moments(_first_known(fleet, filters, start), fleet.now):
        key = repr((question, at, [view.revision_at(at) for view in fleet.named(filters)]))
        points.append(_cached(repr((key, goal, healthy)), partial(point, at, key)))
    return points


def _first_known(fleet: Fleet, filters: Filters, start: datetime) -> datetime:
    """An upgrade can have begun before the first reading, or in a time that was pruned."""
    views = fleet.counted(filters)

    def first_reading() -> datetime | None:
        runs = Coverage.objects.filter(source__in=[view.id for view in views])
        return cast(datetime | None, runs.aggregate(first=Min("first_at"))["first"])

    # Later polls do not move a source's first reading.
    key = repr([(view.id, view.row.revision, view.pruned_before, not view.row.observed_at) for view in views])
    limits = [_cached(key, first_reading), *(view.pruned_before for view in views)]
    return max([start, *filter(None, limits)])


def _moments(start: datetime, end: datetime) -> list[datetime]:
    """The start, and then round times. The step only ever doubles, so later requests reuse the points."""
    step = _SHORTEST_STEP
    while end - start > step * MAX_STEPS:
        step *= 2
    first = start - (start - _EPOCH) % step + step
    return [at for at in (start, *(first + step * n for n in range(MAX_STEPS))) if at < end]


def _cached(key: str, make: Callable[[], T]) -> T:
    digest = hashlib.sha256(key.encode()).hexdigest()
    return cast(T, cache.get_or_set(f"done-over-time:{digest}", make, _CACHE_SECONDS))


def _counts(then: Fleet, filters: Filters) -> Counter[Facts]:
    rows = matching_clusters(then, filters, then.counted(filters))
    counts: Counter[Facts] = Counter()
    groups = with_subject(rows, goal_of(filters)).values_list("source", *SUBJECT)
    for source, *subject, clusters in groups.annotate(clusters=Count("*")):
        counts[then.views[source].report.stale, tuple(subject)] += clusters
    return counts
