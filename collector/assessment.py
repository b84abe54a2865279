"""Judges one reading on its own, with no database: what `capiscope report` prints."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from collector.objects.reading import Reading
from collector.objects.records import SHARED_KEY, ClusterVersion, Malformed, Record
from collector.objects.releases import Feed
from collector.reports import ClassRef, ClassUser, ClusterReport, FleetReport, SourceReport, SourceState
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
    records, scope = reading.records, scope_of(reading)
    shared = (record for record in records if record.cluster_key == SHARED_KEY)
    facts = source_facts_of(scope, shared, spec.end_of_life, spec.stall_after, now, now, feed or {})
    source = SourceReport(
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
            *sorted(found.warning for found in records if isinstance(found, Malformed)),
        ),
        management=assess_source(facts, scope.api_version),
    )
    poll = Poll(now, None, spec.stall_after, spec.fresh_for)
    clusters = [
        with_age(_finished(cluster, poll), source, now, spec.context)
        for cluster in assess_clusters(records, facts)
    ]
    users: dict[ClassRef | None, list[ClassUser]] = {}
    for cluster in clusters:
        users.setdefault(cluster.cluster_class, []).append(_user(cluster))
    classes = (
        with_users(
            replace(found, source=spec.name, observed_at=now),
            users.get(ClassRef(found.namespace, found.name), ()),
        )
        for found, _ in assess_classes(facts)
    )
    return FleetReport(clusters=tuple(clusters), cluster_classes=tuple(classes), sources=(source,))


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
