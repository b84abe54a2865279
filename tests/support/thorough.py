"""Marks for further cases of a slow test. `make test-all` runs them; `make test` and CI have no time."""

import pytest


def some(cases, usual=1):
    """Parameters of which only the first few always run."""
    marks = ([] if place < usual else [pytest.mark.thorough] for place, _ in enumerate(cases))
    return [pytest.param(case, marks=mark) for case, mark in zip(cases, marks, strict=True)]
