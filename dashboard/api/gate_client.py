"""Asks a dashboard's gate. It reads few keys, and enums as text, so that it works with other releases."""

import http.client
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from collector.reports import Report

TIMEOUT_SECONDS = 15
MAX_REPLY_BYTES = 16 * 2**20


class Wait(Report, frozen=True):
    reason: str
    message: str


class Upgrade(Report, frozen=True):
    state: str
    percent: int | None
    waiting_on: tuple[Wait, ...]


class Machine(Report, frozen=True):
    name: str
    value: str | None


class Part(Report, frozen=True):
    kind: str | None
    name: str | None
    version: str
    reason: str


class Accepted(Report, frozen=True):
    source: str
    namespace: str
    name: str
    parts: tuple[Part, ...]


class Cluster(Report, frozen=True):
    source: str
    namespace: str
    name: str
    reason: str
    upgrade: Upgrade
    rollout: Upgrade | None = None
    health: str = ""
    machines_in_the_way: tuple[Machine, ...] = ()
    machines_in_the_way_total: int = 0


class Doubt(Report, frozen=True):
    message: str


class Scope(Report, frozen=True):
    sources: tuple[str, ...]
    limited: bool
    source_namespaces: dict[str, tuple[str, ...]] = {}


class Answer(Report, frozen=True):
    verdict: str
    reason: str
    counted: int
    done: int
    scope: Scope
    blocking: tuple[Cluster, ...]
    skipped: tuple[Cluster, ...]
    missing_sources: tuple[Doubt, ...]
    # The time of the answer, on the dashboard's clock.
    at: str
    warnings: tuple[str, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    accepted_total: int = 0
    done_unhealthy: tuple[Cluster, ...] = ()
    done_unhealthy_total: int = 0
    plan: str | None = None
    # None from a dashboard that is too old to take `readAfter`.
    awaited_sources: tuple[str, ...] | None = None


class NoAnswer(Exception):
    """A failure that may be temporary, as when the dashboard restarts."""


class TurnedAway(NoAnswer):
    """Asking again will not help."""


class BadQuestion(TurnedAway):
    pass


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


def ask(base: str, query: Mapping[str, object], token: str | None) -> Answer:
    headers = {"Accept": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = Request(f"{base}/api/v1/gate?{urlencode(query, doseq=True)}", headers=headers)
    try:
        with build_opener(_StayPut).open(request, timeout=TIMEOUT_SECONDS) as reply:
            return msgspec.json.decode(reply.read(MAX_REPLY_BYTES), type=Answer)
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
