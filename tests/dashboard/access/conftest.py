from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.access import tokens


@pytest.fixture
def bearer(db):
    """Makes a token, and gives the header that sends it."""

    def make(scope, name="script", lifetime=timedelta(days=1)):
        now = timezone.now()
        return {"Authorization": f"Bearer {tokens.issue(name, scope, now, now + lifetime)}"}

    return make
