"""The fleet-wide part of the configuration. Whoever reads the file stores it, and all others load it."""

import msgspec
from django.db import transaction

from collector.config import FleetSettings
from collector.models import StoredSettings
from collector.store import release_feed, routes

_ONLY_ROW = 1


def load() -> FleetSettings:
    stored = StoredSettings.objects.filter(pk=_ONLY_ROW).values_list("settings", flat=True).first()
    return msgspec.convert(stored or {}, FleetSettings)


@transaction.atomic
def store(settings: FleetSettings) -> None:
    before = load()
    if settings != before:
        fields = {"settings": msgspec.to_builtins(settings)}
        StoredSettings.objects.update_or_create(pk=_ONLY_ROW, defaults=fields)
    if settings.notifications != before.notifications:
        routes.follow(settings.notifications)
    if settings.release_feed != before.release_feed:
        release_feed.follow(settings.release_feed)
