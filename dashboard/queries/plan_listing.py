"""A plan's clusters as a list that can be narrowed. Each count on the plan's page is such a list."""

from collections.abc import Iterable
from typing import NamedTuple

from collector.reports import WaitReason
from collector.rules.goals.soak import Hitch
from collector.rules.goals.verdict import Position
from dashboard.queries.answers import Page
from dashboard.queries.filters import Filters, Parameter
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import BLOCKER, POSITION, READY
from dashboard.queries.parameters import TIME, by_name, flag, texts
from dashboard.queries.plan_answers import PlanRow
from dashboard.queries.plans import plan_rows

_RING = texts("ring", "List only the clusters of this ring.")
_CAUSE = Parameter(
    "cause",
    "List only the clusters that stop their ring for this cause, or trouble a ring that has passed.",
    "",
    choices=tuple(dict.fromkeys((*WaitReason, *Position, *Hitch))),
)
_OUT_OF_ORDER = flag("outOfOrder", "Whether the cluster moved before its ring opened.")
_UNASSIGNED = flag("unassigned", "Whether the cluster is in no ring.")
_SKIPPED = flag("skipped", "Whether the cluster is left out of the counts, as being created or deleted.")
PARAMETERS = by_name(_RING, POSITION, _CAUSE, BLOCKER, READY, _OUT_OF_ORDER, _UNASSIGNED, _SKIPPED) | TIME


class Listing(NamedTuple):
    plan: str
    filters: Filters


def list_rows(fleet: Fleet, asked: Listing) -> Page[PlanRow] | None:
    return plan_rows(fleet, asked.plan, lambda row: _is_listed(row, asked.filters), asked.filters.window)


def _is_listed(row: PlanRow, filters: Filters) -> bool:
    return (
        _shares(filters[_RING], [row.ring])
        and _shares(filters[POSITION], [row.position])
        and _shares(filters[BLOCKER], row.blockers)
        and filters[_CAUSE] in ("", *row.causes)
        and filters[READY] in (None, row.ready)
        and filters[_OUT_OF_ORDER] in (None, row.out_of_order)
        and filters[_UNASSIGNED] in (None, row.ring is None)
        and filters[_SKIPPED] in (None, row.position is Position.SKIPPED)
    )


def _shares(wanted: tuple[str, ...], values: Iterable[str | None]) -> bool:
    return not wanted or any(value in wanted for value in values)
