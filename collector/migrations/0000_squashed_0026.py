"""The tables in one step, for an empty database. Any other database takes the migrations it replaces."""

import uuid

import django.db.models.deletion
from django.db import migrations, models

import collector.models.indexes


class Migration(migrations.Migration):
    replaces = [
        ("collector", "0001_initial"),
        ("collector", "0002_judge_once"),
        ("collector", "0003_reports_to_format_2"),
        ("collector", "0004_drop_deadline_columns"),
        ("collector", "0005_rollouts"),
        ("collector", "0006_source_history"),
        ("collector", "0007_fleet_settings"),
        ("collector", "0008_machines"),
        ("collector", "0009_list_stored_machines"),
        ("collector", "0010_class_reach"),
        ("collector", "0011_oldest_machine"),
        ("collector", "0012_snapshot_readings"),
        ("collector", "0013_events"),
        ("collector", "0014_event_memory"),
        ("collector", "0015_ring_records"),
        ("collector", "0016_acknowledged"),
        ("collector", "0017_record_columns"),
        ("collector", "0018_fill_record_columns"),
        ("collector", "0019_route_cursors"),
        ("collector", "0020_plan_risk"),
        ("collector", "0021_event_feed"),
        ("collector", "0022_source_edition"),
        ("collector", "0023_whole_row_indexes"),
        ("collector", "0024_cause_words"),
        ("collector", "0025_machines_by_age"),
        ("collector", "0026_machines_by_software"),
    ]

    initial = True

    dependencies = []

    operations = [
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
                ("lease", models.BigIntegerField(default=0)),
                ("leased_until", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("next_poll_at", models.DateTimeField(null=True)),
                ("scope", models.JSONField(null=True)),
                ("judged_by", models.TextField(default="")),
                ("judged_at", models.DateTimeField(null=True)),
                ("added_at", models.DateTimeField(null=True)),
                ("pruned_before", models.DateTimeField(null=True)),
                ("revision", models.UUIDField(default=uuid.uuid4)),
                ("unread_kinds", models.JSONField(default=list)),
                ("edition", models.BigIntegerField(default=0)),
            ],
        ),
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
                ("state", models.TextField()),
                ("labels", models.TextField()),
                ("findings", models.TextField()),
                ("health", models.TextField()),
                ("cluster_class", models.TextField()),
                ("providers", models.TextField()),
                ("versions", models.TextField()),
                ("version_order", models.TextField()),
                ("target_order", models.TextField()),
                ("percent", models.SmallIntegerField(null=True)),
                ("cause", models.TextField()),
                ("last_progress_at", models.DateTimeField(null=True)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
                ("cluster_key", models.TextField()),
                ("release_counts", models.TextField()),
                ("gate_facts", models.TextField()),
                ("end_of_life", models.TextField(default="\n")),
                ("recheck_at", models.DateTimeField(null=True)),
                ("rollout", models.TextField(default="")),
                ("has_uncounted_nodes", models.BooleanField(default=False)),
                ("unlisted_nodes", models.IntegerField(default=0)),
                ("class_applied", models.BooleanField(null=True)),
                ("class_reach", models.TextField(default="Unknown")),
                ("oldest_machine_at", models.DateTimeField(null=True)),
                ("judged_again", models.BooleanField(default=False)),
                ("last_read_at", models.DateTimeField(null=True)),
                ("acknowledged", models.BooleanField(default=False)),
                ("cause_words", models.TextField(default="")),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["source", "namespace", "name", "valid_from"], name="clustersnapshot_history"
                    ),
                    models.Index(
                        condition=models.Q(("valid_to", None)),
                        fields=["source", "recheck_at"],
                        name="snapshot_due",
                    ),
                    collector.models.indexes.WholeRowIndex(
                        fields=["span", "valid_from", "valid_to"], name="clustersnapshot_by_time"
                    ),
                    collector.models.indexes.WholeRowIndex(
                        condition=models.Q(("valid_to", None)),
                        fields=["source"],
                        name="current_clusters",
                        then_by=("gate_facts", "state", "rollout", "cause"),
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("valid_to", None)),
                        fields=("source", "namespace", "name"),
                        name="one_current_clustersnapshot",
                    )
                ],
            },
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
                ("recheck_at", models.DateTimeField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["span", "valid_from"], name="classsnapshot_by_time"),
                    models.Index(
                        fields=["source", "namespace", "name", "valid_from"], name="classsnapshot_history"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("valid_to", None)),
                        fields=("source", "namespace", "name"),
                        name="one_current_classsnapshot",
                    )
                ],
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
                ("digest", models.BigIntegerField()),
                ("malformed", models.BooleanField(default=False)),
                ("record", models.BinaryField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
                ("cluster_key", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("malformed", True)), fields=["source"], name="object_malformed"
                    ),
                    models.Index(fields=["source", "cluster_key"], name="object_by_cluster_key"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("source", "key"), name="one_record_per_object")
                ],
            },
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
                ("started_at", models.DateTimeField()),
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
                ("cluster_class", models.TextField(default="")),
                ("losses", models.TextField(default="")),
                ("providers", models.TextField(default="\n")),
                ("seconds", models.BigIntegerField(null=True)),
                ("start_witnessed", models.BooleanField(default=False)),
                ("through", models.TextField(default="\n")),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["source", "namespace", "name", "started_at"], name="upgrade_history"
                    ),
                    models.Index(fields=["started_at", "to_order", "from_order"], name="upgrade_by_time"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at", None)),
                        fields=("source", "namespace", "name"),
                        name="one_open_upgrade",
                    )
                ],
            },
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
            options={"indexes": [models.Index(fields=["source", "first_at"], name="coverage_by_time")]},
        ),
        migrations.CreateModel(
            name="Rollout",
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
                ("cluster_class", models.TextField(default="")),
                ("losses", models.TextField(default="")),
                ("providers", models.TextField(default="\n")),
                ("seconds", models.BigIntegerField(null=True)),
                ("start_witnessed", models.BooleanField(default=False)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["source", "namespace", "name", "started_at"], name="rollout_history")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at", None)),
                        fields=("source", "namespace", "name"),
                        name="one_open_rollout",
                    )
                ],
            },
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
                "indexes": [models.Index(fields=["source", "valid_from"], name="sourcesnapshot_by_time")]
            },
        ),
        migrations.CreateModel(
            name="FeedProduct",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True)),
                ("releases", models.JSONField(default=dict)),
                ("generated_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
                ("last_attempt_at", models.DateTimeField(null=True)),
                ("last_success_at", models.DateTimeField(null=True)),
                ("next_read_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="StoredSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("settings", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="NodeSoftware",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("os_image", models.TextField()),
                ("kernel_version", models.TextField()),
                ("container_runtime_version", models.TextField()),
            ],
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
                    collector.models.indexes.WholeRowIndex(
                        fields=["span", "valid_from", "valid_to"], name="machinesnapshot_by_time"
                    ),
                    collector.models.indexes.WholeRowIndex(
                        condition=models.Q(("valid_to", None)),
                        fields=[
                            "cluster_address",
                            "name",
                            "kind",
                            "source",
                            "namespace",
                            "software",
                            "valid_to",
                            "created_at",
                            "id",
                        ],
                        name="current_machines",
                    ),
                    models.Index(
                        condition=models.Q(("valid_to", None)),
                        fields=["software", "source", "role", "valid_to"],
                        name="current_software",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("type", models.TextField()),
                ("kind", models.TextField()),
                ("namespace", models.TextField(default="")),
                ("name", models.TextField(default="")),
                ("uid", models.TextField(default="")),
                ("labels", models.TextField(default="\n")),
                ("cluster_class", models.TextField(default="")),
                ("providers", models.TextField(default="\n")),
                ("versions", models.TextField(default="\n")),
                ("message", models.TextField()),
                ("reason", models.TextField(default="")),
                ("cause", models.TextField(default="")),
                ("object_kind", models.TextField(default="")),
                ("object_name", models.TextField(default="")),
                ("acknowledged", models.BooleanField(default=False)),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="collector.source",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["source", "namespace", "name", "id"], name="event_history"),
                    models.Index(fields=["type", "id"], name="event_by_type"),
                    models.Index(fields=["at", "id"], name="event_feed"),
                    models.Index(fields=["source", "at", "id"], name="event_feed_by_source"),
                    models.Index(fields=["namespace", "at", "id"], name="event_feed_by_namespace"),
                    models.Index(fields=["name", "at", "id"], name="event_feed_by_name"),
                    models.Index(fields=["type", "at", "id"], name="event_feed_by_type"),
                ]
            },
        ),
        migrations.CreateModel(
            name="EventMemory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.TextField()),
                ("namespace", models.TextField()),
                ("name", models.TextField()),
                ("memory", models.TextField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="collector.source"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("source", "kind", "name", "namespace"), name="one_event_memory"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="RingRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("plan", models.TextField()),
                ("ring", models.TextField()),
                ("goal_digest", models.TextField()),
                ("passed_at", models.DateTimeField(null=True)),
                ("search", models.JSONField(default=dict)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("plan", "ring", "goal_digest"), name="one_record_per_ring"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="RouteCursor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField(unique=True)),
                ("after", models.BigIntegerField()),
                ("lease", models.BigIntegerField(default=0)),
                ("next_attempt_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("error", models.TextField(default="")),
                ("last_attempt_at", models.DateTimeField(null=True)),
                ("last_success_at", models.DateTimeField(null=True)),
                ("removed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="PlanRisk",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("plan", models.TextField()),
                ("goal_digest", models.TextField()),
                ("found_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("plan", "goal_digest"), name="one_risk_per_plan")
                ]
            },
        ),
    ]
