"""What one poll tells the next. The store saves it in the same transaction as the data."""

import zlib

import msgspec

from collector.objects.records import RECORD_FORMAT
from collector.sources.live.target import Target


class Witness(msgspec.Struct, frozen=True, array_like=True):
    """The object that changed last. If it differs with no event to explain it, history was rewritten."""

    namespace: str
    name: str
    # 0 if the change was its deletion.
    revision: int


class Cursor(msgspec.Struct, frozen=True):
    target: Target
    # The stored records are those of this resourceVersion; 0 if they must be listed again.
    revision: int = 0
    listed_at: float = 0
    witness: Witness | None = None


class Need(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A kind that a Cluster refers to, and the namespace that it does so in."""

    group: str
    kind: str
    namespace: str


class Cursors(msgspec.Struct):
    record_format: str = RECORD_FORMAT
    server: str = ""
    positions: list[Cursor] = []
    # By Cluster key. A poll sees only the Clusters that changed, so it has to remember the others.
    needs: dict[str, list[Need]] = {}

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
        """Lists everything again, but still knows what is stored in case some of it cannot be read."""
        positions = [Cursor(position.target) for position in self.positions]
        return Cursors(server=server, positions=positions, needs=self.needs)

    def position(self, target: Target) -> Cursor:
        return next((known for known in self.positions if known.target == target), Cursor(target))
