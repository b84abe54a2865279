"""The refusal to listen beyond this machine before somebody has decided who may read."""

import ipaddress

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from dashboard.environment import as_host


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_exposure(host: str | None) -> None:
    """Call before listening on `host`, which is then accepted as a Host header too.

    None stands for a server such as gunicorn, which does not tell where it listens.
    """
    if settings.ACCESS == "local" and not (host and is_loopback(host)):
        where = f"on {host!r}" if host is not None else "under a WSGI server, which may listen anywhere,"
        raise ImproperlyConfigured(
            f"Serving {where} needs sign-in. Set CAPISCOPE_ACCESS to proxy or token, "
            "or to anonymous to show the whole fleet to everybody who can connect."
        )
    if host and host != "*":
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, as_host(host)]
