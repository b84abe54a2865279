import shlex

import pytest

from tests.support import builders
from tests.support.builders import NEW, OLD, at, fleet_cluster
from tests.support.dumps import store
from tests.support.pages import blocked_shop
from tests.support.recordings import ingest


@pytest.fixture
def fleet(db):
    others = (
        fleet_cluster("stuck", NEW, workers=[OLD, NEW]),
        fleet_cluster("ready"),
        fleet_cluster("paused", paused=True),
        fleet_cluster("far", "v1.31.0"),
    )
    store(fleet_cluster("first", labels={"env": "dev"}), *others)
    store(fleet_cluster("first", NEW, workers=[OLD, NEW], labels={"env": "dev"}), *others, at=at(2))
    store(fleet_cluster("first", NEW, labels={"env": "dev"}), *others, at=at(5))


def test_with_no_version_the_wave_is_to_the_newest_minor_that_runs(client, clock, fleet):
    assert client.get("/wave?namespace=apps").url == "/wave?namespace=apps&version=v1.34"


def test_with_no_clusters_it_asks_for_a_version(visit):
    assert "Name a goal" in visit("/wave").text


def test_it_gives_the_gates_verdict_the_positions_and_the_share_done(visit, fleet):
    page = visit("/wave", version="v1.34")
    assert "Gate Not done 4 of 5 clusters have not got to v1.34." in page.text
    assert "1 Done 0 Upgrading 0 Pending 0 Held 1 Stalled 0 Drifted 3 Not yet asked" in page.text
    assert "to 20% at 2026-01-10 00:10:00 UTC" in page.html
    assert "Gate Done" in visit("/wave", version="v1.34", selector="env=dev").text


def test_it_lists_who_can_go_now_and_what_stops_the_rest(visit, fleet):
    page = visit("/wave", version="v1.34")
    assert visit(page.link("Can go now")).names == ["ready"]
    stopped = visit(page.link("Jump too large"))
    assert stopped.names == ["far"]
    assert "go to v1.32 first" in stopped.text
    assert "4 of 5 clusters have not got" in stopped.text


def test_stalls_are_grouped_by_cause(visit, clock):
    ingest([*blocked_shop(), *blocked_shop(name="till")], builders.at(45))
    clock.move_to(builders.at(45))
    page = visit("/wave", version="v1.34")
    assert "Stalls by cause Drain blocked 2 clusters shop Pod shop/db-0" in page.text
    assert visit(page.link("2 clusters")).names == ["shop", "till"]


@pytest.mark.parametrize("query", [{"version": "newest"}, {"version": "v1.30", "selector": "env in ("}])
def test_no_verdict_is_given_while_a_filter_is_bad(visit, fleet, query):
    page = visit("/wave", 400, **query)
    assert "No verdict until" in page.text
    assert "Gate" not in page.text


def test_the_gate_command_is_offered_only_when_it_would_judge_the_same_clusters(visit, fleet):
    page = visit("/wave", version="v1.34", selector="env in (dev)", source="eu", namespace="apps")
    command = page.text[page.text.index("capiscope gate") : page.text.index(" Copy")]
    assert shlex.split(command)[2:] == [
        *("v1.34", "--url", "http://testserver", "-l", "env in (dev)"),
        *("--source=eu", "--namespace=apps"),
    ]
    assert "capiscope gate" not in visit("/wave", version="v1.34", provider="AWS").text


def test_a_cluster_on_its_way_beyond_the_goal_has_got_there_and_is_still_not_done(visit, fleet):
    text = visit("/wave", version="v1.33").text
    assert "Gate Not done 1 of 5 clusters has not got to v1.33." in text
    assert "1 of 5 clusters has got to v1.33, but has an upgrade still open." in text


def test_a_later_wave_shows_who_is_stalled_on_the_upgrade_before(visit, clock):
    ingest([*blocked_shop(), *builders.shop(name="till")], builders.at(45))
    clock.move_to(builders.at(45))
    page = visit("/wave", version="v1.35")
    assert "Stalled on an earlier upgrade Drain blocked 1 cluster shop" in page.text
    assert visit(page.link("1 cluster")).names == ["shop"]
    assert "earlier upgrade" not in visit("/wave", version="v1.34").text
