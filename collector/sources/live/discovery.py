"""Which kinds a server offers, and at which version. A group's preferred version need not hold every kind."""

from typing import NamedTuple

import msgspec

from collector.objects.kinds import CAPI, Kind
from collector.sources.live import replies
from collector.sources.live.client import Client
from collector.sources.live.failures import RequestError, not_kubernetes

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = f"{_AGGREGATED.format('v2')},{_AGGREGATED.format('v2beta1')},application/json"
# Preferred to any later version, whose fields may have moved.
_KNOWN_CAPI_VERSIONS = ("v1beta2", "v1beta1")


class Served(NamedTuple):
    kind: Kind
    version: str


class _Named(msgspec.Struct):
    name: str = ""
    kind: str = ""
    namespaced: bool = False


class _Resource(msgspec.Struct, rename="camel"):
    resource: str
    response_kind: _Named | None = None
    scope: str = ""


class _Version(msgspec.Struct):
    version: str
    freshness: str = ""
    resources: list[_Resource] | None = None


class _Group(msgspec.Struct):
    # The name is in the metadata if discovery is aggregated.
    name: str = ""
    metadata: _Named | None = None
    versions: list[_Version] | None = None


class _Groups(msgspec.Struct):
    kind: str
    items: list[_Group] | None = None
    groups: list[_Group] | None = None


class _Resources(msgspec.Struct):
    resources: list[_Named] | None


class Discovery:
    def __init__(self, client: Client) -> None:
        self._client = client
        with client.get("/apis", accept=_ACCEPT) as body:
            reply = replies.document(body, _Groups)
        if reply.kind not in ("APIGroupDiscoveryList", "APIGroupList"):
            raise not_kubernetes()
        self._aggregated = reply.kind == "APIGroupDiscoveryList"
        self._versions = {
            (group.metadata or group).name: group.versions or []
            for group in reply.items or reply.groups or []
        }
        self._failures: dict[tuple[str, str], RequestError] = {}

    def find(self, group: str, kind: str) -> Served | None:
        """None if the kind is not served. Raises RequestError if the server cannot tell."""
        versions = self._versions.get(group, [])
        if group == CAPI:
            versions = sorted(versions, key=lambda version: version.version not in _KNOWN_CAPI_VERSIONS)
        for version in versions:
            for resource in self._resources(group, version):
                if resource.response_kind and resource.response_kind.kind == kind:
                    found = Kind(group, kind, resource.resource, resource.scope == "Namespaced")
                    return Served(found, version.version)
        for version in versions:
            if failure := self._failures.get((group, version.version)):
                raise failure
            if version.freshness == "Stale":
                raise RequestError(
                    f"the API server's discovery of {group} is stale. Check `kubectl get apiservices`."
                )
        return None

    def _resources(self, group: str, version: _Version) -> list[_Resource]:
        if version.resources is None and not self._aggregated:
            version.resources = []
            try:
                with self._client.get(f"/apis/{group}/{version.version}") as body:
                    listed = replies.document(body, _Resources).resources or []
            except RequestError as failure:
                self._failures[group, version.version] = failure
            else:
                version.resources = [
                    _Resource(entry.name, entry, "Namespaced" if entry.namespaced else "Cluster")
                    for entry in listed
                    if "/" not in entry.name
                ]
        return version.resources or []
