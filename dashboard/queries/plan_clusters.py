"""The clusters that a plan's answers name: a few of each group, or all with their dates."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from django.db.models import Max, Min, QuerySet
from django.urls import reverse
from msgspec.structs import replace

from collector.models import ClusterSnapshot
from collector.rules.goals.goal import Goal
from collector.rules.goals.verdict import Verdict
from collector.store.bulk import chunks
from collector.store.columns import split_labels, split_tags
from collector.store.json_arrays import AtAddresses
from collector.store.subjects import IDENTITY, SUBJECT, Identity, with_subject
from dashboard.queries.addresses import Address
from dashboard.queries.answers import Page
from dashboard.queries.cohorts import judged_cohort
from dashboard.queries.filters import Filters
from dashboard.queries.plan_answers import CauseGroup, ClusterSample, PlanCluster, PlanRow
from dashboard.queries.rings import PlanView, RingCohort, RingView

EXAMPLES, LISTED = 5, 50
# The history of more clusters than a page shows is read in one pass.
_MOST_ADDRESSES = 200
# Most clusters of a plan arrived within this time, so their older history need not be read.
_LATELY = timedelta(days=30)
_Times = dict[Identity, datetime]
# A cohort, with the name of its ring.
Placed = tuple[str | None, RingCohort]


def sample(view: PlanView, cohorts: list[Placed], most: int = LISTED) -> ClusterSample:
    first = islice(_addressed(view, cohorts), most)
    base = reverse("api:clusters")
    items = (PlanCluster(**_fields(view, base, address, placed)) for address, _, placed in first)
    return ClusterSample(total=sum(cohort.size for _, cohort in cohorts), items=tuple(items))


def by_cause(
    view: PlanView, ring: str, caused: Iterable[tuple[str, str, RingCohort]]
) -> tuple[CauseGroup, ...]:
    """From each cohort's cause and message. The largest group comes first."""
    alike: dict[str, list[tuple[str, RingCohort]]] = defaultdict(list)
    for cause, message, cohort in caused:
        alike[str(cause)].append((message, cohort))
    groups = []
    for cause, members in alike.items():
        found = sample(view, [(ring, cohort) for _, cohort in members], EXAMPLES)
        message, _ = min(members, key=lambda member: (-member[1].size, member[0]))
        groups.append(CauseGroup(cause=cause, message=message, total=found.total, items=found.items))
    return tuple(sorted(groups, key=lambda group: (-group.total, group.cause)))


def rows(
    view: PlanView, causes: Mapping[int, list[str]], is_listed: Callable[[PlanRow], bool], window: slice
) -> Page[PlanRow]:
    """By ring and then by address. Those in no ring come last. `causes` is by the `id` of each cohort."""
    by_ring: list[list[Placed]] = []
    shared: dict[int, PlanRow] = {}
    for ring in (*view.rings, None):
        name, cohorts = (ring.ring.name, ring.cohorts) if ring else (None, view.unassigned)
        early = {id(cohort) for cohort in ring.out_of_order} if ring else set()
        for cohort in cohorts:
            shared[id(cohort)] = _shared_row(view, ring, cohort, causes, id(cohort) in early)
        by_ring.append([(name, cohort) for cohort in cohorts if is_listed(shared[id(cohort)])])
    ordered = chain.from_iterable(_addressed(view, each) for each in by_ring)
    shown = list(islice(ordered, window.start, window.stop))
    done = [cluster for _, cluster, (_, cohort) in shown if cohort.judged.verdict is Verdict.DONE]
    base, done_at = reverse("api:clusters"), _done_since(view, done)
    own = _own_fields(
        view, {id(cohort): cohort for _, _, (_, cohort) in shown}.values(), {each for _, each, _ in shown}
    )
    items = (
        replace(
            shared[id(placed[1])],
            **_fields(view, base, address, placed),
            done_at=done_at.get(cluster),
            **own.get(cluster, {}),
        )
        for address, cluster, placed in shown
    )
    return Page(items=tuple(items), total=sum(cohort.size for each in by_ring for _, cohort in each))


