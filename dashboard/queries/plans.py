"""Plans: how far each ring has come, and what stops it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db.models import Q
from django.urls import reverse
from msgspec.structs import asdict, replace

from collector.models import ClusterSnapshot
from collector.rules.goals.forecast import Count, Outlook, RingWork, outlook
from collector.rules.goals.plans import Plan, Ring, RingState, Selection
from collector.rules.goals.soak import Hitch
from collector.rules.goals.verdict import Position, Verdict
from collector.store.matching import any_of
from collector.store.rings import NO_RING, ring_number, selects
from collector.times import exact_stamp, stamp
from dashboard.queries import plan_clusters
from dashboard.queries.addresses import Address
from dashboard.queries.answers import DoneAt, Page
from dashboard.queries.done_over_time import chart_start, done_over_time
from dashboard.queries.filters import Filters, Parameter
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import GOALS
from dashboard.queries.parameters import SOURCE
from dashboard.queries.plan_answers import (
    Membership,
    OpenPlan,
    PlanDetail,
    PlanRow,
    Plans,
    PlanSummary,
    RingDetail,
    RingProgress,
)
from dashboard.queries.rings import PlanView, RingCohort, RingView
from dashboard.queries.sources import missing_sources

# Each completes a sentence about a cluster.
_HITCHES = {
    Hitch.OFF_GOAL: "off the goal",
    Hitch.UNAVAILABLE: "Unavailable",
    Hitch.ROLLOUT: "in a rollout",
    Hitch.DEGRADED: "Degraded",
    Hitch.UNCONFIRMED: "not confirmed",
    Hitch.HEALTH_UNKNOWN: "of unknown health",
    Hitch.UNOBSERVED: "not read within staleAfter",
}


def list_plans(fleet: Fleet, filters: Filters) -> Plans:
    """In the order of the configuration."""
    items = tuple(_summary(PlanView(fleet, plan)) for plan in fleet.settings.plans)
    return Plans(items=items, total=len(items), missing_sources=missing_sources(fleet, filters))


def _summary(view: PlanView) -> PlanSummary:
    plan, now = view.plan, view.fleet.now
    summary = PlanSummary(**_base(view), rings=tuple(map(ring_progress, view.rings)))
    if not (plan.due or any(ring.due for ring in plan.rings)):
        return summary
    history = () if summary.passed_at else _history(view, DoneAt(now, summary.done, summary.total))
    return replace(summary, missed=_outlook(view, summary.rings, history).missed)


def _outlook(view: PlanView, rings: Iterable[RingProgress], history: Iterable[DoneAt]) -> Outlook:
    counts = [Count(point.at, point.done, point.counted) for point in history]
    return outlook(view.plan, list(map(_work, view.plan.rings, rings)), counts, view.fleet.now)


def progress_of_rings(fleet: Fleet) -> Iterator[tuple[str, RingProgress]]:
    """Each ring with the name of its plan. Unlike `list_plans`, it reads no history for a forecast."""
    for plan in fleet.settings.plans:
        yield from ((plan.name, ring_progress(ring)) for ring in PlanView(fleet, plan).rings)


def count_clusters(fleet: Fleet, name: str) -> int:
    view = plan_view(fleet, name)
    return view.clusters.count() if view else 0


def get_plan(fleet: Fleet, name: str) -> PlanDetail | None:
    if (view := plan_view(fleet, name)) is None:
        return None
    base = _base(view)
    early = [(ring.ring.name, cohort) for ring in view.rings for cohort in ring.out_of_order]
    rings = tuple(_detail(view, ring) for ring in view.rings)
    history = _history(view, DoneAt(fleet.now, base["done"], base["total"]))
    ahead = _outlook(view, rings, history)
    return PlanDetail(
        **base,
        soak_tolerance_seconds=int(view.plan.soak_tolerance.total_seconds()),
        rings=rings,
        unassigned=plan_clusters.sample(view, [(None, cohort) for cohort in view.unassigned]),
        out_of_order=plan_clusters.sample(view, [*early]),
        history=history,
        forecast=ahead.forecast,
        no_forecast=ahead.no_forecast,
        missed=ahead.missed,
    )


def _work(ring: Ring, progress: RingProgress) -> RingWork:
    seconds = progress.soak_left_seconds
    return RingWork(
        ring,
        progress.state,
        left=progress.total - progress.done,
        soak_left=None if seconds is None else timedelta(seconds=seconds),
        passed_at=progress.passed_at,
        unread=bool(progress.missing_sources),
    )


def plan_rows(
    fleet: Fleet, name: str, is_listed: Callable[[PlanRow], bool], window: slice
) -> Page[PlanRow] | None:
    """The clusters that the plan selects. `is_listed` is asked once for each cohort, and sees no address."""
    if (view := plan_view(fleet, name)) is None:
        return None
    causes: dict[int, list[str]] = defaultdict(list)
    for ring in view.rings:
        for cause, _, cohort in map(_trouble, ring.troubled) if ring.passed_at else _stops(ring):
            causes[id(cohort)].append(cause)
    page = plan_clusters.rows(view, causes, is_listed, window)
    shown = {row.ring for row in page.items}
    ends: dict[str | None, datetime | None] = {
        each.ring.name: ring_progress(each).soak_ends_at for each in view.rings if each.ring.name in shown
    }
    return replace(page, items=tuple(replace(row, soak_ends_at=ends.get(row.ring)) for row in page.items))


def plan_view(fleet: Fleet, name: str) -> PlanView | None:
    return next((PlanView(fleet, plan) for plan in fleet.settings.plans if plan.name == name), None)


def open_plans(fleet: Fleet) -> list[OpenPlan]:
    """Only counts, so a plan that is open costs one query over the fleet, and a finished plan none."""
    found = []
    for plan in fleet.settings.plans:
        view = PlanView(fleet, plan, counts_only=True)
        # A ring that is empty to a limited reader never passes for that reader.
        waiting = (
            ring for ring in view.rings if not ring.passed_at and (ring.total or not fleet.scope.is_limited)
        )
        if ring := next(waiting, None):
            found.append(
                OpenPlan(**_heading(fleet, plan), **_counts(view), ring=ring.ring.name, state=ring.state)
            )
    return found


def rings_of(fleet: Fleet, address: Address) -> list[Membership]:
    """The plans that select the cluster, each with the cluster's ring."""
    ids = {view.report.name: pk for pk, view in fleet.views.items()}
    sources = fleet.counted(Filters({SOURCE: (address.source,)}))
    cluster = fleet.clusters(sources).filter(
        source=ids.get(address.source), namespace=address.namespace, name=address.name
    )
    found = []
    for plan in fleet.settings.plans:
        numbered = cluster.filter(selects(plan, ids)).annotate(ring=ring_number(plan, ids))
        for number in numbered.values_list("ring", flat=True):
            ring = None if number == NO_RING else plan.rings[number]
            name, due = (ring.name, ring.due or plan.due) if ring else (None, plan.due)
            found.append(
                Membership(plan=plan.name, url=_url(fleet, plan), goal=plan.goal, ring=name, due=due)
            )
    return found


