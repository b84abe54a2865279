"""`web`, workers and beat on a real PostgreSQL and Redis, and what happens when each of them breaks."""

import signal
import time
from contextlib import contextmanager

import pytest

from collector.celery import QUEUE
from tests.end_to_end.fleet import NAME, NEW, stages
from tests.support.processes import wait_until


@pytest.fixture
def production(capiscope, redis_server, postgres_url):
    capiscope.environment |= {
        "CAPISCOPE_BROKER_URL": redis_server.url,
        "CAPISCOPE_DATABASE_URL": postgres_url,
    }
    return capiscope


def launch(production):
    """Everything but workers."""
    assert production.run("migrate")[0] == 0
    beat = production.start("beat")
    production.web()
    return beat


def polls_begun(production):
    return dict(production.query("SELECT name, lease FROM collector_source"))


def leased(production):
    return {
        name for (name,) in production.query("SELECT name FROM collector_source WHERE leased_until > now()")
    }


@contextmanager
def poll_in_flight(production, api_server, source):
    """Freezes the API server until a poll of that source hangs on it."""
    api_server.process.send_signal(signal.SIGSTOP)
    try:
        # Lets a poll that has already read everything finish.
        time.sleep(1.5)
        wait_until(lambda: source in leased(production), "a poll in flight")
        yield
    finally:
        api_server.process.send_signal(signal.SIGCONT)


def test_two_beats_and_two_workers_follow_one_source_as_one_would(production, api_server, kubeconfig):
    before, during, after = stages()
    api_server.hold(before)
    production.configure({"prod": kubeconfig}, staleAfter="1m")
    early_beat = production.start("beat")
    early_beat.wait_for("Waiting for the database")
    migrations = [production.start("migrate") for _ in range(2)]
    assert [each.popen.wait(120) for each in migrations] == [0, 0]
    for command in ("beat", "worker", "worker"):
        production.start(command)
    production.web()

    for objects, state in ((before, "UpToDate"), (during, "Upgrading"), (after, "UpToDate")):
        api_server.hold(objects)
        (cluster,) = production.wait_for_clusters(state)

    assert cluster["controlPlane"]["versions"] == [{"version": NEW, "replicas": 3}]
    assert NAME in production.page("/")
    assert {request["verb"] for request in api_server.audit()} == {"get", "list", "watch"}
    early_beat.wait_for("Scheduling polls of prod")
    production.assert_one_clean_upgrade("prod")


def test_polls_resume_after_redis_and_then_postgresql_were_down(
    production, api_server, kubeconfig, redis_server, postgres_server
):
    before, during, after = stages()
    api_server.hold(before)
    production.configure({"prod": kubeconfig}, staleAfter="5s", timeout="1h")
    beat = launch(production)
    worker = production.start("worker")
    production.wait_for_clusters("UpToDate")

    redis_server.stop()
    beat.wait_for("Polls are suspended. Cannot use Redis")
    production.wait_for_clusters("UpToDate", stale=True)
    assert NAME in production.page("/")
    api_server.hold(during)
    redis_server.start()
    production.wait_for_clusters("Upgrading")

    with poll_in_flight(production, api_server, "prod"):
        postgres_server.stop()
    beat.wait_for("Polls are suspended. Cannot use the database")
    worker.wait_for("Cannot use the database")
    api_server.hold(after)
    postgres_server.start()
    production.wait_for_clusters("UpToDate")
    production.assert_one_clean_upgrade("prod")


def test_a_killed_worker_and_one_that_wakes_up_late_cost_nothing(production, api_server, kubeconfig):
    before, during, after = stages()
    api_server.hold(before)
    production.configure({"killed": kubeconfig}, timeout="8s", staleAfter="5m")
    launch(production)
    killed = production.start("worker")
    production.wait_for_clusters("UpToDate")
    api_server.hold(during)

    with poll_in_flight(production, api_server, "killed"):
        killed.stop(signal.SIGKILL)
    production.configure({"killed": kubeconfig, "late": kubeconfig}, timeout="8s", staleAfter="5m")
    late = production.start("worker")
    wait_until(lambda: production.items("upgrades?source=late"), "the second source's upgrade")
    with poll_in_flight(production, api_server, "late"):
        late.popen.send_signal(signal.SIGSTOP)

    production.start("worker")
    begun = polls_begun(production)
    wait_until(lambda: all(now > begun[name] for name, now in polls_begun(production).items()), "takeovers")
    production.wait_for_clusters("Upgrading", 2)
    api_server.hold(after)
    production.wait_for_clusters("UpToDate", 2)
    late.popen.send_signal(signal.SIGCONT)
    late.wait_for("A poll of late outlived its lease")

    production.wait_for_clusters("UpToDate", 2)
    production.assert_one_clean_upgrade("killed", "late")


def test_a_worker_that_is_told_to_stop_hands_its_polls_over(production, silent_server, tmp_path):
    production.configure({"slow": silent_server.kubeconfig(tmp_path / "slow")}, timeout="1h", interval="1h")
    assert production.run("migrate")[0] == 0
    production.start("beat")
    worker = production.start("worker")
    silent_server.wait_for_a_caller()
    begun = polls_begun(production)["slow"]

    assert worker.stop(signal.SIGTERM) == 0
    production.start("worker")

    wait_until(lambda: leased(production) and polls_begun(production)["slow"] > begun, "the next poll")


def test_with_half_of_twenty_sources_dead_the_others_stay_fresh(
    production, api_server, kubeconfig, redis_server, silent_server, tmp_path
):
    api_server.hold(stages()[0])
    silent = silent_server.kubeconfig(tmp_path / "silent")
    hanging = {f"dead-hanging-{number}": silent for number in range(5)}
    failing = {f"dead-failing-{number}": tmp_path / "missing" for number in range(5)}
    alive = {f"live-{number}": kubeconfig for number in range(10)}
    production.configure(hanging | failing | alive, interval="2s", staleAfter="1m")
    launch(production)
    wait_until(lambda: redis_server.client.llen(QUEUE) > 21, "a round of polls, pruning and judging")
    production.start("worker")
    lengths = []

    def failed_thrice():
        lengths.append(redis_server.client.llen(QUEUE))
        return production.query("SELECT count(*) FROM collector_source WHERE failures >= 3") >= [(5,)]

    wait_until(failed_thrice, "the retries")
    wait_until(lambda: min(polls_begun(production)[name] for name in alive) >= 3, "three rounds")
    production.wait_for_clusters("UpToDate", 10)

    assert max(lengths) == 22
    assert {name for name, source in production.sources().items() if not source["stale"]} >= alive.keys()
    waits = wait_until(
        lambda: production.query(
            "SELECT extract(epoch FROM next_poll_at - last_poll_at) FROM collector_source WHERE failures >= 3"
        ),
        "a wait",
    )
    assert min(waits) >= (8,)
    production.assert_nothing_crashed()
