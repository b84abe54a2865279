"""What must be remembered of a plan. The plan itself is in the fleet's settings."""

from django.db import models


class RingRecord(models.Model):
    """When a ring passed, or how far its history has been searched for that time. It is never pruned."""

    plan = models.TextField()
    ring = models.TextField()
    goal_digest = models.TextField()
    # Written once.
    passed_at = models.DateTimeField(null=True)
    # A `collector.store.ring_history.Search`.
    search = models.JSONField(default=dict)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["plan", "ring", "goal_digest"], name="one_record_per_ring")
        ]

    def __str__(self) -> str:
        return f"{self.ring} of {self.plan}"


class PlanRisk(models.Model):
    """A plan that the feed has called at risk."""

    plan = models.TextField()
    goal_digest = models.TextField()
    # When it was last found at risk, to the hour.
    found_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["plan", "goal_digest"], name="one_risk_per_plan")]

    def __str__(self) -> str:
        return self.plan
