"""Decides which kinds are read, and in which namespaces."""

from collections.abc import Iterable

from collector.objects.kinds import (
    ALL_KINDS,
    CAPI,
    CAPI_KINDS,
    LEGACY_KINDS,
    MACHINE_API,
    OPENSHIFT_KINDS,
    OPTIONAL_KINDS,
    Kind,
    kind_of,
)
from collector.objects.providers import profile_kind_of
from collector.objects.reading import Batch, Gap, SourceError
from collector.objects.records import Cluster
from collector.sources.live import replies
from collector.sources.live.client import Client
from collector.sources.live.cursors import Cursors, Need
from collector.sources.live.discovery import Discovery, Served
from collector.sources.live.failures import RequestError
from collector.sources.live.target import METADATA_LIST, Target

MACHINE_API_NAMESPACE = "openshift-machine-api"
_UNVERIFIED = (
    "The API server's certificate is not checked. Replace `insecure-skip-tls-verify` in the kubeconfig with "
    "its `certificate-authority`."
)
_CLASS = "ClusterClass"
_HOLDS_CREDENTIALS = ("Secret", "Config", "ConfigMap", "ConfigTemplate")


class Plan:
    def __init__(self, client: Client, namespaces: tuple[str, ...], cursors: Cursors) -> None:
        self._client = client
        try:
            self._discovery = Discovery(client)
        except RequestError as failure:
            raise SourceError(str(failure)[:1].upper() + str(failure)[1:]) from None
        self._before = {cursor.target for cursor in cursors.entries}
        self._scopes: list[str | None] = [*dict.fromkeys(namespaces)] or [None]
        self.notes = [] if client.endpoint.verified else [_UNVERIFIED]
        # Kinds of which discovery could not tell whether they are served.
        self.undiscovered: list[tuple[Target, RequestError]] = []
        # Kinds that were read before and are missing from discovery, as they also are while a server starts.
        self.doubtful: set[Kind] = set()

        served = self.find_all([*CAPI_KINDS, *LEGACY_KINDS])
        if served and not namespaces:
            self._narrow_if_refused(Target(*served[0]), client.endpoint.namespace)
        optional = self.find_all(OPTIONAL_KINDS) if served else []
        # A tenant's namespaces on an OpenShift management cluster do not cover that cluster's own Machines.
        if not served or {None, MACHINE_API_NAMESPACE} & {*self._scopes}:
            machine_api = self.find_all(kind for kind in OPENSHIFT_KINDS if kind.group == MACHINE_API)
            if machine_api or any(target.kind.group == MACHINE_API for target, _ in self.undiscovered):
                served += machine_api
                served += self.find_all(kind for kind in OPENSHIFT_KINDS if kind.group != MACHINE_API)
        if not served and not self.undiscovered:
            raise no_cluster_api()
        self.targets = [
            Target(kind, version, scope)
            for kind, version in served
            for scope in (self._scopes if kind.namespaced else [None])
        ] + [Target(*entry) for entry in optional]

    def referred_to(self, needs: dict[str, list[Need]]) -> tuple[list[Target], list[Gap]]:
        """What has to be read for these Clusters beyond the fixed kinds, and what cannot be."""
        targets: list[Target] = []
        gaps: list[Gap] = []
        for need in sorted({need for of_cluster in needs.values() for need in of_cluster}):
            scope = None if None in self._scopes else need.namespace
            try:
                if (need.group, need.kind) != (CAPI, _CLASS):
                    targets.append(Target(*self._control_plane(need), scope))
                elif scope not in self._scopes and (served := self._find(kind_of(CAPI, _CLASS))):
                    targets.append(Target(*served, scope))
            except RequestError as failure:
                kind = f"{need.kind}.{need.group}" if need.group else need.kind
                message = f"A Cluster in {need.namespace} refers to {kind!r}, but {failure}"
                gaps.append(Gap(group=need.group, kind=need.kind, namespace=need.namespace, message=message))
            if profile := profile_kind_of(need.group, need.kind):
                try:
                    targets += [Target(*served, scope)] if (served := self._find(profile)) else []
                except RequestError as failure:
                    gaps.append(Target(profile, "", scope).gap(failure))
        return list(dict.fromkeys(targets)), gaps

    def reaches(self, namespace: str) -> bool:
        return None in self._scopes or namespace in self._scopes

    def _control_plane(self, need: Need) -> Served:
        # Whoever can edit a Cluster chooses the kind, and must not be able to point it at credentials.
        if (
            "." not in need.group
            or need.group.startswith("bootstrap.")
            or need.group.endswith(".k8s.io")
            or need.kind.endswith(_HOLDS_CREDENTIALS)
            or any((kind.group, kind.kind) == (need.group, need.kind) for kind in ALL_KINDS)
        ):
            raise RequestError("that is no control plane and is never read. Correct its controlPlaneRef.")
        served = self._find(kind_of(need.group, need.kind))
        if served is None or not served.kind.namespaced:
            raise RequestError("the API server does not serve it. Install its provider.")
        return served

    def _find(self, kind: Kind) -> Served | None:
        if kind.kind == "Node":
            return Served(kind, "v1")
        if served := self._discovery.find(kind.group, kind.kind):
            return served
        for target in self._before:
            if (target.kind.group, target.kind.kind) == (kind.group, kind.kind):
                self.doubtful.add(target.kind)
                return Served(target.kind, target.version)
        return None

    def find_all(self, kinds: Iterable[Kind]) -> list[Served]:
        found = []
        for kind in kinds:
            try:
                found.append(self._find(kind))
            except RequestError as failure:
                self.undiscovered.append((Target(kind, ""), failure))
        return [served for served in found if served is not None]

    def _narrow_if_refused(self, target: Target, namespace: str) -> None:
        """Falls back to the context's namespace, unless that would drop clusters that were read before."""
        read_others = any(
            known.kind.kind in ("Cluster", "Machine") and known.namespace != namespace
            for known in self._before
        )
        if read_others or not namespace:
            return
        if self._is_refused(target.path) and not self._is_refused(target.path_in(namespace)):
            self._scopes = [namespace]
            self.notes.append(
                f"Only the context's namespace, {namespace}, is read, as the API server refuses lists of "
                "all namespaces. Name the namespaces to read with --namespace, or grant wider rights."
            )

    def _is_refused(self, path: str) -> bool:
        try:
            with self._client.get(path, {"limit": 1}, accept=METADATA_LIST) as body:
                replies.read_list(body, lambda item: None)
        except RequestError as failure:
            return failure.forbidden
        return False


def no_cluster_api() -> SourceError:
    return SourceError(
        "This cluster serves neither Cluster API nor OpenShift's Machine API. Choose the context of a "
        "management cluster with --context."
    )


def needs_after(batches: Iterable[Batch], before: dict[str, list[Need]]) -> dict[str, list[Need]]:
    """What each Cluster refers to, once these batches are applied."""
    needs = dict(before)
    for batch in batches:
        if (batch.group, batch.kind) != (CAPI, "Cluster"):
            continue
        if not batch.changes_only:
            needs = {
                key: value for key, value in needs.items() if batch.namespace not in (None, namespace_of(key))
            }
        for key in batch.deleted:
            needs.pop(key, None)
        for record in batch.records:
            needs[record.key] = _needs(record) if isinstance(record, Cluster) else []
    return needs


def namespace_of(key: str) -> str:
    return key.split("/")[2]


def _needs(cluster: Cluster) -> list[Need]:
    needs = []
    if ref := cluster.control_plane:
        needs.append(Need(ref.group, ref.kind, cluster.namespace))
    if cluster.topology and cluster.topology.class_namespace != cluster.namespace:
        needs.append(Need(CAPI, _CLASS, cluster.topology.class_namespace))
    return needs
