"""A plan in words and marks, for every page that shows a plan."""

from collections.abc import Iterable

from django.utils.html import format_html
from django.utils.safestring import SafeString

from collector.reports import RolloutState, Severity, WaitReason
from collector.rules.goals.plans import RingState, Selection
from collector.rules.goals.verdict import Position
from dashboard.pages import bars, markup
from dashboard.pages.badges import badge_of, in_display_order
from dashboard.pages.wording import counted, span, wait_title, words
from dashboard.queries.plan_answers import CauseGroup, PlanDetail, PlanRow, PlanSummary, RingProgress
from dashboard.queries.trouble import codes_of

AnyPlan = PlanSummary | PlanDetail
_TONES = ("bad", "warn", "busy", "quiet", "good")


def current_ring(plan: AnyPlan) -> RingProgress | None:
    """The first ring that has not passed."""
    return next((ring for ring in plan.rings if ring.state is not RingState.PASSED), None)


def plan_tone(plan: AnyPlan) -> str:
    if plan.missed and not plan.passed_at:
        return "bad" if any(missed.certain for missed in plan.missed) else "warn"
    if ring := current_ring(plan):
        return badge_of(ring.state).tone
    return "warn" if plan.missing_sources or any(ring.troubled for ring in plan.rings) else "good"


def plan_badge(plan: AnyPlan) -> SafeString:
    look = ("busy", "up", "Open") if current_ring(plan) else ("good", "check", "Finished")
    return format_html('<span class="badge {}">{}{}</span>', look[0], markup.icon(look[1]), look[2])


def plan_sentence(plan: AnyPlan) -> str:
    ring = current_ring(plan)
    if ring is None:
        troubled = sum(each.troubled for each in plan.rings)
        since = f" Now off the goal or unavailable: {counted(troubled, 'cluster')}." if troubled else ""
        if moved_on := sum(each.moved_on for each in plan.rings):
            since += f" Now in a later upgrade: {counted(moved_on, 'cluster')}."
        return f"Every ring has passed.{since}"
    if ring.state is RingState.UNKNOWN:
        return f"Ring {ring.name} cannot be judged. {ring.reason}"
    if ring.state is not RingState.SOAKING:
        return f"Ring {ring.name} is open, with {counted(ring.total - ring.done, 'cluster')} to go."
    if ring.clock_stopped or not ring.soak_left_seconds:
        return f"Ring {ring.name} is soaking. {ring.clock_stopped or ring.reason}"
    return f"Ring {ring.name} is soaking, with {span(ring.soak_left_seconds)} to go."


def selection(chosen: Selection) -> str:
    parts = (
        chosen.selector,
        chosen.namespaces and f"in {', '.join(chosen.namespaces)}",
        chosen.sources and f"on {', '.join(chosen.sources)}",
    )
    return " ".join(part for part in parts if part) or "any cluster"


def positions(ring: RingProgress) -> list[tuple[Position, int]]:
    """Those that have clusters, in the order of the bar."""
    ordered = (Position(each.value) for each in in_display_order(Position))
    return [(position, count) for position in ordered if (count := ring.positions.get(position))]


def ring_bar(ring: RingProgress) -> SafeString:
    counted_only = (entry for entry in positions(ring) if entry[0] is not Position.SKIPPED)
    return bars.picture([(f"{badge_of(each).tone} {each.lower()}", n) for each, n in counted_only], tall=True)


def row_troubles(row: PlanRow) -> list[str]:
    """What is wrong with a cluster, apart from its health and its way to the goal."""
    stuck = row.rollout in (RolloutState.STALLED, RolloutState.HELD)
    rollout = [badge_of(row.rollout).word] if row.rollout and stuck else []
    harmless = codes_of(Severity.INFO)
    return rollout + [words(code) for code in row.findings if code not in harmless]


def cause_title(cause: str) -> str:
    if cause in list(WaitReason):
        return wait_title(WaitReason(cause))
    return badge_of(Position(cause)).word if cause in list(Position) else words(cause)


def worst_first(groups: Iterable[CauseGroup]) -> list[CauseGroup]:
    """Stalls and holds need a person, however many more clusters have yet to be asked."""
    return sorted(groups, key=lambda group: _TONES.index(badge_of(group.items[0].position).tone))
