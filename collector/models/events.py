"""One row for each thing that happened."""

from django.db import models

from collector.events import EventType
from collector.models.sources import Source
from collector.reports import Outcome


class Event(models.Model):
    """Written only by `collector.store.events`, which keeps ids in the order of commit."""

    at = models.DateTimeField()
    type = models.TextField()
    kind = models.TextField()
    # Null for a plan.
    source = models.ForeignKey(Source, models.CASCADE, null=True, db_index=False)
    namespace = models.TextField(default="")
    name = models.TextField(default="")
    uid = models.TextField(default="")
    # These four are as in ClusterSnapshot, at the time of the event, so that filters find deleted clusters.
    labels = models.TextField(default="\n")
    cluster_class = models.TextField(default="")
    providers = models.TextField(default="\n")
    versions = models.TextField(default="\n")
    message = models.TextField()
    # A WaitReason, a Health or a finding's code, or empty.
    reason = models.TextField(default="")
    cause = models.TextField(default="")
    object_kind = models.TextField(default="")
    object_name = models.TextField(default="")
    # The cluster's team had accepted its trouble, so nobody is notified.
    acknowledged = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["source", "namespace", "name", "id"], name="event_history"),
            models.Index(fields=["type", "id"], name="event_by_type"),
            # The feed reads one of these, newest first.
            models.Index(fields=["at", "id"], name="event_feed"),
            *(
                models.Index(fields=[column, "at", "id"], name=f"event_feed_by_{column}")
                for column in ("source", "namespace", "name", "type")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.type} of {self.name or self.source_id} at {self.at}"

    @property
    def subject_went(self) -> bool:
        """The cluster or class has no page from this time on."""
        endings = (Outcome.CLUSTER_DELETED, Outcome.NO_LONGER_SEEN)
        return self.type == EventType.CLUSTER_GONE or self.reason in endings


class EventMemory(models.Model):
    """What the feed must remember of a cluster, class or source. One that never changed has no row."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    kind = models.TextField()
    namespace = models.TextField()
    name = models.TextField()
    # JSON, as `collector.rules.history.damping.Memory`.
    memory = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["source", "kind", "name", "namespace"], name="one_event_memory")
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"
