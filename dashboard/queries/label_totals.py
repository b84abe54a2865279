"""Clusters totalled by the value of one label, each count with the URL that lists its clusters."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from django.db.models import Count
from django.http import QueryDict
from django.urls import reverse
from msgspec.structs import replace

from collector.models import ClusterSnapshot
from collector.rules.selectors import is_label_value
from collector.store.bulk import chunks
from dashboard.queries.answers import ClusterCount, LabelTotal, LabelTotals, Summary, Wave
from dashboard.queries.cohorts import Cohort
from dashboard.queries.filters import LABEL_PREFIX, Filters
from dashboard.queries.fleet import Fleet, matching_clusters
from dashboard.queries.goal_parameters import GATE, POSITION, WAVE
from dashboard.queries.matching import label_value
from dashboard.queries.parameters import HEALTH, ROLLOUT, SELECTOR, STATE

# A label's value, what these clusters have for each filter, and their number.
Alike = tuple[str | None, Mapping[str, str], int]


def states_by_label(fleet: Fleet, filters: Filters) -> LabelTotals | None:
    if not filters.by:
        return None
    clusters = matching_clusters(fleet, filters, fleet.listed(filters))
    rows = clusters.values_list(label_value(filters.by), "state", "rollout", "health").annotate(n=Count("*"))
    return _totals(
        filters.by,
        (
            (value, {STATE.name: state, ROLLOUT.name: rollout, HEALTH.name: health}, count)
            for value, state, rollout, health, count in rows
        ),
    )


def positions_by_label(cohorts: Iterable[Cohort], key: str) -> LabelTotals | None:
    """Labels are read by snapshot id, so a poll since the judgement changes no count."""
    if not key:
        return None
    places = {pk: cohort.position for cohort in cohorts for _, pk in cohort.members}
    alike = Counter(
        (value, places[pk])
        for chunk in chunks(places)
        for pk, value in ClusterSnapshot.objects.filter(pk__in=chunk).values_list("pk", label_value(key))
    )
    return _totals(key, ((value, {POSITION.name: place}, count) for (value, place), count in alike.items()))


def _totals(key: str, groups: Iterable[Alike]) -> LabelTotals:
    clusters = Counter[str | None]()
    counts: dict[str | None, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for value, facts, count in groups:
        clusters[value] += count
        for name, fact in facts.items():
            counts[value][name].update({str(fact): count} if fact else {})

    def row(value: str | None) -> LabelTotal:
        found = {
            name: {fact: ClusterCount(clusters=tally[fact]) for fact in sorted(tally)}
            for name, tally in counts[value].items()
        }
        return LabelTotal(value=value, clusters=clusters[value], counts=found)

    return LabelTotals(key, tuple(map(row, sorted(clusters, key=lambda value: (value is None, value)))))


def summary_with_links(summary: Summary, path: str, query: QueryDict) -> Summary:
    return replace(summary, by=linked(summary.by, reverse("api:clusters"), query))


def wave_with_links(wave: Wave, path: str, query: QueryDict) -> Wave:
    """The counts do not follow the parameters that only choose which clusters are listed."""
    return replace(wave, by=linked(wave.by, path, query, without=WAVE.keys() - GATE.keys()))


def linked(
    totals: LabelTotals | None, path: str, query: QueryDict, without: Iterable[str] = ()
) -> LabelTotals | None:
    """`query` is the query string that gave the totals, and `path` is a list that takes it."""
    if totals is None:
        return None
    kept = query.copy()
    for name in ("by", "offset", *without):
        kept.pop(name, None)
    return replace(totals, rows=tuple(_linked_row(totals.label, row, path, kept) for row in totals.rows))


def _linked_row(key: str, row: LabelTotal, path: str, query: QueryDict) -> LabelTotal:
    # Only a dump can hold a value that Kubernetes would refuse, and no selector can name such a value.
    if row.value and not is_label_value(row.value):
        return row

    def url(**only: str) -> str:
        narrowed = query.copy()
        if row.value:
            only[LABEL_PREFIX + key] = row.value
        else:
            narrowed.appendlist(SELECTOR.name, f"!{key}" if row.value is None else f"{key}=")
        for name, value in only.items():
            narrowed[name] = value
        return f"{path}?{narrowed.urlencode(safe=':/,')}"

    counts = {
        name: {fact: replace(count, url=url(**{name: fact})) for fact, count in found.items()}
        for name, found in row.counts.items()
    }
    return replace(row, url=url(), counts=counts)
