"""Leases, the list of sources, and dumps stored as polls."""

import pytest
from msgspec.structs import replace

from collector.models import ClusterSnapshot, Source, StoredObject
from collector.sources.spec import SourceSpec
from collector.store import leases, load, sources
from collector.store.publish import publish, record_failure
from tests.support.builders import NEW, at, shop
from tests.support.recordings import ingest
from tests.support.verdicts import Store, reading

pytestmark = pytest.mark.django_db


def states():
    return {
        view.report.name: view.report.state
        for view in load.source_views(Source.objects.all(), at(2)).values()
    }


def test_a_lease_keeps_other_polls_out_until_it_ends_or_expires():
    store = Store()
    first = leases.claim(store.id, at(0))
    assert leases.claim(store.id, at(2)) is None
    publish(first, reading(shop()), at(2))
    assert leases.claim(store.id, at(2)) is not None
    assert leases.claim(store.id, at(5)) is not None


def test_a_poll_that_was_taken_over_writes_nothing():
    store = Store()
    slow = leases.claim(store.id, at(0))
    store.poll(5, replace(reading(shop()), cursors=b"new"))
    with pytest.raises(leases.LeaseLost):
        publish(slow, replace(reading(shop(NEW)), cursors=b"old"), at(6))
    with pytest.raises(leases.LeaseLost):
        record_failure(slow, "Too late.", at(6))
    source = Source.objects.get()
    assert (source.state, bytes(source.cursors), store.cluster().upgrade.state) == ("Ok", b"new", "UpToDate")


def test_cursors_move_only_with_the_data(monkeypatch):
    def crash(_):
        raise RuntimeError

    monkeypatch.setattr("collector.store.snapshots.History.save", crash)
    with pytest.raises(RuntimeError):
        Store().poll(0, replace(reading(shop()), cursors=b"next"))
    assert (bytes(Source.objects.get().cursors), StoredObject.objects.count()) == (b"", 0)


def test_a_source_that_is_no_longer_configured_retires_and_can_come_back():
    Store("a").poll(0, shop())
    ingest(shop(), at(0), "dumped")
    sources.configure([SourceSpec(name="b")], at(1))
    assert states() == {"a": "Retired", "b": "Waiting", "dumped": "Ok"}
    sources.configure([SourceSpec(name="a")], at(2))
    assert states() == {"a": "Ok", "b": "Retired", "dumped": "Ok"}
    assert ClusterSnapshot.objects.filter(source__name="a", valid_to=None).count() == 1


def test_only_an_ingested_source_is_retired_by_name():
    Store("polled")
    ingest(shop(), at(0), "dumped")
    with pytest.raises(sources.Refused, match="Remove it from the configuration"):
        sources.retire("polled", at(1))
    with pytest.raises(sources.Refused, match="Sources: dumped, polled"):
        sources.retire("typo", at(1))
    sources.retire("dumped", at(1))
    assert states() == {"dumped": "Retired", "polled": "Waiting"}


def test_a_dump_does_not_overwrite_a_polled_source():
    Store("prod")
    with pytest.raises(sources.Refused, match="already polled"):
        ingest(shop(), at(0), "prod")


def test_an_older_dump_is_refused_and_leaves_no_trace():
    ingest(shop(), at(10))
    before = list(Source.objects.values())
    with pytest.raises(sources.Refused, match=r"00:09:00Z, is older than .* 2026-01-10T00:10:00Z"):
        ingest(shop(NEW), at(9))
    assert (list(Source.objects.values()), ClusterSnapshot.objects.count()) == (before, 1)


def test_dumps_of_equal_times_apply_in_order_of_arrival():
    ingest(shop(), at(0))
    ingest(shop(NEW), at(0))
    store = Store(ingested=True)
    assert store.cluster().upgrade.state == store.cluster(0, past=True).upgrade.state == "Pending"


def test_an_empty_dump_records_that_everything_is_gone():
    ingest(shop(), at(0))
    ingest([], at(1))
    assert (StoredObject.objects.count(), ClusterSnapshot.objects.get().valid_to) == (0, at(1))
