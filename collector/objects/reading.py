"""What one read of a source found, whichever way it was read."""

import msgspec

from collector.objects.records import Base, Record, Value


class Batch(Value, frozen=True, kw_only=True):
    """What was read of one kind, in one namespace or (None) in all."""

    group: str
    kind: str
    version: str
    namespace: str | None = None
    records: list[Record] = []
    # Keys (see `object_key`) of the objects that are gone. Only meaningful with `changes_only`.
    deleted: list[str] = []
    changes_only: bool = False


class Gap(Value, frozen=True, kw_only=True):
    """A kind that could not be read, in one namespace or (None) in all."""

    group: str
    kind: str
    namespace: str | None = None
    message: str
    # One of `ADDED_KINDS` was refused. The source still counts as wholly read.
    tolerated: bool = False

    def covers(self, record: Base) -> bool:
        return (self.group, self.kind) == (record.group, record.kind) and self.reaches(record.namespace)

    def reaches(self, namespace: str) -> bool:
        return self.namespace in (None, namespace)


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """Stored objects that neither a batch nor a gap covers are gone."""

    batches: list[Batch] = []
    gaps: list[Gap] = []
    # Things worth saying that cost no data, such as a missing right to watch.
    notes: list[str] = []
    # Where the next read resumes. Opaque to the store, which saves it with the data.
    cursors: bytes = b""

    @property
    def records(self) -> list[Record]:
        return [record for batch in self.batches for record in batch.records]

    @property
    def partial(self) -> bool:
        return any(not gap.tolerated for gap in self.gaps)

    @property
    def problem(self) -> str | None:
        return " ".join(dict.fromkeys(gap.message for gap in self.gaps if not gap.tolerated)) or None


class SourceError(Exception):
    """Nothing could be read. The message names the cause and the remedy, and holds no credential."""
