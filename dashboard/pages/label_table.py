"""Totals by a label, as a table with a column for each state that occurs."""

from enum import Enum
from typing import NamedTuple

from collector.reports import Health, RolloutState, UpgradeState
from collector.rules.goals.verdict import Position
from dashboard.pages.badges import in_display_order
from dashboard.queries.answers import ClusterCount, LabelTotal, LabelTotals

MOST_ROWS = 100
_STATES_BY_FILTER = {"state": UpgradeState, "rollout": RolloutState, "health": Health, "position": Position}


class LabelTable(NamedTuple):
    label: str
    columns: list[Enum]
    rows: list[tuple[LabelTotal, list[tuple[Enum, ClusterCount | None]]]]
    left_out: int


def label_table(totals: LabelTotals | None) -> LabelTable | None:
    if totals is None:
        return None
    # The row of the clusters that lack the label is last, and is never left out.
    shown = [row for place, row in enumerate(totals.rows) if place < MOST_ROWS or row.value is None]
    columns = [
        (name, state)
        for name, states in _STATES_BY_FILTER.items()
        for state in in_display_order(states)
        if any(state.value in row.counts.get(name, ()) for row in shown)
    ]
    rows = [(row, [(state, row.counts[name].get(state.value)) for name, state in columns]) for row in shown]
    return LabelTable(totals.label, [state for _, state in columns], rows, len(totals.rows) - len(shown))
