"""Rewrites the reports of format 1 as format 2.

Format 1 left stalls, overdue drains, end of life and expiring certificates to be worked out on reading.
Format 2 stores them, so a snapshot is split wherever one of them came due.

The rules and tables here are copies of those that format 1 was read with. Do not update them, or import
today's. A cluster's history is converted in one transaction, so an interrupted run can be repeated.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import msgspec
from django.db import migrations, transaction
from django.db.models import Count
from django.utils import timezone

Json = dict[str, Any]

ROWS_PER_TRANSACTION = 5000
ROWS_IN_MEMORY = 200

SPANS = tuple(timedelta(minutes=8**power) for power in range(10))
DRAIN_PATIENCE = timedelta(minutes=5)
END_OF_LIFE_NOTICE = timedelta(days=90)
CERTIFICATE_NOTICE = timedelta(days=30)
NAMES_SHOWN = 3
SEVERITIES = ("Error", "Warning", "Info")

# fmt: off
HOLDS = ("Paused", "Deferred", "UpgradeHook", "OnDelete", "WorkersNotAsked")
BLOCKS = ("TopologyError", "MachineFailed", "DrainBlocked", "MachineHook", "ControlPlaneUnhealthy")
WAIT_ORDER = (
    *HOLDS, "TopologyError", "MachineFailed", "DrainBlocked", "MachineHook", "VolumeDetach", "NodeDegraded",
    "ControlPlaneUnhealthy", "PreflightFailed", "NodeNotJoined", "Draining", "MachineDeleting",
    "InPlaceUpdate", "ProviderUpdate", "OperatorsUpdating",
)
GATE_FACTS = (
    "running", "control_plane", "oldest_outside_topology", "declared", "unconfirmed", "whole", "target",
    "distribution_version", "distribution_target", "open_upgrade", "paused", "health", "has_topology",
    "offer", "blocking_codes",
)
LAST_DAYS = {
    "1.20": "2022-02-28", "1.21": "2022-06-28", "1.22": "2022-12-08", "1.23": "2023-02-28",
    "1.24": "2023-07-28", "1.25": "2023-10-28", "1.26": "2024-02-28", "1.27": "2024-07-16",
    "1.28": "2024-10-22", "1.29": "2025-02-28", "1.30": "2025-07-15", "1.31": "2025-11-11",
    "1.32": "2026-02-28", "1.33": "2026-06-28", "1.34": "2026-10-27", "1.35": "2027-02-28",
    "1.36": "2027-06-28", "1.37": "2027-10-28",
}
# fmt: on
ADVICE = {
    "EndOfLife": {
        "why": "The Kubernetes project publishes no more security fixes for it.",
        "action": "Upgrade. If a vendor supports it for longer, set endOfLife for this source.",
    },
    "EndOfLifeSoon": {
        "why": "After that date the Kubernetes project publishes no more security fixes for it.",
        "action": "Plan the upgrade to the next minor.",
    },
    "CertificatesExpiring": {
        "why": "A control-plane member stops serving when its certificates expire.",
        "action": "Roll the control plane, or have it rolled automatically with certificatesExpiryDays.",
    },
}


@dataclass(frozen=True)
class SourceDates:
    """Stalls and drains come due only up to `observed_at`; calendar facts up to `now`."""

    observed_at: datetime
    now: datetime
    last_days: dict[str, date]


@dataclass(frozen=True)
class Finished:
    """The parts of a report that depend on the time."""

    upgrade: Json
    findings: list[Json]
    end_of_life: dict[str, str]


class OldSnapshot:
    """A snapshot of format 1, and how that format read it at any time."""

    def __init__(self, row: Any, dates: SourceDates) -> None:
        stored = _unpack(row.document.summary)
        self.row, self.dates = row, dates
        self.summary, self.certificates = stored["summary"], stored["certificates"]
        minors = row.running_minors.split("\n")
        self.last_days = {minor: dates.last_days[minor] for minor in minors if minor in dates.last_days}

    def periods(self) -> list[tuple[datetime, Finished]]:
        """Each time from which the snapshot read differently, starting with its first moment."""
        start, end = self.row.valid_from, self.row.valid_to
        periods = [(start, self._finished_at(start))]
        for deadline in sorted(self._deadlines()):
            inside = start < deadline and (end is None or deadline < end)
            if inside and (finished := self._finished_at(deadline)) != periods[-1][1]:
                periods.append((deadline, finished))
        return periods

    def _deadlines(self) -> set[datetime]:
        upgrade = self.summary["upgrade"]
        of_reading = [_time(upgrade["stallsAt"]), *map(_drain_deadline, upgrade["waitingOn"])]
        of_calendar = []
        for last_day in self.last_days.values():
            midnight = datetime.combine(last_day, time(), UTC)
            of_calendar += [_shifted(midnight, -END_OF_LIFE_NOTICE), _shifted(midnight, timedelta(days=1))]
        if self.certificates:
            expiry = datetime.fromisoformat(self.certificates["at"])
            of_calendar += [_shifted(expiry, -CERTIFICATE_NOTICE), expiry]
        return {at for at in of_reading if at and at <= self.dates.observed_at} | {
            at for at in of_calendar if at and at <= self.dates.now
        }

    def _finished_at(self, at: datetime) -> Finished:
        codes = {minor: code for minor, day in self.last_days.items() if (code := _end_of_life(day, at))}
        findings = [
            *self.summary["findings"],
            *self._support_findings(codes),
            *self._certificate_findings(at),
        ]
        return Finished(
            upgrade=_upgrade_at(self.summary["upgrade"], min(at, self.dates.observed_at)),
            findings=sorted(findings, key=lambda found: (SEVERITIES.index(found["severity"]), found["code"])),
            end_of_life=codes,
        )

    def _support_findings(self, codes: dict[str, str]) -> Iterator[Json]:
        name = self.summary["name"]
        for code, verb in (("EndOfLife", "ended"), ("EndOfLifeSoon", "ends")):
            due = [f"{m} (support {verb} on {self.last_days[m]})" for m in codes if codes[m] == code]
            if due:
                yield _finding(code, "Cluster", name, f"Cluster {name} runs Kubernetes {_listing(due)}.")

    def _certificate_findings(self, at: datetime) -> Iterator[Json]:
        if not self.certificates:
            return
        machine, expiry = self.certificates["machine"], datetime.fromisoformat(self.certificates["at"])
        if expiry - at <= CERTIFICATE_NOTICE:
            verb = "expired" if expiry <= at else "expire"
            message = f"The certificates of Machine {machine} {verb} on {expiry.date()}."
            yield _finding("CertificatesExpiring", "Machine", machine, message)


def _end_of_life(last_day: date, at: datetime) -> str | None:
    days_left = last_day - at.astimezone(UTC).date()
    if days_left > END_OF_LIFE_NOTICE:
        return None
    return "EndOfLife" if days_left < timedelta() else "EndOfLifeSoon"


def _finding(code: str, kind: str, name: str, message: str) -> Json:
    subject = {"kind": kind, "name": name}
    return {"code": code, "severity": "Warning", "object": subject, "message": message, **ADVICE[code]}


def _listing(names: list[str]) -> str:
    if len(names) > NAMES_SHOWN + 1:
        names = [*names[:NAMES_SHOWN], f"{len(names) - NAMES_SHOWN} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _upgrade_at(upgrade: Json, at: datetime) -> Json:
    stalled = _is_due(_time(upgrade["stallsAt"]), at)
    waits = _waits_at(upgrade, at, stalled=stalled)
    blocked = stalled or any(wait["reason"] in BLOCKS for wait in waits)
    return upgrade | {
        "state": "Stalled" if stalled else upgrade["state"],
        "waitingOn": waits,
        "estimate": None if blocked else upgrade["estimate"],
    }


def _waits_at(upgrade: Json, at: datetime, *, stalled: bool) -> list[Json]:
    def rank(wait: Json) -> tuple[bool, int, float, str]:
        since = _time(wait["since"])
        out_of_turn = (wait["reason"] in HOLDS) != (upgrade["state"] == "Held")
        age = since.timestamp() if since else float("inf")
        return out_of_turn, WAIT_ORDER.index(wait["reason"]), age, wait["object"]["name"]

    waits: list[Json] = upgrade["waitingOn"]
    if not any(wait["reason"] == "Draining" for wait in waits):
        return waits
    waits = [
        wait | {"reason": "DrainBlocked"}
        if wait["reason"] == "Draining" and (stalled or _is_due(_drain_deadline(wait), at))
        else wait
        for wait in waits
    ]
    return sorted(waits, key=rank)


def _drain_deadline(wait: Json) -> datetime | None:
    since = _time(wait["since"]) if wait["reason"] == "Draining" else None
    return _shifted(since, DRAIN_PATIENCE) if since else None


def _is_due(deadline: datetime | None, at: datetime) -> bool:
    return deadline is not None and deadline <= at


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _shifted(at: datetime, by: timedelta) -> datetime | None:
    """None outside the calendar: a source's settings may say that support ends on 9999-12-31."""
    try:
        return at + by
    except OverflowError:
        return None


