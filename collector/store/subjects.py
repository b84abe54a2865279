"""The columns of a snapshot that a goal is judged by."""

from functools import lru_cache
from typing import Any

import msgspec
from django.db.models import Case, F, QuerySet, TextField, Value, When
from django.db.models.functions import Cast

from collector.models import ClusterSnapshot
from collector.reports import RolloutState, UpgradeState
from collector.rules.goals.goal import Goal
from collector.rules.goals.judge import Subject
from collector.rules.goals.verdict import GateFacts

IDENTITY = ("source", "namespace", "name", "uid")
Identity = tuple[Any, ...]
# A snapshot's values for the fields of `Subject`, as the database gives them.
SubjectCells = tuple[str, str, str, str, bool]
SUBJECT = ("gate_facts", "state", "rollout", "judged_class", "has_older_machine")


def with_subject(snapshots: QuerySet[ClusterSnapshot], goal: Goal) -> QuerySet[Any]:
    """Adds the columns of SUBJECT. What the goal does not ask about is constant, and so splits no cohort."""
    older = [When(oldest_machine_at__lte=goal.created_after, then=True)] if goal.created_after else []
    # Without the cast, PostgreSQL cannot tell the constant's type inside an aggregate.
    no_class = Cast(Value(""), TextField())
    return snapshots.annotate(
        judged_class=F("cluster_class") if goal.to_class else no_class,
        has_older_machine=Case(*older, default=False) if older else Value(False),
    )


def columns_asked(goal: Goal) -> tuple[object, ...]:
    """Equal for two goals to which `with_subject` gives the same columns."""
    return bool(goal.to_class), goal.created_after


@lru_cache(maxsize=16384)
def subject_of(cells: SubjectCells) -> Subject:
    facts, state, rollout, cluster_class, has_older_machine = cells
    return Subject(
        msgspec.json.decode(facts, type=GateFacts),
        UpgradeState(state),
        RolloutState(rollout) if rollout else None,
        cluster_class,
        has_older_machine,
    )
