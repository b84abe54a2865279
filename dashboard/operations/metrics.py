"""Prometheus metrics, built from the database for each scrape and limited to the reader's scope."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from collector.owners import metric_label
from collector.reports import (
    ClassReport,
    ClusterSummary,
    Finding,
    RolloutState,
    RolloutStatus,
    Severity,
    SourceReport,
    UpgradeState,
    UpgradeStatus,
)
from dashboard.queries.addresses import Address
from dashboard.queries.classes import all_classes
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.notifications import RouteState, route_states
from dashboard.queries.per_snapshot import per_snapshot
from dashboard.queries.plan_answers import RingProgress
from dashboard.queries.plans import progress_of_rings

_CLUSTER = ("source", "namespace", "cluster")
_CLASS = ("source", "namespace", "clusterclass")
_RING = ("plan", "ring")

# Gauges, each with its labels and its help. What is unknown has no series, and is never zero.
GAUGES = {
    "machines": (
        (*_CLUSTER, "role", "version", "evidence"),
        "Machines by version, role (control_plane or worker) and evidence (Running, Joining or Unconfirmed).",
    ),
    "cluster_info": (
        (*_CLUSTER, "clusterclass", "target_version"),
        "1, with the class as namespace/name, the target, and each configured label as label_KEY, "
        "with _ for all but letters and digits.",
    ),
    "cluster_health": ((*_CLUSTER, "health"), "1 for the cluster's health."),
    "cluster_acknowledged": (_CLUSTER, "1 while the cluster's team has acknowledged its trouble."),
    "upgrade_state": ((*_CLUSTER, "state"), "1 for the cluster's upgrade state."),
    "upgrade_done_ratio": (_CLUSTER, "How much of the upgrade is done, from 0 to 1."),
    "upgrade_progress_age_seconds": (_CLUSTER, "Time since the upgrade last made progress."),
    "upgrade_waiting": ((*_CLUSTER, "reason"), "1 for each reason that the upgrade waits for."),
    "rollout_state": ((*_CLUSTER, "state"), "1 for the state of the cluster's rollout, if it has a rollout."),
    "rollout_done_ratio": (_CLUSTER, "How much of the rollout is done, from 0 to 1."),
    "rollout_progress_age_seconds": (_CLUSTER, "Time since the rollout last made progress."),
    "rollout_waiting": ((*_CLUSTER, "reason"), "1 for each reason that the rollout waits for."),
    "finding": (
        ("source", "namespace", "kind", "name", "code", "severity"),
        "1 for each finding of a Cluster, ClusterClass or Source.",
    ),
    "clusterclass_state": ((*_CLASS, "state"), "1 for the class's state."),
    "clusterclass_condition": (
        (*_CLASS, "type", "status"),
        "1 for the status of each condition. One about an older spec is Unknown.",
    ),
    "clusterclass_clusters": (_CLASS, "Clusters that use the class."),
    "ring_state": ((*_RING, "state"), "1 for the state of a plan's ring."),
    "ring_clusters": (
        (*_RING, "position"),
        "The ring's clusters, by where they stand on the way to the goal.",
    ),
    "ring_out_of_order_clusters": (_RING, "Clusters that moved while the ring is Waiting."),
    "ring_troubled_clusters": (_RING, "Clusters of a passed ring that are now off the goal or Unavailable."),
    "ring_soak_left_seconds": (_RING, "Soak left to observe, while the ring is Soaking."),
    "sources": ((), "Sources that are not retired."),
    "source_state": (("source", "state"), "1 for the outcome of the last poll."),
    "source_stale": (("source",), "1 if the source has gone too long without a complete poll, else 0."),
    "source_success_age_seconds": (("source",), "Time since the last complete poll."),
    "source_poll_age_seconds": (("source",), "Time since the last poll, whatever its outcome."),
    "source_poll_duration_seconds": (("source",), "How long the last poll took."),
    "stall_info": (
        (*_CLUSTER, "change", "reason", "object"),
        "1, with the most telling cause of a stall. `change` is upgrade or rollout.",
    ),
    "page_info": (
        ("source", "namespace", "kind", "name", "url"),
        "1, with the page of each Source, and of each Cluster or ClusterClass with a stall or an Error "
        "finding. The URL is absolute if CAPISCOPE_PUBLIC_URL is set.",
    ),
    "notification_backlog": (("route",), "Events that wait to be sent."),
    "notification_backlog_age_seconds": (("route",), "Age of the oldest event that waits to be sent."),
    "notification_failing": (("route",), "1 if the last attempt to send failed, else 0."),
    "notification_success_age_seconds": (("route",), "Time since the last message was delivered."),
}

# The gauge, the values of its labels, and the value. For a time, the value is its age at the scrape.
Sample = tuple[str, tuple[str, ...], float | datetime | None]


class _Lines(NamedTuple):
    """A part of the exposition. Prometheus wants all the lines of a gauge together."""

    # For each of GAUGES, in their order.
    finished: tuple[bytes, ...]
    # Each a gauge, a line without its value, and the time whose age that value is.
    ageing: tuple[tuple[str, str, datetime], ...]


def metrics(request: HttpRequest) -> HttpResponse:
    fleet = Fleet.of(request)
    clusters = _by_cluster(fleet)
    users = Counter(map(itemgetter(0), clusters))
    parts = [_lines(_samples(fleet, users)), *map(itemgetter(1), clusters)]
    finished = zip(*(part.finished for part in parts), strict=True)
    by_gauge = {
        name: [
            f"# HELP capiscope_{name} {meaning}\n# TYPE capiscope_{name} gauge\n".encode(),
            *filter(None, lines),
        ]
        for (name, (_, meaning)), lines in zip(GAUGES.items(), finished, strict=True)
    }
    for name, series, since in chain.from_iterable(part.ageing for part in parts):
        by_gauge[name].append(f"{series}{_age(since, fleet.now)}\n".encode())
    return HttpResponse(b"".join(chain(*by_gauge.values())), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _lines(samples: Iterable[Sample], label_keys: tuple[str, ...] = ()) -> _Lines:
    """prometheus_client's `generate_latest` takes seconds for a large fleet, and its work cannot be kept."""
    # By labels, since Prometheus takes no series twice and a cluster can repeat a reason or a condition.
    values = {(name, labels): value for name, labels, value in samples if value is not None}
    finished: dict[str, list[str]] = defaultdict(list)
    ageing = []
    for (name, labels), value in values.items():
        series = _series_format(name, label_keys).format(*map(_escaped, labels))
        if isinstance(value, datetime):
            ageing.append((name, series, value))
        else:
            finished[name].append(f"{series}{float(value)}\n")
    return _Lines(tuple("".join(finished.get(name, ())).encode() for name in GAUGES), tuple(ageing))


