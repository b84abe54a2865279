"""Findings across the fleet, grouped by code."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.pages.links import detail_url, given, with_query
from dashboard.pages.page_request import PageRequest
from dashboard.queries.addresses import Address
from dashboard.queries.answers import FleetFinding, Holder
from dashboard.queries.findings import clusters_with_findings, count_findings, list_findings, other_bearers
from dashboard.queries.parameters import FINDING, FINDINGS, HEALTH, PAGING, SELECTOR, STATE, SUMMARY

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
        bar=page.filter_bar(
            clusters_with_findings(page.fleet, page.filters),
            other_bearers(page.fleet, page.filters),
            last=[FINDING, SELECTOR],
            hide=[STATE, HEALTH],
        ),
        exports=page.exports("findings"),
        doubts=found.missing_sources,
        groups=[(group, _in_fleet(page, group.code), items) for group, items in groups if items],
        paged=paged,
        pager=page.pager(found.total, lambda: count_findings(page.fleet, page.filters)),
    )


def _in_fleet(page: PageRequest, code: str) -> str:
    kept = given(page.request, (SUMMARY | page.form.labels).keys() - page.errors.keys())
    return with_query(reverse("fleet"), {**kept, FINDING.name: code})


def _url(page: PageRequest, item: FleetFinding) -> str:
    if item.kind is Holder.SOURCE:
        return with_query(reverse("sources"), {"source": item.source, "at": page.fleet.at})
    address = Address(item.source, item.namespace or "", item.name or "")
    return detail_url("cluster" if item.kind is Holder.CLUSTER else "class", address, page.fleet.at)
