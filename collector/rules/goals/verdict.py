"""The stored facts about a cluster that goals need, and whether it has got to a version."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

import msgspec

from collector.objects.version import Version, parse_version
from collector.reports import (
    Activity,
    ClassOffer,
    ClusterReport,
    Evidence,
    Health,
    RolloutState,
    Segment,
    UpgradeState,
)
from collector.rules import versions
from collector.rules.finding_codes import BROKEN_CLASS_CODES
from collector.rules.goals.machines import MachineFacts, machine_facts_of
from collector.rules.goals.runtimes import floor_for
from collector.rules.goals.unconfirmed import (
    AssumedPart,
    assumed_control_plane,
    assumed_parts,
    was_wholly_read,
)
from collector.rules.version_totals import running_releases

_BLOCKING_CODES = (*BROKEN_CLASS_CODES, "ControlPlaneSkew", "SuffixOnlyMismatch", "KubeletDiffersFromSpec")


Floors = tuple[Version, ...]


class Assumed(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """What changes in GateFacts when the versions that can never be reported are taken on trust."""

    versions: tuple[str, ...] = ()
    control_plane: str | None = None
    whole: bool = False
    # Every other worker is confirmed at its target.
    rest_at_target: bool = False


class GateFacts(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """The few facts that the gate, the wave and readiness need. They hold no names or counts, so that many
    clusters share them. They are stored by name, so a new one needs a default. Versions are oldest first."""

    running: tuple[str, ...] = ()
    control_plane: tuple[str, ...] = ()
    # The oldest kubelet that no topology would take along in a chained upgrade.
    oldest_outside_topology: str | None = None
    # The specs of the Machines, and of the groups that have any.
    declared: tuple[str, ...] = ()
    # Declared, with no kubelet to confirm it.
    unconfirmed: tuple[str, ...] = ()
    # Everything in the cluster was read and reports a running version.
    whole: bool = False
    # Why a provider can never report a version, and why the control plane's comes with no patch.
    unconfirmable: tuple[str, ...] = ()
    unconfirmable_patch: str | None = None
    target: str | None = None
    distribution_version: str | None = None
    distribution_target: str | None = None
    open_upgrade: bool = False
    open_rollout: bool = False
    rollout_state: RolloutState | None = None
    class_applied: bool | None = None
    paused: bool = False
    health: Health = Health.UNKNOWN
    has_topology: bool = False
    offer: ClassOffer | None = None
    blocking_codes: tuple[str, ...] = ()
    # None in a snapshot from a release that did not keep them.
    machines: MachineFacts | None = None
    assumed: Assumed | None = None
    # Versions without a patch that are taken for any patch. Never stored: `with_assumptions` fills it.
    trusted: tuple[str, ...] = ()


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
    # These two meet the goal, and occur only when health or a soak is asked for.
    SOAKING = "Soaking"
    UNHEALTHY = "Unhealthy"


UPGRADE_POSITIONS = {
    UpgradeState.UPGRADING: Position.MOVING,
    UpgradeState.PENDING: Position.PENDING,
    UpgradeState.HELD: Position.HELD,
    UpgradeState.STALLED: Position.STALLED,
    UpgradeState.DRIFTED: Position.DRIFTED,
}


def gate_facts_of(report: ClusterReport, *, open_upgrade: bool) -> GateFacts:
    segments = (*report.control_plane.segments, *report.workers.segments)
    outside_topology = (group for group in report.workers.groups if not group.in_topology)
    distribution, control_plane = report.distribution, running_releases(report.control_plane)
    silent = report.workers.groups if control_plane else report.parts
    return GateFacts(
        running=running_releases(report.control_plane, report.workers),
        control_plane=control_plane,
        oldest_outside_topology=versions.lowest(running_releases(*outside_topology)),
        declared=_oldest_first(_declared_versions(report)),
        unconfirmed=_oldest_first(each.version for each in segments if each.evidence is not Evidence.RUNNING),
        whole=_is_whole(report),
        unconfirmable=tuple(sorted({part.unconfirmable for part in silent if part.unconfirmable})),
        unconfirmable_patch=report.control_plane.unconfirmable if control_plane else None,
        target=report.upgrade.target_version,
        distribution_version=distribution.version if distribution else None,
        distribution_target=distribution.target_version if distribution else None,
        open_upgrade=open_upgrade,
        open_rollout=report.rollout is not None,
        rollout_state=report.rollout.state if report.rollout else None,
        class_applied=report.class_applied,
        paused=report.paused,
        health=report.health,
        has_topology=report.cluster_class is not None,
        offer=report.class_offer,
        blocking_codes=tuple(found.code for found in report.findings if found.code in _BLOCKING_CODES),
        machines=machine_facts_of(report, open_upgrade=open_upgrade),
        assumed=_assumed(report),
    )


def _oldest_first(texts: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted((text for text in set(texts) if text and parse_version(text)), key=versions.sort_key))


def _declared_versions(report: ClusterReport) -> Iterator[str | None]:
    for part in report.parts:
        # A pool Machine's version is only a copy of its kubelet's.
        if part.kind != "MachinePool":
            yield from (machine.applied_version or machine.spec_version for machine in part.machines)
        if part.segments or part.activity is not Activity.IDLE:
            yield part.spec_version


def _is_whole(report: ClusterReport) -> bool:
    control_plane = report.control_plane
    reports_version = running_releases(control_plane) or (control_plane.managed and report.distribution)
    if report.incomplete or not reports_version:
        return False
    return all(map(_is_accounted_for, (*control_plane.segments, *report.workers.segments)))


def _is_accounted_for(segment: Segment) -> bool:
    if segment.evidence is Evidence.RUNNING:
        return versions.kubernetes(segment.version) is not None
    return segment.evidence is Evidence.JOINING


def _assumed(report: ClusterReport) -> Assumed | None:
    if not (parts := assumed_parts(report)):
        return None
    plane, groups = assumed_control_plane(report), report.workers.groups
    return Assumed(
        versions=_oldest_first(
            found.release for part in parts if (found := versions.kubernetes(part.version))
        ),
        control_plane=plane.version if plane else None,
        whole=_covers_all_that_is_unconfirmed(report, parts),
        rest_at_target=not any(
            group.progress.unknown or group.progress.off_target for group in groups if not group.unconfirmable
        ),
    )


def _covers_all_that_is_unconfirmed(report: ClusterReport, parts: tuple[AssumedPart, ...]) -> bool:
    if not (assumed_control_plane(report) or running_releases(report.control_plane) or report.distribution):
        return False
    listed = sum(_replicas(group.segments) for group in report.workers.groups)
    if not was_wholly_read(report) or _replicas(report.workers.segments) > listed:
        return False
    covered = {(part.kind, part.name) for part in parts}
    rest = (each for part in report.parts if (part.kind, part.name) not in covered for each in part.segments)
    return all(parse_version(part.version) for part in parts) and all(map(_is_accounted_for, rest))


def _replicas(segments: Iterable[Segment]) -> int:
    return sum(segment.replicas or 0 for segment in segments)


def with_assumptions(facts: GateFacts, state: UpgradeState) -> tuple[GateFacts, UpgradeState]:
    """The facts and the state as they would be if what can never be reported ran what it is assumed to."""
    if (assumed := facts.assumed) is None:
        return facts, state
    plane = (assumed.control_plane,) if assumed.control_plane else facts.control_plane
    settled = state is UpgradeState.UNKNOWN and assumed.whole and assumed.rest_at_target
    trusting = msgspec.structs.replace(
        facts,
        running=_oldest_first((*facts.running, *assumed.versions)),
        control_plane=plane,
        whole=assumed.whole,
        unconfirmable=(),
        trusted=(*assumed.versions, *(facts.control_plane if assumed.control_plane else ())),
    )
    return trusting, UpgradeState.UP_TO_DATE if settled else state


def _reaches(text: str | None, goal: Version) -> bool:
    """Whether a spec asks for the goal or more. A goal with a vendor build asks for that build."""
    if (version := parse_version(text)) is None or version.is_kubernetes != goal.is_kubernetes:
        return False
    order = version.compare(goal)
    return order > 0 or (
        order == 0 and (not goal.suffix or versions.build_of(text) == versions.build_of(_text(goal)))
    )


def _first_short(specs: Iterable[str], floors: Floors) -> str | None:
    comparable = (text for text in specs if versions.compare(text, floors[0].release) is not None)
    return next((text for text in comparable if not _reaches(text, _floor(text, floors))), None)


def _floor(text: str | None, floors: Floors) -> Version:
    return floor_for(parse_version(text), floors)


def _applicable(facts: GateFacts, floors: Floors) -> Floors:
    """With floors of both kinds, a distribution is held to its own, and other clusters to Kubernetes's."""
    is_distribution = bool(facts.distribution_version or facts.distribution_target)
    return tuple(floor for floor in floors if floor.is_kubernetes != is_distribution) or floors


