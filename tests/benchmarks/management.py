"""A real API server that holds many copies of one cluster."""

import json
from datetime import UTC, datetime
from uuid import NAMESPACE_OID, uuid5

import psutil
import pytest

from collector.sources.demo.story import sized_site
from tests.benchmarks.figures import say
from tests.support.needs import shared
from tests.support.processes import wait_until
from tests.support.servers import ApiServer, kind_and_version

CLUSTERS = 1000
COPIES_AT_ONCE = 100
# The share of a core below which the API server has finished with earlier work.
IDLE = 0.1


def model_cluster():
    """The end of a recorded upgrade or, without the reference data set, a smaller simulated cluster."""
    try:
        frame = max(shared("recordings", "upgrade").glob("*Z.json"))
    except (pytest.skip.Exception, pytest.fail.Exception):
        now = datetime.now(UTC)
        return "simulated", [
            obj for obj in sized_site(1, 8, now).objects(now) if "x-k8s" in obj["apiVersion"]
        ]
    return "recorded", json.loads(frame.read_bytes())["items"]


class ManagementCluster(ApiServer):
    def __init__(self, clusters):
        super().__init__()
        self.clusters = clusters
        self.origin, objects = model_cluster()
        self.kinds = dict(map(kind_and_version, objects))
        self._name = next(obj["metadata"]["name"] for obj in objects if obj["kind"] == "Cluster")
        self._owned = [obj for obj in objects if self._name in obj["metadata"]["name"]]
        self._shared = [obj for obj in objects if obj not in self._owned]

    def prepare(self):
        say(f"Loading {self.clusters:,} clusters into a real API server")
        super().prepare()
        self.put(self._shared)
        for start in range(0, self.clusters, COPIES_AT_ONCE):
            numbers = range(start, min(start + COPIES_AT_ONCE, self.clusters))
            self.put(obj for number in numbers for obj in self._copy(number))

    def copy_into(self, namespaces):
        """Gives each namespace one cluster and its class."""
        home = json.dumps(self._owned[0]["metadata"]["namespace"])
        classes = [obj for obj in self._shared if obj["kind"] == "ClusterClass"]
        texts = (
            json.dumps([*classes, *self._copy(self.clusters + number)]).replace(home, json.dumps(namespace))
            for number, namespace in enumerate(namespaces)
        )
        self.put(obj for text in texts for obj in json.loads(text))

    def change_kubelets(self, clusters, version):
        copies = (obj for number in range(clusters) for obj in self._copy(number))
        machines = [obj for obj in copies if "nodeInfo" in obj.get("status", {})]
        for machine in machines:
            machine["status"]["nodeInfo"]["kubeletVersion"] = version
        self.put(machines)

    def cpu_during(self, work):
        """The CPU seconds that the API server spends during the work, and the work's result."""
        process = psutil.Process(self.process.pid)
        wait_until(lambda: process.cpu_percent(1) < 100 * IDLE, "the API server to go idle")
        before = sum(process.cpu_times()[:2])
        result = work()
        return sum(process.cpu_times()[:2]) - before, result

    def _copy(self, number):
        text = json.dumps(self._owned).replace(self._name, f"{self._name}-{number}")
        for obj in self._owned:
            uid = obj["metadata"]["uid"]
            text = text.replace(uid, str(uuid5(NAMESPACE_OID, f"{uid}/{number}")))
        return json.loads(text)
