"""Machines across the fleet, in rows that can be searched and counted without opening a report."""

from django.db import models
from django.db.models import Q

from collector.models.indexes import WholeRowIndex
from collector.models.sources import Source


class NodeSoftware(models.Model):
    """An OS image, kernel and runtime that Machines share. An empty text is unknown."""

    # A digest of the three texts, so that polls agree on an id without asking the database.
    id = models.BigIntegerField(primary_key=True)
    os_image = models.TextField()
    kernel_version = models.TextField()
    container_runtime_version = models.TextField()

    def __str__(self) -> str:
        return f"{self.os_image}, {self.kernel_version}, {self.container_runtime_version}"


class MachineSnapshot(models.Model):
    """A Machine's listed values from one time to another. An empty text is unknown."""

    source = models.ForeignKey(Source, models.CASCADE, db_index=False)
    namespace = models.TextField()
    cluster = models.TextField()
    # As `collector.store.machines.cluster_address`. A row outlasts many of its cluster's snapshots.
    cluster_address = models.TextField()
    name = models.TextField()
    kind = models.TextField()
    node_name = models.TextField()
    role = models.TextField()
    group = models.TextField()
    kubelet_version = models.TextField()
    software = models.ForeignKey(NodeSoftware, models.PROTECT, db_index=False, db_constraint=False)
    failure_domain = models.TextField()
    provider_id = models.TextField()
    created_at = models.DateTimeField(null=True)
    outdated = models.BooleanField(null=True)
    valid_from = models.DateTimeField()
    valid_to = models.DateTimeField(null=True)
    span = models.SmallIntegerField(null=True)

    class Meta:
        indexes = [
            # The default order. The other columns let totals and other orders come from the index alone.
            WholeRowIndex(
                fields=[
                    *("cluster_address", "name", "kind"),
                    *("source", "namespace", "software", "valid_to", "created_at", "id"),
                ],
                condition=Q(valid_to=None),
                name="current_machines",
            ),
            # For totals. If `source` came first, SQLite would take this index for lists too, and sort them.
            models.Index(
                fields=["software", "source", "role", "valid_to"],
                condition=Q(valid_to=None),
                name="current_software",
            ),
            WholeRowIndex(fields=["span", "valid_from", "valid_to"], name="machinesnapshot_by_time"),
        ]

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name} from {self.valid_from}"
