"""Sorts a source's records into clusters, and judges each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.reading import Reading
from collector.objects.records import OPENSHIFT_BUNDLE, SHARED_BUNDLE, Cluster, Malformed, Node, Record
from collector.reports import ClassReport, ClusterReport, Management
from collector.rules.classes import assess_class
from collector.rules.cluster import assess_cluster
from collector.rules.context import Context
from collector.rules.management import assess_management
from collector.rules.openshift import assess_openshift

# Stands for the cluster of objects that name none, where nothing else tells whose they are.
NO_CLUSTER = "(no cluster)"


def assess_clusters(records: Iterable[Record], context: Context) -> Iterator[tuple[str, ClusterReport]]:
    """Each report with its bundle. A namespace that has records which name no cluster must be given whole."""
    bundles: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        bundles[record.bundle].append(record)
    bundles.pop(SHARED_BUNDLE, None)
    for unclaimed in [bundle for bundle in bundles if bundle.endswith("/")]:
        _adopt(unclaimed, bundles)

    for bundle, members in sorted(bundles.items()):
        visible = [record for record in members if not context.hides(record)]
        if bundle != OPENSHIFT_BUNDLE:
            namespace = members[0].namespace
            yield bundle, assess_cluster(namespace, bundle[len(namespace) + 1 :], visible, context)
        elif not all(isinstance(record, Node) for record in members):
            yield bundle, assess_openshift(visible, context.gaps)


def _adopt(prefix: str, bundles: dict[str, list[Record]]) -> None:
    """Finds a cluster for each record of a namespace that names none."""
    unclaimed = bundles.pop(prefix)
    claimed = [
        record for bundle, members in bundles.items() if bundle.startswith(prefix) for record in members
    ]
    clusters = [record for record in claimed if isinstance(record, Cluster)]
    homes = {(record.kind, record.name): record.bundle for record in claimed}
    homes |= {(ref.kind, ref.name): cluster.bundle for cluster in clusters if (ref := cluster.control_plane)}
    owners = {(record.kind, record.name): record.owner for record in unclaimed}
    # cluster.k8s.io had one cluster to a namespace, and its label was optional.
    legacy = [cluster.bundle for cluster in clusters if cluster.group == LEGACY]

    for record in unclaimed:
        key = record.kind, record.name
        # From a Machine to its MachineSet, and on to its MachineDeployment.
        for _ in range(2):
            if key not in homes and (owner := owners.get(key)):
                key = owner.kind, owner.name
        if key in homes:
            bundles[homes[key]].append(record)
        elif record.group == LEGACY and len(legacy) == 1:
            bundles[legacy[0]].append(record)
        elif isinstance(record, Malformed) and clusters:
            # It could belong to any of them, so none can be called complete.
            for cluster in clusters:
                bundles[cluster.bundle].append(record)
        elif record.group in (CAPI, LEGACY):
            bundles[prefix + NO_CLUSTER].append(record)
        else:
            bundles[prefix + record.name].append(record)


def assess_classes(context: Context) -> list[ClassReport]:
    return [
        assess_class(record, context.definitions) for _, record in sorted(context.classes.items()) if record
    ]


def assess_source(reading: Reading, context: Context) -> Management:
    served = (batch.version for batch in reading.batches if batch.group in (CAPI, LEGACY))
    return assess_management(context.inventory, context.definitions.values(), max(served, default=None))
