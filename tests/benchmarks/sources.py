"""Many sources: hundreds that hang, hundreds that are healthy, and one with hundreds of namespaces."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil
import psycopg
import urllib3

from tests.benchmarks.figures import Figure, require, say, scaled
from tests.benchmarks.installation import installation
from tests.benchmarks.management import ManagementCluster
from tests.end_to_end.fleet import SilentServer
from tests.support.processes import free_port, wait_until
from tests.support.replay import Replay
from tests.support.servers import Redis

SOURCES, CLUSTERS, INTERVAL = 500, 20, 30
WORKERS, CONCURRENCY = 2, 32
HANGING, HEALTHY_AMONG_THEM, MOST_THREADS = 400, 3, 660
NAMESPACES = 300
# A source is stale after three intervals. The allowance for the duration of its last poll is left out.
STALE_INTERVALS = 3


def run(options):
    with ManagementCluster(CLUSTERS) as server:
        with Replay(server) as replay:
            _record(replay)
            yield from _hanging(server, replay, scaled(HANGING, options.scale))
            yield from _healthy(replay, scaled(SOURCES, options.scale))
        yield from _namespaces(server, scaled(NAMESPACES, options.scale))


def _record(replay):
    """Has the stand-in learn the answers to a first poll and to later ones."""
    with installation() as product:
        kubeconfig = replay.kubeconfig(product.folder / "kubeconfig")
        for _ in range(2):
            product.command("poll", "--kubeconfig", kubeconfig)
        require(product.call("snapshots") == CLUSTERS, "the stand-in does not serve every cluster")


def _configure(product, sources, **defaults):
    path = product.folder / "capiscope.yaml"
    path.write_text(json.dumps({"defaults": defaults, "sources": sources}))
    return path


def _named(prefix, count, kubeconfig, **settings):
    return [{"name": f"{prefix}-{n}", "kubeconfig": str(kubeconfig), **settings} for n in range(count)]


@contextmanager
def _running(product, *arguments):
    """Gives the process. All processes of an installation write to its file `log`."""
    command = [Path(sys.executable).with_name("capiscope"), *map(str, arguments)]
    with (product.folder / "log").open("ab") as log:
        process = psutil.Popen(command, env=product.environment, stdout=subprocess.DEVNULL, stderr=log)
    try:
        yield process
        require(process.poll() is None, f"{arguments[0]} ended:\n{_log(product)[-3000:]}")
    finally:
        process.kill()
        process.wait()


def _log(product):
    return (product.folder / "log").read_text()


class Outage(NamedTuple):
    threads: int
    megabytes: float
    log_lines: int
    # Of the healthy sources.
    stale: int


def _hanging(server, replay, count):
    for size in (scaled(count, 0.1), count):
        say(f"Serving {size} sources that hang")
        seen = _outage(server, replay, size)
        measured = (
            f"{seen.threads} threads, {seen.megabytes:.0f} MB, {seen.log_lines} lines of log, "
            f"{seen.stale} of {HEALTHY_AMONG_THEM} healthy sources stale"
        )
        # A source may fail in two ways: with no connection, and with no answer.
        met = seen.threads <= MOST_THREADS and seen.log_lines <= 2 * size and not seen.stale
        target = f"{MOST_THREADS} threads, 2 lines a source, none stale"
        yield Figure(f"`serve` with {size} hanging sources", measured, target, met)


def _outage(server, replay, count):
    """Half never answer, and half answer only discovery. Lasts until each has been polled twice."""
    with installation() as product, closing(SilentServer()) as silent, Replay(server, hangs=True) as stuck:
        brief = {"interval": "1s", "timeout": "6s"}
        sources = _named("silent", count // 2, silent.kubeconfig(product.folder / "silent"), **brief)
        sources += _named("stuck", count - count // 2, stuck.kubeconfig(product.folder / "stuck"), **brief)
        sources += _named("healthy", HEALTHY_AMONG_THEM, replay.kubeconfig(product.folder / "healthy"))
        port, config = free_port(), _configure(product, sources, interval="5s")
        threads, memory, stale, polls = [], [], set(), {source["name"]: set() for source in sources}

        def polled_twice():
            require(serve.poll() is None, f"serve ended:\n{_log(product)[-3000:]}")
            for _ in range(5):
                threads.append(serve.num_threads())
                time.sleep(0.2)
            memory.append(serve.memory_info().rss / 1e6)
            for source in _listed(port):
                polls[source["name"]] |= {source["lastPollAt"]} - {None}
                if source["name"].startswith("healthy") and source["lastPollAt"] and source["stale"]:
                    stale.add(source["name"])
            return all(len(times) >= 2 for times in polls.values())

        with _running(product, "serve", "--port", port, "--config", config) as serve:
            wait_until(polled_twice, "two polls of each source")
        return Outage(max(threads), max(memory), _log(product).count("\n"), len(stale))


def _listed(port):
    """No sources while `serve` starts."""
    url = f"http://127.0.0.1:{port}/api/v1/sources?limit=1000"
    try:
        response = urllib3.request("GET", url, retries=False, timeout=60)
    except urllib3.exceptions.NewConnectionError:
        return []
    require(response.status == 200, f"{url} answered {response.status}")
    return response.json()["items"]


class Rounds(NamedTuple):
    first_seconds: float
    oldest_seconds: float
    # CPU seconds for each later poll.
    workers: float
    services: float

    def __str__(self):
        return f"{self.workers * 1000:.0f} ms of CPU in workers, {self.services * 1000:.0f} ms in the rest"


def _healthy(replay, count):
    tenth = scaled(count, 0.1)
    # A shorter interval changes nothing in the cost of a poll, and saves waiting.
    small, large = _rounds(replay, tenth, 4), _rounds(replay, count, INTERVAL)
    work, limit = f"{count} sources of {CLUSTERS} clusters every {INTERVAL} s", STALE_INTERVALS * INTERVAL
    yield Figure(f"{work}: first polls, by {WORKERS} workers", f"{large.first_seconds:.0f} s")
    oldest = large.oldest_seconds
    yield Figure(f"{work}: greatest age of a later reading", f"{oldest:.0f} s", f"{limit} s", oldest <= limit)
    yield Figure(f"An unchanged poll among {tenth} sources", str(small))
    met = large.workers <= 1.5 * small.workers
    yield Figure(f"An unchanged poll among {count} sources", str(large), "1.5 times that in workers", met)
    for sources in (count, 10 * count):
        workers, services = (sources / INTERVAL * cpu for cpu in (large.workers, large.services))
        how = "" if sources == count else ", by extrapolation"
        measured = f"{workers:.1f} for workers, {services:.1f} for PostgreSQL, Redis and beat"
        yield Figure(f"Cores for {sources:,} sources{how}", measured)


def _rounds(replay, count, interval):
    """Polls until each source has been read, and then until each has been read twice more."""
    say(f"Polling {count} healthy sources")
    with installation("postgresql") as product, Redis() as redis, ExitStack() as stack:
        product.environment["CAPISCOPE_BROKER_URL"] = redis.url
        product.command("migrate")
        sources = _named("healthy", count, replay.kubeconfig(product.folder / "kubeconfig"))
        config = _configure(product, sources, interval=interval)
        url = product.environment["CAPISCOPE_DATABASE_URL"]
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        worker = ("worker", "--concurrency", CONCURRENCY)
        workers = [stack.enter_context(_running(product, *worker)) for _ in range(WORKERS)]
        beat = stack.enter_context(_running(product, "beat", "--config", config))
        postgres = psutil.Process(database.info.backend_pid).parent()
        services = [beat, postgres, psutil.Process(redis.process.pid)]

        def progress():
            """The polls that each source has finished, and the age of its reading."""
            time.sleep(0.5)
            rows = database.execute(
                "SELECT lease - (leased_until IS NOT NULL)::int, error,"
                " extract(epoch FROM now() - last_success_at) FROM collector_source ORDER BY id"
            ).fetchall()
            problem = next((error for _, error, _ in rows if error), None)
            require(not problem, f"a healthy source failed: {problem}")
            return [polls for polls, _, _ in rows], [float(age or 0) for _, _, age in rows]

        started = time.monotonic()
        wait_until(lambda: min(progress()[0], default=0), "the first polls", timeout=600)
        first_seconds = time.monotonic() - started
        (before, _), cpu_before, ages = progress(), (_cpu(workers), _cpu(services)), []

        def two_more():
            polls, current = progress()
            # A first reading waits for all other first polls, whose time is a figure of its own.
            ages.extend(age for age, now, then in zip(current, polls, before, strict=True) if now > then)
            return all(now >= then + 2 for now, then in zip(polls, before, strict=True)) and polls

        polls = sum(wait_until(two_more, "two more polls of each source", timeout=600)) - sum(before)
        cpu = (_cpu(workers) - cpu_before[0]) / polls, (_cpu(services) - cpu_before[1]) / polls
        stored = database.execute("SELECT count(*) FROM collector_clustersnapshot WHERE valid_to IS NULL")
        require(stored.fetchone()[0] == count * CLUSTERS, "not every cluster was stored")
        return Rounds(first_seconds, max(ages), *cpu)


def _cpu(processes):
    """Of the processes and their children, running or ended."""
    total = 0
    for process in processes:
        for each in (process, *process.children()):
            try:
                total += sum(each.cpu_times()[:4])
            except psutil.NoSuchProcess:
                continue
    return total


def _namespaces(server, count):
    say(f"Polling {count} named namespaces")
    names = [f"tenant-{number}" for number in range(count)]
    server.copy_into(names)
    for size in (scaled(count, 0.1), count):
        with installation() as product:
            kubeconfig = server.kubeconfig(product.folder / "kubeconfig")
            config = _configure(product, _named("tenants", 1, kubeconfig, namespaces=names[:size]))
            _first, *later = (product.command("poll", "--config", config) for _ in range(3))
            require(product.call("snapshots") == size, "the polls did not store each cluster once")
        seconds, cpu = median(cost.seconds for cost in later), median(cost.cpu_seconds for cost in later)
        work = f"Later poll of {size} named namespaces, start-up included"
        yield Figure(work, f"{seconds:.1f} s ({cpu:.1f} s of CPU)", "10 s", seconds <= 10)
