"""Format 1 kept deadlines in columns, and worked out their results on every read."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("collector", "0003_reports_to_format_2")]

    operations = [
        migrations.RemoveField("clustersnapshot", "stalls_at"),
        migrations.RemoveField("clustersnapshot", "certificates_expire_at"),
        migrations.RemoveField("clustersnapshot", "running_minors"),
        migrations.RemoveField("clustersnapshot", "digest"),
        migrations.RemoveField("classsnapshot", "digest"),
        migrations.RemoveField("source", "assessed_by"),
        migrations.AddIndex(
            "clustersnapshot",
            models.Index(
                fields=["source", "recheck_at"], condition=models.Q(valid_to=None), name="snapshot_due"
            ),
        ),
    ]
