"""Short ways to ask the rules and the store about loose objects."""

from datetime import timedelta

import msgspec
from msgspec.structs import replace

from collector.assessment import assess_reading
from collector.models import ClusterSnapshot, Rollout, Source, Upgrade
from collector.models.history import valid_at
from collector.objects.parse import reading_of
from collector.objects.reading import Gap, Reading
from collector.rules.history.rollouts import RolloutTracker
from collector.rules.history.timing import record_at
from collector.sources.spec import SourceSpec
from collector.store import leases, load, sources
from collector.store.publish import publish
from tests.support.builders import CAPI, at


def reading(objects, refused=(), message="It was refused."):
    """As from a source that may not list the refused kinds."""
    whole = reading_of(objects)
    gaps = [
        Gap(
            group=f"controlplane.{CAPI}" if kind.endswith("ControlPlane") else CAPI,
            kind=kind,
            message=message,
        )
        for kind in refused
    ]
    return replace(whole, batches=[batch for batch in whole.batches if batch.kind not in refused], gaps=gaps)


def fleet(objects, minute=0, refused=(), **spec):
    return assess_reading(SourceSpec(name="test", **spec), reading(objects, refused), at(minute))


def judged(objects, minute=0, refused=(), **spec):
    """The report of the only cluster."""
    (cluster,) = fleet(objects, minute, refused, **spec).clusters
    return cluster


def codes(report):
    return [found.code for found in report.findings]


def reasons(report):
    return [wait.reason for wait in report.upgrade.waiting_on]


def steps(report):
    return [(step.part, step.version, step.state) for step in report.upgrade.steps]


def counts(entries):
    return [(entry.version, entry.replicas) for entry in entries or ()]


class Store:
    """One polled source. Times are minutes from the builders' START, or datetimes."""

    def __init__(self, name="test", stale_after=timedelta(hours=1), **spec):
        self.id = sources.register(SourceSpec(name=name, stale_after=stale_after, **spec)).pk
        self.now = at(0)

    def poll(self, minute, objects, refused=(), **options):
        self.now = _time(minute)
        read = objects if isinstance(objects, Reading) else reading(objects, refused, **options)
        self.last = read
        return publish(leases.claim(self.id, self.now), read, self.now)

    def again(self, minute):
        """The only cluster, after a poll that finds nothing changed."""
        self.poll(minute, self.last)
        return self.cluster()

    def play(self, stages, start=0, every=1):
        for index, objects in enumerate(stages):
            self.poll(start + index * every, objects)

    def view(self, minute=None, *, past=False):
        now = self.now if minute is None else _time(minute)
        return load.source_views(Source.objects.filter(pk=self.id), now, past=past)[self.id]

    def clusters(self, minute=None, *, past=False):
        view = self.view(minute, past=past)
        rows = self.snapshots.filter(valid_at(view.now if past else None))
        return {row.name: load.cluster_report(row, view) for row in rows.select_related("document")}

    def cluster(self, minute=None, *, past=False):
        (only,) = self.clusters(minute, past=past).values()
        return only

    @property
    def snapshots(self):
        return ClusterSnapshot.objects.filter(source=self.id).order_by("pk")

    @property
    def records(self):
        view = self.view()
        return [
            load.upgrade_record(row, view) for row in Upgrade.objects.filter(source=self.id).order_by("pk")
        ]

    @property
    def rollouts(self):
        rows = Rollout.objects.filter(source=self.id).order_by("pk")
        return [record_at(msgspec.json.decode(row.tracker, type=RolloutTracker), self.now) for row in rows]

    @property
    def outcomes(self):
        return [(record.from_version, record.to_version, record.outcome) for record in self.records]


def _time(minute):
    return at(minute) if isinstance(minute, int | float) else minute
