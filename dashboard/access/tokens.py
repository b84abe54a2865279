"""Makes and looks up bearer tokens. The token itself is shown once and never stored."""

import hashlib
import secrets
from datetime import datetime

from dashboard.access.scope import Scope
from dashboard.models import Token

# Tells our tokens from those that a proxy passes on, and lets secret scanners find leaked ones.
PREFIX = "capiscope_"


def issue(name: str, scope: Scope, now: datetime, expires_at: datetime | None) -> str:
    """Raises IntegrityError if a token of that name has not been revoked."""
    secret = PREFIX + secrets.token_hex(32)
    Token.objects.create(
        name=name,
        digest=_digest(secret),
        grants=sorted(scope.grants, key=str),
        created_at=now,
        expires_at=expires_at,
    )
    return secret


def find(secret: str) -> Token | None:
    return Token.objects.filter(digest=_digest(secret)).first()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
