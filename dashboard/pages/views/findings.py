"""Findings across the fleet, grouped by code."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.pages.filter_bar import filter_bar
from dashboard.pages.links import detail_url, with_query
from dashboard.pages.visit import Visit
from dashboard.queries.addresses import Address
from dashboard.queries.answers import FleetFinding, Holder
from dashboard.queries.filters import FINDINGS, PAGING
from dashboard.queries.findings import list_findings
from dashboard.queries.totals import facets

EXAMPLES = 5
_CONTROLS = ("q", "source", "namespace", "class", "provider", "version", "severity", "finding", "selector")


def findings(request: HttpRequest) -> HttpResponse:
    """A few of each code, or a page of the codes that are asked for."""
    visit = Visit(request, {**FINDINGS, **PAGING}, "findings")
    paged = bool(visit.filters.finding)
    found = list_findings(visit.fleet, visit.filters, per_code=None if paged else EXAMPLES)
    groups = [
        (group, [(item, _url(visit, item)) for item in found.items if item.code == group.code])
        for group in found.groups
    ]
    return visit.page(
        "findings.html",
        "Findings",
        bar=filter_bar(request, visit.form, _CONTROLS, facets(visit.fleet)),
        exports=visit.exports("findings"),
        doubts=found.missing_sources,
        total=found.total,
        groups=[(group, items) for group, items in groups if items],
        pager=visit.pager(found.total) if paged else None,
    )


def _url(visit: Visit, item: FleetFinding) -> str:
    if item.kind is Holder.SOURCE:
        return with_query(reverse("sources"), {"source": item.source, "at": visit.fleet.at})
    address = Address(item.source, item.namespace or "", item.name or "")
    return detail_url("cluster" if item.kind is Holder.CLUSTER else "class", address, visit.fleet.at)
