"""The fleet-wide part of the configuration. Whoever reads the file stores it, and all others load it."""

import msgspec

from collector.config import FleetSettings
from collector.models import StoredSettings

_ONLY_ROW = 1


def load() -> FleetSettings:
    stored = StoredSettings.objects.filter(pk=_ONLY_ROW).values_list("settings", flat=True).first()
    return msgspec.convert(stored or {}, FleetSettings)


def store(settings: FleetSettings) -> bool:
    """Whether they differ from those that were stored."""
    if settings == load():
        return False
    StoredSettings.objects.update_or_create(
        pk=_ONLY_ROW, defaults={"settings": msgspec.to_builtins(settings)}
    )
    return True
