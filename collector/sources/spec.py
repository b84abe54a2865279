"""How one source is reached and judged. It holds paths and names, never a credential."""

import hashlib
from datetime import date, datetime, timedelta

import msgspec

DEFAULT_INTERVAL = timedelta(seconds=30)
DEFAULT_STALL_AFTER = timedelta(minutes=30)
INGESTED_STALE_AFTER = timedelta(hours=24)
STALE_INTERVALS = 3


class SourceSpec(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    # Files merged as kubectl merges them. Empty for in-cluster, ingested and demo sources.
    kubeconfig: tuple[str, ...] = ()
    context: str | None = None
    # What people's own kubeconfigs call this management cluster. It has no part in reading.
    kubectl_context: str | None = None
    in_cluster: bool = False
    ingested: bool = False
    # Set on a simulated source: the time around which its story is laid out.
    demo_start: datetime | None = None
    # Empty means all.
    namespaces: tuple[str, ...] = ()
    interval: timedelta = DEFAULT_INTERVAL
    # The deadline of a whole poll.
    timeout: timedelta = timedelta(minutes=2)
    stall_after: timedelta = DEFAULT_STALL_AFTER
    stale_after: timedelta | None = None
    # A vendor's own support dates, by minor such as "1.30".
    end_of_life: dict[str, date] = {}

    @property
    def demo(self) -> bool:
        return self.demo_start is not None

    @property
    def context_for_people(self) -> str | None:
        """The `--context` of the kubectl lines that are shown."""
        return self.kubectl_context or self.context

    @property
    def reach(self) -> str:
        """A digest of the settings that decide which clusters a reading finds."""
        settings = (self.kubeconfig, self.context, self.in_cluster, sorted(set(self.namespaces)))
        return hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:16]

    @property
    def fresh_for(self) -> timedelta:
        return self.stale_after or (
            INGESTED_STALE_AFTER if self.ingested else STALE_INTERVALS * self.interval
        )
