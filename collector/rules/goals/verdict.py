"""Whether a cluster has got to a version: the judgement behind the gate and the wave."""

from enum import StrEnum
from typing import NamedTuple

import msgspec

from collector.objects.version import Version, parse_version
from collector.reports import Activity, ClassOffer, ClusterReport, Evidence, Health, UpgradeState
from collector.rules import versions
from collector.rules.finding_codes import BROKEN_CLASS_CODES
from collector.rules.version_totals import running_releases

_BLOCKING_CODES = (*BROKEN_CLASS_CODES, "ControlPlaneSkew", "SuffixOnlyMismatch")


class GateFacts(msgspec.Struct, frozen=True, array_like=True, kw_only=True, gc=False):
    """The few facts that the gate, the wave and readiness need. It holds no names or counts, so that
    most clusters of a fleet share theirs with many others. Versions are oldest first."""

    running: tuple[str, ...]
    control_plane: tuple[str, ...]
    # The oldest kubelet that no topology would take along in a chained upgrade.
    oldest_outside_topology: str | None
    # What its Machines, and the parts that have any, are declared at.
    declared: tuple[str, ...]
    # Declared, with no kubelet to confirm it.
    unconfirmed: tuple[str, ...]
    # Everything in it was read and reports a running version.
    whole: bool
    target: str | None
    distribution_version: str | None
    distribution_target: str | None
    open_upgrade: bool
    paused: bool
    health: Health
    has_topology: bool
    offer: ClassOffer | None
    blocking_codes: tuple[str, ...]


class Verdict(StrEnum):
    DONE = "Done"
    NOT_DONE = "NotDone"
    UNKNOWN = "Unknown"
    SKIPPED = "Skipped"


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str


class Position(StrEnum):
    """Where a cluster stands in a wave. Drifted: it was asked and has no work left, yet is not there."""

    DONE = "Done"
    MOVING = "Moving"
    PENDING = "Pending"
    HELD = "Held"
    STALLED = "Stalled"
    DRIFTED = "Drifted"
    NOT_ASKED = "NotAsked"
    UNKNOWN = "Unknown"
    SKIPPED = "Skipped"


_POSITIONS = {
    UpgradeState.UPGRADING: Position.MOVING,
    UpgradeState.PENDING: Position.PENDING,
    UpgradeState.HELD: Position.HELD,
    UpgradeState.STALLED: Position.STALLED,
    UpgradeState.DRIFTED: Position.DRIFTED,
}


def gate_facts_of(report: ClusterReport, *, open_upgrade: bool) -> GateFacts:
    def ordered(texts: set[str | None]) -> tuple[str, ...]:
        return tuple(sorted((text for text in texts if text and parse_version(text)), key=versions.sort_key))

    segments = (*report.control_plane.segments, *report.workers.segments)
    # A pool Machine's version is only a copy of its kubelet's.
    declared = {m.spec_version for part in report.parts if part.kind != "MachinePool" for m in part.machines}
    declared |= {
        part.spec_version for part in report.parts if part.segments or part.activity is not Activity.IDLE
    }
    control_plane = running_releases(report.control_plane)
    distribution = report.distribution
    return GateFacts(
        running=running_releases(report.control_plane, report.workers),
        control_plane=control_plane,
        oldest_outside_topology=versions.lowest(
            running_releases(*(g for g in report.workers.groups if not g.in_topology))
        ),
        declared=ordered(declared),
        unconfirmed=ordered(
            {segment.version for segment in segments if segment.evidence is not Evidence.RUNNING}
        ),
        whole=not report.incomplete
        and (bool(control_plane) or (report.control_plane.managed and distribution is not None))
        and all(
            versions.kubernetes(segment.version)
            if segment.evidence is Evidence.RUNNING
            else segment.evidence is Evidence.JOINING
            for segment in segments
        ),
        target=report.upgrade.target_version,
        distribution_version=distribution.version if distribution else None,
        distribution_target=distribution.target_version if distribution else None,
        open_upgrade=open_upgrade,
        paused=report.paused,
        health=report.health,
        has_topology=report.cluster_class is not None,
        offer=report.class_offer,
        blocking_codes=tuple(found.code for found in report.findings if found.code in _BLOCKING_CODES),
    )


