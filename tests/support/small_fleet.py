"""Whole clusters in one line each, for tests of questions about many of them."""

from datetime import UTC, datetime, timedelta

from tests.support.recordings import ingest

CAPI = "cluster.x-k8s.io"
# Inside the support of OLD and NEW, by more than the notice for their end of life.
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
OLD, NEW = "v1.33.4", "v1.34.1"


def minutes(count):
    return NOON + timedelta(minutes=count)


def stamp(time):
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _condition(name, status="True", message=""):
    return {"type": name, "status": status, "message": message, "lastTransitionTime": stamp(minutes(-600))}


def _object(kind, namespace, name, spec, status, group=CAPI, **metadata):
    metadata = {"uid": f"{namespace}-{name}", "creationTimestamp": stamp(minutes(-600)), **metadata}
    return {
        "apiVersion": f"{group}/v1beta2",
        "kind": kind,
        "metadata": {"namespace": namespace, "name": name, **metadata},
        "spec": spec,
        "status": status,
    }


def cluster_class(name="standard", namespace="platform", *, broken=False, offers=(), labels=None):
    conditions = [
        _condition("RefVersionsUpToDate"),
        _condition("VariablesReady", "False", "no such variable") if broken else _condition("VariablesReady"),
    ]
    spec = {"kubernetesVersions": list(offers)}
    return [_object("ClusterClass", namespace, name, spec, {"conditions": conditions}, labels=labels or {})]


def cluster(
    name,
    target=OLD,
    *,
    control_plane=None,
    workers=None,
    namespace="apps",
    labels=None,
    uses=None,
    provider="AWS",
    paused=False,
    available=True,
    deleting=False,
    initialized=True,
    certificates=None,
    uid=None,
):
    """A Machine is given as its version, or as (declared, kubelet), where a kubelet of None has no Node."""
    owned = {f"{CAPI}/cluster-name": name} | ({f"topology.{CAPI}/owned": ""} if uses else {})
    in_group = {f"{CAPI}/deployment-name": f"{name}-md"}
    workers = [target] * 2 if workers is None else workers

    def machine(role, number, versions, role_labels, owner_kind, owner):
        declared, kubelet = (versions, versions) if isinstance(versions, str) else versions
        status = {"certificatesExpiryDate": stamp(certificates)} if certificates else {}
        label = f"{name}-{role}-{number}-{declared}"
        if kubelet is not None:
            status |= {"nodeRef": {"name": label}, "nodeInfo": {"kubeletVersion": kubelet}}
        group = CAPI if role == "md" else f"controlplane.{CAPI}"
        owners = [{"apiVersion": f"{group}/v1beta2", "kind": owner_kind, "name": owner, "controller": True}]
        spec = {"clusterName": name, "version": declared}
        return _object(
            "Machine", namespace, label, spec, status, labels=owned | role_labels, ownerReferences=owners
        )

    spec = {
        "paused": paused,
        "infrastructureRef": {
            "apiGroup": f"infrastructure.{CAPI}",
            "kind": f"{provider}Cluster",
            "name": name,
        },
        "controlPlaneRef": {"apiGroup": f"controlplane.{CAPI}", "kind": "KubeadmControlPlane", "name": name},
    }
    if uses:
        class_namespace, class_name = uses.split("/")
        spec["topology"] = {
            "classRef": {"namespace": class_namespace, "name": class_name},
            "version": target,
            "workers": {"machineDeployments": [{"name": "md", "replicas": len(workers)}]},
        }
    status = {
        "initialization": {"controlPlaneInitialized": initialized},
        "conditions": [_condition("Available", str(available and initialized))],
    }
    metadata = {"labels": labels or {}, "uid": uid or f"{namespace}-{name}"}
    metadata |= {"deletionTimestamp": stamp(NOON)} if deleting else {}
    group_spec = {
        "clusterName": name,
        "replicas": len(workers),
        "selector": {"matchLabels": in_group},
        "template": {"spec": {"version": target}},
    }
    deployment = [{"apiVersion": f"{CAPI}/v1beta2", "kind": "MachineDeployment", "name": f"{name}-md"}]
    group_labels = owned | in_group | ({f"topology.{CAPI}/deployment-name": "md"} if uses else {})
    return [
        _object("Cluster", namespace, name, spec, status, **metadata),
        _object(
            "KubeadmControlPlane",
            namespace,
            name,
            {"version": target, "replicas": 1},
            {"initialization": status["initialization"]},
            f"controlplane.{CAPI}",
            labels=owned,
        ),
        _object("MachineDeployment", namespace, f"{name}-md", group_spec, {}, labels=group_labels),
        _object(
            "MachineSet",
            namespace,
            f"{name}-ms",
            group_spec,
            {},
            labels=group_labels,
            ownerReferences=deployment,
        ),
        *(
            machine("cp", number, each, {f"{CAPI}/control-plane": ""}, "KubeadmControlPlane", name)
            for number, each in enumerate([target] if control_plane is None else control_plane)
        ),
        *(
            machine("md", number, each, in_group, "MachineSet", f"{name}-ms")
            for number, each in enumerate(workers)
        ),
    ]


def store(*parts, at=NOON, source="eu", **spec):
    """Stores those clusters and classes as all that the source holds."""
    return ingest([each for objects in parts for each in objects], at, source, **spec)
