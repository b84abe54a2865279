"""What a benchmark reports."""

import math
import sys
from typing import NamedTuple

# Ten times the work, with room for a machine whose speed varies.
MAX_GROWTH = 13


class Figure(NamedTuple):
    work: str
    measured: str
    target: str = ""
    # None for a figure that only gives context.
    met: bool | None = None


def against_a_tenth(work, tenth, full, unit):
    measured = f"{full / tenth:.1f} times ({tenth:,.1f} and {full:,.1f} {unit})"
    return Figure(f"{work}, against a tenth", measured, f"{MAX_GROWTH} times", full <= MAX_GROWTH * tenth)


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
