"""Notices a version to reach that is so far from everything that runs that it is probably mistyped."""

from collections.abc import Collection, Iterable
from difflib import SequenceMatcher

from collector.objects.version import Version, parse_version
from collector.rules.goals.goal import Goal
from collector.rules.goals.verdict import GateFacts

# As far as a wrong tens digit, and more than three years of Kubernetes releases.
FAR_MINORS = 10
_ALIKE = 0.6


def far_goal_warnings(goal: Goal, clusters: Iterable[GateFacts]) -> list[str]:
    texts = {text for facts in clusters for text in (*facts.running, facts.distribution_version)}
    running = set(filter(None, map(parse_version, texts)))
    return [warning for floor in goal.floors if (warning := far_goal_warning(floor, running))]


def far_goal_warning(goal: Version, running: Collection[Version]) -> str | None:
    """None for a plausible goal. `running` holds Kubernetes versions and distributions' own alike."""
    if not running or any(_is_near(goal, version) for version in running):
        return None
    comparable = [version for version in running if version.is_kubernetes == goal.is_kubernetes]
    lines = [version.line for version in sorted(comparable or running, key=lambda version: version.order)]
    span = lines[0] if lines[0] == lines[-1] else f"{lines[0]} to {lines[-1]}"
    meant = _probably_meant(goal, running)
    hint = f" Did you mean {meant}?" if meant else ""
    return f"{goal.release} is far from everything that these clusters run ({span}).{hint}"


def _is_near(goal: Version, version: Version) -> bool:
    lost_a_digit = version.minor >= 10 and version.minor // 10 == goal.minor
    return goal.major == version.major and abs(goal.minor - version.minor) < FAR_MINORS and not lost_a_digit


def _probably_meant(goal: Version, running: Collection[Version]) -> str | None:
    """The minor that runs, or comes next, whose digits are most like the goal's. Of equals, the newest."""
    typed = _digits(goal)

    def likeness(version: Version) -> float:
        swapped = version.major == goal.major and sorted(_digits(version)) == sorted(typed)
        return 1 if swapped else SequenceMatcher(None, typed, _digits(version)).ratio()

    candidates = [*running, *(version._replace(minor=version.minor + 1) for version in running)]
    best = max(candidates, key=lambda version: (likeness(version), version in running, version[:2]))
    return best.line if likeness(best) >= _ALIKE else None


def _digits(version: Version) -> str:
    return f"{version.major}{version.minor}"
