"""Charts over time, as the coordinates that `templates/parts/chart.html` draws."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple, TypeVar

from collector.reports import Evidence
from collector.rules import versions
from collector.rules.goals.plans import deadline
from dashboard.pages.bars import colour_of
from dashboard.pages.wording import exact
from dashboard.queries.answers import MachineCount, VersionsAt
from dashboard.queries.plan_answers import PlanDetail

T = TypeVar("T")

# The plot's own units. It is stretched to fit, and keeps at most one step for each unit of width.
_WIDTH, _HEIGHT = 1000, 100
_MOST_TIME_TICKS = 8
_MINUTE, _HOUR, _DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
_TIME_STEPS = (
    *(_MINUTE * n for n in (1, 2, 5, 10, 15, 30)),
    *(_HOUR * n for n in (1, 2, 3, 6, 12)),
    *(_DAY * n for n in (1, 2, 4, 7, 14, 30, 60, 180)),
)


class Layer(NamedTuple):
    classes: str
    path: str


class Tick(NamedTuple):
    # In percent of the plot.
    place: str
    label: str


class Marker(NamedTuple):
    """A labelled upright line."""

    place: str
    label: str
    classes: str


class Chart(NamedTuple):
    description: str
    start: datetime
    layers: list[Layer]
    times: list[Tick]
    amounts: list[Tick]
    # The release and the evidence of each layer.
    legend: Sequence[tuple[str | None, Evidence]] = ()
    # The outline of the layers that are drawn striped.
    joining: str = ""
    markers: Sequence[Marker] = ()
    # The CSS classes and the name of each line.
    keys: Sequence[tuple[str, str]] = ()


def machines_chart(history: Sequence[VersionsAt], start: datetime, end: datetime) -> Chart | None:
    """Machines per release, stacked. None if no Machine was ever counted."""
    points = [(entry.at, entry.versions) for entry in history]
    steps = [(x, _counts(mix)) for x, mix in _steps(points, start, end)]
    kinds = sorted(
        {kind for _, counts in steps for kind in counts},
        key=lambda kind: (versions.sort_key(kind[0]), list(Evidence).index(kind[1])),
    )
    if not kinds:
        return None
    most = max(sum(counts.values()) for _, counts in steps)
    step = _round_step(most)
    top = -(-most // step) * step
    xs = [x for x, _ in steps]
    layers, floor = [], [0.0] * len(steps)
    for kind in kinds:
        roof = [below + counts.get(kind, 0) / top for below, (_, counts) in zip(floor, steps, strict=True)]
        layers.append(Layer(f"{colour_of(kind[0])} {kind[1].lower()}", _band(xs, floor, roof)))
        floor = roof
    return Chart(
        f"Machines per version from {exact(start)} to {exact(end)}. "
        f"At first: {_told(steps[0][1])}. At last: {_told(steps[-1][1])}.",
        start,
        layers,
        _time_ticks(start, end),
        [Tick(f"{100 - 100 * n / top:.1f}%", f"{n:,}") for n in range(0, top + 1, step)],
        kinds,
        "".join(layer.path for layer in layers if layer.classes.endswith("joining")),
    )


def share_chart(points: Sequence[tuple[datetime, float]], start: datetime, end: datetime) -> Chart | None:
    """A share from 0 to 1."""
    if not (steps := _steps(points, start, end)):
        return None
    xs, shares = [x for x, _ in steps], [share for _, share in steps]
    return Chart(
        f"The share done, from {shares[0]:.0%} at {exact(start)} to {shares[-1]:.0%} at {exact(end)}.",
        start,
        [
            Layer("good share", _band(xs, [0.0] * len(xs), shares)),
            Layer("good edge", _trace("M", _corners(xs, shares))),
        ],
        _time_ticks(start, end),
        [Tick(f"{100 - n}%", f"{n}%") for n in range(0, 101, 25)],
    )


def plan_chart(plan: PlanDetail) -> Chart | None:
    """Clusters done until now, the forecast from there on, and the due dates."""
    if not (plan.history and plan.total):
        return None
    start = plan.history[0].at
    until = max(plan.passed_at or plan.at, start)
    past = [point for point in plan.history if point.at < until]
    past += [point for point in plan.history if point.at >= until][:1]
    ahead = _forecast_points(plan)
    dues = {deadline(ring.due): ring.name for ring in plan.rings if ring.due}
    dues |= {deadline(plan.due): "Plan"} if plan.due else {}
    last = max([until, *dues, *(at for at, _ in ahead)])
    length = max(last - start, _MINUTE) * 1.03
    most = max(point.counted for point in plan.history)
    step = _round_step(most)
    top = -(-most // step) * step or 1

    def share(at: datetime) -> float:
        return (at - start) / length

    def line(points: Iterable[tuple[datetime, int]]) -> str:
        return _trace("M", ((round(_WIDTH * share(at)), clusters / top) for at, clusters in points))

    done = [(min(point.at, until), point.done) for point in past]
    in_plan = [*((min(point.at, until), point.counted) for point in past), (start + length, past[-1].counted)]
    late = {deadline(missed.due) for missed in plan.missed}
    markers = [
        Marker(f"{share(at):.1%}", f"{name} due", "due bad" if at in late else "due quiet")
        for at, name in dues.items()
        if at >= start
    ]
    lines = [("good edge", "Done", done), ("quiet edge ceiling", "In the rings", in_plan)]
    lines += [("busy edge ahead", "Forecast", ahead)] if ahead else []
    return Chart(
        f"Clusters done, from {done[0][1]} at {exact(start)} to {done[-1][1]} at {exact(until)}.",
        start,
        [
            Layer("good share", line([(start, 0), *done, (done[-1][0], 0)]) + "Z"),
            *(Layer(classes, line(points)) for classes, _, points in lines),
        ],
        _time_ticks(start, start + length),
        [Tick(f"{100 - 100 * n / top:.1f}%", f"{n:,}") for n in range(0, top + 1, step)],
        markers=[
            *markers,
            Marker(f"{share(until):.1%}", "Finished" if plan.passed_at else "Now", "now quiet"),
        ],
        keys=[(classes, name) for classes, name, _ in lines],
    )


def _forecast_points(plan: PlanDetail) -> list[tuple[datetime, int]]:
    """The line rises while a ring is open, and is level while the ring soaks."""
    if plan.forecast is None:
        return []
    left = {ring.name: ring.total - ring.done for ring in plan.rings}
    points = [(plan.at, plan.done)]
    for ring in plan.forecast.rings:
        if ring.done_at:
            points.append((ring.done_at, points[-1][1] + left[ring.name]))
        points.append((max(ring.passes_at, points[-1][0]), points[-1][1]))
    return points


def _steps(points: Sequence[tuple[datetime, T]], start: datetime, end: datetime) -> list[tuple[int, T]]:
    """The value from each x onwards, beginning with the value at the chart's start."""
    first = max(bisect_right(points, start, key=lambda point: point[0]) - 1, 0)
    length = max(end - start, timedelta(seconds=1))
    # The newest value keeps a sliver of its own, however recent it is.
    placed = {
        min(max(round((at - start) / length * _WIDTH), 0), _WIDTH - 2): value
        for at, value in points[first:]
        if at <= end
    }
    return list(placed.items())