def _reaches(text: str | None, goal: Version) -> bool:
    """Whether a spec asks for the goal or more. A goal with a vendor build asks for that build."""
    if (version := parse_version(text)) is None or version.is_kubernetes != goal.is_kubernetes:
        return False
    order = version.compare(goal)
    return order > 0 or (
        order == 0 and (not goal.suffix or versions.build_of(text) == versions.build_of(_text(goal)))
    )


def _first_short(specs: tuple[str, ...], goal: Version) -> str | None:
    comparable = (text for text in specs if versions.compare(text, goal.release) is not None)
    return next((text for text in comparable if not _reaches(text, goal)), None)


def _text(goal: Version) -> str:
    return goal.release + goal.suffix


def is_asked(facts: GateFacts, goal: Version) -> bool:
    return _reaches(facts.target if goal.is_kubernetes else facts.distribution_target, goal)


def verdict_on(facts: GateFacts, state: UpgradeState, goal: Version) -> Judgement:
    """Done needs proof. It says nothing of the source's age, which the caller must also check."""
    if state is UpgradeState.DELETING:
        return Judgement(Verdict.SKIPPED, "It is being deleted")
    if state is UpgradeState.PROVISIONING:
        # A cluster that has been moved or restored looks new for a while, old Machines and all.
        if behind := _first_short(facts.declared, goal):
            return Judgement(Verdict.NOT_DONE, f"It is being created, with a part at {behind}")
        target = facts.target if goal.is_kubernetes else facts.distribution_target
        if is_asked(facts, goal):
            return Judgement(Verdict.SKIPPED, f"It is being created at {target}")
        return Judgement(
            Verdict.NOT_DONE if target else Verdict.UNKNOWN,
            f"It is being created at {target or 'an unknown version'}",
        )

    wanted = _text(goal)
    if goal.is_kubernetes:
        running = facts.running
    else:
        running = (facts.distribution_version,) if facts.distribution_version else ()
    if behind := next((text for text in running if versions.is_older(text, wanted)), None):
        return Judgement(Verdict.NOT_DONE, f"It still runs {behind}")
    declared = facts.unconfirmed if goal.is_kubernetes and not goal.suffix else facts.declared
    if behind := _first_short(declared, goal):
        return Judgement(Verdict.NOT_DONE, f"Part of it is still declared at {behind}")
    if facts.open_upgrade:
        return Judgement(Verdict.NOT_DONE, "Its upgrade has not finished")

    if not running:
        return Judgement(
            Verdict.UNKNOWN,
            f"It reports no running {'Kubernetes' if goal.is_kubernetes else 'distribution'} version",
        )
    if not facts.whole or (goal.is_kubernetes and not facts.control_plane):
        return Judgement(Verdict.UNKNOWN, "Part of it reports no running version, or could not be read")
    # A distribution's version speaks for the workers only if they are confirmed at their targets.
    if not goal.is_kubernetes and state is not UpgradeState.UP_TO_DATE:
        if state is UpgradeState.DRIFTED and versions.compare(running[0], wanted) == 0:
            return Judgement(Verdict.NOT_DONE, f"Not every Node has followed it to {running[0]}")
        return Judgement(Verdict.UNKNOWN, f"Its control plane runs {running[0]}; nothing confirms the rest")
    if vague := next((text for text in running if _is_too_vague(text, goal)), None):
        return Judgement(Verdict.UNKNOWN, f"It reports only {vague}, with no patch")
    if goal.suffix and not facts.declared and any(versions.compare(text, wanted) == 0 for text in running):
        return Judgement(Verdict.UNKNOWN, "No spec says which build it runs")
    return Judgement(Verdict.DONE, f"Everything runs {wanted} or newer")


def _is_too_vague(text: str, goal: Version) -> bool:
    version = parse_version(text)
    return version is not None and version.patch is None and bool(goal.patch) and version[:2] == goal[:2]


def position(facts: GateFacts, state: UpgradeState, goal: Version) -> Position:
    verdict = verdict_on(facts, state, goal).verdict
    if verdict in (Verdict.DONE, Verdict.SKIPPED):
        return Position(verdict)
    if is_asked(facts, goal) and state in _POSITIONS:
        return _POSITIONS[state]
    if verdict is Verdict.UNKNOWN or (is_asked(facts, goal) and state is UpgradeState.UNKNOWN):
        return Position.UNKNOWN
    return Position.NOT_ASKED
