"""What a simulated management cluster holds besides clusters: classes, provider CRDs and the inventory."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto

from collector.objects.kinds import CAPI
from collector.sources.demo.clusters import CLASS_NAMESPACE
from collector.sources.demo.plans import BOOTSTRAP, INFRASTRUCTURE, Platform, Workers
from collector.sources.demo.wire import CORE, Conditions, Json, new_object, without_empty

DISCOVERY_FAILED = (
    "VariableDiscovery failed: failed to call DiscoverVariables for patch gpu-drivers: failed to call "
    'extension handler "discover-variables.gpu-tuning": connection refused'
)


class Flaw(Enum):
    OUTDATED = auto()
    PAUSED = auto()
    BROKEN = auto()


@dataclass(frozen=True)
class ClassPlan:
    name: str
    platform: Platform
    created: datetime
    versions: tuple[str, ...] = ()
    flaw: Flaw | None = None
    flawed_at: datetime | None = None
    # When the class was pointed at new machine templates.
    edits: tuple[datetime, ...] = ()


@dataclass(frozen=True)
class Installed:
    """A provider as clusterctl lists it, and the newest API version and contract that it offers."""

    type: str
    name: str
    version: str
    # The prefix of the provider's kinds, such as AWS in AWSCluster.
    prefix: str = ""
    api: str = "v1beta2"
    contract: str = "v1beta2"

    @property
    def label(self) -> str:
        kind = {"Core": "", "ControlPlane": "control-plane-"}.get(self.type, f"{self.type.lower()}-")
        return kind + self.name

    @property
    def group(self) -> str:
        return f"{self.type.lower()}.{CAPI}"


def _templates(platform: Platform) -> dict[str, tuple[str, str]]:
    """The group and kind of each template that a class of this platform refers to."""
    machines = "Machine" if platform.workers is Workers.DEPLOYMENTS else "MachinePool"
    return {
        "cluster": (INFRASTRUCTURE, f"{platform.infrastructure}ClusterTemplate"),
        "control-plane": (platform.control_plane_group, f"{platform.control_plane}Template"),
        "control-plane-machine": (INFRASTRUCTURE, f"{platform.infrastructure}MachineTemplate"),
        "worker-bootstrap": (BOOTSTRAP, f"{platform.bootstrap}Template"),
        "worker": (INFRASTRUCTURE, f"{platform.infrastructure}{machines}Template"),
    }


def _provider_of(group: str, kind: str, installed: tuple[Installed, ...]) -> Installed:
    return next(each for each in installed if each.group == group and kind.startswith(each.prefix))


def class_object(plan: ClassPlan, installed: tuple[Installed, ...], now: datetime) -> Json:
    since = plan.flawed_at or plan.created
    flaw = plan.flaw if since <= now else None
    generation = 1 + sum(at <= now for at in plan.edits)
    refs, outdated = {}, []
    for role, (group, kind) in _templates(plan.platform).items():
        name = f"{plan.name}-{role}"
        if generation > 1 and kind.endswith("MachineTemplate"):
            name += f"-v{generation}"
        api = latest = _provider_of(group, kind, installed).api
        if flaw is Flaw.OUTDATED and group == INFRASTRUCTURE:
            api = "v1beta1"
            outdated.append(f"* {kind} {name}: current: {api}, latest: {latest}")
        refs[role] = {"templateRef": {"apiVersion": f"{group}/{api}", "kind": kind, "name": name}}

    annotations = {f"{CAPI}/paused": ""} if flaw is Flaw.PAUSED else None
    obj = new_object(
        CORE,
        "ClusterClass",
        CLASS_NAMESPACE,
        plan.name,
        plan.created,
        generation=generation,
        annotations=annotations,
    )
    machines = {} if plan.platform.hosted else {"machineInfrastructure": refs["control-plane-machine"]}
    worker = {"class": "worker", "bootstrap": refs["worker-bootstrap"], "infrastructure": refs["worker"]}
    key = "machineDeployments" if plan.platform.workers is Workers.DEPLOYMENTS else "machinePools"
    obj["spec"] = without_empty(
        infrastructure=refs["cluster"],
        controlPlane=refs["control-plane"] | machines,
        workers={key: [worker]},
        kubernetesVersions=[version + plan.platform.spec_suffix for version in plan.versions],
    )

    conditions = Conditions()
    conditions.rest(plan.created, "RefVersionsUpToDate", "VariablesReady", "Paused")
    if flaw is Flaw.OUTDATED:
        message = "\n".join(["The following templateRefs are not using the latest apiVersion:", *outdated])
        conditions.set(since, "RefVersionsUpToDate", "False", "RefVersionsNotUpToDate", message)
    elif flaw is Flaw.PAUSED:
        conditions.set(since, "Paused", "True", "Paused", f"ClusterClass has the {CAPI}/paused annotation")
    elif flaw is Flaw.BROKEN:
        conditions.set(since, "VariablesReady", "False", "VariableDiscoveryFailed", DISCOVERY_FAILED)
    obj["status"] = conditions.status(obj)
    return obj


def definitions(classes: tuple[ClassPlan, ...], installed: tuple[Installed, ...]) -> list[Json]:
    """The metadata of the CRDs that the classes refer to."""
    objects = {}
    for plan in classes:
        for group, kind in _templates(plan.platform).values():
            provider, name = _provider_of(group, kind, installed), f"{kind.lower()}s.{group}"
            labels = {f"{CAPI}/provider": provider.label, f"{CAPI}/{provider.contract}": provider.api}
            objects[name] = new_object(
                "apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name, plan.created, labels=labels
            )
    return list(objects.values())


def inventory(installed: tuple[Installed, ...], created: datetime) -> list[Json]:
    return [
        new_object(f"clusterctl.{CAPI}/v1alpha3", "Provider", f"{each.label}-system", each.label, created)
        | {"providerName": each.name, "type": f"{each.type}Provider", "version": each.version}
        for each in installed
    ]
