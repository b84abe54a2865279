"""Small Cluster API objects, in v1beta2, for tests that need no recording."""

import copy
from datetime import UTC, datetime, timedelta

CAPI = "cluster.x-k8s.io"
NAMESPACE = "team"
OLD, NEW, NEWER = "v1.33.4", "v1.34.1", "v1.35.0"
# Every minor from v1.33 on is supported, and not near its end.
START = datetime(2026, 1, 10, tzinfo=UTC)
AS_DECLARED = object()


def at(minutes):
    return START + timedelta(minutes=minutes)


def stamp(minutes):
    return at(minutes).strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(type_, status="True", reason=None, message=None, minute=-1000, **more):
    fields = {"type": type_, "status": status, "reason": reason, "message": message}
    return {key: value for key, value in fields.items() if value} | {
        "lastTransitionTime": stamp(minute),
        **more,
    }


def obj(kind, name, *, api_version=f"{CAPI}/v1beta2", cluster="shop", owner=None, labels=(), **parts):
    metadata = {
        "name": name,
        "namespace": NAMESPACE,
        "uid": f"uid-{name}",
        "creationTimestamp": stamp(-1000),
        "labels": ({f"{CAPI}/cluster-name": cluster} if cluster else {}) | dict(labels),
    }
    if owner:
        reference = {"apiVersion": f"{CAPI}/v1beta2", "kind": owner[0], "name": owner[1], "controller": True}
        metadata["ownerReferences"] = [reference]
    return merged({"apiVersion": api_version, "kind": kind, "metadata": metadata}, parts)


def merged(base, patch):
    """A JSON merge patch, except that conditions are merged by type."""
    result = dict(base)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            result[key] = merged(result.get(key, {}), value)
        elif key == "conditions" and value:
            result[key] = list({found["type"]: found for found in (*result.get(key, ()), *value)}.values())
        else:
            result[key] = copy.deepcopy(value)
    return result


def edit(objects, name, *conditions, **patch):
    """The objects, with one of them patched and given those conditions."""
    assert sum(found["metadata"]["name"] == name for found in objects) == 1, name
    if conditions:
        patch = merged(patch, {"status": {"conditions": list(conditions)}})
    return [merged(found, patch) if found["metadata"]["name"] == name else found for found in objects]


def without(objects, *names_or_kinds):
    return [
        o for o in objects if o["kind"] not in names_or_kinds and o["metadata"]["name"] not in names_or_kinds
    ]


def host(version, kubelet=AS_DECLARED, *, joined=True, created=-1000, deleted=None, conditions=(), **patch):
    """The parts of a Machine that tell one from another. Times are minutes from START."""
    kubelet = version if kubelet is AS_DECLARED else kubelet
    ready = [condition(type_, minute=created) for type_ in ("Ready", "NodeHealthy")] if joined else []
    parts = {
        "metadata": {
            "creationTimestamp": stamp(created),
            "deletionTimestamp": None if deleted is None else stamp(deleted),
        },
        "spec": {"version": version},
        "status": {
            "conditions": ready,
            "nodeRef": {} if joined else None,
            "nodeInfo": {"kubeletVersion": kubelet} if joined and kubelet else None,
        },
    }
    parts = merged(merged({}, parts), {"status": {"conditions": list(conditions) or ready}})
    return merged(parts, patch)


def joining(version, **options):
    return host(version, joined=False, **options)


def leaving(version, reason="DeletingNode", message=None, *, deleted=0, **options):
    stage = condition("Deleting", "True", reason, message, deleted)
    return host(version, deleted=deleted, conditions=[stage], **options)


def machine(name, parts, **options):
    """`parts` is a version, or what `host` gives."""
    parts = host(parts) if isinstance(parts, str) else parts
    if "nodeRef" in parts["status"]:
        parts = merged({"status": {"nodeRef": {"name": name}}}, parts)
    return obj("Machine", name, **options, **parts)


def control_plane(version, hosts, *, cluster="shop", replicas=None, kind="KubeadmControlPlane"):
    name = f"{cluster}-cp"
    return [
        obj(
            kind,
            name,
            api_version=f"controlplane.{CAPI}/v1beta2",
            cluster=cluster,
            spec={"version": version, "replicas": len(hosts) if replicas is None else replicas},
            status={"conditions": [condition("Available")]},
        ),
        *(
            machine(f"{name}-{index}", parts, cluster=cluster, owner=(kind, name))
            for index, parts in enumerate(hosts)
        ),
    ]


