"""What is installed on a management cluster, and which providers the next Cluster API would drop."""

from collections import defaultdict
from collections.abc import Iterable

from collector.objects.records import Definition, Provider
from collector.reports import Management, ObjectRef, ProviderReport
from collector.rules.finding_codes import finding, listing


def assess_management(
    inventory: Iterable[Provider], definitions: Iterable[Definition], api_version: str | None
) -> Management:
    contracts: dict[str, set[str]] = defaultdict(set)
    for definition in definitions:
        # Without clusterctl's label, the API group is the best name there is.
        contracts[definition.provider or definition.name.partition(".")[2]] |= definition.contracts.keys()
    installed = {provider.name: provider for provider in inventory}
    providers = tuple(
        ProviderReport(
            name=name,
            type=installed[name].type_ if name in installed else None,
            version=installed[name].version if name in installed else None,
            deprecated_contract="v1beta2" not in contracts[name] if name in contracts else None,
        )
        for name in sorted(installed.keys() | contracts.keys())
    )
    findings = []
    if names := [provider.name for provider in providers if provider.deprecated_contract]:
        message = f"{listing(names)} offer{'s' if len(names) == 1 else ''} no contract newer than v1beta1."
        findings.append(finding("DeprecatedContract", ObjectRef("Provider", names[0]), message))
    return Management(
        cluster_api_version=next((p.version for p in providers if p.type == "CoreProvider"), None),
        api_version=api_version,
        providers=providers,
        findings=tuple(findings),
    )
