"""What is kept of each Kubernetes object.

Only named fields: control-plane specs, topology variables and annotations can hold credentials.
"""

import hashlib
from datetime import datetime
from pathlib import Path

import msgspec

from collector.objects.kinds import OPERATOR

# Records with the same `Base.cluster_key` are judged together. These two keys name no Cluster.
SHARED_KEY = "*"
OPENSHIFT_KEY = "openshift"


class Value(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Condition(Value, frozen=True):
    type: str
    status: str
    reason: str | None = None
    message: str | None = None
    severity: str | None = None
    changed_at: datetime | None = None
    observed_generation: int | None = None
    old_style: bool = False


class Ref(Value, frozen=True):
    group: str
    kind: str
    name: str


class Owner(Value, frozen=True):
    group: str
    kind: str
    name: str
    uid: str | None = None


class ReportedVersion(Value, frozen=True):
    version: str
    replicas: int | None = None


class Requirement(Value, frozen=True):
    """One term of a label selector. The operator is In, NotIn, Exists or DoesNotExist."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: dict[str, str]) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


class Base(Value, frozen=True, kw_only=True, tag=True):
    group: str
    kind: str
    name: str
    namespace: str = ""
    uid: str | None = None
    cluster_name: str = ""
    generation: int | None = None
    observed_generation: int | None = None
    created_at: datetime | None = None
    deleted_at: datetime | None = None
    paused: bool = False
    owner: Owner | None = None
    conditions: tuple[Condition, ...] = ()
    phase: str | None = None
    failure: str | None = None
    # Set by the store: the first reading at which the controllers lagged behind an edit, as they still do.
    unreconciled_since: datetime | None = None

    @property
    def key(self) -> str:
        return object_key(self.group, self.kind, self.namespace, self.name)

    @property
    def place(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def cluster_key(self) -> str:
        """`namespace/cluster`. The cluster is empty for an object that does not say whose it is."""
        if self.kind in ("ClusterClass", "CustomResourceDefinition", "Provider") or self.group == OPERATOR:
            return SHARED_KEY
        if self.kind == "Node" or self.group in OPENSHIFT_GROUPS:
            return OPENSHIFT_KEY
        return f"{self.namespace}/{self.cluster_name}"

    def condition(self, *types: str) -> Condition | None:
        """The first of these types that the object has."""
        for type_ in types:
            for found in self.conditions:
                if found.type == type_:
                    return found
        return None

    def says(self, type_: str, status: str) -> bool:
        return (found := self.condition(type_)) is not None and found.status == status


OPENSHIFT_NAMESPACE = "openshift-machine-api"
OPENSHIFT_GROUPS = ("machine.openshift.io", "config.openshift.io", "machineconfiguration.openshift.io")


def object_key(group: str, kind: str, namespace: str, name: str) -> str:
    return f"{group}/{kind}/{namespace}/{name}"


class WorkerEntry(Value, frozen=True):
    """A MachineDeployment or MachinePool as the Cluster's topology lists it."""

    kind: str
    name: str
    replicas: int | None = None
    version: str | None = None
    deferred: bool = False
    holds_sequence: bool = False
    rollout_after: datetime | None = None


class Topology(Value, frozen=True):
    class_namespace: str
    class_name: str
    version: str | None = None
    workers: tuple[WorkerEntry, ...] = ()
    concurrency: int = 1
    upgrade_hooks: tuple[str, ...] = ()
    control_plane_plan: tuple[str, ...] = ()
    workers_plan: tuple[str, ...] = ()
    control_plane_rollout_after: datetime | None = None

    @property
    def class_key(self) -> tuple[str, str]:
        return self.class_namespace, self.class_name


class Cluster(Base, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    # The two annotations of an acknowledgement, as they were written.
    acknowledged_until: str | None = None
    note: str | None = None
    topology: Topology | None = None
    control_plane: Ref | None = None
    infrastructure_kind: str | None = None
    initialized: bool | None = None
    worker_replicas: int | None = None
    control_plane_versions: tuple[ReportedVersion, ...] | None = None
    worker_versions: tuple[ReportedVersion, ...] | None = None


class ControlPlane(Base, frozen=True, kw_only=True):
    version: str | None = None
    current_version: str | None = None
    # The last version that a provider which upgrades Machines in place has finished applying.
    applied_version: str | None = None
    # The version to which the cloud has upgraded the cluster by itself.
    auto_upgrade_version: str | None = None
    runs_no_kubelets: bool = False
    distribution: str | None = None
    distribution_version: str | None = None
    current_distribution_version: str | None = None
    reported_versions: tuple[ReportedVersion, ...] | None = None
    desired: int | None = None
    replicas: int | None = None
    has_machine_template: bool = msgspec.field(default=False, name="has_machines")
    initialized: bool | None = None
    ready: bool | None = None
    # The flag of the provider's `hidden_workers` is set.
    hides_workers: bool = False
    updated_replicas: int | None = None
    rollout_after: datetime | None = None
    # A Machine is replaced this many days before its certificates expire.
    certificates_expiry_days: int | None = None


class MachineGroup(Base, frozen=True, kw_only=True, tag="Group"):
    """A MachineDeployment, MachinePool or MachineSet."""

    version: str | None = None
    reported_versions: tuple[ReportedVersion, ...] | None = None
    desired: int | None = None
    replicas: int | None = None
    labels: dict[str, str] = {}
    selector: tuple[Requirement, ...] = ()
    deployment_name: str | None = None
    topology_name: str | None = None
    control_plane: bool = False
    rollout_paused: bool = False
    on_delete: bool = False
    rollout_after: datetime | None = None
    # From the template of its Machines. The first two are names.
    machine_template: str | None = None
    bootstrap_template: str | None = None
    failure_domain: str | None = None
    # A deployment has the revision of its current MachineSet.
    revision: int | None = None
    # Of a ControlPlaneMachineSet. An inactive set reports outdated Machines, and replaces none.
    updated_replicas: int | None = None
    inactive: bool = False


class Machine(Base, frozen=True, kw_only=True):
    version: str | None = None
    # The release that a provider's annotation gives. Empty: there is no annotation. None: it was not read.
    annotated_release: str | None = None
    # Where an upgrade in place has taken the Machine without changing its spec. Set by the rules.
    applied_version: str | None = None
    kubelet_version: str | None = None
    os_image: str | None = None
    kernel_version: str | None = None
    container_runtime_version: str | None = None
    failure_domain: str | None = None
    provider_id: str | None = None
    node_name: str | None = None
    control_plane: bool = False
    etcd_only: bool = False
    set_name: str | None = None
    deployment_name: str | None = None
    pool_name: str | None = None
    updating_in_place: bool = False
    deletion_hooks: tuple[str, ...] = ()
    certificates_expire_at: datetime | None = None


class WorkerProfile(Base, frozen=True, kw_only=True):
    """Shows that a cluster has workers of which nothing more is known, as an AWSFargateProfile does."""


class TemplateRef(Value, frozen=True):
    path: str
    group: str
    version: str
    kind: str
    name: str
    # Cluster API leaves remediation templates out of its check for outdated refs.
    checked: bool = True


class ClusterClass(Base, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    refs: tuple[TemplateRef, ...] = ()
    kubernetes_versions: tuple[str, ...] = ()
    plans_by_extension: bool = False
    newest_contract: str = "v1beta2"


class Definition(Base, frozen=True, kw_only=True):
    """A provider's CustomResourceDefinition: its own API versions, by Cluster API contract."""

    contracts: dict[str, tuple[str, ...]] = {}
    provider: str | None = None


class Provider(Base, frozen=True, kw_only=True):
    """An entry of the clusterctl inventory, or a provider object of the Cluster API Operator."""

    type_: str | None = None
    version: str | None = None


class Node(Base, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    kubelet_version: str | None = None
    os_image: str | None = None
    kernel_version: str | None = None
    container_runtime_version: str | None = None
    failure_domain: str | None = None
    provider_id: str | None = None
    control_plane: bool = False
    current_config: str | None = None
    desired_config: str | None = None
    config_state: str | None = None
    config_reason: str | None = None
    draining: bool = False


class Release(Value, frozen=True):
    version: str | None = None
    completed: bool = False
    started_at: datetime | None = None
    completed_at: datetime | None = None


class ClusterVersion(Base, frozen=True, kw_only=True):
    version: str | None = None
    history: tuple[Release, ...] = ()
    manifests_applied: int | None = None


class ConfigPool(Base, frozen=True, kw_only=True):
    selector: tuple[Requirement, ...] = ()
    config: str | None = None
    replicas: int | None = None


class Infrastructure(Base, frozen=True, kw_only=True):
    platform: str | None = None


class Malformed(Base, frozen=True, kw_only=True):
    """Stands in for an object that could not be read, so that its cluster is not taken for complete."""

    problem: str

    @property
    def warning(self) -> str:
        return f"{self.kind} {self.place} could not be read: {self.problem}."


Record = (
    Cluster
    | ControlPlane
    | MachineGroup
    | Machine
    | WorkerProfile
    | ClusterClass
    | Definition
    | Provider
    | Node
    | ClusterVersion
    | ConfigPool
    | Infrastructure
    | Malformed
)


def digest_of(folder: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(folder.glob("*.py")))).hexdigest()[
        :16
    ]


# Changes with the records and their parsers, so that a release that reads other fields lists all again.
RECORD_FORMAT = digest_of(Path(__file__).parent)