def _target(facts: GateFacts, floors: Floors) -> str | None:
    return facts.target if floors[0].is_kubernetes else facts.distribution_target


def _text(goal: Version) -> str:
    return goal.release + goal.suffix


def next_floor(facts: GateFacts, *floors: Version) -> Version:
    """The floor that applies to the cluster's target, or else to the newest version that it runs."""
    floors = _applicable(facts, floors)
    return _floor(_target(facts, floors) or versions.highest(_running(facts, floors)), floors)


def is_asked(facts: GateFacts, *floors: Version) -> bool:
    return _reaches(_target(facts, _applicable(facts, floors)), next_floor(facts, *floors))


def verdict_on(facts: GateFacts, state: UpgradeState, *floors: Version) -> Judgement:
    """The part of `judge` that is about versions."""
    floors = _applicable(facts, floors)
    if state is UpgradeState.DELETING:
        return Judgement(Verdict.SKIPPED, "It is being deleted")
    if state is UpgradeState.PROVISIONING:
        return _while_provisioning(facts, floors)
    if behind := _why_behind(facts, floors):
        return Judgement(Verdict.NOT_DONE, behind)
    if doubt := _doubt(facts, state, floors):
        return doubt
    return Judgement(
        Verdict.DONE, f"Everything runs {_text(_floor(_running(facts, floors)[0], floors))} or newer"
    )


