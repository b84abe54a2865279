"""How far an upgrade has come over all its readings, and how long the rest would take at that pace."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from collector.reports import Estimate, Step, StepState
from collector.rules import versions
from collector.rules.cluster.steps import in_order

# One Machine says little about the pace of the next.
MACHINES_FOR_ESTIMATE = 2
# Past any use, and it keeps the date in range.
_LONGEST_ESTIMATE = 365 * 24 * 3600


def machines_done(steps: tuple[Step, ...]) -> int:
    return sum(step.machines_done for step in steps)


def machines_left(steps: tuple[Step, ...]) -> int:
    return sum(step.machines for step in steps) - machines_done(steps)


def merge_steps(known: tuple[Step, ...], seen: tuple[Step, ...]) -> tuple[Step, ...]:
    """A reading no longer shows the steps that every Machine has passed, nor a start that came to nothing."""
    first = versions.lowest(step.version for step in seen)
    passed = (
        replace(step, state=StepState.DONE, machines_done=step.machines)
        for step in known
        if versions.is_older(step.version, first)
    )
    begun = {(step.part, step.version) for step in known if step.state is StepState.RUNNING}
    present = (
        replace(step, state=StepState.RUNNING)
        if step.state is StepState.WAITING and (step.part, step.version) in begun
        else step
        for step in seen
    )
    return in_order((*passed, *present))


def estimate(done: int, left: int, seconds: int, since: datetime) -> Estimate | None:
    """`done` Machine-steps took `seconds`, and the next began at `since`."""
    if done < MACHINES_FOR_ESTIMATE or seconds <= 0 or not left:
        return None
    pace = max(1, seconds // done)
    seconds_left = min(left * pace, _LONGEST_ESTIMATE)
    return Estimate(
        finish_at=since + timedelta(seconds=seconds_left),
        seconds_left=seconds_left,
        machines_done=done,
        machines_left=left,
        seconds_per_machine=pace,
        basis=f"{done} Machines took {max(1, round(seconds / 60))} min; {left} to go",
    )
