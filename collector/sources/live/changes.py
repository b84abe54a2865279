"""Keeps a cursor in step with the objects that a list or a watch delivers."""

from copy import copy
from typing import Any

from msgspec.structs import replace

from collector.objects.parse import parse
from collector.objects.records import Record, object_key
from collector.sources.live.cursors import Cursor, Witness
from collector.sources.live.identity import uid_checksum
from collector.sources.live.replies import Event
from collector.sources.live.revisions import witness_of


class Changes:
    """What the events of a watch add to a cursor."""

    def __init__(self, start: Cursor, *, awaits_witness: bool) -> None:
        self.cursor = replace(start, revisions=copy(start.revisions), uids=copy(start.uids))
        self.records: dict[str, Record | None] = {}
        self.awaits_witness = awaits_witness
        self.touched_witness = False
        self._start = start
        # Once the witness has come again, events up to the cursor are known to be stored.
        self._known_until = start.revision if awaits_witness else 0

    def take(self, event: Event) -> None:
        changed, kind, known = witness_of(event.object), self._start.target.kind, self._start.witness
        is_witness = known is not None and (changed.namespace, changed.name) == (known.namespace, known.name)
        if changed.revision <= self._known_until:
            self.awaits_witness &= not (is_witness and changed.revision == self._start.changed_at)
            return
        self.touched_witness |= is_witness
        key = object_key(kind.group, kind.kind, changed.namespace, changed.name)
        if event.type == "DELETED":
            self.records[key] = None
            _forget(self.cursor, changed)
            gone = Witness(changed.namespace, changed.name, 0)
            self.cursor = replace(self.cursor, witness=gone, deleted_at=changed.revision)
        else:
            self.records[key] = parse(event.object, kind)
            note(self.cursor, changed, event.object)
            self.cursor = replace(self.cursor, witness=changed, deleted_at=0)


def note(cursor: Cursor, seen: Witness, item: dict[str, Any]) -> None:
    if cursor.revisions is not None:
        cursor.revisions[seen.name] = seen.revision
    if cursor.uids is not None:
        cursor.uids[f"{seen.namespace}/{seen.name}"] = uid_checksum(item)


def _forget(cursor: Cursor, gone: Witness) -> None:
    (cursor.revisions or {}).pop(gone.name, None)
    (cursor.uids or {}).pop(f"{gone.namespace}/{gone.name}", None)