@lru_cache
def _series_format(name: str, label_keys: tuple[str, ...]) -> str:
    owners = map(metric_label, label_keys) if name == "cluster_info" else ()
    labels = sorted((label, place) for place, label in enumerate((*GAUGES[name][0], *owners)))
    pairs = ",".join(f'{label}="{{{place}}}"' for label, place in labels)
    return f"capiscope_{name}{{{{{pairs}}}}} " if pairs else f"capiscope_{name} "


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


def _by_cluster(fleet: Fleet) -> list[tuple[Address | None, _Lines]]:
    """Each cluster's class, and its lines."""
    origin, label_keys = _origin(), fleet.settings.labels

    def lines(source: str, cluster: ClusterSummary) -> tuple[Address | None, _Lines]:
        used = Address(source, ref.namespace, ref.name) if (ref := cluster.cluster_class) else None
        return used, _lines(_of_cluster(source, cluster, origin, label_keys), label_keys)

    return per_snapshot(fleet, ("metrics", origin, label_keys), lines)


def _samples(fleet: Fleet, users: Counter[Address | None]) -> Iterator[Sample]:
    """All but those of clusters. `users` counts the clusters of each class."""
    sources = fleet.counted(Filters())
    yield "sources", (), len(sources)
    for view in sources:
        yield from _of_source(view.report)
    for report in all_classes(fleet):
        yield from _of_class(report, users[Address(report.source, report.namespace, report.name)])
    for route in route_states(fleet) or ():
        yield from _of_route(route)
    for plan, ring in progress_of_rings(fleet):
        yield from _of_ring(plan, ring)


def _of_ring(plan: str, ring: RingProgress) -> Iterator[Sample]:
    name = (plan, ring.name)
    yield "ring_state", (*name, ring.state), 1
    yield from (("ring_clusters", (*name, position), count) for position, count in ring.positions.items())
    yield "ring_out_of_order_clusters", name, ring.out_of_order
    yield "ring_troubled_clusters", name, ring.troubled
    yield "ring_soak_left_seconds", name, ring.soak_left_seconds


