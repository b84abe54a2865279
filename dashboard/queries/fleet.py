"""The one place where a reader's scope is applied. Every query starts from these sets of rows."""

import dataclasses
from collections import defaultdict
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import msgspec
from django.db.models import Case, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from msgspec.structs import replace

from collector.config import FleetSettings
from collector.events import EventKind, EventType
from collector.models import ClassSnapshot, ClusterSnapshot, MachineSnapshot, Source, StoredObject, Upgrade
from collector.models.history import ChangeRow, Snapshot, valid_at
from collector.objects.records import SHARED_KEY
from collector.reports import Management, SourceReport, SourceState
from collector.store import opening
from collector.store.load import SourceView, present_views, source_views
from collector.store.matching import unindexed
from collector.times import stamp
from dashboard.access.scope import Scope, scope_of
from dashboard.queries.addresses import Address
from dashboard.queries.filters import Filters
from dashboard.queries.parameters import NAMESPACE, SOURCE

Row = TypeVar("Row", bound=ChangeRow)
_WITHHELD = "It could not be wholly read. Those who see the whole source can see why."
_OUTAGES = Q(type__in=(EventType.SOURCE_FAILED, EventType.SOURCE_RECOVERED))


class Fleet:
    """What one reader may see, now or as it was at some time."""

    def __init__(self, scope: Scope, at: datetime | None = None) -> None:
        self.scope = scope
        now = timezone.now()
        # A caller's clock may be a little ahead. Nothing is known beyond now, so the answer is now's.
        self.at = at if at and at <= now else None
        self.now = self.at or now

    @classmethod
    def of(cls, request: HttpRequest, filters: Filters | None = None) -> "Fleet":
        return cls(scope_of(request), filters.at if filters else None)

    @cached_property
    def stored(self) -> opening.Opening:
        """As it is today, and whatever the scope."""
        return opening.read()

    @cached_property
    def views(self) -> dict[int, SourceView]:
        """The sources in scope, by id, in order of name."""
        if self.at:
            all_views = source_views(Source.objects.all(), self.at, past=True)
        else:
            all_views = present_views(self.stored.sources, self.now)
        views = {}
        for pk, view in all_views.items():
            namespaces = self.scope.namespaces_in(view.report.name)
            if namespaces is None:
                views[pk] = view
            elif namespaces:
                views[pk] = dataclasses.replace(view, report=_without_detail(view.report))
        return views

    @cached_property
    def settings(self) -> FleetSettings:
        return msgspec.json.decode(self.stored.settings, type=FleetSettings)

    def sources(self, filters: Filters | None = None) -> list[SourceReport]:
        """Includes retired sources."""
        return [view.report for view in self.named(filters or Filters())]

    def existing_sources(self, filters: Filters) -> list[SourceReport]:
        """Without those that were added later. Totals and gates still name those as unread."""
        return [view.report for view in self.named(filters) if view.existed]

    def pruned_notice(self, filters: Filters) -> str | None:
        """What to say if this time has been pruned from one of the sources."""
        cuts = {
            view.report.name: view.pruned_before
            for view in self.named(filters)
            if view.pruned_before and self.at and self.at < view.pruned_before
            if filters[SOURCE] or view.report.state is not SourceState.RETIRED
        }
        if not cuts:
            return None
        return (
            f"The history of {', '.join(cuts)} before {stamp(max(cuts.values()))} was pruned. "
            "Only upgrade records are kept from that time."
        )

    def counted(self, filters: Filters) -> list[SourceView]:
        """The sources that totals and gates rest on."""
        return [view for view in self.named(filters) if view.report.state is not SourceState.RETIRED]

    def listed(self, filters: Filters) -> list[SourceView]:
        """Lists show a retired source only when it is asked for by name."""
        return self.named(filters) if filters[SOURCE] else self.counted(filters)

    def clusters(self, sources: list[SourceView]) -> QuerySet[ClusterSnapshot]:
        return ClusterSnapshot.objects.filter(valid_at(self.at), self.by_time(self._within(sources)))

    def by_time(self, on_sources: Q) -> Q | Case:
        """For a past time and few sources, SQLite would go through all their history and not by time."""
        return unindexed(on_sources) if self.at else on_sources

    def clusters_so_far(self, sources: list[SourceView]) -> QuerySet[ClusterSnapshot]:
        """Every snapshot up to this time, not only those that are valid at it."""
        return ClusterSnapshot.objects.filter(self._within(sources), valid_from__lte=self.now)

    def machines(self, sources: list[SourceView]) -> QuerySet[MachineSnapshot]:
        return MachineSnapshot.objects.filter(valid_at(self.at), self._within(sources))

    def classes(self, sources: list[SourceView]) -> QuerySet[ClassSnapshot]:
        return ClassSnapshot.objects.filter(valid_at(self.at), self._within(sources))

    def upgrades(self, filters: Filters) -> QuerySet[Upgrade]:
        return self.records(Upgrade.objects.all(), filters)

    def records(self, table: QuerySet[Row], filters: Filters) -> QuerySet[Row]:
        """Records of upgrades and rollouts are history, so retired sources are included."""
        rows = table.filter(self._within(self.named(filters)))
        return rows.filter(started_at__lte=self.at) if self.at else rows

    def visible_events(self) -> Q:
        """Sources are matched by name in the same query, so a follower misses no event of a new source.

        A plan's events speak of all its clusters, so a limited reader gets none of them.
        """
        if not self.scope.is_limited:
            return Q()
        granted: dict[str | None, set[str | None]] = defaultdict(set)
        for grant in self.scope.grants:
            granted[grant.source].add(grant.namespace)
        visible = Q(pk__in=())
        for name, namespaces in granted.items():
            sources = Source.objects.all() if name is None else Source.objects.filter(name=name)
            own = Q(kind__in=(EventKind.CLUSTER, EventKind.CLUSTER_CLASS), namespace__in=namespaces)
            visible |= Q(source__in=sources) & (Q() if None in namespaces else own | _OUTAGES)
        return visible

    def cluster_history(self, address: Address) -> QuerySet[ClusterSnapshot]:
        """The snapshots under that name so far, newest first."""
        return ClusterSnapshot.objects.filter(self._history_of(address)).order_by("-valid_from", "-pk")

    def class_history(self, address: Address) -> QuerySet[ClassSnapshot]:
        return ClassSnapshot.objects.filter(self._history_of(address)).order_by("-valid_from", "-pk")

    def has_ended(self, snapshot: Snapshot) -> bool:
        return snapshot.valid_to is not None and (self.at is None or snapshot.valid_to <= self.at)

    def with_malformed_objects(self, filters: Filters) -> set[str]:
        """The names of the sources that have an unreadable object in scope."""
        counted = {view.id: view for view in self.counted(filters)}
        found = set()
        for pk, namespace in (place for place in self._malformed_places if place[0] in counted):
            name = counted[pk].report.name
            allowed, asked = self.scope.namespaces_in(name), filters[NAMESPACE]
            if (allowed is None or namespace in allowed) and (not asked or namespace in asked):
                found.add(name)
        return found

    @cached_property
    def _malformed_places(self) -> set[tuple[int, str]]:
        """Each a source's id and a namespace."""
        if self.at:
            then = {pk: view.snapshot for pk, view in self.views.items() if view.snapshot}
            return {(pk, namespace) for pk, row in then.items() for namespace in row.malformed_namespaces}
        rows = StoredObject.objects.filter(malformed=True, source__in=self.views)
        keys = rows.exclude(cluster_key=SHARED_KEY).values_list("source", "cluster_key")
        return {(pk, key.split("/")[0]) for pk, key in keys}

    def named(self, filters: Filters) -> list[SourceView]:
        return [v for v in self.views.values() if not filters[SOURCE] or v.report.name in filters[SOURCE]]

    def _history_of(self, address: Address) -> Q:
        sources = self.named(Filters({SOURCE: (address.source,)}))
        so_far = Q(valid_from__lte=self.at) if self.at else Q()
        return self._within(sources) & Q(namespace=address.namespace, name=address.name) & so_far

    def _within(self, sources: list[SourceView]) -> Q:
        alike: dict[frozenset[str] | None, list[int]] = defaultdict(list)
        for view in sources:
            alike[self.scope.namespaces_in(view.report.name)].append(view.id)
        within = Q(pk__in=())
        for namespaces, ids in alike.items():
            within |= Q(source__in=ids) if namespaces is None else Q(source__in=ids, namespace__in=namespaces)
        return within


def matching_clusters(fleet: Fleet, filters: Filters, sources: list[SourceView]) -> QuerySet[ClusterSnapshot]:
    return fleet.clusters(sources).filter(filters.where(ClusterSnapshot))


def matching_classes(fleet: Fleet, filters: Filters) -> QuerySet[ClassSnapshot]:
    return fleet.classes(fleet.listed(filters)).filter(filters.where(ClassSnapshot))


def _without_detail(source: SourceReport) -> SourceReport:
    """For a reader limited to some namespaces: errors, warnings and providers can reveal the others."""
    return replace(source, error=source.error and _WITHHELD, warnings=(), management=Management())
