"""Asks a dashboard's gate. It reads few keys, and enums as text, so that it works with other releases."""

from collections.abc import Mapping

from collector.remote.client import get
from collector.reports import Report


class Wait(Report, frozen=True):
    reason: str
    message: str


class Upgrade(Report, frozen=True):
    state: str
    percent: int | None
    waiting_on: tuple[Wait, ...]


class Machine(Report, frozen=True):
    name: str
    value: str | None


class Part(Report, frozen=True):
    kind: str | None
    name: str | None
    version: str
    reason: str


class Accepted(Report, frozen=True):
    source: str
    namespace: str
    name: str
    parts: tuple[Part, ...]


class Cluster(Report, frozen=True):
    source: str
    namespace: str
    name: str
    reason: str
    upgrade: Upgrade
    rollout: Upgrade | None = None
    health: str = ""
    machines_in_the_way: tuple[Machine, ...] = ()
    machines_in_the_way_total: int = 0


class Doubt(Report, frozen=True):
    message: str


class Scope(Report, frozen=True):
    sources: tuple[str, ...]
    limited: bool
    source_namespaces: dict[str, tuple[str, ...]] = {}


class Answer(Report, frozen=True):
    verdict: str
    reason: str
    counted: int
    done: int
    scope: Scope
    blocking: tuple[Cluster, ...]
    skipped: tuple[Cluster, ...]
    missing_sources: tuple[Doubt, ...]
    # The time of the answer, on the dashboard's clock.
    at: str
    warnings: tuple[str, ...] = ()
    accepted: tuple[Accepted, ...] = ()
    accepted_total: int = 0
    done_unhealthy: tuple[Cluster, ...] = ()
    done_unhealthy_total: int = 0
    plan: str | None = None
    # None from a dashboard that is too old to take `readAfter`.
    awaited_sources: tuple[str, ...] | None = None


def ask(base: str, query: Mapping[str, object]) -> Answer:
    return get(base, "gate", query, Answer)
