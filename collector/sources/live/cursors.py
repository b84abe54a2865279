"""What one poll tells the next. The store saves it in the same transaction as the data."""

import zlib
from datetime import datetime

import msgspec

from collector.objects.records import RECORD_FORMAT
from collector.sources.live.target import Target


class Witness(msgspec.Struct, frozen=True, array_like=True):
    """The object that changed last. If it differs with no watch event, etcd was restored or replaced."""

    namespace: str
    name: str
    # 0 if the change was its deletion.
    revision: int


class Cursor(msgspec.Struct, frozen=True, omit_defaults=True):
    target: Target
    # The stored records are those of this resourceVersion; 0 if they must be listed again.
    revision: int = 0
    listed_at: float = 0
    witness: Witness | None = None
    # The revision of the witness's deletion, if that was the last change.
    deleted_at: int = 0
    # Where the cache began, of each API server replica that the kind was listed from.
    cache_starts: tuple[int, ...] = ()
    # For a named namespace: the revision of each object, by name.
    revisions: dict[str, int] | None = None
    # For kinds that identify the management cluster: a checksum of each uid, by namespace and name.
    uids: dict[str, int] | None = None

    @property
    def changed_at(self) -> int:
        """The revision of the last known change, or 0."""
        return (self.witness and self.witness.revision) or self.deleted_at


class Identity(msgspec.Struct, frozen=True):
    """What tells one management cluster from another."""

    server: str
    namespaces: frozenset[str]
    # Checksums of the uids of Clusters, and of CustomResourceDefinitions.
    clusters: frozenset[int]
    definitions: frozenset[int]

    def shares_a_uid(self, other: "Identity") -> bool:
        return bool(self.clusters & other.clusters or self.definitions & other.definitions)


class Need(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A kind that a Cluster refers to, and the namespace of the reference."""

    group: str
    kind: str
    namespace: str


class Cursors(msgspec.Struct):
    record_format: str = RECORD_FORMAT
    server: str = ""
    entries: list[Cursor] = msgspec.field(default_factory=list, name="positions")  # The stored name.
    # By Cluster key. A poll sees only the Clusters that changed, so it has to remember the others.
    needs: dict[str, list[Need]] = {}
    identity: Identity | None = None
    # When the source was last found to read another management cluster.
    switched_at: datetime | None = None

    @classmethod
    def decode(cls, data: bytes, server: str) -> "Cursors":
        try:
            cursors = msgspec.msgpack.decode(zlib.decompress(data), type=cls)
        except (zlib.error, msgspec.DecodeError):
            return cls(server=server)
        if (cursors.record_format, cursors.server) != (RECORD_FORMAT, server):
            return cursors.rewound(server)
        return cursors

    def encode(self) -> bytes:
        return zlib.compress(msgspec.msgpack.encode(self))

    def rewound(self, server: str) -> "Cursors":
        """Cursors that force a full list. They keep their targets, in case a stored kind cannot be read."""
        entries = [Cursor(cursor.target) for cursor in self.entries]
        return msgspec.structs.replace(self, record_format=RECORD_FORMAT, server=server, entries=entries)
