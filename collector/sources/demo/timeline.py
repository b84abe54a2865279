"""Plays a plan out: when each Machine comes and goes, in the order that Cluster API keeps."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from collector.sources.demo.images import Image
from collector.sources.demo.plans import Plan, Rollout, Snag, Upgrade

NEVER = datetime(2500, 1, 1, tzinfo=UTC)
# The share of a replacement that the new Machine takes to join. The old one drains in the rest.
JOINING = 0.6


def suffix(*seeds: object) -> str:
    """Five characters like those of a generated Kubernetes name."""
    letters = "bcdfghjklmnpqrstvwxz2456789"
    digest = hashlib.sha256(repr(seeds).encode()).digest()
    return "".join(letters[byte % len(letters)] for byte in digest[:5])


class Revision(NamedTuple):
    """What a group's spec asks of its Machines, from some time on."""

    at: datetime
    version: str
    image: Image


@dataclass
class Host:
    """One replica. It has a Machine, unless its provider creates no Machine objects."""

    number: int
    tag: str
    revision: Revision
    kubelet: str
    created: datetime
    joined: datetime
    deleting: datetime = NEVER
    gone: datetime = NEVER

    @property
    def version(self) -> str:
        return self.revision.version


@dataclass
class GroupPlan:
    """The control plane or a group of workers."""

    entry: str
    name: str
    replicas: int
    asked: list[Revision]
    hosts: list[Host] = field(default_factory=list)

    def specs(self, now: datetime) -> list[Revision]:
        return [revision for revision in self.asked if revision.at <= now]

    def wanted(self, now: datetime) -> Revision:
        return self.specs(now)[-1]

    def version(self, now: datetime) -> str:
        return self.wanted(now).version

    def present(self, now: datetime) -> list[Host]:
        return [host for host in self.hosts if host.created <= now < host.gone]

    def outdated(self, now: datetime) -> list[Host]:
        wanted = self.wanted(now)
        return [host for host in self.present(now) if host.revision != wanted]

    def changed(self, now: datetime) -> datetime:
        """When it last began or finished a rollout."""
        asked = self.wanted(now).at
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
        self.etcd = self._create("etcd", plan.etcd_replicas) if plan.etcd_replicas else None
        changes: list[Upgrade | Rollout] = [*plan.upgrades, *plan.rollouts]
        for change in sorted(changes, key=lambda change: change.at):
            if isinstance(change, Upgrade):
                self._upgrade(change)
            else:
                self._roll_out(change)
        if plan.trouble and plan.trouble.at:
            self._strike(plan.trouble.snag, plan.trouble.at)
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
        for group in filter(None, (*self.all_groups, self.etcd)):
            times |= {revision.at for revision in group.asked}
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

    def _add_host(self, group: GroupPlan) -> Host:
        number, revision = len(group.hosts), group.asked[-1]
        host = Host(number, suffix(group.name, number), revision, revision.version, self.clock, NEVER)
        group.hosts.append(host)
        return host

    def _create(self, entry: str, replicas: int, *snags: Snag) -> GroupPlan:
        plan = self.plan
        name = f"{plan.name}-{entry}-{suffix(plan.name, entry)}"
        group = GroupPlan(entry, name, replicas, [Revision(plan.created, plan.version, plan.image)])
        first = self._add_host(group)
        self._suffer(*snags, culprit=first)
        for _ in range(replicas - 1):
            self._add_host(group)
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
            self._ask(self.control_plane, version=version)
            self._roll(self.control_plane, troubled=last)
        for group in self.groups:
            if last and group is self.groups[-1]:
                self._suffer(Snag.LAST_GROUP_WAITS)
            self._ask(group, version=upgrade.path[-1])
            self._roll(group, troubled=last and group is self.groups[0])
        self.finished.append(self.clock)

    def _roll_out(self, rollout: Rollout) -> None:
        """Unlike an upgrade, a new template reaches the control plane and every group at once."""
        last = rollout is self.plan.rollouts[-1]
        for group in self.all_groups:
            self.clock = rollout.at
            self._ask(group, image=rollout.image)
            if last and group is self.groups[-1]:
                self._suffer(Snag.ON_DELETE)
            self._roll(group, troubled=False, first_snag=Snag.IMAGE_MISSING if last else None)

    def _strike(self, snag: Snag, at: datetime) -> None:
        """Begins a fault on a cluster at rest."""
        self.clock, group = at, self.groups[0]
        culprit = group.present(at)[0]
        if snag is Snag.WORKER_LOST:
            culprit.deleting = culprit.gone = at
            culprit = self._add_host(group)
        self._suffer(snag, culprit=culprit)
        culprit.joined = min(culprit.joined, self.clock)

    def _ask(self, group: GroupPlan, *, version: str | None = None, image: Image | None = None) -> None:
        before = group.asked[-1]
        group.asked.append(Revision(self.clock, version or before.version, image or before.image))

    def _roll(self, group: GroupPlan, *, first_snag: Snag | None = None, troubled: bool) -> None:
        """Replaces the hosts one by one, adding before removing.

        `first_snag` strikes the first new host. In a `troubled` group, an upgrade's fault begins halfway.
        """
        for index, old in enumerate(group.present(self.clock)):
            struck = troubled and index == group.replicas // 2
            if struck and group is self.control_plane:
                self._suffer(Snag.PAUSE)
            struck = struck and group is not self.control_plane
            new = self._add_host(group)
            if first_snag and index == 0:
                self._suffer(first_snag)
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
