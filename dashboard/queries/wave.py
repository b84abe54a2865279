"""Where the matching clusters stand on the way to a goal: the gate's verdict, and the wave around it."""

from collections import Counter, defaultdict
from typing import Any

from msgspec.structs import asdict

from collector.reports import Health, WaitReason
from collector.rules.goals.goal import Goal
from collector.rules.goals.readiness import BlockerReason
from collector.rules.goals.soak import Soak, ends_at
from collector.rules.goals.typos import far_goal_warning
from collector.rules.goals.verdict import Position, Verdict
from dashboard.queries.answers import (
    BlockerTotal,
    ClusterSoak,
    DoneAt,
    Gate,
    GateVerdict,
    JudgedScope,
    Stall,
    Wave,
    WaveCluster,
)
from dashboard.queries.clusters import summaries
from dashboard.queries.cohorts import Cohort, Cohorts, Entry, entries, size
from dashboard.queries.done_over_time import chart_start, done_over_time
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_details import accepted_clusters, with_machines_in_the_way
from dashboard.queries.goal_parameters import BLOCKER, POSITION, READY, STALLED_EARLIER
from dashboard.queries.label_totals import positions_by_label
from dashboard.queries.parameters import CAUSE, NAMESPACE, SELECTOR
from dashboard.queries.soak_words import soak_reason
from dashboard.queries.sources import is_awaited, not_read_since, partly_read_sources
from dashboard.queries.unmatched import unknown_class, unmatched_values
from dashboard.queries.wave_words import share, why_not_done

STALL_EXAMPLES = UNHEALTHY_EXAMPLES = 5


def gate(fleet: Fleet, filters: Filters) -> Gate:
    cohorts = Cohorts(fleet, filters)
    return Gate(**_judgement(cohorts), **gate_lists(fleet, cohorts.goal, cohorts.all, filters))


def gate_lists(fleet: Fleet, goal: Goal, cohorts: list[Cohort], filters: Filters) -> dict[str, Any]:
    """The fields of a Gate that list the clusters in the way, and those that were skipped."""
    in_the_way = [each for each in cohorts if each.position not in (Position.DONE, Position.SKIPPED)]
    passed_over = [each for each in cohorts if each.position is Position.SKIPPED]
    shown = entries(in_the_way, filters.window)
    blocking, skipped = _clusters(fleet, shown, entries(passed_over, filters.window))
    blocking = with_machines_in_the_way(fleet, goal, blocking, shown)
    return {"blocking": blocking, "skipped": skipped, "skipped_total": size(passed_over)}


def mentions(fleet: Fleet, cohorts: list[Cohort], filters: Filters) -> dict[str, Any]:
    """The fields that name what a Done would pass over in silence."""
    assumed = [cohort for cohort in cohorts if cohort.assumed]
    done = (cohort for cohort in cohorts if cohort.position is Position.DONE)
    unhealthy = [cohort for cohort in done if cohort.health in (Health.DEGRADED, Health.UNAVAILABLE)]
    examples = entries(unhealthy, slice(UNHEALTHY_EXAMPLES))
    return {
        "accepted": accepted_clusters(fleet, entries(assumed, slice(filters.limit))),
        "accepted_total": size(assumed),
        "done_unhealthy": _clusters(fleet, examples)[0] if examples else (),
        "done_unhealthy_total": size(unhealthy),
    }


def wave(fleet: Fleet, filters: Filters) -> Wave:
    cohorts = Cohorts(fleet, filters)
    stalled = _by_cause(cohorts.where(Position.STALLED))
    earlier = _by_cause([cohort for cohort in cohorts.all if cohort.stalled_earlier])
    stopped: Counter[BlockerReason] = Counter()
    for cohort in cohorts.all:
        stopped.update(dict.fromkeys((blocker.reason for blocker in cohort.blockers or ()), cohort.size))

    listed = [cohort for cohort in cohorts.all if _is_listed(cohort, filters)]
    shown = entries(listed, filters.window)
    items, *examples = _clusters(
        fleet,
        shown,
        *(entries(alike, slice(STALL_EXAMPLES)) for alike in (*stalled, *earlier)),
    )
    stalls = tuple(
        Stall(WaitReason(alike[0].cause) if alike[0].cause else None, size(alike), clusters)
        for alike, clusters in zip((*stalled, *earlier), examples, strict=True)
    )
    judgement = _judgement(cohorts)
    return Wave(
        **judgement,
        positions={place: size(cohorts.where(place)) for place in Position},
        by=positions_by_label(cohorts.all, filters.by),
        stalls=stalls[: len(stalled)],
        earlier_stalls=stalls[len(stalled) :],
        ready=size(cohort for cohort in cohorts.all if cohort.ready),
        blockers=tuple(
            BlockerTotal(reason, stopped[reason])
            for reason in sorted(stopped, key=lambda r: (-stopped[r], r))
        ),
        history=_history(cohorts, DoneAt(fleet.now, cohorts.done_but_for_soak, judgement["counted"])),
        items=with_machines_in_the_way(fleet, cohorts.goal, items, shown),
        total=size(listed),
    )


def _by_cause(cohorts: list[Cohort]) -> list[list[Cohort]]:
    """The cause of most clusters comes first."""
    alike: dict[str, list[Cohort]] = defaultdict(list)
    for cohort in cohorts:
        alike[cohort.cause].append(cohort)
    return sorted(alike.values(), key=lambda group: (-size(group), group[0].cause))


