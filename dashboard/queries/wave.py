"""Where the matching clusters stand on the way to a version: the gate's verdict, and the wave around it."""

from collections import Counter, defaultdict
from typing import Any

from msgspec.structs import asdict

from collector.reports import WaitReason
from collector.rules.readiness import BlockerReason
from collector.rules.standing import Position, Verdict
from dashboard.queries.answers import BlockerTotal, Gate, GateVerdict, JudgedScope, Stall, Wave, WaveCluster
from dashboard.queries.census import Census, Group, Member, members, size
from dashboard.queries.clusters import summaries
from dashboard.queries.done_over_time import done_over_time
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet

STALL_EXAMPLES = 5


def gate(fleet: Fleet, filters: Filters) -> Gate:
    census = Census(fleet, filters)
    in_the_way = census.where(*set(Position) - {Position.DONE, Position.SKIPPED})
    passed_over = census.where(Position.SKIPPED)
    blocking, skipped = _clusters(
        fleet, members(in_the_way, filters.window), members(passed_over, filters.window)
    )
    return Gate(**_judgement(census), blocking=blocking, skipped=skipped, skipped_total=size(passed_over))


def wave(fleet: Fleet, filters: Filters) -> Wave:
    census = Census(fleet, filters)
    by_cause: dict[str, list[Group]] = defaultdict(list)
    for group in census.where(Position.STALLED):
        by_cause[group.cause].append(group)
    causes = sorted(by_cause, key=lambda cause: (-size(by_cause[cause]), cause))
    stopped: Counter[BlockerReason] = Counter()
    for group in census.groups:
        stopped.update(dict.fromkeys((blocker.reason for blocker in group.blockers), group.size))

    listed = [group for group in census.groups if _is_listed(group, filters)]
    items, *examples = _clusters(
        fleet,
        members(listed, filters.window),
        *(members(by_cause[cause], slice(STALL_EXAMPLES)) for cause in causes),
    )
    return Wave(
        **_judgement(census),
        positions={place: size(census.where(place)) for place in Position},
        stalls=tuple(
            Stall(WaitReason(cause) if cause else None, size(by_cause[cause]), clusters)
            for cause, clusters in zip(causes, examples, strict=True)
        ),
        ready=size(group for group in census.groups if group.ready),
        blockers=tuple(
            BlockerTotal(reason, stopped[reason])
            for reason in sorted(stopped, key=lambda r: (-stopped[r], r))
        ),
        history=done_over_time(census),
        items=items,
        total=size(listed),
    )


def _judgement(census: Census) -> dict[str, Any]:
    """The fields that the gate and the wave share."""
    verdicts: Counter[Verdict] = Counter()
    for group in census.groups:
        verdicts[group.verdict] += group.size
    counted = verdicts.total() - verdicts[Verdict.SKIPPED]
    wanted = census.goal.release + census.goal.suffix
    verdict, reason = _verdict(census, verdicts, counted, wanted)
    return {
        "verdict": verdict,
        "reason": reason,
        "version": wanted,
        "at": census.fleet.now,
        "scope": JudgedScope(
            selector=census.filters.selector.text,
            sources=tuple(view.report.name for view in census.sources),
            namespaces=census.filters.namespace,
            limited=census.fleet.scope.is_limited,
        ),
        "counted": counted,
        "done": verdicts[Verdict.DONE],
        "missing_sources": census.doubts,
    }


def _verdict(
    census: Census, verdicts: Counter[Verdict], counted: int, wanted: str
) -> tuple[GateVerdict, str]:
    def share(count: int) -> str:
        return f"{count} of {counted} cluster{'' if counted == 1 else 's'}"

    if behind := verdicts[Verdict.NOT_DONE]:
        return (
            GateVerdict.NOT_DONE,
            f"{share(behind)} {'has' if behind == 1 else 'have'} not got to {wanted}.",
        )
    if census.doubts:
        return GateVerdict.UNKNOWN, " ".join(doubt.message for doubt in census.doubts)
    if unknown := verdicts[Verdict.UNKNOWN]:
        return GateVerdict.UNKNOWN, f"{share(unknown)} cannot be confirmed at {wanted}."
    if not counted:
        skipped = "Every cluster that matches is being created or deleted."
        return GateVerdict.UNKNOWN, skipped if verdicts else "No cluster matches."
    return GateVerdict.DONE, f"{share(counted)} {'runs' if counted == 1 else 'run'} {wanted} or newer."


def _clusters(fleet: Fleet, *lists: list[Member]) -> list[tuple[WaveCluster, ...]]:
    """Loads several lists with one query."""
    found = summaries(fleet, {member.snapshot for each in lists for member in each})
    return [
        tuple(
            WaveCluster(
                **asdict(found[snapshot]),
                position=group.position,
                verdict=group.verdict,
                reason=group.reason,
                ready=group.ready,
                blockers=group.blockers,
            )
            for snapshot, group in each
        )
        for each in lists
    ]


def _is_listed(group: Group, filters: Filters) -> bool:
    return (
        (not filters.position or group.position in filters.position)
        and (not filters.cause or group.cause in filters.cause)
        and (not filters.blocker or any(blocker.reason in filters.blocker for blocker in group.blockers))
        and filters.ready in (None, group.ready)
    )
