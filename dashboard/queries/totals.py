"""Fleet totals. The database groups clusters that are alike, so little is left to add up here."""

from collections import Counter, defaultdict
from functools import lru_cache

import msgspec
from django.db.models import Count

from collector.objects.version import parse_version
from collector.reports import Health, UpgradeState
from collector.rules.expiry import end_of_life_dates
from collector.rules.version_totals import ReleaseCounts
from collector.rules.versions import kubernetes, sort_key
from collector.store.columns import split_tags
from dashboard.queries.answers import DistributionTotal, Facets, MinorTotal, Summary, VersionTotal
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.matching import matching_clusters
from dashboard.queries.sources import missing_sources

Tally = defaultdict[str | None, Counter[str]]


@lru_cache(maxsize=8192)
def decode_release_counts(text: str) -> ReleaseCounts:
    return msgspec.json.decode(text, type=ReleaseCounts)


def summarise(fleet: Fleet, filters: Filters) -> Summary:
    sources = fleet.counted(filters)
    alike = (
        matching_clusters(fleet, filters, sources)
        .values_list("state", "health", "versions", "end_of_life", "release_counts")
        .annotate(count=Count("*"))
    )
    states, health = dict.fromkeys(UpgradeState, 0), dict.fromkeys(Health, 0)
    named: Counter[str] = Counter()
    support: Counter[str] = Counter()
    by_counts: Counter[str] = Counter()
    for state, condition, versions, end_of_life, release_counts, count in alike:
        states[state] += count
        health[condition] += count
        named[versions] += count
        support[end_of_life] += count
        by_counts[release_counts] += count

    clusters = _clusters_by_version(named)
    by_release, by_minor = _machines_by_version(by_counts)
    for column, count in support.items():
        for minor, _, code in (each.partition("=") for each in split_tags(column)):
            by_minor[minor][code] += count
    dates = end_of_life_dates({})

    def counts(version: str | None, tally: Counter[str]) -> dict[str, int]:
        machines = {name: tally[name] for name in ("machines", "joining", "unconfirmed")}
        return {"clusters": clusters[version] if version else tally["clusters"], **machines}

    return Summary(
        at=fleet.now,
        clusters=sum(states.values()),
        machines=sum(t["machines"] + t["joining"] + t["unconfirmed"] for t in by_release.values()),
        states=states,
        health=health,
        minors=tuple(
            MinorTotal(
                version=minor,
                **counts(minor, by_minor[minor]),
                end_of_life=dates.get(minor or ""),
                end_of_life_clusters=by_minor[minor]["EndOfLife"],
                end_of_life_soon_clusters=by_minor[minor]["EndOfLifeSoon"],
            )
            for minor in sorted(by_minor, key=sort_key)
        ),
        versions=tuple(
            VersionTotal(version=release, **counts(release, by_release[release]))
            for release in sorted(by_release, key=sort_key)
        ),
        distribution_versions=tuple(
            DistributionTotal(text, clusters[text])
            for text in sorted(clusters, key=sort_key)
            if (version := parse_version(text)) and not version.is_kubernetes and version.patch is not None
        ),
        missing_sources=missing_sources(fleet, filters),
    )


def _clusters_by_version(named: Counter[str]) -> Counter[str]:
    """From the column that the version filter searches, so that a count and its link agree."""
    clusters: Counter[str] = Counter()
    for versions, count in named.items():
        clusters.update(dict.fromkeys(split_tags(versions), count))
    return clusters


def _machines_by_version(by_counts: Counter[str]) -> tuple[Tally, Tally]:
    by_release: Tally = defaultdict(Counter)
    for release_counts, count in by_counts.items():
        for share in decode_release_counts(release_counts):
            tally = by_release[share.release]
            tally["clusters"] += count
            tally["machines"] += share.running * count
            tally["joining"] += share.joining * count
            tally["unconfirmed"] += share.unconfirmed * count
    by_minor: Tally = defaultdict(Counter)
    for release, tally in by_release.items():
        by_minor[version.line if (version := kubernetes(release)) else None].update(tally)
    return by_release, by_minor


def facets(fleet: Fleet) -> Facets:
    """Over the whole scope, so that a filter's choices do not shrink as it is used."""
    rows = fleet.clusters(fleet.counted(Filters()))
    kinds = list(rows.values_list("namespace", "cluster_class", "providers", "versions").distinct())
    namespaces, classes, providers, versions = ({row[column] for row in kinds} for column in range(4))
    parsed = filter(None, {parse_version(text) for column in versions for text in split_tags(column)})
    newest_first = sorted(
        parsed, key=lambda v: (v.is_kubernetes, v[:2], v.patch is None, v.order), reverse=True
    )
    return Facets(
        sources=tuple(source.name for source in fleet.sources()),
        namespaces=tuple(sorted(filter(None, namespaces))),
        classes=tuple(sorted(filter(None, classes))),
        providers=tuple(sorted({name for column in providers for name in split_tags(column)})),
        versions=tuple(version.release for version in newest_first),
    )
