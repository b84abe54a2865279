import re

import pytest

from tests.support import builders, dumps
from tests.support.builders import NEW, OLD, at, condition, edit, host, joining, shop
from tests.support.pages import DRAIN, blocked_shop, text_of
from tests.support.recordings import ingest

URL = "/clusters/test/team/shop"


def store(objects, minute=1):
    ingest([*objects, builders.cluster_class()], at(minute))


def sentence(page):
    return text_of(re.search(r'class="sentence">(.*?)</p>', page.html)[1])


@pytest.fixture(autouse=True)
def shortly_after(clock):
    clock.move_to(at(10))


@pytest.mark.parametrize(
    ("objects", "verdict"),
    [
        (shop(), f"Everything that runs is confirmed at {OLD}."),
        (shop(NEW), f"The target is now {NEW}, and no Machine has moved yet (waits for its controller)."),
        (
            edit(shop(NEW), "shop", spec={"paused": True}),
            f"The upgrade to {NEW} is held at 0% and waits for a person (paused).",
        ),
        (
            shop(NEW, [NEW], [OLD, host(NEW, created=0)]),
            f"The upgrade to {NEW} is 66% done; shop-md is upgrading.",
        ),
        (
            shop(NEW, [NEW], [NEW, host(NEW, OLD)]),
            f"Nothing is left to roll out, yet 1 Machine is off the target, {NEW}.",
        ),
        (
            shop(OLD, [OLD], [OLD, host(OLD, None)]),
            f"The cluster cannot be confirmed at {OLD}: part of it reports no version or was not read.",
        ),
        (
            edit(
                shop(), "shop", condition("Available", "False"), condition("ControlPlaneAvailable", "False")
            ),
            f"Everything that runs is confirmed at {OLD}, but the cluster is unavailable.",
        ),
        (
            edit(shop(), "shop", metadata={"deletionTimestamp": builders.stamp(0)}),
            "The cluster is being deleted.",
        ),
    ],
)
def test_the_page_opens_with_one_sentence_of_verdict(visit, objects, verdict):
    store(objects)
    assert re.sub(", with about .* to go", "", sentence(visit(URL))) == verdict


def test_old_good_news_is_not_told_as_current(visit, clock):
    store(shop())
    clock.move_to(at(3000))
    page = visit(URL)
    assert sentence(page).startswith("As last read, everything")
    assert "verdict good" not in page.html


def test_a_stall_shows_its_steps_the_whole_message_and_a_kubectl_line(visit, clock):
    store(blocked_shop())
    store(blocked_shop(), 45)
    clock.move_to(at(45))
    page = visit(URL)
    assert re.fullmatch(
        r"The upgrade to v1.34.1 has stalled at \d+%.*\(drain blocked\), and .* degraded\.", sentence(page)
    )
    assert f"Control plane to {NEW} Done 1 of 1 Workers to {NEW} Stalled" in page.text
    assert DRAIN in page.html
    assert page.text.count("kubectl -n team describe machine.cluster.x-k8s.io/shop-md-0") == 1


def test_an_estimate_comes_with_its_basis(visit, client):
    for minute, objects in enumerate(builders.rollout()[:7]):
        store(objects, minute)
    estimate = client.get(f"/api/v1{URL}").json()["upgrade"]["estimate"]
    assert re.search(f"Estimated finish .* {re.escape(estimate['basis'])}", visit(URL).text)


def test_conditions_show_problems_first_with_the_exact_time_on_hover(visit):
    store(edit(shop(), "shop", condition("WorkersAvailable", "False", "Down", "two lines\n* of it", 5)))
    conditions = visit(URL).html.partition('id="conditions"')[2]
    assert (
        conditions.index("WorkersAvailable") < conditions.index("<details") < conditions.index(">Available")
    )
    assert 'title="2026-01-10 00:05:00 UTC">5 min ago' in conditions


def test_a_thousand_machines_fold_into_a_small_page_with_the_worst_first(visit):
    ill = host(OLD, conditions=[condition("NodeHealthy", "False", "Gone", "Node is gone")])
    workers = [*[OLD] * 600, *[NEW] * 398, ill, joining(NEW, created=0)]
    store(shop(NEW, [NEW], workers, sizes=(1, 1000)))
    page = visit(URL)
    rows = re.findall(r'class="name opens">(.*?)<', page.html.partition('id="machines"')[2])
    assert set(rows[:2]) == {"shop-md-998", "shop-md-999"}
    assert rows[2:] == ["600 Machines", "shop-cp-0", "398 Machines"]
    assert len(page.html) < 50_000
    assert len(set(re.findall(r"shop-md-\d+", visit(page.link("Show all 600")).text))) == 1000


