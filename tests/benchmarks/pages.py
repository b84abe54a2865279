"""How fast pages and JSON answer over HTTP, at rest and while a first poll is being stored."""

import json
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from statistics import median

import urllib3

from tests.benchmarks.figures import Figure, p95, require, say, scaled
from tests.benchmarks.installation import DATABASES, Installation, installation
from tests.benchmarks.management import CLUSTERS, ManagementCluster
from tests.benchmarks.page_groups import PLANS, SOURCES, TARGET_MS, UNKEPT, groups_of, history_pairs
from tests.support.processes import free_port, wait_until

CLUSTERS_EACH = 1000
PROBES, SAMPLES = 3, 20
# Of fewer, the 95th percentile is all but the slowest request.
P95_SAMPLES = 100
POLL_SECONDS = 600
FILE = "capiscope.sqlite3"


def run(options):
    with tempfile.TemporaryDirectory(prefix="capiscope-bench-") as folder:
        each = scaled(CLUSTERS_EACH, options.scale)
        built = _built(Path(options.keep or folder) / f"fleet-{each}", each)
        for database in options.databases:
            with installation(database) as product, product.process() as call:
                say(f"Copying the fleet to {DATABASES[database]}")
                if database == "sqlite":
                    shutil.copy(built, product.folder / FILE)
                product.command("migrate")
                if database != "sqlite":
                    call("year:copy_from", built)
                # Or the system would still be writing gigabytes of the copy while pages are timed.
                os.sync()
                for figure in _measure(product, call, database, options):
                    yield figure._replace(work=f"{DATABASES[database]}: {figure.work}")


def _built(folder, clusters_each):
    """The SQLite file of the fleet. One that an earlier run finished is used again."""
    product, finished, now = Installation(folder), folder / "finished", datetime.now(UTC)
    if finished.exists():
        product.command("migrate")
        return folder / FILE
    say(f"Judging {clusters_each * len(SOURCES):,} clusters, and writing a year of history")
    (folder / FILE).unlink(missing_ok=True)
    product.command("migrate")
    with product.process(workers=2) as call, ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: call("year:judge_source", name, clusters_each, now), SOURCES))
    product.call("year:add_past", now)
    product.call("follow_plans", PLANS)
    finished.touch()
    say(f"  in {(datetime.now(UTC) - now).seconds} s")
    return folder / FILE


def _measure(product, call, database, options):
    yield Figure("fleet", call("describe_fleet"))
    landmarks = call("landmarks")
    groups = groups_of(landmarks)
    with Site(product, database) as site:

        def after_a_poll(path, sources=1):
            # In use, some source has nearly always been polled since an open page's last request.
            call("mark_polled", sources)
            taken = site.milliseconds(path)
            require(site.errors == 0, f"{path} failed")
            return taken

        def with_nothing_kept(path):
            """After every source has changed, and for a past time that nobody has asked about."""
            return after_a_poll(landmarks.with_a_new_time(path), len(SOURCES))

        say("Timing requests: the first time, and the median of the next")
        for name, (paths, target) in groups.items():
            request = with_nothing_kept if name in UNKEPT else after_a_poll
            probes = {path: [request(path) for _ in range(PROBES)] for path in paths}
            for path, (first, *later) in probes.items():
                say(f"  {first:6.0f} {median(later):6.0f} ms  {path}")
            slowest = max(paths, key=lambda path: median(probes[path][1:]))
            figure = p95([request(slowest) for _ in range(P95_SAMPLES if target else PROBES)])
            first = max(times[0] for times in probes.values())
            unkept = median(with_nothing_kept(slowest) for _ in range(PROBES))
            measured = f"{figure:.0f} ms (with nothing kept, {unkept:.0f} ms; at first, {first:.0f} ms)"
            if target:
                yield Figure(f"{name}, p95", measured, f"{target} ms", figure <= target)
            else:
                yield Figure(name, measured)
        for name, pair in history_pairs(landmarks).items():
            runs = [[with_nothing_kept(path) for path in pair] for _ in range(SAMPLES // 2)]
            short, long = map(median, zip(*runs, strict=True))
            yield Figure(name, f"{short:.0f} ms and {long:.0f} ms", "twice", long <= 2 * short)
        yield _unchanged_refresh(site, after_a_poll)
        require(site.errors == 0, f"{site.errors} requests failed")
        quick = [paths[0] for paths, target in groups.values() if target == TARGET_MS]
        # Started only now: even when idle, an API server takes a core now and then.
        with ManagementCluster(scaled(CLUSTERS, options.scale)) as server:
            yield _during_a_first_poll(site, quick, server.kubeconfig(product.folder / "kubeconfig"))


def _during_a_first_poll(site, paths, kubeconfig):
    say("Timing requests during a first poll")
    samples, remaining = [], cycle(paths)
    with ThreadPoolExecutor(1) as pool:
        polled = pool.submit(site.poll, "new", kubeconfig)
        while not polled.done():
            samples.append(site.milliseconds(next(remaining)))
        polled.result()
    measured = f"{p95(samples):.0f} ms, {site.errors} errors in {len(samples)} requests"
    met = p95(samples) <= 500 and site.errors == 0
    return Figure(f"the {TARGET_MS} ms pages during a first poll, p95", measured, "500 ms, no errors", met)


def _unchanged_refresh(site, after_a_poll):
    """In turn, so that a machine that changes its speed does so for both."""
    renderings, refreshes = [], []
    for _ in range(SAMPLES):
        renderings.append(after_a_poll("/"))
        headers = site.refresh_headers("/")
        refreshes += [site.milliseconds("/", headers) for _ in range(PROBES)]
    full, unchanged = median(renderings), median(refreshes)
    measured = f"{unchanged:.1f} ms of {full:.0f} ms after a change"
    return Figure(
        "a refresh of the fleet page when nothing changed", measured, "a tenth", unchanged <= full / 10
    )


class Site:
    """As each database is deployed: SQLite under `serve`, which also polls; PostgreSQL under gunicorn."""

    def __init__(self, product, database):
        self._product, self._one_process = product, database == "sqlite"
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
