"""Reads the file, and hands each top-level key to its parser."""

import re
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from collector.config import notifications, owners, plans, release_feed, sources
from collector.config.types import Configuration, FleetSettings
from collector.config.values import ConfigError, Mistake, mapping
from collector.rules.goals.plans import Selection
from collector.sources import yaml_text

MAX_BYTES = 1_000_000
# As contexts are named, such as admin@prod or the ARN of an EKS cluster.
_ONE_NAME = re.compile(r"\w[-\w.:/@]*")

# A parser takes the key's node, the key and the file's folder, and gives a field of FleetSettings.
_FLEET_KEYS: dict[str, Callable[[object, str, Path], Any]] = {
    "releaseFeed": release_feed.parse,
    "plans": plans.parse,
    "notifications": notifications.parse,
    "labels": owners.parse_labels,
    "links": owners.parse_links,
}


def load(path: str | Path, interval: timedelta | None = None) -> Configuration:
    """`interval` replaces the file's default one."""
    path = Path(path).expanduser().absolute()
    try:
        document = _document(path)
        top = mapping(document, "the file", ("defaults", "sources", *_FLEET_KEYS))
        if "sources" not in top and _should_list_sources(document, top):
            raise Mistake("sources is missing. List them, or write `sources: []` to poll none")
        specs = sources.parse(top.get("sources", []), top.get("defaults", {}), path.parent, interval)
        fleet = _fleet_settings(top, path.parent)
        _check_source_names(fleet, {spec.name for spec in specs})
        return Configuration(specs, _with_listed_sources(fleet, tuple(spec.name for spec in specs)))
    except Mistake as mistake:
        raise ConfigError(f"{path}: {mistake}.") from None


def _should_list_sources(document: Any, top: dict[str, Any]) -> bool:
    """An empty file, or a bare `sources:`, is more likely cut short than meant to retire every source."""
    return "sources" in document or top.keys().isdisjoint(_FLEET_KEYS)


def _fleet_settings(top: dict[str, Any], folder: Path) -> FleetSettings:
    fields = {field.encode_name: field.name for field in msgspec.structs.fields(FleetSettings)}
    return FleetSettings(
        **{fields[key]: parse(top[key], key, folder) for key, parse in _FLEET_KEYS.items() if key in top}
    )


def _with_listed_sources(fleet: FleetSettings, listed: tuple[str, ...]) -> FleetSettings:
    return replace(fleet, plans=tuple(replace(plan, listed_sources=listed) for plan in fleet.plans))


def _check_source_names(fleet: FleetSettings, listed: set[str]) -> None:
    """A source may come from a flag or a dump, so an unlisted name is refused only if it looks mistyped."""
    for where, selection in _selections(fleet):
        for name in selection.sources:
            if name not in listed and not _ONE_NAME.fullmatch(name):
                raise Mistake(
                    f"{where}.sources has {name[:80]!r}, which is read as one name, and no source in this "
                    "file has that name. Write a list as [a, b]"
                )


def _selections(fleet: FleetSettings) -> Iterator[tuple[str, Selection]]:
    for index, plan in enumerate(fleet.plans):
        yield f"plans[{index}]", plan
        yield from ((f"plans[{index}].rings[{number}]", ring) for number, ring in enumerate(plan.rings))
    yield from ((f"notifications[{index}]", route) for index, route in enumerate(fleet.notifications))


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
