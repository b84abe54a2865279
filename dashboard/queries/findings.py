"""The findings of clusters, classes and sources, grouped by code, worst first."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import Count, QuerySet
from msgspec.structs import asdict

from collector.models import ClassSnapshot, ClusterSnapshot
from collector.reports import ClassReport, ClusterSummary, Finding, Severity, SourceReport
from collector.rules.finding_codes import FINDING_CODES
from collector.store.columns import split_tags, tags
from dashboard.queries import whole_lists
from dashboard.queries.answers import FindingGroup, Findings, FleetFinding, Holder
from dashboard.queries.classes import class_reports
from dashboard.queries.clusters import summaries
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet, matching_classes, matching_clusters
from dashboard.queries.matching import codes_with, search_words
from dashboard.queries.menus import Cells
from dashboard.queries.parameters import CLASS, FINDING, NAME, NAMESPACE, SEARCH, SELECTOR, SEVERITY, SOURCE
from dashboard.queries.sources import missing_sources

# What has a finding. A cluster is only its snapshot's id, and is loaded if it is on the page.
Bearer = SourceReport | ClassReport | int


def list_findings(fleet: Fleet, filters: Filters, *, per_code: int | None = None) -> Findings:
    """With `per_code`, the items are the first few of each group, and not a page."""
    bearers: dict[str, list[Bearer]] = defaultdict(list)
    for code, bearer in (*_of_sources(fleet, filters), *_of_classes(fleet, filters)):
        bearers[code].append(bearer)
    rows = matching_clusters(fleet, filters, fleet.listed(filters)).exclude(findings="\n")
    for pk, cell in rows.order_by("source", "namespace", "name").values_list("pk", "findings"):
        for code in split_tags(cell):
            bearers[code].append(pk)
    codes = sorted(
        (
            code
            for code in bearers
            if code in (filters[FINDING] or FINDING_CODES)
            and FINDING_CODES[code].severity in (filters[SEVERITY] or Severity)
        ),
        key=lambda code: (list(Severity).index(FINDING_CODES[code].severity), code),
    )
    entries = [(code, bearer) for code in codes for bearer in bearers[code][:per_code]]
    shown = entries if per_code else entries[filters.window]
    clusters = summaries(fleet, {bearer for _, bearer in shown if isinstance(bearer, int)})
    return Findings(
        items=tuple(_item(code, clusters[b] if isinstance(b, int) else b) for code, b in shown),
        total=sum(len(bearers[code]) for code in codes),
        groups=tuple(_group(code, bearers[code]) for code in codes),
        missing_sources=missing_sources(fleet, filters),
    )


def count_findings(fleet: Fleet, filters: Filters) -> int:
    """How many there are before the filters."""
    alike = clusters_with_findings(fleet, filters).values_list("findings").annotate(count=Count("*"))
    others = sum(len(split_tags(row["findings"])) for row in other_bearers(fleet, filters))
    return others + sum(len(split_tags(codes)) * count for codes, count in alike)


def clusters_with_findings(fleet: Fleet, filters: Filters) -> QuerySet[ClusterSnapshot]:
    return whole_lists.clusters(fleet, filters).exclude(findings="\n")


def other_bearers(fleet: Fleet, filters: Filters) -> list[Cells]:
    """The classes and sources that have findings before the filters, in the columns of a snapshot."""
    classes = whole_lists.classes(fleet, filters).exclude(findings="\n")
    sources = (
        {"source": view.id, "findings": tags([found.code])}
        for view in whole_lists.sources(fleet, filters)
        for found in view.report.management.findings
    )
    return [*classes.values("source", "namespace", "findings"), *sources]


def _group(code: str, bearers: list[Bearer]) -> FindingGroup:
    kinds = Counter(map(type, bearers))
    return FindingGroup(
        code=code,
        count=len(bearers),
        clusters=kinds[int],
        classes=kinds[ClassReport],
        sources=kinds[SourceReport],
        **FINDING_CODES[code]._asdict(),
    )


def _of_sources(fleet: Fleet, filters: Filters) -> Iterator[tuple[str, Bearer]]:
    """Sources' own findings, unless a filter asks about clusters, classes or namespaces."""
    if not (_describes_clusters(filters) or filters[NAMESPACE] or filters[CLASS]):
        for view in fleet.listed(filters):
            for found in view.report.management.findings:
                words = search_words(filters[SEARCH])
                if all(word in view.report.name.lower() or codes_with(word, [found.code]) for word in words):
                    yield found.code, view.report


def _of_classes(fleet: Fleet, filters: Filters) -> Iterator[tuple[str, Bearer]]:
    """Filters that describe clusters choose the classes that those clusters use."""
    narrow = _describes_clusters(filters)
    own = Filters({SOURCE: filters[SOURCE]}) if narrow else filters
    rows = list(matching_classes(fleet, own).exclude(findings="\n").order_by("source", "namespace", "name"))
    if narrow:
        clusters = matching_clusters(fleet, filters.without(FINDING), fleet.listed(filters))
        used = set(clusters.values_list("source", "cluster_class").distinct())
        rows = [row for row in rows if (row.source_id, f"{row.namespace}/{row.name}") in used]
    for report in class_reports(fleet, rows):
        yield from ((found.code, report) for found in report.findings)


def _describes_clusters(filters: Filters) -> bool:
    """Classes have names and labels too, but on this list those filters mean the clusters'."""
    only_of_clusters = filters.not_for(ClassSnapshot).where(ClusterSnapshot)
    return bool(only_of_clusters or filters[NAME] or filters[SELECTOR].text)


def _item(code: str, bearer: SourceReport | ClassReport | ClusterSummary) -> FleetFinding:
    def located(findings: tuple[Finding, ...], **where: Any) -> FleetFinding:
        fields = asdict(next(found for found in findings if found.code == code)) | where
        return FleetFinding(**fields, stale=bearer.stale)

    if isinstance(bearer, SourceReport):
        findings = bearer.management.findings
        return located(findings, kind=Holder.SOURCE, source=bearer.name, namespace=None, name=None, url=None)
    return located(
        bearer.findings,
        kind=Holder.CLUSTER_CLASS if isinstance(bearer, ClassReport) else Holder.CLUSTER,
        source=bearer.source,
        namespace=bearer.namespace,
        name=bearer.name,
        url=bearer.url,
        labels=bearer.labels,
    )
