"""Brings one kind up to date: by a short watch, by comparing revisions, or else by a list.

A watch never says that it has caught up, and one that ends or stays silent proves nothing. So the server is
first asked which revision it has reached, the goal, and a watch counts only once it has delivered an event
or a bookmark from that revision or later. A watch of one namespace may get neither, so there the objects'
revisions are listed and compared with those that are known.

A kind is listed again when its revision has expired or gone backwards, the server's cache has started anew,
or the last object seen differs with no event to explain it. So it is when the server's URL or CA, the served
version, the namespaces or the record format change.
"""

import math
import threading
import time
from collections.abc import Callable
from copy import copy
from typing import Any

from msgspec.structs import replace

from collector.objects.parse import parse
from collector.objects.reading import Batch
from collector.objects.records import Record
from collector.sources.live import replies
from collector.sources.live.changes import Changes, note
from collector.sources.live.client import Client, Connection
from collector.sources.live.cursors import Cursor, Witness
from collector.sources.live.failures import CacheStarting, RequestError, TimedOut
from collector.sources.live.identity import identifies
from collector.sources.live.replies import Event
from collector.sources.live.revisions import (
    NOBODY,
    Ceiling,
    Goal,
    SharedGoals,
    ask_ceiling,
    ask_goal,
    cache_start,
    number,
    witness_of,
)
from collector.sources.live.target import METADATA_LIST

# Every kind is listed in full this often, in case a watch missed something.
RELIST_SECONDS = 3600
# The server sends a bookmark two seconds before a watch ends, so this is the shortest that gets one.
WATCH_SECONDS = 3
WATCH_DEADLINE_SECONDS = 10
FRUITLESS_WATCHES = 2
# Objects written in one etcd transaction share a revision, so more may follow the first event at the goal.
SAME_REVISION_SECONDS = 0.3
# Up to this many objects of a kind in a named namespace, comparing revisions is quicker than a watch.
FEW_OBJECTS = 250
# The server picks a list's revision as the request arrives, long before it sends a large list's first byte.
HEAD_START_SECONDS = 0.05
REMEMBERED_CACHES = 5
PAGE_SIZE = 500
PAGED_ATTEMPTS = 3
# 504 is how a cache says that it is behind, and 400 or 422 that it knows no such request.
_CACHE_CANNOT_LIST = (400, 410, 422, 504)


class HistoryRewritten(Exception):
    """The cluster was restored or replaced, so no cursor into it can be trusted."""


class _Silent(Exception):
    """A watch of one namespace ended short of the goal, as it does when the last write was elsewhere."""


