"""A simulated release feed. Its patches and dates are made up to suit the story."""

import json
from datetime import UTC, date, datetime, timedelta

from collector.objects.releases import AKS, EKS, GKE, KUBERNETES

# No configuration file can give this address, since a folder's is always absolute.
ADDRESS = "simulated"

_LATEST = {
    "1.33.13": date(2026, 6, 28),
    "1.34.12": date(2026, 10, 27),
    "1.35.10": date(2027, 2, 28),
    "1.36.5": date(2027, 6, 28),
    "1.37.1": date(2027, 10, 28),
}
_DAYS_LONGER = {KUBERNETES: 0, EKS: 35, AKS: 30, GKE: 40}


def reply(product: str) -> bytes:
    releases = [
        {
            "name": patch.rpartition(".")[0],
            "eolFrom": str(last_day + timedelta(days=_DAYS_LONGER[product])),
            "latest": {"name": patch},
        }
        for patch, last_day in _LATEST.items()
    ]
    result = {"name": product, "releases": releases}
    return json.dumps({"generated_at": datetime.now(UTC).isoformat(), "result": result}).encode()
