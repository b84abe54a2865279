"""Each route once: the table that URLs, the OpenAPI document and the API page are made from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from collector import export
from collector.reports import ClassReport, ClusterReport, ClusterSummary, SourceReport, UpgradeRecord
from dashboard.queries import classes, clusters, findings, parameters, totals, upgrades, wave
from dashboard.queries.answers import (
    ClassHistory,
    ClusterHistory,
    Findings,
    FleetFinding,
    Gate,
    Page,
    Summary,
    Wave,
    WaveCluster,
)
from dashboard.queries.filters import Filters, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import LIMIT, PAGING

ADDRESS = "{source}/{namespace}/{name}"


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    path: str
    summary: str
    # Takes the Fleet, and then the Address if the path has one, or else the Filters. None is "not found".
    query: Callable[[Fleet, Any], Any]
    result: Any
    filters: Parameters
    paged: bool = False
    # Writes a list's items for its twin route, which ends in .csv.
    csv: Callable[[Any], str] | None = None

    @property
    def parameters(self) -> Parameters:
        return {**self.filters, **(PAGING if self.paged else {})}


def _sources(fleet: Fleet, chosen: Filters) -> Page[SourceReport]:
    sources = fleet.sources(chosen)
    return Page(items=tuple(sources[chosen.window]), total=len(sources))


def _findings_csv(items: Iterable[FleetFinding]) -> str:
    return export.findings_csv(export.FindingRow(i.source, i.namespace, i.name, i) for i in items)


def _wave_csv(items: Iterable[WaveCluster]) -> str:
    columns: export.Columns[WaveCluster] = {
        **export.CLUSTER_COLUMNS,
        "position": lambda row: row.position,
        "verdict": lambda row: row.verdict,
        "reason": lambda row: row.reason,
        "ready": lambda row: row.ready,
        "blockers": lambda row: "; ".join(f"{stop.reason}: {stop.message}" for stop in row.blockers),
    }
    return export.write_csv(columns, items)


ROUTES = (
    Route(
        "clusters",
        "clusters",
        "Clusters, those that need attention first",
        clusters.list_clusters,
        Page[ClusterSummary],
        parameters.CLUSTERS,
        paged=True,
        csv=export.clusters_csv,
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
        "A cluster's Machines per version over time, what changed, and its upgrades",
        clusters.cluster_history,
        ClusterHistory,
        parameters.TIME,
    ),
    Route(
        "clusterclasses",
        "clusterclasses",
        "ClusterClasses, broken ones first",
        classes.list_classes,
        Page[ClassReport],
        parameters.CLASSES,
        paged=True,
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
        ClassHistory,
        parameters.TIME,
    ),
    Route(
        "sources",
        "sources",
        "Management clusters, and how their last polls went",
        _sources,
        Page[SourceReport],
        parameters.SOURCES,
        paged=True,
        csv=export.sources_csv,
    ),
    Route(
        "summary",
        "summary",
        "Fleet totals by version and state, with the sources that are missing from them",
        totals.summarise,
        Summary,
        parameters.SUMMARY,
    ),
    Route(
        "upgrades",
        "upgrades",
        "Upgrade records, newest first",
        upgrades.list_upgrades,
        Page[UpgradeRecord],
        parameters.UPGRADES,
        paged=True,
        csv=export.upgrades_csv,
    ),
    Route(
        "findings",
        "findings",
        "The findings of clusters, classes and sources, grouped by code",
        findings.list_findings,
        Findings,
        parameters.FINDINGS,
        paged=True,
        csv=_findings_csv,
    ),
    Route(
        "wave",
        "wave",
        "Where the matching clusters stand on the way to a version, and what stops each",
        wave.wave,
        Wave,
        parameters.WAVE,
        paged=True,
        csv=_wave_csv,
    ),
    Route(
        "gate",
        "gate",
        "Whether every matching cluster is confirmed at a version",
        wave.gate,
        Gate,
        parameters.GATE | parameters.by_name(LIMIT),
    ),
)