def _of_source(source: SourceReport) -> Iterator[Sample]:
    name = (source.name,)
    yield "source_state", (*name, source.state), 1
    yield "source_stale", name, int(source.stale)
    yield "source_success_age_seconds", name, source.last_success_at
    yield "source_poll_age_seconds", name, source.last_poll_at
    yield "source_poll_duration_seconds", name, source.last_poll_seconds
    yield "page_info", (source.name, "", "Source", source.name, f"{_origin()}/sources"), 1
    yield from _of_findings(source.management.findings, source.name, "", "Source", source.name)


def _of_cluster(
    source: str, cluster: ClusterSummary, origin: str, label_keys: tuple[str, ...]
) -> Iterator[Sample]:
    name = (source, cluster.namespace, cluster.name)
    upgrade, used = cluster.upgrade, cluster.cluster_class
    machines: Counter[tuple[str, ...]] = Counter()
    for role, side in (("control_plane", cluster.control_plane), ("worker", cluster.workers)):
        for segment in side.segments:
            if segment.replicas is not None:
                machines[role, segment.version or "", segment.evidence] += segment.replicas
    yield from (("machines", (*name, *labels), count) for labels, count in machines.items())
    class_name = f"{used.namespace}/{used.name}" if used else ""
    owners = (cluster.labels.get(key, "") for key in label_keys)
    yield "cluster_info", (*name, class_name, upgrade.target_version or "", *owners), 1
    yield "cluster_health", (*name, cluster.health), 1
    yield "cluster_acknowledged", name, 1 if cluster.acknowledgement else None
    yield from _of_change("upgrade", upgrade, name)
    if cluster.rollout:
        yield from _of_change("rollout", cluster.rollout, name)
    yield from _of_findings(cluster.findings, source, cluster.namespace, "Cluster", cluster.name)
    if _is_stalled(upgrade) or _is_stalled(cluster.rollout) or _has_error(cluster.findings):
        yield _page("Cluster", f"{origin}/clusters", Address(*name))


def _of_change(kind: str, status: UpgradeStatus | RolloutStatus, name: tuple[str, ...]) -> Iterator[Sample]:
    yield f"{kind}_state", (*name, status.state), 1
    # A cluster that is being created or deleted has waits too, which must not set off an alert on upgrades.
    if status.state in (UpgradeState.PROVISIONING, UpgradeState.DELETING):
        return
    yield f"{kind}_done_ratio", name, None if status.percent is None else status.percent / 100
    yield f"{kind}_progress_age_seconds", name, status.last_progress_at
    yield from ((f"{kind}_waiting", (*name, wait.reason), 1) for wait in status.waiting_on)
    if _is_stalled(status) and status.waiting_on:
        wait = status.waiting_on[0]
        yield "stall_info", (*name, kind, wait.reason, f"{wait.object.kind}/{wait.object.name}"), 1


def _of_class(report: ClassReport, users: int) -> Iterator[Sample]:
    name = (report.source, report.namespace, report.name)
    yield "clusterclass_state", (*name, report.state), 1
    yield "clusterclass_clusters", name, users
    for condition in report.conditions:
        # A stale condition describes an older spec.
        status = "Unknown" if condition.stale else condition.status
        yield "clusterclass_condition", (*name, condition.type, status), 1
    yield from _of_findings(report.findings, report.source, report.namespace, "ClusterClass", report.name)
    if _has_error(report.findings):
        yield _page("ClusterClass", f"{_origin()}/classes", Address(*name))


def _of_route(route: RouteState) -> Iterator[Sample]:
    name = (route.name,)
    yield "notification_backlog", name, route.backlog
    yield "notification_backlog_age_seconds", name, route.waiting_since
    yield "notification_failing", name, int(route.error is not None)
    yield "notification_success_age_seconds", name, route.last_success_at


def _is_stalled(status: UpgradeStatus | RolloutStatus | None) -> bool:
    return status is not None and status.state in (UpgradeState.STALLED, RolloutState.STALLED)


def _has_error(findings: tuple[Finding, ...]) -> bool:
    return any(found.severity is Severity.ERROR for found in findings)


def _page(kind: str, base: str, address: Address) -> Sample:
    url = address.under(base)
    return "page_info", (address.source, address.namespace, kind, address.name, url), 1


def _origin() -> str:
    return settings.PUBLIC_URL.geturl() if settings.PUBLIC_URL else ""


def _of_findings(findings: tuple[Finding, ...], *holder: str) -> Iterator[Sample]:
    return (("finding", (*holder, found.code, found.severity), 1) for found in findings)


def _age(moment: datetime, now: datetime) -> float:
    return float(max(0, round((now - moment).total_seconds())))
