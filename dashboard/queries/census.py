"""The matching clusters, judged against a version. One query finds them, so no answer mixes two polls."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from collector.objects.version import Version
from collector.reports import UpgradeState
from collector.rules.readiness import Blocker, blockers
from collector.rules.standing import Position, Standing, Verdict, judge, position
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.gathered import gathered, rows_of
from dashboard.queries.matching import matching_clusters, state_now
from dashboard.queries.sources import missing_sources

IDENTITY = ("source", "namespace", "name", "uid")
Identity = tuple[Any, ...]

_BY_URGENCY = (
    *(Position.STALLED, Position.HELD, Position.DRIFTED, Position.MOVING, Position.PENDING),
    *(Position.UNKNOWN, Position.NOT_ASKED, Position.DONE, Position.SKIPPED),
)


@dataclass(slots=True)
class Group:
    """Clusters that share every fact that the judgement rests on."""

    position: Position
    verdict: Verdict
    reason: str
    cause: str = ""
    blockers: tuple[Blocker, ...] = ()
    snapshots: dict[Identity, int] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.snapshots)

    @property
    def ready(self) -> bool | None:
        return not self.blockers if self.position is Position.NOT_ASKED else None


class Member(NamedTuple):
    snapshot: int
    group: Group


class Census:
    def __init__(self, fleet: Fleet, filters: Filters) -> None:
        assert filters.goal is not None, "the form requires a version"
        self.fleet, self.filters, self.goal = fleet, filters, filters.goal
        # Freshness is read before the clusters, so that it never vouches for older data than it saw.
        self.sources = fleet.counted(filters)
        self.doubts = missing_sources(fleet, filters, fleet.with_malformed_objects(filters))
        self.clusters = matching_clusters(fleet, replace(filters, cause=()), self.sources)

        stale = {view.id for view in self.sources if view.report.stale}
        alike: dict[tuple[bool, str, str, str], dict[Identity, int]] = defaultdict(dict)
        found = self.clusters.values_list("source", state_now(fleet), "standing", "cause")
        for source, state, standing, cause, ids, *cells in found.annotate(**gathered("pk", *IDENTITY)):
            snapshots = zip(rows_of(cells), msgspec.json.decode(ids), strict=True)
            alike[source in stale, state, standing, cause].update(snapshots)
        self.groups = [replace(_judged(self.goal, *facts), snapshots=each) for facts, each in alike.items()]

    def where(self, *positions: Position) -> list[Group]:
        return [group for group in self.groups if group.position in positions]


def size(groups: Iterable[Group]) -> int:
    return sum(group.size for group in groups)


def members(groups: list[Group], window: slice) -> list[Member]:
    """By position and then by address. Only the positions that the window reaches are sorted."""

    def in_position(place: Position) -> list[tuple[Identity, Group]]:
        found = ((each, group) for group in groups if group.position is place for each in group.snapshots)
        return sorted(found, key=itemgetter(0))

    shown = islice(chain.from_iterable(map(in_position, _BY_URGENCY)), window.start, window.stop)
    return [Member(group.snapshots[cluster], group) for cluster, group in shown]


def _judged(goal: Version, stale: bool, state_name: str, standing_text: str, cause: str) -> Group:
    standing, state = msgspec.json.decode(standing_text, type=Standing), UpgradeState(state_name)
    verdict, reason = judge(standing, state, goal)
    if stale and verdict is Verdict.DONE:
        return Group(Position.UNKNOWN, Verdict.UNKNOWN, "It was there when last read, which is too long ago")
    place = position(standing, state, goal)
    stops = blockers(standing, state, goal) if place is Position.NOT_ASKED else ()
    return Group(place, verdict, reason, cause, stops)
