"""ClusterClasses, each with those of its clusters that the reader may see."""

from collections import defaultdict
from functools import lru_cache

from django.db.models import Q
from django.urls import reverse
from msgspec.structs import replace

from collector.models import ClassSnapshot
from collector.reports import ClassReach, ClassReport, ClassState, ClassUser, RolloutState, UpgradeState
from collector.rules.reach import with_users
from collector.rules.versions import lowest
from collector.store import load
from dashboard.queries.addresses import Address
from dashboard.queries.answers import ClassHistory, Page
from dashboard.queries.clusters import MAX_CHANGES
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_classes
from dashboard.queries.ordering import ordering, ranked
from dashboard.queries.parameters import SOURCE
from dashboard.queries.totals import decode_release_counts


def list_classes(fleet: Fleet, filters: Filters) -> Page[ClassReport]:
    rows = matching_classes(fleet, filters)
    worst_first = ranked(Q(state=state) for state in ClassState)
    order = ordering(fleet, filters.sort, {"attention": worst_first, "state": worst_first})
    return Page(items=_with_users(fleet, list(rows.order_by(*order)[filters.window])), total=rows.count())


def all_classes(fleet: Fleet) -> list[ClassReport]:
    """Without their clusters."""
    rows = matching_classes(fleet, Filters()).order_by("name", "namespace", "source_id")
    return class_reports(fleet, list(rows))


def get_class(fleet: Fleet, address: Address) -> ClassReport | None:
    row = fleet.class_history(address).first()
    return None if row is None or fleet.has_ended(row) else _with_users(fleet, [row])[0]


def class_exists(fleet: Fleet, address: Address) -> bool:
    """False too for a class that the reader may not see."""
    rows = fleet.classes(fleet.named(Filters({SOURCE: (address.source,)})))
    return rows.filter(namespace=address.namespace, name=address.name).exists()


def class_history(fleet: Fleet, address: Address) -> ClassHistory | None:
    latest = fleet.class_history(address).first()
    if latest is None:
        return None
    rows = fleet.class_history(address).filter(uid=latest.uid).exclude(changes=[])
    stored = rows.values_list("changes", flat=True)[: MAX_CHANGES + 1]
    changes = [change for column in stored for change in load.changes(column)]
    return ClassHistory(changes=tuple(changes[:MAX_CHANGES]), truncated=len(changes) > MAX_CHANGES)


def class_reports(fleet: Fleet, rows: list[ClassSnapshot]) -> list[ClassReport]:
    base = reverse("api:clusterclasses")
    reports = (load.class_report(row, fleet.views[row.source_id]) for row in rows)
    return [replace(r, url=Address(r.source, r.namespace, r.name).under(base, fleet.at)) for r in reports]


def _with_users(fleet: Fleet, rows: list[ClassSnapshot]) -> tuple[ClassReport, ...]:
    keys = [(row.source_id, f"{row.namespace}/{row.name}") for row in rows]
    clusters = fleet.clusters([fleet.views[pk] for pk in {source for source, _ in keys}])
    base = reverse("api:clusters")
    users: dict[tuple[int, str], list[ClassUser]] = defaultdict(list)
    for source, used, namespace, name, release_counts, state, rollout, applied, reach in (
        clusters.filter(cluster_class__in={name for _, name in keys})
        .order_by("namespace", "name")
        .values_list(
            "source",
            "cluster_class",
            "namespace",
            "name",
            "release_counts",
            "state",
            "rollout",
            "class_applied",
            "class_reach",
        )
    ):
        url = Address(fleet.views[source].report.name, namespace, name).under(base, fleet.at)
        users[source, used].append(
            ClassUser(
                namespace=namespace,
                name=name,
                url=url,
                version=_oldest(release_counts),
                state=UpgradeState(state),
                rollout=RolloutState(rollout) if rollout else None,
                class_applied=applied,
                reach=ClassReach(reach),
            )
        )
    reports = class_reports(fleet, rows)
    return tuple(with_users(report, users[key]) for key, report in zip(keys, reports, strict=True))


@lru_cache(maxsize=8192)
def _oldest(release_counts: str) -> str | None:
    return lowest(share.release for share in decode_release_counts(release_counts))
