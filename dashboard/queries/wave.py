"""Where the matching clusters stand on the way to a version: the gate's verdict, and the wave around it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import itemgetter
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


# A cluster's IDENTITY, and then the id of its snapshot.
_Row = tuple[Any, ...]
_ID = len(IDENTITY)


@dataclass(slots=True)
class _Alike:
    """Clusters that share every fact that the judgement rests on."""

    position: Position
    verdict: Verdict
    reason: str
    cause: str
    blockers: tuple[Blocker, ...]
    rows: list[_Row] = field(default_factory=list)

    @property
    def ready(self) -> bool | None:
        return not self.blockers if self.position is Position.NOT_ASKED else None


_Member = tuple[_Row, _Alike]


class _Census:
    def __init__(self, fleet: Fleet, filters: Filters) -> None:
        assert filters.goal is not None, "the form requires a version"
        self.fleet, self.filters, self.goal = fleet, filters, filters.goal
        # Freshness is read before the clusters, so that it never vouches for older data than it saw.
        self.sources = fleet.counted(filters)
        self.doubts = missing_sources(fleet, filters, fleet.with_malformed_objects(filters))
        self.rows = matching_clusters(fleet, replace(filters, cause=()), self.sources)

        stale = {view.id for view in self.sources if view.report.stale}
        alike: dict[tuple[bool, str, str, str], list[_Row]] = defaultdict(list)
        for row in self.rows.values_list(*IDENTITY, "pk", state_now(fleet), "standing", "cause"):
            alike[row[0] in stale, row[-3], row[-2], row[-1]].append(row)
        self.groups = [replace(_judged(self.goal, *facts), rows=rows) for facts, rows in alike.items()]

    def where(self, *positions: Position) -> list[_Alike]:
        return [group for group in self.groups if group.position in positions]

    def judgement(self) -> dict[str, Any]:
        """The fields that the gate and the wave share."""
        verdicts: Counter[Verdict] = Counter()
        for group in self.groups:
            verdicts[group.verdict] += len(group.rows)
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

    def clusters(self, *lists: list[_Member]) -> list[tuple[WaveCluster, ...]]:
        """Loads several lists with one query."""
        found = summaries(self.fleet, {row[_ID] for members in lists for row, _ in members})
        return [
            tuple(
                WaveCluster(
                    **asdict(found[row[_ID]]),
                    position=group.position,
                    verdict=group.verdict,
                    reason=group.reason,
                    ready=group.ready,
                    blockers=group.blockers,
                )
                for row, group in members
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


def _size(groups: Iterable[_Alike]) -> int:
    return sum(len(group.rows) for group in groups)


def _members(groups: list[_Alike], window: slice) -> list[_Member]:
    """By position and then by address. Only the positions that the window reaches are sorted."""

    def in_position(place: Position) -> list[_Member]:
        found = ((row, group) for group in groups if group.position is place for row in group.rows)
        return sorted(found, key=itemgetter(0))

    return list(islice(chain.from_iterable(map(in_position, _BY_URGENCY)), window.start, window.stop))


def gate(fleet: Fleet, filters: Filters) -> Gate:
    census = _Census(fleet, filters)
    in_the_way = census.where(*set(Position) - {Position.DONE, Position.SKIPPED})
    passed_over = census.where(Position.SKIPPED)
    blocking, skipped = census.clusters(
        *(_members(each, filters.window) for each in (in_the_way, passed_over))
    )
    return Gate(**census.judgement(), blocking=blocking, skipped=skipped, skipped_total=_size(passed_over))


def wave(fleet: Fleet, filters: Filters) -> Wave:
    census = _Census(fleet, filters)
    by_cause: dict[str, list[_Alike]] = defaultdict(list)
    for group in census.where(Position.STALLED):
        by_cause[group.cause].append(group)
    causes = sorted(by_cause, key=lambda cause: (-_size(by_cause[cause]), cause))
    stopped: Counter[BlockerReason] = Counter()
    is_done: dict[_Row, bool] = {}
    for group in census.groups:
        stopped.update(dict.fromkeys((blocker.reason for blocker in group.blockers), len(group.rows)))
        is_done |= dict.fromkeys(map(itemgetter(slice(_ID)), group.rows), group.verdict is Verdict.DONE)

    listed = [group for group in census.groups if _is_listed(group, filters)]
    items, *examples = census.clusters(
        _members(listed, filters.window), *(_members(by_cause[c], slice(STALL_EXAMPLES)) for c in causes)
    )
    return Wave(
        **census.judgement(),
        positions={place: _size(census.where(place)) for place in Position},
        stalls=tuple(
            Stall(WaitReason(cause) if cause else None, _size(by_cause[cause]), clusters)
            for cause, clusters in zip(causes, examples, strict=True)
        ),
        ready=_size(group for group in census.groups if group.ready),
        blockers=tuple(
            BlockerTotal(reason, stopped[reason])
            for reason in sorted(stopped, key=lambda r: (-stopped[r], r))
        ),
        history=done_over_time(fleet, census.rows, is_done, census.goal),
        items=items,
        total=_size(listed),
    )


def _is_listed(group: _Alike, filters: Filters) -> bool:
    return (
        (not filters.position or group.position in filters.position)
        and (not filters.cause or group.cause in filters.cause)
        and (not filters.blocker or any(blocker.reason in filters.blocker for blocker in group.blockers))
        and filters.ready in (None, group.ready)
    )
