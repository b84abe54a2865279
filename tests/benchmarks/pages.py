"""How fast pages and JSON answer over HTTP, at rest and while a first poll is being stored."""

import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain, cycle
from pathlib import Path
from statistics import median

from tests.benchmarks.figures import Figure, against_a_tenth, p95, require, say, scaled
from tests.benchmarks.installation import DATABASES, Installation, installation
from tests.benchmarks.management import CLUSTERS, ManagementCluster
from tests.benchmarks.page_groups import PLANS, SOURCES, TARGET_MS, UNKEPT, groups_of, history_pairs
from tests.benchmarks.site import Site

CLUSTERS_EACH = 1000
PROBES, GROWTH_SAMPLES, SAMPLES = 3, 7, 20
# Of fewer, the 95th percentile is all but the slowest request.
P95_SAMPLES = 100
FILE = "capiscope.sqlite3"


def run(options):
    with tempfile.TemporaryDirectory(prefix="capiscope-bench-") as folder:
        sizes = scaled(CLUSTERS_EACH, options.scale / 10), scaled(CLUSTERS_EACH, options.scale)
        tenth, full = (_built(Path(options.keep or folder) / f"fleet-{each}", each) for each in sizes)
        for database in options.databases:
            with _copied(full, database) as (product, call):
                yield Figure(f"{DATABASES[database]}: fleet", call("describe_fleet"))
                figures = chain(
                    _against_a_tenth(product, call, database, tenth),
                    _measure(product, call, database, options),
                )
                for figure in figures:
                    yield figure._replace(work=f"{DATABASES[database]}: {figure.work}")


@contextmanager
def _copied(built, database):
    with installation(database) as product, product.process() as call:
        say(f"Copying {built.parent.name} to {DATABASES[database]}")
        if database == "sqlite":
            shutil.copy(built, product.folder / FILE)
        product.command("migrate")
        if database != "sqlite":
            call("year:copy_from", built)
        # Or the system would still be writing gigabytes of the copy while pages are timed.
        os.sync()
        yield product, call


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


def _against_a_tenth(product, call, database, tenth):
    """With nothing kept, so that each request does all its work. The two fleets are asked in turn."""
    with (
        _copied(tenth, database) as (small_product, small_call),
        Site(small_product, database, small_call) as small,
        Site(product, database, call) as large,
    ):
        small_groups, times = groups_of(small.landmarks), {}
        for name, (paths, _) in groups_of(large.landmarks).items():
            requests = (small, small_groups[name][0][0]), (large, paths[0])
            runs = [[site.with_nothing_kept(path) for site, path in requests] for _ in range(GROWTH_SAMPLES)]
            times[name] = tuple(map(median, zip(*runs, strict=True)))
            say("  {:6.0f} {:6.0f} ms  {}".format(*times[name], name))
        steepest = max(times, key=lambda name: times[name][1] / times[name][0])
        yield against_a_tenth(f"the time that grows most ({steepest})", *times[steepest], "ms")
        yield against_a_tenth("the web process's memory", small.megabytes(), large.megabytes(), "MB")


def _measure(product, call, database, options):
    with Site(product, database, call) as site:
        groups = groups_of(site.landmarks)
        say("Timing requests: the first time, and the median of the next")
        for name, (paths, target) in groups.items():
            request = site.with_nothing_kept if name in UNKEPT else site.after_a_poll
            probes = {path: [request(path) for _ in range(PROBES)] for path in paths}
            for path, (first, *later) in probes.items():
                say(f"  {first:6.0f} {median(later):6.0f} ms  {path}")
            slowest = max(paths, key=lambda path: median(probes[path][1:]))
            figure = p95([request(slowest) for _ in range(P95_SAMPLES if target else PROBES)])
            first = max(times[0] for times in probes.values())
            unkept = median(site.with_nothing_kept(slowest) for _ in range(PROBES))
            measured = f"{figure:.0f} ms (with nothing kept, {unkept:.0f} ms; at first, {first:.0f} ms)"
            if target:
                yield Figure(f"{name}, p95", measured, f"{target} ms", figure <= target)
            else:
                yield Figure(name, measured)
        for name, pair in history_pairs(site.landmarks).items():
            runs = [[site.with_nothing_kept(path) for path in pair] for _ in range(SAMPLES // 2)]
            short, long = map(median, zip(*runs, strict=True))
            yield Figure(name, f"{short:.0f} ms and {long:.0f} ms", "twice", long <= 2 * short)
        yield _unchanged_refresh(site)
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


def _unchanged_refresh(site):
    """In turn, so that a machine that changes its speed does so for both."""
    renderings, refreshes = [], []
    for _ in range(SAMPLES):
        renderings.append(site.after_a_poll("/"))
        headers = site.refresh_headers("/")
        refreshes += [site.milliseconds("/", headers) for _ in range(PROBES)]
    full, unchanged = median(renderings), median(refreshes)
    measured = f"{unchanged:.1f} ms of {full:.0f} ms after a change"
    return Figure(
        "a refresh of the fleet page when nothing changed", measured, "a tenth", unchanged <= full / 10
    )
