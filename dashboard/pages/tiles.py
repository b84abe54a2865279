"""A count of the clusters in some state, as `parts/tiles.html` draws it."""

from enum import Enum
from typing import NamedTuple


class StateTile(NamedTuple):
    state: Enum
    clusters: int
    url: str
    chosen: bool
