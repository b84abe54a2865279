"""Which clusters must be judged, and judging stored records again when the rules or the date have moved."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from pathlib import Path

import msgspec
from django.db import transaction
from django.db.models import Q

from collector.models import ClassSnapshot, ClusterSnapshot, Source, StoredObject
from collector.objects.records import SHARED_KEY
from collector.objects.releases import Feed
from collector.reports import Management, SourceState
from collector.rules.clock import Clock
from collector.rules.fleet import assess_classes, assess_clusters, assess_source
from collector.rules.history.events import Occasion
from collector.rules.history.finding_dates import undated, with_dates
from collector.rules.history.timing import Poll
from collector.rules.management import has_reached_end_of_life_since
from collector.rules.source_facts import ReadScope, source_facts_of
from collector.sources.spec import SourceSpec
from collector.store import leases, release_feed, source_history
from collector.store.load import stored_scope
from collector.store.objects import Delta
from collector.store.snapshots import History

_CLUSTERS_AT_ONCE = 200
_PACKAGE = Path(__file__).parents[1]
# Every file that has a say in a stored report or column.
_RULE_FILES = ("rules/**/*.py", "rules/*.toml", "objects/*.py", "reports.py", "store/columns.py")


@cache
def _rules_digest() -> bytes:
    files = sorted(file for pattern in _RULE_FILES for file in _PACKAGE.glob(pattern))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def fingerprint(spec: SourceSpec, feed: Feed) -> str:
    """Of the rules, their data, the release feed and the source's settings for them."""
    settings = msgspec.json.encode((spec.stall_after, spec.end_of_life, feed), order="sorted")
    return hashlib.sha256(_rules_digest() + settings).hexdigest()[:16]


def occasion_of(source: Source, scope: ReadScope, at: datetime, *, new_rules: bool = False) -> Occasion:
    later = source.judged_at if source.judged_at and source.judged_at > at else None
    return Occasion(source.observed_at, stored_scope(source), scope, new_rules, later)


def judge_all_due(now: datetime) -> None:
    """Brings every source up to today's rules and date. One that is being polled is left to its poll."""
    feed = release_feed.load()
    for listed in Source.objects.exclude(scope=None).only("settings", "judged_by", "management"):
        outdated = listed.judged_by != fingerprint(listed.spec, feed) or _due(listed, now)
        if outdated and (source := leases.claim(listed.pk, now)) and (scope := stored_scope(source)):
            try:
                judge_stored(source, scope, now, feed)
            finally:
                leases.release(source)


def judge_stored(source: Source, scope: ReadScope, now: datetime, feed: Feed) -> None:
    """Judges the records of the last reading again, under a lease. Past snapshots stay as they were."""
    if source.observed_at is None:
        return
    spec = source.spec
    new_rules = source.judged_by != fingerprint(spec, feed)
    poll = Poll(source.observed_at, None, spec.stall_after, spec.fresh_for)
    at = max(now, source.observed_at)
    history = History(source, poll, at, occasion_of(source, scope, at, new_rules=new_rules))
    _, fields = judge(
        history, Delta(source), scope, feed, everything=new_rules or history.overtakes_a_judging
    )
    management = fields.get("management", source.management)
    source_changed = undated(msgspec.convert(management, Management)) != undated(_management(source))
    history.announcements.add_source(SourceState(source.state), source.error, management, Clock(poll.at, at))
    with transaction.atomic():
        history.save()
        if history.ended or source_changed or history.overtakes_a_judging:
            source.judged_at = at
        leases.write(source, judged_by=fingerprint(spec, feed), judged_at=source.judged_at, **fields)
        if source_changed:
            source_history.record(source.pk, at)
        history.announcements.save()
    source.management = management


def _management(source: Source) -> Management:
    return msgspec.convert(source.management, Management)


def judge(
    history: History, delta: Delta, scope: ReadScope, feed: Feed, *, everything: bool
) -> tuple[int, dict[str, object]]:
    """Judges the clusters that were touched or are due. Gives their number, and the source's new fields."""
    source = history.source
    wanted = delta.touched | _due(source, history.at)
    if not (wanted or everything):
        return 0, {}
    shared = delta.records({SHARED_KEY})
    facts = source_facts_of(
        scope, shared, source.spec.end_of_life, source.spec.stall_after, history.poll.at, history.at, feed
    )
    if everything or SHARED_KEY in wanted:
        history.add_classes(assess_classes(facts), facts.classes)
    count = 0
    for keys in _batches(delta, None if everything else wanted):
        assessed = list(assess_clusters(delta.records(keys), facts))
        history.add_clusters(keys, assessed, facts)
        count += len(assessed)
    # After a partial reading, a finding may have stood all along in what could not be read.
    seen_at = None if source.unread_kinds else history.seen_at
    management = with_dates(assess_source(facts, scope.api_version), _management(source), seen_at)
    return count, {"management": msgspec.to_builtins(management)}


def _due(source: Source, now: datetime) -> set[str]:
    """The keys of what would now be judged otherwise. The shared key stands for classes and the source."""
    due = Q(source=source, valid_to=None, recheck_at__lte=now)
    clusters = ClusterSnapshot.objects.filter(due).values_list("cluster_key", flat=True)
    if has_reached_end_of_life_since(_management(source), now) or ClassSnapshot.objects.filter(due).exists():
        return {*clusters, SHARED_KEY}
    return set(clusters)


def _batches(delta: Delta, wanted: set[str] | None) -> Iterator[set[str]]:
    """The wanted cluster keys (None: all), and those whose class changed, a few at once to bound memory."""
    current = ClusterSnapshot.objects.filter(source=delta.source, valid_to=None)
    classes = dict(current.values_list("cluster_key", "cluster_class"))
    stored = StoredObject.objects.filter(source=delta.source).values_list("cluster_key", flat=True).distinct()
    known = (set(stored) | classes.keys() | delta.touched) - {SHARED_KEY}
    changed = {key.split("/", 2)[2] for key in (*delta.written, *delta.replaced) if "/ClusterClass/" in key}
    wanted = known if wanted is None else wanted | {key for key, used in classes.items() if used in changed}

    # Objects that name no cluster could belong to any in their namespace, which is then judged whole.
    together: dict[str, set[str]] = defaultdict(set)
    for key in known:
        unclaimed = key.partition("/")[0] + "/"
        together[unclaimed if unclaimed in known else key].add(key)
    batch: set[str] = set()
    for _, keys in sorted(together.items()):
        if not keys.isdisjoint(wanted):
            batch |= keys
        if len(batch) >= _CLUSTERS_AT_ONCE:
            yield batch
            batch = set()
    if batch:
        yield batch