def group(name, version, hosts, *, kind="MachineDeployment", cluster="shop", replicas=None, entry=None):
    """A deployment with one MachineSet, a pool, or a stand-alone MachineSet. `entry` is its topology name."""
    spec = {
        "replicas": len(hosts) if replicas is None else replicas,
        "template": {"spec": {"version": version}},
    }
    label = f"topology.{CAPI}/{'pool' if kind == 'MachinePool' else 'deployment'}-name"
    labels = {label: entry} if entry else {}
    objects = [obj(kind, name, cluster=cluster, owner=("Cluster", cluster), labels=labels, spec=spec)]
    owner, labels = (kind, name), {}
    if kind == "MachineDeployment":
        objects.append(obj("MachineSet", f"{name}-set", cluster=cluster, owner=owner, spec=spec))
        owner, labels = ("MachineSet", f"{name}-set"), {f"{CAPI}/deployment-name": name}
    return objects + [
        machine(f"{name}-{index}", parts, cluster=cluster, owner=owner, labels=labels)
        for index, parts in enumerate(hosts)
    ]


def entries(*names, annotated=()):
    """A patch for a Cluster: its topology's deployments. `annotated` maps names to an annotation."""
    listed = [
        {"name": name, "metadata": {"annotations": {f"topology.{CAPI}/{annotated[name]}": ""}}}
        if name in annotated
        else {"name": name}
        for name in names
    ]
    return {"topology": {"workers": {"machineDeployments": listed}}}


def shop(
    target=OLD,
    cp=(OLD,),
    workers=(OLD, OLD),
    *,
    cp_spec=None,
    workers_spec=None,
    sizes=(1, 2),
    topology=True,
    name="shop",
):
    """A Cluster `shop`, with Machines `shop-cp-N` of `shop-cp` and `shop-md-N` of `shop-md`.

    A part's spec is by default that of its last Machine. Without a topology, `target` is the control plane's.
    """

    def last(hosts):
        return hosts[-1] if isinstance(hosts[-1], str) else hosts[-1]["spec"]["version"]

    spec = {
        "controlPlaneRef": {
            "apiGroup": f"controlplane.{CAPI}",
            "kind": "KubeadmControlPlane",
            "name": f"{name}-cp",
        },
        "infrastructureRef": {"kind": "AWSCluster"},
    }
    if topology:
        spec["topology"] = {"classRef": {"name": "standard"}, "version": target}
        spec = merged(spec, entries("md") if workers or workers_spec else {})
    status = {
        "phase": "Provisioned",
        "initialization": {"controlPlaneInitialized": True},
        "conditions": [condition("Available"), condition("ControlPlaneAvailable")],
    }
    cp_spec = cp_spec or (last(cp) if topology and cp else target)
    objects = [
        obj("Cluster", name, cluster=name, spec=spec, status=status),
        *control_plane(cp_spec, cp, cluster=name, replicas=sizes[0]),
    ]
    if workers or workers_spec:
        version, entry = workers_spec or last(workers), "md" if topology else None
        objects += group(f"{name}-md", version, workers, cluster=name, replicas=sizes[1], entry=entry)
    return objects


def managed(version, current, *, name="shop"):
    """A Cluster with no topology, no workers and a control plane that runs on no Machines."""
    kind = "AWSManagedControlPlane"
    objects = without(shop(version, (), (), topology=False, name=name), "KubeadmControlPlane")
    objects = edit(objects, name, spec={"controlPlaneRef": {"kind": kind}})
    (plane,) = control_plane(version, (), cluster=name, kind=kind)
    return [
        *objects,
        merged(plane, {"spec": {"replicas": None}, "status": {"version": current, "ready": True}}),
    ]


def cluster_class(*conditions, name="standard", version="v1beta2", **patch):
    """Valid, with refs to DevClusterTemplate `infra` and DevMachineTemplate `nodes` at that API version."""

    def ref(kind, name):
        return {"templateRef": {"apiVersion": f"infrastructure.{CAPI}/{version}", "kind": kind, "name": name}}

    spec = {
        "infrastructure": ref("DevClusterTemplate", "infra"),
        "workers": {
            "machineDeployments": [{"class": "default", "infrastructure": ref("DevMachineTemplate", "nodes")}]
        },
    }
    status = {"conditions": [condition("VariablesReady"), condition("RefVersionsUpToDate")]}
    (found,) = edit([obj("ClusterClass", name, cluster=None, spec=spec, status=status)], name, *conditions)
    return merged(found, patch)


def definition(kind, provider="infrastructure-dev", **contracts):
    labels = {f"{CAPI}/{contract}": offered for contract, offered in contracts.items()}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.lower()}s.infrastructure.{CAPI}",
            "labels": {f"{CAPI}/provider": provider, **labels},
        },
    }


