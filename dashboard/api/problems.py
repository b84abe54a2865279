"""Errors as application/problem+json (RFC 9457)."""

from http import HTTPStatus

import msgspec
from django.http import HttpResponse

from collector.reports import Report

MEDIA_TYPE = "application/problem+json"


class InvalidParameter(Report, frozen=True):
    name: str
    reason: str


class Problem(Report, frozen=True, kw_only=True):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    invalid_params: tuple[InvalidParameter, ...] = ()


def problem(status: HTTPStatus, detail: str, invalid: tuple[InvalidParameter, ...] = ()) -> HttpResponse:
    document = Problem(title=status.phrase, status=status.value, detail=detail, invalid_params=invalid)
    return HttpResponse(msgspec.json.encode(document), status=status, content_type=MEDIA_TYPE)
