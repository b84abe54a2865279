"""Findings across the fleet, grouped by code."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.pages.links import detail_url, with_query
from dashboard.pages.page_request import PageRequest
from dashboard.queries.addresses import Address
from dashboard.queries.answers import FleetFinding, Holder
from dashboard.queries.findings import list_findings
from dashboard.queries.parameters import FINDING, FINDINGS, HEALTH, PAGING, SELECTOR, STATE

EXAMPLES = 5


def findings(request: HttpRequest) -> HttpResponse:
    """Shows a few findings of each code, or pages through the codes that the reader chose."""
    page = PageRequest(request, {**FINDINGS, **PAGING}, "findings")
    paged = bool(page.filters[FINDING])
    found = list_findings(page.fleet, page.filters, per_code=None if paged else EXAMPLES)
    groups = [
        (group, [(item, _url(page, item)) for item in found.items if item.code == group.code])
        for group in found.groups
    ]
    return page.render(
        "findings.html",
        "Findings",
        bar=page.filter_bar(last=[FINDING, SELECTOR], hide=[STATE, HEALTH]),
        exports=page.exports("findings"),
        doubts=found.missing_sources,
        total=found.total,
        groups=[(group, items) for group, items in groups if items],
        pager=page.pager(found.total) if paged else None,
    )


def _url(page: PageRequest, item: FleetFinding) -> str:
    if item.kind is Holder.SOURCE:
        return with_query(reverse("sources"), {"source": item.source, "at": page.fleet.at})
    address = Address(item.source, item.namespace or "", item.name or "")
    return detail_url("cluster" if item.kind is Holder.CLUSTER else "class", address, page.fleet.at)
