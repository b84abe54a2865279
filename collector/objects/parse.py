"""Turns any API object into its record."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from collector.objects import capi, classes, hidden_workers, openshift, providers
from collector.objects.common import MAX_NAME, Item, group_of
from collector.objects.kinds import (
    ALL_KINDS,
    CAPI,
    CONTROL_PLANE_GROUP,
    DEFINITIONS,
    FARGATE_PROFILE,
    INVENTORY,
    LEGACY,
    MACHINE_API,
    OPERATOR_KINDS,
    Kind,
)
from collector.objects.reading import Batch, Reading
from collector.objects.records import OPENSHIFT_KEY, Cluster, Malformed, Record
from collector.objects.wire import Fields, WireError, clean, whole_number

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
    **{(kind.group, kind.kind): classes.operator_provider for kind in OPERATOR_KINDS},
    (FARGATE_PROFILE.group, FARGATE_PROFILE.kind): hidden_workers.worker_profile,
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
            return _misnamed(obj)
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


def _misnamed(obj: dict[str, Any]) -> Malformed | None:
    """An object that was plainly meant as a kind that is read, but does not say so properly."""
    api_version, kind = (_salvage(Fields(obj), key).strip() for key in ("apiVersion", "kind"))
    group = group_of(api_version).lower()
    if not isinstance(obj.get("metadata"), dict) or "items" in obj:
        return None
    for known_group, known_kind in _PARSERS:
        if kind.lower() == known_kind.lower() and (
            group == known_group if api_version else known_group == CAPI
        ):
            return _malformed(
                Fields(obj), known_group, known_kind, "its apiVersion or kind is missing or misspelled"
            )
    if group in (CAPI, LEGACY, CONTROL_PLANE_GROUP) and not (kind.isalnum() and kind.isascii()):
        return _malformed(Fields(obj), group, "Object", "its kind is missing or misspelled")
    return None


def _salvage(fields: Fields, path: str) -> str:
    with suppress(WireError):
        return (fields.text(path) or "")[:MAX_NAME]
    return ""


def _malformed(fields: Fields, group: str, kind: str, problem: str) -> Malformed:
    name = _salvage(fields, "metadata.name") or "(unnamed)"
    names_cluster = group == CAPI or kind == FARGATE_PROFILE.kind
    cluster_name = (
        name if kind == "Cluster" else _salvage(fields, "spec.clusterName") if names_cluster else ""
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
    newest: dict[str, _Copy] = {}
    notes = set()
    for obj in objects:
        if (copy := _copy_of(obj)) is None:
            continue
        record = copy.record
        rival = newest.setdefault(record.key, copy)
        if rival.rank <= copy.rank:
            newest[record.key] = copy
        if record.kind in ("Cluster", "ClusterVersion") and len({record.uid, rival.record.uid} - {None}) > 1:
            notes.add(
                f"Two different objects are both {record.kind} {record.place}, and only one is shown. "
                "Read the dumps of different sources or days one at a time."
            )

    return Reading(batches=_batches(_relevant(list(newest.values()))), notes=sorted(notes))


class _Copy(NamedTuple):
    record: Record
    version: str
    rank: tuple[bool, int, int, str]
    # False: it is of an unknown kind, and was read as a control plane in case it proves to be one.
    certain: bool


def _relevant(copies: list[_Copy]) -> list[_Copy]:
    # Only a Cluster's reference can tell that a kind of any other name is a control plane.
    refs = (copy.record.control_plane for copy in copies if isinstance(copy.record, Cluster))
    referred = {(ref.group, ref.kind) for ref in refs if ref}
    copies = [copy for copy in copies if copy.certain or (copy.record.group, copy.record.kind) in referred]
    if any(copy.record.cluster_key == OPENSHIFT_KEY and copy.record.kind != "Node" for copy in copies):
        return copies
    return [copy for copy in copies if copy.record.kind != "Node"]


def _copy_of(obj: dict[str, Any]) -> _Copy | None:
    group, version, kind = _identity(obj)
    certain = (record := parse(obj)) is not None
    if not certain and _could_be_control_plane(group, kind) and "spec" in obj:
        record = parse(obj, Kind(group, kind, ""))
    if record is None:
        return None
    revision = whole_number(_salvage(Fields(obj), "metadata.resourceVersion")) or 0
    rank = not isinstance(record, Malformed), revision, record.generation or 0, version
    return _Copy(record, version, rank, certain)


def _could_be_control_plane(group: str, kind: str) -> bool:
    """Leaves out what a dump may hold by the thousand."""
    is_other = (group, kind) in _PARSERS or kind.endswith(("Machine", "Template"))
    return "." in group and not group.startswith("bootstrap.") and not is_other


def _batches(copies: list[_Copy]) -> list[Batch]:
    by_scope: dict[tuple[str, str, str | None], list[_Copy]] = defaultdict(list)
    for copy in copies:
        record = copy.record
        # Loose objects prove a class absent only from a namespace in which they hold other classes.
        by_scope[
            record.group, record.kind, record.namespace if record.kind == "ClusterClass" else None
        ].append(copy)
    return [
        Batch(
            group=group,
            kind=kind,
            version=max(copy.version for copy in members),
            namespace=scope,
            records=[copy.record for copy in members],
        )
        for (group, kind, scope), members in by_scope.items()
    ]
