"""One reader's view of a plan: its clusters in cohorts, and the state of each ring."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from django.core.cache import cache
from django.db.models import Count, Min, QuerySet

from collector.models import ClusterSnapshot
from collector.reports import Health
from collector.rules.goals.judge import Subject
from collector.rules.goals.plans import Plan, RingState, state_of
from collector.rules.goals.soak import Hitch, Terms, ends_at, health_hitch
from collector.rules.goals.typos import far_goal_warnings
from collector.rules.goals.verdict import Position, Verdict
from collector.store import ring_records
from collector.store.json_arrays import TimeText
from collector.store.load import SourceView
from collector.store.ring_history import NEVER, Search, question_of, search, stands_in_the_way
from collector.store.rings import NO_RING, RingExtent, ring_number, selects
from collector.store.subjects import SUBJECT, Identity, SubjectCells, subject_of, with_subject
from dashboard.queries.answers import SourceDoubt
from dashboard.queries.cohorts import SNAPSHOT_ARRAYS, Cohort, judged_cohort, snapshots_in, why_too_old
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import NAMESPACE, SOURCE
from dashboard.queries.per_source import per_source
from dashboard.queries.soaks import soaks_in
from dashboard.queries.sources import missing_sources, never_read

_SEARCH_SECONDS = 24 * 60 * 60
_ASKED = (Position.DONE, Position.MOVING, Position.PENDING, Position.HELD, Position.STALLED, Position.DRIFTED)


class Members(msgspec.Struct, dict=True):
    """Some clusters of one source. Most answers only count them, so they are decoded when first named."""

    cells: tuple[str, ...] = ()

    @cached_property
    def snapshots(self) -> dict[Identity, int]:
        return snapshots_in(self.cells) if self.cells else {}


@dataclass(slots=True)
class RingCohort:
    """A cohort within one ring."""

    judged: Cohort
    subject: Subject
    # It was done when last read, and that reading is too old.
    unread: bool
    size: int
    # When the oldest of its snapshots began.
    since: datetime
    # By source. The clusters are left out where only counts are asked for.
    parts: dict[int, Members]

    @property
    def members(self) -> Iterator[tuple[Identity, int]]:
        """Each cluster, with its snapshot."""
        return chain.from_iterable(part.snapshots.items() for part in self.parts.values())

    @property
    def sources(self) -> set[int]:
        return set(self.parts)

    @property
    def is_troubled(self) -> bool:
        """What a ring that has passed should no longer have."""
        verdict, health = self.judged.verdict, self.subject.facts.health
        return self.is_behind or (verdict is not Verdict.SKIPPED and health is Health.UNAVAILABLE)

    @property
    def is_behind(self) -> bool:
        return self.judged.but_for_upgrade is Verdict.NOT_DONE

    @property
    def has_moved_on(self) -> bool:
        """Only an open upgrade, as to a later version, keeps it from being done."""
        return self.judged.verdict is Verdict.NOT_DONE and not self.is_behind


class RingSoak(NamedTuple):
    ends_at: datetime | None
    left: timedelta
    # Why the clocks of clusters that have not served the soak stand still, and how many do.
    stopped: dict[Hitch, int]
    # What last started the time of such a cluster again, and when.
    restart: tuple[datetime, Hitch] | None


# The number of a ring, a cause, and a subject.
_Kind = tuple[int, str, SubjectCells]
# One source's clusters of a kind: how many, when the oldest snapshot began, and which.
_Group = tuple[int, datetime, Members]


def _by_kind(rows: list[Any]) -> dict[_Kind, _Group]:
    found = {}
    for ring, cause, *rest in rows:
        subject, (size, since, *cells) = tuple(rest[: len(SUBJECT)]), rest[len(SUBJECT) :]
        found[ring, cause, subject] = size, datetime.fromisoformat(since), Members(tuple(cells))
    return found


class PlanView:
    def __init__(self, fleet: Fleet, plan: Plan, *, counts_only: bool = False) -> None:
        self.fleet, self.plan, self._counts_only = fleet, plan, counts_only
        # Sources and records are read first, so a poll in between cannot make old clusters look fresh.
        self.source_ids = {view.report.name: pk for pk, view in fleet.views.items()}
        self.stored = ring_records.load(plan)
        self.rings = [RingView(self, number) for number in range(len(plan.rings))]

    @property
    def clusters(self) -> QuerySet[ClusterSnapshot]:
        return self.clusters_of(self.fleet.counted(Filters()))

    def clusters_of(self, sources: list[SourceView]) -> QuerySet[ClusterSnapshot]:
        return self.fleet.clusters(sources).filter(selects(self.plan, self.source_ids))

    @cached_property
    def cohorts(self) -> dict[int, list[RingCohort]]:
        """By the number of the ring."""
        fleet, goal, question = self.fleet, self.plan.goal, (self.plan, self._counts_only)
        alike: dict[tuple[bool, str, _Kind], dict[int, _Group]] = defaultdict(dict)
        for source, found in per_source(
            fleet,
            fleet.counted(Filters()),
            question,
            self._groups,
            self._by_verdict if self._counts_only else _by_kind,
        ).items():
            view = fleet.views[source]
            stale, too_old = view.report.stale, why_too_old(view, Filters())
            for kind, group in found.items():
                alike[stale, too_old, kind][source] = group
        by_ring: dict[int, list[RingCohort]] = defaultdict(list)
        for (stale, too_old, (ring, cause, subject)), parts in alike.items():
            judged = judged_cohort(goal, False, stale, too_old, subject, cause)
            sizes, starts, members = zip(*parts.values(), strict=True)
            by_source = dict(zip(parts, members, strict=True))
            by_ring[ring].append(
                RingCohort(
                    judged, subject_of(subject), judged.reason == too_old, sum(sizes), min(starts), by_source
                )
            )
        return dict(by_ring)

    def _groups(self, sources: list[SourceView]) -> Any:
        rows = with_subject(self.clusters_of(sources), self.plan.goal)
        numbered = rows.annotate(ring=ring_number(self.plan, self.source_ids))
        return numbered.values_list("source", "ring", "cause", *SUBJECT).annotate(
            size=Count("*"),
            since=TimeText(Min("valid_from")),
            **({} if self._counts_only else SNAPSHOT_ARRAYS),
        )

    def _by_verdict(self, rows: list[Any]) -> dict[_Kind, _Group]:
        """Counts need only the verdict, and whether a soak can run. One kind stands for all that agree."""
        kinds: dict[tuple[object, ...], _Kind] = {}
        found: dict[_Kind, _Group] = {}
        for (ring, cause, cells), (size, since, nobody) in _by_kind(rows).items():
            verdict = judged_cohort(self.plan.goal, False, False, "", cells, cause).verdict
            kind = kinds.setdefault((ring, verdict, health_hitch(subject_of(cells))), (ring, cause, cells))
            others, oldest, _ = found.get(kind, (0, since, nobody))
            found[kind] = size + others, min(since, oldest), nobody
        return found

    @property
    def unassigned(self) -> list[RingCohort]:
        return self.cohorts.get(NO_RING, [])


class RingView:
    def __init__(self, plan: PlanView, number: int) -> None:
        self._view, self.fleet, self.ring = plan, plan.fleet, plan.plan.rings[number]
        sources = [view.row for view in plan.fleet.views.values()]
        self.extent = RingExtent(plan.plan, number, sources, plan.fleet.scope.namespaces_in)

    @property
    def cohorts(self) -> list[RingCohort]:
        return self._view.cohorts.get(self.extent.number, [])

    @cached_property
    def verdicts(self) -> Counter[Verdict]:
        verdicts: Counter[Verdict] = Counter()
        for cohort in self.cohorts:
            verdicts[cohort.judged.verdict] += cohort.size
        return verdicts

    @property
    def total(self) -> int:
        return self.verdicts.total() - self.verdicts[Verdict.SKIPPED]

    @cached_property
    def state(self) -> RingState:
        earlier = self._view.rings[: self.extent.number]
        is_next = all(ring.passed_at for ring in earlier)
        return state_of(self.verdicts, passed=self.passed_at is not None, is_next=is_next)

    @property
    def out_of_order(self) -> list[RingCohort]:
        waiting = self.state is RingState.WAITING
        return [each for each in self.cohorts if waiting and (each.unread or each.judged.position in _ASKED)]

    @property
    def troubled(self) -> list[RingCohort]:
        return [cohort for cohort in self.cohorts if self.passed_at and cohort.is_troubled]

    @property
    def moved_on(self) -> list[RingCohort]:
        return [cohort for cohort in self.cohorts if self.passed_at and cohort.has_moved_on]

    @cached_property
    def passed_at(self) -> datetime | None:
        # The record speaks of all the ring's clusters, so it is only for readers who can see them all.
        stored = self._view.stored.get(self.ring.name, Search()) if self.is_wholly_seen else Search()
        passed_at = stored.passed_at or self._search(stored).passed_at
        return passed_at if passed_at and passed_at <= self.fleet.now else None

    @property
    def is_wholly_seen(self) -> bool:
        """Told from the plan and the scope alone, so that it reveals nothing of what exists."""
        named = self.extent.named_namespaces
        # No source has an empty name, so only the grants for every source apply to it.
        allowed = map(self.fleet.scope.namespaces_in, self.extent.named_sources or ("",))
        return all(each is None or (named is not None and named <= each) for each in allowed)

    def _search(self, stored: Search) -> Search:
        key = f"ring-search:{question_of(self.extent)}"
        cached = cache.get(key, Search())
        plan = self.extent.plan
        blocked = (each.since for each in self.cohorts if stands_in_the_way(plan, self.ring, each.subject))
        found = search(self.extent, self.fleet.now, (stored, cached), min(blocked, default=NEVER))
        cache.set(key, found, _SEARCH_SECONDS)
        return found

    @cached_property
    def missing_sources(self) -> tuple[SourceDoubt, ...]:
        extent = self.extent
        named = tuple(filter(extent.reaches, extent.named_sources or ()))
        filters = Filters({SOURCE: named, NAMESPACE: tuple(extent.named_namespaces or ())})
        doubts = missing_sources(self.fleet, filters, self.fleet.with_malformed_objects(filters))
        if not extent.named_sources:
            doubts += tuple(map(never_read, extent.absent_sources))
        return tuple(doubt for doubt in doubts if extent.reaches(doubt.name))

    @property
    def doubts(self) -> list[str]:
        """What was not read, or looks mistyped. With any, the ring cannot pass."""
        unread = (f"No source reads the namespace {name}." for name in self.extent.unread_namespaces)
        far = far_goal_warnings(self.extent.plan.goal, (cohort.subject.facts for cohort in self.cohorts))
        return [*(doubt.message for doubt in self.missing_sources), *unread, *far]

    @property
    def holds_up_soak(self) -> list[tuple[Hitch, RingCohort]]:
        done = (each for each in self.cohorts if self.ring.soak and each.judged.verdict is Verdict.DONE)
        return [(hitch, cohort) for cohort in done if (hitch := health_hitch(cohort.subject))]

    @cached_property
    def soak(self) -> RingSoak | None:
        """None unless the ring is Soaking, or was when its sources were last read."""
        waits = all(
            each.unread or each.judged.verdict in (Verdict.DONE, Verdict.SKIPPED) for each in self.cohorts
        )
        if not (self.ring.soak and self.total and waits) or self.passed_at:
            return None
        plan, clusters = self.extent.plan, (each for cohort in self.cohorts for each, _ in cohort.members)
        terms = Terms(self.ring.soak, plan.soak_tolerance)
        soaks = soaks_in(self.fleet, (plan, self.extent.number), clusters, plan.goal, terms)
        behind = [soak for soak in soaks.values() if not (soak.passes or soak.is_skipped)]
        restarts = (
            (each.restarted_at, each.restarted_by)
            for each in behind
            if each.restarted_at and each.restarted_by
        )
        return RingSoak(
            ends_at(soaks),
            max([timedelta(), *(self.ring.soak - soak.served for soak in behind if not soak.exempt)]),
            Counter(soak.stopped_by for soak in behind if soak.stopped_by),
            max(restarts, default=None),
        )
