"""Plans: where each ring stands, what is in the way, and whether the dates will hold."""

import shlex
from datetime import datetime
from http import HTTPStatus
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from collector.rules.goals.forecast import MissedDate
from collector.rules.goals.plans import RingState
from collector.rules.goals.verdict import Position
from dashboard.pages.charts import plan_chart
from dashboard.pages.links import changed, given
from dashboard.pages.page_request import PageRequest
from dashboard.pages.plans import plan_tone, positions
from dashboard.queries import plan_listing
from dashboard.queries.parameters import PAGING, TIME
from dashboard.queries.plan_answers import PlanDetail, RingDetail
from dashboard.queries.plans import count_clusters, get_plan, list_plans
from dashboard.queries.sources import missing_sources

EXAMPLE = """\
plans:
  - name: v1-37
    version: v1.37
    due: 2027-03-31
    rings:
      - {name: dev, selector: env=dev, soak: 2d}
      - {name: staging, selector: env=staging, soak: 7d}
      - {name: prod, selector: env=prod}"""


class RingCard(NamedTuple):
    ring: RingDetail
    positions: list[tuple[Position, int]]
    soak_served: int
    expected: datetime | None
    missed: MissedDate | None
    command: str


def plans(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, TIME, "plans")
    found = list_plans(page.fleet, page.filters)
    return page.render(
        "plans/list.html",
        "Plans",
        exports=page.exports("plans"),
        doubts=found.missing_sources,
        plans=sorted(found.items, key=lambda each: each.passed_at is not None),
        example=EXAMPLE,
    )


def plan(request: HttpRequest, plan: str) -> HttpResponse:
    page = PageRequest(request, TIME, "plans")
    if (found := get_plan(page.fleet, plan)) is None:
        return page.render("plans/absent.html", plan, status=HTTPStatus.NOT_FOUND)
    to_come = [ring for ring in found.rings if ring.state is not RingState.PASSED]
    return page.render(
        "plans/page.html",
        f"Plan {plan}",
        exports=page.exports("plan-clusters", plan) | page.exports("plan", plan),
        doubts=found.missing_sources,
        plan=found,
        tone=plan_tone(found),
        rings=[_card(request, found, ring) for ring in found.rings],
        passed=len(found.rings) - len(to_come),
        current=to_come[0] if to_come else None,
        following=next((ring for ring in to_come[1:] if ring.done < ring.total), None),
        troubled=[ring for ring in found.rings if ring.trouble],
        chart=plan_chart(found),
    )


def clusters(request: HttpRequest, plan: str) -> HttpResponse:
    page = PageRequest(request, plan_listing.PARAMETERS | PAGING, "plans")
    if (found := plan_listing.list_rows(page.fleet, plan_listing.Listing(plan, page.filters))) is None:
        return page.render("plans/absent.html", plan, status=HTTPStatus.NOT_FOUND)
    narrowing = given(request, plan_listing.PARAMETERS.keys() - TIME.keys() - page.errors.keys())
    return page.render(
        "plans/clusters.html",
        f"Clusters of plan {plan}",
        exports=page.exports("plan-clusters", plan),
        doubts=missing_sources(page.fleet, page.filters),
        name=plan,
        narrowing=[
            (key, ", ".join(texts), changed(request, **{key: None})) for key, texts in narrowing.items()
        ],
        rows=found.items,
        pager=page.pager(found.total, lambda: count_clusters(page.fleet, plan)),
    )


def _card(request: HttpRequest, plan: PlanDetail, ring: RingDetail) -> RingCard:
    forecasts = plan.forecast.rings if plan.forecast else ()
    url = request.build_absolute_uri(reverse("fleet")).rstrip("/")
    return RingCard(
        ring,
        positions(ring),
        ring.soak_seconds - (ring.soak_left_seconds or 0),
        next((each.passes_at for each in forecasts if each.name == ring.name), None),
        next((each for each in plan.missed if each.ring == ring.name), None),
        shlex.join(["capiscope", "gate", "--plan", plan.name, "--ring", ring.name, "--url", url]),
    )
