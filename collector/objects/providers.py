"""Control-plane providers: one row each, and the generic contract for any other kind."""

import re
from typing import NamedTuple

from collector.objects.common import Item, any_flag, reported_versions
from collector.objects.hidden_workers import AUTOPILOT, FARGATE, ROSA_DEFAULT_POOLS, HiddenWorkers
from collector.objects.kinds import CAPI, Kind, kind_of
from collector.objects.records import Base, ControlPlane
from collector.objects.releases import AKS, EKS, GKE
from collector.objects.version import is_distribution

CONTROL_PLANE_GROUP = f"controlplane.{CAPI}"
_INFRASTRUCTURE_GROUP = f"infrastructure.{CAPI}"
NO_VERSION = "A VCluster has no field for its Kubernetes version"


class ControlPlaneProvider(NamedTuple):
    """How a kind departs from the contract. Of several paths, the first that holds a value counts."""

    kind: str
    group: str = CONTROL_PLANE_GROUP
    # None: an object of this kind has Machines if it has a template for them.
    has_machines: bool | None = None
    desired: tuple[str, ...] = ("spec.version",)
    current: tuple[str, ...] = ("status.version",)
    # Set for providers that upgrade every Machine of the cluster in place.
    applied: tuple[str, ...] = ()
    distribution: str | None = None
    distribution_desired: tuple[str, ...] = ()
    distribution_current: tuple[str, ...] = ()
    # A list like ClusterVersion's, whose first Completed entry is the current version.
    distribution_history: str | None = None
    implied_suffix: str = ""
    # Where the cloud's own upgrade is reported. Pools are sent this version if it is above their own.
    auto_upgraded: tuple[str, ...] = ()
    # A flag that is true when the control plane's Machines run no kubelet.
    no_kubelets: tuple[str, ...] = ()
    # The patch in the status is a copy of the spec's.
    echoes_patch: bool = False
    # The status tells which vendor build has rolled out.
    reports_build: bool = False
    # The control plane, or its MachinePools, act only on a change of minor.
    moves_by_minor: bool = False
    pools_move_by_minor: bool = False
    # Every Machine gets the newest patch of its minor, whichever patch its spec names.
    installs_by_minor: bool = False
    # Control-plane Machines are upgraded in place, and their spec.version follows late or never.
    machine_spec_lags: bool = False
    # A control-plane Machine whose version has no suffix is taken to be at any build.
    bare_machine_matches: bool = False
    # Stand-alone MachineSets are upgraded in place, and each Machine gets this annotation when it is done.
    release_annotation: str | None = None
    # Why the version, or its patch, is never reported: of the control plane, and of pools without Machines.
    unconfirmable: str | None = None
    unconfirmable_pools: str | None = None
    # The kind's own condition types: True while it is ready, being created, or being updated.
    ready: tuple[str, ...] = ()
    creating: tuple[str, ...] = ()
    updating: tuple[str, ...] = ()
    # `status.ready` is false during every update, so it proves no outage.
    unready_while_updating: bool = False
    # Conditions, by type and status, whose last transition is the start of an upgrade.
    rollout_signs: tuple[tuple[str, str], ...] = ()
    # What the provider puts on its Machines: conditions that are good when True, and the endings of
    # deletion hooks that every Machine carries until it has left etcd.
    machine_conditions: tuple[str, ...] = ()
    routine_hooks: tuple[str, ...] = ()
    hidden_workers: HiddenWorkers | None = None
    # The release feed's product, for a cloud that has support dates of its own.
    feed_product: str | None = None

    @property
    def upgrades_in_place(self) -> bool:
        return bool(self.applied)

    def is_activity(self, condition_type: str) -> bool:
        return condition_type in self.creating + self.updating

    def runs_on_machines(self, record: ControlPlane) -> bool:
        return record.has_machine_template if self.has_machines is None else self.has_machines

    @property
    def api_kind(self) -> Kind:
        return kind_of(self.group, self.kind)


