"""Forgets what no answer inside the retention time depends on. Upgrade records are kept."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from collector.models import (
    ClassSnapshot,
    ClusterSnapshot,
    Coverage,
    Event,
    MachineSnapshot,
    Source,
    SourceSnapshot,
)
from collector.models.history import SPANS
from collector.store.bulk import CHUNK


def prune(before: datetime) -> int:
    """Deletes older events, and the snapshots that had ended. Gives the number of clusters' and classes'."""
    _delete(Event.objects.filter(at__lt=before))
    deleted = 0
    for source in Source.objects.only("pk"):
        *snapshots, machines = [
            model.objects.filter(
                source=source, span__in=range(len(SPANS)), valid_from__lt=before, valid_to__lt=before
            )
            for model in (ClusterSnapshot, ClassSnapshot, MachineSnapshot)
        ]
        polls = [_old_runs(source, before), _old_states(source, before)]
        if not any(rows.exists() for rows in (*snapshots, machines, *polls)):
            continue
        # The cut is stored first, so that no answer takes a half-pruned time for whole.
        Source.objects.filter(pk=source.pk).exclude(pruned_before__gte=before).update(pruned_before=before)
        deleted += sum(map(_delete, snapshots))
        for rows in (machines, *polls):
            _delete(rows)
    return deleted


def _delete(rows: QuerySet[Any]) -> int:
    """A few at once, so that polls are not held up."""
    deleted = 0
    while ids := list(rows.values_list("pk", flat=True)[:CHUNK]):
        rows.model.objects.filter(pk__in=ids).only("pk").delete()
        deleted += len(ids)
    return deleted


def _old_runs(source: Source, before: datetime) -> QuerySet[Coverage]:
    runs = Coverage.objects.filter(source=source, last_at__lt=before)
    # The last complete run still gives the age of everything after it.
    kept = runs.filter(complete=True).order_by("first_at", "pk").last()
    return runs.filter(first_at__lt=kept.first_at) if kept else runs.none()


def _old_states(source: Source, before: datetime) -> QuerySet[SourceSnapshot]:
    rows = SourceSnapshot.objects.filter(source=source, valid_from__lt=before)
    kept = rows.order_by("valid_from", "pk").last()
    return rows.exclude(pk=kept.pk) if kept else rows.none()
