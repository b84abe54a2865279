"""A database that is down, or that a newer release has written, is no crash."""

from http import HTTPStatus

from django.db import InterfaceError, OperationalError, ProgrammingError
from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from collector.store.columns import FormatError
from dashboard.access.refusals import database_unavailable, refusal


class UnreadableDatabase(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, InterfaceError | OperationalError | ProgrammingError):
            return database_unavailable(request, error)
        if isinstance(error, FormatError):
            return refusal(request, HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        return None
