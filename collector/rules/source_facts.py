"""What a cluster's report depends on besides the cluster's own objects."""

from collections.abc import Iterable
from dataclasses import dataclass

from collector.objects.reading import Gap, Reading
from collector.objects.records import Base, ClusterClass, Definition, Provider, Record

# What a cluster or class is known by. While these are unreadable, their last records stand in.
_IDENTITY_KINDS = ("Cluster", "ClusterClass", "ClusterVersion", "Infrastructure")


@dataclass(frozen=True, slots=True)
class SourceFacts:
    gaps: tuple[Gap, ...]
    # The namespaces whose classes were all read; None stands for every namespace.
    class_scopes: tuple[str | None, ...]
    # By namespace and name. None: it exists, but is malformed.
    classes: dict[tuple[str, str], ClusterClass | None]
    definitions: dict[str, Definition]
    inventory: list[Provider]

    def hides(self, record: Base) -> bool:
        """Whether a stored record is too old to judge by, because its kind can no longer be read."""
        return record.kind not in _IDENTITY_KINDS and any(gap.covers(record) for gap in self.gaps)


def lasting_gaps(reading: Reading) -> tuple[Gap, ...]:
    """Without the server's words, which can differ at every poll and would change every report."""
    scopes = {(gap.group, gap.kind, gap.namespace) for gap in reading.gaps}
    return tuple(
        Gap(
            group=group,
            kind=kind,
            namespace=namespace,
            message=f"{kind} objects could not be read; the source's error says why.",
        )
        for group, kind, namespace in sorted(scopes, key=str)
    )


def source_facts_of(reading: Reading, shared: Iterable[Record]) -> SourceFacts:
    """`shared` are all the current records of the shared cluster_key."""
    shared = list(shared)
    scopes = {batch.namespace for batch in reading.batches if batch.kind == "ClusterClass"}
    return SourceFacts(
        gaps=lasting_gaps(reading),
        class_scopes=tuple(sorted(scopes, key=str)),
        classes={
            (record.namespace, record.name): record if isinstance(record, ClusterClass) else None
            for record in shared
            if record.kind == "ClusterClass"
        },
        definitions={record.name: record for record in shared if isinstance(record, Definition)},
        inventory=[record for record in shared if isinstance(record, Provider)],
    )
