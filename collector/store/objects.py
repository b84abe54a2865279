"""Applies a reading to the stored records, and finds which of them must be judged again."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from collector.models import Source, StoredObject
from collector.objects.reading import Batch, Gap, Reading
from collector.objects.records import Malformed, Record, object_key
from collector.rules import reconciliation
from collector.store.bulk import chunks, insert
from collector.store.columns import digest

_COLUMNS = ("source_id", "key", "cluster_key", "digest", "malformed", "record")
_DECODER = msgspec.msgpack.Decoder(Record)


def decode(blob: bytes | memoryview) -> Record:
    record: Record = _DECODER.decode(blob)
    return record


@dataclass(slots=True)
class Delta:
    """How a reading differs from what is stored. Nothing is written until `save`."""

    source: Source
    written: dict[str, Record] = field(default_factory=dict)
    written_by_key: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))
    # The rows of the objects that changed or went, by key.
    replaced: dict[str, int] = field(default_factory=dict)
    # The cluster keys that those objects had before, or have now.
    touched: set[str] = field(default_factory=set)

    def records(self, cluster_keys: set[str]) -> list[Record]:
        """The records under those keys as they will stand."""
        rows = StoredObject.objects.filter(source=self.source)
        kept = [
            decode(blob)
            for chunk in chunks(cluster_keys)
            for key, blob in rows.filter(cluster_key__in=chunk).values_list("key", "record")
            if key not in self.replaced
        ]
        return kept + [record for key in cluster_keys for record in self.written_by_key.get(key, ())]

    def save(self) -> None:
        for ids in chunks(self.replaced.values()):
            StoredObject.objects.filter(pk__in=ids).delete()
        insert(StoredObject, _COLUMNS, (self._row(key, record) for key, record in self.written.items()))

    def _row(self, key: str, record: Record) -> tuple[int, str, str, int, bool, bytes]:
        # Encoded only now: all the records of a large dump would take as much memory again.
        blob = msgspec.msgpack.encode(record)
        return self.source.pk, key, record.cluster_key, digest(blob), isinstance(record, Malformed), blob


def delta_of(source: Source, reading: Reading, read_at: datetime, *, same_scope: bool) -> Delta:
    """With `same_scope`, the reading covers the kinds and namespaces that the previous one did."""
    fresh = {record.key: record for record in reading.records}
    fresh |= _unreconciled(source, fresh.values(), read_at)
    deleted = {key for batch in reading.batches for key in batch.deleted}
    # Stored objects under these prefixes stay unless the reading names them.
    spared = (
        *map(_prefix, reading.gaps),
        *(_prefix(batch) for batch in reading.batches if batch.changes_only),
    )
    rows = StoredObject.objects.filter(source=source).values_list("key", "pk", "cluster_key", "digest")
    if same_scope and all(batch.changes_only for batch in reading.batches):
        stored = [row for keys in chunks(fresh.keys() | deleted) for row in rows.filter(key__in=keys)]
    else:
        stored = list(rows)

    delta = Delta(source)
    digests = {key: stored_digest for key, _, _, stored_digest in stored}
    for key, record in fresh.items():
        if key not in digests or digests[key] != digest(msgspec.msgpack.encode(record)):
            delta.written[key] = record
            delta.written_by_key[record.cluster_key].append(record)
    delta.touched.update(delta.written_by_key)
    for key, pk, cluster_key, _ in stored:
        if key in delta.written or (key not in fresh and (key in deleted or not key.startswith(spared))):
            delta.replaced[key] = pk
            delta.touched.add(cluster_key)
    return delta


def _unreconciled(source: Source, records: Iterable[Record], read_at: datetime) -> dict[str, Record]:
    lagging = {record.key: record for record in filter(reconciliation.is_unreconciled, records)}
    rows = StoredObject.objects.filter(source=source).values_list("key", "record")
    stored = {key: decode(blob) for keys in chunks(lagging) for key, blob in rows.filter(key__in=keys)}
    return {key: reconciliation.dated(record, stored.get(key), read_at) for key, record in lagging.items()}


def _prefix(scope: Batch | Gap) -> str:
    start = object_key(scope.group, scope.kind, scope.namespace or "", "")
    return start.removesuffix("/") if scope.namespace is None else start
