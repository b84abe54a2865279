"""The soaks of a reader's clusters. Only the sources that were polled since the last time are read."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from collector.rules.goals.goal import Goal
from collector.rules.goals.soak import Soak, SoFar, Terms, soaks_at
from collector.store.load import SourceView
from collector.store.soaks import load_so_far
from collector.store.subjects import Identity
from dashboard.queries.fleet import Fleet
from dashboard.queries.per_source import kept


def soaks_in(
    fleet: Fleet, selection: Hashable, clusters: Iterable[Identity], goal: Goal, terms: Terms
) -> dict[Identity, Soak]:
    """`selection` is what chose the clusters, which are judged together."""
    by_source: dict[int, list[Identity]] = defaultdict(list)
    for cluster in clusters:
        by_source[cluster[0]].append(cluster)

    def read(sources: list[SourceView]) -> dict[int, dict[Identity, SoFar]]:
        found = load_so_far((each for view in sources for each in by_source[view.id]), goal, terms, fleet.now)
        return {
            view.id: {each: found[each] for each in by_source[view.id] if each in found} for view in sources
        }

    sources = [fleet.views[pk] for pk in by_source]
    parts = kept(fleet, sources, (SoFar, selection, goal, terms), read, with_polls=True)
    so_far = {each: parts[pk][each] for pk, own in by_source.items() for each in own if each in parts[pk]}
    return soaks_at(so_far, fleet.now)
