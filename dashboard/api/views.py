"""Answers a route: checks the query string, runs the query, and writes JSON or CSV."""

from http import HTTPStatus

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from msgspec.structs import replace

from dashboard.api import openapi
from dashboard.api.problems import InvalidParameter, problem
from dashboard.api.routes import Route
from dashboard.queries.addresses import Address
from dashboard.queries.filters import FilterForm, Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.parameters import SOURCE
from dashboard.queries.plan_listing import Listing

_NO_PLAN = "No plan has that name. /api/v1/plans lists them."


def as_json(request: HttpRequest, route: Route, plan: str | None = None, **address: str) -> HttpResponse:
    form = FilterForm(route.parameters, request.GET)
    if refusal := _refusal(form):
        return refusal
    filters = form.filters
    fleet = Fleet.of(request, filters)
    asked = Filters({SOURCE: (address["source"],)}) if address else filters
    if not route.names_missing_sources and (refusal := _pruned(route, fleet, asked)):
        return refusal
    answer = route.query(fleet, Address(**address) if address else _asked(route, plan, filters))
    if answer is None and plan is not None:
        return problem(HTTPStatus.NOT_FOUND, _NO_PLAN)
    if answer is None:
        when = " at that time" if filters.at else ". If it was deleted, add `at` with an earlier time"
        return problem(HTTPStatus.NOT_FOUND, f"Nothing has that source, namespace and name{when}.")
    if route.paged and not route.has_cursor:
        answer = replace(answer, next=_next(request, filters, answer.total))
    if route.with_links:
        answer = route.with_links(answer, request.path, request.GET)
    return _json(answer)


def as_csv(request: HttpRequest, route: Route, plan: str | None = None) -> HttpResponseBase:
    form = FilterForm(route.filters, request.GET, limit=None)
    if refusal := _refusal(form):
        return refusal
    filters = form.filters
    fleet = Fleet.of(request, filters)
    if refusal := _pruned(route, fleet, filters):
        return refusal
    headers = {
        "Content-Type": "text/csv; charset=utf-8",
        "Content-Disposition": f'attachment; filename="{route.name}.csv"',
    }
    if route.csv_stream:
        return StreamingHttpResponse(route.csv_stream(fleet, filters), headers=headers)
    assert route.csv is not None
    if (answer := route.query(fleet, _asked(route, plan, filters))) is None:
        return problem(HTTPStatus.NOT_FOUND, _NO_PLAN)
    options = {"labels": fleet.settings.labels} if route.labelled else {}
    return HttpResponse(route.csv(answer.items, **options), headers=headers)


def _asked(route: Route, plan: str | None, filters: Filters) -> Filters | Listing | str:
    if plan is None:
        return filters
    return Listing(plan, filters) if route.paged else plan


def schema(request: HttpRequest) -> HttpResponse:
    return _json(openapi.document())


def no_such_route(request: HttpRequest) -> HttpResponse:
    return problem(HTTPStatus.NOT_FOUND, "There is no such route. /api/v1/openapi.json lists them.")


def _json(answer: object) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(answer), content_type="application/json")


def _refusal(form: FilterForm) -> HttpResponse | None:
    """An unknown parameter is refused too: a script with a misspelt filter would judge the wrong clusters."""
    errors = form.errors | form.unknown
    return _bad_request(errors) if errors else None


def _pruned(route: Route, fleet: Fleet, filters: Filters) -> HttpResponse | None:
    """An answer that has no place to say what it lacks would pass for whole."""
    notice = None if route.outlasts_pruning else fleet.pruned_notice(filters)
    return _bad_request({"at": notice}) if notice else None


def _bad_request(errors: dict[str, str]) -> HttpResponse:
    detail = " ".join(f"{name}: {error}" for name, error in errors.items())
    return problem(HTTPStatus.BAD_REQUEST, detail, tuple(InvalidParameter(*each) for each in errors.items()))


def _next(request: HttpRequest, filters: Filters, total: int) -> str | None:
    if filters.window.stop >= total:
        return None
    query = request.GET.copy()
    query["offset"] = str(filters.window.stop)
    return f"{request.path}?{query.urlencode()}"
