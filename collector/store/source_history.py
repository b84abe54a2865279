"""Keeps what a source's state was, with one row for each change."""

from datetime import datetime
from typing import Any

import msgspec

from collector.models import Source, SourceSnapshot, StoredObject
from collector.objects.reading import Gap
from collector.objects.records import SHARED_KEY
from collector.reports import Management, SourceState
from collector.rules.history.finding_dates import undated

_COPIED = ("state", "error", "warnings", "management", "unread_kinds")


class UnreadKind(msgspec.Struct, frozen=True):
    """A kind that the last poll could not read, in one namespace or (None) in all."""

    kind: str
    namespace: str | None
    last_read_at: datetime | None


def unread_kinds(source: Source, gaps: list[Gap]) -> list[UnreadKind]:
    """`source` is as it was before the poll that found these gaps."""
    earlier = msgspec.convert(source.unread_kinds, list[UnreadKind])
    # A partial poll of an older release did not note what it lacked.
    unnoted = not earlier and source.observed_at != source.last_success_at

    def last_read_at(kind: str, namespace: str | None) -> datetime | None:
        times = [
            each.last_read_at
            for each in earlier
            if each.kind == kind and (namespace is None or each.namespace in (None, namespace))
        ]
        return oldest([*times, source.last_success_at if unnoted else source.observed_at])

    places = sorted({(gap.kind, gap.namespace) for gap in gaps}, key=str)
    return [UnreadKind(*place, last_read_at(*place)) for place in places]


def oldest(times: list[datetime | None]) -> datetime | None:
    """None stands for never, which is older than any time."""
    return None if None in times else min(filter(None, times))


def malformed_namespaces(source_id: int) -> list[str]:
    rows = StoredObject.objects.filter(source=source_id, malformed=True).exclude(cluster_key=SHARED_KEY)
    return sorted({key.split("/")[0] for key in rows.values_list("cluster_key", flat=True)})


def record_reading(source_id: int, at: datetime) -> None:
    """A dump can be dated before rows that are already there. Those rows give way to the dump."""
    SourceSnapshot.objects.filter(source=source_id, valid_from__gt=at).delete()
    record(source_id, at)


def _comparable(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"management": undated(msgspec.convert(fields["management"], Management))}


def record(source_id: int, at: datetime) -> None:
    """Adds a snapshot if the source's row now differs from its last snapshot."""
    fields = dict(Source.objects.values(*_COPIED, "retired_at").get(pk=source_id))
    if fields.pop("retired_at"):
        fields["state"] = SourceState.RETIRED.value
    fields["malformed_namespaces"] = malformed_namespaces(source_id)
    last = SourceSnapshot.objects.filter(source=source_id).order_by("valid_from", "pk").last()
    if last and _comparable({name: getattr(last, name) for name in fields}) == _comparable(fields):
        if last.management != fields["management"]:
            SourceSnapshot.objects.filter(pk=last.pk).update(management=fields["management"])
        return
    valid_from = max(at, last.valid_from) if last else at
    SourceSnapshot.objects.create(source_id=source_id, valid_from=valid_from, **fields)
