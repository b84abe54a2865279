"""`serve` among hundreds of sources that hang, and settings past their limits."""

import json
import re
from collections import Counter

import psutil
import pytest

from tests.end_to_end.fleet import stages
from tests.support.processes import wait_until
from tests.support.replay import Replay

CAPISCOPE = "from dashboard.cli import main; main()"
# Takes every file descriptor that select() could watch.
CROWDED = f"import os; [os.dup(2) for _ in range(1030)]; {CAPISCOPE}"
FEW_FILES = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500)); {CAPISCOPE}"


@pytest.mark.thorough
def test_hundreds_of_hanging_sources_take_a_thread_each_and_the_healthy_one_is_polled(
    capiscope, api_server, kubeconfig, silent_server, tmp_path
):
    api_server.put(stages()[0])
    with Replay(api_server, hangs=True) as stuck:
        files = {
            "silent": silent_server.kubeconfig(tmp_path / "a"),
            "stuck": stuck.kubeconfig(tmp_path / "b"),
        }
        hanging = {f"{how}-{number}": file for how, file in files.items() for number in range(150)}
        capiscope.configure(hanging | {"healthy": kubeconfig}, timeout="1h", staleAfter="1h")
        serve = capiscope.start("-c", CROWDED, "serve", "--port", "0", program="python")
        capiscope.url = serve.wait_for(r"dashboard is at (http://\S+)/")[1]
        process, threads, successes = psutil.Process(serve.popen.pid), [], set()

        def healthy_polls_and_second_failures():
            threads.append(process.num_threads())
            (healthy,) = capiscope.query(
                "SELECT last_success_at FROM collector_source WHERE name = 'healthy'"
            )
            successes.update(filter(None, healthy))
            repeated = capiscope.query("SELECT 1 FROM collector_source WHERE failures > 1")
            return len(successes) >= 3 and repeated

        wait_until(healthy_polls_and_second_failures, "polls to go on", timeout=300)
        capiscope.wait_for_clusters("UpToDate")

    # One for each source, the 128 that polls share, and those of the web server.
    assert len(hanging) < max(threads) <= len(hanging) + 128 + 30
    logged = Counter(re.findall(r"WARNING (\S+): Failed in \S+ s: (.*)", serve.output))
    assert set(logged.values()) == {1}
    capiscope.assert_nothing_crashed()


@pytest.mark.parametrize(
    ("configuration", "refusal"),
    [
        (
            {"sources": [{"context": f"c{n}"} for n in range(10_001)]},
            "10,001 sources, and the limit is 10,000",
        ),
        (
            {"sources": [{"inCluster": True, "namespaces": [f"n{n}" for n in range(2001)]}]},
            "2,001 namespaces, and the limit is 2,000",
        ),
        ({"defaults": {"interval": "0.5s"}, "sources": []}, "defaults.interval must be at least 1s"),
        ({"defaults": {"timeout": "3651d"}, "sources": []}, "defaults.timeout must be at most 3650d"),
    ],
)
def test_a_configuration_past_a_limit_is_refused_in_one_line(capiscope, tmp_path, configuration, refusal):
    (tmp_path / "large.yaml").write_text(json.dumps(configuration))

    status, output = capiscope.run("serve", "--port", "0", "--config", "large.yaml")

    assert (status, output.count("\n")) == (1, 1)
    assert refusal in output


def test_more_threads_than_are_allowed_or_than_have_files_are_refused(capiscope):
    status, output = capiscope.run("worker", "--concurrency", "4097")
    assert (status, "from 1 to 4096" in output) == (2, True)

    capiscope.configure({f"source-{number}": "absent" for number in range(300)})
    status, output = capiscope.run("-c", FEW_FILES, "serve", "--port", "0", program="python")
    assert (status, output.count("\n")) == (1, 1)
    assert "need 588 open files, and this process may have 500" in output
