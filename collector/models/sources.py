"""Sources, when they were read, and the current record of each of their objects."""

from datetime import timedelta
from functools import cached_property
from uuid import uuid4

import msgspec
from django.db import models

from collector.reports import SourceState
from collector.sources.spec import SourceSpec


class Source(models.Model):
    name = models.TextField(unique=True)
    # A SourceSpec, so that a task needs only the source's id and pages need no configuration.
    settings = models.JSONField()
    # Null for a source that an older release added.
    added_at = models.DateTimeField(null=True)
    retired_at = models.DateTimeField(null=True)
    # Part of the history before this time has been deleted.
    pruned_before = models.DateTimeField(null=True)
    # Drawn anew when the past may have been rewritten, as by a dump. Cached answers are kept under it.
    revision = models.UUIDField(default=uuid4)
    # Rises whenever a snapshot or a record is written, so that an open page can tell that none was.
    edition = models.BigIntegerField(default=0)

    state = models.TextField(default=SourceState.WAITING.value)
    error = models.TextField(default="")
    warnings = models.JSONField(default=list)
    management = models.JSONField(default=dict)
    # A list of `collector.store.source_history.UnreadKind`.
    unread_kinds = models.JSONField(default=list)
    last_poll_at = models.DateTimeField(null=True)
    last_poll_seconds = models.FloatField(null=True)
    observed_at = models.DateTimeField(null=True)
    last_success_at = models.DateTimeField(null=True)

    cursors = models.BinaryField(default=b"")
    # The ReadScope of the last reading.
    scope = models.JSONField(null=True)
    # The fingerprint of the rules that judged the current snapshots; see `collector.store.fingerprint`.
    judged_by = models.TextField(default="")
    # When stored records were last judged again with no new reading, if that changed a report.
    judged_at = models.DateTimeField(null=True)

    # Counts claims. A poll may write only while this is still the number that it drew.
    lease = models.BigIntegerField(default=0)
    leased_until = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    next_poll_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name

    @cached_property
    def spec(self) -> SourceSpec:
        return msgspec.convert(self.settings, SourceSpec)

    @property
    def fresh_for(self) -> timedelta:
        """A reading is as old as its poll was long when it arrives. The default limit allows for that."""
        if self.spec.stale_after or self.state == SourceState.FAILED.value:
            return self.spec.fresh_for
        return self.spec.fresh_for + timedelta(seconds=int(self.last_poll_seconds or 0))


class SourceSnapshot(models.Model):
    """A source's state, which holds until its next snapshot. A poll that changes nothing adds none."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    valid_from = models.DateTimeField()
    state = models.TextField()
    error = models.TextField()
    warnings = models.JSONField()
    management = models.JSONField()
    unread_kinds = models.JSONField()
    malformed_namespaces = models.JSONField()

    class Meta:
        indexes = [models.Index(fields=["source", "valid_from"], name="sourcesnapshot_by_time")]

    def __str__(self) -> str:
        return f"{self.state} from {self.valid_from}"


class Coverage(models.Model):
    """An unbroken run of polls. Past views take their age from it."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    complete = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["source", "first_at"], name="coverage_by_time")]

    def __str__(self) -> str:
        return f"{self.first_at} to {self.last_at}"


class StoredObject(models.Model):
    """The current record of an object."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    key = models.TextField()
    cluster_key = models.TextField()
    digest = models.BigIntegerField()
    malformed = models.BooleanField(default=False)
    record = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="one_record_per_object")]
        indexes = [
            models.Index(fields=["source", "cluster_key"], name="object_by_cluster_key"),
            models.Index(fields=["source"], condition=models.Q(malformed=True), name="object_malformed"),
        ]

    def __str__(self) -> str:
        return self.key
