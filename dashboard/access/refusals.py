"""Replies that take the place of a view's."""

import logging
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from collector.messages import database_trouble
from dashboard.api.problems import problem
from dashboard.pages.page_request import respond

logger = logging.getLogger(__name__)


def refusal(request: HttpRequest, status: HTTPStatus, detail: str) -> HttpResponse:
    """A problem document under /api/, a page for a browser, and one line of text for anything else."""
    if request.path_info.startswith("/api/"):
        return problem(status, detail)
    # A page needs its stylesheet, which a wrong host name would be refused too.
    if "text/html" in request.headers.get("Accept", "") and status != HTTPStatus.BAD_REQUEST:
        return respond(request, "refused.html", {"title": status.phrase, "detail": detail}, status)
    return HttpResponse(f"{detail}\n", status=status, content_type="text/plain; charset=utf-8")


def database_unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    """The cause names hosts and files, so it goes to the log alone."""
    logger.error("%s", database_trouble(error))
    detail = "The database cannot be read. Try again shortly; the server's log has the cause."
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, detail)
