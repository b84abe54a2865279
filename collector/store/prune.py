"""Forgets what no answer inside the retention time depends on. Upgrade records are kept."""

from datetime import datetime

from collector.models import ClassSnapshot, ClusterSnapshot, Coverage, Source
from collector.models.history import SPANS
from collector.store.objects import CHUNK


def prune(before: datetime) -> int:
    """Deletes the snapshots that had ended by that time, a few at once so that polls are not held up."""
    deleted = 0
    for model in (ClusterSnapshot, ClassSnapshot):
        ended = model.objects.filter(span__in=range(len(SPANS)), valid_from__lt=before, valid_to__lt=before)
        while ids := list(ended.values_list("pk", flat=True)[:CHUNK]):
            model.objects.filter(pk__in=ids).only("pk").delete()
            deleted += len(ids)
    for source in Source.objects.only("pk"):
        runs = Coverage.objects.filter(source=source, last_at__lt=before)
        # The last complete run still gives the age of everything after it.
        if kept := runs.filter(complete=True).order_by("first_at", "pk").last():
            runs.filter(first_at__lt=kept.first_at).delete()
    return deleted
