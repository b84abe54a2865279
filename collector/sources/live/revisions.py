"""Asks an API server which revisions of a kind it holds."""

import re
import threading
import time
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from collector.objects.kinds import Kind
from collector.sources.live import replies
from collector.sources.live.client import Connection
from collector.sources.live.cursors import Witness
from collector.sources.live.failures import RequestError
from collector.sources.live.target import METADATA_LIST, Target

CACHE_SETTLE_SECONDS = 0.05
NOBODY = Witness("default", "capiscope-probe", 0)
_TOO_OLD = re.compile(r"too old resource version: \d+ \((\d+)\)")


class Goal(NamedTuple):
    """The revision that a read must reach to be current."""

    # 0 if the server does not tell.
    revision: int
    # By the monotonic clock.
    asked_at: float
    etcd_revision: int = 0
    witness_changed: bool = False


class Ceiling(NamedTuple):
    """Whatever was read at this revision or a lower one is no newer than this time."""

    revision: int
    # By the monotonic clock.
    at: float


class SharedGoals:
    """One goal for all namespaces of a kind, so that each further namespace costs one request."""

    def __init__(self) -> None:
        self._locks: dict[Kind, threading.Lock] = {}
        self._answers: dict[Kind, Goal | RequestError] = {}

    def of(self, connection: Connection, target: Target) -> Goal:
        with self._locks.setdefault(target.kind, threading.Lock()):
            answer = self._answers.get(target.kind)
            if isinstance(answer, RequestError):
                raise copy(answer)
            try:
                goal = answer or ask_goal(connection, target, NOBODY)
            except RequestError as failure:
                self._answers[target.kind] = copy(failure)
                raise
            # A refusal in this namespace says nothing of the others.
            if goal.revision:
                self._answers[target.kind] = goal
            return goal


def ask_goal(connection: Connection, target: Target, witness: Witness) -> Goal:
    asked_at = time.monotonic()
    try:
        stored, witnessed = _look_up(connection, target, witness)
        cached = _cache_revision(connection, target, witness, stored)
    except RequestError as failure:
        if failure.status not in (403, 404):
            raise
        # The list will tell whether this holds for the whole scope.
        return Goal(0, asked_at)
    return Goal(cached and max(cached, witnessed), asked_at, stored, witnessed != witness.revision)


def ask_ceiling(connection: Connection, target: Target) -> Ceiling | None:
    """None if the server does not tell."""
    try:
        stored, _ = _look_up(connection, target, NOBODY)
    except RequestError:
        return None
    return Ceiling(stored, time.monotonic()) if stored else None


def cache_start(connection: Connection, target: Target, seconds: float) -> int:
    """The oldest revision that can be watched from, or 0 if the server does not tell.

    The server names this revision when it refuses an older one.
    """
    query: dict[str, str | int] = {"watch": "true", "resourceVersion": 1, "timeoutSeconds": 1}
    start = 0
    with connection.get(target.path, query, accept=target.watch_format, seconds=seconds) as body:
        # Reading to the end keeps the connection, and so the API server replica, for the next request.
        for event in replies.events(body):
            if not (refusal := _TOO_OLD.match(str(event.object.get("message")))):
                return 0
            start = number(refusal[1])
    return start


def _cache_revision(connection: Connection, target: Target, witness: Witness, stored: int) -> int:
    """etcd's revision counts writes to every kind, so a cache can be below it and lack nothing.

    From Kubernetes 1.31, with a recent etcd, the look-up in storage has brought the cache level with it.
    Elsewhere a cache that stands still is taken to be up to date.
    """
    previous = None
    while True:
        cached, _ = _look_up(connection, target, witness, resourceVersion="0")
        if cached == previous or cached >= stored:
            return cached
        previous = cached
        time.sleep(CACHE_SETTLE_SECONDS)


def _look_up(connection: Connection, target: Target, witness: Witness, **query: str) -> tuple[int, int]:
    """The server's revision, and the witness's. A list of one name costs the server one key."""
    path = target.path_in(target.namespace or witness.namespace)
    selector = {"fieldSelector": f"metadata.name={witness.name}"}
    found: list[Witness] = []
    with connection.get(path, {**selector, **query}, accept=METADATA_LIST) as body:
        metadata = replies.read_list(body, lambda item: found.append(witness_of(item)))
    witnessed = next((item.revision for item in found if item.name == witness.name), 0)
    return number(metadata.resource_version), witnessed


def number(resource_version: object) -> int:
    """0 for one that is not a number of 64 bits, which leaves listing as the only way to read."""
    text = str(resource_version)
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def witness_of(item: dict[str, Any]) -> Witness:
    with suppress(KeyError, TypeError, AttributeError):
        metadata = item["metadata"]
        revision = number(metadata.get("resourceVersion"))
        return Witness(str(metadata.get("namespace", "")), str(metadata.get("name", "")), revision)
    return Witness("", "", 0)