def _history(cohorts: Cohorts, latest: DoneAt) -> tuple[DoneAt, ...]:
    start = chart_start(cohorts.fleet, cohorts.clusters, cohorts.goal)
    if start is None:
        return ()
    return (*done_over_time(cohorts.fleet, cohorts.filters.without(CAUSE), start), latest)


def _judgement(cohorts: Cohorts) -> dict[str, Any]:
    """The fields that the gate and the wave share."""
    verdicts: Counter[Verdict] = Counter()
    for cohort in cohorts.all:
        verdicts[cohort.verdict] += cohort.size
    counted = verdicts.total() - verdicts[Verdict.SKIPPED]
    goal = cohorts.goal
    far = (far_goal_warning(floor, cohorts.running) for floor in goal.floors)
    warnings = tuple(filter(None, (*unmatched_values(cohorts), *far, unknown_class(cohorts))))
    awaited = tuple(view.report.name for view in cohorts.sources if is_awaited(view, cohorts.filters))
    doubts = [*(doubt.message for doubt in cohorts.doubts), *warnings] or not_read_since(
        awaited, cohorts.filters
    )
    if verdicts[Verdict.NOT_DONE]:
        verdict, reason = GateVerdict.NOT_DONE, why_not_done(cohorts, counted)
    else:
        verdict, reason = _with_none_behind(doubts, verdicts, counted, goal)
    if cohorts.healthy and verdict is GateVerdict.DONE:
        reason += f" Each is healthy{', and has served its soak' if cohorts.terms else ''}."
    return {
        **mentions(cohorts.fleet, cohorts.all, cohorts.filters),
        "verdict": verdict,
        "reason": reason,
        "version": " ".join(goal.version) or None,
        "goal": goal,
        "at": cohorts.fleet.now,
        "scope": JudgedScope(
            selector=cohorts.filters[SELECTOR].text,
            sources=tuple(view.report.name for view in cohorts.sources),
            namespaces=cohorts.filters[NAMESPACE],
            limited=cohorts.fleet.scope.is_limited,
            source_namespaces=partly_read_sources(cohorts.fleet, cohorts.sources),
        ),
        "counted": counted,
        "done": verdicts[Verdict.DONE],
        "missing_sources": cohorts.doubts,
        "awaited_sources": awaited,
        "warnings": warnings,
        "healthy": cohorts.healthy,
        "soak_seconds": int(cohorts.terms.soak.total_seconds()) if cohorts.terms else None,
        "soak_ends_at": ends_at(cohorts.soaks),
    }


def _with_none_behind(
    doubts: list[str], verdicts: Counter[Verdict], counted: int, goal: Goal
) -> tuple[GateVerdict, str]:
    wanted = goal.title
    if doubts:
        return GateVerdict.UNKNOWN, " ".join(doubts)
    if unknown := verdicts[Verdict.UNKNOWN]:
        return GateVerdict.UNKNOWN, f"{share(unknown, counted)} cannot be confirmed at {wanted}."
    if not counted:
        skipped = "Every cluster that matches is being created or deleted."
        return GateVerdict.UNKNOWN, skipped if verdicts else "No cluster matches."
    if not goal.is_only_versions or len(goal.version) > 1:
        return (
            GateVerdict.DONE,
            f"{share(counted, counted)} {'has' if counted == 1 else 'have'} got to {wanted}.",
        )
    return (
        GateVerdict.DONE,
        f"{share(counted, counted)} {'runs' if counted == 1 else 'run'} {wanted} or newer.",
    )


def _clusters(fleet: Fleet, *lists: list[Entry]) -> list[tuple[WaveCluster, ...]]:
    """Loads several lists with one query."""
    found = summaries(fleet, {entry.snapshot for each in lists for entry in each})
    return [
        tuple(
            WaveCluster(
                **asdict(found[snapshot]),
                position=cohort.position,
                verdict=cohort.verdict,
                reason=soak_reason(cohort.soaks[snapshot])
                if cohort.position is Position.SOAKING
                else cohort.reason,
                **_soak_fields(cohort.soaks.get(snapshot)),
                ready=cohort.ready,
                blockers=cohort.blockers or (),
                cautions=cohort.cautions,
            )
            for snapshot, cohort in each
        )
        for each in lists
    ]


def _soak_fields(soak: Soak | None) -> dict[str, Any]:
    if soak is None:
        return {}
    detail = ClusterSoak(
        since=soak.since,
        served_seconds=int(soak.served.total_seconds()),
        restarted_by=soak.restarted_by,
        restarted_at=soak.restarted_at,
        stopped_by=soak.stopped_by,
        exempt=soak.exempt,
    )
    return {"soak": detail, "soak_ends_at": soak.ends_at}


def _is_listed(cohort: Cohort, filters: Filters) -> bool:
    return (
        (not filters[POSITION] or cohort.position in filters[POSITION])
        and (not filters[CAUSE] or cohort.cause in filters[CAUSE])
        and (
            not filters[BLOCKER]
            or any(blocker.reason in filters[BLOCKER] for blocker in cohort.blockers or ())
        )
        and filters[READY] in (None, cohort.ready)
        and filters[STALLED_EARLIER] in (None, cohort.stalled_earlier)
    )
