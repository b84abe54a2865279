"""Turns any API object into its record."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from collector.objects import capi, classes, openshift, providers
from collector.objects.common import MAX_NAME, Item
from collector.objects.kinds import ALL_KINDS, CAPI, DEFINITIONS, INVENTORY, LEGACY, MACHINE_API, Kind
from collector.objects.reading import Batch, Reading
from collector.objects.records import OPENSHIFT_BUNDLE, Cluster, Malformed, Node, Record
from collector.objects.wire import Fields, WireError, clean

_PARSERS: dict[tuple[str, str], Callable[[Item], Record | None]] = {
    **{(group, "Cluster"): capi.cluster for group in (CAPI, LEGACY)},
    **{(group, "Machine"): capi.machine for group in (CAPI, LEGACY)},
    **{(group, kind): capi.group for group in (CAPI, LEGACY) for kind in ("MachineDeployment", "MachineSet")},
    (CAPI, "MachinePool"): capi.group,
    # Where MachinePools lived in v1alpha3.
    (f"exp.{CAPI}", "MachinePool"): capi.group,
    (CAPI, "ClusterClass"): classes.cluster_class,
    (DEFINITIONS.group, DEFINITIONS.kind): classes.definition,
    (INVENTORY.group, INVENTORY.kind): classes.provider,
    (MACHINE_API, "Machine"): openshift.machine,
    (MACHINE_API, "MachineSet"): openshift.machine_set,
    (MACHINE_API, "ControlPlaneMachineSet"): openshift.machine_set,
    ("", "Node"): openshift.node,
    ("machineconfiguration.openshift.io", "MachineConfigPool"): openshift.config_pool,
    ("config.openshift.io", "ClusterVersion"): openshift.cluster_version,
    ("config.openshift.io", "Infrastructure"): openshift.infrastructure,
}
_SELF_LINK = re.compile(
    r"/apis?/(?P<api_version>(?:[^/]+/)?v[^/]+)/(?:namespaces/[^/]+/)?(?P<plural>[^/]+)/[^/]+"
)


def parse(obj: dict[str, Any], kind: Kind | None = None) -> Record | None:
    """Never raises: a bad object gives a Malformed record, and an irrelevant one None.

    `kind` overrides what the object says of itself. One that is not otherwise known is a control plane.
    """
    group, version, kind_name = _identity(obj)
    if kind is not None:
        group, kind_name = kind.group, kind.kind
    parser = _PARSERS.get((group, kind_name))
    if parser is None:
        if kind is None and not providers.is_control_plane_kind(group, kind_name):
            return None
        parser = providers.control_plane
    try:
        return parser(Item(obj, group, version, kind_name))
    except WireError as error:
        return _malformed(Fields(obj), group, kind_name, str(error))


def _identity(obj: dict[str, Any]) -> tuple[str, str, str]:
    api_version, kind = obj.get("apiVersion"), obj.get("kind")
    # OpenShift Insights archives leave both out.
    if kind is None and (link := _SELF_LINK.fullmatch(_salvage(Fields(obj), "metadata.selfLink"))):
        api_version = link["api_version"]
        kind = next((known.kind for known in ALL_KINDS if known.plural == link["plural"]), None)
    if not isinstance(api_version, str) or not isinstance(kind, str):
        return "", "", ""
    group, _, version = clean(api_version)[:MAX_NAME].rpartition("/")
    return group, version, clean(kind)[:MAX_NAME]


def _salvage(fields: Fields, path: str) -> str:
    with suppress(WireError):
        return (fields.text(path) or "")[:MAX_NAME]
    return ""


def _malformed(fields: Fields, group: str, kind: str, problem: str) -> Malformed:
    name = _salvage(fields, "metadata.name") or "(unnamed)"
    cluster_name = (
        name if kind == "Cluster" else _salvage(fields, "spec.clusterName") if group == CAPI else ""
    )
    with suppress(WireError):
        cluster_name = (
            cluster_name or fields.labels("metadata.labels").get(f"{CAPI}/cluster-name", "")[:MAX_NAME]
        )
    return Malformed(
        group=group,
        kind=kind,
        name=name,
        namespace=_salvage(fields, "metadata.namespace"),
        uid=_salvage(fields, "metadata.uid") or None,
        cluster_name=cluster_name,
        problem=problem,
    )


def reading_of(objects: Iterable[dict[str, Any]]) -> Reading:
    """A complete reading of loose objects, in any order. Of one seen twice, the newest copy counts."""
    newest: dict[str, tuple[tuple[bool, int, int], Record]] = {}
    versions: dict[tuple[str, str], str] = {}
    unknown: list[dict[str, Any]] = []

    def keep(obj: dict[str, Any], record: Record) -> None:
        revision = _salvage(Fields(obj), "metadata.resourceVersion")
        rank = (
            not isinstance(record, Malformed),
            int(revision) if revision.isdecimal() else 0,
            record.generation or 0,
        )
        if record.key not in newest or newest[record.key][0] <= rank:
            newest[record.key] = rank, record
        versions[record.group, record.kind] = _identity(obj)[1]

    for obj in objects:
        if (record := parse(obj)) is not None:
            keep(obj, record)
        elif _could_be_control_plane(obj):
            unknown.append(obj)

    # Only a Cluster's reference can tell that a kind of any other name is a control plane.
    referred = {
        (record.control_plane.group, record.control_plane.kind)
        for _, record in newest.values()
        if isinstance(record, Cluster) and record.control_plane
    }
    for obj in unknown:
        group, _, kind = _identity(obj)
        if (group, kind) in referred and (record := parse(obj, Kind(group, kind, ""))):
            keep(obj, record)

    records = [record for _, record in newest.values()]
    if not any(record.bundle == OPENSHIFT_BUNDLE and record.kind != "Node" for record in records):
        records = [record for record in records if not isinstance(record, Node)]
    batches: dict[tuple[str, str, str | None], Batch] = {}
    for record in records:
        group, kind = record.group, record.kind
        # Loose objects prove a class absent only from a namespace in which they hold other classes.
        scope = record.namespace if kind == "ClusterClass" else None
        if (group, kind, scope) not in batches:
            batches[group, kind, scope] = Batch(
                group=group, kind=kind, version=versions[group, kind], namespace=scope
            )
        batches[group, kind, scope].records.append(record)
    return Reading(batches=list(batches.values()))


def _could_be_control_plane(obj: dict[str, Any]) -> bool:
    group = _identity(obj)[0]
    return "." in group and not group.startswith("bootstrap.") and "spec" in obj
