"""Whatever happens between and during polls, the current snapshots equal those of one fresh full read.

CAPISCOPE_TEST_SEEDS=1-50 runs more seeds.
"""

import os
import random
from itertools import count
from unittest import mock

import pytest
from msgspec.structs import replace

from collector.models import Source
from collector.store.objects import Delta
from collector.store.snapshots import History
from tests.support.live import CAPI, NEW, OLD, PolledSource, cluster, new_object

FIRST, _, LAST = os.environ.get("CAPISCOPE_TEST_SEEDS", "1").partition("-")
SEEDS = range(int(FIRST), int(LAST or FIRST) + 1)
NAMES = [(f"{name}-{team}", f"team-{team}") for name in ("shop", "blog", "wiki") for team in "ab"]
UIDS = count()


class Killed(BaseException):
    """As with SIGKILL, nothing catches it: no failure is recorded, and the lease stays taken."""


class World:
    def __init__(self, seed, server, relay, source):
        self.random = random.Random(seed)
        self.server, self.relay, self.source = server, relay, source
        self.objects = {}

    def change(self):
        for _ in range(self.random.randint(1, 4)):
            self.random.choice([self.create, self.create, self.update, self.delete, self.edit_class])()

    def create(self):
        """Also over what is left of an earlier cluster of that name."""
        versions = {"target": self.random.choice([OLD, NEW]), "running": self.random.choice([OLD, NEW])}
        objects = cluster(*self.random.choice(NAMES), workers=self.random.randint(1, 3), **versions)
        if self.random.random() < 0.3:
            objects[0]["metadata"]["uid"] += str(next(UIDS))
        if self.random.random() < 0.5:
            reference = {"name": "standard", "namespace": "platform"}
            objects[0]["spec"]["topology"] = {"classRef": reference, "version": versions["target"]}
        self.put(objects)

    def update(self):
        machines = [obj for obj in self.objects.values() if obj["kind"] == "Machine"]
        for machine in self.some(machines):
            kubelet = self.random.choice([OLD, NEW, "", ["malformed"]])
            machine["status"]["nodeInfo"]["kubeletVersion"] = kubelet
            if self.random.random() < 0.3:
                owner = self.random.choice(NAMES)[0]
                machine["spec"]["clusterName"] = machine["metadata"]["labels"][f"{CAPI}/cluster-name"] = owner
            self.put([machine])

    def delete(self):
        name, _ = self.random.choice(NAMES)
        whole = [key for key in self.objects if key[1].startswith(name)]
        keys = self.random.choice([whole, self.some(list(self.objects))])
        self.server.delete([self.objects.pop(key) for key in keys])

    def edit_class(self):
        status = {"conditions": [{"type": "VariablesReady", "status": self.random.choice(["True", "False"])}]}
        self.put([new_object(f"{CAPI}/v1beta2", "ClusterClass", "platform", "standard", status=status)])

    def expire_cursors(self):
        """The server answers a watch from before its cache began with 410."""
        self.server.etcd.compact()
        self.server.restart()

    def change_while_down(self):
        self.server.stop()
        self.change()
        assert self.source.poll().state == "Failed"
        self.server.start()

    def change_during_a_poll(self):
        moment, requests = self.random.randrange(20), count()
        self.relay.fault = lambda to: next(requests) == moment and self.change()
        self.source.poll()
        self.relay.fault = None

    def break_some_requests(self):
        broken, requests = set(self.random.sample(range(1, 24), 4)), count()
        self.relay.fault = lambda to: next(requests) in broken and to.cut_short()
        self.source.poll()
        self.relay.fault = None

    def kill_before_objects_are_saved(self):
        self.kill_at(Delta)

    def kill_before_snapshots_are_saved(self):
        self.kill_at(History)

    def kill_at(self, part):
        with mock.patch.object(part, "save", side_effect=Killed), pytest.raises(Killed):
            self.source.poll()
        Source.objects.update(leased_until=None)

    def put(self, objects):
        self.objects |= {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}
        self.server.put(objects)

    def some(self, items):
        return self.random.sample(items, min(len(items), 3))


def without_history(source):
    """Upgrades, rollouts and the start of a finding rest on earlier readings, which a fresh source lacks."""
    clusters = {
        name: replace(undated(found), upgrade=found.upgrade.target_version, rollout=None)
        for name, found in source.clusters.items()
    }
    return clusters, {name: undated(found) for name, found in source.classes.items()}


def undated(report):
    return replace(report, findings=tuple(replace(finding, since=None) for finding in report.findings))


@pytest.mark.parametrize("seed", SEEDS)
def test_polls_converge_on_a_fresh_full_read(transactional_db, server, relay, tmp_path, seed):
    source = PolledSource(relay.kubeconfig(tmp_path / "relayed"))
    direct = server.kubeconfig(tmp_path / "direct")
    world = World(seed, server, relay, source)
    world.put(cluster("base"))
    world.edit_class()
    assert source.poll().state == "Ok"

    restarts = [world.expire_cursors, world.change_while_down]
    kills = [world.kill_before_objects_are_saved, world.kill_before_snapshots_are_saved]
    events = [*restarts, *2 * [*kills, world.change, world.change_during_a_poll, world.break_some_requests]]
    world.random.shuffle(events)
    for step, event in enumerate(events):
        world.change()
        event()
        if world.random.random() < 0.5:
            world.change()
        fresh = PolledSource(direct, f"fresh-{step}")
        assert source.poll().state == fresh.poll().state == "Ok"
        assert source.records == fresh.records, event.__name__
        assert without_history(source) == without_history(fresh), event.__name__
        assert source.row.warnings == fresh.row.warnings
