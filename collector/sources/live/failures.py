"""Why a request failed and what to do about it, in words that hold no credential.

A fault must give the same message in every poll: reports include it, so a new message stores a new snapshot.
"""

import re
import socket
import ssl
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import urllib3

from collector.objects.reading import SourceError
from collector.sources.live.credentials import Endpoint

MAX_QUOTE = 500
# The parts of a Go error message that vary between attempts: socket addresses and durations.
_VOLATILE = re.compile(r" \S+:\d+->\S+:\d+|\b\d+\.\d+[mµn]?s\b")
_INITIALIZING = "storage is (re)initializing"
_CHECK_PROVIDER = "Check the pods of the provider that owns this kind"
_CHECK_SERVER = "Check the API server and any proxy in front of it."


class RequestError(Exception):
    """One request failed. The message is a clause in lower case, then a sentence with the remedy."""

    def __init__(self, message: str, status: int | None = None, *, forbidden: bool = False) -> None:
        super().__init__(message)
        self.status = status
        # A 403 from the API server itself, not from a proxy.
        self.forbidden = forbidden


class TimedOut(RequestError):
    pass


class CacheStarting(RequestError):
    """The API server's cache of a kind is not ready. Paged lists do not need the cache."""


class CacheBroken(RequestError):
    """A conversion webhook keeps the cache of a kind from starting, so waiting does not help."""


class Unauthorized(SourceError):
    """No request will succeed with these credentials."""


class _Status(msgspec.Struct):
    kind: str
    message: str = ""


def cut_short() -> RequestError:
    return RequestError(f"the reply was cut short. {_CHECK_SERVER}")


def not_kubernetes(status: int | None = None) -> RequestError:
    code = f" ({status})" if status else ""
    return RequestError(
        f"the reply{code} is not from a Kubernetes API. Check the server's URL, and any proxy or sign-in "
        "page in front of it.",
        status,
    )


def timed_out(endpoint: Endpoint) -> TimedOut:
    return TimedOut(
        f"{endpoint.address} did not finish answering in time. Check its load and the network, or raise "
        "the source's timeout."
    )


def of_reply(endpoint: Endpoint, status: int, body: bytes) -> RequestError | Unauthorized:
    if status == 401:
        if endpoint.anonymous:
            return Unauthorized(f"{endpoint.address} asks for credentials (401). Add them to the kubeconfig.")
        return Unauthorized(
            f"{endpoint.address} rejected the credentials (401). Sign in again, or renew the token or "
            "certificate."
        )
    if 300 <= status < 400:
        return RequestError(
            f"the server redirected ({status}), which is never followed. Set the kubeconfig's `server` to "
            "the API server itself.",
            status,
        )
    said = _quote(endpoint, body)
    if status == 429:
        return _of_too_many_requests(said or "")
    if said is None:
        return not_kubernetes(status)
    if status == 403:
        remedy = "Add credentials to the kubeconfig" if endpoint.anonymous else "Check the user's rights"
    elif "conversion webhook" in said:
        remedy = _CHECK_PROVIDER
    else:
        remedy = "Check the API server's health"
    return RequestError(
        f'the API server answered {status}: "{said}". {remedy}.', status, forbidden=status == 403
    )


def _of_too_many_requests(said: str) -> RequestError:
    """429 means throttling, or else a cache that is starting or cannot start."""
    if _INITIALIZING not in said:
        return RequestError("the API server is too busy (429). If that lasts, poll less often.", 429)
    if "conversion webhook" in said:
        return CacheBroken(f'the API server answered 429: "{said}". {_CHECK_PROVIDER}.', 429)
    return CacheStarting(f'the API server answered 429: "{said}". Check the API server\'s health.', 429)


def _quote(endpoint: Endpoint, body: bytes) -> str | None:
    """The message of a Kubernetes Status. Other bodies, such as a proxy's page, are never repeated."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        status = msgspec.json.decode(body, type=_Status)
        if status.kind == "Status":
            text = status.message.replace(endpoint.secret, "...") if endpoint.secret else status.message
            text = _VOLATILE.sub("", text[: 4 * MAX_QUOTE])
            return "".join(character if character.isprintable() else " " for character in text[:MAX_QUOTE])
    return None


def of_network(endpoint: Endpoint, error: Exception, *, proxied: bool) -> RequestError:
    """Goes by the exception's type, as its text can hold a proxy's password."""
    address = endpoint.address
    causes = list(_causes(error))
    unconnected = isinstance(error, urllib3.exceptions.ConnectTimeoutError)
    if isinstance(error, urllib3.exceptions.ProxyError) or (proxied and unconnected):
        return RequestError(
            f"the proxy gave no connection to {address}. Check `proxy-url`, HTTPS_PROXY and NO_PROXY."
        )
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return RequestError(
                f"the certificate of {address} is not trusted ({cause.verify_message.rstrip('.')}). "
                "Check the kubeconfig's `certificate-authority` and `tls-server-name`."
            )
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return RequestError(
                f"TLS with {address} failed ({cause.reason}). Check the server's URL and the client "
                "certificate."
            )
        if isinstance(cause, socket.gaierror):
            return RequestError(f"the name of {address} is not known. Check DNS, or connect to its VPN.")
    if unconnected:
        reason = next((cause.strerror for cause in causes if isinstance(cause, OSError)), None) or "no answer"
        return RequestError(
            f"cannot connect to {address} ({reason.lower()}). Check that the API server is running and can "
            "be reached from here."
        )
    return cut_short()


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