def _while_provisioning(facts: GateFacts, floors: Floors) -> Judgement:
    # A cluster that has been moved or restored looks new for a while, old Machines and all.
    if behind := _first_short(facts.declared, floors):
        return Judgement(Verdict.NOT_DONE, f"It is being created, with a part at {behind}")
    target = _target(facts, floors)
    verdict = Verdict.SKIPPED if is_asked(facts, *floors) else Verdict.NOT_DONE if target else Verdict.UNKNOWN
    return Judgement(verdict, f"It is being created at {target or 'an unknown version'}")


def _running(facts: GateFacts, floors: Floors) -> tuple[str, ...]:
    return facts.running if floors[0].is_kubernetes else tuple(filter(None, (facts.distribution_version,)))


def _why_behind(facts: GateFacts, floors: Floors) -> str | None:
    for text in _running(facts, floors):
        if versions.is_older(text, _text(_floor(text, floors))):
            return f"Part of it is taken to run {text}" if text in facts.trusted else f"It still runs {text}"
    # A kubelet settles a Kubernetes release. Only specs tell a vendor's build or a distribution's version.
    specs = (
        *(text for text in facts.unconfirmed if _kubelet_tells(_floor(text, floors))),
        *(text for text in facts.declared if not _kubelet_tells(_floor(text, floors))),
    )
    if behind := _first_short(specs, floors):
        return f"Part of it is still declared at {behind}"
    return "Its upgrade has not finished" if facts.open_upgrade else None


def _kubelet_tells(floor: Version) -> bool:
    return floor.is_kubernetes and not floor.suffix


def _doubt(facts: GateFacts, state: UpgradeState, floors: Floors) -> Judgement | None:
    """What keeps a cluster with nothing known to be behind from being Done."""
    if not (running := _running(facts, floors)):
        kind = "Kubernetes" if floors[0].is_kubernetes else "distribution"
        return _unknown(f"It reports no running {kind} version", *facts.unconfirmable)
    goal = _floor(running[0], floors)
    if not facts.whole or (goal.is_kubernetes and not facts.control_plane):
        return _unknown("Part of it reports no running version, or could not be read", *facts.unconfirmable)
    # Majors can belong to different products, so a higher major proves nothing.
    if (version := parse_version(running[0])) and version.major != goal.major:
        return _unknown(f"It runs {running[0]}, which is of another major than {_text(goal)}")
    # A distribution's version speaks for the workers only if they are confirmed at their targets.
    if not goal.is_kubernetes and state is not UpgradeState.UP_TO_DATE:
        if state is UpgradeState.DRIFTED and versions.compare(running[0], _text(goal)) == 0:
            return Judgement(Verdict.NOT_DONE, f"Not every Node has followed it to {running[0]}")
        return _unknown(
            f"Its control plane runs {running[0]}; nothing confirms the rest", *facts.unconfirmable
        )
    return _too_little_detail(facts, running, floors)


def _too_little_detail(facts: GateFacts, running: Iterable[str], floors: Floors) -> Judgement | None:
    """A floor can ask for a patch or a build that the cluster does not report."""
    for text in running:
        floor = _floor(text, floors)
        if _is_too_vague(text, floor) and text not in facts.trusted:
            return _unknown(f"It reports only {text}, with no patch", facts.unconfirmable_patch)
        if floor.suffix and not facts.declared and versions.compare(text, _text(floor)) == 0:
            return Judgement(Verdict.UNKNOWN, "No spec says which build it runs")
    return None


def _unknown(*sentences: str | None) -> Judgement:
    return Judgement(Verdict.UNKNOWN, ". ".join(text.rstrip(".") for text in sentences if text))


def _is_too_vague(text: str, goal: Version) -> bool:
    version = parse_version(text)
    return version is not None and version.patch is None and bool(goal.patch) and version[:2] == goal[:2]


def position(facts: GateFacts, state: UpgradeState, *floors: Version) -> Position:
    verdict = verdict_on(facts, state, *floors).verdict
    if verdict in (Verdict.DONE, Verdict.SKIPPED):
        return Position(verdict)
    if is_asked(facts, *floors) and state in UPGRADE_POSITIONS:
        return UPGRADE_POSITIONS[state]
    if verdict is Verdict.UNKNOWN or (is_asked(facts, *floors) and state is UpgradeState.UNKNOWN):
        return Position.UNKNOWN
    return Position.NOT_ASKED
