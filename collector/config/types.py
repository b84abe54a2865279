"""What a configuration file says, once parsed."""

import msgspec

from collector.rules.goals.plans import Plan
from collector.sources.spec import SourceSpec


class FleetSettings(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """One field for each top-level key. It is stored, so each field has a default and holds no credential."""

    # A URL, or the absolute path of a folder.
    release_feed: str | None = None
    plans: tuple[Plan, ...] = ()


class Configuration(msgspec.Struct, frozen=True):
    # Polled and ingested sources, in the file's order.
    sources: list[SourceSpec] = []
    fleet: FleetSettings = FleetSettings()
