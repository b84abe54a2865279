"""Bearer tokens. Only the command line writes them."""

from datetime import datetime

from django.db import models

from dashboard.access.scope import Grant, Scope


class Token(models.Model):
    name = models.TextField()
    # SHA-256 of 256 random bits, which a slow hash would make no harder to guess.
    digest = models.TextField(unique=True)
    # Pairs of source and namespace, as `Grant`.
    grants = models.JSONField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(revoked_at=None), name="one_token_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def scope(self) -> Scope:
        return Scope(frozenset(Grant(*pair) for pair in self.grants))

    def state(self, now: datetime) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= now else "active"
