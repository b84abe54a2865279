"""Filters as SQL."""

from collections.abc import Iterable
from functools import reduce
from operator import and_, or_

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from collector.models import ClassSnapshot, ClusterSnapshot
from collector.store.columns import tag
from collector.store.load import SourceView
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.selectors import Selector

_SEARCH_WORDS = 10


def any_of(conditions: Iterable[Q]) -> Q:
    return reduce(or_, conditions, Q(pk__in=()))


def all_of(conditions: Iterable[Q]) -> Q:
    return reduce(and_, conditions, Q())


def _holds(column: str, text: str) -> Q:
    # Not `contains`, which on SQLite ignores case.
    return Q(GreaterThan(StrIndex(column, Value(text, TextField())), 0))


def has_tag(column: str, tags: Iterable[str]) -> Q:
    return any_of(_holds(column, tag(text)) for text in tags)


def selected(selector: Selector) -> Q:
    def met(key: str, values: tuple[str, ...] | None) -> Q:
        if values is None:
            return _holds("labels", f"\n{key}=")
        return has_tag("labels", (f"{key}={value}" for value in values))

    return all_of(
        ~met(k, values) if negated else met(k, values) for k, values, negated in selector.requirements
    )


def identified(fleet: Fleet, filters: Filters, *searched: str) -> Q:
    """The filters on names and labels, which snapshots and upgrade records share."""
    conditions = [selected(filters.selector)]
    conditions += [Q(namespace__in=filters.namespace)] if filters.namespace else []
    conditions += [Q(name__in=filters.name)] if filters.name else []
    for text in filters.q.lower().split()[:_SEARCH_WORDS]:
        sources = [pk for pk, view in fleet.views.items() if text in view.report.name.lower()]
        columns = ("name", "namespace", "labels", *searched)
        conditions.append(Q(source__in=sources) | any_of(Q((f"{c}__icontains", text)) for c in columns))
    return all_of(conditions)


def described(fleet: Fleet, filters: Filters) -> Q:
    """The filters on what a cluster is and does. Empty if there are none."""
    conditions = []
    if filters.cluster_class:
        conditions.append(
            any_of(
                Q(cluster_class=name) if "/" in name else Q(cluster_class__endswith=f"/{name}")
                for name in filters.cluster_class
            )
        )
    if filters.provider:
        conditions.append(any_of(Q(providers__icontains=tag(name)) for name in filters.provider))
    if filters.version:
        conditions.append(has_tag("versions", (version.release for version in filters.version)))
    if filters.state:
        conditions.append(Q(state__in=filters.state))
    if filters.health:
        conditions.append(Q(health__in=filters.health))
    if filters.finding:
        conditions.append(has_tag("findings", filters.finding))
    if filters.cause:
        conditions.append(Q(cause__in=filters.cause))
    return all_of(conditions)


def matching_clusters(fleet: Fleet, filters: Filters, sources: list[SourceView]) -> QuerySet[ClusterSnapshot]:
    return fleet.clusters(sources).filter(
        identified(fleet, filters, "cluster_class"), described(fleet, filters)
    )


def matching_classes(fleet: Fleet, filters: Filters) -> QuerySet[ClassSnapshot]:
    conditions = [identified(fleet, filters)]
    if filters.cluster_class:
        names = (name.rpartition("/") for name in filters.cluster_class)
        conditions.append(any_of(Q(name=n, namespace=ns) if slash else Q(name=n) for ns, slash, n in names))
    conditions += [Q(state__in=filters.state)] if filters.state else []
    conditions += [has_tag("findings", filters.finding)] if filters.finding else []
    return fleet.classes(fleet.listed(filters)).filter(*conditions)
