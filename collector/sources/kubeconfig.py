"""Kubeconfig files, merged as kubectl merges them.

The Kubernetes client's loader is not used: it lets the last file win, ignores impersonation, quotes
tokens in its errors, and is too heavy to import into a web process.
"""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from collector.objects.reading import SourceError
from collector.sources.yaml_text import YamlError, load


class Contexts(NamedTuple):
    names: tuple[str, ...]
    current: str | None


class _Entry(msgspec.Struct, rename="kebab", kw_only=True):
    # Relative paths in an entry start from the folder of the file that holds it.
    folder: str = ""

    def __repr__(self) -> str:
        # Entries hold credentials.
        return type(self).__name__

    def path(self, name: str) -> Path:
        return Path(self.folder, name)


class Extension(_Entry):
    name: str = ""
    extension: Any = None


class ClusterEntry(_Entry):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(_Entry):
    name: str
    value: str = ""


class Plugin(_Entry, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: list[str] = []
    env: list[Variable] = []
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(_Entry):
    name: str = ""
    config: dict[str, str] = {}


class UserEntry(_Entry):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Plugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _ContextEntry(_Entry):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Entry):
    name: str = ""
    cluster: ClusterEntry = msgspec.field(default_factory=ClusterEntry)
    user: UserEntry = msgspec.field(default_factory=UserEntry)
    context: _ContextEntry = msgspec.field(default_factory=_ContextEntry)


class _File(_Entry):
    current_context: str = ""
    clusters: list[_Named] = []
    users: list[_Named] = []
    contexts: list[_Named] = []


class Context(NamedTuple):
    cluster: ClusterEntry
    user: UserEntry
    namespace: str


def default_paths() -> tuple[str, ...]:
    """The files that kubectl would read, less those that do not exist."""
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = (Path(name).expanduser().absolute() for name in listed.split(os.pathsep) if name)
    return tuple(dict.fromkeys(str(path) for path in paths if path.is_file()))


def contexts(paths: Sequence[str]) -> Contexts:
    merged = _merge(paths)
    names = dict.fromkeys(entry.name for entry in merged.contexts)
    return Contexts(tuple(names), merged.current_context or None)


def load_context(paths: Sequence[str], name: str | None) -> Context:
    """The named context, or else the current one."""
    merged = _merge(paths)
    files = ", ".join(paths) or "The kubeconfig"
    name = name or merged.current_context
    if not name:
        raise SourceError(f"{files} sets no current context. Choose one with --context.")

    def find(entries: list[_Named], what: str, wanted: str) -> _Named:
        for entry in entries:
            if entry.name == wanted:
                return entry
        raise SourceError(f"{files} has no {what} named {wanted!r}. Check it with `kubectl config view`.")

    context = find(merged.contexts, "context", name).context
    cluster = find(merged.clusters, "cluster", context.cluster).cluster
    user = find(merged.users, "user", context.user).user if context.user else UserEntry()
    return Context(cluster, user, context.namespace)


def _merge(paths: Sequence[str]) -> _File:
    """Entries keep the order of their files, and the first of a name counts."""
    merged = _File()
    for path in paths:
        file = _read(Path(path))
        merged.current_context = merged.current_context or file.current_context
        merged.clusters += file.clusters
        merged.users += file.users
        merged.contexts += file.contexts
    return merged


def _read(path: Path) -> _File:
    try:
        return _parse(path.read_bytes(), str(path.absolute().parent))
    except OSError as error:
        raise SourceError(f"Cannot read the kubeconfig {path}: {error.strerror}. Check the path.") from None
    except (YamlError, msgspec.ValidationError) as error:
        # These errors are safe to show: they name lines, types and fields, never a value.
        raise SourceError(f"{path} is not a valid kubeconfig: {error}. Correct the file.") from None


@lru_cache(maxsize=16)
def _parse(content: bytes, folder: str) -> _File:
    """Cached, because hundreds of sources may share a file that has a context for each of them."""
    file = msgspec.convert(_without_nulls(load(content)) or {}, _File, strict=False)
    for entry in (*file.clusters, *file.users):
        entry.cluster.folder = entry.user.folder = folder
    return file


def _without_nulls(value: Any) -> Any:
    """kubectl writes null for whatever is not set."""
    if isinstance(value, dict):
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return [_without_nulls(member) for member in value] if isinstance(value, list) else value
