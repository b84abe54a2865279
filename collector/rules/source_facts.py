"""What a cluster's report depends on besides the cluster's own objects."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import msgspec

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.providers import FEED_PRODUCTS
from collector.objects.reading import Gap, Reading
from collector.objects.records import RECORD_FORMAT, Base, ClusterClass, Definition, Provider, Record
from collector.objects.releases import Feed
from collector.rules.expiry import Support, support_of

# What a cluster or class is known by. While these are unreadable, their last records stand in.
_IDENTITY_KINDS = ("Cluster", "ClusterClass", "ClusterVersion", "Infrastructure")


class ReadScope(msgspec.Struct, frozen=True, kw_only=True):
    """What a reading covered. It is stored, so that its records can be judged again without a new one."""

    gaps: tuple[Gap, ...] = ()
    # The namespaces whose classes were all read; None stands for every namespace.
    class_namespaces: tuple[str | None, ...] = ()
    api_version: str | None = None
    # A digest of the kinds and namespaces that were listed.
    listed: str = ""
    # The namespaces in which clusters were looked for. Empty means all.
    namespaces: tuple[str, ...] = ()
    # `SourceSpec.reach` when the poll began. Empty if that was not recorded.
    reach: str = ""
    # The RECORD_FORMAT of the records. Empty if that was not recorded.
    record_format: str = ""


def scope_of(reading: Reading, reach: str = "") -> ReadScope:
    batches = reading.batches
    listed = sorted((batch.group, batch.kind, batch.version, batch.namespace or "") for batch in batches)
    return ReadScope(
        gaps=tuple(sorted(set(map(_in_fixed_words, reading.gaps)), key=str)),
        class_namespaces=tuple(sorted({b.namespace for b in batches if b.kind == "ClusterClass"}, key=str)),
        api_version=max((batch.version for batch in batches if batch.group in (CAPI, LEGACY)), default=None),
        listed=hashlib.sha256(msgspec.json.encode(listed)).hexdigest()[:16],
        namespaces=_namespaces(reading),
        reach=reach,
        record_format=RECORD_FORMAT,
    )


def _namespaces(reading: Reading) -> tuple[str, ...]:
    """Machines tell, since every source reads them, and only in its own namespaces."""
    tried = {batch.namespace for batch in reading.batches if batch.kind == "Machine"}
    tried |= {gap.namespace for gap in reading.gaps if gap.kind == "Machine"}
    return () if None in tried else tuple(sorted(filter(None, tried)))


def _in_fixed_words(gap: Gap) -> Gap:
    """The server's own words can differ at every poll, and would change every report."""
    hint = "warning says what to grant" if gap.tolerated else "error says why"
    return msgspec.structs.replace(gap, message=f"{gap.kind} objects could not be read; the source's {hint}.")


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceFacts:
    # As in `Clock`.
    read_at: datetime
    now: datetime
    gaps: tuple[Gap, ...]
    class_scopes: tuple[str | None, ...]
    # By namespace and name. None: the class exists, but is malformed.
    classes: dict[tuple[str, str], ClusterClass | None]
    definitions: dict[str, Definition]
    inventory: list[Provider]
    # By the feed's product of a cloud. None: for every other cluster.
    support: dict[str | None, Support]
    stall_after: timedelta

    def support_for(self, providers: Iterable[str]) -> Support:
        return self.support[next(filter(None, map(FEED_PRODUCTS.get, providers)), None)]

    def hides(self, record: Base) -> bool:
        """Whether a stored record is too old to judge by, because its kind can no longer be read."""
        return record.kind not in _IDENTITY_KINDS and any(gap.covers(record) for gap in self.gaps)


def source_facts_of(
    scope: ReadScope,
    shared: Iterable[Record],
    end_of_life: Mapping[str, date],
    stall_after: timedelta,
    read_at: datetime,
    now: datetime,
    feed: Feed,
) -> SourceFacts:
    """`shared` are the source's records that belong to no one cluster, and `end_of_life` its own dates."""
    shared = list(shared)
    return SourceFacts(
        read_at=read_at,
        now=now,
        gaps=scope.gaps,
        class_scopes=scope.class_namespaces,
        classes={
            (record.namespace, record.name): record if isinstance(record, ClusterClass) else None
            for record in shared
            if record.kind == "ClusterClass"
        },
        definitions={record.name: record for record in shared if isinstance(record, Definition)},
        inventory=[record for record in shared if isinstance(record, Provider)],
        support={cloud: support_of(end_of_life, feed, cloud) for cloud in {None, *FEED_PRODUCTS.values()}},
        stall_after=stall_after,
    )
