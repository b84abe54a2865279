"""Replies to requests that never reach a view."""

import logging
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse

logger = logging.getLogger(__name__)


def refusal(request: HttpRequest, status: HTTPStatus, detail: str) -> HttpResponse:
    """A problem document under /api/, and one line of text elsewhere."""
    if request.path_info.startswith("/api/"):
        problem = {"type": "about:blank", "title": status.phrase, "status": status.value, "detail": detail}
        return JsonResponse(problem, status=status, content_type="application/problem+json")
    return HttpResponse(f"{detail}\n", status=status, content_type="text/plain; charset=utf-8")


def database_unavailable(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("The database cannot be read: %s", str(error).partition("\n")[0])
    return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, "The database cannot be read. Try again shortly.")
