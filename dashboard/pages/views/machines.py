"""Machines across the fleet."""

from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path

from dashboard.pages.links import detail_url
from dashboard.pages.page_request import PageRequest
from dashboard.queries import whole_lists
from dashboard.queries.addresses import Address
from dashboard.queries.machine_parameters import CONTAINS, MACHINES
from dashboard.queries.machines import list_machines, with_links
from dashboard.queries.parameters import CLASS, FINDING, HEALTH, PAGING, PROVIDER, STATE, VERSION

TOTALS_SHOWN = 6


def machines(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, {**MACHINES, **PAGING}, "machines")
    found = with_links(list_machines(page.fleet, page.filters), escape_uri_path(request.path), request.GET)
    panels = []
    for name, totals in found.totals.items():
        # The count of unknown values is never folded away.
        folded = [total for total in totals[TOTALS_SHOWN:] if total.value]
        shown = [*totals[:TOTALS_SHOWN], *totals[TOTALS_SHOWN + len(folded) :]]
        panels.append((CONTAINS[name].label, shown, folded))
    return page.render(
        "machines.html",
        "Machines",
        bar=page.filter_bar(
            whole_lists.clusters_with_machines(page.fleet, page.filters),
            hide=[CLASS, PROVIDER, VERSION, STATE, HEALTH, FINDING],
        ),
        exports=page.exports("machines"),
        doubts=found.missing_sources,
        panels=panels,
        unlisted=found.unlisted,
        machines=[
            (item, detail_url("cluster", Address(item.source, item.namespace, item.cluster), page.fleet.at))
            for item in found.items
        ],
        pager=page.pager(found.total, lambda: whole_lists.count_machines(page.fleet, page.filters)),
    )
