"""The configuration file, which lists the sources. See docs/configuration.md."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from collector.durations import parse_period
from collector.sources import kubeconfig, yaml_text
from collector.sources.spec import DEFAULT_INTERVAL, SourceSpec

MAX_BYTES = 1_000_000
MAX_NAME_LENGTH = 253

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_JUDGING = ("stallAfter", "staleAfter", "endOfLife")
_DEFAULTS = ("kubeconfig", "namespaces", "interval", "timeout", *_JUDGING)
_SOURCE = ("name", "context", "inCluster", "ingested", *_DEFAULTS)


class ConfigError(Exception):
    """The message names the cause and the remedy."""


class _Mistake(Exception):
    """A mistake in the file. `load` adds the file's name and raises it as a ConfigError."""


def load(path: str | Path, interval: timedelta | None = None) -> list[SourceSpec]:
    """Polled and ingested sources, in the file's order. `interval` replaces the file's default one."""
    path = Path(path).expanduser().absolute()
    try:
        top = _mapping(_document(path), "the file", ("defaults", "sources"))
        if "sources" not in top:
            raise _Mistake("sources is missing. List them, or write `sources: []` to poll none")
        if not isinstance(top["sources"], list):
            raise _Mistake("sources must be a list. Start each source with `- `")
        defaults = _settings(top.get("defaults", {}), "defaults", _DEFAULTS)
        defaults["interval"] = interval or defaults.get("interval", DEFAULT_INTERVAL)
        return unique(
            _source(node, f"sources[{index}]", defaults, path.parent)
            for index, node in enumerate(top["sources"])
        )
    except _Mistake as mistake:
        raise ConfigError(f"{path}: {mistake}.") from None


def unique(specs: Iterable[SourceSpec]) -> list[SourceSpec]:
    specs = list(specs)
    for name, count in Counter(spec.name for spec in specs).items():
        if count > 1:
            raise ConfigError(
                f"{count} sources are named {name!r}. Give each its own `name` in the configuration file."
            )
    return specs


def source_name(text: str) -> str:
    if not text.strip() or not text.isprintable() or len(text) > MAX_NAME_LENGTH or text in (".", ".."):
        raise ValueError(f"must be a name of 1 to {MAX_NAME_LENGTH} printable characters")
    return text


