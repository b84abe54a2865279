"""The names behind a verdict. Cohorts hold none, so they come from the listed clusters' reports."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec.structs import replace

from collector.reports import ClusterReport
from collector.rules.goals.goal import Goal
from collector.rules.goals.machines import MachineInTheWay, judged_machines, machines_in_the_way
from collector.rules.goals.unconfirmed import assumed_parts
from collector.rules.goals.verdict import Verdict
from collector.store.columns import unpack
from dashboard.queries.answers import AcceptedCluster, WaveCluster
from dashboard.queries.cohorts import Entry
from dashboard.queries.documents import documents
from dashboard.queries.fleet import Fleet

MACHINES_SHOWN = 3


def with_machines_in_the_way(
    fleet: Fleet, goal: Goal, clusters: Sequence[WaveCluster], entries: Sequence[Entry]
) -> tuple[WaveCluster, ...]:
    """`clusters` were loaded from `entries`, and are in their order."""
    found = {entry.snapshot: cluster for entry, cluster in zip(entries, clusters, strict=True)}
    short = {pk: cohort for pk, cohort in entries if cohort.verdict in (Verdict.NOT_DONE, Verdict.UNKNOWN)}
    for pk, _, blob in documents(fleet, short, "report"):
        shown, total = _in_the_way(goal, blob, short[pk].open_upgrade)
        found[pk] = replace(found[pk], machines_in_the_way=shown, machines_in_the_way_total=total)
    return tuple(found.values())


# A pipeline asks about the same few clusters again and again. The report is the key, so none is out of date.
@lru_cache(maxsize=512)
def _in_the_way(goal: Goal, blob: bytes, open_upgrade: bool) -> tuple[tuple[MachineInTheWay, ...], int]:
    machines = machines_in_the_way(
        goal, judged_machines(unpack(blob, ClusterReport), open_upgrade=open_upgrade)
    )
    return tuple(machines[:MACHINES_SHOWN]), len(machines)


def accepted_clusters(fleet: Fleet, entries: Sequence[Entry]) -> tuple[AcceptedCluster, ...]:
    found = {
        pk: AcceptedCluster(
            fleet.views[source].report.name, report.namespace, report.name, assumed_parts(report)
        )
        for pk, source, blob in documents(fleet, (entry.snapshot for entry in entries), "report")
        for report in [unpack(blob, ClusterReport)]
    }
    return tuple(found[entry.snapshot] for entry in entries if entry.snapshot in found)
