"""Adds the table of Machines."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("collector", "0007_fleet_settings"),
    ]

    operations = [
        migrations.CreateModel(
            name="NodeSoftware",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("os_image", models.TextField()),
                ("kernel_version", models.TextField()),
                ("container_runtime_version", models.TextField()),
            ],
        ),
        migrations.AddField(
            model_name="clustersnapshot",
            name="has_uncounted_nodes",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="clustersnapshot",
            name="unlisted_nodes",
            field=models.IntegerField(default=0),
        ),
        migrations.CreateModel(
            name="MachineSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField()),
                ("cluster", models.TextField()),
                ("cluster_address", models.TextField()),
                ("name", models.TextField()),
                ("kind", models.TextField()),
                ("node_name", models.TextField()),
                ("role", models.TextField()),
                ("group", models.TextField()),
                ("kubelet_version", models.TextField()),
                ("failure_domain", models.TextField()),
                ("provider_id", models.TextField()),
                ("created_at", models.DateTimeField(null=True)),
                ("outdated", models.BooleanField(null=True)),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("span", models.SmallIntegerField(null=True)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
                (
                    "software",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="collector.nodesoftware",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("valid_to", None)),
                        fields=[
                            "cluster_address",
                            "name",
                            "kind",
                            "source",
                            "namespace",
                            "software",
                            "valid_to",
                        ],
                        name="current_machines",
                    ),
                    models.Index(fields=["span", "valid_from"], name="machinesnapshot_by_time"),
                ],
            },
        ),
    ]
