"""The keys `sources` and `defaults`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from collector.config.values import (
    ConfigError,
    Mistake,
    day,
    entries,
    file_path,
    flag,
    mapping,
    namespace_name,
    one_or_more,
    scalar,
    source_name,
)
from collector.durations import parse_period
from collector.sources import kubeconfig
from collector.sources.spec import DEFAULT_INTERVAL, SourceSpec

MAX_SOURCES = 10_000
# Each namespace costs a request for each kind in every poll.
MAX_NAMESPACES = 2_000

_JUDGING = ("stallAfter", "staleAfter", "endOfLife")
_DEFAULTS = ("kubeconfig", "namespaces", "interval", "timeout", *_JUDGING)
_SOURCE = ("name", "context", "kubectlContext", "inCluster", "ingested", *_DEFAULTS)


def parse(node: object, defaults_node: object, folder: Path, interval: timedelta | None) -> list[SourceSpec]:
    defaults = _settings(defaults_node, "defaults", _DEFAULTS)
    defaults["interval"] = interval or defaults.get("interval", DEFAULT_INTERVAL)
    listed = entries(node, "sources")
    _check_count(len(listed))
    return checked(_source(entry, where, defaults, folder) for entry, where in listed)


def checked(specs: Iterable[SourceSpec]) -> list[SourceSpec]:
    """Refuses repeated names, and more sources or namespaces than can be polled."""
    specs = list(specs)
    _check_count(len(specs))
    for spec in specs:
        if len(spec.namespaces) > MAX_NAMESPACES:
            raise ConfigError(
                f"The source {spec.name!r} names {len(spec.namespaces):,} namespaces, and the limit is "
                f"{MAX_NAMESPACES:,}. Read all namespaces instead, or divide them among several sources."
            )
    for name, count in Counter(spec.name for spec in specs).items():
        if count > 1:
            raise ConfigError(
                f"{count} sources are named {name!r}. Give each its own `name` in the configuration file."
            )
    return specs


def _check_count(sources: int) -> None:
    if sources > MAX_SOURCES:
        raise ConfigError(
            f"There are {sources:,} sources, and the limit is {MAX_SOURCES:,}. "
            "Divide them among several installations."
        )


def _source(node: object, where: str, defaults: dict[str, Any], folder: Path) -> SourceSpec:
    own = _settings(node, where, _SOURCE)
    given = {key for key, value in own.items() if value is not False}
    if own.get("ingested"):
        if misplaced := sorted(given - {"name", "ingested", "kubectlContext", *_JUDGING}):
            raise Mistake(f"{where}.{misplaced[0]} has no effect on an ingested source. Remove it")
        if "name" not in own:
            raise Mistake(f"{where}.name is missing. Give the name that `ingest --source` uses")
        # A default staleAfter is meant for polls, and dumps come much further apart.
        defaults = {key: defaults[key] for key in ("stallAfter", "endOfLife") if key in defaults}

    values = defaults | own
    values["endOfLife"] = defaults.get("endOfLife", {}) | own.get("endOfLife", {})
    if own.get("inCluster"):
        if misplaced := sorted(given & {"kubeconfig", "context"}):
            raise Mistake(f"{where} has both inCluster and {misplaced[0]}. Remove one")
        values = {"name": "in-cluster", **values, "kubeconfig": ()}
    elif not own.get("ingested"):
        paths = tuple(str(folder / name) for name in values.get("kubeconfig", ()))
        values["kubeconfig"] = paths or kubeconfig.default_paths()
        if not values["kubeconfig"]:
            raise Mistake(f"{where} needs `kubeconfig` or `inCluster`: there is no default kubeconfig")
        if "name" not in values:
            context = values.get("context") or kubeconfig.contexts(values["kubeconfig"]).current
            if context is None:
                raise Mistake(f"{where}.context is missing, and its kubeconfig has no current one")
            values["name"] = values["context"] = context

    spec = SourceSpec(**{re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in values.items()})
    if not spec.ingested and spec.fresh_for <= spec.interval:
        raise Mistake(f"{where} would turn stale between polls. Make staleAfter longer than interval")
    return spec


def _settings(node: object, where: str, keys: Collection[str]) -> dict[str, Any]:
    return {key: _value(key, value, f"{where}.{key}") for key, value in mapping(node, where, keys).items()}


def _value(key: str, node: object, where: str) -> object:
    match key:
        case "name" | "context" | "kubectlContext":
            return scalar(node, where, source_name)
        case "inCluster" | "ingested":
            return scalar(node, where, flag)
        case "kubeconfig" | "namespaces":
            return one_or_more(node, where, namespace_name if key == "namespaces" else file_path)
        case "interval" | "timeout":
            return scalar(node, where, parse_period)
        case "stallAfter" | "staleAfter":
            # A bare 30 could well mean minutes here.
            return scalar(node, where, lambda text: parse_period(text, bare_seconds=False))
        case _:
            return _end_of_life(node, where)


def _end_of_life(node: object, where: str) -> dict[str, date]:
    dates: dict[str, date] = {}
    for key, value in mapping(node, where).items():
        minor = key.removeprefix("v")
        if not re.fullmatch(r"1\.(0|[1-9][0-9]{0,2})", minor):
            raise Mistake(f"{where} takes Kubernetes minors such as 1.30, not {key[:40]!r}")
        if minor in dates:
            raise Mistake(f"{where} has {minor} twice. Remove one")
        dates[minor] = scalar(value, f"{where}.{key}", day)
    return dates
