"""Sorts a source's records into clusters, and judges each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.reading import Reading
from collector.objects.records import OPENSHIFT_KEY, SHARED_KEY, Cluster, Malformed, Node, Record
from collector.reports import ClassReport, ClusterReport, Management
from collector.rules.classes import assess_class
from collector.rules.cluster.capi import assess_cluster
from collector.rules.cluster.openshift import assess_openshift
from collector.rules.management import assess_management
from collector.rules.source_facts import SourceFacts

# Stands for the cluster of objects that name none, where nothing else tells whose they are.
NO_CLUSTER = "(no cluster)"


def assess_clusters(
    records: Iterable[Record], source_facts: SourceFacts
) -> Iterator[tuple[str, ClusterReport]]:
    """Each report with its key. A namespace with records that name no cluster must be given whole."""
    cluster_keys: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        cluster_keys[record.cluster_key].append(record)
    cluster_keys.pop(SHARED_KEY, None)
    for unclaimed in [cluster_key for cluster_key in cluster_keys if cluster_key.endswith("/")]:
        _adopt(unclaimed, cluster_keys)

    for cluster_key, members in sorted(cluster_keys.items()):
        visible = [record for record in members if not source_facts.hides(record)]
        if cluster_key != OPENSHIFT_KEY:
            namespace = members[0].namespace
            yield (
                cluster_key,
                assess_cluster(namespace, cluster_key[len(namespace) + 1 :], visible, source_facts),
            )
        elif not all(isinstance(record, Node) for record in members):
            yield cluster_key, assess_openshift(visible, source_facts.gaps)


def _adopt(prefix: str, cluster_keys: dict[str, list[Record]]) -> None:
    """Finds a cluster for each record of a namespace that names none."""
    unclaimed = cluster_keys.pop(prefix)
    claimed = [
        record
        for cluster_key, members in cluster_keys.items()
        if cluster_key.startswith(prefix)
        for record in members
    ]
    clusters = [record for record in claimed if isinstance(record, Cluster)]
    homes = {(record.kind, record.name): record.cluster_key for record in claimed}
    homes |= {
        (ref.kind, ref.name): cluster.cluster_key for cluster in clusters if (ref := cluster.control_plane)
    }
    owners = {(record.kind, record.name): record.owner for record in unclaimed}
    # cluster.k8s.io had one cluster to a namespace, and its label was optional.
    legacy = [cluster.cluster_key for cluster in clusters if cluster.group == LEGACY]

    for record in unclaimed:
        key = record.kind, record.name
        # From a Machine to its MachineSet, and on to its MachineDeployment.
        for _ in range(2):
            if key not in homes and (owner := owners.get(key)):
                key = owner.kind, owner.name
        if key in homes:
            cluster_keys[homes[key]].append(record)
        elif record.group == LEGACY and len(legacy) == 1:
            cluster_keys[legacy[0]].append(record)
        elif isinstance(record, Malformed) and clusters:
            # It could belong to any of them, so none can be called complete.
            for cluster in clusters:
                cluster_keys[cluster.cluster_key].append(record)
        elif record.group in (CAPI, LEGACY):
            cluster_keys[prefix + NO_CLUSTER].append(record)
        else:
            cluster_keys[prefix + record.name].append(record)


def assess_classes(source_facts: SourceFacts) -> list[ClassReport]:
    return [
        assess_class(record, source_facts.definitions)
        for _, record in sorted(source_facts.classes.items())
        if record
    ]


def assess_source(reading: Reading, source_facts: SourceFacts) -> Management:
    served = (batch.version for batch in reading.batches if batch.group in (CAPI, LEGACY))
    return assess_management(
        source_facts.inventory, source_facts.definitions.values(), max(served, default=None)
    )
