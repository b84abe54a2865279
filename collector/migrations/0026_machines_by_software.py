from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("collector", "0025_machines_by_age"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="machinesnapshot",
            index=models.Index(
                condition=models.Q(("valid_to", None)),
                fields=["software", "source", "role", "valid_to"],
                name="current_software",
            ),
        ),
    ]
