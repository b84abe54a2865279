"""What every request passes before sign-in, static files included."""

from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase

from dashboard.access.refusals import refusal

Handler = Callable[[HttpRequest], HttpResponseBase]

# The kubelet calls these by the pod's address and without credentials, so they must reveal nothing.
PROBES = ("/healthz", "/readyz")

CONTENT_SECURITY_POLICY = "; ".join(
    (
        "default-src 'none'",
        *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
    )
)


def public_address(get_response: Handler) -> Handler:
    """Applies CAPISCOPE_PUBLIC_URL, so that no X-Forwarded-* header has to be believed."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        prefix, url = settings.FORCE_SCRIPT_NAME, settings.PUBLIC_URL
        # Some proxies strip the prefix and some leave it on.
        if prefix and f"{request.path_info}/".startswith(f"{prefix}/"):
            request.path_info = request.path_info.removeprefix(prefix) or "/"
            request.path = prefix + request.path_info
        if url and request.META.get("HTTP_HOST", "").lower() == url.netloc.lower():
            request.META["wsgi.url_scheme"] = url.scheme
        return get_response(request)

    return middleware


def browser_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        response["Cross-Origin-Resource-Policy"] = "same-origin"
        # One URL gives each reader something else, so no shared cache may keep it.
        response.setdefault("Cache-Control", "private, no-cache")
        return response

    return middleware


def reads_only(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method in ("GET", "HEAD"):
            return get_response(request)
        response = refusal(request, HTTPStatus.METHOD_NOT_ALLOWED, "capiscope is read-only. Use GET or HEAD.")
        response["Allow"] = "GET, HEAD"
        return response

    return middleware


def known_hosts_only(get_response: Handler) -> Handler:
    """Keeps a web page whose name resolves to this server (DNS rebinding) from reading it."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info not in PROBES:
            try:
                request.get_host()
            except DisallowedHost:
                return refusal(
                    request,
                    HTTPStatus.BAD_REQUEST,
                    "This server does not answer to that host name. "
                    "If it should, add the name to CAPISCOPE_ALLOWED_HOSTS.",
                )
        return get_response(request)

    return middleware
