"""Fills the table of Machines from the stored reports, which kept no image, kernel, runtime or provider ID.

The rules here are copies of those at the time of this migration. Do not update them, or import today's.
A cluster's history is converted in one transaction, so an interrupted run can be repeated.
"""

import hashlib
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db import migrations, transaction

Json = dict[str, Any]
Values = tuple[Any, ...]

CLUSTERS_PER_TRANSACTION = 100
ROWS_IN_MEMORY = 200
SPANS = tuple(timedelta(minutes=8**power) for power in range(10))
UNKNOWN_SOFTWARE = int.from_bytes(hashlib.blake2b(b'["","",""]', digest_size=8).digest(), signed=True)
FIELDS = ("name", "kind", "node_name", "role", "group", "kubelet_version", "created_at", "outdated")


def machines_of(report: Json) -> Iterator[Values]:
    parts = [
        ("ControlPlane", report["controlPlane"]),
        *(("Worker", group) for group in report["workers"]["groups"]),
        ("Etcd", report.get("etcd") or {"machines": []}),
    ]
    for role, part in parts:
        for machine in part["machines"]:
            yield (
                machine["name"],
                machine.get("kind", "Machine"),
                machine["nodeName"] or "",
                role,
                part.get("name") or "",
                machine["kubeletVersion"] or "",
                datetime.fromisoformat(machine["createdAt"]) if machine.get("createdAt") else None,
                machine.get("outdated"),
            )


def size(side: Json) -> int:
    return sum(segment["replicas"] or 0 for segment in side["segments"])


def is_uncounted(group: Json) -> bool:
    if not group["segments"]:
        return group["kind"] == "MachinePool" and group["progress"]["desired"] is None
    return any(segment["replicas"] is None for segment in group["segments"])


def node_columns(report: Json) -> Json:
    control_plane, workers = report["controlPlane"], report["workers"]
    unlisted = size(workers) - sum(len(group["machines"]) for group in workers["groups"])
    if not control_plane["managed"]:
        unlisted += size(control_plane) - len(control_plane["machines"])
    unreadable = any(
        each.get("unreadable") and each.get("kind") in (None, "Machine", "MachinePool", "Node")
        for each in report["missing"]
    )
    uncounted = unreadable or any(map(is_uncounted, workers["groups"]))
    return {"unlisted_nodes": max(0, unlisted), "has_uncounted_nodes": uncounted}


def convert_history(snapshots: Any) -> Iterator[tuple[Values, datetime, datetime | None]]:
    """Fills each snapshot's new columns, and gives each unbroken period of a Machine's values."""
    since: dict[Values, datetime] = {}
    previous_end = None
    ids = list(snapshots.order_by("valid_from", "pk").values_list("pk", flat=True))
    for start in range(0, len(ids), ROWS_IN_MEMORY):
        rows = snapshots.filter(pk__in=ids[start : start + ROWS_IN_MEMORY]).order_by("valid_from", "pk")
        for pk, valid_from, valid_to, blob in rows.values_list(
            "pk", "valid_from", "valid_to", "document__report"
        ):
            report = msgspec.json.decode(zlib.decompress(blob))
            if any((columns := node_columns(report)).values()):
                snapshots.filter(pk=pk).update(**columns)
            machines = dict.fromkeys(machines_of(report), valid_from)
            for values in [each for each in since if each not in machines or previous_end != valid_from]:
                yield values, since.pop(values), previous_end or valid_from
            since, previous_end = machines | since, valid_to
    for values, valid_from in since.items():
        yield values, valid_from, previous_end


def list_machines(apps: Any, schema_editor: Any) -> None:
    snapshots, machine, software = (
        apps.get_model("collector", name) for name in ("ClusterSnapshot", "MachineSnapshot", "NodeSoftware")
    )
    software.objects.get_or_create(pk=UNKNOWN_SOFTWARE)
    done = set(machine.objects.values_list("source", "namespace", "cluster").distinct())
    clusters = sorted(set(snapshots.objects.values_list("source", "namespace", "name").distinct()) - done)
    for first in range(0, len(clusters), CLUSTERS_PER_TRANSACTION):
        with transaction.atomic():
            for source, namespace, name in clusters[first : first + CLUSTERS_PER_TRANSACTION]:
                history = snapshots.objects.filter(source=source, namespace=namespace, name=name)
                rows = (
                    machine(
                        source_id=source,
                        namespace=namespace,
                        cluster=name,
                        cluster_address=f"{name}\n{namespace}\n{source}",
                        software_id=UNKNOWN_SOFTWARE,
                        valid_from=start,
                        valid_to=end,
                        span=bisect_left(SPANS, min(end - start, SPANS[-1])) if end else None,
                        **dict(zip(FIELDS, values, strict=True)),
                    )
                    for values, start, end in convert_history(history)
                )
                machine.objects.bulk_create(rows, batch_size=ROWS_IN_MEMORY)


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("collector", "0008_machines")]
    operations = [migrations.RunPython(list_machines, migrations.RunPython.noop)]
