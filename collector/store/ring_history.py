"""Finds when a ring first passed.

The search tries a time, with the clusters and labels of that time. Whatever stood in the way tells the
earliest time that is worth trying next, so a long history takes few tries.
"""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

import msgspec
from django.db.models import Max, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from collector.models import ClusterSnapshot, Coverage, Source, SourceSnapshot
from collector.models.history import SPANS, valid_at
from collector.reports import SourceState, UpgradeState
from collector.rules.goals.goal import Goal
from collector.rules.goals.judge import Subject, judge
from collector.rules.goals.plans import Plan, Ring
from collector.rules.goals.soak import Terms, health_hitch
from collector.rules.goals.typos import far_goal_warnings
from collector.rules.goals.verdict import Verdict
from collector.store.doubts import cause_of_doubt
from collector.store.load import SourceView, source_views
from collector.store.matching import unindexed
from collector.store.rings import RingExtent
from collector.store.soaks import load_soaks
from collector.store.subjects import IDENTITY, SUBJECT, Identity, subject_of, with_subject

BEGINNING, NEVER = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)


class Search(msgspec.Struct, frozen=True, kw_only=True):
    """How far a search has come, so that the next can go on from there."""

    # As `question_of`. The rest is void under another question.
    question: str = ""
    passed_at: datetime | None = None
    not_before: datetime = BEGINNING
    # As `readings_of`, if all of those readings were searched.
    readings: str = ""
    # The cluster whose soak last held the ring up. To ask it first spares a look at all the others.
    laggard: Identity | None = None
    # The earliest that its soak can end.
    laggard_until: datetime | None = None
    # The edition of its source that has it in the ring from `not_before` on. That spares looking it up.
    laggard_edition: int | None = None


class _Chance(NamedTuple):
    """A time before which the ring cannot pass."""

    at: datetime
    laggard: Identity | None = None
    laggard_until: datetime | None = None
    laggard_edition: int | None = None


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:32]


def question_of(extent: RingExtent) -> str:
    """Changes with the plan, with what the reader may see, and whenever the past may have been rewritten."""
    sources = sorted(
        (each.pk, each.revision, each.settings, extent.namespaces_of(each.name)) for each in extent.sources
    )
    return _digest((extent.plan, extent.number, sources, extent.absent_sources))


def readings_of(extent: RingExtent) -> str:
    """While this stays the same no ring can pass, because the clock alone proves nothing."""
    return _digest(
        sorted((each.pk, each.observed_at, each.judged_at, each.retired_at) for each in extent.sources)
    )


@lru_cache(maxsize=16384)
def _verdict(goal: Goal, subject: Subject) -> Verdict:
    return judge(goal, subject).verdict


def stands_in_the_way(plan: Plan, ring: Ring, subject: Subject) -> bool:
    """Whether the ring cannot pass while it has such a cluster. Health counts only where there is a soak."""
    verdict = _verdict(plan.goal, subject)
    if verdict is Verdict.DONE:
        return bool(ring.soak and health_hitch(subject))
    return verdict is not Verdict.SKIPPED


def search(
    extent: RingExtent, until: datetime, earlier: Iterable[Search], blocked_since: datetime = NEVER
) -> Search:
    """Goes on from the furthest of the earlier searches. The caller may know that the ring cannot have passed
    from `blocked_since` on. The result's `passed_at` can be after `until`, if an earlier search found it."""
    question, readings = question_of(extent), readings_of(extent)
    known = [each for each in earlier if each.question == question]
    if final := next((each for each in known if each.passed_at or each.readings == readings), None):
        return final
    at = start = max((each.not_before for each in known), default=BEGINNING)
    if not extent.sources or extent.absent_sources or extent.unread_namespaces:
        return Search(question=question)
    held = next((each for each in reversed(known) if each.laggard), Search())
    last, tried = _Chance(at, held.laggard, held.laggard_until, held.laggard_edition), at
    while at <= until and at < blocked_since:
        if (chance := _still_soaking(extent, last, at) or _next_chance(extent, at)) is None:
            return Search(question=question, passed_at=at)
        tried, at, last = at, min(chance.at, _next_retirement(extent, at)), chance
    live = [source for source in extent.sources if not source.retired_at]
    # A poll that is under way will be dated after its source's last reading. A dump changes the question.
    settled = min([until, *(each.observed_at or BEGINNING for each in live if not each.spec.ingested)])
    changes = (
        time for each in extent.sources for time in (each.observed_at, each.judged_at, each.retired_at)
    )
    searched_all = all(time <= until for time in changes if time)
    return Search(
        question=question,
        not_before=max(start, settled),
        readings=readings if searched_all else "",
        laggard=last.laggard,
        laggard_until=last.laggard_until,
        laggard_edition=last.laggard_edition if tried <= max(start, settled) else None,
    )


def _still_soaking(extent: RingExtent, last: _Chance, at: datetime) -> _Chance | None:
    """None unless the last laggard alone shows that the ring cannot pass at that time."""
    _, cluster, until, known_edition = last
    editions = {each.pk: each.edition for each in extent.sources if not each.retired_at}
    if cluster is None or (edition := editions.get(cluster[0])) is None:
        return None
    if (leaves_at := NEVER if edition == known_edition else _leaves_at(extent, cluster, at)) is None:
        return None
    if until is None or until <= at:
        terms = Terms(extent.ring.soak, extent.plan.soak_tolerance)
        soak = load_soaks([cluster], extent.plan.goal, terms, at).get(cluster)
        # Whether a new cluster is exempt depends on the others.
        if soak is None or soak.created_at or soak.passes or soak.is_skipped:
            return None
        until = soak.ends_at
    if until is None or until <= at:
        return None
    return _Chance(min(until, leaves_at), cluster, until, edition if leaves_at == NEVER else None)


