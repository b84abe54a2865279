"""GET requests with real deadlines. The only module that uses the Kubernetes client."""

import math
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import islice
from types import SimpleNamespace
from typing import Any, Self
from urllib.parse import unquote, urlencode, urlsplit

import urllib3

from collector.objects.reading import SourceError
from collector.sources.live import failures
from collector.sources.live.alarms import Alarms
from collector.sources.live.credentials import Endpoint
from collector.sources.live.failures import RequestError

CONNECT_SECONDS = 10
REQUEST_SECONDS = 20
# No request may use up a poll, so that a kind which hangs leaves time for the others.
SHARE_OF_TIME_LEFT = 2 / 3
ATTEMPTS_WHEN_BUSY = 4
CACHE_START_PAUSE_SECONDS = 1
CHUNK_BYTES = 256 * 1024
USER_AGENT = f"capiscope/{version('capiscope')}"
_BAD_PROXY = "The proxy is not an http, https or socks5 URL. Check `proxy-url` and HTTPS_PROXY."

_importing = threading.Lock()
_alarms = Alarms()
# Unverified TLS is reported once, in the source's warnings, instead of in the log for each request.
urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)


class Client:
    """One poll's access to an API server. Leaving the `with` block aborts its open requests."""

    def __init__(self, endpoint: Endpoint, deadline: float) -> None:
        self.endpoint = endpoint
        self._deadline = deadline
        self.configuration = _configuration(endpoint)
        self._connections: list[Connection] = []
        self._idle: list[Connection] = []

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    @contextmanager
    def connect(self) -> Iterator["Connection"]:
        """Lends a connection. A new one costs a TLS handshake, so it is opened only if all are in use."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self)
            self._connections.append(connection)
        try:
            yield connection
        finally:
            self._idle.append(connection)

    @contextmanager
    def get(
        self, path: str, query: dict[str, str | int] | None = None, *, accept: str = "application/json"
    ) -> Iterator[Iterator[bytes]]:
        """For a request that any API server replica may answer."""
        with self.connect() as connection, connection.get(path, query, accept=accept) as body:
            yield body

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._deadline = -math.inf
        for connection in list(self._connections):
            connection.close()


class Connection:
    """Requests made one after another on one socket, so that they reach the same API server replica."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._endpoint = client.endpoint
        self._api = _api_client(client.configuration, client.endpoint.tls, self._track)
        self._socket: socket.socket | None = None
        self._expired = False

    @contextmanager
    def get(
        self,
        path: str,
        query: dict[str, str | int] | None = None,
        *,
        accept: str = "application/json",
        seconds: float = REQUEST_SECONDS,
    ) -> Iterator[Iterator[bytes]]:
        """The body of a successful reply, as it arrives. Raises RequestError, or Unauthorized."""
        url = self._endpoint.url + path + (f"?{urlencode(query)}" if query else "")
        for attempt in range(1, ATTEMPTS_WHEN_BUSY + 1):
            with self._exchange(url, accept, seconds, is_watch="watch" in (query or ())) as (response, body):
                if response.status == 200:
                    yield body
                    return
                failure = failures.of_reply(self._endpoint, response.status, b"".join(islice(body, 16)))
                pause = _pause(response, failure)
            if attempt == ATTEMPTS_WHEN_BUSY or pause > self._client.seconds_left * SHARE_OF_TIME_LEFT:
                raise failure
            time.sleep(pause)

    def end_when_quiet(self, seconds: float) -> None:
        """Makes the reply that is being read fail once nothing has arrived for this long."""
        if self._socket is not None:
            with suppress(OSError):
                self._socket.settimeout(seconds)

    def close(self) -> None:
        self._cut_off()
        self._api.close()

    @contextmanager
    def _exchange(
        self, url: str, accept: str, seconds: float, *, is_watch: bool
    ) -> Iterator[tuple[urllib3.HTTPResponse, Iterator[bytes]]]:
        seconds = min(seconds, self._client.seconds_left * SHARE_OF_TIME_LEFT)
        if not seconds:
            raise RequestError("the poll ran out of time. Raise the source's timeout.")
        # Groups to impersonate need a header each, which a dict cannot hold.
        headers = urllib3.HTTPHeaderDict(
            [*self._endpoint.headers, ("Accept", accept), ("User-Agent", USER_AGENT)]
        )
        self._expired = False
        timeout = (min(CONNECT_SECONDS, seconds), seconds + 1)
        try:
            # Socket timeouts bound each read, not a reply that trickles.
            with (
                _alarms.after(seconds, self._cut_off),
                self._api.call_api("GET", url, headers, _request_timeout=timeout).response as response,
            ):
                # A list comes in thousands of small pieces, which are cheaper to take many at once.
                read = response.read1 if is_watch else response.read
                yield response, iter(lambda: read(CHUNK_BYTES, decode_content=True), b"")
        except (urllib3.exceptions.HTTPError, _kubernetes().ApiException) as error:
            # The client turns urllib3's TLS errors, and nothing else here, into its own.
            connected = not isinstance(error, urllib3.exceptions.ConnectTimeoutError)
            if isinstance(error, urllib3.exceptions.ReadTimeoutError) or (self._expired and connected):
                raise failures.timed_out(self._endpoint) from None
            proxied = bool(self._api.configuration.proxy)
            raise failures.of_network(self._endpoint, error, proxied=proxied) from None
        except RequestError:
            if self._expired:
                raise failures.timed_out(self._endpoint) from None
            raise

    def _track(self, in_use: socket.socket) -> None:
        self._socket = in_use
        if self._expired:
            self._cut_off()

    def _cut_off(self) -> None:
        self._expired = True
        if self._socket is not None:
            # Shuts down a duplicate of the socket, because the reading thread still uses the TLS state.
            with (
                suppress(OSError),
                socket.fromfd(self._socket.fileno(), socket.AF_INET, socket.SOCK_STREAM) as copy,
            ):
                copy.shutdown(socket.SHUT_RDWR)


