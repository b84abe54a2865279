"""The query string: one form checks it for pages and JSON alike, and describes it for OpenAPI."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.http import QueryDict

from collector.objects.version import Version, parse_version
from collector.reports import ClassState, Health, Outcome, Severity, UpgradeState, WaitReason
from collector.rules.finding_codes import FINDING_CODES
from collector.rules.goals.readiness import BlockerReason
from collector.rules.goals.verdict import Position
from dashboard.queries.selectors import SELECTOR_PATTERN, Selector, parse_selector

DEFAULT_LIMIT, MAX_LIMIT, MAX_OFFSET = 100, 1000, 10**9
MAX_LENGTH, MAX_REPEATS = 2000, 100
# Any time beyond these has the same answer, and arithmetic on it could overflow.
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
_VERSION_PATTERN = r"^[vV]?[0-9]{1,6}\.[0-9]{1,6}(\.[0-9]{1,6})?([-+][A-Za-z0-9_.+-]+)?$"


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    """The values of one filter are alternatives; all the filters must hold. Empty ones ask for nothing."""

    source: tuple[str, ...] = ()
    namespace: tuple[str, ...] = ()
    name: tuple[str, ...] = ()
    cluster_class: tuple[str, ...] = ()
    provider: tuple[str, ...] = ()
    version: tuple[Version, ...] = ()
    state: tuple[str, ...] = ()
    health: tuple[str, ...] = ()
    finding: tuple[str, ...] = ()
    severity: tuple[str, ...] = ()
    cause: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    selector: Selector = field(default_factory=Selector)
    q: str = ""
    at: datetime | None = None
    # The version of a wave or gate, and which of a wave's clusters to list.
    goal: Version | None = None
    position: tuple[str, ...] = ()
    blocker: tuple[str, ...] = ()
    ready: bool | None = None
    sort: str = ""
    offset: int = 0
    # None is everything.
    limit: int | None = DEFAULT_LIMIT

    @property
    def window(self) -> slice:
        return slice(self.offset, None if self.limit is None else self.offset + self.limit)


class Parameter(forms.Field):
    """`parse` raises ValueError with a message for the reader. A blank value counts as not given."""

    def __init__(
        self,
        help_text: str,
        parse: Callable[[str], object] = str,
        *,
        repeatable: bool = False,
        required: bool = False,
        choices: Iterable[str] = (),
        schema: Mapping[str, object] | None = None,
        attribute: str | None = None,
    ) -> None:
        super().__init__(help_text=help_text, required=required, widget=forms.MultipleHiddenInput)
        self.parse, self.repeatable, self.attribute = parse, repeatable, attribute
        self.choices = tuple(map(str, choices))
        self.schema = dict(schema or _text_like(r"^[^\x00]*$"))

    def to_python(self, value: Any) -> object:
        texts = [text.strip() for text in value or () if text.strip()]
        most = MAX_REPEATS if self.repeatable else 1
        if len(value or ()) > most:
            raise forms.ValidationError(f"Give it at most {'once' if most == 1 else f'{most} times'}.")
        try:
            values = tuple(map(self._parse_one, texts))
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None
        return (values if self.repeatable else values[0]) if values else None

    def _parse_one(self, text: str) -> object:
        if len(text) > MAX_LENGTH or "\x00" in text:
            raise ValueError(f"It must be text of at most {MAX_LENGTH} characters.")
        if self.choices:
            spelled = {choice.lower(): choice for choice in self.choices}
            if text.lower() not in spelled:
                raise ValueError(f"“{text}” is not one of {', '.join(self.choices)}.")
            text = spelled[text.lower()]
        return self.parse(text)


def _text_like(pattern: str) -> dict[str, object]:
    return {"type": "string", "maxLength": MAX_LENGTH, "pattern": pattern}


Parameters = Mapping[str, Parameter]


class FilterForm(forms.Form):
    def __init__(self, parameters: Parameters, data: QueryDict) -> None:
        super().__init__(data)
        self.parameters = parameters
        self.fields = dict(parameters)

    def filters(self, **defaults: Any) -> Filters:
        """What was given and is valid. Call `is_valid` first."""
        given = {
            self.parameters[name].attribute or name: value
            for name, value in self.cleaned_data.items()
            if value is not None
        }
        return Filters(**defaults | given)


def read_version(text: str) -> Version:
    # A `+` that was not percent-encoded arrives as a space.
    if (version := parse_version(text.replace(" ", "+"))) is None:
        raise ValueError(f"“{text}” is not a version. Write a minor such as v1.34, or a release: v1.34.1.")
    return version


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(re.sub(r"(:[\d.]+) (\d\d:?\d\d)$", r"\1+\2", text.upper()))
    except ValueError:
        raise ValueError(f"“{text}” is not a time. Write it like 2026-12-01T10:00:00Z.") from None
    return min(max(time if time.tzinfo else time.replace(tzinfo=UTC), _EARLIEST), _LATEST).astimezone(UTC)


def _number(help_text: str, least: int, most: int) -> Parameter:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,10}", text) or not least <= int(text) <= most:
            raise ValueError(f"“{text}” is not a whole number from {least} to {most}.")
        return int(text)

    return Parameter(help_text, parse, schema={"type": "integer", "minimum": least, "maximum": most})


def _version(help_text: str, **options: Any) -> Parameter:
    return Parameter(help_text, read_version, schema=_text_like(_VERSION_PATTERN), **options)


def _any_of(help_text: str, choices: Iterable[str] = (), attribute: str | None = None) -> Parameter:
    return Parameter(help_text, choices=choices, repeatable=True, attribute=attribute)


def _sort(*keys: str) -> Parameter:
    choices = [sign + key for key in keys for sign in ("", "-")]
    return Parameter(f"The order, by default {keys[0]}. A leading - reverses it.", choices=choices)


TIME: Parameters = {
    "at": Parameter(
        "Answer as of this time (RFC 3339; UTC if it has no offset).",
        _time,
        schema={"type": "string", "format": "date-time"},
    )
}
PAGING: Parameters = {
    "limit": _number(f"How many items to give, by default {DEFAULT_LIMIT}.", 1, MAX_LIMIT),
    "offset": _number("How many items to pass over.", 0, MAX_OFFSET),
}
SOURCES: Parameters = {"source": _any_of("The name of a source."), **TIME}
_NAMED: Parameters = {
    "q": Parameter("Words that must each occur in the name, namespace, source, class or labels."),
    **SOURCES,
    "namespace": _any_of("A namespace on the management cluster."),
    "name": _any_of("The exact name."),
    "class": _any_of("A ClusterClass, as name or namespace/name.", attribute="cluster_class"),
    "selector": Parameter(
        "A Kubernetes label selector.", parse_selector, schema=_text_like(SELECTOR_PATTERN)
    ),
}
_PROVIDER = _any_of("An infrastructure or control-plane provider, such as AWS or Kubeadm.")
_FINDING = _any_of("A finding code.", FINDING_CODES)

SUMMARY: Parameters = {
    **_NAMED,
    "provider": _PROVIDER,
    "version": _version("A minor or release that runs in the cluster.", repeatable=True),
    "state": _any_of("An upgrade state.", UpgradeState),
    "health": _any_of("The cluster's health.", Health),
    "finding": _FINDING,
    "cause": _any_of("The first reason that the upgrade waits for.", WaitReason),
}
CLUSTERS: Parameters = {
    **SUMMARY,
    "sort": _sort(
        *("attention", "name", "namespace", "source", "class", "version", "target"),
        *("state", "health", "percent", "progress"),
    ),
}
CLASSES: Parameters = {
    **_NAMED,
    "state": _any_of("The state of the class.", ClassState),
    "finding": _FINDING,
    "sort": _sort("attention", "name", "namespace", "source", "state"),
}
FINDINGS: Parameters = {**SUMMARY, "severity": _any_of("The finding's severity.", Severity)}
UPGRADES: Parameters = {
    **SUMMARY,
    "version": _version("The minor or release that was upgraded to.", repeatable=True),
    "outcome": _any_of("How the upgrade ended.", Outcome),
    "sort": _sort("newest", "started", "finished", "name", "namespace", "source", "from", "to", "outcome"),
}
# Filters on state are left out: they would drop the very clusters that are in the way.
GATE: Parameters = {
    "version": _version("The version to reach.", required=True, attribute="goal"),
    **_NAMED,
    "provider": _PROVIDER,
}
WAVE: Parameters = {
    **GATE,
    "position": _any_of("List only the clusters in this position.", Position),
    "blocker": _any_of("List only the clusters, not yet asked, that this stops.", BlockerReason),
    "ready": Parameter(
        "List only the clusters, not yet asked, that can or cannot go now.",
        lambda text: text == "true",
        choices=("true", "false"),
    ),
    "cause": SUMMARY["cause"],
}
