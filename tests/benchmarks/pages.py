"""How fast pages and JSON answer over HTTP, at rest and while a first poll is being stored."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle
from statistics import median

import urllib3

from collector.sources.demo.story import V37, sized_site
from tests.benchmarks.figures import Figure, p95, require, say, scaled
from tests.benchmarks.installation import DATABASES, installation
from tests.support.processes import free_port, wait_until

SOURCES = [f"mgmt-{number}" for number in range(10)]
CLUSTERS_EACH, MACHINES = 1000, 10
SAMPLES = 20
FIRST_POLLS = 2
POLL_SECONDS = 600
TARGET_MS, WIDER_TARGET_MS = 100, 200
PLANS = [
    {
        "name": "wave",
        "version": V37,
        "rings": [
            {"name": env, "selector": f"env={env}", "soak": "2d"} for env in ("dev", "staging", "prod")
        ],
    }
]


def requests(now):
    """Paths by what they stand for. The slowest of a group gives its figure."""
    plan = sized_site(1, MACHINES, now).plans[0]
    cluster = f"clusters/{SOURCES[0]}/{plan.namespace}/{plan.name}"
    past = f"at={now - timedelta(minutes=30):%Y-%m-%dT%H:%M:%SZ}"
    filters = (
        f"source={SOURCES[0]}",
        "namespace=payments",
        "class=aws-standard",
        "provider=AWS",
        "version=v1.36",
        "state=Stalled",
        "health=Healthy",
        "finding=EndOfLife",
        "selector=env%3Dprod,region+in+(euw1,use1)",
        "sort=-version",
    )
    machine_filters = (
        "q=i-0123456789",
        "q=ledger+prod",
        "runtime=containerd",
        "role=Worker",
        "selector=env%3Dprod",
        "sort=-created",
    )
    return {
        "fleet page": ["/"],
        "search": ["/?q=ledger+prod"],
        "each filter": [f"/?{query}" for query in filters],
        "a cluster": [f"/{cluster}", f"/api/v1/{cluster}"],
        "summary": ["/api/v1/summary"],
        "wave": [f"/wave?version={V37}", f"/api/v1/wave?version={V37}"],
        "gate": [f"/api/v1/gate?version={V37}"],
        "plan": ["/plans/wave", "/api/v1/plans/wave", "/api/v1/plans"],
        "a JSON page": ["/api/v1/clusters"],
        "`at=`": [f"/?{past}", f"/api/v1/summary?{past}", f"/{cluster}?{past}"],
        "Machines": ["/machines", "/api/v1/machines"],
        "Machines, each filter": [f"/machines?{query}" for query in machine_filters],
        "Machines, `at=`": [f"/machines?{past}"],
    }


def run(options):
    for database in options.databases:
        with installation(database) as product:
            for figure in _measure(product, database, options):
                yield figure._replace(work=f"{DATABASES[database]}: {figure.work}")


def _measure(product, database, options):
    now, each = datetime.now(UTC), scaled(CLUSTERS_EACH, options.scale)
    groups = requests(now)
    paths = [path for group in groups.values() for path in group]
    say(f"Storing {each * len(SOURCES):,} clusters in {DATABASES[database]}")
    product.command("migrate")
    few, many = product.call("fill", SOURCES, each, MACHINES, [now - timedelta(hours=1), now], paths, PLANS)
    grown = [path for path in paths if many[path] > few[path]]
    measured = f"more for {', '.join(grown)}" if grown else f"the same, at most {max(many.values())}"
    yield Figure(f"queries at {each:,} and {each * len(SOURCES):,} clusters", measured, "no more", not grown)

    with Site(product, database) as site:
        say("Timing requests")
        for name, group in groups.items():
            timings = {path: p95([site.milliseconds(path) for _ in range(SAMPLES)]) for path in group}
            say("\n".join(f"  {figure:6.0f} ms  {path}" for path, figure in timings.items()))
            slowest = max(timings.values())
            target = WIDER_TARGET_MS if name.startswith(("Machines", "plan")) else TARGET_MS
            yield Figure(f"{name}, p95", f"{slowest:.0f} ms", f"{target} ms", slowest <= target)
        yield _unchanged_refresh(site)
        require(site.errors == 0, f"{site.errors} requests failed")

        kubeconfig = options.management().kubeconfig(product.folder / "kubeconfig")
        say("Timing requests during first polls")
        samples, remaining = [], cycle(paths)
        with ThreadPoolExecutor(1) as pool:
            for number in range(FIRST_POLLS):
                polled = pool.submit(site.poll, f"new-{number}", kubeconfig)
                while not polled.done():
                    samples.append(site.milliseconds(next(remaining)))
                polled.result()
        measured = f"{p95(samples):.0f} ms, {site.errors} errors in {len(samples)} requests"
        met = p95(samples) <= 500 and site.errors == 0
        yield Figure("all of these during a first poll, p95", measured, "500 ms, no errors", met)


def _unchanged_refresh(site):
    """Medians, since the server renders an unchanged page too once a minute."""
    full = median(site.milliseconds("/") for _ in range(SAMPLES))
    headers = site.refresh_headers("/")
    unchanged = median(site.milliseconds("/", headers) for _ in range(SAMPLES))
    measured = f"{unchanged:.1f} ms of {full:.0f} ms"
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
