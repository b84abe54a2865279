"""The gate for a plan: whether a ring, or every ring, has passed and is still sound."""

from datetime import datetime

from msgspec.structs import replace

from collector.rules.goals.goal import Goal
from collector.rules.goals.judge import Ruling
from collector.rules.goals.plans import RingState
from collector.rules.goals.soak import with_health
from collector.rules.goals.verdict import Verdict
from collector.times import stamp
from dashboard.queries import wave
from dashboard.queries.answers import Gate, GateRing, GateVerdict, JudgedScope
from dashboard.queries.cohorts import Cohort, size
from dashboard.queries.filters import Filters, did_you_mean
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import PLAN, RING
from dashboard.queries.plans import ring_progress
from dashboard.queries.rings import PlanView, RingCohort, RingView
from dashboard.queries.sources import is_awaited, not_read_since, partly_read_sources

_WORST_FIRST = (GateVerdict.NOT_DONE, GateVerdict.UNKNOWN, GateVerdict.DONE)
_LIMITED = "This view is limited: it judges only the clusters that you may see, and the plan may have others."


def gate(fleet: Fleet, filters: Filters) -> Gate:
    """For a goal or a plan, whichever is given."""
    if not (name := filters[PLAN]):
        return wave.gate(fleet, filters)
    plans = {plan.name: plan for plan in fleet.settings.plans}
    if name not in plans:
        return _answer(fleet, filters, Goal(), [], f"No plan is named {name}.{did_you_mean(name, plans)}")
    view, wanted = PlanView(fleet, plans[name]), filters[RING]
    rings = [each for each in view.rings if wanted in ("", each.ring.name)]
    names = ", ".join(ring.name for ring in view.plan.rings)
    mistake = "" if rings else f"The plan {name} has no ring named {wanted}. Its rings are {names}."
    return _answer(fleet, filters, view.plan.goal, rings, mistake)


def _answer(fleet: Fleet, filters: Filters, goal: Goal, rings: list[RingView], mistake: str) -> Gate:
    sources = [
        view
        for view in fleet.counted(filters)
        if any(ring.extent.reaches(view.report.name) for ring in rings)
    ]
    awaited = tuple(view.report.name for view in sources if is_awaited(view, filters))
    judged = tuple(map(_judged_ring, rings))
    verdict, reason = _verdict(judged) if rings else (GateVerdict.UNKNOWN, mistake)
    if awaited and verdict is GateVerdict.DONE:
        verdict = GateVerdict.UNKNOWN
        reason = " ".join(not_read_since(awaited, filters))
    if not all(ring.is_wholly_seen for ring in rings):
        reason += f" {_LIMITED}"
    cohorts = [_as_gated(ring, cohort) for ring in rings for cohort in ring.cohorts]
    doubts = {doubt.name: doubt for ring in rings for doubt in ring.missing_sources}
    return Gate(
        **wave.gate_lists(fleet, goal, cohorts, filters),
        **wave.mentions(fleet, cohorts, filters),
        verdict=verdict,
        reason=reason,
        version=" ".join(goal.version) or None,
        goal=goal,
        at=fleet.now,
        scope=JudgedScope(
            selector=_selector(rings),
            sources=tuple(view.report.name for view in sources),
            namespaces=(),
            limited=fleet.scope.is_limited,
            source_namespaces=partly_read_sources(fleet, sources),
        ),
        counted=sum(ring.total for ring in rings),
        done=size(cohort for cohort in cohorts if cohort.verdict is Verdict.DONE),
        missing_sources=tuple(doubts[name] for name in sorted(doubts)),
        awaited_sources=awaited,
        warnings=(mistake,) if mistake else (),
        soak_ends_at=_soak_ends_at(judged),
        plan=filters[PLAN],
        rings=judged,
    )


def _selector(rings: list[RingView]) -> str:
    own = [rings[0].ring.selector] if len(rings) == 1 else []
    return ",".join(filter(None, [rings[0].extent.plan.selector, *own])) if rings else ""


def _soak_ends_at(rings: tuple[GateRing, ...]) -> datetime | None:
    ends = [ring.soak_ends_at for ring in rings if ring.state is not RingState.PASSED]
    return max(filter(None, ends)) if ends and all(ends) else None


def _verdict(rings: tuple[GateRing, ...]) -> tuple[GateVerdict, str]:
    """The first of the worst rings speaks for all."""
    worst = min(rings, key=lambda ring: _WORST_FIRST.index(ring.verdict))
    if worst.verdict is GateVerdict.DONE and len(rings) > 1:
        return worst.verdict, f"All {len(rings)} rings have passed."
    state = "has passed" if worst.state is RingState.PASSED else f"is {worst.state}"
    return worst.verdict, f"Ring {worst.name} {state}. {worst.reason}"


def _judged_ring(view: RingView) -> GateRing:
    progress = ring_progress(view)
    verdict, sentences = _ring_verdict(view)
    if progress.clock_stopped:
        sentences.append(f"The clock is stopped. {progress.clock_stopped}")
    elif progress.soak_ends_at:
        sentences.append(f"The soak ends at {stamp(progress.soak_ends_at)} at the earliest.")
    return GateRing(
        name=progress.name,
        state=progress.state,
        verdict=verdict,
        reason=" ".join([progress.reason, *sentences]),
        soak_ends_at=progress.soak_ends_at,
        passed_at=progress.passed_at,
    )


def _ring_verdict(view: RingView) -> tuple[GateVerdict, list[str]]:
    """With what the ring's own reason leaves unsaid."""
    if view.state is RingState.UNKNOWN:
        return GateVerdict.UNKNOWN, []
    if view.state is not RingState.PASSED or view.troubled or view.moved_on:
        return GateVerdict.NOT_DONE, []
    if view.doubts:
        return GateVerdict.UNKNOWN, view.doubts
    if not view.total:
        return GateVerdict.UNKNOWN, ["No cluster matches it now."]
    if unknown := view.verdicts[Verdict.UNKNOWN]:
        return GateVerdict.UNKNOWN, [f"Now {unknown} of {view.total} cannot be confirmed."]
    return GateVerdict.DONE, []


def _as_gated(ring: RingView, member: RingCohort) -> Cohort:
    """Health stands in the way during a soak, and an outage also after the ring has passed."""
    cohort = replace(member.judged, parts=[part.snapshots for part in member.parts.values()])
    if not (member.is_troubled if ring.passed_at else ring.ring.soak):
        return cohort
    ruling = with_health(Ruling(cohort.verdict, cohort.reason, cohort.position), member.subject)
    return replace(cohort, verdict=ruling.verdict, reason=ruling.reason, position=ruling.position)
