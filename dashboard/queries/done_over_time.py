"""How much of a wave was done at each time. A point is counted from the snapshots, as `wave?at=` counts."""

import hashlib
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache as memoized

from django.core.cache import cache
from django.db.models import Count, Exists, Min, OuterRef, QuerySet

from collector.models import ClusterSnapshot, Coverage
from collector.objects.version import Version
from collector.rules.goals.verdict import Verdict
from dashboard.queries.answers import DoneAt
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.parameters import SOURCE

# Each point that is not in the cache costs one pass over the fleet, however long the history is.
MAX_STEPS = 24
_SHORTEST_STEP = timedelta(minutes=1)
_CACHE_SECONDS = 24 * 60 * 60
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Whether the source was stale, and a snapshot's `state` and `gate_facts`.
Facts = tuple[bool, str, str]


def first_asked(fleet: Fleet, clusters: QuerySet[ClusterSnapshot], goal: Version) -> datetime | None:
    """When the first of these clusters began an upgrade that reaches the goal."""
    crossings = fleet.upgrades(Filters()).filter(
        from_order__lt=goal.order, to_order__gte=goal.order, to_order__startswith=goal.order[:6]
    )
    same = clusters.filter(**{name: OuterRef(name) for name in ("source", "namespace", "name", "uid")})
    return crossings.filter(Exists(same)).order_by("started_at").values_list("started_at", flat=True).first()


def done_over_time(
    fleet: Fleet, filters: Filters, start: datetime, judge: Callable[[bool, str, str], Verdict]
) -> list[DoneAt]:
    """The points from `start` up to, and without, the fleet's own time. `judge` takes the `Facts`."""
    judge = memoized(judge)
    points = []
    for at in _moments(_first_known(fleet, filters, start), fleet.now):
        verdicts: Counter[Verdict] = Counter()
        for facts, clusters in _cached_counts(fleet, filters, at).items():
            verdicts[judge(*facts)] += clusters
        points.append(DoneAt(at, verdicts[Verdict.DONE], verdicts.total() - verdicts[Verdict.SKIPPED]))
    return points


def _first_known(fleet: Fleet, filters: Filters, start: datetime) -> datetime:
    """An upgrade can have begun before the first reading, or in a time that was pruned."""
    views = fleet.counted(filters)
    runs = Coverage.objects.filter(source__in=[view.id for view in views])
    limits = [runs.aggregate(first=Min("first_at"))["first"], *(view.pruned_before for view in views)]
    return max([start, *filter(None, limits)])


def _moments(start: datetime, end: datetime) -> list[datetime]:
    """The start, and then round times. The step only ever doubles, so later requests reuse the points."""
    step = _SHORTEST_STEP
    while end - start > step * MAX_STEPS:
        step *= 2
    first = start - (start - _EPOCH) % step + step
    return [at for at in (start, *(first + step * n for n in range(MAX_STEPS))) if at < end]


def _cached_counts(fleet: Fleet, filters: Filters, at: datetime) -> Counter[Facts]:
    narrowing = [(p.name, value) for p, value in filters.given.items() if p.where or p is SOURCE]
    revisions = [view.revision_at(at) for view in fleet.named(filters)]
    digest = hashlib.sha256(repr((fleet.scope, narrowing, revisions, at)).encode()).hexdigest()
    key = f"done-over-time:{digest}"
    counts: Counter[Facts] | None = cache.get(key)
    if counts is None:
        counts = _counts(Fleet(fleet.scope, at), filters)
        cache.set(key, counts, _CACHE_SECONDS)
    return counts


def _counts(then: Fleet, filters: Filters) -> Counter[Facts]:
    rows = matching_clusters(then, filters, then.counted(filters))
    counts: Counter[Facts] = Counter()
    groups = rows.values_list("source", "state", "gate_facts").annotate(clusters=Count("*"))
    for source, state, gate_facts, clusters in groups:
        counts[then.views[source].report.stale, state, gate_facts] += clusters
    return counts