def _counts(mix: Sequence[MachineCount]) -> dict[tuple[str | None, Evidence], int]:
    return {
        (share.version, evidence): amount
        for share in mix
        for evidence, amount in zip(Evidence, (share.machines, share.joining, share.unconfirmed), strict=True)
        if amount
    }


def _told(counts: dict[tuple[str | None, Evidence], int]) -> str:
    told = (
        f"{n} {evidence.lower()} at {release or 'no version'}" for (release, evidence), n in counts.items()
    )
    return ", ".join(told) or "none"


def _corners(xs: Sequence[int], heights: Sequence[float]) -> list[tuple[int, float]]:
    corners: list[tuple[int, float]] = []
    for x, until, height in zip(xs, [*xs[1:], _WIDTH], heights, strict=True):
        if corners and corners[-1][1] == height:
            corners[-1] = (until, height)
        else:
            corners += [(x, height), (until, height)]
    return corners


def _trace(command: str, corners: Iterable[tuple[int, float]]) -> str:
    return command + " ".join(f"{x},{_HEIGHT * (1 - height):.1f}" for x, height in corners)


def _band(xs: Sequence[int], floor: Sequence[float], roof: Sequence[float]) -> str:
    return _trace("M", _corners(xs, roof)) + _trace("L", reversed(_corners(xs, floor))) + "Z"


def _round_step(most: int) -> int:
    """1, 2, 5, 10, 20...: the first that reaches the top in four steps."""
    return next(step for power in count() for n in (1, 2, 5) if 4 * (step := n * int(10**power)) >= most)


def _time_ticks(start: datetime, end: datetime) -> list[Tick]:
    length = max(end - start, timedelta(seconds=1))
    step = next(
        (each for each in _TIME_STEPS if length / each <= _MOST_TIME_TICKS), length / _MOST_TIME_TICKS
    )
    at = start + timedelta(seconds=-start.timestamp() % step.total_seconds())
    ticks = []
    # The last label would run off the edge.
    while (place := 100 * ((at - start) / length)) < 97:
        is_date = step >= _DAY or (at.hour, at.minute) == (0, 0)
        ticks.append(Tick(f"{place:.1f}%", f"{at.day} {at:%b}" if is_date else f"{at:%H:%M}"))
        at += step
    return ticks
