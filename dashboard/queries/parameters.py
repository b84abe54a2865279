"""The filters of lists, each declared once, and the sets of them that routes and pages take.

The form, the SQL, the filter bar and the OpenAPI document all follow from these declarations.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import Q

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


def flag(name: str, help_text: str, **options: Any) -> Parameter[bool | None]:
    return Parameter(name, help_text, None, lambda text: text == "true", choices=("true", "false"), **options)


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
    placeholder="Runs v1.34",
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
ACKNOWLEDGED = flag(
    "acknowledged",
    "Whether the cluster's team has accepted its trouble, until a date that has not passed.",
    where={ClusterSnapshot: lambda value: Q(acknowledged=value)},
)
NEEDS_LOOK = flag(
    "needsLook",
    "Whether the cluster is in trouble that nobody has acknowledged: the list for someone coming on call.",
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
NAMED = by_name(SEARCH, SOURCE, AT, NAMESPACE, NAME, CLASS, SELECTOR)
# The cluster filters. The clusters, findings and upgrades lists take them all.
SUMMARY = NAMED | by_name(
    PROVIDER, VERSION, OLDEST, STATE, ROLLOUT, HEALTH, FINDING, CAUSE, REACH, ACKNOWLEDGED, NEEDS_LOOK
)
CLUSTERS = SUMMARY | by_name(
    CLUSTER_SEVERITY,
    sort_by(
        *("attention", "name", "namespace", "source", "class", "version", "target"),
        *("state", "health", "percent", "progress"),
    ),
)
CLASSES = NAMED | by_name(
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
        placeholder="Since YYYY-MM-DD",
    ),
    Parameter[datetime | None](
        "until",
        "Keeps what started at this time or earlier. A bare date includes the whole of that day, in UTC.",
        None,
        read_last_moment,
        schema=AT.schema,
        where=dict.fromkeys(_RECORD_TABLES, lambda time: Q(started_at__lte=time)),
        label="Started until",
        placeholder="Until YYYY-MM-DD",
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