def _url(fleet: Fleet, plan: Plan) -> str:
    url = reverse("api:plan", args=[plan.name])
    return f"{url}?at={exact_stamp(fleet.at)}" if fleet.at else url


def _heading(fleet: Fleet, plan: Plan) -> dict[str, Any]:
    return {"name": plan.name, "url": _url(fleet, plan), "goal": plan.goal, "due": plan.due}


def _counts(view: PlanView) -> dict[str, Any]:
    return {
        "total": sum(ring.total for ring in view.rings),
        "done": sum(ring.verdicts[Verdict.DONE] for ring in view.rings),
    }


def _base(view: PlanView) -> dict[str, Any]:
    passes = [ring.passed_at for ring in view.rings]
    doubts = {doubt.name: doubt for ring in view.rings for doubt in ring.missing_sources}
    return {
        **_heading(view.fleet, view.plan),
        **_counts(view),
        **_selection(view.fleet, view.plan),
        "at": view.fleet.now,
        "passed_at": max(filter(None, passes)) if all(passes) else None,
        "limited": view.fleet.scope.is_limited,
        "missing_sources": tuple(doubts[name] for name in sorted(doubts)),
    }


def _selection(fleet: Fleet, selection: Selection) -> dict[str, Any]:
    """Without the names of sources and namespaces that the reader may not see."""
    granted = {grant.namespace for grant in fleet.scope.grants}
    return {
        "selector": selection.selector,
        "sources": tuple(
            name for name in selection.sources if fleet.scope.namespaces_in(name) != frozenset()
        ),
        "namespaces": tuple(name for name in selection.namespaces if granted & {None, name}),
    }


def _size(cohorts: Iterable[RingCohort]) -> int:
    return sum(cohort.size for cohort in cohorts)


def _clusters_are(count: int) -> str:
    return "1 cluster is" if count == 1 else f"{count} clusters are"