def _with_stall(changes: list[Json], previous_state: str | None, upgrade: Json, at: datetime) -> list[Json]:
    """The changes with which a snapshot began, corrected where the state before or after was Stalled."""
    state = upgrade["state"]
    if "Stalled" not in (previous_state, state):
        return changes
    if previous_state is None or any(change["kind"] == "Seen" for change in changes):
        return [c | {"after": state} if c["kind"] in ("Seen", "State") else c for c in changes]
    others = [change for change in changes if change["kind"] != "State"]
    if previous_state == state:
        return others
    change = {
        "at": msgspec.to_builtins(at),
        "kind": "State",
        "subject": None,
        "before": previous_state,
        "after": state,
        "message": upgrade["waitingOn"][0]["message"] if upgrade["waitingOn"] else None,
    }
    # The cluster's own target and class are listed before its state.
    place = sum(other["kind"] in ("Target", "Class") and not other["subject"] for other in others)
    return [*others[:place], change, *others[place:]]


def _pieces(row: Any, previous: Any, dates: SourceDates) -> list[tuple[Any, Any]]:
    """The snapshots of format 2, with their documents, that replace a row. The first keeps the row's id."""
    old = OldSnapshot(row, dates)
    report = _unpack(row.document.report)
    gate_facts = dict(zip(GATE_FACTS, msgspec.json.decode(row.gate_facts), strict=True))
    periods = old.periods()
    ends = [*(start for start, _ in periods[1:]), row.valid_to]
    state = previous.state if previous and previous.valid_to == row.valid_from else None
    changes = row.document.changes
    pieces = []
    for (start, finished), end in zip(periods, ends, strict=True):
        snapshot, document = _copy(row), _copy(row.document)
        snapshot.valid_from, snapshot.valid_to = start, end
        snapshot.span = bisect_left(SPANS, min(end - start, SPANS[-1])) if end else None
        snapshot.state = finished.upgrade["state"]
        snapshot.findings = _tags(found["code"] for found in finished.findings)
        snapshot.cause = next((wait["reason"] for wait in finished.upgrade["waitingOn"]), "")
        snapshot.end_of_life = _tags(f"{minor}={code}" for minor, code in finished.end_of_life.items())
        snapshot.gate_facts = msgspec.json.encode(gate_facts).decode()
        parts = {"upgrade": finished.upgrade, "findings": finished.findings}
        document.format = 2
        document.report, document.summary = _pack(report | parts), _pack(old.summary | parts)
        document.changes = _with_stall(changes, state, finished.upgrade, start)
        pieces.append((snapshot, document))
        state, changes = snapshot.state, []
    return pieces


