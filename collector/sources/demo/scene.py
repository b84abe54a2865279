"""One cluster at one time, and what its objects' controllers would all agree on."""

from collections import Counter
from datetime import datetime

from collector.sources.demo import wire
from collector.sources.demo.plans import BOOTSTRAP, INFRASTRUCTURE, Snag
from collector.sources.demo.timeline import GroupPlan, Host, Life, Revision, suffix
from collector.sources.demo.wire import Conditions, Json

TOPOLOGY = "topology.cluster.x-k8s.io"


def release_order(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in version.removeprefix("v").split("."))


class Scene:
    def __init__(self, life: Life, now: datetime) -> None:
        self.life = life
        self.now = now
        self.plan = life.plan
        self.platform = life.plan.platform
        self.snag = life.snag(now)
        self.labels = {wire.CLUSTER_NAME: self.plan.name}
        if self.plan.cluster_class:
            self.labels[f"{TOPOLOGY}/owned"] = ""

    def new(self, api_version: str, kind: str, name: str, created: datetime, **metadata: object) -> Json:
        return wire.new_object(api_version, kind, self.plan.namespace, name, created, **metadata)

    def conditions(self, created: datetime) -> Conditions:
        """The conditions that every kind has: Paused and Deleting."""
        conditions = Conditions()
        conditions.rest(created, "Paused", "Deleting")
        if self.snag is Snag.PAUSE:
            conditions.set(self.life.trouble_from, "Paused", "True", "Paused", wire.PAUSED_MESSAGE)
        return conditions

    def declared(self, version: str) -> str | None:
        return None if self.platform.distribution else version + self.platform.spec_suffix

    def kubelet(self, host: Host) -> str | None:
        return host.kubelet + self.platform.kubelet_suffix if host.joined <= self.now else None

    def differences(self, host: Host, wanted: Revision) -> list[str]:
        """Why a Machine is not up to date, in the controllers' words."""
        found = []
        if host.version != wanted.version:
            found.append(f"* Version {self.declared(host.version)}, {self.declared(wanted.version)} required")
        if host.revision.image != wanted.image:
            found.append(f"* {self.platform.infrastructure}Machine is not up-to-date")
        return found

    def template_ref(self, group: GroupPlan, revision: Revision) -> Json:
        """Machine templates are immutable, so each image has a template of its own."""
        name = f"{group.name}-{suffix(group.name, revision.image)}"
        return wire.ref(INFRASTRUCTURE, f"{self.platform.infrastructure}MachineTemplate", name)

    def is_on_delete(self, group: GroupPlan) -> bool:
        trouble = self.plan.trouble
        return trouble is not None and trouble.snag is Snag.ON_DELETE and group is self.life.groups[-1]

    def is_down(self, host: Host) -> bool:
        if self.snag is Snag.CONTROL_PLANE_DOWN:
            return host in self.life.control_plane.present(self.now)[1:]
        return self.snag is Snag.NODE_DOWN and host is self.life.culprit

    def is_ready(self, host: Host) -> bool:
        return host.joined <= self.now < host.deleting and not self.is_down(host)

    def versions(self, hosts: list[Host]) -> list[Json]:
        """As `status.versions`, where a Machine without a Node counts at its declared version."""
        oldest_first = sorted(hosts, key=lambda host: release_order(host.kubelet))
        counts = Counter(self.kubelet(host) or self.declared(host.version) for host in oldest_first)
        return [{"version": version, "replicas": count} for version, count in counts.items() if version]

    def counters(self, groups: list[GroupPlan], only: list[Host] | None = None) -> Json:
        """The replica counts of these groups, or of only some of their hosts."""
        hosts = [host for group in groups for host in group.present(self.now)] if only is None else only
        outdated = {host.tag for group in groups for host in group.outdated(self.now)}
        ready = sum(self.is_ready(host) for host in hosts)
        return wire.without_empty(
            replicas=len(hosts),
            readyReplicas=ready,
            availableReplicas=ready,
            upToDateReplicas=sum(host.tag not in outdated for host in hosts),
            versions=self.versions(hosts),
        )

    def machine_spec(self, name: str, version: str | None, kind_suffix: str = "") -> Json:
        """The spec of a Machine or, with the suffix Template, of a group's template."""
        infrastructure = f"{self.platform.infrastructure}Machine{kind_suffix}"
        return wire.without_empty(
            clusterName=self.plan.name,
            version=version,
            bootstrap={"configRef": wire.ref(BOOTSTRAP, self.platform.bootstrap + kind_suffix, name)},
            infrastructureRef=wire.ref(INFRASTRUCTURE, infrastructure, name),
        )
