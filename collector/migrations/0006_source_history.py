"""Stores the past states of sources, and what has been pruned."""

import uuid
from datetime import timedelta
from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.utils import timezone


def estimate_pruning(apps: Any, schema_editor: Any) -> None:
    """Older releases did not store how far they had pruned. The latest cut that is possible stands in."""
    clusters, classes, runs, sources = (
        apps.get_model("collector", name).objects
        for name in ("ClusterSnapshot", "ClassSnapshot", "Coverage", "Source")
    )
    # Only pruning deleted from these tables, so ids with no gap mean that nothing was pruned.
    if all(
        rows.count() == (rows.aggregate(n=models.Max("pk"))["n"] or 0) for rows in (clusters, classes, runs)
    ):
        return
    limit = timezone.now() - timedelta(days=settings.RETENTION_DAYS)
    old = runs.filter(first_at__lt=limit).values("source")
    sources.filter(pk__in=old).update(pruned_before=limit)


class Migration(migrations.Migration):
    dependencies = [
        ("collector", "0005_rollouts"),
    ]

    operations = [
        migrations.AddField(
            model_name="source",
            name="added_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="source",
            name="pruned_before",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="source",
            name="revision",
            field=models.UUIDField(default=uuid.uuid4),
        ),
        migrations.AddField(
            model_name="source",
            name="unread_kinds",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="SourceSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("valid_from", models.DateTimeField()),
                ("state", models.TextField()),
                ("error", models.TextField()),
                ("warnings", models.JSONField()),
                ("management", models.JSONField()),
                ("unread_kinds", models.JSONField()),
                ("malformed_namespaces", models.JSONField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["source", "valid_from"], name="sourcesnapshot_by_time")],
            },
        ),
        migrations.RunPython(estimate_pruning, migrations.RunPython.noop),
    ]
