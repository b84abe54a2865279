"""Fleet totals. The database groups clusters that are alike, so little is left to add up here."""

from collections import Counter, defaultdict
from functools import lru_cache

import msgspec
from django.db.models import Count

from collector.objects.version import parse_version
from collector.reports import ClassState, Health, RolloutState, UpgradeState
from collector.rules.expiry import upstream_dates
from collector.rules.version_totals import ReleaseCounts
from collector.rules.versions import kubernetes, sort_key
from collector.store import release_feed
from collector.store.columns import split_tags
from dashboard.queries.answers import Acknowledged, DistributionTotal, MinorTotal, Summary, VersionTotal
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.label_totals import states_by_label
from dashboard.queries.sources import missing_sources
from dashboard.queries.trouble import Symptoms, count_trouble

_ALIKE = (
    "state",
    "rollout",
    "health",
    "findings",
    "acknowledged",
    "versions",
    "end_of_life",
    "release_counts",
)
Tally = defaultdict[str | None, Counter[str]]


@lru_cache(maxsize=8192)
def decode_release_counts(text: str) -> ReleaseCounts:
    return msgspec.json.decode(text, type=ReleaseCounts)


def summarise(fleet: Fleet, filters: Filters) -> Summary:
    sources = fleet.counted(filters)
    alike = matching_clusters(fleet, filters, sources).values_list(*_ALIKE).annotate(count=Count("*"))
    states, health = dict.fromkeys(UpgradeState, 0), dict.fromkeys(Health, 0)
    rollouts, settled = dict.fromkeys(RolloutState, 0), 0
    named: Counter[str] = Counter()
    end_of_life: Counter[str] = Counter()
    by_counts: Counter[str] = Counter()
    accepted: Counter[tuple[str, str, str]] = Counter()
    unacknowledged: Counter[Symptoms] = Counter()
    for state, rollout, condition, findings, acknowledged, versions, support, release_counts, count in alike:
        if acknowledged:
            accepted[state, rollout, condition] += count
        else:
            unacknowledged[Symptoms(state, rollout, condition, findings)] += count
        states[state] += count
        if rollout:
            rollouts[rollout] += count
        elif state == UpgradeState.UP_TO_DATE:
            settled += count
        health[condition] += count
        named[versions] += count
        end_of_life.update(dict.fromkeys(split_tags(support), count))
        by_counts[release_counts] += count

    clusters = _clusters_by_version(named)
    by_release, by_minor = _machines_by_version(by_counts)
    doubts = missing_sources(fleet, filters)
    dates = upstream_dates(release_feed.load())

    def counts(version: str | None, tally: Counter[str]) -> dict[str, int]:
        machines = {name: tally[name] for name in ("machines", "joining", "unconfirmed")}
        return {"clusters": clusters[version] if version else tally["clusters"], **machines}

    return Summary(
        at=fleet.now,
        clusters=sum(states.values()),
        machines=sum(t["machines"] + t["joining"] + t["unconfirmed"] for t in by_release.values()),
        states=states,
        rollouts=rollouts,
        settled=settled,
        health=health,
        acknowledged=_acknowledged(accepted),
        needs_look=count_trouble(
            unacknowledged,
            classes=fleet.classes(sources).filter(state=ClassState.BROKEN).count(),
            sources=sum(1 for doubt in doubts if doubt.state),
        ),
        minors=tuple(
            MinorTotal(
                version=minor,
                **counts(minor, by_minor[minor]),
                end_of_life=dates.get(minor or ""),
                end_of_life_clusters=end_of_life[f"{minor}=EndOfLife"],
                end_of_life_soon_clusters=end_of_life[f"{minor}=EndOfLifeSoon"],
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
        by=states_by_label(fleet, filters),
        missing_sources=doubts,
    )


def _acknowledged(alike: Counter[tuple[str, str, str]]) -> Acknowledged:
    """From the number of acknowledged clusters with each upgrade state, rollout state and health."""

    def having(place: int, value: str) -> int:
        return sum(count for key, count in alike.items() if key[place] == value)

    return Acknowledged(
        clusters=alike.total(),
        states={state: having(0, state) for state in UpgradeState},
        rollouts={state: having(1, state) for state in RolloutState},
        health={health: having(2, health) for health in Health},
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
