"""The entry point for gunicorn: `gunicorn dashboard.wsgi`."""

import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.wsgi import get_wsgi_application

from dashboard.access.startup import check_exposure

WORKER_BOOT_ERROR = 3

os.environ["DJANGO_SETTINGS_MODULE"] = "dashboard.settings"

try:
    check_exposure(None)
except ImproperlyConfigured as error:
    print(f"capiscope: {error}", file=sys.stderr)
    # Only this status makes gunicorn stop. On any other, it starts a new worker for ever.
    sys.exit(WORKER_BOOT_ERROR)

application = get_wsgi_application()
