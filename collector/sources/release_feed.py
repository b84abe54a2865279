"""Reads the release feed: endoflife.date's API, a folder of its replies, or the demo's."""

import asyncio
from http import HTTPStatus
from pathlib import Path

import aiohttp

from collector.objects.releases import FeedError, Reply, parse_reply
from collector.sources.demo import releases as demo

# For each product. Real replies are some tens of kilobytes.
MAX_BYTES = 1_000_000
DEADLINE_SECONDS = 15.0
MAX_REDIRECTS = 5
_TOO_LARGE = "The reply is larger than 1 MB."


def read(address: str, product: str) -> Reply:
    """`address` is the value of `releaseFeed`. Raises FeedError."""
    if address == demo.ADDRESS:
        content = demo.reply(product)
    elif is_url(address):
        content = _download(f"{address}/products/{product}")
    else:
        content = _read_file(Path(address) / f"{product}.json")
    return parse_reply(content, product)


def is_url(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise FeedError(f"Cannot read {path.name} in the feed's folder: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise FeedError(_TOO_LARGE)
    return content


def _download(url: str) -> bytes:
    try:
        return asyncio.run(_get(url))
    except TimeoutError:
        raise FeedError(f"The feed gave no whole reply within {DEADLINE_SECONDS:g} s.") from None
    except aiohttp.TooManyRedirects:
        raise FeedError("The feed redirects too many times.") from None
    except aiohttp.ClientSSLError:
        raise FeedError("TLS with the feed failed. For a private authority, set SSL_CERT_FILE.") from None
    except aiohttp.ClientConnectorError:
        raise FeedError("Cannot connect to the feed. Check releaseFeed, and HTTPS_PROXY.") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise FeedError(f"The request to the feed failed ({type(error).__name__}).") from None


async def _get(url: str) -> bytes:
    """With aiohttp, whose deadline covers the redirects and a reply that trickles in."""
    timeout = aiohttp.ClientTimeout(total=DEADLINE_SECONDS)
    headers = {"Accept": "application/json", "User-Agent": "capiscope"}
    async with (
        aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=True) as session,
        session.get(url, max_redirects=MAX_REDIRECTS) as response,
    ):
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise FeedError("The feed is limiting requests (429).")
        if response.status != HTTPStatus.OK:
            raise FeedError(f"The feed answered with status {response.status}.")
        content = bytearray()
        async for chunk in response.content.iter_any():
            content += chunk
            if len(content) > MAX_BYTES:
                raise FeedError(_TOO_LARGE)
        return bytes(content)