def namespace_name(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise ValueError(f"must be the name of one namespace, such as team-a, not {text[:80]!r}")
    return text


def _document(path: Path) -> object:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{path} is larger than 1 MB, so it is no configuration file. Check the path.")
        document = yaml_text.load(content) or {}
    except OSError as error:
        raise ConfigError(
            f"Cannot read the configuration {path}: {error.strerror}. Check the path."
        ) from None
    except yaml_text.YamlError as error:
        raise ConfigError(f"Cannot read the configuration {path}: {error}. Correct the file.") from None
    if isinstance(document, dict) and "contexts" in document:
        raise ConfigError(f"{path} is a kubeconfig, not a configuration file. Pass it with --kubeconfig.")
    return document


def _source(node: object, where: str, defaults: dict[str, Any], folder: Path) -> SourceSpec:
    own = _settings(node, where, _SOURCE)
    given = {key for key, value in own.items() if value is not False}
    if own.get("ingested"):
        if misplaced := sorted(given - {"name", "ingested", *_JUDGING}):
            raise _Mistake(f"{where}.{misplaced[0]} has no effect on an ingested source. Remove it")
        if "name" not in own:
            raise _Mistake(f"{where}.name is missing. Give the name that `ingest --source` uses")
        # A default staleAfter is meant for polls, and dumps come much further apart.
        defaults = {key: defaults[key] for key in ("stallAfter", "endOfLife") if key in defaults}

    values = defaults | own
    values["endOfLife"] = defaults.get("endOfLife", {}) | own.get("endOfLife", {})
    if own.get("inCluster"):
        if misplaced := sorted(given & {"kubeconfig", "context"}):
            raise _Mistake(f"{where} has both inCluster and {misplaced[0]}. Remove one")
        values = {"name": "in-cluster", **values, "kubeconfig": ()}
    elif not own.get("ingested"):
        paths = tuple(str(folder / name) for name in values.get("kubeconfig", ()))
        values["kubeconfig"] = paths or kubeconfig.default_paths()
        if not values["kubeconfig"]:
            raise _Mistake(f"{where} needs `kubeconfig` or `inCluster`: there is no default kubeconfig")
        if "name" not in values:
            context = values.get("context") or kubeconfig.contexts(values["kubeconfig"]).current
            if context is None:
                raise _Mistake(f"{where}.context is missing, and its kubeconfig has no current one")
            values["name"] = values["context"] = context

    spec = SourceSpec(**{re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in values.items()})
    if not spec.ingested and spec.fresh_for <= spec.interval:
        raise _Mistake(f"{where} would turn stale between polls. Make staleAfter longer than interval")
    return spec


def _settings(node: object, where: str, keys: Collection[str]) -> dict[str, Any]:
    return {key: _value(key, value, f"{where}.{key}") for key, value in _mapping(node, where, keys).items()}


def _value(key: str, node: object, where: str) -> object:
    match key:
        case "name" | "context":
            return _scalar(node, where, source_name)
        case "inCluster" | "ingested":
            return _scalar(node, where, _flag)
        case "kubeconfig" | "namespaces":
            items = node if isinstance(node, list) else [node]
            parse = namespace_name if key == "namespaces" else _path
            return tuple(dict.fromkeys(_scalar(item, where, parse) for item in items))
        case "interval" | "timeout":
            return _scalar(node, where, parse_period)
        case "stallAfter" | "staleAfter":
            # A bare 30 could well mean minutes here.
            return _scalar(node, where, lambda text: parse_period(text, bare_seconds=False))
        case _:
            return _end_of_life(node, where)


def _end_of_life(node: object, where: str) -> dict[str, date]:
    dates: dict[str, date] = {}
    for key, value in _mapping(node, where).items():
        minor = key.removeprefix("v")
        if not re.fullmatch(r"1\.(0|[1-9][0-9]{0,2})", minor):
            raise _Mistake(f"{where} takes Kubernetes minors such as 1.30, not {key[:40]!r}")
        if minor in dates:
            raise _Mistake(f"{where} has {minor} twice. Remove one")
        dates[minor] = _scalar(value, f"{where}.{key}", _date)
    return dates


def _mapping(node: object, where: str, known: Collection[str] | None = None) -> dict[str, Any]:
    """A key with no value counts as absent."""
    if not isinstance(node, dict):
        raise _Mistake(f"{where} must hold `key: value` lines")
    for key in node:
        if known is not None and key not in known:
            close = difflib.get_close_matches(key, known, n=1, cutoff=0.7)
            remedy = f"Write {close[0]}" if close else f"It takes {', '.join(known)}"
            raise _Mistake(f"{where} has the unknown key {key[:40]!r}. {remedy}")
    return {key: value for key, value in node.items() if value is not None}


def _scalar(node: object, where: str, parse: Callable[[str], Any]) -> Any:
    if not isinstance(node, str):
        raise _Mistake(f"{where} must be a single value")
    try:
        return parse(node.strip())
    except ValueError as error:
        raise _Mistake(f"{where} {error}") from None


def _flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise ValueError(f"must be true or false, not {text[:40]!r}")
    return _FLAGS[text.lower()]


def _path(text: str) -> str:
    # Not quoted: a whole kubeconfig does get pasted where its path belongs.
    if not text or not text.isprintable():
        raise ValueError("must be the path of a file")
    try:
        return str(Path(text).expanduser())
    except RuntimeError:
        raise ValueError("begins with the home folder of an unknown user") from None


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError(f"must be a date such as 2027-03-31, not {text[:40]!r}") from None
