"""Fills the records' new columns from their trackers, and from the last snapshot that each record saw.

The rules here are copies of those at the time of this migration. Do not update them, or import today's.
"""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery, TextField, Value
from django.db.models.functions import Coalesce

# Only a parser of version text, whose spelling the filter must share.
from collector.objects.version import parse_version

Json = dict[str, Any]
ROWS_IN_MEMORY = 500


def losses(record: Json) -> str:
    lost: dict[tuple[str, str | None], float] = defaultdict(float)
    for delay in record.get("delays", ()):
        length = datetime.fromisoformat(delay["end"]) - datetime.fromisoformat(delay["start"])
        lost[delay["state"], delay.get("cause")] += length.total_seconds()
    for state, key in (("Held", "heldSeconds"), ("Stalled", "stalledSeconds")):
        explained = int(sum(seconds for (each, _), seconds in lost.items() if each == state))
        lost[state, None] += record.get(key, 0) - explained
    entries = [[*key, seconds] for key, seconds in lost.items() if seconds > 0]
    return json.dumps(entries) if entries else ""


def through(tracker: Json) -> str:
    texts = (*(step["version"] for step in tracker.get("steps", ())), tracker["record"].get("to"))
    tags = {
        text: None for each in filter(None, map(parse_version, texts)) for text in (each.release, each.line)
    }
    return "\n" + "".join(f"{text}\n" for text in tags)


def fill_from_trackers(model: Any) -> None:
    ids = list(model.objects.values_list("pk", flat=True))
    for start in range(0, len(ids), ROWS_IN_MEMORY):
        for row in model.objects.filter(pk__in=ids[start : start + ROWS_IN_MEMORY]):
            tracker = json.loads(row.tracker)
            fields = {
                "start_witnessed": tracker["record"]["startWitnessed"],
                "losses": losses(tracker["record"]),
            }
            if row.finished_at:
                fields["seconds"] = max(0, round((row.finished_at - row.started_at).total_seconds()))
            if hasattr(row, "through"):
                fields["through"] = through(tracker)
            model.objects.filter(pk=row.pk).update(**fields)


def fill_from_snapshots(model: Any, snapshots: Any) -> None:
    """Where the snapshots of that time were pruned, the oldest that is left stands in."""
    same = snapshots.objects.filter(
        **{name: OuterRef(name) for name in ("source", "namespace", "name", "uid")}
    )
    newest, oldest = same.order_by("-valid_from", "-pk"), same.order_by("valid_from", "pk")
    at_the_end = newest.filter(valid_from__lte=OuterRef("finished_at"))
    for is_open, choices in ((True, [newest]), (False, [at_the_end, oldest])):
        fields = {
            column: Coalesce(
                *(Subquery(rows.values(column)[:1]) for rows in choices),
                Value(empty),
                output_field=TextField(),
            )
            for column, empty in (("cluster_class", ""), ("providers", "\n"))
        }
        model.objects.filter(finished_at__isnull=is_open).update(**fields)


def fill(apps: Any, schema_editor: Any) -> None:
    for name in ("Upgrade", "Rollout"):
        model = apps.get_model("collector", name)
        fill_from_trackers(model)
        fill_from_snapshots(model, apps.get_model("collector", "ClusterSnapshot"))


class Migration(migrations.Migration):
    dependencies = [("collector", "0017_record_columns")]
    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
