"""The matching clusters, judged against a goal. No answer mixes two polls of one source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain, islice
from operator import itemgetter
from sys import intern
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from collector.models import ClusterSnapshot
from collector.objects.version import Version, parse_version
from collector.reports import Health, UpgradeState
from collector.rules.goals.goal import Goal
from collector.rules.goals.judge import judge, verdict_but_for_upgrade
from collector.rules.goals.readiness import Blocker, Caution, blockers, cautions, source_cautions
from collector.rules.goals.soak import Soak, Terms, with_health
from collector.rules.goals.verdict import GateFacts, Position, Verdict
from collector.store.json_arrays import json_arrays, rows_of
from collector.store.load import SourceView
from collector.store.subjects import (
    IDENTITY,
    SUBJECT,
    Identity,
    SubjectCells,
    columns_asked,
    subject_of,
    with_subject,
)
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.goal_parameters import asks_for_health, goal_of, terms_of
from dashboard.queries.parameters import CAUSE
from dashboard.queries.per_source import per_source
from dashboard.queries.soaks import soaks_in
from dashboard.queries.sources import has_new_settings, is_awaited, missing_sources

SNAPSHOT_ARRAYS = json_arrays("pk", *IDENTITY)
STALE = "It was there when last read, which is too long ago"
_NOT_ON_THE_WAY = (Position.NOT_ASKED, Position.UNKNOWN)
_BY_URGENCY = (
    *(Position.STALLED, Position.UNHEALTHY, Position.HELD, Position.DRIFTED, Position.MOVING),
    *(
        Position.PENDING,
        Position.UNKNOWN,
        Position.NOT_ASKED,
        Position.SOAKING,
        Position.DONE,
        Position.SKIPPED,
    ),
)

# The arguments of `judged_cohort` that differ between the cohorts of one answer.
_Facts = tuple[bool, str, SubjectCells, str, str | None]


class Cohort(msgspec.Struct, dict=True):
    """Clusters that share every fact that the judgement rests on."""

    position: Position
    verdict: Verdict
    reason: str
    cause: str = ""
    # None where readiness was not checked: no version is left to ask for.
    blockers: tuple[Blocker, ...] | None = None
    assumed: bool = False
    open_upgrade: bool = False
    cautions: tuple[Caution, ...] = ()
    # The snapshot of each cluster, in the parts that are kept between requests. To merge them costs more.
    parts: Sequence[Mapping[Identity, int]] = ()
    health: Health = Health.UNKNOWN
    # All but a soak held when it was last read, however long ago that was.
    was_done: bool = False
    # The verdict on the goal alone, if an open upgrade did not count.
    but_for_upgrade: Verdict = Verdict.UNKNOWN
    # Stalled on an upgrade that falls short of the goal.
    stalled_earlier: bool = False
    # By snapshot, if a soak is asked for.
    soaks: Mapping[int, Soak] = msgspec.field(default_factory=dict)

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @property
    def members(self) -> Iterator[tuple[Identity, int]]:
        """Each cluster, with its snapshot."""
        return chain.from_iterable(part.items() for part in self.parts)

    @property
    def ready(self) -> bool | None:
        return None if self.blockers is None else not self.blockers


class Entry(NamedTuple):
    snapshot: int
    cohort: Cohort


class Cohorts:
    def __init__(self, fleet: Fleet, filters: Filters) -> None:
        self.fleet, self.filters, self.goal = fleet, filters, goal_of(filters)
        # Sources are read first, so a poll that lands in between cannot make old clusters look fresh.
        self.sources = fleet.counted(filters)
        self.doubts = missing_sources(fleet, filters, fleet.with_malformed_objects(filters))
        self._matching = filters.without(CAUSE)
        self.clusters = matching_clusters(fleet, self._matching, self.sources)

        stale = {view.id for view in self.sources if view.report.stale}
        too_old = {view.id: why_too_old(view, filters) for view in self.sources}
        # None for a limited reader, who is not told what is installed.
        cluster_api = {view.id: view.report.management.cluster_api_version for view in self.sources}
        alike: dict[_Facts, list[dict[Identity, int]]] = defaultdict(list)
        question = self._matching.narrowing(ClusterSnapshot), columns_asked(self.goal)
        for source, parts in per_source(fleet, self.sources, question, self._groups, _with_snapshots).items():
            for cause, subject, snapshots in parts:
                alike[source in stale, too_old[source], subject, cause, cluster_api[source]].append(snapshots)
        self.healthy, self.terms = asks_for_health(filters), terms_of(filters)
        self.all = [
            replace(judged_cohort(self.goal, self.healthy, *facts), parts=each)
            for facts, each in alike.items()
        ]
        self.done_but_for_soak = size(self.where(Position.DONE))
        self.soaks = self._load_soaks(self.terms) if self.terms else {}
        if self.terms:
            self.all = [part for cohort in self.all for part in _by_soak(cohort, self.soaks)]
        self.running = _running_versions(subject_of(subject).facts for _, _, subject, *_ in alike)

    def _groups(self, sources: list[SourceView]) -> Any:
        rows = with_subject(matching_clusters(self.fleet, self._matching, sources), self.goal)
        return rows.values_list("source", "cause", *SUBJECT).annotate(**SNAPSHOT_ARRAYS)

    def _load_soaks(self, terms: Terms) -> dict[int, Soak]:
        ids = {cluster: pk for cohort in self.all for cluster, pk in cohort.members}
        found = soaks_in(self.fleet, self._matching.narrowing(ClusterSnapshot), ids, self.goal, terms)
        return {pk: found.get(cluster) or Soak() for cluster, pk in ids.items()}

    def where(self, *positions: Position) -> list[Cohort]:
        return [cohort for cohort in self.all if cohort.position in positions]


def _with_snapshots(rows: list[Any]) -> list[tuple[str, Any, dict[Identity, int]]]:
    """Each a cause, the cells of a subject, and its clusters."""
    arrays = len(SNAPSHOT_ARRAYS)
    # Sources share most of the long `gate_facts`, and one copy of each is compared much faster.
    return [(row[0], (intern(row[1]), *row[2:-arrays]), snapshots_in(row[-arrays:])) for row in rows]


def snapshots_in(cells: Sequence[str]) -> dict[Identity, int]:
    """From the cells of SNAPSHOT_ARRAYS."""
    return dict(zip(rows_of(cells[1:]), msgspec.json.decode(cells[0]), strict=True))


def size(cohorts: Iterable[Cohort]) -> int:
    return sum(cohort.size for cohort in cohorts)


def entries(cohorts: list[Cohort], window: slice) -> list[Entry]:
    """By position and then by address. Only the positions that the window reaches are sorted."""

    def in_position(place: Position) -> list[tuple[Identity, int, Cohort]]:
        found = ((*each, cohort) for cohort in cohorts if cohort.position is place for each in cohort.members)
        return sorted(found, key=itemgetter(0))

    shown = islice(chain.from_iterable(map(in_position, _BY_URGENCY)), window.start, window.stop)
    return [Entry(snapshot, cohort) for _, snapshot, cohort in shown]


def why_too_old(view: SourceView, filters: Filters) -> str:
    """Why the source's last reading cannot prove a cluster done. Empty if it can."""
    if view.report.stale:
        return STALE
    if has_new_settings(view):
        return "It was there when last read, which was before its source's settings changed"
    if is_awaited(view, filters):
        return "It was there when last read, and a newer reading was asked for"
    return ""


