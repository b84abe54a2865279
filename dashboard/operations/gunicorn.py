"""gunicorn's settings: `gunicorn --config python:dashboard.operations.gunicorn`. Its flags override them."""

from django.core.exceptions import ImproperlyConfigured

try:
    from dashboard.settings import LOGGING
except ImproperlyConfigured as error:
    raise SystemExit(f"capiscope: {error}") from None

wsgi_app = "dashboard.wsgi"
# A refusal to start then ends the server, where it would otherwise replace its workers for ever.
preload_app = True
workers = 2
threads = 4
# It would be made in the home folder, which a container's user lacks.
control_socket_disable = True
# A proxy in the same pod would be trusted with these, and passes on what any client sends.
forwarder_headers = ""
secure_scheme_headers: dict[str, str] = {}
logconfig_dict = LOGGING | {
    "loggers": {
        "gunicorn.error": {"level": "INFO", "propagate": True},
        "gunicorn.access": {"level": "WARNING"},
    }
}
