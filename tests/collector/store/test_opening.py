"""The first query of a request gives what the ORM would."""

import msgspec
import pytest
from django.forms import model_to_dict

from collector.config import FleetSettings
from collector.models import Event, Source
from collector.store import fleet_settings, opening
from tests.support.builders import NEW, at, shop
from tests.support.verdicts import Store, reading

pytestmark = pytest.mark.django_db


def cells(source):
    return {name: (type(value), value) for name, value in model_to_dict(source, exclude=["cursors"]).items()}


def test_an_empty_database_has_no_sources_no_event_and_the_default_settings():
    sources, settings, newest_event = opening.read()
    assert (sources, newest_event) == ([], None)
    assert msgspec.json.decode(settings, type=FleetSettings) == FleetSettings()


def test_sources_come_in_order_of_name_with_every_field_as_stored():
    store = Store()
    store.poll(0, reading(shop()))
    store.poll(1, reading(shop(NEW)))
    Source.objects.create(name="waiting", settings={})
    Source.objects.create(
        name="awkward",
        settings={"nested": [None, 1.5, {"": "é"}]},
        error='{"looks": "like JSON"}\n\\ 🚧',
        warnings=["null", '"'],
        last_poll_at=at(1).replace(microsecond=120),
        last_poll_seconds=2.0,
        edition=2**60 + 1,
    )
    fleet_settings.store(FleetSettings(labels=("team",)))

    sources, settings, newest_event = opening.read()

    assert list(map(cells, sources)) == list(map(cells, Source.objects.order_by("name")))
    assert [source.name for source in sources] == ["awkward", "test", "waiting"]
    assert msgspec.json.decode(settings, type=FleetSettings).labels == ("team",)
    assert newest_event == Event.objects.latest("pk").pk
