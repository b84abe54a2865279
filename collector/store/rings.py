"""Which clusters and sources a ring of a plan has."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Case, Expression, Q, Value, When

from collector.models import Source
from collector.rules.goals.plans import Plan, Ring, Selection
from collector.rules.selectors import parse_selector
from collector.store.matching import any_of, selected

# The namespaces that a reader may see in the source of that name. None is all, and none hides the source.
NamespacesIn = Callable[[str], frozenset[str] | None]
NO_RING = -1


def everything(source: str) -> None:
    """The `NamespacesIn` of whoever is not limited."""


def selects(selection: Selection, source_ids: Mapping[str, int]) -> Q:
    # An empty Q can be neither negated nor used in a When.
    condition = Q(pk__isnull=False) & selected(parse_selector(selection.selector))
    if selection.sources:
        condition &= Q(source__in=[source_ids[name] for name in selection.sources if name in source_ids])
    return condition & Q(namespace__in=selection.namespaces) if selection.namespaces else condition


def ring_number(plan: Plan, source_ids: Mapping[str, int]) -> Expression:
    """For snapshots that the plan selects: the index of the first ring that matches, or NO_RING."""
    cases = (When(selects(ring, source_ids), then=number) for number, ring in enumerate(plan.rings))
    return Case(*cases, default=Value(NO_RING))


def _allowed_by_both(first: tuple[str, ...], second: tuple[str, ...]) -> frozenset[str] | None:
    """None if neither names any, and so all are allowed."""
    named = [frozenset(names) for names in (first, second) if names]
    return frozenset.intersection(*named) if named else None


@dataclass(frozen=True)
class RingExtent:
    """Where one reader can find the clusters of one ring."""

    plan: Plan
    number: int
    all_sources: Iterable[Source]
    namespaces_in: NamespacesIn = everything

    @property
    def ring(self) -> Ring:
        return self.plan.rings[self.number]

    @cached_property
    def named_sources(self) -> frozenset[str] | None:
        return _allowed_by_both(self.plan.sources, self.ring.sources)

    @cached_property
    def named_namespaces(self) -> frozenset[str] | None:
        return _allowed_by_both(self.plan.namespaces, self.ring.namespaces)

    def namespaces_of(self, source: str) -> frozenset[str] | None:
        """Those that could hold a cluster of the ring. None is all."""
        if self.named_sources is not None and source not in self.named_sources:
            return frozenset()
        limits = [each for each in (self.named_namespaces, self.namespaces_in(source)) if each is not None]
        return frozenset.intersection(*limits) if limits else None

    def reaches(self, source: str) -> bool:
        return self.namespaces_of(source) != frozenset()

    @cached_property
    def sources(self) -> list[Source]:
        """Includes retired sources."""
        return [source for source in self.all_sources if self.reaches(source.name)]

    @property
    def absent_sources(self) -> list[str]:
        """Those that the plan, the ring or the configuration file names, and that do not exist."""
        named = {name for name in self.named_sources or self.plan.listed_sources if self.reaches(name)}
        return sorted(named - {source.name for source in self.sources})

    @property
    def unread_namespaces(self) -> list[str]:
        """Those that the plan or ring names, and that none of its sources reads."""
        if not self.named_namespaces:
            return []
        wanted: set[str] = set()
        read: set[str] = set()
        for source in self.sources:
            here = self.namespaces_of(source.name) or frozenset()
            # With too few rights for all namespaces, a poll reads fewer than its settings say.
            polled = () if source.spec.ingested else (source.scope or {}).get("namespaces")
            wanted |= here
            read |= here.intersection(polled or source.spec.namespaces or here)
        return sorted(wanted - read)

    def members(self, sources: Iterable[Source]) -> Q:
        """The condition on snapshots of those sources."""
        ids = {source.name: source.pk for source in self.sources}
        places = (
            Q(source=source.pk, **({} if namespaces is None else {"namespace__in": namespaces}))
            for source in sources
            for namespaces in [self.namespaces_of(source.name)]
        )
        earlier = (~selects(ring, ids) for ring in self.plan.rings[: self.number])
        return Q(any_of(places), selects(self.plan, ids), selects(self.ring, ids), *earlier)