PROVIDERS = (
    ControlPlaneProvider(
        "KubeadmControlPlane",
        has_machines=True,
        machine_conditions=("NodeKubeadmLabelsAndTaintsSet",),
        routine_hooks=("/kcp-cleanup",),
    ),
    ControlPlaneProvider(
        "RKE2ControlPlane",
        has_machines=True,
        desired=("spec.version", "spec.agentConfig.version"),
        routine_hooks=("/rke2-cleanup",),
    ),
    ControlPlaneProvider("KThreesControlPlane", has_machines=True),
    ControlPlaneProvider("TalosControlPlane", has_machines=True),
    ControlPlaneProvider(
        "K0sControlPlane",
        has_machines=True,
        implied_suffix="+k0s.0",
        no_kubelets=("status.externalManagedControlPlane",),
        reports_build=True,
        machine_spec_lags=True,
        bare_machine_matches=True,
    ),
    ControlPlaneProvider(
        "K0smotronControlPlane", has_machines=False, implied_suffix="+k0s.0", reports_build=True
    ),
    ControlPlaneProvider("KamajiControlPlane", has_machines=False),
    ControlPlaneProvider("CK8sControlPlane", has_machines=True, installs_by_minor=True),
    ControlPlaneProvider(
        "MicroK8sControlPlane",
        has_machines=True,
        moves_by_minor=True,
        installs_by_minor=True,
        machine_spec_lags=True,
    ),
    ControlPlaneProvider("VCluster", has_machines=False, unconfirmable=NO_VERSION),
    ControlPlaneProvider("VCluster", _INFRASTRUCTURE_GROUP, has_machines=False, unconfirmable=NO_VERSION),
    ControlPlaneProvider("OCIManagedControlPlane", _INFRASTRUCTURE_GROUP, has_machines=False),
    ControlPlaneProvider(
        "AWSManagedControlPlane",
        feed_product=EKS,
        has_machines=False,
        hidden_workers=FARGATE,
        echoes_patch=True,
        moves_by_minor=True,
        pools_move_by_minor=True,
        unconfirmable="EKS reports only the minor of its control plane",
        ready=("EKSControlPlaneReady",),
        creating=("EKSControlPlaneCreating",),
        updating=("EKSControlPlaneUpdating",),
        rollout_signs=(("EKSControlPlaneUpdating", "True"),),
    ),
    ControlPlaneProvider(
        "ROSAControlPlane",
        hidden_workers=ROSA_DEFAULT_POOLS,
        has_machines=False,
        distribution="OpenShift",
        unconfirmable_pools="A ROSA MachinePool does not report the OpenShift release of its Nodes",
        updating=("ROSAControlPlaneUpgrading",),
    ),
    ControlPlaneProvider(
        "AzureManagedControlPlane",
        _INFRASTRUCTURE_GROUP,
        feed_product=AKS,
        has_machines=False,
        auto_upgraded=("status.autoUpgradeVersion",),
    ),
    ControlPlaneProvider(
        "AzureASOManagedControlPlane",
        _INFRASTRUCTURE_GROUP,
        feed_product=AKS,
        has_machines=False,
        unready_while_updating=True,
    ),
    ControlPlaneProvider(
        "GCPManagedControlPlane",
        _INFRASTRUCTURE_GROUP,
        feed_product=GKE,
        has_machines=False,
        desired=("spec.version", "spec.controlPlaneVersion"),
        current=("status.version", "status.currentVersion"),
        unconfirmable_pools="A GKE node pool does not report the version of its Nodes",
        hidden_workers=AUTOPILOT,
    ),
    ControlPlaneProvider(
        "HostedControlPlane",
        "hypershift.openshift.io",
        has_machines=False,
        desired=(),
        distribution="OpenShift",
        current=(),
        # The API servers get a new release first. The other two fields follow only once they have rolled.
        distribution_desired=(
            "status.controlPlaneVersion.desired.version",
            "status.versionStatus.desired.version",
            "status.version",
        ),
        release_annotation="hypershift.openshift.io/release-version",
        distribution_history="status.versionStatus.history",
    ),
    ControlPlaneProvider(
        "OpenshiftAssistedControlPlane",
        has_machines=True,
        # Its status.version is the Kubernetes version of the desired release.
        desired=("status.version",),
        current=(),
        distribution="OpenShift",
        distribution_desired=("spec.distributionVersion",),
        distribution_current=("status.distributionVersion",),
    ),
    ControlPlaneProvider(
        "RKEControlPlane",
        "rke.cattle.io",
        has_machines=True,
        desired=("spec.kubernetesVersion",),
        current=(),
        applied=("status.appliedSpec.kubernetesVersion",),
    ),
)
_BY_KIND = {(provider.group, provider.kind): provider for provider in PROVIDERS}
_GENERIC = ControlPlaneProvider("")
# A Machine does not always name its control plane, so these hold for the Machines of every provider.
MACHINE_CONDITIONS = tuple(type_ for provider in PROVIDERS for type_ in provider.machine_conditions)
RELEASE_ANNOTATIONS = tuple(filter(None, (provider.release_annotation for provider in PROVIDERS)))
ROUTINE_HOOKS = tuple(hook for provider in PROVIDERS for hook in provider.routine_hooks)
HIDDEN_WORKER_KINDS = {row.hidden_workers.kind for row in PROVIDERS if row.hidden_workers}


