"""The entry point for gunicorn: `gunicorn dashboard.wsgi`."""

import os

from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

from dashboard.access.startup import check_exposure

os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"

try:
    check_exposure(None)
except ImproperlyConfigured as error:
    raise SystemExit(f"capiscope: {error}") from None

application = get_wsgi_application()
