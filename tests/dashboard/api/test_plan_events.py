"""A ring's pass and a plan's risk are each told once."""

from datetime import timedelta

import pytest

from collector.models import Event, RingRecord
from collector.rules.goals.plans import Ring
from collector.store.ring_records import record_passes
from dashboard.tasks import watch_due_dates
from tests.support.builders import NEW, OLD, at, fleet_cluster
from tests.support.plans import plan, store_plans
from tests.support.verdicts import Store

pytestmark = pytest.mark.django_db(transaction=True)

DAY = 24 * 60


def told():
    return list(Event.objects.filter(kind="Plan").order_by("pk").values_list("type", "name", "at"))


def test_a_pass_is_told_once_and_a_new_plan_tells_nothing_of_the_past():
    store = Store()
    store_plans(plan())
    for minute, version in enumerate((OLD, NEW, NEW)):
        store.poll(minute, fleet_cluster("a", version))
        record_passes(at(minute))
    store_plans(plan(), plan(name="later"))
    record_passes(at(3))
    assert RingRecord.objects.exclude(passed_at=None).count() == 2
    assert told() == [("RingPassed", "p", at(1))]


def test_a_ring_that_passes_at_the_first_read_is_no_news():
    store = Store()
    store_plans(plan())
    record_passes(at(0))
    store.poll(1, fleet_cluster("a", NEW))
    record_passes(at(1))
    assert (RingRecord.objects.get().passed_at, told()) == (at(1), [])


def test_a_plan_is_told_each_time_that_it_becomes_at_risk(clock):
    store = Store()
    for minute, due in ((0, 5), (1, 5), (2, 90), (3, 5), (2 * DAY, 90), (2 * DAY + 1, 5)):
        store_plans(plan(Ring(name="all", soak=timedelta(days=30)), due=at(due * DAY).date()))
        clock.move_to(at(minute))
        store.poll(minute, fleet_cluster("a", NEW))
        watch_due_dates()
    assert told() == [("PlanAtRisk", "p", at(0)), ("PlanAtRisk", "p", at(2 * DAY + 1))]
