"""Fleet totals. The database groups clusters that are alike, so little is left to add up here."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from django.db.models import Count, QuerySet

from collector.models import ClusterSnapshot
from collector.objects.version import parse_version
from collector.reports import ClassState, Health, RolloutState, UpgradeState
from collector.rules.expiry import upstream_dates
from collector.rules.version_totals import ReleaseCount, ReleaseCounts
from collector.rules.versions import kubernetes, sort_key
from collector.store import release_feed
from collector.store.columns import split_tags
from collector.store.json_arrays import json_arrays
from collector.store.load import SourceView
from dashboard.queries.answers import Acknowledged, DistributionTotal, MinorTotal, Summary, VersionTotal
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.label_totals import states_by_label
from dashboard.queries.per_source import per_source
from dashboard.queries.sources import missing_sources
from dashboard.queries.trouble import Symptoms, count_trouble

# The column that tells most clusters apart comes first, which shortens the database's sort.
ALIKE = ("versions", "end_of_life", "acknowledged", *Symptoms._fields)
# Few clusters agree on this column. To group by it would give a row for every third cluster.
_RELEASE_COUNTS = json_arrays("release_counts")
Tally = defaultdict[str | None, Counter[str]]


@lru_cache(maxsize=8192)
def decode_release_counts(text: str) -> ReleaseCounts:
    return msgspec.json.decode(text, type=ReleaseCounts)


class Tallies(NamedTuple):
    """Clusters, counted in four ways. Fewer keys are left to add up than if each named every column."""

    # By whether they are acknowledged, and their symptoms.
    symptoms: Counter[tuple[bool, Symptoms]]
    # By each tag in the column that the version filter searches, so that a count and its link agree.
    versions: Counter[str]
    end_of_life: Counter[str]
    # By a release, and a field of `VersionTotal`.
    machines: Counter[tuple[str | None, str]]


def tally(rows: list[tuple[Any, ...]]) -> Tallies:
    """Each row has the cells of ALIKE, a count, and an array of `release_counts`."""
    found = Tallies(Counter(), Counter(), Counter(), Counter())
    release_counts: Counter[str] = Counter()
    for versions, support, acknowledged, *symptoms, count, cell in rows:
        found.symptoms[acknowledged, Symptoms(*symptoms)] += count
        for version in split_tags(versions):
            found.versions[version] += count
        for finding in split_tags(support):
            found.end_of_life[finding] += count
        release_counts.update(msgspec.json.decode(cell))
    shares: dict[str | None, list[ReleaseCount]] = defaultdict(list)
    for text, count in release_counts.items():
        for share in decode_release_counts(text):
            shares[share.release] += [share] * count
    for release, own in shares.items():
        found.machines[release, "clusters"] = len(own)
        found.machines[release, "machines"] = sum(map(attrgetter("running"), own))
        found.machines[release, "joining"] = sum(map(attrgetter("joining"), own))
        found.machines[release, "unconfirmed"] = sum(map(attrgetter("unconfirmed"), own))
    return found


def summarise(fleet: Fleet, filters: Filters) -> Summary:
    def alike(sources: list[SourceView]) -> QuerySet[Any]:
        rows = matching_clusters(fleet, filters, sources)
        return rows.values_list("source", *ALIKE).annotate(count=Count("*"), **_RELEASE_COUNTS)

    parts = per_source(fleet, fleet.counted(filters), filters.narrowing(ClusterSnapshot), alike, tally)
    return summary_of(fleet, filters, parts.values())


def _added(parts: Iterable[Tallies]) -> Tallies:
    total = tally([])
    for part in parts:
        total.symptoms.update(part.symptoms)
        total.versions.update(part.versions)
        total.end_of_life.update(part.end_of_life)
        total.machines.update(part.machines)
    return total


def summary_of(fleet: Fleet, filters: Filters, parts: Iterable[Tallies]) -> Summary:
    sources = fleet.counted(filters)
    by_symptoms, clusters, end_of_life, machines = _added(parts)
    states, health = dict.fromkeys(UpgradeState, 0), dict.fromkeys(Health, 0)
    rollouts, settled = dict.fromkeys(RolloutState, 0), 0
    accepted: Counter[Symptoms] = Counter()
    unacknowledged: Counter[Symptoms] = Counter()
    for (acknowledged, symptoms), count in by_symptoms.items():
        (accepted if acknowledged else unacknowledged)[symptoms] += count
        states[UpgradeState(symptoms.state)] += count
        if symptoms.rollout:
            rollouts[RolloutState(symptoms.rollout)] += count
        elif symptoms.state == UpgradeState.UP_TO_DATE:
            settled += count
        health[Health(symptoms.health)] += count

    by_release, by_minor = _machines_by_version(machines)
    doubts = missing_sources(fleet, filters)
    dates = upstream_dates(release_feed.load())

    def counts(version: str | None, found: Counter[str]) -> dict[str, int]:
        machines = {name: found[name] for name in ("machines", "joining", "unconfirmed")}
        return {"clusters": clusters[version] if version else found["clusters"], **machines}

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


def _acknowledged(alike: Counter[Symptoms]) -> Acknowledged:
    def having(column: str, value: str) -> int:
        return sum(count for key, count in alike.items() if getattr(key, column) == value)

    return Acknowledged(
        clusters=alike.total(),
        states={state: having("state", state) for state in UpgradeState},
        rollouts={state: having("rollout", state) for state in RolloutState},
        health={health: having("health", health) for health in Health},
    )


def _machines_by_version(machines: Counter[tuple[str | None, str]]) -> tuple[Tally, Tally]:
    by_release: Tally = defaultdict(Counter)
    for (release, field), count in machines.items():
        by_release[release][field] = count
    by_minor: Tally = defaultdict(Counter)
    for release, counts in by_release.items():
        by_minor[version.line if (version := kubernetes(release)) else None].update(counts)
    return by_release, by_minor
