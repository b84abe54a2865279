"""The URLs that the `pages` part asks for, and their targets."""

import re
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

from tests.benchmarks.varied import GOAL

SOURCES = [f"mgmt-{number}" for number in range(10)]
TARGET_MS, WIDER_TARGET_MS, METRICS_TARGET_MS = 100, 200, 500
# The first ring has passed, the second is soaking, and the third has begun early.
_SOAKS = {"dev": "2d", "staging": "7d", "prod": "2d"}
PLANS = [
    {
        "name": "wave",
        "version": GOAL,
        "rings": [{"name": env, "selector": f"env={env}", "soak": soak} for env, soak in _SOAKS.items()],
    }
]
_FILTERS = (
    *(f"source={SOURCES[0]}", "namespace=payments", "class=aws-standard", "provider=AWS", "version=v1.36"),
    *("state=Stalled", "health=Healthy", "finding=EndOfLife", "sort=-version"),
    "selector=env%3Dprod,region+in+(euw1,use1)",
)
_MACHINE_FILTERS = ("runtime=containerd", "role=Worker", "selector=env%3Dprod", "sort=-created")
# These are timed with nothing kept: scrapes are further apart than polls, and scripts ask about other times.
UNKEPT = ("`/metrics`", "`at=` in JSON, each time another")
_NEW_TIMES = count(1)


class Landmarks(NamedTuple):
    quiet_cluster: str
    noisy_cluster: str
    last_event_at: datetime
    last_event: int

    def ago(self, days):
        return f"{self.last_event_at - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"

    def with_a_new_time(self, path):
        return re.sub(r"(at=[^&]+)Z", lambda found: f"{found[1]}.{next(_NEW_TIMES):06}Z", path)


def groups_of(fleet):
    """By name: paths, the slowest of which gives the figure, and the target if there is one."""
    cluster, past, wave = fleet.quiet_cluster, f"at={fleet.ago(30)}", f"version={GOAL}"
    return {
        "fleet page": (["/"], TARGET_MS),
        "search": (["/?q=ledger+prod"], TARGET_MS),
        "each filter": ([f"/?{query}" for query in _FILTERS], TARGET_MS),
        "a cluster": ([f"/{cluster}", f"/api/v1/{cluster}", f"/{fleet.noisy_cluster}"], TARGET_MS),
        "summary": (["/api/v1/summary"], TARGET_MS),
        "wave": ([f"/wave?{wave}", f"/api/v1/wave?{wave}"], TARGET_MS),
        "gate": ([f"/api/v1/gate?{wave}"], TARGET_MS),
        "gate with a soak": ([f"/api/v1/gate?{wave}&soak=2d"], None),
        "plan": (["/plans/wave", "/api/v1/plans/wave", "/plans", "/plans/wave/clusters"], WIDER_TARGET_MS),
        "a JSON page": (["/api/v1/clusters"], TARGET_MS),
        "`at=`": ([f"/?{past}", f"/api/v1/summary?{past}", f"/{cluster}?{past}"], TARGET_MS),
        "`at=` in JSON, each time another": (
            [f"/api/v1/summary?{past}", f"/api/v1/clusters?{past}"],
            TARGET_MS,
        ),
        "Machines": (["/machines", "/api/v1/machines"], WIDER_TARGET_MS),
        "Machines, search": (["/machines?q=i-0123456789", "/machines?q=ledger+prod"], WIDER_TARGET_MS),
        "Machines, each filter": ([f"/machines?{query}" for query in _MACHINE_FILTERS], WIDER_TARGET_MS),
        "Machines, `at=`": ([f"/machines?{past}"], WIDER_TARGET_MS),
        "changes": ([f"/changes?{query}" for query in _event_queries(fleet)], TARGET_MS),
        "events in JSON": (["/api/v1/events", "/api/v1/events?after=0&q=nothing"], TARGET_MS),
        "`/metrics`": (["/metrics"], METRICS_TARGET_MS),
    }


def _event_queries(fleet):
    """Some match nothing, which takes longest."""
    past, name = fleet.ago(200), fleet.quiet_cluster.rpartition("/")[2]
    return (
        *(
            "",
            "since=12h",
            f"until={past}",
            f"at={past}",
            f"before={past}_1",
            f"after={fleet.last_event // 2}",
        ),
        *(f"source={SOURCES[0]}", "namespace=payments", f"name={name}", "label.team=payments"),
        *("type=UpgradeStalled&type=UpgradeHeld", "type=SourceFailed", "health=Healthy", "state=Drifted"),
        *("q=nothing", "selector=team%3Dnobody", "provider=None", "namespace=payments&version=v1.2"),
        "type=UpgradeHeld&type=RolloutHeld&class=none",
    )


def history_pairs(fleet):
    """Two paths that differ in how much history lies behind them."""
    return {
        "`at=` with a month and a year of history before it": [
            f"/?at={fleet.ago(days)}" for days in (335, 2)
        ],
        "a cluster with a snapshot an hour, after two months and a year": [
            f"/{fleet.noisy_cluster}?at={fleet.ago(days)}" for days in (305, 2)
        ],
    }
