import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ClusterSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("uid", models.TextField()),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("span", models.SmallIntegerField(null=True)),
                ("digest", models.BigIntegerField()),
                ("state", models.TextField()),
                ("labels", models.TextField()),
                ("findings", models.TextField()),
                ("bundle", models.TextField()),
                ("health", models.TextField()),
                ("cluster_class", models.TextField()),
                ("providers", models.TextField()),
                ("versions", models.TextField()),
                ("running_minors", models.TextField()),
                ("mix", models.TextField()),
                ("standing", models.TextField()),
                ("version_order", models.TextField()),
                ("target_order", models.TextField()),
                ("percent", models.SmallIntegerField(null=True)),
                ("cause", models.TextField()),
                ("last_progress_at", models.DateTimeField(null=True)),
                ("stalls_at", models.DateTimeField(null=True)),
                ("certificates_expire_at", models.DateTimeField(null=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True)),
                ("settings", models.JSONField()),
                ("retired_at", models.DateTimeField(null=True)),
                ("state", models.TextField(default="Waiting")),
                ("error", models.TextField(default="")),
                ("warnings", models.JSONField(default=list)),
                ("management", models.JSONField(default=dict)),
                ("last_poll_at", models.DateTimeField(null=True)),
                ("last_poll_seconds", models.FloatField(null=True)),
                ("observed_at", models.DateTimeField(null=True)),
                ("last_success_at", models.DateTimeField(null=True)),
                ("cursors", models.BinaryField(default=b"")),
                ("assessed_by", models.TextField(default="")),
                ("lease", models.BigIntegerField(default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("next_poll_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="ClusterDocument",
            fields=[
                (
                    "snapshot",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="document",
                        serialize=False,
                        to="collector.clustersnapshot",
                    ),
                ),
                ("format", models.SmallIntegerField()),
                ("report", models.BinaryField()),
                ("summary", models.BinaryField()),
                ("changes", models.JSONField()),
            ],
        ),
        migrations.AddField(
            model_name="clustersnapshot",
            name="source",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
            ),
        ),
        migrations.CreateModel(
            name="ClassSnapshot",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("uid", models.TextField()),
                ("valid_from", models.DateTimeField()),
                ("valid_to", models.DateTimeField(null=True)),
                ("span", models.SmallIntegerField(null=True)),
                ("digest", models.BigIntegerField()),
                ("state", models.TextField()),
                ("labels", models.TextField()),
                ("findings", models.TextField()),
                ("format", models.SmallIntegerField()),
                ("report", models.BinaryField()),
                ("changes", models.JSONField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoredObject",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.TextField()),
                ("bundle", models.TextField()),
                ("digest", models.BigIntegerField()),
                ("malformed", models.BooleanField(default=False)),
                ("record", models.BinaryField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upgrade",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("uid", models.TextField()),
                ("labels", models.TextField()),
                ("from_order", models.TextField()),
                ("to_order", models.TextField()),
                ("started_at", models.DateTimeField(db_index=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("outcome", models.TextField()),
                ("format", models.SmallIntegerField()),
                ("tracker", models.TextField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Coverage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                ("complete", models.BooleanField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["source", "first_at"], name="coverage_by_time")],
            },
        ),
        migrations.AddIndex(
            model_name="clustersnapshot",
            index=models.Index(fields=["span", "valid_from"], name="clustersnapshot_by_time"),
        ),
        migrations.AddIndex(
            model_name="clustersnapshot",
            index=models.Index(
                fields=["source", "namespace", "name", "valid_from"], name="clustersnapshot_history"
            ),
        ),
        migrations.AddConstraint(
            model_name="clustersnapshot",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_to", None)),
                fields=("source", "namespace", "name"),
                name="one_current_clustersnapshot",
            ),
        ),
        migrations.AddIndex(
            model_name="classsnapshot",
            index=models.Index(fields=["span", "valid_from"], name="classsnapshot_by_time"),
        ),
        migrations.AddIndex(
            model_name="classsnapshot",
            index=models.Index(
                fields=["source", "namespace", "name", "valid_from"], name="classsnapshot_history"
            ),
        ),
        migrations.AddConstraint(
            model_name="classsnapshot",
            constraint=models.UniqueConstraint(
                condition=models.Q(("valid_to", None)),
                fields=("source", "namespace", "name"),
                name="one_current_classsnapshot",
            ),
        ),
        migrations.AddIndex(
            model_name="storedobject",
            index=models.Index(fields=["source", "bundle"], name="object_by_bundle"),
        ),
        migrations.AddIndex(
            model_name="storedobject",
            index=models.Index(
                condition=models.Q(("malformed", True)), fields=["source"], name="object_malformed"
            ),
        ),
        migrations.AddConstraint(
            model_name="storedobject",
            constraint=models.UniqueConstraint(fields=("source", "key"), name="one_record_per_object"),
        ),
        migrations.AddIndex(
            model_name="upgrade",
            index=models.Index(fields=["source", "namespace", "name", "started_at"], name="upgrade_history"),
        ),
        migrations.AddConstraint(
            model_name="upgrade",
            constraint=models.UniqueConstraint(
                condition=models.Q(("finished_at", None)),
                fields=("source", "namespace", "name"),
                name="one_open_upgrade",
            ),
        ),
    ]
