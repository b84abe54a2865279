"""Each route once: the table that URLs, the OpenAPI document and the API page are made from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec
from django.http import QueryDict

from collector import export
from collector.reports import (
    ClassReport,
    ClusterReport,
    ClusterSummary,
    RolloutRecord,
    UpgradeRecord,
)
from dashboard.api.route_notes import NOTES
from dashboard.queries import (
    answers,
    classes,
    clusters,
    events,
    findings,
    goal_parameters,
    label_totals,
    machines,
    management,
    parameters,
    plan_gate,
    plan_listing,
    plans,
    records,
    totals,
    wave,
)
from dashboard.queries.answers import Page
from dashboard.queries.event_parameters import EVENTS
from dashboard.queries.filters import Filters, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.machine_answers import FleetMachine, Machines
from dashboard.queries.machine_parameters import MACHINES
from dashboard.queries.parameters import LIMIT, PAGING
from dashboard.queries.plan_answers import PlanDetail, PlanRow, Plans
from dashboard.queries.record_totals import Records

ADDRESS = "{source}/{namespace}/{name}"
PLAN = "{plan}"


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    path: str
    summary: str
    # Takes the Fleet, and then the path's Address or plan, or else the Filters. None is "not found".
    query: Callable[[Fleet, Any], Any]
    result: Any
    filters: Parameters
    # Writes a list's items for its twin route, which ends in .csv.
    csv: Callable[..., str] | None = None
    # Its `csv` also takes the configured `labels`.
    labelled: bool = False
    # In place of `csv`, for a list that is too long to hold in memory.
    csv_stream: Callable[[Fleet, Filters], Iterator[str]] | None = None
    # Adds to an answer the links that build on the request's path and query string.
    with_links: Callable[[Any, str, QueryDict], Any] | None = None
    # Its rows are never pruned, or say themselves that they were.
    outlasts_pruning: bool = False
    # A list that grows while it is read has no offset or total. Its `with_links` gives `next`.
    has_cursor: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        return NOTES.get(self.name, ())

    @property
    def paged(self) -> bool:
        """Every list has both pages and a CSV twin."""
        return self.csv is not None or self.csv_stream is not None

    @property
    def names_missing_sources(self) -> bool:
        return hasattr(self.result, "missing_sources")

    @property
    def parameters(self) -> Parameters:
        if self.has_cursor:
            return self.filters | parameters.by_name(LIMIT)
        return {**self.filters, **(PAGING if self.paged else {})}


def _findings_csv(items: Iterable[answers.FleetFinding], labels: Iterable[str]) -> str:
    rows = (export.FindingRow(i.source, i.namespace, i.name, i, i.labels) for i in items)
    return export.findings_csv(rows, labels=labels)


def _wave_csv(items: Iterable[answers.WaveCluster], labels: Iterable[str]) -> str:
    columns: export.Columns[answers.WaveCluster] = {
        **export.CLUSTER_COLUMNS,
        "position": lambda row: row.position,
        "verdict": lambda row: row.verdict,
        "reason": lambda row: row.reason,
        "ready": lambda row: row.ready,
        "blockers": lambda row: "; ".join(f"{stop.reason}: {stop.message}" for stop in row.blockers),
        "cautions": lambda row: "; ".join(f"{each.reason}: {each.message}" for each in row.cautions),
        **export.CLUSTER_ROLLOUT_COLUMNS,
        "soakEndsAt": lambda row: row.soak_ends_at,
        **export.ACKNOWLEDGEMENT_COLUMNS,
    }
    return export.write_csv(columns, items, labels=labels)


def _plan_csv(items: Iterable[PlanRow], labels: Iterable[str]) -> str:
    fields = (field for field in msgspec.structs.fields(PlanRow) if field.name not in ("url", "labels"))
    columns: export.Columns[PlanRow] = {
        **{field.encode_name: attrgetter(field.name) for field in fields},
        "causes": lambda row: "; ".join(row.causes),
        "blockers": lambda row: "; ".join(row.blockers),
        "findings": lambda row: "; ".join(row.findings),
        "due": lambda row: row.due.isoformat() if row.due else None,
    }
    return export.write_csv(columns, items, labels=labels)


def _machines_csv(fleet: Fleet, chosen: Filters) -> Iterator[str]:
    columns: export.Columns[FleetMachine] = {
        field.encode_name: attrgetter(field.name)
        for field in msgspec.structs.fields(FleetMachine)
        if field.name not in ("cluster_url", "labels")
    }
    for number, chunk in enumerate(machines.machine_chunks(fleet, chosen)):
        yield export.write_csv(columns, chunk, header=number == 0, labels=fleet.settings.labels)


def _events_csv(fleet: Fleet, chosen: Filters) -> Iterator[str]:
    names = ("id", "at", "type", "kind", "source", "namespace", "name", "message", "reason", "cause")
    columns: export.Columns[answers.FleetEvent] = {
        **{name: attrgetter(name) for name in names},
        "objectKind": lambda row: row.object.kind if row.object else None,
        "objectName": lambda row: row.object.name if row.object else None,
        "url": lambda row: row.url,
    }
    for number, chunk in enumerate(events.event_chunks(fleet, chosen)):
        yield export.write_csv(columns, chunk, header=number == 0, labels=fleet.settings.labels)


ROUTES = (
    Route(
        "clusters",
        "clusters",
        "Clusters, those that need attention first",
        clusters.list_clusters,
        Page[ClusterSummary],
        parameters.CLUSTERS,
        csv=export.clusters_csv,
        labelled=True,
    ),
    Route(
        "cluster",
        f"clusters/{ADDRESS}",
        "One cluster, with its groups, Machines and conditions",
        clusters.get_cluster,
        ClusterReport,
        parameters.TIME,
    ),
    Route(
        "cluster-history",
        f"clusters/{ADDRESS}/history",
        "A cluster's Machines per version over time, what changed, and its upgrades and rollouts",
        clusters.cluster_history,
        answers.ClusterHistory,
        parameters.TIME,
    ),
    Route(
        "machines",
        "machines",
        "Machines across the fleet, with totals by OS image, kernel and container runtime",
        machines.list_machines,
        Machines,
        MACHINES,
        csv_stream=_machines_csv,
        with_links=machines.with_links,
    ),
    Route(
        "clusterclasses",
        "clusterclasses",
        "ClusterClasses, broken ones first",
        classes.list_classes,
        Page[ClassReport],
        parameters.CLASSES,
        csv=export.classes_csv,
    ),
    Route(
        "clusterclass",
        f"clusterclasses/{ADDRESS}",
        "One ClusterClass, with its refs, conditions and clusters",
        classes.get_class,
        ClassReport,
        parameters.TIME,
    ),
    Route(
        "clusterclass-history",
        f"clusterclasses/{ADDRESS}/history",
        "How a ClusterClass's state and conditions changed",
        classes.class_history,
        answers.ClassHistory,
        parameters.TIME,
    ),
    Route(
        "sources",
        "sources",
        "Management clusters: how their last polls went, their providers, and the release feed",
        management.list_sources,
        management.Sources,
        parameters.SOURCES,
        csv=export.sources_csv,
        outlasts_pruning=True,
    ),
    Route(
        "summary",
        "summary",
        "Fleet totals by version and state, with the sources that are missing from them",
        totals.summarise,
        answers.Summary,
        parameters.SUMMARY | parameters.BY_LABEL,
        with_links=label_totals.summary_with_links,
    ),
    Route(
        "upgrades",
        "upgrades",
        "Upgrade records, newest first",
        records.review_upgrades,
        Records[UpgradeRecord],
        parameters.UPGRADES,
        csv=export.upgrades_csv,
        labelled=True,
        outlasts_pruning=True,
    ),
    Route(
        "rollouts",
        "rollouts",
        "Records of rollouts, which replace Machines with no change of version, newest first",
        records.review_rollouts,
        Records[RolloutRecord],
        parameters.ROLLOUTS,
        csv=export.rollouts_csv,
        labelled=True,
        outlasts_pruning=True,
    ),
    Route(
        "events",
        "events",
        "What happened: newest first, or oldest first with `after`",
        events.list_events,
        answers.Events,
        EVENTS,
        csv_stream=_events_csv,
        with_links=events.with_next,
        has_cursor=True,
    ),
    Route(
        "findings",
        "findings",
        "The findings of clusters, classes and sources, grouped by code",
        findings.list_findings,
        answers.Findings,
        parameters.FINDINGS,
        csv=_findings_csv,
        labelled=True,
    ),
    Route(
        "wave",
        "wave",
        "Where the matching clusters stand on the way to a goal, and what stops each",
        wave.wave,
        answers.Wave,
        goal_parameters.WAVE | parameters.BY_LABEL,
        csv=_wave_csv,
        labelled=True,
        with_links=label_totals.wave_with_links,
    ),
    Route(
        "gate",
        "gate",
        "Whether every matching cluster is confirmed to meet a goal, or a plan's rings have passed",
        plan_gate.gate,
        answers.Gate,
        goal_parameters.GATE | parameters.by_name(goal_parameters.PLAN, goal_parameters.RING, LIMIT),
    ),
    Route("plans", "plans", "Plans, with the state of each ring", plans.list_plans, Plans, parameters.TIME),
    Route(
        "plan",
        f"plans/{PLAN}",
        "One plan, with what stops each ring, the clusters out of order or in no ring, and a forecast",
        plans.get_plan,
        PlanDetail,
        parameters.TIME,
    ),
    Route(
        "plan-clusters",
        f"plans/{PLAN}/clusters",
        "A plan's clusters, each with its ring and dates",
        plan_listing.list_rows,
        Page[PlanRow],
        plan_listing.PARAMETERS,
        csv=_plan_csv,
        labelled=True,
    ),
)
