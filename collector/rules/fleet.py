"""Sorts a source's records into clusters, and judges each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.records import OPENSHIFT_KEY, SHARED_KEY, Cluster, Malformed, Node, Record
from collector.reports import ClassReport, ClusterReport, Management
from collector.rules.classes import assess_class
from collector.rules.clock import Clock
from collector.rules.cluster.capi import cluster_facts
from collector.rules.cluster.facts import ClusterFacts
from collector.rules.cluster.openshift import openshift_facts
from collector.rules.cluster.outdated import Differences, find_differences
from collector.rules.cluster.report import build_report
from collector.rules.management import assess_management
from collector.rules.source_facts import SourceFacts

# Stands for the cluster of objects that name none, where nothing else tells whose they are.
NO_CLUSTER = "(no cluster)"


class Assessed(NamedTuple):
    """What one reading says about a cluster. The trackers in `history` add what earlier readings said."""

    cluster_key: str
    report: ClusterReport
    facts: ClusterFacts
    differences: dict[str, Differences]


def assess_clusters(records: Iterable[Record], facts: SourceFacts) -> Iterator[Assessed]:
    """A namespace with records that name no cluster must be given whole."""
    by_key: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        by_key[record.cluster_key].append(record)
    by_key.pop(SHARED_KEY, None)
    for unclaimed in [key for key in by_key if key.endswith("/")]:
        _adopt(unclaimed, by_key)

    for key, members in sorted(by_key.items()):
        visible = [record for record in members if not facts.hides(record)]
        clock = Clock(facts.read_at, facts.now)
        if key != OPENSHIFT_KEY:
            namespace = members[0].namespace
            yield _assessed(key, cluster_facts(namespace, key[len(namespace) + 1 :], visible, facts, clock))
        elif not all(isinstance(record, Node) for record in members):
            yield _assessed(key, openshift_facts(visible, facts, clock))


def _assessed(key: str, facts: ClusterFacts) -> Assessed:
    differences = find_differences(facts)
    return Assessed(key, build_report(facts, differences), facts, differences)


def _adopt(prefix: str, by_key: dict[str, list[Record]]) -> None:
    """Finds a cluster for each record of a namespace that names none."""
    unclaimed = by_key.pop(prefix)
    claimed = [record for key, members in by_key.items() if key.startswith(prefix) for record in members]
    clusters = [record for record in claimed if isinstance(record, Cluster)]
    homes = {(record.kind, record.name): record.cluster_key for record in claimed}
    homes |= {(ref.kind, ref.name): found.cluster_key for found in clusters if (ref := found.control_plane)}
    owners = {(record.kind, record.name): (by.kind, by.name) for record in unclaimed if (by := record.owner)}
    for record in unclaimed:
        own = record.kind, record.name
        # From a Machine to its MachineSet, and on to its MachineDeployment.
        chain = own, (parent := owners.get(own, own)), owners.get(parent, parent)
        home = next(filter(None, map(homes.get, chain)), None)
        for key in [home] if home else _likely_keys(record, prefix, clusters):
            by_key[key].append(record)


def _likely_keys(record: Record, prefix: str, clusters: list[Cluster]) -> list[str]:
    """For a record that neither names a cluster nor is owned by something that does."""
    # cluster.k8s.io had one cluster to a namespace, and its label was optional.
    legacy = [cluster.cluster_key for cluster in clusters if cluster.group == LEGACY]
    if record.group == LEGACY and len(legacy) == 1:
        return legacy
    # A malformed object could belong to any of the clusters, so none can be called complete.
    if isinstance(record, Malformed) and clusters:
        return [cluster.cluster_key for cluster in clusters]
    return [prefix + (NO_CLUSTER if record.group in (CAPI, LEGACY) else record.name)]


def assess_classes(facts: SourceFacts) -> Iterator[tuple[ClassReport, Clock]]:
    for _, record in sorted(facts.classes.items()):
        if record:
            clock = Clock(facts.read_at, facts.now)
            yield assess_class(record, facts.definitions, clock), clock


def assess_source(facts: SourceFacts, api_version: str | None) -> Management:
    return assess_management(facts.inventory, facts.definitions.values(), api_version, facts.now)