def _copy(row: Any) -> Any:
    """`copy.copy` would give an instance of today's model, which lacks the old columns."""
    return type(row)(**{field.attname: getattr(row, field.attname) for field in row._meta.concrete_fields})


def _unpack(blob: bytes) -> Json:
    return msgspec.json.decode(zlib.decompress(blob), type=dict)


def _pack(value: Json) -> bytes:
    return zlib.compress(msgspec.json.encode(value))


def _tags(texts: Iterable[str]) -> str:
    return "\n" + "".join(f"{text}\n" for text in dict.fromkeys(texts))


def _convert_history(rows: Any, dates: SourceDates, connection: Any) -> None:
    """`rows` are the snapshots of one cluster name."""
    ids = list(rows.order_by("valid_from", "pk").values_list("pk", flat=True))
    with_documents = rows.model.objects.using(connection.alias).select_related("document")
    previous = None
    for offset in range(0, len(ids), ROWS_IN_MEMORY):
        kept, added = [], []
        chunk = with_documents.filter(pk__in=ids[offset : offset + ROWS_IN_MEMORY])
        for row in chunk.order_by("valid_from", "pk"):
            pieces = _pieces(row, previous, dates)
            kept.append(pieces[0])
            added += pieces[1:]
            previous = pieces[-1][0]
        # Updates come first: a cluster can have only one current snapshot.
        columns = ("valid_to", "span", "state", "findings", "cause", "end_of_life", "gate_facts")
        _update([snapshot for snapshot, _ in kept], columns, connection)
        _update([document for _, document in kept], ("format", "report", "summary", "changes"), connection)
        for snapshot, document in added:
            snapshot.pk = None
            snapshot.save(using=connection.alias, force_insert=True)
            document.snapshot = snapshot
            document.save(using=connection.alias, force_insert=True)


