"""gunicorn, started from inside the process, so that the sign-in check knows where it listens."""

from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication

from dashboard.operations import gunicorn as defaults


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, **overrides: Any) -> None:
        self._settings = vars(defaults) | overrides
        super().__init__()

    def load_config(self) -> None:
        for name in self._settings.keys() & self.cfg.settings.keys():
            self.cfg.set(name, self._settings[name])

    def load(self) -> WSGIHandler:
        return WSGIHandler()
