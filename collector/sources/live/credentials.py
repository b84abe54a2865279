"""Works out how to reach a source's API server. Done anew for each poll, so rotated files take effect."""

import base64
import hashlib
import ipaddress
import os
import ssl
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from collector.objects.reading import SourceError
from collector.sources.kubeconfig import ClusterEntry, Context, UserEntry, load_context
from collector.sources.live import plugins
from collector.sources.spec import SourceSpec

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PLUGIN_SECONDS = 30


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: str
    # Host and port, for messages.
    address: str
    # Identifies the API server, so that a source which now points elsewhere is noticed.
    identity: str
    namespace: str
    tls: ssl.SSLContext
    tls_server_name: str | None
    # None leaves the choice to the proxy variables, and "" is no proxy.
    proxy: str | None
    headers: list[tuple[str, str]]
    # What must not be repeated if a server or proxy echoes it.
    secret: str
    anonymous: bool

    @property
    def verified(self) -> bool:
        return self.tls.verify_mode != ssl.CERT_NONE


def endpoint(spec: SourceSpec) -> Endpoint:
    cluster, user, namespace = (
        _in_cluster() if spec.in_cluster else load_context(spec.kubeconfig, spec.context)
    )
    url, address, host = _server(cluster.server)
    ca = _content(
        cluster, "certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data
    )
    certificate = _content(user, "client-certificate", user.client_certificate, user.client_certificate_data)
    key = _content(user, "client-key", user.client_key, user.client_key_data)
    scheme, secret = _authorization(user)
    if user.exec and not (secret or certificate):
        seconds = min(PLUGIN_SECONDS, spec.timeout.total_seconds() / 2)
        issued = plugins.credential(spec.name, user, user.exec, _cluster_info(cluster, ca), seconds)
        secret = issued.token or ""
        certificate = (issued.client_certificate_data or "").encode()
        key = (issued.client_key_data or "").encode()
    if url.startswith("http:") and not _is_loopback(host):
        # As kubectl does: a credential never crosses a network in the clear.
        secret = ""

    secret = secret.strip()
    headers = [("Authorization", f"{scheme} {secret}")] if secret else []
    headers += _impersonation(user)
    if not cluster.disable_compression:
        headers.append(("Accept-Encoding", "gzip"))
    for name, value in headers:
        if not value.isprintable() or (name == "Authorization" and not value.isascii()):
            raise SourceError(f"The user's {name} holds a character that cannot be sent. Copy it again.")
    return Endpoint(
        url=url,
        address=address,
        identity=hashlib.sha256(url.encode() + ca).hexdigest()[:16],
        namespace=namespace,
        tls=_tls(cluster, ca, certificate, key),
        tls_server_name=cluster.tls_server_name or None,
        proxy=cluster.proxy_url or ("" if _is_loopback(host) else None),
        # HTTP headers are sent as Latin-1, and the server reads them as UTF-8.
        headers=[(name, value.encode().decode("latin-1")) for name, value in headers],
        secret=secret,
        anonymous=not (secret or certificate),
    )


def _in_cluster() -> Context:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (SERVICE_ACCOUNT / "token").exists()):
        raise SourceError(
            "There are no in-cluster credentials here. Run capiscope in a pod with its service account "
            "token mounted, or give this source a kubeconfig."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = ClusterEntry(folder=str(SERVICE_ACCOUNT), server=server, certificate_authority="ca.crt")
    # The pod's namespace is where capiscope runs, and says nothing of what it should read.
    return Context(cluster, UserEntry(folder=str(SERVICE_ACCOUNT), token_file="token"), "")


def _server(server: str) -> tuple[str, str, str]:
    """Its URL, address and host, less any user and password."""
    with suppress(ValueError):
        parts = urlsplit(server if "://" in server else f"https://{server}")
        address = parts.netloc.rpartition("@")[2]
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{address}{parts.path.rstrip('/')}", address, parts.hostname
    raise SourceError("The kubeconfig's `server` is not a URL. Set it to https://HOST:PORT.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _content(entry: ClusterEntry | UserEntry, field: str, file: str, data: str = "") -> bytes:
    try:
        return base64.b64decode(data) if data or not file else entry.path(file).read_bytes()
    except OSError as error:
        # The error omits the file name: keys and tokens do get pasted where a file name belongs.
        raise SourceError(
            f"Cannot read the file that `{field}` names: {error.strerror}. Check its path in the kubeconfig."
        ) from None
    except ValueError:
        raise SourceError(f"The kubeconfig's `{field}-data` is not base64. Copy it again.") from None


def _authorization(user: UserEntry) -> tuple[str, str]:
    if user.token_file:
        return "Bearer", _content(user, "tokenFile", user.token_file).decode("utf-8-sig", "replace")
    if user.username:
        return "Basic", base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    if user.auth_provider and not user.token:
        # Refreshing an auth provider's token would use up the refresh token that kubectl has on file.
        if token := user.auth_provider.config.get("id-token"):
            return "Bearer", token
        raise SourceError(
            f"The auth-provider {user.auth_provider.name!r} is not supported. Use its exec plugin instead."
        )
    return "Bearer", user.token


def _impersonation(user: UserEntry) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return [(name, value) for name, value in headers if value]


def _cluster_info(cluster: ClusterEntry, ca: bytes) -> dict[str, Any]:
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(ca).decode(),
        "proxy-url": cluster.proxy_url,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    return {key: value for key, value in info.items() if value}


def _tls(cluster: ClusterEntry, ca: bytes, certificate: bytes, key: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in kubectl, any listed certificate is trusted, whether or not it is a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if cluster.insecure_skip_tls_verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif ca:
            context.load_verify_locations(cadata=ca.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise SourceError("The `certificate-authority` holds no PEM certificate. Copy it again.") from None
    if certificate:
        try:
            with _readable_path(certificate + b"\n" + key) as path:
                # A password keeps OpenSSL from prompting for one.
                context.load_cert_chain(path, password="")
        except ssl.SSLError:
            raise SourceError(
                "The client certificate and key are not a matching, unencrypted PEM pair. Get them again."
            ) from None
    return context


@contextmanager
def _readable_path(content: bytes) -> Iterator[str]:
    """Python loads keys only by path. On Linux this one is never on disk; elsewhere, only for that call."""
    if sys.platform == "linux":
        with os.fdopen(os.memfd_create("key"), "wb", buffering=0) as file:
            file.write(content)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "key")
            path.write_bytes(content)
            yield str(path)
