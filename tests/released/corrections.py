"""Answers of a release that were wrong, and what is right instead."""

from typing import NamedTuple
from unittest.mock import ANY


class Correction(NamedTuple):
    """`request` and `place` are regular expressions. They match the start of a request's path, and a whole
    place in its answer, both as a failing test prints them."""

    request: str
    place: str
    now: object
    reason: str


# Lists in the default order, `attention`, which put end of life, expiring certificates and unknown health
# after routine upgrades. Their items are still compared, each with the same cluster's.
REORDERED = r"/api/v1/clusters(\?(?!.*sort=).*)?"

# For a4af816/answers.json.gz.
RECORDINGS: list[Correction] = [
    Correction(
        "/api/v1/wave",
        "history",
        ANY,
        "Clusters were counted as done too early. test_looking_back.py checks each point against `at`.",
    ),
]

# For a4af816/deadlines/answers.json.gz.
DEADLINES: list[Correction] = []
