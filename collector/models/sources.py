"""Sources, when they were read, and the current record of each of their objects."""

from datetime import timedelta
from functools import cached_property

import msgspec
from django.db import models

from collector.reports import SourceState
from collector.sources.spec import SourceSpec


class Source(models.Model):
    name = models.TextField(unique=True)
    # A SourceSpec, so that a task needs only the source's id and pages need no configuration.
    settings = models.JSONField()
    retired_at = models.DateTimeField(null=True)

    state = models.TextField(default=SourceState.WAITING.value)
    error = models.TextField(default="")
    warnings = models.JSONField(default=list)
    management = models.JSONField(default=dict)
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
