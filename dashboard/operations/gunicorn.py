"""gunicorn's settings, for `capiscope web` and `gunicorn --config python:dashboard.operations.gunicorn`."""

import os

from django.core.exceptions import ImproperlyConfigured

from dashboard.environment import as_host
from dashboard.operations.listening import every_address

try:
    from dashboard.settings import LOGGING
except ImproperlyConfigured as error:
    raise SystemExit(f"capiscope: {error}") from None

wsgi_app = "dashboard.wsgi"
# By itself, gunicorn takes PORT to mean every IPv4 address only.
if "PORT" in os.environ:
    bind = f"{as_host(every_address())}:{os.environ['PORT']}"
# With the app preloaded, a start-up error ends the server instead of restarting workers for ever.
preload_app = True
workers = 2
threads = 4
# The control socket would be made in the home folder, which a container's user lacks.
control_socket_disable = True
# gunicorn would trust forwarded headers from a proxy in the same pod, which any client can set.
forwarder_headers = ""
secure_scheme_headers: dict[str, str] = {}
logconfig_dict = LOGGING | {
    "loggers": {
        "gunicorn.error": {"level": "INFO", "propagate": True},
        "gunicorn.access": {"level": "WARNING"},
    }
}