def provider_of(record: Base | None) -> ControlPlaneProvider:
    """Rules look the row up when they judge, so that a changed row also reaches stored records."""
    return _BY_KIND.get((record.group, record.kind), _GENERIC) if record else _GENERIC


def profile_kind_of(group: str, kind: str) -> Kind | None:
    """The further kind that must be read to know the workers under a control plane of this kind."""
    hidden = _BY_KIND.get((group, kind), _GENERIC).hidden_workers
    return hidden.profile if hidden else None


def is_control_plane_kind(group: str, kind: str) -> bool:
    return (group, kind) in _BY_KIND or (kind.endswith("ControlPlane") and group.endswith(f".{CAPI}"))


def short_name(kind: str) -> str:
    """`AWS` for AWSCluster, `Kubeadm` for KubeadmControlPlane. VCluster is not cut to one letter."""
    return re.sub(r"(?<=..)(ManagedCluster|Cluster|ControlPlane)$", "", kind)


# By the name that a control plane has among a cluster's `providers`.
FEED_PRODUCTS = {short_name(row.kind): row.feed_product for row in PROVIDERS if row.feed_product}


def control_plane(item: Item) -> ControlPlane:
    provider = _BY_KIND.get((item.group, item.kind), _GENERIC)
    desired, current = item.text(*provider.desired), item.text(*provider.current)
    distribution_desired = item.text(*provider.distribution_desired)
    distribution_current = item.text(*provider.distribution_current)
    # Some providers put their own release where the contract asks for a Kubernetes version.
    if is_distribution(desired):
        desired, distribution_desired = None, distribution_desired or desired
    if is_distribution(current):
        current, distribution_current = None, distribution_current or current
    if provider.distribution_history and (history := list(item.parts(provider.distribution_history))):
        completed = (entry.text("version") for entry in history if entry.text("state") == "Completed")
        distribution_current = next(completed, None)
    return ControlPlane(
        **item.base(),
        version=desired,
        current_version=current,
        applied_version=item.text(*provider.applied),
        auto_upgrade_version=item.text(*provider.auto_upgraded),
        runs_no_kubelets=bool(any_flag(item, *provider.no_kubelets)),
        distribution=short_name(item.kind) if distribution_desired or distribution_current else None,
        distribution_version=distribution_desired,
        current_distribution_version=distribution_current,
        reported_versions=reported_versions(item, "status.versions"),
        desired=item.count("spec.replicas"),
        replicas=item.count("status.replicas"),
        hides_workers=bool(provider.hidden_workers and any_flag(item, *provider.hidden_workers.flag)),
        has_machine_template=bool(item.part("spec.machineTemplate", "spec.infrastructureTemplate")),
        initialized=any_flag(item, "status.initialization.controlPlaneInitialized", "status.initialized"),
        ready=item.flag("status.ready"),
        updated_replicas=item.count("status.updatedReplicas"),
        rollout_after=item.time("spec.rollout.after", "spec.rolloutAfter"),
        certificates_expiry_days=item.count(
            "spec.rollout.before.certificatesExpiryDays", "spec.rolloutBefore.certificatesExpiryDays"
        ),
    )
