"""What every kind shares: metadata, owners, selectors and conditions."""

from collections.abc import Iterator
from typing import Any

from collector.objects.kinds import CAPI, LEGACY
from collector.objects.records import Condition, Owner, ReportedVersion, Requirement
from collector.objects.wire import Fields, WireError, clean, moment, whole_number

# A Kubernetes name has at most 253 characters, and a database index has room for little more.
MAX_NAME = 253
_OLD_STYLE_VERSIONS = ("v1alpha1", "v1alpha2", "v1alpha3", "v1alpha4", "v1beta1")
_STATUSES = {"true": "True", "false": "False"}


class Item(Fields):
    """One API object."""

    __slots__ = ("annotations", "group", "kind", "meta_labels", "version")

    def __init__(self, data: dict[str, Any], group: str, version: str, kind: str) -> None:
        super().__init__(data)
        self.group, self.version, self.kind = group, version, kind
        self.meta_labels = self.labels("metadata.labels")
        self.annotations = self.part("metadata.annotations").data

    def name_at(self, path: str) -> str:
        return _checked_name(self.text(path) or "", path)

    def annotation(self, key: str) -> str | None:
        return _text(self.annotations.get(key))

    def annotation_keys(self, prefix: str) -> tuple[str, ...]:
        return tuple(sorted(clean(key) for key in self.annotations if str(key).startswith(prefix)))

    def base(self, **overrides: Any) -> dict[str, Any]:
        """The fields of `records.Base`."""
        meta = self.part("metadata")
        if not (name := self.name_at("metadata.name")):
            raise WireError("metadata.name is missing")
        owner = _owner(meta)
        return {
            "group": self.group,
            "kind": self.kind,
            "name": name,
            "namespace": self.name_at("metadata.namespace"),
            "uid": self.name_at("metadata.uid") or None,
            "cluster_name": _checked_name(self._cluster_name(owner), "the cluster's name"),
            "generation": meta.count("generation"),
            "observed_generation": self.count("status.observedGeneration"),
            "created_at": meta.time("creationTimestamp"),
            "deleted_at": meta.time("deletionTimestamp"),
            "paused": f"{CAPI}/paused" in self.annotations,
            "owner": owner,
            "conditions": self._conditions(),
            "phase": self.text("status.phase"),
            "failure": self.text(
                "status.failureMessage",
                "status.failureReason",
                "status.deprecated.v1beta1.failureMessage",
                "status.deprecated.v1beta1.failureReason",
                "status.errorMessage",
                "status.errorReason",
            ),
        } | overrides

    def _cluster_name(self, owner: Owner | None) -> str:
        # On a control plane, spec.clusterName may be the cloud's name for the cluster.
        named = self.text("spec.clusterName") if self.group == CAPI else None
        owned = owner.name if owner and owner.kind == "Cluster" and owner.group in (CAPI, LEGACY) else None
        labelled = self.meta_labels.get(f"{CAPI}/cluster-name") or self.meta_labels.get(
            f"{LEGACY}/cluster-name"
        )
        return named or owned or labelled or ""

    def _conditions(self) -> tuple[Condition, ...]:
        """Both styles from every place they are kept. Where both have a type, the new style wins."""
        main_is_old = self.version in _OLD_STYLE_VERSIONS and self.group.endswith((CAPI, LEGACY))
        places = (
            ("status.v1beta2.conditions", False),
            ("status.conditions", main_is_old),
            ("status.deprecated.v1beta1.conditions", True),
            ("status.providerStatus.conditions", False),
        )
        by_type: dict[str, Condition] = {}
        for path, old_style in places:
            for entry in self.items(path):
                if isinstance(entry, dict) and (type_ := _text(entry.get("type"))) and type_ not in by_type:
                    by_type[type_] = _condition(type_, entry, old_style)
        return tuple(by_type.values())


def _checked_name(name: str, what: str) -> str:
    if len(name) > MAX_NAME:
        raise WireError(f"{what} is longer than {MAX_NAME} characters")
    return name


def _text(value: object) -> str | None:
    return clean(value) if isinstance(value, str) and value else None


def _condition(type_: str, entry: dict[str, Any], old_style: bool) -> Condition:
    """Probe and heartbeat times are left out: they change with no news, and would make snapshots."""
    generation = whole_number(entry.get("observedGeneration"))
    severity = _text(entry.get("severity"))
    return Condition(
        type_,
        _STATUSES.get(str(entry.get("status")).lower(), "Unknown"),
        _text(entry.get("reason")),
        _text(entry.get("message")),
        severity,
        moment(entry.get("lastTransitionTime")),
        generation if generation and 0 < generation < 2**63 else None,
        old_style or severity is not None,
    )


def any_flag(item: Item, *paths: str) -> bool | None:
    return max((flag for path in paths if (flag := item.flag(path)) is not None), default=None)


def group_of(api_version: str | None) -> str:
    return (api_version or "").rpartition("/")[0]


def _owner(meta: Fields) -> Owner | None:
    """The controller, or else the Cluster that owns the object."""
    owners = sorted(
        meta.parts("ownerReferences"),
        key=lambda ref: (not ref.flag("controller"), ref.text("kind") != "Cluster"),
    )
    if not owners:
        return None
    ref = owners[0]
    return Owner(
        group_of(ref.text("apiVersion")), ref.text("kind") or "", ref.text("name") or "", ref.text("uid")
    )


def reported_versions(fields: Fields, path: str) -> tuple[ReportedVersion, ...] | None:
    # cluster.k8s.io has an object of the same name.
    if not isinstance(fields.raw(path), list):
        return None
    entries = (
        ReportedVersion(version, entry.count("replicas"))
        for entry in fields.parts(path)
        if (version := entry.text("version"))
    )
    return tuple(entries) or None


def selector(fields: Fields) -> Iterator[Requirement]:
    for key, value in fields.labels("matchLabels").items():
        yield Requirement(key, "In", (value,))
    for term in fields.parts("matchExpressions"):
        yield Requirement(term.text("key") or "", term.text("operator") or "In", term.texts("values"))
