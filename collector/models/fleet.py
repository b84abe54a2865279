"""What belongs to the whole fleet: its settings, and what the release feed last said."""

from django.db import models


class StoredSettings(models.Model):
    """At most one row, so that workers and web processes need no configuration file."""

    # A FleetSettings.
    settings = models.JSONField()

    def __str__(self) -> str:
        return "The fleet's settings"


class FeedProduct(models.Model):
    """One product of the release feed. The rows exist only while `releaseFeed` is set."""

    name = models.TextField(unique=True)
    # The last good data: a `collector.objects.releases.Release` for each minor.
    releases = models.JSONField(default=dict)
    # When the feed made that data. A folder can hold replies that are long out of date.
    generated_at = models.DateTimeField(null=True)
    error = models.TextField(default="")
    last_attempt_at = models.DateTimeField(null=True)
    last_success_at = models.DateTimeField(null=True)
    next_read_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
