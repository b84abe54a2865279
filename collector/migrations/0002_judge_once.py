"""The tables of report format 2. The next migration fills them, and the one after drops what format 1 had."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collector", "0001_initial")]

    operations = [
        migrations.RemoveIndex("storedobject", "object_by_bundle"),
        migrations.RenameField("storedobject", "bundle", "cluster_key"),
        migrations.AddIndex(
            "storedobject", models.Index(fields=["source", "cluster_key"], name="object_by_cluster_key")
        ),
        migrations.RenameField("clustersnapshot", "bundle", "cluster_key"),
        migrations.RenameField("clustersnapshot", "mix", "release_counts"),
        migrations.RenameField("clustersnapshot", "standing", "gate_facts"),
        migrations.AddField("clustersnapshot", "end_of_life", models.TextField(default="\n")),
        migrations.AddField("clustersnapshot", "recheck_at", models.DateTimeField(null=True)),
        migrations.AddField("source", "scope", models.JSONField(null=True)),
        migrations.AddField("source", "judged_by", models.TextField(default="")),
        migrations.AddField("source", "judged_at", models.DateTimeField(null=True)),
    ]