def ring_progress(view: RingView) -> RingProgress:
    soak, stopped = view.soak, _why_stopped(view)
    positions: Counter[Position] = Counter()
    for cohort in view.cohorts:
        positions[cohort.judged.position] += cohort.size
    return RingProgress(
        **_selection(view.fleet, view.ring),
        name=view.ring.name,
        state=view.state,
        reason=_reason(view),
        total=view.total,
        done=view.verdicts[Verdict.DONE],
        positions={place: positions[place] for place in Position},
        due=view.ring.due,
        soak_seconds=int(view.ring.soak.total_seconds()),
        soak_ends_at=max(soak.ends_at, view.fleet.now) if soak and soak.ends_at and not stopped else None,
        soak_left_seconds=int(soak.left.total_seconds()) if soak else None,
        clock_stopped=stopped,
        passed_at=view.passed_at,
        troubled=_size(view.troubled),
        moved_on=_size(view.moved_on),
        out_of_order=_size(view.out_of_order),
        missing_sources=view.missing_sources,
    )


def _why_stopped(view: RingView) -> str | None:
    if view.soak is None:
        return None
    hitches = [
        f"{_clusters_are(count)} {_HITCHES[hitch]}." for hitch, count in sorted(view.soak.stopped.items())
    ]
    holding = {view.fleet.views[source].report.name for cohort in view.cohorts for source in cohort.sources}
    unread = [doubt.message for doubt in view.missing_sources if doubt.name in holding]
    return " ".join([*hitches, *unread]) or None


def _reason(view: RingView) -> str:
    behind, doubts = view.verdicts[Verdict.NOT_DONE], view.doubts
    match view.state:
        case RingState.PASSED:
            troubled = _size(view.troubled)
            since = f" Now {_clusters_are(troubled)} off the goal or Unavailable." if troubled else ""
            if moved_on := _size(view.moved_on):
                since += f" {_clusters_are(moved_on)} now in a later upgrade."
            return f"Its clusters met the goal{' and served the soak' if view.ring.soak else ''}.{since}"
        case RingState.SOAKING:
            return " ".join(["Every cluster meets the goal.", *_restart(view), *doubts])
        case RingState.UNKNOWN if not view.total:
            skipped = "Every cluster that matches is being created or deleted."
            return " ".join([skipped if view.cohorts else "No cluster matches.", *doubts])
        case RingState.UNKNOWN:
            return " ".join([f"{_clusters_are(view.verdicts[Verdict.UNKNOWN])} not confirmed.", *doubts])
        case RingState.OPEN:
            return f"{_clusters_are(behind)} still to go."
        case RingState.WAITING:
            return "An earlier ring has not passed."


def _restart(view: RingView) -> Iterator[str]:
    if view.soak and view.soak.restart:
        at, hitch = view.soak.restart
        yield f"The soak started again because a cluster was {_HITCHES[hitch]} at {stamp(at)}."


def _detail(plan: PlanView, view: RingView) -> RingDetail:
    grouped = partial(plan_clusters.by_cause, plan, view.ring.name)
    blocked = ((stop.reason, stop.message, each) for each in view.cohorts for stop in _one_per_reason(each))
    return RingDetail(
        **asdict(ring_progress(view)),
        stops=() if view.passed_at else grouped(_stops(view)),
        ready=_size(cohort for cohort in view.cohorts if cohort.judged.ready),
        not_ready=grouped(blocked),
        trouble=grouped(map(_trouble, view.troubled)),
    )


def _one_per_reason(cohort: RingCohort) -> Iterable[Any]:
    return {stop.reason: stop for stop in cohort.judged.blockers or ()}.values()


def _stops(view: RingView) -> Iterator[tuple[str, str, RingCohort]]:
    for cohort in view.cohorts:
        judged = cohort.judged
        if judged.verdict in (Verdict.NOT_DONE, Verdict.UNKNOWN):
            waits = judged.position in (Position.STALLED, Position.HELD)
            yield (waits and judged.cause) or judged.position, judged.reason, cohort
    for hitch, cohort in view.holds_up_soak:
        yield hitch, f"It is {_HITCHES[hitch]}, so its soak does not go on", cohort


def _trouble(cohort: RingCohort) -> tuple[str, str, RingCohort]:
    if cohort.is_behind:
        return Hitch.OFF_GOAL, cohort.judged.reason, cohort
    return Hitch.UNAVAILABLE, "It is Unavailable", cohort


def _history(view: PlanView, latest: DoneAt) -> tuple[DoneAt, ...]:
    plan, ids = view.plan, view.source_ids
    in_a_ring = Q(selects(plan, ids), any_of(selects(ring, ids) for ring in plan.rings))
    if (start := chart_start(view.fleet, view.clusters.filter(in_a_ring), plan.goal)) is None:
        return ()
    # A filter's value is part of the key under which the points are cached.
    members: Parameter[Plan | None] = Parameter(
        "plan", "", None, where={ClusterSnapshot: lambda _: in_a_ring}
    )
    goal = {GOALS[key]: texts for key, texts in plan.goal.query.items()}
    filters = Filters({**goal, members: plan})
    return (*done_over_time(view.fleet, filters, start), latest)
