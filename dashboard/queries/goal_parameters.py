"""What the gate and the wave take: a goal or a plan, health and soak, and which clusters."""

from datetime import datetime, timedelta
from typing import Any

from collector.durations import parse_duration
from collector.rules.goals.goal import CLASS_PATTERN, KEYS, Goal, parse_goal
from collector.rules.goals.readiness import BlockerReason
from collector.rules.goals.soak import DEFAULT_TOLERANCE, Terms
from collector.rules.goals.verdict import Position
from dashboard.queries import filters
from dashboard.queries.filters import Parameter, text_schema
from dashboard.queries.parameters import (
    AT,
    CAUSE,
    NAME_SEARCH,
    NAMED,
    PROVIDER,
    VERSION,
    by_name,
    flag,
    texts,
)


def _goal(name: str, help_text: str, label: str, placeholder: str, **options: Any) -> Parameter[Any]:
    """The value stays text, for `goal_of`. It is parsed here too, so that an error is shown at its field."""

    def check(text: str) -> str:
        KEYS[name].read(text)
        return text

    options |= {"repeatable": KEYS[name].repeatable, "label": label, "placeholder": placeholder}
    return Parameter(name, help_text, (), check, is_goal=True, **options)


GOAL = _goal(
    "version",
    "The version to reach. Several are floors: what runs is held to the lowest not of an older minor.",
    "Version",
    "v1.35.8 v1.36.5",
    schema=VERSION.schema,
    menu=VERSION.menu,
)
ACCEPT_UNCONFIRMED = Parameter(
    "acceptUnconfirmed",
    "Judge a version that can never be reported by its spec, or else by its control plane.",
    "",
    choices=("true", "false"),
)
GOALS = by_name(
    GOAL,
    _goal(
        "toClass",
        "The ClusterClass to reach, as name or namespace/name: applied, with no rollout open.",
        "To class",
        "[namespace/]name",
        schema=text_schema(f"^{CLASS_PATTERN}$"),
    ),
    _goal(
        "runtime",
        "A floor for the container runtime of every Machine, by engine and series.",
        "Runtime",
        "containerd://2.1.4",
        schema=text_schema(
            r"^[a-z][a-z0-9_.-]*://[0-9]{1,6}\.[0-9]{1,6}(\.[0-9]{1,6})?([-+~][a-z0-9_.+~-]+)?$"
        ),
    ),
    _goal("osImage", "Every Machine's OS image contains one of these texts.", "OS image", "Ubuntu 24.04"),
    _goal(
        "createdAfter",
        "Every Machine was made after this time (RFC 3339).",
        "Machines made after",
        "2026-12-01T10:00:00Z",
        schema=AT.schema,
    ),
    ACCEPT_UNCONFIRMED,
)


def goal_of(given: filters.Filters) -> Goal:
    values = {name: given[parameter] for name, parameter in GOALS.items() if given[parameter]}
    return parse_goal({name: [value] if isinstance(value, str) else value for name, value in values.items()})


def _duration(name: str, help_text: str) -> Parameter[timedelta | None]:
    def parse(text: str) -> timedelta:
        try:
            # A bare 2 could well mean days here.
            return parse_duration(text, bare_seconds=False)
        except ValueError as error:
            raise ValueError(f"It {error}.") from None

    return Parameter(name, help_text, None, parse, schema=text_schema("^([0-9]{1,3}[smhd]){1,3}$"))


HEALTHY = Parameter(
    "healthy", "Each cluster must also be Healthy, with no rollout open.", "", choices=("true", "false")
)
SOAK = _duration("soak", "Each cluster must have been seen healthy on the goal for this long, such as 48h.")
SOAK_TOLERANCE = _duration(
    "soakTolerance", "How long a cluster may be Degraded before its soak starts again, by default 15m."
)
# What is asked of a cluster that meets the goal.
PROOFS = by_name(HEALTHY, SOAK, SOAK_TOLERANCE)


def terms_of(given: filters.Filters) -> Terms | None:
    soak, tolerance = given[SOAK], given[SOAK_TOLERANCE]
    return None if soak is None else Terms(soak, DEFAULT_TOLERANCE if tolerance is None else tolerance)


def asks_for_health(given: filters.Filters) -> bool:
    return given[HEALTHY] == "true" or given[SOAK] is not None


POSITION = texts("position", "List only the clusters in this position.", choices=Position)
BLOCKER = texts("blocker", "List only the clusters, not yet asked, that this stops.", choices=BlockerReason)
READY = flag(
    "ready",
    "List only the clusters, not yet asked, that can or cannot go now.",
)
STALLED_EARLIER = flag(
    "stalledEarlier",
    "List only the clusters that are, or are not, stalled on an upgrade that falls short of the goal.",
)
READ_AFTER = Parameter[datetime | None](
    "readAfter",
    "Done needs a reading of each polled source that began at this time or later (RFC 3339).",
    None,
    filters.read_time,
    schema=AT.schema,
)


# Filters on state are left out: they would drop the very clusters that are in the way.
GATE = GOALS | PROOFS | NAMED | by_name(NAME_SEARCH, PROVIDER, READ_AFTER)
WAVE = GATE | by_name(POSITION, BLOCKER, READY, CAUSE, STALLED_EARLIER)
PLAN = Parameter(
    "plan",
    "The name of a plan, in place of a goal and filters. Done once its rings have passed.",
    "",
    is_goal=True,
    excludes=[name for name, parameter in GATE.items() if parameter not in (AT, READ_AFTER)],
)
RING = Parameter("ring", "Judge only this ring of the plan.", "", needs=PLAN.name)