def test_hundreds_of_troubled_machines_and_groups_are_cut_short_with_a_link_to_all(visit):
    groups = [o for n in range(60) for o in builders.group(f"g{n}", OLD, [joining(OLD), joining(OLD)])]
    loners = [builders.machine(f"loner-{n}", OLD) for n in range(200)]
    store([*shop(), *groups, *loners])
    page = visit(URL)
    assert page.html.count('class="name opens"') < 70
    assert "200 Machines Stand-alone" in page.text
    assert page.link("Show 46 more groups") == f"{URL}?show=all#groups"
    assert page.link("Show 80 more Machines") == f"{URL}?show=all#machines"


def test_the_past_of_a_cluster_is_drawn_listed_and_linked(visit):
    for minute, objects in enumerate(builders.rollout()):
        store(objects, minute)
    page = visit(URL)
    assert f"At first: 3 running at {OLD}. At last: 3 running at {NEW}." in page.html
    assert f"Upgrade from {OLD} to {NEW} started." in page.text
    assert f"{OLD} → {NEW} Completed" in page.text
    assert "no Machine has moved yet" in sentence(visit(page.link("9 min ago")))
    for _, url in [link for link in page.links if "range=" in link[1]]:
        assert "Machines per version from" in visit(url).html


def test_a_cluster_that_is_gone_leads_to_how_it_last_was(visit):
    store(shop())
    store(shop(name="other"), 5)
    page = visit(URL, 404)
    assert "shop is gone" in page.text
    assert sentence(visit(page.link("as it last was"))) == f"Everything that runs is confirmed at {OLD}."
    assert "No such cluster" in visit("/clusters/test/team/never", 404).text


def test_a_source_named_like_an_arn_still_links_to_its_clusters(visit, clock):
    clock.move_to(at(1))
    dumps.store(builders.fleet_cluster("ledger"), source="arn:aws:eks:eu:1:cluster/admin@prod")
    assert "arn:aws:eks:eu:1:cluster/admin@prod apps ledger" in visit(visit("/").link("ledger")).text


def test_what_changed_lists_the_stall(visit, clock):
    store(blocked_shop())
    assert "State Stalled" not in visit(URL).text
    store(blocked_shop(), 120)
    clock.move_to(at(120))
    changes = visit(URL).html.partition('id="changes"')[2]
    assert re.search(r"Upgrade stalled .* is stalled .*Drain not completed.* First seen", text_of(changes))
    assert "has stalled" in sentence(visit(re.search(r'href="(.*?)"', changes)[1]))


def test_a_stale_source_is_not_taken_for_days_without_progress(visit, clock):
    store(blocked_shop())
    clock.move_to(at(3000))
    assert "stalled" not in sentence(visit(URL))
    store(blocked_shop(), 45)
    assert "no progress seen for 2 d" in sentence(visit(URL))


def test_an_upgrade_says_how_old_its_reading_is(visit):
    store(blocked_shop())
    assert "Last read 9 min ago" in visit(URL).text


def test_the_verdict_of_an_ill_cluster_gives_the_reason(visit):
    store(edit(shop(), "shop", condition("Available", "False", "NotAvailable", "* etcd has lost quorum")))
    verdict = visit(URL).text.partition("Control plane and worker groups")[0]
    assert re.search(r"but the cluster is \w+\. \w+ etcd has lost quorum", verdict)


def test_the_chart_stripes_joining_machines_and_names_its_day(visit):
    store(shop())
    assert "<mask" not in visit(URL).html
    store(shop(NEW, [NEW], [OLD, OLD, joining(NEW, created=0)]), 2)
    page = visit(URL)
    outline = re.search(r'<path class="[^"]*joining" d="(.*?)"', page.html)[1]
    assert outline in page.html.partition("<mask")[2]
    assert "From 10 Jan 2026, in UTC" in page.text


def test_drift_reads_as_a_sentence_when_the_cluster_names_no_target(visit):
    drifted = shop(workers=[host(OLD, "v1.32.1")], topology=False)
    store(builders.without(drifted, "shop-cp", "shop-cp-0"))
    assert "1 Machine is off its target" in sentence(visit(URL))


def test_external_etcd_machines_are_listed_apart(visit):
    stuck = joining(None, conditions=[condition("InfrastructureReady", "False", message="no such image")])
    store([*shop(), builders.machine("etcd-0", stuck, labels={f"{builders.CAPI}/etcd-cluster": "etcd"})])
    listed = text_of(visit(URL).html.partition('id="etcd">')[2])
    assert "1 Machine, with no kubelet etcd-0 Not running yet" in listed
    assert "no such image" in listed
