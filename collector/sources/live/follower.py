"""Brings one kind up to date: by a short watch from its last cursor, or else by a list.

A watch never says that it has caught up, and one that ends proves nothing. So the server is first asked
which revision it has reached, the goal, and a watch counts only once it has delivered an event or a
bookmark from that revision or later.
"""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import Any, NamedTuple

from collector.objects.parse import parse
from collector.objects.reading import Batch
from collector.objects.records import Record, object_key
from collector.sources.live import replies
from collector.sources.live.client import Connection
from collector.sources.live.cursors import Cursor, Witness
from collector.sources.live.failures import RequestError, TimedOut
from collector.sources.live.replies import Event
from collector.sources.live.target import METADATA_LIST

# Every kind is listed in full this often, in case a watch missed something.
RELIST_SECONDS = 3600
# The server sends a bookmark two seconds before a watch ends, so this is the shortest that gets one.
WATCH_SECONDS = 3
WATCH_DEADLINE_SECONDS = 10
QUIET_SECONDS = 2
FRUITLESS_WATCHES = 2
# Objects written in one etcd transaction share a revision, so more may follow the first event at the goal.
SAME_REVISION_SECONDS = 0.3
CACHE_SETTLE_SECONDS = 0.05
PAGE_SIZE = 500
PAGED_ATTEMPTS = 3

_NOBODY = Witness("default", "capiscope-probe", 0)


class HistoryRewritten(Exception):
    """The cluster was restored or replaced, so no cursor into it can be trusted."""


class _Goal(NamedTuple):
    # 0 if the server does not tell.
    revision: int
    witness_changed: bool = False


