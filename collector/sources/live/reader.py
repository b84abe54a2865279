"""One poll of a live source."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial

from collector.objects.kinds import OPTIONAL_KINDS
from collector.objects.reading import Batch, Gap, Reading, SourceError
from collector.sources.live import identity, plugins
from collector.sources.live.client import Client
from collector.sources.live.credentials import endpoint
from collector.sources.live.cursors import Cursor, Cursors, Need
from collector.sources.live.failures import RequestError, Unauthorized
from collector.sources.live.follower import Follower, HistoryRewritten
from collector.sources.live.plan import Plan, namespace_of, needs_after, no_cluster_api
from collector.sources.live.readers import Readers, finish
from collector.sources.live.revisions import SharedGoals
from collector.sources.live.target import Target
from collector.sources.spec import SourceSpec

logger = logging.getLogger(__name__)

# Read before the kinds that hold target versions, so that no target is older than the Machines beside it.
READ_FIRST = ("Machine", "Node")


def read(spec: SourceSpec, cursors: bytes = b"") -> Reading:
    """What changed since the reading that gave these cursors; without any, everything."""
    deadline = time.monotonic() + spec.timeout.total_seconds()
    may_be_revoked = plugins.remembers(spec.name)
    try:
        return _read(spec, cursors, deadline)
    except Unauthorized:
        plugins.forget(spec.name)
        if not may_be_revoked:
            raise
    return _read(spec, cursors, deadline)


def _read(spec: SourceSpec, data: bytes, deadline: float) -> Reading:
    server = endpoint(spec)
    cursors = Cursors.decode(data, server.identity)
    try:
        with Client(server, deadline) as client:
            return _Poll(client, spec, cursors).run()
    except HistoryRewritten:
        cursors = cursors.rewound(server.identity)
    try:
        with Client(server, deadline) as client:
            return _Poll(client, spec, cursors).run()
    except HistoryRewritten:
        raise SourceError(
            f"The answers of {server.address} contradict each other. Check that it is one cluster's address."
        ) from None


class _Poll:
    def __init__(self, client: Client, spec: SourceSpec, cursors: Cursors) -> None:
        self._client = client
        self._spec = spec
        self._cursors = cursors
        self._starts = {cursor.target: cursor for cursor in cursors.entries}
        self._plan = Plan(client, spec.namespaces, cursors)
        self._followers: dict[Target, Follower] = {}

    def run(self) -> Reading:
        with Readers() as pool:
            return self._run(pool)

    def _run(self, pool: Readers) -> Reading:
        plan = self._plan
        machines = self._follow(target for target in plan.targets if target.kind.kind in READ_FIRST)
        machines_read = _catch_up(pool, machines)
        for follower in machines:
            follower.wait_until_fixed()

        needs = {key: value for key, value in self._cursors.needs.items() if plan.reaches(namespace_of(key))}
        specs = self._follow([*plan.targets, *plan.referred_to(needs)[0]])
        finish(_catch_up(pool, specs))
        specs += self._follow_references(pool, specs, needs)
        finish(machines_read)

        # Machines are newer than the specs if their watch gave way to a list, or their list was held up.
        newest = max((follower.fixed_at for follower in machines), default=-math.inf)
        if older := [follower for follower in specs if follower.asked_at < newest and not follower.failure]:
            finish(_catch_up(pool, older))
            self._follow_references(pool, specs, needs)
        needs = needs_after((follower.batch() for follower in specs), needs)
        return self._reading(*plan.referred_to(needs), needs)

    def _follow(self, targets: Iterable[Target]) -> list[Follower]:
        """Creates and returns a Follower for each target that has none yet."""
        new = {
            target: Follower(self._client, self._starts.get(target) or Cursor(target))
            for target in dict.fromkeys(targets)
            if target not in self._followers
        }
        self._followers |= new
        return list(new.values())

    def _follow_references(
        self, pool: Readers, specs: list[Follower], needs: dict[str, list[Need]]
    ) -> list[Follower]:
        """Reads the kinds that Clusters refer to for the first time in this poll."""
        referred, _ = self._plan.referred_to(needs_after((follower.batch() for follower in specs), needs))
        new = self._follow(referred)
        finish(_catch_up(pool, new))
        return new

    def _reading(self, referred: list[Target], gaps: list[Gap], needs: dict[str, list[Need]]) -> Reading:
        batches: list[Batch] = []
        cursors = Cursors(server=self._cursors.server, needs=needs)
        unwatched: dict[str, list[str]] = defaultdict(list)
        failed: list[tuple[Target, RequestError]] = []
        for target, failure in self._plan.undiscovered:
            failed.append((target, failure))
            cursors.entries += [known for known in self._cursors.entries if known.target.kind == target.kind]
        read_any = False
        for target in (*self._plan.targets, *referred):
            follower = self._followers[target]
            if (error := follower.failure) is None:
                batches.append(follower.batch())
                cursors.entries.append(follower.cursor)
                if follower.watch_failure:
                    unwatched[_why_listed(follower.watch_failure)].append(str(target))
                read_any |= target.kind not in OPTIONAL_KINDS
            elif not self._is_gone(target, error) or target in referred:
                failed.append((target, error))
                if target in self._starts and not self._is_gone(target, error):
                    cursors.entries.append(follower.start)

        required = [target.gap(failure) for target, failure in failed if target.kind not in OPTIONAL_KINDS]
        if not read_any:
            raise SourceError(required[0].message) if required else no_cluster_api()
        batches += [
            Batch(group=target.kind.group, kind=target.kind.kind, version=target.version, changes_only=True)
            for target, _ in failed
            if target.kind in OPTIONAL_KINDS
        ]
        notes = self._plan.notes + [
            f"{why} Listed in full: {', '.join(of)}." for why, of in unwatched.items()
        ]
        notes += [gap.message for gap in required if gap.tolerated]
        self._identify(cursors, [target for target, _ in failed])
        notes = identity.warnings(cursors.switched_at) + notes
        return Reading(batches=batches, gaps=required + gaps, notes=notes, cursors=cursors.encode())

    def _identify(self, cursors: Cursors, failed: list[Target]) -> None:
        """Notes in the new cursors which management cluster was read, and whether that has changed."""
        before = self._cursors.identity
        cursors.identity, cursors.switched_at = before, self._cursors.switched_at
        unread = set(failed)
        read = (cursor for cursor in cursors.entries if cursor.target not in unread)
        now = identity.identity_of(cursors.server, self._spec.namespaces, read)
        if before and identity.is_another_cluster(before, now):
            cursors.identity, cursors.switched_at = now, datetime.now(UTC)
            logger.warning("%s: %s", self._spec.name, *identity.warnings(cursors.switched_at))
        elif not before or before.shares_a_uid(now) or not any(identity.identifies(t.kind) for t in unread):
            # Otherwise the question stays open until the missing kinds can be read.
            cursors.identity = now

    def _is_gone(self, target: Target, failure: RequestError) -> bool:
        if target.kind in OPTIONAL_KINDS and failure.forbidden:
            return True
        return failure.status == 404 and target.kind in self._plan.doubtful


def _catch_up(pool: Readers, followers: list[Follower]) -> list[Future[None]]:
    goals = SharedGoals()
    return pool.start([partial(follower.catch_up, goals) for follower in followers])


def _why_listed(failure: RequestError) -> str:
    if failure.forbidden:
        return "Without the right to watch, every poll lists everything again. Grant watch."
    return f"Watching failed: {failure}"