def _update(rows: Sequence[Any], names: Sequence[str], connection: Any) -> None:
    """Like `bulk_update`, which builds a CASE for every value and is far slower."""
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [meta.get_field(name) for name in names]
    assignments = ", ".join(f"{quote(field.column)} = %s" for field in fields)
    values = [
        [*(field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields), row.pk]
        for row in rows
    ]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {quote(meta.db_table)} SET {assignments} WHERE {quote(meta.pk.column)} = %s", values
        )


def _batches(snapshots: Any) -> Iterator[list[tuple[str, str]]]:
    """The namespaces and names of the clusters that are left to convert, a transaction's worth at a time."""
    left = snapshots.filter(document__format=1).values_list("namespace", "name").annotate(Count("pk"))
    batch, size = [], 0
    for namespace, name, count in list(left.order_by("namespace", "name")):
        batch.append((namespace, name))
        size += count
        if size >= ROWS_PER_TRANSACTION:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def convert_clusters(apps: Any, schema_editor: Any) -> None:
    connection, now = schema_editor.connection, timezone.now()
    snapshots = apps.get_model("collector", "ClusterSnapshot").objects.using(connection.alias)
    sources = apps.get_model("collector", "Source").objects.using(connection.alias)
    for source in sources.exclude(observed_at=None).order_by("pk"):
        days = (*LAST_DAYS.items(), *source.settings.get("end_of_life", {}).items())
        last_days = {f"v{minor.removeprefix('v')}": date.fromisoformat(day) for minor, day in days}
        dates = SourceDates(source.observed_at, now, last_days)
        of_source = snapshots.filter(source=source)
        for batch in _batches(of_source):
            with transaction.atomic(using=connection.alias):
                for namespace, name in batch:
                    _convert_history(of_source.filter(namespace=namespace, name=name), dates, connection)


def count_open_upgrades(apps: Any, schema_editor: Any) -> None:
    """Format 1 added an open record's time held or stalled since its last change on reading."""
    upgrades = apps.get_model("collector", "Upgrade").objects.using(schema_editor.connection.alias)
    for row in upgrades.filter(format=1, finished_at=None).select_related("source"):
        tracker = msgspec.json.decode(row.tracker)
        record, counted_to = tracker["record"], datetime.fromisoformat(tracker["countedTo"])
        end = min(filter(None, (row.source.observed_at, _time(tracker["unseenSince"]))))
        stall_after = msgspec.convert(row.source.settings["stall_after"], timedelta)
        stalled_from = max(counted_to, datetime.fromisoformat(tracker["idleSince"]) + stall_after)
        key, start = ("heldSeconds", counted_to) if tracker["held"] else ("stalledSeconds", stalled_from)
        tracker["pausedSeconds"] = record["heldSeconds"]
        record[key] += max(0, round((end - start).total_seconds()))
        upgrades.filter(pk=row.pk).update(format=2, tracker=msgspec.json.encode(tracker).decode())


def mark_unchanged_formats(apps: Any, schema_editor: Any) -> None:
    for model in ("ClassSnapshot", "Upgrade"):
        rows = apps.get_model("collector", model).objects.using(schema_editor.connection.alias)
        rows.filter(format=1).update(format=2)


def record_scopes(apps: Any, schema_editor: Any) -> None:
    """What a partial reading lacked was not stored, so such a source gets its scope at its next poll."""
    alias = schema_editor.connection.alias
    objects = apps.get_model("collector", "StoredObject").objects.using(alias)
    for source in apps.get_model("collector", "Source").objects.using(alias).exclude(observed_at=None):
        if source.observed_at != source.last_success_at:
            continue
        if source.settings.get("ingested"):
            classes = objects.filter(source=source, key__startswith="cluster.x-k8s.io/ClusterClass/")
            namespaces = sorted({key.split("/")[2] for key in classes.values_list("key", flat=True)})
        else:
            namespaces = sorted(source.settings.get("namespaces", ())) or [None]
        api_version = source.management.get("apiVersion")
        source.scope = {"gaps": [], "class_namespaces": namespaces, "api_version": api_version}
        source.save(update_fields=["scope"])


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("collector", "0002_judge_once")]

    operations = [
        migrations.RunPython(convert_clusters),
        migrations.RunPython(count_open_upgrades),
        migrations.RunPython(mark_unchanged_formats),
        migrations.RunPython(record_scopes),
    ]
