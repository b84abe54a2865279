"""One reader's view of a plan: its clusters in cohorts, from one query, and the state of each ring."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

import msgspec
from django.core.cache import cache
from django.db.models import Case, Count, Min, When

from collector.reports import Health
from collector.rules.goals.judge import Subject
from collector.rules.goals.plans import Plan, RingState, state_of
from collector.rules.goals.soak import Hitch, Terms, ends_at, health_hitch
from collector.rules.goals.typos import far_goal_warnings
from collector.rules.goals.verdict import Position, Verdict
from collector.store import ring_records
from collector.store.ring_history import NEVER, Search, question_of, readings_of, search, stands_in_the_way
from collector.store.rings import NO_RING, RingExtent, ring_number, selects
from collector.store.soaks import load_soaks
from collector.store.subjects import IDENTITY, SUBJECT, Identity, subject_of, with_subject
from dashboard.queries.answers import SourceDoubt
from dashboard.queries.cohorts import Cohort, judged_cohort, why_too_old
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.json_arrays import json_arrays, rows_of
from dashboard.queries.parameters import NAMESPACE, SOURCE
from dashboard.queries.sources import missing_sources, never_read

_SEARCH_SECONDS, _SOAK_SECONDS = 24 * 60 * 60, 10 * 60
_ASKED = (Position.DONE, Position.MOVING, Position.PENDING, Position.HELD, Position.STALLED, Position.DRIFTED)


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
    # The JSON arrays of its snapshots' ids and identities. Most answers open only a few.
    cells: list[str]

    @property
    def snapshots(self) -> dict[Identity, int]:
        ids, *identity = self.cells
        return dict(zip(rows_of(identity), msgspec.json.decode(ids), strict=True))

    @property
    def sources(self) -> set[int]:
        return set(msgspec.json.decode(self.cells[1 + IDENTITY.index("source")]))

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


class PlanView:
    def __init__(self, fleet: Fleet, plan: Plan, *, counts_only: bool = False) -> None:
        self.fleet, self.plan, self._counts_only = fleet, plan, counts_only
        # Sources and records are read first, so a poll in between cannot make old clusters look fresh.
        self.source_ids = {view.report.name: pk for pk, view in fleet.views.items()}
        self.stored = ring_records.load(plan)
        self.clusters = fleet.clusters(fleet.counted(Filters())).filter(selects(plan, self.source_ids))
        self.rings = [RingView(self, number) for number in range(len(plan.rings))]

    @cached_property
    def cohorts(self) -> dict[int, list[RingCohort]]:
        """By the number of the ring."""
        goal, views = self.plan.goal, self.fleet.views
        by_age: dict[tuple[bool, str], list[int]] = defaultdict(list)
        for pk, view in views.items():
            by_age[view.report.stale, why_too_old(view, Filters())].append(pk)
        ages, cases = list(by_age), [When(source__in=ids, then=n) for n, ids in enumerate(by_age.values())]
        rows = with_subject(self.clusters, goal).annotate(
            ring=ring_number(self.plan, self.source_ids), age=Case(*cases, default=0)
        )
        arrays = {} if self._counts_only else json_arrays("pk", *IDENTITY)
        grouped = rows.values_list("ring", "age", "cause", *SUBJECT)
        found: dict[int, list[RingCohort]] = defaultdict(list)
        for ring, age, cause, *rest in grouped.annotate(size=Count("*"), since=Min("valid_from"), **arrays):
            subject, (size, since, *cells) = tuple(rest[: len(SUBJECT)]), rest[len(SUBJECT) :]
            stale, too_old = ages[age]
            judged = judged_cohort(goal, False, stale, too_old, subject, cause)
            found[ring].append(
                RingCohort(judged, subject_of(subject), judged.reason == too_old, size, since, cells)
            )
        return dict(found)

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
        stale = [pk for pk, view in self.fleet.views.items() if view.report.stale]
        moment = self.fleet.at and self.fleet.at.timestamp()
        key = f"ring-soak:{question_of(self.extent)}:{readings_of(self.extent)}:{moment}:{hash(tuple(stale))}"
        return cache.get_or_set(key, self._load_soak, _SOAK_SECONDS)

    def _load_soak(self) -> RingSoak:
        plan = self.extent.plan
        clusters = [cluster for cohort in self.cohorts for cluster in cohort.snapshots]
        soaks = load_soaks(clusters, plan.goal, Terms(self.ring.soak, plan.soak_tolerance), self.fleet.now)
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
