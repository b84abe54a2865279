"""The kinds that are read. The shipped RBAC role grants exactly these, and the control planes."""

from typing import NamedTuple

CAPI = "cluster.x-k8s.io"
LEGACY = "cluster.k8s.io"
MACHINE_API = "machine.openshift.io"
CONTROL_PLANE_GROUP = f"controlplane.{CAPI}"
INFRASTRUCTURE_GROUP = f"infrastructure.{CAPI}"


class Kind(NamedTuple):
    group: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC errors use."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


def kind_of(group: str, kind: str, *, namespaced: bool = True) -> Kind:
    """A kind whose plural is regular, as it is for every kind here and every known provider."""
    return Kind(group, kind, f"{kind.lower()}s", namespaced)


# Machines come before the specs that they follow: a spec read later is never older than its Machines.
CAPI_KINDS = (
    *(
        kind_of(CAPI, kind)
        for kind in ("Machine", "MachineSet", "MachineDeployment", "MachinePool", "Cluster")
    ),
    Kind(CAPI, "ClusterClass", "clusterclasses"),
)
LEGACY_KINDS = tuple(
    kind_of(LEGACY, kind) for kind in ("Machine", "MachineSet", "MachineDeployment", "Cluster")
)

# Read only from sources that serve the Machine API.
OPENSHIFT_KINDS = (
    kind_of(MACHINE_API, "Machine"),
    kind_of(MACHINE_API, "MachineSet"),
    kind_of(MACHINE_API, "ControlPlaneMachineSet"),
    kind_of("", "Node", namespaced=False),
    kind_of("machineconfiguration.openshift.io", "MachineConfigPool", namespaced=False),
    kind_of("config.openshift.io", "ClusterVersion", namespaced=False),
    kind_of("config.openshift.io", "Infrastructure", namespaced=False),
)

# Read as metadata only.
DEFINITIONS = kind_of("apiextensions.k8s.io", "CustomResourceDefinition", namespaced=False)
INVENTORY = kind_of("clusterctl.cluster.x-k8s.io", "Provider")
# The Cluster API Operator keeps no inventory. Its kinds, and what clusterctl puts before the names of each.
OPERATOR = f"operator.{CAPI}"
PROVIDER_PREFIXES = {
    "CoreProvider": "",
    "BootstrapProvider": "bootstrap-",
    "ControlPlaneProvider": "control-plane-",
    "InfrastructureProvider": "infrastructure-",
    "AddonProvider": "addon-",
    "IPAMProvider": "ipam-",
    "RuntimeExtensionProvider": "runtime-extension-",
}
OPERATOR_KINDS = tuple(kind_of(OPERATOR, kind) for kind in PROVIDER_PREFIXES)
# A source that refuses these is still wholly read.
OPTIONAL_KINDS = (DEFINITIONS, INVENTORY, *OPERATOR_KINDS)

# Read only while a Cluster has an EKS control plane.
FARGATE_PROFILE = kind_of(INFRASTRUCTURE_GROUP, "AWSFargateProfile")

ALL_KINDS = (*CAPI_KINDS, *LEGACY_KINDS, *OPENSHIFT_KINDS, *OPTIONAL_KINDS, FARGATE_PROFILE)

# The first release's role lacks these, and must go on working. A refusal of such a kind is a warning on the
# source, and a gap for only the clusters that need the kind.
ADDED_KINDS = (
    FARGATE_PROFILE,
    kind_of(CONTROL_PLANE_GROUP, "CK8sControlPlane"),
    kind_of(CONTROL_PLANE_GROUP, "MicroK8sControlPlane"),
    kind_of(CONTROL_PLANE_GROUP, "VCluster"),
    kind_of(INFRASTRUCTURE_GROUP, "OCIManagedControlPlane"),
    kind_of(INFRASTRUCTURE_GROUP, "VCluster"),
)
