"""Turns lists of sources and namespaces, as groups and tokens are given them, into scopes."""

import re
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any

import msgspec
import yaml
from django.core.exceptions import ImproperlyConfigured

from dashboard.access.scope import EVERYTHING, Grant, Scope

EVERYBODY = "*"
_Names = Annotated[list[str], msgspec.Meta(min_length=1)]
_FORM = "Give each group `everything`, or a list of entries with `sources`, `namespaces` or both."


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    sources: _Names | msgspec.UnsetType = msgspec.UNSET
    namespaces: _Names | msgspec.UnsetType = msgspec.UNSET


class _Loader(yaml.BaseLoader):
    """Keeps names such as `no` and `007` as text, and refuses a key that would overwrite another."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [key.value for key, _ in node.value]
        if repeated := [key for key in mapping if keys.count(key) > 1]:
            raise yaml.YAMLError(f"{repeated[0]!r} is given twice")
        return mapping


def grants_for(sources: Sequence[str], namespaces: Sequence[str]) -> frozenset[Grant]:
    """These namespaces in these sources. Either list may be empty, which means all; not both."""
    if not sources and not namespaces:
        raise ValueError("an entry names neither sources nor namespaces")
    for source in sources:
        if not source.strip() or "*" in source:
            raise ValueError(f"{source!r} is not a source's name, and there are no wildcards")
    for namespace in namespaces:
        if not re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", namespace):
            raise ValueError(f"{namespace!r} is not one namespace's name, and there are no wildcards")
    return frozenset(Grant(*pair) for pair in product(sources or [None], namespaces or [None]))


def parse_groups(setting: str, text: str | None) -> dict[str, Scope]:
    if text is None:
        return {}
    try:
        groups = yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ImproperlyConfigured(f"{setting} is not valid YAML: {' '.join(str(error).split())}") from None
    if not groups or not isinstance(groups, dict):
        raise ImproperlyConfigured(f"{setting} must map group names to what they may see. {_FORM}")
    return {name: _scope(setting, name, entries) for name, entries in groups.items()}


def _scope(setting: str, group: str, entries: object) -> Scope:
    if "," in group:
        raise ImproperlyConfigured(
            f"{setting}: group {group!r} can never match, since commas separate the groups in the proxy's "
            "header. Have the identity provider send names without commas."
        )
    if entries == "everything":
        return EVERYTHING
    grants: set[Grant] = set()
    try:
        for entry in msgspec.convert(entries, Annotated[list[_Entry], msgspec.Meta(min_length=1)]):
            grants |= grants_for(entry.sources or (), entry.namespaces or ())
    except (msgspec.ValidationError, ValueError) as error:
        raise ImproperlyConfigured(f"{setting}, group {group!r}: {error}. {_FORM}") from None
    return Scope(frozenset(grants))