def _own_fields(
    view: PlanView, cohorts: Iterable[RingCohort], shown: set[Identity]
) -> dict[Identity, dict[str, Any]]:
    """The fields of a row that differ within a cohort."""
    keys = view.fleet.settings.labels
    clusters = {pk: cluster for cohort in cohorts for cluster, pk in cohort.members if cluster in shown}
    snapshots = ClusterSnapshot.objects.values_list("pk", "labels", "findings")
    return {
        clusters[pk]: {
            "labels": {key: value for key, value in split_labels(labels).items() if key in keys},
            "findings": tuple(split_tags(findings)),
        }
        for chunk in chunks(clusters)
        for pk, labels, findings in snapshots.filter(pk__in=chunk)
    }


def _shared_row(
    view: PlanView, ring: RingView | None, cohort: RingCohort, causes: Mapping[int, list[str]], early: bool
) -> PlanRow:
    """What the rows of a cohort's clusters have in common. Its address is blank."""
    return PlanRow(
        **_fields(view, "", ("", "", ""), (ring.ring.name if ring else None, cohort)),
        ring_state=ring.state if ring else None,
        out_of_order=early,
        rollout=cohort.subject.rollout,
        ready=cohort.judged.ready,
        causes=tuple(causes.get(id(cohort), ())),
        blockers=tuple(dict.fromkeys(stop.reason for stop in cohort.judged.blockers or ())),
        done_at=None,
        soak_ends_at=None,
        passed_at=ring.passed_at if ring else None,
        due=(ring.ring.due if ring else None) or view.plan.due,
    )


def _addressed(view: PlanView, cohorts: list[Placed]) -> Iterator[tuple[tuple[str, ...], Identity, Placed]]:
    """In order of address. A source's clusters are sorted only once they are reached."""
    for name, pk in sorted(view.source_ids.items()):
        here = (placed for placed in cohorts if pk in placed[1].parts)
        own = ((cluster, placed) for placed in here for cluster in placed[1].parts[pk].snapshots)
        for cluster, placed in sorted(own, key=itemgetter(0)):
            yield (name, cluster[1], cluster[2]), cluster, placed


def _fields(view: PlanView, base: str, parts: tuple[str, ...], placed: Placed) -> dict[str, Any]:
    address, (ring, cohort) = Address(*parts), placed
    return {
        **address._asdict(),
        "url": address.under(base, view.fleet.at),
        "ring": ring,
        "position": cohort.judged.position,
        "verdict": cohort.judged.verdict,
        "reason": cohort.judged.reason,
        "health": cohort.subject.facts.health,
    }


def _done_since(view: PlanView, clusters: list[Identity]) -> dict[Identity, datetime]:
    """When each cluster was last not done, or else when its history begins."""
    fleet, goal = view.fleet, view.plan.goal
    if len(clusters) > _MOST_ADDRESSES:
        began, arrived = _arrivals(goal, fleet.clusters_so_far(fleet.counted(Filters())))
        return began | arrived
    # These clusters are in scope. With a condition on sources too, SQLite would read all their history.
    so_far = ClusterSnapshot.objects.filter(valid_from__lte=fleet.now)
    _, lately = _arrivals(goal, so_far.filter(AtAddresses(clusters), valid_from__gt=fleet.now - _LATELY))
    began, arrived = _arrivals(goal, so_far.filter(AtAddresses(set(clusters) - lately.keys())))
    return began | arrived | lately


def _arrivals(goal: Goal, snapshots: QuerySet[ClusterSnapshot]) -> tuple[_Times, _Times]:
    """When each cluster's snapshots begin, and when the last one that was not done ended."""
    grouped = with_subject(snapshots, goal).values_list(*IDENTITY, *SUBJECT)
    began: _Times = {}
    arrived: _Times = {}
    for *cells, first, last in grouped.annotate(first=Min("valid_from"), last=Max("valid_to")).iterator():
        cluster, subject = tuple(cells[: len(IDENTITY)]), tuple(cells[len(IDENTITY) :])
        began[cluster] = min(first, began.get(cluster, first))
        if last and judged_cohort(goal, False, False, "", subject, "").verdict is not Verdict.DONE:
            arrived[cluster] = max(last, arrived.get(cluster, last))
    return began, arrived
