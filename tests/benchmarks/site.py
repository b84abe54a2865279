"""A web server over a stored fleet, and the time that it takes to answer."""

import json
import time

import psutil
import urllib3

from tests.benchmarks.figures import require
from tests.benchmarks.page_groups import PLANS, SOURCES
from tests.support.processes import free_port, wait_until

POLL_SECONDS = 600


class Site:
    """As each database is deployed: SQLite under `serve`, which also polls; PostgreSQL under gunicorn."""

    def __init__(self, product, database, call):
        self._product, self._one_process, self._call = product, database == "sqlite", call
        self.landmarks = call("landmarks")
        self._config = product.folder / "config.yaml"
        self._port = free_port()
        self._http = urllib3.HTTPConnectionPool("127.0.0.1", self._port, maxsize=2, retries=False, timeout=60)
        self._sources = []
        self.errors = 0

    def __enter__(self):
        self._write_config(self._sources)
        if self._one_process:
            self._process = self._product.start(
                "capiscope", "serve", "--config", self._config, "--port", self._port
            )
        else:
            self._process = self._product.start(
                "gunicorn", "dashboard.wsgi", f"--bind=127.0.0.1:{self._port}", "--log-level=warning"
            )
        try:
            wait_until(self._answers, "the web server")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.wait()

    def refresh_headers(self, path):
        """What a browser sends that has the page open."""
        headers = {"HX-Request": "true", "Capiscope-Stamp": "none"}
        stamp = self._http.request("GET", path, headers=headers).headers["Capiscope-Stamp"]
        return headers | {"Capiscope-Stamp": stamp}

    def milliseconds(self, path, headers=None):
        started = time.perf_counter()
        self.errors += self._http.request("GET", path, headers=headers).status != 200
        return 1000 * (time.perf_counter() - started)

    def after_a_poll(self, path, sources=1):
        # In use, some source has nearly always been polled since an open page's last request.
        self._call("mark_polled", sources)
        taken = self.milliseconds(path)
        require(self.errors == 0, f"{path} failed")
        return taken

    def with_nothing_kept(self, path):
        """After every source has changed, and for a past time that nobody has asked about."""
        return self.after_a_poll(self.landmarks.with_a_new_time(path), len(SOURCES))

    def megabytes(self):
        """Of its largest process, which is the one that answers."""
        process = psutil.Process(self._process.pid)
        return max(each.memory_info().rss for each in (process, *process.children())) / 1e6

    def poll(self, name, kubeconfig):
        """Returns once a new source has been stored."""
        source = {"name": name, "kubeconfig": str(kubeconfig), "interval": "1h", "timeout": POLL_SECONDS}
        self._sources.append(source)
        self._write_config(self._sources if self._one_process else [source])
        if not self._one_process:
            self._product.command("poll", "--config", self._config)
        state = wait_until(lambda: self._state(name), "the first poll", POLL_SECONDS)
        require(state == "Ok", f"the first poll ended as {state}")

    def _state(self, name):
        time.sleep(0.5)
        items = self._http.request("GET", "/api/v1/sources").json()["items"]
        return next(
            (item["state"] for item in items if item["name"] == name and item["state"] != "Waiting"), None
        )

    def _write_config(self, sources):
        self._config.write_text(json.dumps({"sources": sources, "plans": PLANS}))

    def _answers(self):
        require(self._process.poll() is None, "the web server ended")
        try:
            return self._http.request("GET", "/").status == 200
        except urllib3.exceptions.HTTPError:
            return False
