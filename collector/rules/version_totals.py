"""A cluster's Machines by release, whatever their vendor builds: the unit of fleet totals and charts."""

from collections import Counter

import msgspec

from collector.reports import Evidence, SideSummary
from collector.rules import versions


class ReleaseCount(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A managed control plane adds its release and no Machines. None is the release of what reports none."""

    release: str | None
    running: int
    joining: int
    unconfirmed: int


ReleaseCounts = tuple[ReleaseCount, ...]


def release_counts_of(*sides: SideSummary) -> ReleaseCounts:
    counts: dict[str | None, Counter[Evidence]] = {}
    for segment in (segment for side in sides for segment in side.segments):
        version = versions.kubernetes(segment.version)
        counts.setdefault(version.release if version else None, Counter())[segment.evidence] += (
            segment.replicas or 0
        )
    return tuple(
        ReleaseCount(release, *(counts[release][evidence] for evidence in Evidence))
        for release in sorted(counts, key=versions.sort_key)
    )


def running_releases(*sides: SideSummary) -> tuple[str, ...]:
    segments = (
        segment for side in sides for segment in side.segments if segment.evidence is Evidence.RUNNING
    )
    found = {version.release for segment in segments if (version := versions.kubernetes(segment.version))}
    return tuple(sorted(found, key=versions.sort_key))


def running_minors(*sides: SideSummary) -> list[str]:
    lines = (
        version.line for release in running_releases(*sides) if (version := versions.kubernetes(release))
    )
    return list(dict.fromkeys(lines))
