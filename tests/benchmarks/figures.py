"""What a benchmark reports."""

import math
import sys
from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    measured: str
    target: str = ""
    # None for a figure that only gives context.
    met: bool | None = None


def p95(samples):
    return sorted(samples)[math.ceil(0.95 * len(samples)) - 1]


def scaled(size, scale):
    return max(1, round(size * scale))


def say(message):
    print(message, file=sys.stderr, flush=True)


def require(condition, problem):
    """Stops a benchmark that is not measuring what it claims to."""
    if not condition:
        raise RuntimeError(problem)
