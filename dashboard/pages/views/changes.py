"""What happened across the fleet, by day."""

from datetime import date
from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.utils.encoding import escape_uri_path

from dashboard.pages.links import changed, given
from dashboard.pages.page_request import PageRequest
from dashboard.queries.event_parameters import AFTER, BEFORE, EVENTS, SINCE, TYPE, UNTIL
from dashboard.queries.events import list_events, with_next
from dashboard.queries.parameters import FINDING, HEALTH, LIMIT, ROLLOUT, SEARCH, SELECTOR, STATE, by_name

_PERIODS = {"1h": "Last hour", "12h": "12 hours", "24h": "24 hours", "7d": "7 days", "": "All"}
_DAYS_BACK = {0: "Today", 1: "Yesterday"}


def changes(request: HttpRequest) -> HttpResponse:
    page = PageRequest(request, EVENTS | by_name(LIMIT), "changes")
    found = with_next(list_events(page.fleet, page.filters), escape_uri_path(request.path), request.GET)
    bar = page.filter_bar(
        first=[SEARCH, TYPE], last=[SINCE, UNTIL, SELECTOR], hide=[STATE, ROLLOUT, HEALTH, FINDING]
    )
    period = given(request, (SINCE.name, UNTIL.name))
    return page.render(
        "changes.html",
        "Changes",
        # Another filter starts from the newest event again.
        bar=bar._replace(extras=[extra for extra in bar.extras if extra.name != BEFORE.name]),
        exports=page.exports("events"),
        doubts=found.missing_sources,
        periods=[
            (label, changed(request, since=age, until=None, before=None), period == _asking(age))
            for age, label in _PERIODS.items()
        ],
        found=found,
        days=[
            (day, _nickname(page, day), list(events))
            for day, events in groupby(found.items, key=lambda event: event.at.date())
        ],
        oldest_first=page.filters[AFTER] is not None,
        newest=page.filters[BEFORE] and changed(request, before=None),
        reaches_pruned=found.pruned_before
        and not found.next
        and (found.since or found.pruned_before) <= found.pruned_before,
    )


def _asking(age: str) -> dict[str, list[str]]:
    return {SINCE.name: [age]} if age else {}


def _nickname(page: PageRequest, day: date) -> str | None:
    return None if page.fleet.at else _DAYS_BACK.get((page.fleet.now.date() - day).days)
