"""A simulated management cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from collector.sources.demo.clusters import cluster_objects
from collector.sources.demo.management import ClassPlan, Installed, class_object, definitions, inventory
from collector.sources.demo.plans import Plan
from collector.sources.demo.v1beta1 import as_v1beta1
from collector.sources.demo.wire import Json


@dataclass(frozen=True, kw_only=True)
class Site:
    installed: tuple[Installed, ...]
    classes: tuple[ClassPlan, ...]
    plans: tuple[Plan, ...]
    v1beta1: bool = False
    # Until then, Cluster API itself was at `earlier_core`.
    core_upgraded_at: datetime | None = None
    earlier_core: str = ""

    def objects(self, now: datetime) -> list[Json]:
        return [*self.shared_objects(now), *self.objects_of(self.plans, now)]

    def shared_objects(self, now: datetime) -> list[Json]:
        providers = inventory(self._installed_at(now), self.classes[0].created)
        classes = [class_object(plan, self.installed, now) for plan in self.classes]
        return self._served([*providers, *definitions(self.classes, self.installed), *classes])

    def objects_of(self, plans: Iterable[Plan], now: datetime) -> list[Json]:
        return self._served([obj for plan in plans for obj in cluster_objects(plan, now)])

    def _installed_at(self, now: datetime) -> tuple[Installed, ...]:
        if self.core_upgraded_at is None or self.core_upgraded_at <= now:
            return self.installed
        return tuple(
            replace(each, version=self.earlier_core) if each.name in ("cluster-api", "kubeadm") else each
            for each in self.installed
        )

    def _served(self, objects: list[Json]) -> list[Json]:
        return [as_v1beta1(obj) for obj in objects] if self.v1beta1 else objects
