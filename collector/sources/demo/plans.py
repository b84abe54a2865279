"""What a simulated cluster is meant to do: its platform, its size, its changes and what goes wrong."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from collector.sources.demo.images import COREOS, SLE_MICRO, UBUNTU_24, Image

FOREVER = timedelta(days=36500)

CONTROL_PLANES = "controlplane.cluster.x-k8s.io"
INFRASTRUCTURE = "infrastructure.cluster.x-k8s.io"
BOOTSTRAP = "bootstrap.cluster.x-k8s.io"


class Workers(Enum):
    DEPLOYMENTS = auto()
    POOLS = auto()
    POOLS_WITHOUT_MACHINES = auto()


@dataclass(frozen=True)
class Platform:
    # What the provider's kinds begin with, as in AWSCluster and AWSMachine.
    infrastructure: str
    control_plane: str = "KubeadmControlPlane"
    control_plane_group: str = CONTROL_PLANES
    control_plane_api: str = "v1beta2"
    bootstrap: str = "KubeadmConfig"
    # The control plane runs on no Machines.
    hosted: bool = False
    workers: Workers = Workers.DEPLOYMENTS
    spec_suffix: str = ""
    kubelet_suffix: str = ""
    # Such clusters are asked for this version of the distribution, and for no Kubernetes version.
    distribution: str | None = None
    # GKE runs the Nodes, and no object stands for them.
    autopilot: bool = False
    image: Image = UBUNTU_24


AWS = Platform("AWS")
AZURE = Platform("Azure")
AZURE_POOLS = Platform("Azure", workers=Workers.POOLS)
METAL = Platform("Metal3")
OPENSTACK = Platform("OpenStack")
VSPHERE = Platform("VSphere")
RKE2 = Platform(
    "VSphere",
    "RKE2ControlPlane",
    bootstrap="RKE2Config",
    spec_suffix="+rke2r1",
    kubelet_suffix="+rke2r1",
    image=SLE_MICRO,
)
K0S = Platform(
    "Hetzner", "K0sControlPlane", bootstrap="K0sWorkerConfig", spec_suffix="+k0s.0", kubelet_suffix="+k0s"
)
KAMAJI = Platform("Kubevirt", "KamajiControlPlane", control_plane_api="v1alpha2", hosted=True)
EKS = Platform(
    "AWSManaged",
    "AWSManagedControlPlane",
    bootstrap="EKSConfig",
    hosted=True,
    workers=Workers.POOLS_WITHOUT_MACHINES,
    kubelet_suffix="-eks-4f2d9c1",
)
AKS = Platform(
    "AzureManaged",
    "AzureManagedControlPlane",
    control_plane_group=INFRASTRUCTURE,
    control_plane_api="v1beta1",
    hosted=True,
    workers=Workers.POOLS_WITHOUT_MACHINES,
)
GKE_AUTOPILOT = Platform(
    "GCPManaged",
    "GCPManagedControlPlane",
    control_plane_group=INFRASTRUCTURE,
    control_plane_api="v1beta1",
    hosted=True,
    autopilot=True,
)
OPENSHIFT = Platform(
    "Metal3",
    "OpenshiftAssistedControlPlane",
    control_plane_api="v1alpha3",
    bootstrap="OpenshiftAssistedConfig",
    distribution="4.22.9",
    image=COREOS,
)


class Snag(Enum):
    # Faults during the cluster's last upgrade.
    SLOW_START = auto()
    UPGRADE_HOOK = auto()
    BROKEN_CLASS = auto()
    PAUSE = auto()
    # The last group waits: deferred by annotation or, without a class, not edited yet.
    LAST_GROUP_WAITS = auto()
    NO_JOIN = auto()
    DISRUPTION_BUDGET = auto()
    MACHINE_HOOK = auto()
    VOLUME = auto()
    STALE_IMAGE = auto()
    # Faults during the cluster's last rollout.
    IMAGE_MISSING = auto()
    # The last group has the strategy OnDelete, and nobody deletes its Machines.
    ON_DELETE = auto()
    # Faults while the cluster is created or deleted.
    NO_QUOTA = auto()
    STUCK_DELETION = auto()
    # Faults that begin at `Trouble.at`.
    NODE_DOWN = auto()
    CONTROL_PLANE_DOWN = auto()
    # A worker is deleted, and its replacement never joins.
    WORKER_LOST = auto()
    # An edit gives the Cluster a watch-filter label that no controller serves.
    UNWATCHED = auto()


@dataclass(frozen=True)
class Trouble:
    snag: Snag
    lasts: timedelta = FOREVER
    at: datetime | None = None


@dataclass(frozen=True)
class Upgrade:
    at: datetime
    # The versions that the control plane visits. Workers go straight to the last.
    path: tuple[str, ...]


@dataclass(frozen=True)
class Rollout:
    """The machine templates get a new image, and the Kubernetes version stays."""

    at: datetime
    image: Image


@dataclass(frozen=True, kw_only=True)
class Plan:
    namespace: str
    name: str
    platform: Platform
    created: datetime
    version: str
    image: Image
    labels: tuple[tuple[str, str], ...] = ()
    # From when to when the team accepts the cluster's trouble, and the team's note.
    acknowledged: tuple[datetime, datetime, str] | None = None
    cluster_class: str | None = None
    control_plane_replicas: int = 3
    groups: tuple[tuple[str, int], ...] = (("general", 3),)
    # The Machines of an external etcd cluster.
    etcd_replicas: int = 0
    upgrades: tuple[Upgrade, ...] = ()
    rollouts: tuple[Rollout, ...] = ()
    trouble: Trouble | None = None
    deleted: datetime | None = None
    # How long it takes to replace one Machine.
    pace: timedelta = timedelta(minutes=3)
