"""One GET of a dashboard's API, with every failure put in words."""

import http.client
import os
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from collector.reports import Report

TIMEOUT_SECONDS = 15
MAX_REPLY_BYTES = 64 * 2**20

T = TypeVar("T")


class NoAnswer(Exception):
    """A failure that may be temporary, as when the dashboard restarts."""

    exit_code = 3


class TurnedAway(NoAnswer):
    """Asking again will not help."""


class BadQuestion(TurnedAway):
    exit_code = 2


class _Problem(Report, frozen=True):
    detail: str


class _StayPut(HTTPRedirectHandler):
    """A redirect would take the token elsewhere, and usually leads to a sign-in page."""

    def redirect_request(self, *arguments: Any, **options: Any) -> None:
        return None


def dashboard_url(text: str) -> str:
    """The error does not quote the URL, which may hold a password."""
    try:
        url = urlsplit(text.strip())
        plain = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        plain = False
    if not plain or not text.isascii() or any(char in text.strip() for char in "@?# "):
        raise ValueError("must be the dashboard's plain address, such as https://example.com/capiscope")
    return url.geturl().rstrip("/").removesuffix("/api/v1")


def _token() -> str:
    token = os.environ.get("CAPISCOPE_TOKEN", "").strip()
    if not re.fullmatch("[!-~]*", token):
        raise BadQuestion("CAPISCOPE_TOKEN holds characters that no token has.")
    return token


def get(base: str, route: str, query: Mapping[str, object], answer: type[T]) -> T:
    token = _token()
    headers = {"Accept": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = Request(f"{base}/api/v1/{route}?{urlencode(query, doseq=True)}", headers=headers)
    try:
        with build_opener(_StayPut).open(request, timeout=TIMEOUT_SECONDS) as reply:
            return msgspec.json.decode(reply.read(MAX_REPLY_BYTES), type=answer)
    except HTTPError as error:
        with error:
            raise _failure(base, error) from None
    except (OSError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, URLError) else error
        raise NoAnswer(f"Cannot reach {base}: {cause}. Check --url, and that the dashboard runs.") from None
    except (msgspec.DecodeError, UnicodeError):
        raise NoAnswer(f"{base} did not answer as capiscope does. Check --url.") from None


def _failure(base: str, error: HTTPError) -> NoAnswer:
    answered = f"{base} answered {error.code}"
    try:
        answered += f": {msgspec.json.decode(error.read(MAX_REPLY_BYTES), type=_Problem).detail}"
    except (msgspec.DecodeError, UnicodeError, OSError, http.client.HTTPException):
        answered += "."
    if error.code == HTTPStatus.BAD_REQUEST:
        return BadQuestion(answered)
    if error.code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return TurnedAway(f"{answered} Set CAPISCOPE_TOKEN to a valid token.")
    if error.code < HTTPStatus.BAD_REQUEST:
        return TurnedAway(f"{answered} Redirects are not followed: give the final address, or set a token.")
    return NoAnswer(f"{answered} Check --url, and that the dashboard runs.")