def rollout(name="shop"):
    """Every stage of an upgrade from OLD to NEW, from rest to rest."""
    stages = [
        (OLD, [OLD], [OLD, OLD]),
        (NEW, [OLD], [OLD, OLD]),
        (NEW, [OLD, joining(NEW)], [OLD, OLD]),
        (NEW, [OLD, NEW], [OLD, OLD]),
        (NEW, [NEW], [OLD, OLD]),
        (NEW, [NEW], [OLD, OLD, joining(NEW)]),
        (NEW, [NEW], [OLD, NEW]),
        (NEW, [NEW], [OLD, NEW, joining(NEW)]),
        (NEW, [NEW], [NEW, NEW]),
    ]
    return [shop(*stage, name=name) for stage in stages]


def resource(api_version, kind, name, spec=None, status=None, **metadata):
    """An object that belongs to no Cluster, such as a Node. Its spec and status keep their nulls."""
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "creationTimestamp": stamp(-1000), **metadata},
        "spec": spec or {},
        "status": status or {},
    }


def moved(objects, namespace):
    """Copies of the objects in another namespace, with uids of their own."""
    return [
        merged(
            found, {"metadata": {"namespace": namespace, "uid": f"{namespace}-{found['metadata']['name']}"}}
        )
        for found in objects
    ]


def provider_control_plane(spec, status=None, kind="KubeadmControlPlane", api_group=f"controlplane.{CAPI}"):
    """The control plane of `shop`, with no fields but those given."""
    return obj(kind, "shop-cp", api_version=f"{api_group}/v1beta2", spec=spec, status=status or {})


def cluster_of(plane=None, **spec):
    """The Cluster `shop` alone, with a reference to that control plane or to none."""
    ref = plane and {"apiGroup": plane["apiVersion"].partition("/")[0], "kind": plane["kind"]}
    return merged(shop(topology=False)[0], {"spec": {"controlPlaneRef": ref, **spec}})


def control_plane_machine(version, kubelet, name="cp-1"):
    """A Machine with no owner, which only a label places in the control plane."""
    return machine(name, host(version, kubelet), labels={f"{CAPI}/control-plane": ""})


def worker(version, kubelet, name="worker-1"):
    """A Machine with no owner, which only a label places in `shop-md`."""
    return machine(name, host(version, kubelet), labels={f"{CAPI}/deployment-name": "shop-md"})


def classic(version="v1.35.1", worker_kubelet=AS_DECLARED):
    """A `shop` with no topology and one worker."""
    return shop(version, [version], [host(version, worker_kubelet)], sizes=(1, 1), topology=False)


def fleet_cluster(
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
    """A `shop` told by what a fleet's filters ask. Every part's spec is at `target`.

    `uses` is a class as namespace/name. `certificates` is when those of the control plane expire.
    """
    cp = [target] if control_plane is None else control_plane
    workers = [target] * 2 if workers is None else workers
    specs = {"cp_spec": target, "workers_spec": target}
    objects = shop(target, cp, workers, **specs, sizes=(1, len(workers)), topology=bool(uses), name=name)
    if certificates:
        expiry = certificates.strftime("%Y-%m-%dT%H:%M:%SZ")
        objects = edit(objects, f"{name}-cp-0", status={"certificatesExpiryDate": expiry})
    spec = {"paused": paused, "infrastructureRef": {"kind": f"{provider}Cluster"}}
    if uses:
        class_namespace, class_name = uses.split("/")
        spec["topology"] = {"classRef": {"namespace": class_namespace, "name": class_name}}
    metadata = {
        "labels": {f"{CAPI}/cluster-name": None, **(labels or {})},
        "uid": uid or f"{namespace}-{name}",
        "deletionTimestamp": stamp(0) if deleting else None,
    }
    return edit(
        moved(objects, namespace),
        name,
        *(
            condition(type_, str(available and initialized))
            for type_ in ("Available", "ControlPlaneAvailable")
        ),
        metadata=metadata,
        spec=spec,
        status={"initialization": {"controlPlaneInitialized": initialized}},
    )


def fleet_class(name="standard", namespace="platform", *, broken=False, offers=(), labels=None):
    """A `cluster_class` that refers to no templates, in a list as a cluster's objects are."""
    faults = [condition("VariablesReady", "False", message="no such variable")] if broken else []
    spec = {"infrastructure": None, "workers": None, "kubernetesVersions": list(offers)}
    return moved([cluster_class(*faults, name=name, spec=spec, metadata={"labels": labels or {}})], namespace)
