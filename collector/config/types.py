"""What a configuration file says, once parsed."""

import msgspec

from collector.events import EventKind, EventType
from collector.reports import Link
from collector.rules.goals.plans import Plan, Selection
from collector.sources.spec import SourceSpec

# What needs somebody, and what somebody waits for.
USUAL_EVENTS = (
    EventType.UPGRADE_STALLED,
    EventType.UPGRADE_FINISHED,
    EventType.ROLLOUT_STALLED,
    EventType.HEALTH_CHANGED,
    EventType.SOURCE_FAILED,
    EventType.SOURCE_RECOVERED,
    EventType.RING_PASSED,
    EventType.PLAN_AT_RISK,
)


class Route(Selection, frozen=True, kw_only=True):
    """Who is notified of what. It holds where the URL is, and never the URL."""

    name: str
    url_file: str | None = None
    url_env: str | None = None
    events: tuple[EventType, ...] = USUAL_EVENTS

    @property
    def kinds(self) -> tuple[EventKind, ...]:
        """A route hears only of what lies wholly inside it. A selector is about clusters alone."""
        if self.selector:
            return (EventKind.CLUSTER,)
        if self.namespaces:
            return (EventKind.CLUSTER, EventKind.CLUSTER_CLASS)
        if self.sources:
            return (EventKind.CLUSTER, EventKind.CLUSTER_CLASS, EventKind.SOURCE)
        return tuple(EventKind)


class FleetSettings(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """One field for each top-level key. It is stored, so each field has a default and holds no credential."""

    # A URL, or the absolute path of a folder.
    release_feed: str | None = None
    plans: tuple[Plan, ...] = ()
    notifications: tuple[Route, ...] = ()
    labels: tuple[str, ...] = ()
    # Their URLs hold placeholders.
    links: tuple[Link, ...] = ()


class Configuration(msgspec.Struct, frozen=True):
    # Polled and ingested sources, in the file's order.
    sources: list[SourceSpec] = []
    fleet: FleetSettings = FleetSettings()
