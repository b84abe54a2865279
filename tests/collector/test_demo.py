"""The demo's history, as the store holds it after seeding."""

from datetime import UTC, datetime

import pytest

from collector.demo import seed
from collector.models import ClusterSnapshot, Rollout, Source, Upgrade
from collector.models.history import valid_at
from collector.reports import Outcome, SourceState
from collector.sources import demo
from collector.sources.demo import story
from collector.sources.demo.story import DAY, HOUR, MINUTE
from collector.store import leases, load
from collector.store.publish import publish
from dashboard.access.scope import EVERYTHING
from dashboard.queries.filters import Filters
from dashboard.queries.fleet import Fleet
from dashboard.queries.management import provider_rows
from tests.support.verdicts import codes

NOW = datetime(2026, 12, 25, 12, 0, 7, 250, tzinfo=UTC)


def stale_sources(at):
    views = load.source_views(Source.objects.all(), at, past=True)
    return [view.report.name for view in views.values() if view.report.stale]


def names_at(at):
    return set(ClusterSnapshot.objects.filter(valid_at(at)).values_list("name", flat=True))


@pytest.mark.django_db
def test_seeding_stores_weeks_of_history_that_live_polls_carry_on():
    seed(NOW)
    views = load.source_views(Source.objects.all(), NOW)
    records = [load.upgrade_record(row, views[row.source_id]) for row in Upgrade.objects.all()]
    finished = [record for record in records if record.finished_at]

    assert [(view.report.state, view.report.stale) for view in views.values()] == [
        (SourceState.OK, False)
    ] * 3
    assert len(finished) > 25
    assert min(record.started_at for record in records) < NOW - 28 * DAY
    assert all(record.start_witnessed for record in records)
    assert {record.outcome for record in finished} == {Outcome.COMPLETED, Outcome.COMPLETED_WITH_DRIFT}
    assert [record.name for record in finished if record.held_seconds] == ["checkout-staging-euw1"]
    assert [record.name for record in finished if record.stalled_seconds] == ["ledger-staging-euw1"]
    assert "legacy-prod-euw1" in names_at(NOW - 20 * DAY) - names_at(None)

    rollouts = [load.rollout_record(row, views[row.source_id]) for row in Rollout.objects.all()]
    assert sorted((each.name, each.machines) for each in rollouts if each.outcome is Outcome.COMPLETED) == [
        ("genomics-prod-ams", 9),
        ("portal-prod-ams", 6),
        ("sandbox-dev-ams", 5),
        ("stream-staging-euw1", 6),
    ]

    current = [load.stored_report(row) for row in ClusterSnapshot.objects.filter(valid_at(None))]
    assert [each.name for each in current if "NotReconciled" in codes(each)] == ["intranet-prod-fra"]

    assert any("BehindLatestPatch" in codes(each) for each in current)
    core = provider_rows(Fleet(EVERYTHING), Filters())[0]
    assert [(each.source, each.behind, each.previous_version) for each in core.installed] == [
        (story.CLOUD, False, "v1.13.4"),
        (story.DATACENTER, True, None),
        (story.EDGE, False, "v1.13.4"),
    ]

    assert sorted(each.name for each in rollouts if not each.finished_at) == sorted(
        each.name for each in current if each.rollout
    )

    # Only the simulated outage looks like one.
    assert {record.source for record in records if record.missed_polls} == {story.EDGE}
    assert stale_sources(NOW + story.OUTAGE[0] + 10 * MINUTE) == [story.EDGE]
    assert stale_sources(NOW - 15 * DAY) == stale_sources(NOW - 9 * HOUR) == []

    for source in Source.objects.all():
        published = publish(leases.claim(source.pk, NOW), demo.read(source.spec, NOW), NOW)
        assert (published.clusters_assessed, published.snapshots_written) == (0, 0)
