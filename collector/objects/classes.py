"""ClusterClasses, the CRDs that their templates belong to, and the installed providers."""

from collections.abc import Iterator

from collector.objects.common import Item
from collector.objects.kinds import CAPI
from collector.objects.records import ClusterClass, Definition, Provider, TemplateRef
from collector.objects.wire import Fields

CONTRACTS = ("v1alpha3", "v1alpha4", "v1beta1", "v1beta2")
_REMEDIATION = ("healthCheck.remediation.templateRef", "machineHealthCheck.remediationTemplate")


def cluster_class(item: Item) -> ClusterClass:
    return ClusterClass(
        **item.base(cluster_name=""),
        labels=item.meta_labels,
        refs=tuple(_template_refs(item.part("spec"))),
        kubernetes_versions=item.texts("spec.kubernetesVersions"),
        plans_by_extension=item.text("spec.upgrade.external.generateUpgradePlanExtension") is not None,
        # A release that serves v1beta2 leaves this annotation on what it converts to v1beta1.
        newest_contract="v1beta2"
        if item.version == "v1beta2" or f"{CAPI}/conversion-data" in item.annotations
        else "v1beta1",
    )


def _template_refs(spec: Fields) -> Iterator[TemplateRef]:
    """Paths name the place in the class, the same in every API version."""
    for path in ("infrastructure", "controlPlane", "controlPlane.machineInfrastructure"):
        yield from _ref(path, spec.part(f"{path}.templateRef", f"{path}.ref"))
    yield from _ref("controlPlane.remediation", spec.part("controlPlane").part(*_REMEDIATION), checked=False)
    for kind in ("machineDeployments", "machinePools"):
        for worker in spec.parts(f"workers.{kind}"):
            place = f"workers.{kind}[{worker.text('class') or ''}]"
            for role in ("bootstrap", "infrastructure"):
                yield from _ref(f"{place}.{role}", worker.part(f"{role}.templateRef", f"template.{role}.ref"))
            yield from _ref(f"{place}.remediation", worker.part(*_REMEDIATION), checked=False)


def _ref(path: str, ref: Fields, *, checked: bool = True) -> Iterator[TemplateRef]:
    if kind := ref.text("kind"):
        group, _, version = (ref.text("apiVersion") or "").rpartition("/")
        yield TemplateRef(path, group, version, kind, ref.text("name") or "", checked)


def definition(item: Item) -> Definition | None:
    """None for the many CRDs that have nothing to do with Cluster API."""
    labels = item.meta_labels
    contracts = {
        name: tuple(value.split("_")) for name in CONTRACTS if (value := labels.get(f"{CAPI}/{name}"))
    }
    if not contracts:
        return None
    return Definition(
        group=item.group,
        kind=item.kind,
        name=item.name_at("metadata.name"),
        contracts=contracts,
        provider=labels.get(f"{CAPI}/provider"),
    )


def provider(item: Item) -> Provider:
    return Provider(**item.base(cluster_name=""), type_=item.text("type"), version=item.text("version"))


def operator_provider(item: Item) -> Provider:
    """Neither the spec nor the conditions are kept: a container's settings or a URL can hold credentials."""
    return Provider(
        group=item.group,
        kind=item.kind,
        name=item.name_at("metadata.name"),
        namespace=item.text("metadata.namespace") or "",
        type_=item.kind,
        version=item.text("status.installedVersion"),
    )
