"""Keeps the table of Machines in step with the snapshots. A row is written only when its values change."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec
from django.db.models import Func, TextField
from django.db.models.functions import Cast

from collector.models import MachineSnapshot, NodeSoftware
from collector.models.history import span_of
from collector.reports import ClusterReport, MachineReport, MachineRole
from collector.store.bulk import chunks, insert
from collector.store.columns import digest

# A total links to its exact value, which must fit in a query parameter.
_LONGEST_SOFTWARE = 500


class _Row(NamedTuple):
    namespace: str
    cluster: str
    cluster_address: str
    name: str
    kind: str
    node_name: str
    role: str
    group: str
    kubelet_version: str
    software_id: int
    failure_domain: str
    provider_id: str
    outdated: bool | None
    created_at: datetime | None


_COLUMNS = (*_Row._fields, "source_id", "valid_from")
# `cluster_address` of a ClusterSnapshot, in SQL. Django's Concat would guard each part against null.
CLUSTER_ADDRESS = Func(
    *("name", "namespace", Cast("source", TextField())),
    template="(%(expressions)s)",
    arg_joiner=" || '\n' || ",
    output_field=TextField(),
)


def cluster_address(source_id: int, namespace: str, name: str) -> str:
    """One text that names a cluster, and sorts by the cluster's name."""
    return f"{name}\n{namespace}\n{source_id}"


@dataclass(slots=True)
class MachineChanges:
    """The Machines of the clusters that have a new snapshot or are gone. Nothing is written until `save`."""

    source_id: int
    by_cluster: dict[str, list[_Row]] = field(default_factory=dict)
    software_ids: dict[tuple[str, ...], int] = field(default_factory=dict)

    def end_cluster(self, namespace: str, name: str) -> None:
        """A new cluster of the same name keeps its Machines, whether it is added earlier or later."""
        self.by_cluster.setdefault(cluster_address(self.source_id, namespace, name), [])

    def add_cluster(self, report: ClusterReport) -> None:
        address = cluster_address(self.source_id, report.namespace, report.name)
        self.by_cluster[address] = [
            _Row(
                namespace=report.namespace,
                cluster=report.name,
                cluster_address=address,
                name=machine.name,
                kind=machine.kind,
                node_name=machine.node_name or "",
                role=(machine.role or MachineRole.WORKER).value,
                group=machine.group or "",
                kubelet_version=machine.kubelet_version or "",
                software_id=self._software_id(machine),
                failure_domain=machine.failure_domain or "",
                provider_id=machine.provider_id or "",
                outdated=machine.outdated,
                created_at=machine.created_at,
            )
            for machine in (*report.machines, *(report.etcd.machines if report.etcd else ()))
        ]

    def _software_id(self, machine: MachineReport) -> int:
        values = machine.os_image, machine.kernel_version, machine.container_runtime_version
        texts = tuple((value or "")[:_LONGEST_SOFTWARE].strip() for value in values)
        if texts not in self.software_ids:
            self.software_ids[texts] = digest(msgspec.json.encode(texts))
        return self.software_ids[texts]

    def save(self, at: datetime) -> None:
        # In one order, so that two polls that add the same software cannot deadlock.
        software = (
            NodeSoftware(id=pk, os_image=image, kernel_version=kernel, container_runtime_version=runtime)
            for (image, kernel, runtime), pk in sorted(self.software_ids.items())
        )
        NodeSoftware.objects.bulk_create(software, batch_size=200, ignore_conflicts=True)
        for addresses in chunks(self.by_cluster):
            wanted = dict.fromkeys(row for address in addresses for row in self.by_cluster[address])
            ended: dict[int, list[int]] = defaultdict(list)
            for pk, valid_from, row in _current(addresses):
                if row in wanted:
                    del wanted[row]
                else:
                    ended[span_of(valid_from, at)].append(pk)
            for span, ids in ended.items():
                for chunk in chunks(ids):
                    MachineSnapshot.objects.filter(pk__in=chunk).update(valid_to=at, span=span)
            insert(MachineSnapshot, _COLUMNS, ((*row, self.source_id, at) for row in wanted))


def _current(addresses: list[str]) -> Iterator[tuple[int, datetime, _Row]]:
    rows = MachineSnapshot.objects.filter(valid_to=None, cluster_address__in=addresses)
    for pk, valid_from, *values in rows.values_list("pk", "valid_from", *_Row._fields):
        yield pk, valid_from, _Row(*values)
