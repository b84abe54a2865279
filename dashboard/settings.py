"""Django settings, all taken from CAPISCOPE_* environment variables. See docs/settings.md."""

import secrets
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from platformdirs import user_data_path

from dashboard.access.grants import parse_groups
from dashboard.environment import Environment, as_host

env = Environment()

# Sources and storage

DATA_DIR: Path = env.path("CAPISCOPE_DATA_DIR") or user_data_path("capiscope")
CONFIG_FILE: str | None = env.text("CAPISCOPE_CONFIG")
BROKER_URL: str | None = env.broker("CAPISCOPE_BROKER_URL")
RETENTION_DAYS: int = env.number("CAPISCOPE_RETENTION_DAYS", 400, most=36500)
DEMO: bool = env.flag("CAPISCOPE_DEMO")

_SQLITE = "django.db.backends.sqlite3"
_database: dict[str, Any] = env.database("CAPISCOPE_DATABASE_URL") or {
    "ENGINE": _SQLITE,
    "NAME": str(DATA_DIR / "capiscope.sqlite3"),
}
if _database["ENGINE"] == _SQLITE:
    _database["OPTIONS"] = {
        # A page scans the current snapshots several times; 16 MB of cache holds those of 10,000 clusters.
        # A stored object takes about 2 kB, and 8 kB blocks pack those better. An old file keeps its own.
        "init_command": "PRAGMA page_size=8192; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; "
        "PRAGMA cache_size=-16384;",
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
    }
else:
    # Such a cursor outlives its transaction, which a pooler in transaction mode does not allow.
    _database["DISABLE_SERVER_SIDE_CURSORS"] = True
    _database["OPTIONS"] = {"connect_timeout": 5, "tcp_user_timeout": 30_000, **_database.get("OPTIONS", {})}
# A kept connection is tested before reuse, so a restart or failover of the database is survived.
DATABASES = {"default": {"CONN_MAX_AGE": 60, "CONN_HEALTH_CHECKS": True, **_database}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Address

PUBLIC_URL = env.public_url("CAPISCOPE_PUBLIC_URL")
FORCE_SCRIPT_NAME: str | None = (PUBLIC_URL and PUBLIC_URL.path) or None
_named_hosts = env.hosts("CAPISCOPE_ALLOWED_HOSTS")
if PUBLIC_URL and PUBLIC_URL.hostname:
    _named_hosts.append(as_host(PUBLIC_URL.hostname))
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *_named_hosts]

# Access

ACCESS: str = env.choice("CAPISCOPE_ACCESS", ("local", "proxy", "token", "anonymous"), "local")
PROXY_SECRET: str | None = env.shared_secret("CAPISCOPE_PROXY_SECRET")
PROXY_USER_HEADER: str = env.header("CAPISCOPE_PROXY_USER_HEADER", "X-Forwarded-User")
PROXY_GROUPS_HEADER: str = env.header("CAPISCOPE_PROXY_GROUPS_HEADER", "X-Forwarded-Groups")
GROUPS = parse_groups("CAPISCOPE_GROUPS", env.text_or_file("CAPISCOPE_GROUPS"))

if ACCESS == "local" and set(_named_hosts) - {"localhost", "127.0.0.1", "[::1]"}:
    raise ImproperlyConfigured(
        "CAPISCOPE_PUBLIC_URL or CAPISCOPE_ALLOWED_HOSTS names a host beyond loopback, but no sign-in is "
        "configured. Set CAPISCOPE_ACCESS to proxy or token, or to anonymous to let everybody in."
    )
for _name, _value in (("CAPISCOPE_PROXY_SECRET", PROXY_SECRET), ("CAPISCOPE_GROUPS", GROUPS)):
    if ACCESS == "proxy" and not _value:
        raise ImproperlyConfigured(f"CAPISCOPE_ACCESS=proxy needs {_name} or {_name}_FILE. Set one.")
    if ACCESS != "proxy" and _value:
        raise ImproperlyConfigured(f"{_name} has no effect unless CAPISCOPE_ACCESS=proxy. Set or unset both.")

# There are no sessions or cookies and nothing is signed, so no key needs to be kept.
SECRET_KEY = secrets.token_urlsafe(50)
CSRF_COOKIE_SECURE = True
SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
# Left to whoever owns the domain and ends TLS: HSTS for subdomains (W005) and preloaded (W021), and the
# redirect to HTTPS (W008), which here would also catch Prometheus and scripts inside the cluster.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W008", "security.W021"]

# Logs

LOG_FORMAT: str = env.choice("CAPISCOPE_LOG_FORMAT", ("text", "json"), "text")
_level = env.choice("CAPISCOPE_LOG_LEVEL", ("info", "warning", "error"), "info").upper()
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(levelname)s %(message)s", "datefmt": "%Y-%m-%d %H:%M:%S"},
        "json": {"()": "dashboard.operations.logs.JsonFormatter"},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": LOG_FORMAT}},
    # The level applies to our own loggers only: at lower levels, libraries log whole requests and replies.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "collector": {"level": _level},
        "dashboard": {"level": _level},
        "django": {"handlers": [], "level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}

env.refuse_misspellings()

# Application

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates and static files inside the package; a checkout has them at its root.
_ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

INSTALLED_APPS = ["collector", "dashboard", "django_htmx", "django.contrib.staticfiles"]
MIDDLEWARE = [
    "django_htmx.middleware.HtmxMiddleware",
    "dashboard.access.middleware.public_address",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.access.middleware.browser_policy",
    "dashboard.access.middleware.reads_only",
    "dashboard.access.middleware.known_hosts_only",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dashboard.access.sign_in.sign_in",
    "dashboard.pages.slashes.without_trailing_slash",
    "django.middleware.csrf.CsrfViewMiddleware",
    "dashboard.pages.refreshes.skip_unchanged",
    "dashboard.operations.outages.UnreadableDatabase",
]
ROOT_URLCONF = "dashboard.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates"],
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
STATIC_URL = f"{FORCE_SCRIPT_NAME or ''}/static/"
STATICFILES_DIRS = [_ASSETS / "static"]
# Served from where they are installed, so there is no collectstatic step and nothing is written.
WHITENOISE_USE_FINDERS = True
WHITENOISE_ALLOW_ALL_ORIGINS = False
USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False
