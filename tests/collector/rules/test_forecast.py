from datetime import UTC, datetime, timedelta

import pytest

from collector.rules.goals.forecast import Count, RingWork, outlook
from collector.rules.goals.goal import Goal
from collector.rules.goals.plans import Plan, Ring, RingState

DAY = timedelta(days=1)


def day(number):
    return datetime(2027, 3, 1, tzinfo=UTC) + number * DAY


def ring(name, state, left=0, soak=0, due=None, **more):
    due = None if due is None else day(due).date()
    return RingWork(Ring(name=name, soak=soak * DAY, due=due), RingState(state), left, **more)


def look(rings, counts, now, due=None):
    plan = Plan(name="p", goal=Goal(version=("v1.37",)), due=None if due is None else day(due).date())
    return outlook(plan, rings, [Count(day(at), done, total) for at, done, total in counts], day(now))


RINGS = [
    ring("dev", "Passed", soak=3, passed_at=day(5)),
    ring("staging", "Open", left=2, soak=7),
    ring("prod", "Waiting", left=10, soak=1),
]
COUNTS = [(0, 0, 16), (2, 4, 16), (5, 4, 16)]


def test_the_pace_leaves_out_soak_served_and_each_ring_waits_for_the_one_before():
    forecast = look(RINGS, COUNTS, now=5).forecast
    assert [(each.name, each.done_at, each.passes_at) for each in forecast.rings] == [
        ("staging", day(6), day(13)),
        ("prod", day(18), day(19)),
    ]
    assert forecast.finishes_at == day(19)
    assert forecast.basis == (
        "4 clusters reached the goal in 2 days, not counting 3 days of soak; "
        "at that pace the remaining 12 will take 6 days, with 8 days of soak to come."
    )


@pytest.mark.parametrize(
    "counts",
    [
        pytest.param([(0, 0, 16), (2, 4, 16), (5, 9, 16)], id="moved out of order during the soak"),
        pytest.param([(0, 0, 10), (1, 6, 16), (2, 10, 16)], id="created on the goal"),
        pytest.param([(0, 0, 20), (1, 0, 16), (2, 4, 16)], id="deleted"),
        pytest.param([(0, 0, 16), (1, 3, 16), (1.5, 0, 16), (2, 4, 16)], id="unread for a while"),
    ],
)
def test_only_clusters_that_moved_in_working_time_set_the_pace(counts):
    assert look(RINGS, counts, now=5).forecast.finishes_at == day(19)


@pytest.mark.parametrize(
    ("rings", "counts", "why"),
    [
        (RINGS, [], "no pace"),
        (RINGS, [(0, 0, 16), (2, 1, 16)], "no pace"),
        ([*RINGS, ring("edge", "Unknown")], COUNTS, "edge has no cluster"),
        ([*RINGS, ring("edge", "Unknown", left=1)], COUNTS, "cannot be confirmed"),
        ([*RINGS, ring("edge", "Waiting", left=1, unread=True)], COUNTS, "not wholly read"),
    ],
)
def test_without_a_basis_there_is_a_reason_and_no_forecast(rings, counts, why):
    found = look(rings, counts, now=5)
    assert found.forecast is None
    assert why in found.no_forecast


def test_soaks_that_run_side_by_side_need_no_pace_and_are_not_added_up():
    rings = [ring("a", "Soaking", soak=7, soak_left=3 * DAY), ring("b", "Soaking", soak=7, soak_left=2 * DAY)]
    assert look(rings, [], now=5).forecast.finishes_at == day(8)


@pytest.mark.parametrize(
    ("counts", "due", "certain", "words"),
    [
        (COUNTS, 18, False, "will miss its due date of 19 Mar 2027: at the pace so far it passes on 20 Mar"),
        ([], 12, True, "the soaks to come alone last until 14 Mar 2027"),
        ([], 4, True, "has missed its due date of 5 Mar 2027"),
    ],
)
def test_a_plan_that_misses_its_date_says_why(counts, due, certain, words):
    (missed,) = look(RINGS, counts, now=5, due=due).missed
    assert (missed.ring, missed.certain) == (None, certain)
    assert words in missed.message


def test_a_due_date_lasts_to_the_end_of_its_day():
    assert look(RINGS, COUNTS, now=5, due=19).missed == ()


def test_a_finished_plan_has_no_forecast_and_still_names_a_ring_that_was_late():
    found = look([ring("dev", "Passed", due=3, passed_at=day(5))], COUNTS, now=9, due=6)
    assert (found.forecast, found.no_forecast) == (None, None)
    assert [each.message for each in found.missed] == [
        "Ring dev missed its due date of 4 Mar 2027: it passed on 6 Mar 2027."
    ]


def test_a_pace_that_would_take_millennia_is_still_a_date():
    found = look([ring("all", "Open", left=100_000)], [(0, 0, 100_002), (900, 2, 100_002)], now=900, due=999)
    assert found.forecast.finishes_at.year > 2100
    assert len(found.missed) == 1
