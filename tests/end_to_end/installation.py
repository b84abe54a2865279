"""capiscope as its users run it: processes, with home, data and temporary folders of their own."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import psycopg
import urllib3

from tests.support.processes import wait_until


class Process:
    def __init__(self, command, environment, folder, log):
        self._log = log
        with log.open("wb") as output:
            self.popen = subprocess.Popen(
                command, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def printed():
            running = self.popen.poll() is None
            match = re.search(pattern, self.output)
            assert match or running, self.output
            return match

        return wait_until(printed, repr(pattern))

    def stop(self, number):
        self.popen.send_signal(number)
        return self.popen.wait(30)


class Installation:
    def __init__(self, folder):
        self.folder = folder
        self.programs = Path(sys.executable).parent
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(self.temporary),
            "KUBECONFIG": str(folder / "no-kubeconfig"),
            "CAPISCOPE_DATA_DIR": str(folder / "data"),
        }
        self.processes = []
        self.url = None

    def start(self, *arguments, program="capiscope", **environment):
        command = [self.programs / program, *map(str, arguments)]
        log = self.folder / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process(command, self.environment | environment, self.folder, log))
        return self.processes[-1]

    def run(self, *arguments, **environment):
        """The exit status and the output."""
        process = self.start(*arguments, **environment)
        return process.popen.wait(120), process.output

    def serve(self, *arguments, **environment):
        process = self.start("serve", "--port", "0", *arguments, **environment)
        self.url = process.wait_for(r"dashboard is at (http://\S+)/")[1]
        return process

    def web(self):
        process = self.start("web", "--port", "0")
        self.url = process.wait_for(r"Listening at: (http://[\d.:]+)")[1]
        return process

    def configure(self, sources, **defaults):
        """Writes the configuration from a kubeconfig for each name, and has every process use it."""
        path, draft = self.folder / "capiscope.yaml", self.folder / "draft.yaml"
        listed = [{"name": name, "kubeconfig": str(file)} for name, file in sources.items()]
        draft.write_text(json.dumps({"defaults": {"interval": "1s", **defaults}, "sources": listed}))
        draft.replace(path)
        self.environment["CAPISCOPE_CONFIG"] = str(path)
        return path

    def get(self, path):
        return urllib3.request("GET", self.url + path, retries=False, timeout=60)

    def page(self, path):
        response = self.get(path)
        assert response.status == 200, response.data
        return response.data.decode()

    def items(self, route):
        return json.loads(self.page(f"/api/v1/{route}"))["items"]

    def sources(self):
        return {source["name"]: source for source in self.items("sources")}

    def wait_for_clusters(self, state, count=1, *, stale=False):
        def clusters():
            found = self.items("clusters")
            seen = [(cluster["upgrade"]["state"], cluster["stale"]) for cluster in found]
            return seen == [(state, stale)] * count and found

        return wait_until(clusters, f"{count} clusters to be {state}, with stale {stale}")

    def query(self, statement):
        url = self.environment.get("CAPISCOPE_DATABASE_URL")
        database = psycopg.connect(url) if url else sqlite3.connect(self.folder / "data/capiscope.sqlite3")
        with closing(database):
            return database.execute(statement).fetchall()

    def assert_one_clean_upgrade(self, *sources):
        """Each source has one completed upgrade, and snapshots with no hole, overlap or repeat."""
        upgrades = [(record["source"], record["outcome"]) for record in self.items("upgrades")]
        assert sorted(upgrades) == [(source, "Completed") for source in sorted(sources)]
        rows = self.query(
            "SELECT source_id, report, valid_from, valid_to FROM collector_clustersnapshot"
            " JOIN collector_clusterdocument ON snapshot_id = id"
            " ORDER BY source_id, valid_from, id"
        )
        assert len(rows) >= 2 * len(sources)
        for (source, report, _, ended), (next_source, next_report, began, _) in pairwise(rows):
            assert (ended == began and report != next_report) if source == next_source else ended is None
        self.assert_nothing_crashed()

    def assert_nothing_crashed(self):
        for process in self.processes:
            assert not re.search("Traceback|capiscope failed with", process.output), process.output

    def close(self):
        for process in self.processes:
            # gunicorn has to end its own children.
            if process.popen.args[1] == "web":
                process.popen.terminate()
            else:
                process.popen.kill()
        for process in self.processes:
            process.popen.wait()
            # Shown if the test failed.
            print(f"--- {process.popen.args}\n{process.output}")