def _running_versions(all_facts: Iterable[GateFacts]) -> set[Version]:
    texts = {text for facts in all_facts for text in (*facts.running, facts.distribution_version)}
    return set(filter(None, map(parse_version, texts)))


# Judging is pure, so a kept result is never out of date. Callers copy a Cohort before they change it.
@lru_cache(maxsize=16384)
def judged_cohort(
    goal: Goal,
    healthy: bool,
    stale: bool,
    too_old: str,
    cells: SubjectCells,
    cause: str,
    cluster_api: str | None = None,
) -> Cohort:
    subject = subject_of(cells)
    ruling = judge(goal, subject)
    verdict, reason, place, version, assumed = with_health(ruling, subject) if healthy else ruling
    if too_old and verdict is Verdict.DONE:
        return Cohort(Position.UNKNOWN, Verdict.UNKNOWN, too_old, was_done=True)
    stops = blockers(subject.facts, subject.state, version, stale=stale) if version else None
    notes = cautions(subject.facts) + source_cautions(cluster_api, version) if version else ()
    cohort = Cohort(place, verdict, reason, cause, stops, assumed, subject.facts.open_upgrade, notes)
    return replace(
        cohort,
        health=subject.facts.health,
        was_done=verdict is Verdict.DONE,
        but_for_upgrade=verdict_but_for_upgrade(goal, subject),
        stalled_earlier=subject.state is UpgradeState.STALLED and place in _NOT_ON_THE_WAY,
    )


def _by_soak(cohort: Cohort, soaks: Mapping[int, Soak]) -> Iterator[Cohort]:
    """Splits off the clusters that lack only their soak. Each has a reason of its own, in `soaks`."""
    soaking = {key: pk for key, pk in cohort.members if cohort.was_done and not soaks[pk].passes}
    if rest := {key: pk for key, pk in cohort.members if key not in soaking}:
        yield replace(cohort, parts=[rest], soaks=soaks)
    if soaking:
        yield replace(
            cohort, position=Position.SOAKING, verdict=Verdict.NOT_DONE, parts=[soaking], soaks=soaks
        )
