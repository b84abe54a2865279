"""Reads CAPISCOPE_* variables strictly. An error names the variable, and never quotes a secret."""

import difflib
import ipaddress
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

PREFIX = "CAPISCOPE_"
MIN_SECRET_LENGTH = 32
_HOST_NAME = re.compile(r"\.?[a-z0-9-]+(\.[a-z0-9-]+)*")
_ENCODE = "with any special characters of the password percent-encoded"


class Environment:
    """An empty variable counts as unset."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def text(self, name: str) -> str | None:
        self.names.add(name)
        return os.environ.get(name, "").strip() or None

    def text_or_file(self, name: str) -> str | None:
        """The value of NAME, or the content of the file that NAME_FILE names."""
        value, path = self.text(name), self.text(f"{name}_FILE")
        if path is None:
            return value
        if value is not None:
            raise ImproperlyConfigured(f"{name} and {name}_FILE are both set. Unset one of them.")
        try:
            content = Path(path).expanduser().read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            # The path is not quoted: it may be the secret itself, put in the wrong variable.
            raise ImproperlyConfigured(f"{name}_FILE must name a readable file: {error.strerror}.") from None
        except UnicodeError:
            raise ImproperlyConfigured(f"{name}_FILE must name a file saved as UTF-8.") from None
        if not content:
            raise ImproperlyConfigured(f"{name}_FILE names an empty file. Fill it, or unset the variable.")
        return content

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.text(name) or default
        if value.lower() not in choices:
            raise _bad(name, f"one of {', '.join(choices)}", value)
        return value.lower()

    def flag(self, name: str) -> bool:
        return self.choice(name, ("true", "false", "1", "0"), "false") in ("true", "1")

    def number(self, name: str, default: int, *, most: int) -> int:
        value = self.text(name) or str(default)
        if not re.fullmatch("[0-9]{1,9}", value) or not 1 <= int(value) <= most:
            raise _bad(name, f"a whole number from 1 to {most}", value)
        return int(value)

    def path(self, name: str) -> Path | None:
        value = self.text(name)
        return Path(value).expanduser().absolute() if value else None

    def header(self, name: str, default: str) -> str:
        value = self.text(name) or default
        if not re.fullmatch("[A-Za-z0-9-]+", value):
            raise _bad(name, f"a header name such as {default}", value)
        return value

    def shared_secret(self, name: str) -> str | None:
        value = self.text_or_file(name)
        if value and not re.fullmatch(f"[!-~]{{{MIN_SECRET_LENGTH},}}", value):
            raise ImproperlyConfigured(
                f"{name} must be at least {MIN_SECRET_LENGTH} ASCII characters, without spaces. "
                "Make one with `openssl rand -hex 32`."
            )
        return value

    def hosts(self, name: str) -> list[str]:
        hosts = [as_host(entry) for entry in (self.text(name) or "").replace(",", " ").split()]
        if not all(map(_is_host, hosts)):
            raise ImproperlyConfigured(
                f"{name} must be host names or addresses, separated by commas, without scheme, port or `*`. "
                "A leading dot allows every subdomain."
            )
        return hosts

    def public_url(self, name: str) -> SplitResult | None:
        value = self.text(name)
        if value is None:
            return None
        url = _split(value.rstrip("/"), ("http", "https"))
        if (
            url is None
            or not _is_host(as_host(url.hostname or ""))
            or not re.fullmatch(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*", url.path)
            or any((url.query, url.fragment, "@" in url.netloc))
        ):
            raise ImproperlyConfigured(f"{name} must be a plain URL such as https://example.com/capiscope.")
        return url

    def database(self, name: str) -> dict[str, Any] | None:
        value = self.text_or_file(name)
        if value is None:
            return None
        url = _split(value, ("postgres", "postgresql", "sqlite"))
        if url is None or not url.path.strip("/") or (url.scheme == "sqlite" and url.netloc):
            raise ImproperlyConfigured(
                f"{name} must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, {_ENCODE}, or sqlite:////PATH."
            )
        return dict(environ.Env.db_url_config(value))

    def broker(self, name: str) -> str | None:
        value = self.text_or_file(name)
        if value is None:
            return None
        url = _split(value, ("redis", "rediss"))
        if url is None or not url.hostname or not re.fullmatch("/?[0-9]*", url.path):
            raise ImproperlyConfigured(
                f"{name} must be redis://:PASSWORD@HOST:PORT/NUMBER (rediss:// for TLS), {_ENCODE}."
            )
        return value

    def refuse_misspellings(self) -> None:
        """Call last. Other unknown names pass, since Kubernetes adds its own, such as CAPISCOPE_PORT."""
        known = [name.removeprefix(PREFIX) for name in self.names]
        for name in sorted(os.environ.keys() - self.names):
            if name.startswith(PREFIX) and (
                close := difflib.get_close_matches(name.removeprefix(PREFIX), known, n=1, cutoff=0.86)
            ):
                raise ImproperlyConfigured(f"{name} is not a setting. Did you mean {PREFIX}{close[0]}?")


def as_host(name: str) -> str:
    """A name or address as a Host header has it."""
    try:
        return f"[{ipaddress.IPv6Address(name)}]"
    except ValueError:
        return name.lower()


def _is_host(host: str) -> bool:
    return bool(_HOST_NAME.fullmatch(host) or re.fullmatch(r"\[[0-9a-f:.]+\]", host))


def _split(value: str, schemes: Collection[str]) -> SplitResult | None:
    """None if it is malformed. The parser's own errors can quote part of a password."""
    try:
        url = urlsplit(value)
        _ = url.port
    except ValueError:
        return None
    # An `@` this late ends a password with a bare `/`, `?` or `#`, part of which was taken for the host.
    return url if url.scheme in schemes and "@" not in url.path + url.query + url.fragment else None


def _bad(name: str, expected: str, value: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"{name} must be {expected}, not {value!r}.")
