"""Judges one reading on its own, with no database: what `capiscope report` prints."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec.structs import replace

from collector.objects.reading import Reading
from collector.objects.records import SHARED_KEY, ClusterVersion, Malformed, Record
from collector.objects.releases import Feed
from collector.reports import (
    ClassRef,
    ClassReport,
    ClassUser,
    ClusterReport,
    FleetReport,
    SourceReport,
    SourceState,
)
from collector.rules import versions
from collector.rules.age import with_age
from collector.rules.fleet import Assessed, assess_classes, assess_clusters, assess_source
from collector.rules.history.rollouts import track_rollout
from collector.rules.history.timing import Poll
from collector.rules.history.upgrades import track
from collector.rules.reach import reach_of, with_users
from collector.rules.source_facts import scope_of, source_facts_of
from collector.rules.version_totals import release_counts_of
from collector.sources.spec import SourceSpec


def assess_reading(
    spec: SourceSpec, reading: Reading, now: datetime, feed: Feed | None = None
) -> FleetReport:
    assessment = Assessment(spec, reading, now, feed or {})
    clusters = tuple(assessment.clusters())
    return FleetReport(clusters=clusters, cluster_classes=assessment.classes(), sources=(assessment.source,))


class Assessment:
    """Gives the clusters one at a time, so that a large fleet's reports need not be held together."""

    def __init__(self, spec: SourceSpec, reading: Reading, now: datetime, feed: Feed) -> None:
        self._spec, self._records, self._now = spec, reading.records, now
        self._users: dict[ClassRef | None, list[ClassUser]] = {}
        scope = scope_of(reading)
        shared = (record for record in self._records if record.cluster_key == SHARED_KEY)
        self._facts = source_facts_of(scope, shared, spec.end_of_life, spec.stall_after, now, now, feed)
        self.source = SourceReport(
            name=spec.name,
            state=SourceState.PARTIAL if reading.partial else SourceState.OK,
            stale=False,
            ingested=spec.ingested,
            last_success_at=None if reading.partial else now,
            observed_at=now,
            last_poll_at=now,
            error=reading.problem,
            warnings=(
                *reading.notes,
                *sorted(found.warning for found in self._records if isinstance(found, Malformed)),
            ),
            management=assess_source(self._facts, scope.api_version),
        )

    def clusters(self) -> Iterator[ClusterReport]:
        spec = self._spec
        poll = Poll(self._now, None, spec.stall_after, spec.fresh_for)
        for assessed in assess_clusters(self._records, self._facts):
            cluster = with_age(_finished(assessed, poll), self.source, self._now, spec.context_for_people)
            self._users.setdefault(cluster.cluster_class, []).append(_user(cluster))
            yield cluster

    def classes(self) -> tuple[ClassReport, ...]:
        """Call it after one pass through `clusters`, which finds the users of each class."""
        return tuple(
            with_users(
                replace(found, source=self._spec.name, observed_at=self._now),
                self._users.get(ClassRef(found.namespace, found.name), ()),
            )
            for found, _ in assess_classes(self._facts)
        )


def _finished(cluster: Assessed, poll: Poll) -> ClusterReport:
    report = track(None, None, cluster.report, poll, cluster.facts.clock).report
    return track_rollout(None, None, report, cluster.facts, cluster.differences, poll).report


def _user(cluster: ClusterReport) -> ClassUser:
    version = versions.lowest(
        share.release for share in release_counts_of(cluster.control_plane, cluster.workers)
    )
    return ClassUser(
        namespace=cluster.namespace,
        name=cluster.name,
        version=version,
        state=cluster.upgrade.state,
        rollout=cluster.rollout.state if cluster.rollout else None,
        class_applied=cluster.class_applied,
        reach=reach_of(cluster),
    )


def newest_time(records: Iterable[Record]) -> datetime | None:
    """The last time at which something happened to these objects. A dump is judged at it."""
    times: list[datetime | None] = []
    for record in records:
        times += (
            record.created_at,
            record.deleted_at,
            *(condition.changed_at for condition in record.conditions),
        )
        if isinstance(record, ClusterVersion):
            times += (
                time for release in record.history for time in (release.started_at, release.completed_at)
            )
    return max(filter(None, times), default=None)
