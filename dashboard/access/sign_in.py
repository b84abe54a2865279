"""Decides who is asking, and sets `request.scope` to what they may see."""

import base64
import hmac
from http import HTTPStatus
from typing import cast

from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone

from dashboard.access import tokens
from dashboard.access.grants import EVERYBODY
from dashboard.access.middleware import PROBES, Handler
from dashboard.access.refusals import database_unavailable, refusal
from dashboard.access.scope import EVERYTHING, Scope
from dashboard.access.startup import is_loopback
from dashboard.pages.page_request import HtmxRequest

SECRET_HEADER = "X-Capiscope-Proxy-Secret"


def sign_in(get_response: Handler) -> Handler:
    """Runs before URLs are resolved, so a stranger cannot even tell which exist."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info not in PROBES:
            outcome = _identify(request)
            if isinstance(outcome, HttpResponse):
                return outcome
            request.scope = outcome  # type: ignore[attr-defined]
        return get_response(request)

    return middleware


def _identify(request: HttpRequest) -> Scope | HttpResponse:
    if settings.ACCESS == "anonymous":
        return EVERYTHING
    if settings.ACCESS == "local":
        # `serve` listens on loopback only, but Django's `runserver` listens wherever it is told.
        if is_loopback(request.META.get("REMOTE_ADDR", "")):
            return EVERYTHING
        return refusal(request, HTTPStatus.FORBIDDEN, "Set CAPISCOPE_ACCESS to serve other machines.")
    if secret := _presented_token(request):
        return _by_token(request, secret)
    if settings.ACCESS == "proxy":
        return _by_proxy(request)
    return _unauthorized(request, "Send a token from `capiscope token create`, as bearer or as password.")


def _presented_token(request: HttpRequest) -> str | None:
    scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        try:
            credential = base64.b64decode(credential).decode().partition(":")[2]
        except ValueError:
            return None
    elif scheme.lower() != "bearer":
        return None
    credential = credential.strip()
    return credential if credential.startswith(tokens.PREFIX) else None


def _by_token(request: HttpRequest, secret: str) -> Scope | HttpResponse:
    try:
        token = tokens.find(secret)
    except DatabaseError as error:
        return database_unavailable(request, error)
    state = token.state(timezone.now()) if token else "unknown"
    if token and state == "active":
        return token.scope
    return _unauthorized(request, f"This token is {state}. Make another with `capiscope token create`.")


def _by_proxy(request: HttpRequest) -> Scope | HttpResponse:
    sent = request.headers.get(SECRET_HEADER, "")
    if not hmac.compare_digest(sent.encode(), (settings.PROXY_SECRET or "").encode()):
        if sent:
            return _unauthorized(request, f"The proxy's {SECRET_HEADER} is not CAPISCOPE_PROXY_SECRET.")
        return _unauthorized(request, "Sign in through the proxy, or send a bearer token.")
    if not request.headers.get(settings.PROXY_USER_HEADER, "").strip():
        return _unauthorized(request, f"Sign in first: the proxy sent no {settings.PROXY_USER_HEADER}.")
    # WSGI hands over a header's bytes as Latin-1; proxies send UTF-8.
    header = request.headers.get(settings.PROXY_GROUPS_HEADER, "").encode("latin-1").decode(errors="replace")
    groups = {EVERYBODY, *(name.strip() for name in header.split(","))}
    grants = frozenset(
        grant for name in groups & settings.GROUPS.keys() for grant in settings.GROUPS[name].grants
    )
    if not grants:
        return refusal(
            request,
            HTTPStatus.FORBIDDEN,
            "You are signed in, but none of your groups is in CAPISCOPE_GROUPS. Ask for one to be added.",
        )
    return Scope(grants)


def _unauthorized(request: HttpRequest, detail: str) -> HttpResponse:
    """Never a redirect, which a page's refresh would follow and mistake for content."""
    response = refusal(request, HTTPStatus.UNAUTHORIZED, detail)
    # Basic makes a browser ask for the token. A refresh in the background must not open that dialog.
    ask = settings.ACCESS == "token" and not cast(HtmxRequest, request).htmx
    scheme = "Basic" if ask and "text/html" in request.headers.get("Accept", "") else "Bearer"
    response["WWW-Authenticate"] = f'{scheme} realm="capiscope"'
    return response
