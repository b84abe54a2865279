"""Edits that no controller has taken in, and the seconds in which one is taking in a class's."""

import pytest

from collector.models import ClassSnapshot
from tests.support.builders import OLD, cluster_class, condition, edit, host, shop
from tests.support.recordings import frames
from tests.support.verdicts import Store, codes, judged

pytestmark = pytest.mark.django_db

SAID = (
    "ClusterClass is not successfully reconciled: ClusterClass.status.observedGeneration must be 2, but is 1"
)


def at_generation(name, generation, observed, **patch):
    objects = [*edit(shop(), "shop", condition("TopologyReconciled")), cluster_class()]
    return edit(
        objects, name, metadata={"generation": generation}, status={"observedGeneration": observed}, **patch
    )


def test_an_edit_of_a_cluster_gets_a_finding_once_a_later_reading_still_shows_it_unseen():
    store = Store()
    store.poll(0, at_generation("shop", 2, 1))
    store.poll(3, at_generation("shop", 3, 1))
    assert (codes(store.again(4)), codes(store.again(5))) == ([], ["NotReconciled"])
    assert store.cluster().class_applied is False
    store.poll(6, at_generation("shop", 3, 3))
    assert (codes(store.cluster()), store.cluster().class_applied) == ([], True)


def test_a_controller_that_is_always_one_edit_behind_is_running():
    store = Store()
    store.play((at_generation("shop", seen + 1, seen) for seen in (1, 2, 3)), every=4)
    assert codes(store.cluster()) == []


def test_a_paused_cluster_is_not_expected_to_be_reconciled():
    store = Store()
    store.poll(0, at_generation("shop", 2, 1, spec={"paused": True}))
    assert codes(store.again(50)) == []


def test_an_edit_of_a_class_gets_a_finding_and_is_not_applied_to_its_clusters():
    store = Store()
    store.poll(0, at_generation("standard", 2, 1))
    assert store.again(5).class_applied is False
    assert list(ClassSnapshot.objects.order_by("pk").values_list("findings", flat=True)) == [
        "\n",
        "\nNotReconciled\n",
    ]


@pytest.mark.parametrize(
    ("minute", "said", "variables", "health"),
    [
        (4, SAID, "True", "Healthy"),
        (5, SAID, "True", "Degraded"),
        (1, "No patch", "True", "Degraded"),
        (1, SAID, "False", "Degraded"),
    ],
)
def test_waiting_for_an_edited_class_is_no_ill_health_until_it_lasts(minute, said, variables, health):
    failing = (
        condition(type_, "False", "ReconcileFailed", said, 0) for type_ in ("TopologyReconciled", "Available")
    )
    objects = [*edit(shop(), "shop", *failing), cluster_class(condition("VariablesReady", variables))]
    assert judged(objects, minute).health == health


@pytest.mark.parametrize("folder", ["rollout-image", "controller-down"])
def test_a_recorded_class_edit_leaves_its_clusters_healthy(folder):
    for frame in frames(folder):
        store = Store(f"frame-{frame.number}")
        store.poll(frame.at, frame.objects)
        assert {cluster.health for cluster in store.clusters().values()} == {"Healthy"}, frame.number


@pytest.mark.parametrize(("created", "health"), [(-1, "Healthy"), (-1000, "Degraded")])
def test_only_a_new_member_may_lack_its_pods(created, health):
    lacking = [condition(type_, "False", "DoesNotExist", minute=-1) for type_ in ("Ready", "EtcdPodHealthy")]
    objects = shop(cp=[OLD, host(OLD, created=created, conditions=lacking)])
    assert (
        judged(edit(objects, "shop-cp", condition("EtcdClusterHealthy", "False", minute=-1))).health == health
    )
