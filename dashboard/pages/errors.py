"""The 404 and 500 pages. Neither reads the database, which may be what failed."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from dashboard.api.problems import problem
from dashboard.pages.page_request import respond


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return problem(HTTPStatus.NOT_FOUND, "There is no such route. /api/v1/openapi.json lists them.")
    return respond(request, "not_found.html", {"title": "Not found"}, HTTPStatus.NOT_FOUND)


def server_error(request: HttpRequest) -> HttpResponse:
    status = HTTPStatus.INTERNAL_SERVER_ERROR
    if request.path_info.startswith("/api/"):
        return problem(status, "capiscope failed to answer. Its log has the cause.")
    return respond(request, "server_error.html", {"title": "Server error"}, status)