class Follower:
    def __init__(self, connection: Connection, start: Cursor) -> None:
        self.target = start.target
        self.start = start
        self.cursor = start
        self.failure: RequestError | None = None
        # Why the watch failed, if the kind had to be listed instead.
        self.watch_failure: RequestError | None = None
        # By the monotonic clock.
        self.asked_at = self.fixed_at = -math.inf
        # Set once the server starts to answer. After that, `fixed_at` changes only if the answer fails.
        self.under_way = threading.Event()
        self._connection = connection
        self._listed = False
        # None stands for an object that is gone, or no longer of interest.
        self._records: dict[str, Record | None] = {}

    def catch_up(self) -> None:
        """Reads the kind as of some moment between `asked_at` and `fixed_at`. May be called again."""
        try:
            self.asked_at = time.monotonic()
            goal = self._probe()
            self.fixed_at = time.monotonic()
            if not (goal.revision and self._can_resume() and self._resume(goal)):
                self._list(goal.revision)
        except RequestError as failure:
            # Without its traceback, which would keep half a list in memory until a full garbage collection.
            self.failure = copy(failure)
        finally:
            self.under_way.set()
            self._connection.close()

    def batch(self) -> Batch:
        """The records that were read. After a failure, a batch that changes nothing."""
        records = {} if self.failure else self._records
        # A kind that stayed empty is sent as "no changes", so the store need not compare its records.
        stayed_empty = bool(self.start.revision) and not (self.start.witness or self.cursor.witness)
        return Batch(
            group=self.target.kind.group,
            kind=self.target.kind.kind,
            version=self.target.version,
            namespace=self.target.namespace,
            records=[record for record in records.values() if record is not None],
            deleted=[key for key, record in records.items() if record is None],
            changes_only=self.failure is not None or not self._listed or stayed_empty,
        )

    def _can_resume(self) -> bool:
        # A kind with no witness is empty, and costs less to list than to watch.
        cursor = self.cursor
        return bool(cursor.revision and cursor.witness) and (
            abs(time.time() - cursor.listed_at) < RELIST_SECONDS
        )

    def _probe(self) -> _Goal:
        witness = self.cursor.witness or _NOBODY
        try:
            stored, witnessed = self._look_up(witness)
            cached = self._cache_revision(witness, stored)
        except RequestError as failure:
            if failure.status not in (403, 404):
                raise
            # The list will tell whether this holds for the whole scope.
            return _Goal(0)
        if 0 < stored < self.cursor.revision:
            raise HistoryRewritten
        return _Goal(cached and max(cached, witnessed), witnessed != witness.revision)

    def _cache_revision(self, witness: Witness, stored: int) -> int:
        """etcd's revision counts writes to every kind, so a cache can be below it and lack nothing.

        From Kubernetes 1.31, with a recent etcd, the look-up in storage has brought the cache level with it.
        Elsewhere a cache that stands still is taken to be up to date.
        """
        previous = None
        while previous != (cached := self._look_up(witness, resourceVersion="0")[0]) and cached < stored:
            previous = cached
            time.sleep(CACHE_SETTLE_SECONDS)
        return cached

    def _look_up(self, witness: Witness, **query: str) -> tuple[int, int]:
        """The server's revision, and the witness's. A list of one name costs the server one key."""
        path = self.target.path_in(self.target.namespace or witness.namespace)
        selector = {"fieldSelector": f"metadata.name={witness.name}"}
        found: list[Witness] = []
        with self._connection.get(path, {**selector, **query}, accept=METADATA_LIST) as body:
            metadata = replies.read_list(body, lambda item: found.append(_witness(item)))
        witnessed = next((item.revision for item in found if item.name == witness.name), 0)
        return _number(metadata.resource_version), witnessed

    def _resume(self, goal: _Goal) -> bool:
        """Whether watching has brought the kind to the goal."""
        start, witness = self.cursor, self.cursor.witness
        changed: set[tuple[str, str]] = set()

        def take(event: Event) -> None:
            nonlocal witness
            witness, kind = _witness(event.object), self.target.kind
            changed.add((witness.namespace, witness.name))
            key = object_key(kind.group, kind.kind, witness.namespace, witness.name)
            if event.type == "DELETED":
                self._records[key] = None
                witness = Witness(witness.namespace, witness.name, 0)
            else:
                self._records[key] = parse(event.object, kind)

        try:
            reached = self._watch(start.revision, goal.revision, take)
        except RequestError as failure:
            if failure.status == 429:
                raise
            if failure.status != 410:
                self.watch_failure = failure
            return False
        if (
            goal.witness_changed
            and start.witness
            and (start.witness.namespace, start.witness.name) not in changed
        ):
            raise HistoryRewritten
        self.cursor = Cursor(self.target, reached, start.listed_at, witness)
        return True

    def _watch(self, after: int, goal: int, take: Callable[[Event], None]) -> int:
        """Hands over every change up to the goal, or raises RequestError. Gives the revision to resume at."""
        fruitless = 0
        while fruitless < FRUITLESS_WATCHES:
            query: dict[str, str | int] = {
                "watch": "true",
                "resourceVersion": after,
                "allowWatchBookmarks": "true",
                "timeoutSeconds": WATCH_SECONDS,
            }
            revision = after
            asked_at = heard_at = time.monotonic()
            try:
                with self._connection.get(
                    self.target.path, query, accept=self.target.watch_format, seconds=WATCH_DEADLINE_SECONDS
                ) as body:
                    self.under_way.set()
                    # With nothing to fetch, the request has still shown whether watching is allowed.
                    if after >= goal:
                        return after
                    heard_at = time.monotonic()
                    for event in replies.events(body):
                        revision = _event_revision(event)
                        if revision > goal or (revision == goal and event.type == "BOOKMARK"):
                            return goal
                        if event.type != "BOOKMARK":
                            take(event)
                        if revision == goal:
                            self._connection.end_when_quiet(SAME_REVISION_SECONDS)
                        heard_at = time.monotonic()
            except TimedOut:
                if revision != goal or after == goal:
                    raise
            if revision == goal:
                return goal
            now = time.monotonic()
            if self.target.namespace and now - asked_at >= WATCH_SECONDS and now - heard_at >= QUIET_SECONDS:
                # If the write at the goal was in another namespace, the server sends neither it nor a
                # bookmark. Silence until the agreed end has to do, and the next poll asks from here again.
                return revision
            # The stream may have ended between two events of one revision.
            fruitless += revision - 1 <= after
            after = max(after, revision - 1)
        raise RequestError("it never caught up. Check that no proxy holds back streamed replies.")

    def _list(self, goal: int) -> None:
        # From the server's cache, which costs it a fifth of paging, but never older than what is stored.
        if oldest := max(goal, self.cursor.revision):
            try:
                return self._list_pages({"resourceVersion": oldest, "resourceVersionMatch": "NotOlderThan"})
            except RequestError as failure:
                # 504 is how a cache says that it is behind, and 400 or 422 that it knows no such request.
                if failure.status not in (400, 410, 422, 504):
                    raise
        for _ in range(PAGED_ATTEMPTS - 1):
            try:
                return self._list_pages({"limit": PAGE_SIZE})
            except RequestError as failure:
                # The snapshot behind the pages was compacted away.
                if failure.status != 410:
                    raise
        return self._list_pages({"limit": PAGE_SIZE})

    def _list_pages(self, query: dict[str, str | int]) -> None:
        records: dict[str, Record | None] = {}
        newest: Witness | None = None

        def take(item: dict[str, Any]) -> None:
            nonlocal newest
            witness = _witness(item)
            if newest is None or witness.revision > newest.revision:
                newest = witness
            if (record := parse(item, self.target.kind)) is not None:
                records[record.key] = record

        while True:
            with self._connection.get(
                self.target.path, query, accept=self.target.list_format, seconds=math.inf
            ) as body:
                if "continue" not in query:
                    self.fixed_at = time.monotonic()
                    self.under_way.set()
                metadata = replies.read_list(body, take)
            if not metadata.continue_token:
                break
            query = {"limit": PAGE_SIZE, "continue": metadata.continue_token}
        self._records, self._listed = records, True
        self.cursor = Cursor(self.target, _number(metadata.resource_version), time.time(), newest)


def _number(resource_version: object) -> int:
    """0 for one that is not a number of 64 bits, which leaves listing as the only way to read."""
    text = str(resource_version)
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def _witness(item: dict[str, Any]) -> Witness:
    with suppress(KeyError, TypeError, AttributeError):
        metadata = item["metadata"]
        revision = _number(metadata.get("resourceVersion"))
        return Witness(str(metadata.get("namespace", "")), str(metadata.get("name", "")), revision)
    return Witness("", "", 0)


def _event_revision(event: Event) -> int:
    if event.type == "ERROR":
        code = _number(event.object.get("code"))
        raise RequestError(f"the API server ended it with status {code}. Check its health.", code)
    if not (revision := _witness(event.object).revision):
        raise RequestError("an event has no resourceVersion. Check any proxy in front of the API server.")
    return revision