class Follower:
    # Borrowed while it catches up.
    _connection: Connection

    def __init__(self, client: Client, start: Cursor) -> None:
        self.target = start.target
        self.start = start
        self.cursor = start
        self.failure: RequestError | None = None
        # Why the watch failed, if the kind had to be listed instead.
        self.watch_failure: RequestError | None = None
        # By the monotonic clock.
        self.asked_at = self._fixed_at = -math.inf
        self._list_asked_at = math.inf
        # Set once the server starts to answer. After that, `_fixed_at` changes only if the answer fails.
        self._under_way = threading.Event()
        self._ceiling: Ceiling | None = None
        self._client = client
        self._listed = False
        # None stands for an object that is gone, or no longer of interest.
        self._records: dict[str, Record | None] = {}

    def catch_up(self, goals: SharedGoals) -> None:
        """Reads the kind as of some moment between `asked_at` and `fixed_at`. May be called again."""
        self.asked_at = time.monotonic()
        try:
            with self._client.connect() as self._connection:
                try:
                    self._catch_up(goals)
                except CacheStarting:
                    self._list_from_etcd()
        except RequestError as failure:
            # Without its traceback, which would keep half a list in memory until a full garbage collection.
            self.failure = copy(failure)
        finally:
            self._under_way.set()

    def wait_until_fixed(self) -> None:
        """While another thread catches up: waits until `fixed_at` will most likely prove to be past."""
        while not self._under_way.wait(HEAD_START_SECONDS):
            # Namespaces are left out: there may be hundreds, and this asks for them one by one.
            if not self.target.namespace and time.monotonic() - self._list_asked_at > HEAD_START_SECONDS:
                with self._client.connect() as connection:
                    self._ceiling = ask_ceiling(connection, self.target)
                if self._ceiling is None:
                    self._under_way.wait()
                return

    @property
    def fixed_at(self) -> float:
        """By the monotonic clock. What was read is no newer than this."""
        if self._ceiling and 0 < self.cursor.revision <= self._ceiling.revision:
            return min(self._ceiling.at, self._fixed_at)
        return self._fixed_at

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

    def _catch_up(self, goals: SharedGoals) -> None:
        if self.target.namespace and len(self.cursor.revisions or ()) <= FEW_OBJECTS:
            goal = self._aim_at(goals.of(self._connection, self.target))
            if not (self._can_resume(goal) and self._is_unchanged(goal)):
                self._list(goal.revision)
            return
        goal = self._aim_at(ask_goal(self._connection, self.target, self.cursor.witness or NOBODY))
        stays_empty = self.cursor.revision and not self.cursor.witness
        start = self._cache_start() if goal.revision and not stays_empty else None
        if start is not None and self._can_resume(goal) and self._resume(goal, start):
            return
        if not (self.target.namespace and self._can_resume(goal) and self._is_unchanged(goal)):
            self._list(goal.revision)
        if start and start not in self.cursor.cache_starts:
            starts = (*self.cursor.cache_starts, start)[-REMEMBERED_CACHES:]
            self.cursor = replace(self.cursor, cache_starts=starts)

    def _aim_at(self, goal: Goal) -> Goal:
        if 0 < goal.etcd_revision < self.cursor.revision:
            raise HistoryRewritten
        self.asked_at, self._fixed_at = goal.asked_at, time.monotonic()
        return goal

    def _can_resume(self, goal: Goal) -> bool:
        cursor = self.cursor
        # The first release's cursors have neither revisions nor uids.
        if (self.target.namespace and cursor.revisions is None) or (
            identifies(self.target.kind) and cursor.uids is None
        ):
            return False
        # A kind with no witness is empty, and costs less to list than to watch.
        return bool(goal.revision and cursor.revision and cursor.witness) and (
            abs(time.time() - cursor.listed_at) < RELIST_SECONDS
        )

    def _is_unchanged(self, goal: Goal) -> bool:
        """Whether the namespace holds exactly the known objects, at their known revisions."""
        query = _not_older_than(max(goal.revision, self.cursor.revision))
        found: list[Witness] = []
        try:
            with self._connection.get(self.target.path, query, accept=METADATA_LIST) as body:
                metadata = replies.read_list(body, lambda item: found.append(witness_of(item)))
        except RequestError as failure:
            if failure.status not in _CACHE_CANNOT_LIST:
                raise
            return False
        if metadata.continue_token or {item.name: item.revision for item in found} != self.cursor.revisions:
            return False
        self._fixed_at = time.monotonic()
        self.cursor = replace(self.cursor, revision=number(metadata.resource_version))
        return True

    def _cache_start(self) -> int | None:
        """None if the kind cannot be watched."""
        try:
            return cache_start(self._connection, self.target, WATCH_DEADLINE_SECONDS)
        except RequestError as failure:
            if failure.status == 429:
                raise
            if failure.status == 410:
                return 0
            # A first read lists in any case.
            self.watch_failure = failure if self.cursor.revision else None
            return None

    def _resume(self, goal: Goal, cache_start: int) -> bool:
        """Whether watching has brought the kind to the goal.

        After a restore, etcd gives the same revisions to other writes, and a watch from the cursor would
        skip those. So the watch starts at a point that shows the history to be the known one: before the
        last known change, which must come again, or else at the start of a cache that was listed from.
        """
        start = self.cursor
        replays_witness = 0 < cache_start < start.changed_at
        if cache_start and not replays_witness and cache_start not in start.cache_starts:
            return False
        after = start.changed_at - 1 if replays_witness else cache_start or start.revision
        changes = Changes(start, awaits_witness=replays_witness)
        try:
            # With no write since the cursor, the witness is all that is left to see.
            idle = replays_witness and goal.revision <= start.revision
            self._watch(after, goal.revision, changes.take, lambda: idle and not changes.awaits_witness)
        except _Silent:
            self._keep(changes, start.revision)
            return False
        except RequestError as failure:
            if failure.status == 429:
                raise
            if failure.status != 410:
                self.watch_failure = failure
            return False
        if changes.awaits_witness:
            return False
        if goal.witness_changed and not changes.touched_witness:
            raise HistoryRewritten
        self._keep(changes, max(goal.revision, start.revision))
        return True

    def _keep(self, changes: Changes, revision: int) -> None:
        self._records |= changes.records
        self.cursor = replace(changes.cursor, revision=revision)

    def _watch(
        self, after: int, goal: int, take: Callable[[Event], None], enough: Callable[[], bool]
    ) -> None:
        """Hands over every change up to the goal, or raises RequestError or _Silent."""
        fruitless = 0
        while fruitless < FRUITLESS_WATCHES:
            query: dict[str, str | int] = {
                "watch": "true",
                "resourceVersion": after,
                "allowWatchBookmarks": "true",
                "timeoutSeconds": WATCH_SECONDS,
            }
            revision = after
            try:
                with self._connection.get(
                    self.target.path, query, accept=self.target.watch_format, seconds=WATCH_DEADLINE_SECONDS
                ) as body:
                    self._under_way.set()
                    if after >= goal:
                        return
                    for event in replies.events(body):
                        revision = _event_revision(event)
                        if revision > goal or (revision == goal and event.type == "BOOKMARK"):
                            return
                        if event.type != "BOOKMARK":
                            take(event)
                        if enough():
                            return
                        if revision == goal:
                            self._connection.end_when_quiet(SAME_REVISION_SECONDS)
            except TimedOut:
                if revision != goal or after == goal:
                    raise
            if revision == goal:
                return
            if self.target.namespace:
                raise _Silent
            # The stream may have ended between two events of one revision.
            fruitless += revision - 1 <= after
            after = max(after, revision - 1)
        raise RequestError("it never caught up. Check that no proxy holds back streamed replies.")

    def _list(self, goal: int) -> None:
        # From the server's cache, which costs it a fifth of paging, but never older than what is stored.
        if oldest := max(goal, self.cursor.revision):
            try:
                return self._list_pages(_not_older_than(oldest))
            except RequestError as failure:
                if failure.status not in _CACHE_CANNOT_LIST:
                    raise
        return self._list_from_etcd()

    def _list_from_etcd(self) -> None:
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
        cursor = Cursor(
            self.target,
            cache_starts=self.cursor.cache_starts,
            revisions={} if self.target.namespace else None,
            uids={} if identifies(self.target.kind) else None,
        )

        def take(item: dict[str, Any]) -> None:
            nonlocal newest
            witness = witness_of(item)
            note(cursor, witness, item)
            if newest is None or witness.revision > newest.revision:
                newest = witness
            if (record := parse(item, self.target.kind)) is not None:
                records[record.key] = record

        self._list_asked_at = time.monotonic()
        while True:
            with self._connection.get(
                self.target.path, query, accept=self.target.list_format, seconds=math.inf
            ) as body:
                if "continue" not in query:
                    self._fixed_at = time.monotonic()
                    self._under_way.set()
                metadata = replies.read_list(body, take)
            if not metadata.continue_token:
                break
            query = {"limit": PAGE_SIZE, "continue": metadata.continue_token}
        self._records, self._listed = records, True
        revision = number(metadata.resource_version)
        self.cursor = replace(cursor, revision=revision, listed_at=time.time(), witness=newest)


def _not_older_than(revision: int) -> dict[str, str | int]:
    return {"resourceVersion": revision, "resourceVersionMatch": "NotOlderThan"}


def _event_revision(event: Event) -> int:
    if event.type == "ERROR":
        code = number(event.object.get("code"))
        raise RequestError(f"the API server ended it with status {code}. Check its health.", code)
    if not (revision := witness_of(event.object).revision):
        raise RequestError("an event has no resourceVersion. Check any proxy in front of the API server.")
    return revision
