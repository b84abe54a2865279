"""Turns lists of sources and namespaces, as groups and tokens are given them, into scopes."""

from collections.abc import Sequence
from itertools import product
from typing import Annotated

import msgspec
from django.core.exceptions import ImproperlyConfigured

from collector.config import namespace_name, source_name
from collector.sources import yaml_text
from dashboard.access.scope import EVERYTHING, Grant, Scope

EVERYBODY = "*"
_ALL: Sequence[str | None] = (None,)
_NOT_EMPTY = msgspec.Meta(min_length=1)
_FORM = "Give each group `everything`, or a list of entries with `sources`, `namespaces` or both."


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    """An absent key grants all. A misspelt, empty or null key is refused, so it never does."""

    sources: Annotated[list[str], _NOT_EMPTY] = []
    namespaces: Annotated[list[str], _NOT_EMPTY] = []


def grants_for(sources: Sequence[str], namespaces: Sequence[str]) -> frozenset[Grant]:
    """These namespaces in these sources. One empty list means all; two empty lists grant nothing."""
    pairs = product(sources or _ALL, namespaces or _ALL)
    return frozenset(Grant(*pair) for pair in pairs) - {Grant()}


def parse_groups(setting: str, text: str | None) -> dict[str, Scope]:
    if text is None:
        return {}
    try:
        groups = yaml_text.load(text)
    except yaml_text.YamlError as error:
        raise ImproperlyConfigured(
            f'{setting} cannot be read: {error}. Note that "*" needs quotes.'
        ) from None
    if not groups or not isinstance(groups, dict):
        raise ImproperlyConfigured(f"{setting} must map group names to what they may see. {_FORM}")
    return {name: _scope(f"{setting}, group {name!r}", name, entries) for name, entries in groups.items()}


def _scope(where: str, group: str, entries: object) -> Scope:
    if "," in group or not group.strip():
        raise ImproperlyConfigured(
            f"{where} can never match: commas separate the groups in the proxy's header. "
            "Have the identity provider send names without commas."
        )
    if entries == "everything":
        return EVERYTHING
    try:
        listed = msgspec.convert(entries, Annotated[list[_Entry], _NOT_EMPTY])
        return Scope(frozenset(grant for entry in listed for grant in _grants(entry)))
    except msgspec.ValidationError as error:
        raise ImproperlyConfigured(f"{where}: {error}. {_FORM}") from None
    except ValueError as error:
        raise ImproperlyConfigured(f"{where}: each entry {error}.") from None


def _grants(entry: _Entry) -> frozenset[Grant]:
    if "*" in (*entry.sources, *entry.namespaces) or not (entry.sources or entry.namespaces):
        raise ValueError("must name sources or namespaces. To allow all of one, leave its key out")
    return grants_for([*map(source_name, entry.sources)], [*map(namespace_name, entry.namespaces)])
