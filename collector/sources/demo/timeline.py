"""Plays a plan out: when each Machine comes and goes, in the order that Cluster API keeps."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from collector.sources.demo.plans import Plan, Snag, Upgrade

NEVER = datetime(2500, 1, 1, tzinfo=UTC)
# The share of a replacement that the new Machine takes to join. The old one drains in the rest.
JOINING = 0.6


def suffix(*seeds: object) -> str:
    """Five characters like those of a generated Kubernetes name."""
    letters = "bcdfghjklmnpqrstvwxz2456789"
    digest = hashlib.sha256(repr(seeds).encode()).digest()
    return "".join(letters[byte % len(letters)] for byte in digest[:5])


@dataclass
class Host:
    """One replica. It has a Machine, unless its provider creates no Machine objects."""

    tag: str
    version: str
    kubelet: str
    created: datetime
    joined: datetime
    deleting: datetime = NEVER
    gone: datetime = NEVER


@dataclass
class GroupPlan:
    """The control plane or a group of workers."""

    entry: str
    name: str
    replicas: int
    # When its spec was given each version.
    asked: list[tuple[datetime, str]]
    hosts: list[Host] = field(default_factory=list)

    def specs(self, now: datetime) -> list[tuple[datetime, str]]:
        return [(at, version) for at, version in self.asked if at <= now]

    def version(self, now: datetime) -> str:
        return self.specs(now)[-1][1]

    def present(self, now: datetime) -> list[Host]:
        return [host for host in self.hosts if host.created <= now < host.gone]

    def outdated(self, now: datetime) -> list[Host]:
        version = self.version(now)
        return [host for host in self.present(now) if host.version != version]

    def changed(self, now: datetime) -> datetime:
        """When it last began or finished a rollout."""
        asked = self.specs(now)[-1][0]
        if self.outdated(now):
            return asked
        return max([asked, *(host.gone for host in self.hosts if host.gone <= now)])


class Life:
    """All that happens to one cluster, from its creation to its deletion."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.clock = plan.created
        self.trouble_from = self.trouble_to = self.ended = NEVER
        self.culprit: Host | None = None
        self.finished: list[datetime] = []

        replicas = 1 if plan.platform.hosted else plan.control_plane_replicas
        self.control_plane = self._create("control-plane", replicas, Snag.NO_QUOTA)
        self.initialized = self.control_plane.hosts[0].joined
        self.groups = [self._create(entry, replicas) for entry, replicas in plan.groups]
        self.all_groups = [self.control_plane, *self.groups]
        for upgrade in plan.upgrades:
            self._upgrade(upgrade)
        if plan.trouble and plan.trouble.at:
            self.clock = plan.trouble.at
            self._suffer(plan.trouble.snag, culprit=self.groups[0].present(self.clock)[0])
        if plan.deleted:
            self._delete(plan.deleted)

    def snag(self, now: datetime) -> Snag | None:
        """What is wrong at that time."""
        if self.plan.trouble and self.trouble_from <= now < self.trouble_to:
            return self.plan.trouble.snag
        return None

    def upgrades(self, now: datetime) -> list[Upgrade]:
        return [upgrade for upgrade in self.plan.upgrades if upgrade.at <= now]

    def target(self, now: datetime) -> str:
        begun = self.upgrades(now)
        return begun[-1].path[-1] if begun else self.plan.version

    def moments(self) -> set[datetime]:
        """The times at which the cluster's objects change."""
        times = {self.trouble_from, self.trouble_to, self.ended, *(each.at for each in self.plan.upgrades)}
        for group in self.all_groups:
            for host in group.hosts:
                times |= {host.created, host.joined, host.deleting, host.gone}
        return times

    def _pass(self, share: float) -> None:
        self.clock += timedelta(seconds=round(self.plan.pace.total_seconds() * share))

    def _suffer(self, *snags: Snag, culprit: Host | None = None) -> None:
        """If the plan's fault is one of `snags`, starts it now and moves the clock to its end."""
        if self.plan.trouble and self.plan.trouble.snag in snags:
            self.trouble_from, self.culprit = self.clock, culprit
            self.trouble_to = self.clock = self.clock + self.plan.trouble.lasts

    def _add_host(self, group: GroupPlan, version: str) -> Host:
        host = Host(suffix(group.name, len(group.hosts)), version, version, self.clock, NEVER)
        group.hosts.append(host)
        return host

    def _create(self, entry: str, replicas: int, *snags: Snag) -> GroupPlan:
        plan = self.plan
        name = f"{plan.name}-{entry}-{suffix(plan.name, entry)}"
        group = GroupPlan(entry, name, replicas, [(plan.created, plan.version)])
        first = self._add_host(group, plan.version)
        self._suffer(*snags, culprit=first)
        for _ in range(replicas - 1):
            self._add_host(group, plan.version)
        self._pass(1)
        for host in group.hosts:
            host.joined = self.clock
        return group

    def _upgrade(self, upgrade: Upgrade) -> None:
        last = upgrade is self.plan.upgrades[-1]
        self.clock = upgrade.at
        if last:
            self._suffer(Snag.SLOW_START, Snag.UPGRADE_HOOK, Snag.BROKEN_CLASS)
        for version in upgrade.path:
            self._roll(self.control_plane, version, troubled=last)
        for group in self.groups:
            if last and group is self.groups[-1]:
                self._suffer(Snag.LAST_GROUP_WAITS)
            self._roll(group, upgrade.path[-1], troubled=last and group is self.groups[0])
        self.finished.append(self.clock)

    def _roll(self, group: GroupPlan, version: str, *, troubled: bool) -> None:
        """Replaces the hosts one by one, adding before removing. A planned fault begins halfway."""
        group.asked.append((self.clock, version))
        for index, old in enumerate(group.present(self.clock)):
            struck = troubled and index == group.replicas // 2
            if struck and group is self.control_plane:
                self._suffer(Snag.PAUSE)
            struck = struck and group is not self.control_plane
            new = self._add_host(group, version)
            if struck:
                self._suffer(Snag.NO_JOIN, culprit=new)
                if self.plan.trouble and self.plan.trouble.snag is Snag.STALE_IMAGE:
                    new.kubelet = old.kubelet
            # A provider takes about as long over its control plane as over three Machines.
            self._pass(3 if self.plan.platform.hosted and group is self.control_plane else JOINING)
            new.joined = old.deleting = self.clock
            if struck:
                self._suffer(Snag.DISRUPTION_BUDGET, Snag.MACHINE_HOOK, Snag.VOLUME, culprit=old)
            self._pass(1 - JOINING)
            old.gone = self.clock

    def _delete(self, at: datetime) -> None:
        self.clock = at
        for groups, snags in ((self.groups, [Snag.STUCK_DELETION]), ([self.control_plane], [])):
            hosts = [host for group in groups for host in group.present(at)]
            for host in hosts:
                host.deleting = self.clock
            self._suffer(*snags)
            self._pass(1)
            for host in hosts:
                host.gone = self.clock
        self.ended = self.clock


@lru_cache(maxsize=256)
def life_of(plan: Plan) -> Life:
    return Life(plan)
