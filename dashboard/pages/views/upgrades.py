"""The records of upgrades and of rollouts, with a switch between the two lists."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.pages.links import given, with_query
from dashboard.pages.page_request import PageRequest
from dashboard.queries.filters import Filters, Parameters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import FINDING, HEALTH, PAGING, ROLLOUT, ROLLOUTS, STATE, UPGRADES
from dashboard.queries.record_totals import Records
from dashboard.queries.records import review_rollouts, review_upgrades
from dashboard.queries.sources import missing_sources

# The two lists read `version` and `sort` differently, so the switch drops them.
_KEPT_BY_SWITCH = ROLLOUTS.keys() - {"version", "sort"}


def upgrades(request: HttpRequest) -> HttpResponse:
    return _records(request, "upgrade", UPGRADES, review_upgrades)


def rollouts(request: HttpRequest) -> HttpResponse:
    return _records(request, "rollout", ROLLOUTS, review_rollouts)


def _records(
    request: HttpRequest, noun: str, parameters: Parameters, query: Callable[[Fleet, Filters], Records[Any]]
) -> HttpResponse:
    page = PageRequest(request, {**parameters, **PAGING}, "upgrades")
    found = query(page.fleet, page.filters)
    kept = given(request, _KEPT_BY_SWITCH | page.form.labels.keys())
    return page.render(
        "upgrades.html",
        f"{noun.capitalize()}s",
        bar=page.filter_bar(hide=[STATE, ROLLOUT, HEALTH, FINDING]),
        exports=page.exports(f"{noun}s"),
        doubts=missing_sources(page.fleet, page.filters),
        noun=noun,
        switch={each: with_query(reverse(f"{each}s"), kept) for each in ("upgrade", "rollout")},
        records=found.items,
        totals=found.totals,
        pager=page.pager(found.total),
    )
