"""Django settings, all taken from CAPISCOPE_* environment variables."""

from pathlib import Path

import environ
from platformdirs import user_data_path

env = environ.Env()

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout has them at its root.
_ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

DATA_DIR = Path(env.str("CAPISCOPE_DATA_DIR", default=str(user_data_path("capiscope"))))
CONFIG_FILE: str | None = env.str("CAPISCOPE_CONFIG", default=None)
BROKER_URL: str | None = env.str("CAPISCOPE_BROKER_URL", default=None)
RETENTION_DAYS: int = env.int("CAPISCOPE_RETENTION_DAYS", default=400)

DATABASES = {
    "default": env.db_url("CAPISCOPE_DATABASE_URL", default=f"sqlite:///{DATA_DIR}/capiscope.sqlite3")
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }

SECRET_KEY = "nothing is signed"
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
INSTALLED_APPS = ["collector", "dashboard", "django_htmx", "django.contrib.staticfiles"]
MIDDLEWARE = ["whitenoise.middleware.WhiteNoiseMiddleware", "django_htmx.middleware.HtmxMiddleware"]
ROOT_URLCONF = "dashboard.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
STATIC_URL = "static/"
STATICFILES_DIRS = [_ASSETS / "static"]
WHITENOISE_USE_FINDERS = True
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False