def _next_chance(extent: RingExtent, at: datetime) -> _Chance | None:
    """None if the ring passes at that time."""
    views = source_views(Source.objects.filter(pk__in=[each.pk for each in extent.sources]), at, past=True)
    counted = [
        view
        for view in views.values()
        if extent.named_sources or view.report.state is not SourceState.RETIRED
    ]
    if doubted := [view.row for view in counted if _is_doubted(extent, view)]:
        return _Chance(max(_next_state(source, at) for source in doubted))
    rows = ClusterSnapshot.objects.filter(
        valid_at(at), unindexed(extent.members(view.row for view in counted))
    )
    grouped = with_subject(rows, extent.plan.goal).values_list(*SUBJECT)
    groups = [
        (subject_of(tuple(cells)), end)
        for *cells, end in grouped.annotate(end=Max(Coalesce("valid_to", Value(NEVER))))
    ]
    ends: list[datetime] = [end for each, end in groups if stands_in_the_way(extent.plan, extent.ring, each)]
    if ends:
        return _Chance(max(ends))
    if not any(_verdict(extent.plan.goal, subject) is Verdict.DONE for subject, _ in groups):
        return _Chance(_next_member(extent, at))
    # Every cluster is past a version that has lost a digit.
    if far_goal_warnings(extent.plan.goal, (subject.facts for subject, _ in groups)):
        return _Chance(NEVER)
    return _next_chance_of_soak(extent, rows, at) if extent.ring.soak else None


def _is_doubted(extent: RingExtent, view: SourceView) -> bool:
    source, wanted = view.row, extent.namespaces_of(view.row.name)
    malformed = view.snapshot.malformed_namespaces if view.snapshot else ()
    is_last_reading = source.observed_at is not None and source.observed_at <= view.now
    return bool(
        cause_of_doubt(
            view.report,
            malformed=any(wanted is None or namespace in wanted for namespace in malformed),
            changed=is_last_reading and (source.scope or {}).get("reach", "") not in ("", source.spec.reach),
        )
    )


def _next_chance_of_soak(extent: RingExtent, rows: QuerySet[ClusterSnapshot], at: datetime) -> _Chance | None:
    ends = {tuple(cluster): end for *cluster, end in rows.values_list(*IDENTITY, "valid_to")}
    terms = Terms(extent.ring.soak, extent.plan.soak_tolerance)
    soaks = load_soaks(ends, extent.plan.goal, terms, at)
    behind = {key: soak.ends_at or at for key, soak in soaks.items() if not (soak.passes or soak.is_skipped)}
    behind |= dict.fromkeys(ends.keys() - soaks.keys(), at)
    if not behind:
        return None
    last = max(behind, key=behind.__getitem__)
    if behind[last] > at:
        return _Chance(min(behind[last], _leaves_at(extent, last, at) or NEVER), last)
    # Only a reading is missing.
    source = next(each for each in extent.sources if each.pk == last[0])
    return _Chance(min(_next_state(source, at), ends[last] or NEVER))


def _leaves_at(extent: RingExtent, cluster: Identity, at: datetime) -> datetime | None:
    """When the cluster next ceased to count in the ring. None if it did not count at that time."""
    source = (each for each in extent.sources if each.pk == cluster[0])
    own = ClusterSnapshot.objects.filter(extent.members(source), **dict(zip(IDENTITY, cluster, strict=True)))
    rows = own.filter(Q(valid_to=None) | Q(valid_to__gt=at)).exclude(state=UpgradeState.DELETING)
    end = at
    for valid_from, valid_to in rows.order_by("valid_from", "pk").values_list("valid_from", "valid_to"):
        if valid_from > end:
            break
        end = valid_to or NEVER
    return end if end > at else None


def _next_member(extent: RingExtent, at: datetime) -> datetime:
    # Naming every span lets the index on time be used.
    later = Q(span=None, valid_from__gt=at) | Q(span__in=range(len(SPANS)), valid_from__gt=at)
    rows = ClusterSnapshot.objects.filter(later, extent.members(extent.sources))
    return rows.aggregate(first=Min("valid_from"))["first"] or NEVER


def _next_state(source: Source, at: datetime) -> datetime:
    """When the source was next read after a break, or changed its state."""
    runs = Coverage.objects.filter(source=source, complete=True, first_at__gt=at)
    states = SourceSnapshot.objects.filter(source=source, valid_from__gt=at)
    times = (
        runs.aggregate(first=Min("first_at"))["first"],
        states.aggregate(first=Min("valid_from"))["first"],
        source.pruned_before,
    )
    return min((time for time in times if time and time > at), default=NEVER)


def _next_retirement(extent: RingExtent, at: datetime) -> datetime:
    """A retired source's snapshots stay open, but cease to count."""
    times = (source.retired_at for source in extent.sources)
    return min((time for time in times if time and time > at), default=NEVER)