def _pause(response: urllib3.HTTPResponse, failure: Exception) -> float:
    """How long to wait before asking again. Infinite if that is of no use."""
    if response.status not in (429, 503) or isinstance(failure, failures.CacheBroken):
        return math.inf
    if isinstance(failure, failures.CacheStarting):
        # Its Retry-After grows to 30 s, and a paged list can stand in.
        return CACHE_START_PAUSE_SECONDS
    header = response.headers.get("Retry-After", "")
    return float(header) if header.isdecimal() else math.inf


def _kubernetes() -> Any:
    """Imported on first use: a second and 50 MB, which a process that never polls should not pay."""
    # Its circular imports fail when several threads run them at once.
    with _importing:
        from kubernetes import client

        return SimpleNamespace(
            ApiClient=client.ApiClient, ApiException=client.ApiException, Configuration=client.Configuration
        )


def _configuration(endpoint: Endpoint) -> Any:
    configuration = _kubernetes().Configuration(
        host=endpoint.url,
        proxy=endpoint.proxy,
        # NO_PROXY applies to the proxy variables, and not to the kubeconfig's own choice.
        no_proxy="" if endpoint.proxy else None,
        # Also stops urllib3 from following redirects.
        retries=False,
        verify_ssl=endpoint.verified,
        tls_server_name=endpoint.tls_server_name,
    )
    if configuration.proxy:
        try:
            configuration.proxy, configuration.proxy_headers = _proxy(configuration.proxy)
        except ValueError:
            raise SourceError(_BAD_PROXY) from None
    return configuration


def _api_client(configuration: Any, tls: ssl.SSLContext, track: Callable[[socket.socket], None]) -> Any:
    try:
        api = _kubernetes().ApiClient(configuration)
    except ValueError:
        raise SourceError(_BAD_PROXY) from None

    # The client has no setting for a key that is not in a file, nor a way to reach a request's socket.
    pools = api.rest_client.pool_manager
    pools.connection_pool_kw["ssl_context"] = tls
    pools.pool_classes_by_scheme = {
        scheme: _tracking(pool, track) for scheme, pool in pools.pool_classes_by_scheme.items()
    }
    return api


def _tracking(pool: Any, track: Callable[[socket.socket], None]) -> type:
    class Tracked(pool.ConnectionCls):  # type: ignore[misc]
        def getresponse(self) -> Any:
            track(self.sock)
            return super().getresponse()

    return type(pool.__name__, (pool,), {"ConnectionCls": Tracked})


def _proxy(url: str) -> tuple[str, dict[str, str] | None]:
    """A proxy URL as kubectl understands it, in urllib3's terms."""
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme.startswith("socks5"):
        # The proxy looks the name up.
        return parts._replace(scheme="socks5h").geturl(), None
    if parts.username is None:
        return parts.geturl(), None
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return parts.geturl(), urllib3.make_headers(proxy_basic_auth=login)
