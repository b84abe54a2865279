import re
from datetime import timedelta

import pytest
from django.utils import timezone

from collector.sources.spec import SourceSpec
from collector.store import leases, sources
from collector.store.publish import record_failure
from dashboard.pages import filter_bar
from tests.support import builders
from tests.support.builders import NEW, OLD, at, fleet_cluster, joining, stamp
from tests.support.dumps import store
from tests.support.pages import blocked_shop
from tests.support.recordings import ingest


@pytest.fixture
def fleet(db):
    store(
        fleet_cluster("api", labels={"env": "prod"}),
        fleet_cluster("batch", NEW, workers=[OLD, NEW, joining(NEW)], labels={"env": "dev"}),
        fleet_cluster("cache", NEW, workers=[OLD], paused=True, namespace="data"),
        fleet_cluster("down", available=False),
        fleet_cluster("elder", "v1.30.2"),
        stall_after=timedelta(days=30),
    )


def test_what_needs_attention_comes_first(visit, fleet):
    assert visit("/").names == ["down", "cache", "elder", "batch", "api"]


def test_a_row_tells_in_words_what_its_bars_draw(visit, fleet):
    text = visit("/", name="batch").text.replace("\N{MULTIPLICATION SIGN}", "x")
    assert f"CP {NEW} x1 W {OLD} x1 {NEW} x1 {NEW} x1 joining" in text


def test_a_stalled_row_gives_its_cause_and_the_time_since_progress(visit, clock):
    ingest(blocked_shop(), builders.at(1))
    ingest(blocked_shop(), builders.at(45))
    clock.move_to(builders.at(45))
    assert re.search(
        r"test Stalled .* min ago Drain blocked .*for \d+ min Pod shop/db-0.* Machine shop-md-0 kubectl",
        visit("/").text,
    )


def test_only_minors_past_their_date_are_marked_end_of_life(visit, fleet):
    marked = [text.split()[0] for text, _ in visit("/").links if "End of life" in text]
    assert marked == ["1", "v1.30"]


@pytest.mark.parametrize("query", [{}, {"namespace": "apps"}, {"state": "Held", "version": "v1.33"}])
def test_every_count_on_top_leads_to_just_that_many_clusters(visit, fleet, query):
    page = visit("/", **query)
    tiles = [
        (int(found[1]), url)
        for text, url in page.links
        if (found := re.match(r"(?:v1\.\d+ )?(\d+) ", text)) and "=" in url
    ]
    assert len(tiles) >= 11
    for count, url in tiles:
        assert len(visit(url).names) == count, url


def test_json_and_csv_links_give_the_same_view(visit, client, fleet):
    page = visit("/?selector=env&sort=-name&q=&unrelated=1")
    assert page.names == ["batch", "api"]
    assert [item["name"] for item in client.get(page.link("JSON")).json()["items"]] == page.names
    assert len(client.get(page.link("CSV")).content.splitlines()) == 3


def test_paging_keeps_the_filters_and_reaches_every_cluster(visit, fleet):
    first = visit("/", namespace="apps", sort="name", limit=3)
    second = visit(first.link("Next"))
    assert first.names + second.names == ["api", "batch", "down", "elder"]
    assert visit(second.link("Previous")).names == first.names


def test_a_page_past_the_end_leads_back_to_the_last_one(visit, fleet):
    assert visit(visit("/", offset=400, limit=2, sort="name").link("Previous")).names == ["elder"]


def test_a_column_heading_sorts_up_then_down_then_as_before(visit, fleet):
    page, orders = visit("/"), []
    for _ in range(3):
        page = visit(page.link("Cluster"))
        orders.append(page.names[0])
    assert orders == ["api", "elder", "down"]


def test_a_bad_filter_gets_its_message_beside_the_field_and_the_others_still_apply(visit, fleet):
    page = visit("/", 400, selector="env in (", namespace="data")
    assert re.search(
        r'value="env in \("[^>]*aria-invalid="true" aria-describedby="selector-error"', page.html
    )
    assert re.search(r'id="selector-error"[^>]*>.+ It is not applied', page.html)
    assert page.names == ["cache"]


def test_a_bad_parameter_without_a_field_is_named_and_can_be_removed(visit, fleet):
    page = visit("/", 400, at="yesterday", namespace="data")
    assert "The parameter at is not applied. “yesterday” is not a time" in page.text
    assert page.link("Remove it") == "/?namespace=data"


def test_a_filter_that_no_field_shows_is_still_visible_and_removable(visit, fleet):
    page = visit("/?state=held&state=Upgrading")
    assert page.names == ["cache", "batch"]
    assert '<option value="Held" selected>' in page.html
    assert page.link("state: Upgrading") == "/?state=held"


def test_a_menu_too_long_to_use_becomes_a_text_field(visit, fleet, monkeypatch):
    assert '<select name="namespace"' in visit("/").html
    monkeypatch.setattr(filter_bar, "MOST_OPTIONS", 1)
    assert 'type="text" name="namespace"' in visit("/").html


def test_a_stale_source_is_stated_above_the_totals_and_on_its_rows(visit, fleet, clock):
    assert "not been read recently" not in visit("/").text
    clock.shift(timedelta(days=2))
    text = visit("/").text
    assert text.index("Source eu has not been read recently") < text.index("What runs")
    assert text.count("as of 2 d ago") == 5


def test_workers_that_could_not_be_read_are_not_called_absent(visit):
    store(fleet_cluster("bare", workers=[]))
    assert "W no workers" in visit("/").text
    store(builders.without(fleet_cluster("bare", workers=[]), "Cluster", "MachineDeployment"), at=at(1))
    assert "no workers" not in visit("/").text


def test_the_past_shows_deleted_clusters_and_its_links_stay_in_the_past(visit, fleet):
    store(fleet_cluster("api"), at=at(5))
    page = visit("/", at=stamp(2))
    assert "batch" in page.names
    assert "data-live" not in page.html
    assert [text for text, url in page.links if "at=" not in url and url.startswith("/")] == ["Back to now"]
    assert visit(page.link("Back to now")).names == ["api"]


def test_an_empty_fleet_says_why_it_is_empty(visit):
    assert "No sources yet" in visit("/").text
    source = sources.register(SourceSpec(name="prod"))
    assert "Reading your management clusters" in visit("/").text
    record_failure(leases.claim(source.pk, timezone.now()), "prod refused the connection.", timezone.now())
    assert "No clusters could be read prod refused the connection." in visit("/").text


def test_a_time_before_the_first_poll_is_not_taken_for_a_first_poll(visit, fleet):
    assert "Nothing had been recorded by then" in visit("/", at="2020-01-01").text


def test_filters_that_match_nothing_offer_a_way_out(visit, fleet):
    page = visit("/", q="nothing", sort="name")
    assert "No cluster matches" in page.text
    assert page.link("Clear the filters") == "/?sort=name"
