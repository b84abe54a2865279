"""Cluster API's `status.versions` rules, and the looser comparisons that verdicts need."""

import re
from collections.abc import Iterable
from functools import cmp_to_key, lru_cache
from typing import TypeVar

from collector.objects.records import Machine, ReportedVersion
from collector.objects.version import Version, natural_order, parse_version
from collector.reports import VersionCount

_SEMVER = re.compile(r"v?(\d+)(?:\.(\d+)(?:\.(\d+)(?:-([\w.-]+))?(?:\+([\w.-]+))?)?)?", re.ASCII)
_Text = TypeVar("_Text", str, str | None)
_Identifiers = tuple[tuple[bool, int | str], ...]


def count(machines: Iterable[Machine]) -> tuple[VersionCount, ...]:
    """A Machine counts at its kubelet's version, or else at its own, whatever its phase."""
    versions = (machine.kubelet_version or machine.version for machine in machines)
    return merge(VersionCount(version, 1) for version in versions if version)


def merge(entries: Iterable[VersionCount]) -> tuple[VersionCount, ...]:
    totals: dict[str, int | None] = {}
    for entry in entries:
        so_far = totals.get(entry.version, 0)
        totals[entry.version] = None if so_far is None or entry.replicas is None else so_far + entry.replicas
    ordered = sorted(totals, key=cmp_to_key(_upstream_order))
    return tuple(VersionCount(version, totals[version]) for version in ordered)


def as_reported(entries: tuple[ReportedVersion, ...] | None) -> tuple[VersionCount, ...] | None:
    return None if entries is None else tuple(VersionCount(e.version, e.replicas) for e in entries)


def _identifiers(text: str | None) -> _Identifiers:
    """Numbers rank below words."""
    words = text.split(".") if text else ()
    return tuple((False, int(word)) if word.isdigit() else (True, word) for word in words)


@lru_cache(maxsize=4096)
def _semver(text: str) -> tuple[tuple[int, int, int, bool, _Identifiers], _Identifiers] | None:
    if not (found := _SEMVER.fullmatch(text.strip())):
        return None
    major, minor, patch, prerelease, build = found.groups()
    precedence = (int(major), int(minor or 0), int(patch or 0), prerelease is None, _identifiers(prerelease))
    return precedence, _identifiers(build)


def _upstream_order(a: str, b: str) -> int:
    """Zero for builds that cannot be ordered, such as +rke2r1 and +rke2r2: they stay as first seen."""
    left, right = _semver(a), _semver(b)
    if left == right:
        return -1 if a < b else 1
    if left is None or right is None:
        return 1 if left is None else -1
    if left[0] == right[0]:
        difference = next(((x, y) for x, y in zip(left[1], right[1], strict=False) if x != y), None)
        if difference and difference[0][0] and difference[1][0]:
            return 0
    return -1 if left < right else 1


@lru_cache(maxsize=4096)
def compare(a: str | None, b: str | None) -> int | None:
    """By release. None if either is no version, or only one of them is a Kubernetes version."""
    left, right = parse_version(a), parse_version(b)
    if left is None or right is None or left.is_kubernetes != right.is_kubernetes:
        return None
    return left.compare(right)


def is_older(a: str | None, b: str | None) -> bool:
    return (compare(a, b) or 0) < 0


def without_patch(text: _Text) -> _Text:
    """The minor as the text spells it, which compares equal to each of its patches."""
    if text is None or (version := parse_version(text)) is None or version.patch is None:
        return text
    return ".".join(text.split(".")[:2])


def build_of(text: str | None, implied: str = "") -> str:
    """The vendor suffix, in a form that sorts +rke2r2 below +rke2r10."""
    return natural_order(((version.suffix if (version := parse_version(text)) else "") or implied).lower())


@lru_cache(maxsize=4096)
def specs_differ(a: str | None, b: str | None, implied_suffix: str = "") -> bool:
    """Between two specs, unlike between a spec and a kubelet, a change of suffix is a real upgrade."""
    order = compare(a, b)
    return order is not None and (order != 0 or build_of(a, implied_suffix) != build_of(b, implied_suffix))


@lru_cache(maxsize=4096)
def sort_key(text: str | None) -> tuple[bool, str, str, str]:
    """Oldest first, and text that is no version last."""
    version = parse_version(text)
    return version is None, version.order if version else "", build_of(text), text or ""


def lowest(texts: Iterable[str | None]) -> str | None:
    return min(filter(parse_version, texts), key=sort_key, default=None)


def highest(texts: Iterable[str | None]) -> str | None:
    return max(filter(parse_version, texts), key=sort_key, default=None)


@lru_cache(maxsize=4096)
def kubernetes(text: str | None) -> Version | None:
    return version if (version := parse_version(text)) and version.is_kubernetes else None
