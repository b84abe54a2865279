"""Answers the refresh of an open page without rendering it, if nothing that the page shows has changed.

The browser sends back the stamp of its last rendering, and advances the page's ages by itself.
"""

from datetime import datetime

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.urls import reverse

from dashboard.access.middleware import Handler
from dashboard.access.refusals import database_unavailable
from dashboard.queries.fleet import Fleet
from dashboard.queries.stamp import read_times, stamp_of

STAMP = "Capiscope-Stamp"
# Soaks, estimates and charts move with the clock alone, so a page is rendered at least this often.
STAMP_LIFE_SECONDS = 60


def skip_unchanged(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if STAMP not in request.headers or not hasattr(request, "scope"):
            return get_response(request)
        fleet = Fleet.of(request)
        try:
            # Before the page is read, so that a poll in between is not taken for shown.
            stamp = stamp_of(fleet, request.get_full_path(), with_polls=request.path == reverse("sources"))
        except DatabaseError as error:
            return database_unavailable(request, error)
        if _still_holds(request.headers[STAMP], stamp, fleet.now):
            times = {"now": fleet.now, "readAt": read_times(fleet)}
            return JsonResponse(times, headers={"Capiscope-Unchanged": "true", "Cache-Control": "no-store"})
        response = get_response(request)
        if "Capiscope-Fragment" in response:
            response[STAMP] = f"{stamp}@{fleet.now.timestamp():.3f}"
        return response

    return middleware


def _still_holds(sent: str, stamp: str, now: datetime) -> bool:
    sent_stamp, _, rendered_at = sent.partition("@")
    try:
        return sent_stamp == stamp and abs(now.timestamp() - float(rendered_at)) < STAMP_LIFE_SECONDS
    except ValueError:
        return False
