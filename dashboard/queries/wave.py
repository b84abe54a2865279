"""Where the matching clusters stand on the way to a version: the gate's verdict, and the wave around it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

import msgspec
from msgspec.structs import asdict

from collector.objects.version import Version
from collector.reports import UpgradeState, WaitReason
from collector.rules.readiness import Blocker, BlockerReason, blockers
from collector.rules.standing import Position, Standing, Verdict, judge, position
from dashboard.queries.answers import BlockerTotal, Gate, GateVerdict, JudgedScope, Stall, Wave, WaveCluster
from dashboard.queries.clusters import summaries
from dashboard.queries.done_over_time import IDENTITY, done_over_time
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import matching_clusters, state_now
from dashboard.queries.sources import missing_sources

STALL_EXAMPLES = 5
_BY_URGENCY = (
    *(Position.STALLED, Position.HELD, Position.DRIFTED, Position.MOVING, Position.PENDING),
    *(Position.UNKNOWN, Position.NOT_ASKED, Position.DONE, Position.SKIPPED),
)


@dataclass(slots=True)
class _Alike:
    """Clusters that share every fact that the judgement rests on."""

    position: Position
    verdict: Verdict
    reason: str
    cause: str
    blockers: tuple[Blocker, ...]
    ids: list[int] = field(default_factory=list)

    @property
    def ready(self) -> bool | None:
        return not self.blockers if self.position is Position.NOT_ASKED else None


Member = tuple[int, _Alike]


class _Census:
    def __init__(self, fleet: Fleet, filters: Filters) -> None:
        assert filters.goal is not None, "the form requires a version"
        self.fleet, self.filters, self.goal = fleet, filters, filters.goal
        # Freshness is read before the clusters, so that it never vouches for older data than it saw.
        self.sources = fleet.counted(filters)
        self.doubts = missing_sources(fleet, filters, fleet.with_malformed_objects(filters))
        self.rows = matching_clusters(fleet, replace(filters, cause=()), self.sources)

        doubted = {doubt.name for doubt in self.doubts if doubt.stale}
        stale = {view.id for view in self.sources if view.report.name in doubted}
        groups: dict[tuple[bool, str, str, str], _Alike] = {}
        self.members: dict[Position, list[Member]] = {place: [] for place in _BY_URGENCY}
        self.is_done: dict[tuple[Any, ...], bool] = {}
        ordered = self.rows.order_by("source", "namespace", "name")
        for row in ordered.values_list("pk", state_now(fleet), "standing", "cause", *IDENTITY):
            key = row[4] in stale, row[1], row[2], row[3]
            if (group := groups.get(key)) is None:
                group = groups[key] = _judged(self.goal, *key)
            group.ids.append(row[0])
            self.members[group.position].append((row[0], group))
            self.is_done[row[4:]] = group.verdict is Verdict.DONE
        self.groups = list(groups.values())

    def judgement(self) -> dict[str, Any]:
        """The fields that the gate and the wave share."""
        verdicts: Counter[Verdict] = Counter()
        for group in self.groups:
            verdicts[group.verdict] += len(group.ids)
        counted = verdicts.total() - verdicts[Verdict.SKIPPED]
        wanted = self.goal.release + self.goal.suffix
        verdict, reason = self._verdict(verdicts, counted, wanted)
        return {
            "verdict": verdict,
            "reason": reason,
            "version": wanted,
            "at": self.fleet.now,
            "scope": JudgedScope(
                selector=self.filters.selector.text,
                sources=tuple(view.report.name for view in self.sources),
                namespaces=self.filters.namespace,
                limited=self.fleet.scope.is_limited,
            ),
            "counted": counted,
            "done": verdicts[Verdict.DONE],
            "missing_sources": self.doubts,
        }

    def _verdict(self, verdicts: Counter[Verdict], counted: int, wanted: str) -> tuple[GateVerdict, str]:
        def share(count: int) -> str:
            return f"{count} of {counted} cluster{'' if counted == 1 else 's'}"

        if behind := verdicts[Verdict.NOT_DONE]:
            return (
                GateVerdict.NOT_DONE,
                f"{share(behind)} {'has' if behind == 1 else 'have'} not got to {wanted}.",
            )
        if self.doubts:
            return GateVerdict.UNKNOWN, " ".join(doubt.message for doubt in self.doubts)
        if unknown := verdicts[Verdict.UNKNOWN]:
            return GateVerdict.UNKNOWN, f"{share(unknown)} cannot be confirmed at {wanted}."
        if not counted:
            skipped = "Every cluster that matches is being created or deleted."
            return GateVerdict.UNKNOWN, skipped if verdicts else "No cluster matches."
        return GateVerdict.DONE, f"{share(counted)} {'runs' if counted == 1 else 'run'} {wanted} or newer."

    def in_positions(self, positions: Iterable[Position]) -> Iterable[Member]:
        return chain.from_iterable(self.members[place] for place in positions)

    def clusters(self, *lists: list[Member]) -> list[tuple[WaveCluster, ...]]:
        """Loads several lists with one query."""
        found = summaries(self.fleet, {pk for members in lists for pk, _ in members})
        return [
            tuple(
                WaveCluster(
                    **asdict(found[pk]),
                    position=group.position,
                    verdict=group.verdict,
                    reason=group.reason,
                    ready=group.ready,
                    blockers=group.blockers,
                )
                for pk, group in members
            )
            for members in lists
        ]


def _judged(goal: Version, stale: bool, state_name: str, standing_text: str, cause: str) -> _Alike:
    standing, state = msgspec.json.decode(standing_text, type=Standing), UpgradeState(state_name)
    verdict, reason = judge(standing, state, goal)
    if stale and verdict is Verdict.DONE:
        return _Alike(
            Position.UNKNOWN, Verdict.UNKNOWN, "It was there when last read, which is too long ago", "", ()
        )
    place = position(standing, state, goal)
    stops = blockers(standing, state, goal) if place is Position.NOT_ASKED else ()
    return _Alike(place, verdict, reason, cause, stops)


def gate(fleet: Fleet, filters: Filters) -> Gate:
    census = _Census(fleet, filters)
    in_the_way = census.in_positions(p for p in _BY_URGENCY if p not in (Position.DONE, Position.SKIPPED))
    passed_over = census.members[Position.SKIPPED]
    blocking, skipped = census.clusters(list(islice(in_the_way, filters.limit)), passed_over[: filters.limit])
    return Gate(**census.judgement(), blocking=blocking, skipped=skipped, skipped_total=len(passed_over))


def wave(fleet: Fleet, filters: Filters) -> Wave:
    census = _Census(fleet, filters)
    by_cause: dict[str, list[Member]] = defaultdict(list)
    for member in census.members[Position.STALLED]:
        by_cause[member[1].cause].append(member)
    causes = sorted(by_cause, key=lambda cause: (-len(by_cause[cause]), cause))
    stopped: Counter[BlockerReason] = Counter()
    for group in census.groups:
        stopped.update(dict.fromkeys((blocker.reason for blocker in group.blockers), len(group.ids)))

    wanted = {id(group) for group in census.groups if _is_listed(group, filters)}
    listed = [member for member in census.in_positions(_BY_URGENCY) if id(member[1]) in wanted]
    items, *examples = census.clusters(
        listed[filters.window], *(by_cause[c][:STALL_EXAMPLES] for c in causes)
    )
    return Wave(
        **census.judgement(),
        positions={place: len(census.members[place]) for place in Position},
        stalls=tuple(
            Stall(WaitReason(cause) if cause else None, len(by_cause[cause]), clusters)
            for cause, clusters in zip(causes, examples, strict=True)
        ),
        ready=sum(len(group.ids) for group in census.groups if group.ready),
        blockers=tuple(BlockerTotal(reason, count) for reason, count in stopped.most_common()),
        history=done_over_time(fleet, census.rows, census.is_done, census.goal),
        items=items,
        total=len(listed),
    )


def _is_listed(group: _Alike, filters: Filters) -> bool:
    return (
        (not filters.position or group.position in filters.position)
        and (not filters.cause or group.cause in filters.cause)
        and (not filters.blocker or any(blocker.reason in filters.blocker for blocker in group.blockers))
        and filters.ready in (None, group.ready)
    )
