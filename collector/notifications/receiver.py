"""The only code that holds a route's URL. No text of Apprise's or of an exception leaves it."""

import logging
import os
import re
from datetime import timedelta
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from collector.config.types import Route

MAX_URL_BYTES = 8192
# Each of these logs URLs, or parts of them, even as warnings.
_LIBRARY_LOGGERS = ("apprise", "urllib3", "requests", "requests_oauthlib", "oauthlib")
_SILENCE = logging.NullHandler()


class SendError(Exception):
    """The message names the cause, and no part of the URL."""


class Receiver:
    def __init__(self, route: Route) -> None:
        """Loads the URL, and sends nothing."""
        for name in _LIBRARY_LOGGERS:
            logging.getLogger(name).addHandler(_SILENCE)
            logging.getLogger(name).propagate = False
        # Here, since most processes never send.
        import apprise

        asset = apprise.AppriseAsset(
            app_id="capiscope",
            # A redirect to a sign-in page would pass for a delivery.
            http_redirects=False,
            result_log_disk_size=0,
            # Either would use Apprise's small shared pool of threads, which slow receivers can fill.
            async_mode=False,
            service_timeout=0,
        )
        url = _read_url(route)
        try:
            service = apprise.Apprise.instantiate(url, asset=asset)
        except Exception:  # noqa: BLE001 (each service has its own parser, whose errors quote the URL)
            service = None
        if service is None:
            raise SendError(f"Apprise cannot load the URL in {_place(route)}. Check its scheme and form.")
        self._service = service
        self._apprise = apprise.Apprise(service, asset=asset)
        self.service_name = str(service.service_name)
        self.longest_body = int(service.body_maxlen)

    def send(self, title: str, body: str, timeout: timedelta) -> None:
        seconds = timeout.total_seconds()
        # With Apprise's four seconds, a slower receiver would get the same message for ever.
        self._service.socket_read_timeout = seconds + 1
        errors: SimpleQueue[str | None] = SimpleQueue()
        # A socket's timeout does not end an answer that trickles in.
        Thread(target=lambda: errors.put(self._attempt(title, body)), daemon=True).start()
        try:
            error = errors.get(timeout=seconds)
        except Empty:
            error = f"The receiver did not answer within {seconds:.0f} seconds."
        if error:
            raise SendError(error)

    def _attempt(self, title: str, body: str) -> str | None:
        result = self._apprise.notify(body, title, body_format="text")
        return None if result else _cause(" ".join(entry.message for entry in result.logs()))


def _cause(apprise_log: str) -> str:
    if status := re.search(r"\berror=([1-5]\d\d)\b", apprise_log):
        return f"The receiver answered HTTP {status[1]}."
    if "connection error" in apprise_log.lower():
        return "The receiver could not be reached. Check its address and certificate."
    return "The receiver did not take the message. Try the URL with `apprise -vv`."


def _place(route: Route) -> str:
    return route.url_file or f"the variable {route.url_env}"


def _read_url(route: Route) -> str:
    text = _file_text(route.url_file) if route.url_file else os.environ.get(route.url_env or "", "")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise SendError(f"There is no URL in {_place(route)}. Set it where the workers run.")
    if len(lines) > 1:
        raise SendError(f"There are {len(lines)} lines in {_place(route)}. Give each URL its own route.")
    return lines[0]


def _file_text(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_URL_BYTES + 1)
        if len(content) > MAX_URL_BYTES:
            raise SendError(f"{path} is larger than 8 kB, so it is no URL. Check the path.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise SendError(f"Cannot read {path}: {error.strerror}. Put it where the workers run.") from None
    except UnicodeDecodeError:
        raise SendError(f"{path} is not UTF-8 text. Save it as that.") from None
