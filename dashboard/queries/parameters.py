"""Each query parameter, declared once, and the sets of them that routes and pages take.

The form, the SQL, the filter bar and the OpenAPI document all follow from these declarations.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q

from collector.durations import parse_duration
from collector.models import ClassSnapshot, ClusterSnapshot, Rollout, Upgrade
from collector.objects.version import Version, parse_version
from collector.reports import (
    ClassReach,
    ClassState,
    Health,
    Outcome,
    RolloutState,
    Severity,
    UpgradeState,
    WaitReason,
)
from collector.rules.finding_codes import FINDING_CODES
from collector.rules.goals.goal import CLASS_PATTERN, KEYS, Goal, parse_goal
from collector.rules.goals.readiness import BlockerReason
from collector.rules.goals.soak import DEFAULT_TOLERANCE, Terms
from collector.rules.goals.verdict import Position
from collector.rules.parsing import read_last_moment
from collector.rules.selectors import (
    KEY_PATTERN,
    LONGEST_KEY,
    SELECTOR_PATTERN,
    Selector,
    all_of,
    is_label_key,
    parse_selector,
)
from collector.store.columns import split_tags, tag, tags
from dashboard.queries import filters, matching, trouble
from dashboard.queries.filters import DEFAULT_LIMIT, Menu, Parameter, Parameters, text_schema
from dashboard.queries.matching import any_of, has_tag, has_words, one_of

MAX_LIMIT, MAX_OFFSET = 1000, 10**9
_VERSION_PATTERN = r"^[vV]?[0-9]{1,6}\.[0-9]{1,6}(\.[0-9]{1,6})?([-+][A-Za-z0-9_.+-]+)?$"
_RECORD_TABLES = (Upgrade, Rollout)
_NAMED_TABLES = (ClusterSnapshot, ClassSnapshot, Upgrade, Rollout)


def by_name(*parameters: Parameter[Any]) -> Parameters:
    return {parameter.name: parameter for parameter in parameters}


def texts(
    name: str, help_text: str, *, choices: Iterable[str] = (), column: str = "", **options: Any
) -> Parameter[tuple[str, ...]]:
    """A repeatable parameter. With `column`, it keeps the clusters that have one of its values there."""
    if column:
        options["where"] = {ClusterSnapshot: one_of(column)}
    return Parameter(name, help_text, (), repeatable=True, choices=list(map(str, choices)), **options)


def whole_number(name: str, help_text: str, least: int, most: int) -> Parameter[int | None]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,19}", text) or not least <= int(text) <= most:
            raise ValueError(f"“{text}” is not a whole number from {least} to {most}.")
        return int(text)

    schema = {"type": "integer", "minimum": least, "maximum": most}
    return Parameter(name, help_text, None, parse, schema=schema)


def sort_by(*keys: str) -> Parameter[str]:
    help_text = f"The order, by default {keys[0]}. A leading - reverses it."
    return Parameter("sort", help_text, "", choices=[sign + key for key in keys for sign in ("", "-")])


def _tags(cells: set[str]) -> list[str]:
    return sorted({text for cell in cells for text in split_tags(cell)})


def _newest_first(cells: set[str]) -> list[str]:
    """Kubernetes versions before a distribution's, and each minor before its releases."""
    versions = list(filter(None, set(map(parse_version, _tags(cells)))))
    versions.sort(key=lambda v: (v.is_kubernetes, v[:2], v.patch is None, v.order), reverse=True)
    return [version.release for version in versions]


def _upgraded_to(orders: set[str]) -> list[str]:
    """From `Version.order`, which keeps too little of a prerelease to offer more than its minor."""
    minors = {order: f"v{int(order[:6])}.{int(order[6:12])}" for order in orders if order}
    releases = (f"{minor}.{int(order[12:18])}" for order, minor in minors.items() if order[18:] == "z")
    return _newest_first({tags((*minors.values(), *releases))})


def _severities(cells: set[str]) -> set[str]:
    return {FINDING_CODES[code].severity for code in _tags(cells)}


