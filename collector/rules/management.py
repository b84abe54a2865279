"""What is installed on a management cluster, whether that is supported, and what it was tested with."""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from importlib.resources import files

import msgspec

from collector.objects.kinds import OPERATOR, PROVIDER_PREFIXES
from collector.objects.records import Definition, Provider
from collector.objects.version import Version, parse_version
from collector.reports import Finding, Management, ObjectRef, ProviderReport
from collector.rules import versions
from collector.rules.expiry import end_of_day
from collector.rules.finding_codes import finding, listing

_CORE = "cluster-api"
_END_OF_LIFE = "ClusterAPIEndOfLife"


class _Release(msgspec.Struct):
    oldest: str
    newest: dict[int, str]
    last_day: date | None = None


_TABLE = tomllib.loads(files(__package__).joinpath("cluster_api_releases.toml").read_text(encoding="utf-8"))
_RELEASES = msgspec.convert(_TABLE["releases"], dict[str, _Release], str_keys=True)
_FIRST_LISTED = min(_RELEASES, key=versions.sort_key)


def assess_management(
    inventory: Iterable[Provider], definitions: Iterable[Definition], api_version: str | None, now: datetime
) -> Management:
    contracts: dict[str, set[str]] = defaultdict(set)
    for definition in definitions:
        # Without clusterctl's label, the API group is the best name there is.
        contracts[definition.provider or definition.name.partition(".")[2]] |= definition.contracts.keys()
    installed = {_name_of(provider): provider for provider in sorted(inventory, key=_authority)}
    providers = tuple(
        ProviderReport(
            name=name,
            type=installed[name].type_ if name in installed else None,
            version=installed[name].version if name in installed else None,
            deprecated_contract="v1beta2" not in contracts[name] if name in contracts else None,
        )
        for name in sorted(installed.keys() | contracts.keys())
    )
    core = next((p.version for p in providers if p.type == "CoreProvider" and p.version), None)
    return Management(
        cluster_api_version=core,
        api_version=api_version,
        providers=providers,
        findings=(*_end_of_life(core, now), *_deprecated_contracts(providers)),
    )


def _name_of(provider: Provider) -> str:
    """As clusterctl and the CRDs' labels have it: the operator's `aws` is `infrastructure-aws`."""
    prefix = PROVIDER_PREFIXES.get(provider.kind, "")
    return prefix + provider.name.removeprefix(prefix)


def _authority(provider: Provider) -> tuple[bool, bool, str]:
    """The highest counts. An operator that took over from clusterctl leaves the old inventory behind."""
    return provider.version is not None, provider.group == OPERATOR, provider.namespace


def _deprecated_contracts(providers: Iterable[ProviderReport]) -> Iterator[Finding]:
    if names := [provider.name for provider in providers if provider.deprecated_contract]:
        message = f"{listing(names)} offer{'s' if len(names) == 1 else ''} no contract newer than v1beta1."
        yield finding("DeprecatedContract", ObjectRef("Provider", names[0]), message)


def _listed_release(installed: Version) -> _Release | None:
    """For a release older than the table, the first row gives bounds. Of a newer release nothing is known."""
    if installed.major == 0 or versions.is_older(installed.line, _FIRST_LISTED):
        return _RELEASES[_FIRST_LISTED]
    return _RELEASES.get(installed.line)


def _end_of_life(cluster_api_version: str | None, now: datetime) -> Iterator[Finding]:
    installed = parse_version(cluster_api_version)
    if installed is None or (release := _listed_release(installed)) is None:
        return
    if release.last_day and now.astimezone(UTC).date() > release.last_day:
        when = "on" if installed.line in _RELEASES else "before"
        message = f"Support for {_CORE} {cluster_api_version} ended {when} {release.last_day}."
        since = end_of_day(release.last_day) if installed.line in _RELEASES else None
        yield finding(_END_OF_LIFE, ObjectRef("Provider", _CORE), message, since)


def has_reached_end_of_life_since(judged: Management, now: datetime) -> bool:
    """Whether the calendar alone calls for judging the source again."""
    reported = any(found.code == _END_OF_LIFE for found in judged.findings)
    return not reported and any(_end_of_life(judged.cluster_api_version, now))


def untested_with(cluster_api_version: str | None, target: Version) -> str | None:
    """Why to be careful, if that Cluster API is not known to have been tested with the target."""
    installed = parse_version(cluster_api_version)
    if installed is None or not target.is_kubernetes or (release := _listed_release(installed)) is None:
        return None
    subject = f"Cluster API {cluster_api_version}"
    if installed.line not in _RELEASES:
        too_new = versions.is_older(release.newest[0], target.line)
        return f"{subject} is older than any release that was tested with {target.line}" if too_new else None
    newest = release.newest[max(patch for patch in release.newest if patch <= (installed.patch or 0))]
    if versions.is_older(target.line, release.oldest) or versions.is_older(newest, target.line):
        tested = f"{release.oldest} to {newest} as of {_TABLE['as_of']}"
        return f"{subject} was tested with Kubernetes {tested}, not with {target.line}"
    return None
