"""The records of upgrades and of rollouts, with a switch between the two lists."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from collector.models import Rollout, Upgrade
from dashboard.pages.links import given, with_query
from dashboard.pages.page_request import PageRequest
from dashboard.queries.addresses import Address
from dashboard.queries.clusters import viewing_times
from dashboard.queries.filters import Filters, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import FINDING, HEALTH, PAGING, ROLLOUT, ROLLOUTS, STATE, UPGRADES
from dashboard.queries.record_totals import Records
from dashboard.queries.records import all_records, review_rollouts, review_upgrades
from dashboard.queries.sources import missing_sources

# The two lists read `version` and `sort` differently, so the switch drops them.
_KEPT_BY_SWITCH = ROLLOUTS.keys() - {"version", "sort"}


def upgrades(request: HttpRequest) -> HttpResponse:
    return _records(request, "upgrade", UPGRADES, Upgrade.objects.all(), review_upgrades)


def rollouts(request: HttpRequest) -> HttpResponse:
    return _records(request, "rollout", ROLLOUTS, Rollout.objects.all(), review_rollouts)


def _records(
    request: HttpRequest,
    noun: str,
    parameters: Parameters,
    table: QuerySet[Any],
    query: Callable[[Fleet, Filters], Records[Any]],
) -> HttpResponse:
    page = PageRequest(request, {**parameters, **PAGING}, "upgrades")
    found = query(page.fleet, page.filters)
    whole = all_records(page.fleet, table)
    addresses = {Address(record.source, record.namespace, record.name) for record in found.items}
    kept = given(request, _KEPT_BY_SWITCH | page.form.labels.keys())
    return page.render(
        "upgrades.html",
        f"{noun.capitalize()}s",
        bar=page.filter_bar(whole, hide=[STATE, ROLLOUT, HEALTH, FINDING]),
        exports=page.exports(f"{noun}s"),
        doubts=missing_sources(page.fleet, page.filters),
        noun=noun,
        switch={each: with_query(reverse(f"{each}s"), kept) for each in ("upgrade", "rollout")},
        records=found.items,
        viewing_times=viewing_times(page.fleet, addresses),
        totals=found.totals,
        pager=page.pager(found.total, whole.count),
    )