AT = Parameter(
    "at",
    "Answer as of this time (RFC 3339; UTC if it has no offset). It may not be in the future.",
    None,
    filters.read_past_time,
    schema={"type": "string", "format": "date-time"},
)
LIMIT = whole_number("limit", f"How many items to give, by default {DEFAULT_LIMIT}.", 1, MAX_LIMIT)
SEARCH = Parameter(
    "q",
    "Words that must each occur in the name, namespace, source, class, labels, versions or causes.",
    "",
    where={
        ClusterSnapshot: matching.cluster_search,
        ClassSnapshot: matching.class_search,
        Upgrade: matching.upgrade_search,
        Rollout: matching.rollout_search,
    },
    label="Search",
    placeholder="Name, version, cause",
)
# For goals. A search by version or cause would drop each cluster as it moves, before it is done.
NAME_SEARCH = replace(
    SEARCH,
    help_text="Words that must each occur in the name, namespace, source, class or labels.",
    where={ClusterSnapshot: lambda q: has_words(q, "cluster_class")},
    placeholder="Name or label",
)
# Fleet applies this filter, together with the reader's scope.
SOURCE = texts("source", "The name of a source.", label="Source")
NAMESPACE = texts(
    "namespace",
    "A namespace on the management cluster.",
    where=dict.fromkeys(_NAMED_TABLES, one_of("namespace")),
    label="Namespace",
    menu=Menu("namespace"),
)
NAME = texts("name", "The exact name.", where=dict.fromkeys(_NAMED_TABLES, one_of("name")))
CLASS = texts(
    "class",
    "A ClusterClass, as name or namespace/name.",
    where={
        **dict.fromkeys(
            (ClusterSnapshot, *_RECORD_TABLES), lambda names: any_of(map(matching.uses_class, names))
        ),
        ClassSnapshot: lambda names: any_of(map(matching.is_class, names)),
    },
    label="Class",
    menu=Menu("cluster_class"),
)
SELECTOR = Parameter(
    "selector",
    "A Kubernetes label selector. If it is repeated, all must hold. "
    "`label.KEY=VALUE` is short for one, and is repeated for several values.",
    Selector(),
    parse_selector,
    combine=all_of,
    schema=text_schema(SELECTOR_PATTERN),
    where=dict.fromkeys(_NAMED_TABLES, matching.selected),
    label="Label selector",
    placeholder="Labels, as in env=prod",
)
PROVIDER = texts(
    "provider",
    "An infrastructure or control-plane provider, such as AWS or Kubeadm.",
    where=dict.fromkeys(
        (ClusterSnapshot, *_RECORD_TABLES),
        lambda names: any_of(Q(providers__icontains=tag(name)) for name in names),
    ),
    label="Provider",
    menu=Menu("providers", _tags),
)
VERSION = Parameter[tuple[Version, ...]](
    "version",
    "A minor or release that runs in the cluster.",
    (),
    filters.read_version,
    repeatable=True,
    schema=text_schema(_VERSION_PATTERN),
    where={ClusterSnapshot: lambda versions: has_tag("versions", (v.release for v in versions))},
    label="Version",
    placeholder="v1.34",
    menu=Menu("versions", _newest_first),
)
OLDEST = texts(
    "oldest",
    f"The oldest release that any part of the cluster has, such as v1.34.1, or {matching.NO_RELEASE}.",
    where={ClusterSnapshot: lambda releases: any_of(map(matching.oldest_is, releases))},
)
STATE = texts(
    "state", "An upgrade state.", choices=UpgradeState, column="state", label="State", menu=Menu("state")
)
NO_ROLLOUT = "Absent"
ROLLOUT = texts(
    "rollout",
    f"The state of a rollout. {NO_ROLLOUT} keeps the clusters that have no rollout.",
    choices=(*RolloutState, NO_ROLLOUT),
    where={ClusterSnapshot: lambda states: Q(rollout__in=["" if s == NO_ROLLOUT else s for s in states])},
    label="Rollout",
    menu=Menu("rollout", lambda states: (state or NO_ROLLOUT for state in states)),
)
REACH = texts("reach", "How far its class has reached the cluster.", choices=ClassReach, column="class_reach")
HEALTH = texts(
    "health", "The cluster's health.", choices=Health, column="health", label="Health", menu=Menu("health")
)
ACKNOWLEDGED = Parameter[bool | None](
    "acknowledged",
    "Whether the cluster's team has accepted its trouble, until a date that has not passed.",
    None,
    lambda text: text == "true",
    choices=("true", "false"),
    where={ClusterSnapshot: lambda value: Q(acknowledged=value)},
)
NEEDS_LOOK = Parameter[bool | None](
    "needsLook",
    "Whether the cluster is in trouble that nobody has acknowledged: the list for someone coming on call.",
    None,
    lambda text: text == "true",
    choices=("true", "false"),
    where={ClusterSnapshot: lambda value: trouble.NEEDS_LOOK if value else ~trouble.NEEDS_LOOK},
)
FINDING = texts(
    "finding",
    "A finding code.",
    choices=FINDING_CODES,
    where=dict.fromkeys((ClusterSnapshot, ClassSnapshot), lambda codes: has_tag("findings", codes)),
    label="Finding",
    menu=Menu("findings", _tags),
)
CAUSE = texts(
    "cause",
    "The first reason that the upgrade, or else the rollout, waits for.",
    choices=WaitReason,
    column="cause",
)
OUTCOME = texts(
    "outcome",
    "How the upgrade or rollout ended.",
    choices=Outcome,
    where=dict.fromkeys((Upgrade, Rollout), one_of("outcome_then")),
    label="Outcome",
    menu=Menu("outcome_then"),
)
SEVERITY = texts(
    "severity",
    "The finding's severity.",
    choices=Severity,
    label="Severity",
    menu=Menu("findings", _severities),
)
CLUSTER_SEVERITY = texts(
    "severity",
    "The severity of one of the cluster's findings.",
    choices=Severity,
    where={ClusterSnapshot: lambda severities: trouble.has_finding(trouble.codes_of(*severities))},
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
        "name or namespace/name",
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
READY = Parameter[bool | None](
    "ready",
    "List only the clusters, not yet asked, that can or cannot go now.",
    None,
    lambda text: text == "true",
    choices=("true", "false"),
)
STALLED_EARLIER = Parameter[bool | None](
    "stalledEarlier",
    "List only the clusters that are, or are not, stalled on an upgrade that falls short of the goal.",
    None,
    lambda text: text == "true",
    choices=("true", "false"),
)
READ_AFTER = Parameter[datetime | None](
    "readAfter",
    "Done needs a reading of each polled source that began at this time or later (RFC 3339).",
    None,
    filters.read_time,
    schema=AT.schema,
)


def _read_label_key(text: str) -> str:
    if not is_label_key(text):
        raise ValueError(f"“{text}” is not the key of a label, such as team.")
    return text


BY_LABEL = by_name(
    Parameter(
        "by",
        "Also total the clusters by this label.",
        "",
        _read_label_key,
        schema=text_schema(KEY_PATTERN) | {"maxLength": LONGEST_KEY},
    )
)
TIME = by_name(AT)
PAGING = by_name(LIMIT, whole_number("offset", "How many items to pass over.", 0, MAX_OFFSET))
SOURCES = by_name(SOURCE, AT)
_NAMED = by_name(SEARCH, SOURCE, AT, NAMESPACE, NAME, CLASS, SELECTOR)
# The cluster filters. The clusters, findings and upgrades lists take them all.
SUMMARY = _NAMED | by_name(
    PROVIDER, VERSION, OLDEST, STATE, ROLLOUT, HEALTH, FINDING, CAUSE, REACH, ACKNOWLEDGED, NEEDS_LOOK
)
CLUSTERS = SUMMARY | by_name(
    CLUSTER_SEVERITY,
    sort_by(
        *("attention", "name", "namespace", "source", "class", "version", "target"),
        *("state", "health", "percent", "progress"),
    ),
)
CLASSES = _NAMED | by_name(
    replace(
        SEARCH,
        help_text="Words that must each occur in the name, namespace, source, labels or finding codes.",
        placeholder="Name or finding",
    ),
    replace(
        STATE,
        help_text="The state of the class.",
        choices=list(ClassState),
        where={ClassSnapshot: one_of("state")},
    ),
    FINDING,
    sort_by("attention", "name", "namespace", "source", "state"),
)
FINDINGS = SUMMARY | by_name(SEVERITY)
_RECORD_ORDERS = ("newest", "started", "finished", "name", "namespace", "source")
_STARTED = by_name(
    Parameter[datetime | None](
        "since",
        "Keeps what started at this time or later (RFC 3339, or a date in UTC).",
        None,
        filters.read_time,
        schema=AT.schema,
        where=dict.fromkeys(_RECORD_TABLES, lambda time: Q(started_at__gte=time)),
        not_after="until",
        label="Started since",
        placeholder="Started since YYYY-MM-DD",
    ),
    Parameter[datetime | None](
        "until",
        "Keeps what started at this time or earlier. A bare date includes the whole of that day, in UTC.",
        None,
        read_last_moment,
        schema=AT.schema,
        where=dict.fromkeys(_RECORD_TABLES, lambda time: Q(started_at__lte=time)),
        label="Started until",
        placeholder="Started until YYYY-MM-DD",
    ),
)
_THROUGH = Parameter[tuple[Version, ...]](
    "through",
    "A minor or release among the upgrade's steps, the last included.",
    (),
    filters.read_version,
    repeatable=True,
    schema=VERSION.schema,
    where={Upgrade: lambda versions: has_tag("through", (v.release for v in versions))},
    label="Through",
    placeholder="Through v1.34",
)
UPGRADES = SUMMARY | by_name(
    replace(
        VERSION,
        help_text="The minor or release that was upgraded to.",
        where={Upgrade: lambda versions: any_of(map(matching.upgraded_to, versions))},
        menu=Menu("to_order", _upgraded_to),
    ),
    _THROUGH,
    OUTCOME,
    *_STARTED.values(),
    sort_by(*_RECORD_ORDERS, "from", "to", "outcome"),
)
ROLLOUTS = SUMMARY | by_name(
    replace(OUTCOME, choice_labels={Outcome.IN_PROGRESS: "Rolling out"}),
    *_STARTED.values(),
    sort_by(*_RECORD_ORDERS, "outcome"),
)
# Filters on state are left out: they would drop the very clusters that are in the way.
GATE = GOALS | PROOFS | _NAMED | by_name(NAME_SEARCH, PROVIDER, READ_AFTER)
WAVE = GATE | by_name(POSITION, BLOCKER, READY, CAUSE, STALLED_EARLIER)
PLAN = Parameter(
    "plan",
    "The name of a plan, in place of a goal and filters. Done once its rings have passed.",
    "",
    is_goal=True,
    excludes=[name for name, parameter in GATE.items() if parameter not in (AT, READ_AFTER)],
)
RING = Parameter("ring", "Judge only this ring of the plan.", "", needs=PLAN.name)
