"""How far each notification route has got."""

from django.db import models


class RouteCursor(models.Model):
    name = models.TextField(unique=True)
    # Events up to this id were sent, or were not for this route.
    after = models.BigIntegerField()
    # Rises with each attempt. Only the latest attempt may write.
    lease = models.BigIntegerField(default=0)
    # During an attempt, this is when its lease ends.
    next_attempt_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)
    error = models.TextField(default="")
    last_attempt_at = models.DateTimeField(null=True)
    last_success_at = models.DateTimeField(null=True)
    # Set while the configuration does not list the route.
    removed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name
