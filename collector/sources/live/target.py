"""One kind in one scope: the unit that is listed, watched and remembered."""

from urllib.parse import quote

import msgspec

from collector.objects.kinds import ADDED_KINDS, DEFINITIONS, Kind
from collector.objects.reading import Gap
from collector.sources.live.failures import RequestError

_METADATA_ONLY = "application/json;as={};g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = _METADATA_ONLY.format("PartialObjectMetadataList")


class Target(msgspec.Struct, frozen=True, array_like=True):
    kind: Kind
    version: str
    # None is all namespaces.
    namespace: str | None = None

    def __str__(self) -> str:
        return self.kind.resource + (f" in namespace {self.namespace}" if self.namespace else "")

    @property
    def path(self) -> str:
        return self.path_in(self.namespace)

    def path_in(self, namespace: str | None) -> str:
        root = f"/apis/{self.kind.group}" if self.kind.group else "/api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.kind.namespaced else ""
        return f"{root}/{self.version}{scope}/{self.kind.plural}"

    @property
    def list_format(self) -> str:
        return METADATA_LIST if self.kind == DEFINITIONS else "application/json"

    @property
    def watch_format(self) -> str:
        return (
            _METADATA_ONLY.format("PartialObjectMetadata") if self.kind == DEFINITIONS else "application/json"
        )

    def gap(self, failure: RequestError) -> Gap:
        message = f"Cannot read {self}: {failure}"
        tolerated = failure.forbidden and self.kind in ADDED_KINDS
        if failure.forbidden:
            message = f"The API server refused to list {self} (403). Grant get, list and watch on it"
            if self.kind.namespaced and self.namespace is None:
                message += " in all namespaces, or name the namespaces to read with --namespace"
            message += "; `capiscope doctor` prints the rules."
        if tolerated:
            message += " Until then, no cluster that needs this kind is up to date or done."
        group, kind = self.kind.group, self.kind.kind
        return Gap(group=group, kind=kind, namespace=self.namespace, message=message, tolerated=tolerated)
