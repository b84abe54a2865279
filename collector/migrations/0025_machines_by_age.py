from django.db import migrations, models

import collector.models.indexes


class Migration(migrations.Migration):
    dependencies = [("collector", "0024_cause_words")]

    operations = [
        migrations.RemoveIndex(model_name="machinesnapshot", name="current_machines"),
        migrations.AddIndex(
            model_name="machinesnapshot",
            index=collector.models.indexes.WholeRowIndex(
                condition=models.Q(("valid_to", None)),
                fields=[
                    *("cluster_address", "name", "kind"),
                    *("source", "namespace", "software", "valid_to", "created_at", "id"),
                ],
                name="current_machines",
            ),
        ),
    ]
