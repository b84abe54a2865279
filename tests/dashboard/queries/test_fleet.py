import msgspec
import pytest

from dashboard.access.scope import EVERYTHING, Grant, Scope
from dashboard.queries import whole_lists
from dashboard.queries.addresses import Address
from dashboard.queries.classes import class_history, get_class, list_classes
from dashboard.queries.clusters import cluster_history, get_cluster, last_seen, list_clusters
from dashboard.queries.filters import Filters
from dashboard.queries.findings import list_findings
from dashboard.queries.fleet import Fleet
from dashboard.queries.goal_parameters import GOAL
from dashboard.queries.menus import menu_options
from dashboard.queries.parameters import CLUSTERS
from dashboard.queries.records import list_rollouts, list_upgrades
from dashboard.queries.totals import summarise
from dashboard.queries.wave import gate, wave
from tests.support.builders import NEW, OLD, START, at, fleet_class, fleet_cluster
from tests.support.dumps import store

pytestmark = pytest.mark.django_db

LISTS = (list_clusters, list_classes, list_upgrades, list_rollouts, list_findings, summarise, gate, wave)
WANTED = Filters({GOAL: (NEW,)})


def fill(source, namespace, count):
    """Clusters of a broken class, which are half way through an upgrade."""
    uses = {"namespace": namespace, "uses": f"{namespace}/standard"}
    return fleet_class(namespace=namespace, broken=True) + [
        each for n in range(count) for each in fleet_cluster(f"{source}-{n}", NEW, workers=[OLD, NEW], **uses)
    ]


def answers(fleet):
    return [
        *(query(fleet, WANTED) for query in LISTS),
        menu_options(fleet, CLUSTERS, whole_lists.clusters(fleet, WANTED)),
        fleet.sources(),
    ]


@pytest.mark.parametrize("at", [None, at(1)])
def test_what_is_out_of_scope_is_in_no_answer(at):
    unreadable = {**fleet_cluster("unreadable", namespace="hidden")[0], "spec": {"paused": []}}
    borrower = fleet_cluster("borrower", namespace="hidden", uses="apps/standard")
    store(fill("eu", "apps", 1), fill("eu", "hidden", 1), borrower, [unreadable])
    store(fill("hidden", "apps", 1), source="hidden")

    assert b"hidden" in msgspec.json.encode(answers(Fleet(EVERYTHING, at)))
    fleet = Fleet(Scope(frozenset({Grant("eu", "apps")})), at)
    assert b"hidden" not in msgspec.json.encode(answers(fleet))
    assert summarise(fleet, WANTED).clusters == 1
    assert [user.name for user in get_class(fleet, Address("eu", "apps", "standard")).clusters] == ["eu-0"]
    for query, address in (
        *((query, Address("eu", "hidden", "eu-0")) for query in (get_cluster, cluster_history, last_seen)),
        *((query, Address("hidden", "apps", "standard")) for query in (get_class, class_history)),
    ):
        assert query(Fleet(EVERYTHING, at), address) is not None or query is last_seen
        assert query(fleet, address) is None


def test_grants_add_up_without_mixing():
    for source in ("eu", "us"):
        store(fleet_cluster("a", namespace="one"), fleet_cluster("b", namespace="two"), source=source)

    def seen(*grants):
        items = list_clusters(Fleet(Scope(frozenset(grants))), Filters()).items
        return sorted(f"{item.source}/{item.name}" for item in items)

    assert seen() == []
    assert seen(Grant("eu", "one"), Grant("us", "two")) == ["eu/a", "us/b"]
    assert seen(Grant(None, "one"), Grant("us")) == ["eu/a", "us/a", "us/b"]


def test_a_cluster_that_is_gone_can_be_viewed_at_the_time_it_was_last_seen():
    store(fleet_cluster("shop"))
    store(fleet_cluster("other"), at=at(5))
    address = Address("eu", "apps", "shop")
    assert get_cluster(Fleet(EVERYTHING), address) is None
    assert last_seen(Fleet(EVERYTHING), address) == START
    assert get_cluster(Fleet(EVERYTHING, START), address).name == "shop"


@pytest.mark.parametrize("at", [None, at(1)])
def test_the_number_of_queries_does_not_grow_with_the_fleet(at, django_assert_max_num_queries):
    counts = []
    for sources, size in ((["eu"], 2), (["eu", "us", "ap"], 30)):
        for source in sources:
            store(fill(source, "apps", size), source=source)
        # The first answer counts the past points of the wave's chart, which are then cached.
        answers(Fleet(EVERYTHING, at))
        with django_assert_max_num_queries(40) as queries:
            answers(Fleet(EVERYTHING, at))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_wave_pages_through_every_cluster_in_order_whatever_its_name():
    names = ['a"b', "a,b", "a\\b", "[1]", "007", "true", "näme", "z"]
    for source in ("eu", "us"):
        store(*(fleet_cluster(name, NEW, workers=[OLD, NEW]) for name in reversed(names)), source=source)
    fleet = Fleet(EVERYTHING)
    pages = [wave(fleet, Filters(WANTED.given, offset=offset, limit=6)) for offset in (0, 6, 12)]
    listed = [(item.source, item.name) for page in pages for item in page.items]
    assert listed == [(source, name) for source in ("eu", "us") for name in sorted(names)]
    assert {point.done for point in pages[0].history} == {0}
