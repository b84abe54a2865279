"""Exec credential plugins. The Kubernetes client would run them with no timeout, and hide their failures."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec

from collector.objects.reading import SourceError
from collector.sources.kubeconfig import Plugin, UserEntry

EXPIRY_MARGIN = timedelta(seconds=30)


class Credential(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None

    def __repr__(self) -> str:
        return "Credential"

    @property
    def expiring(self) -> bool:
        expiry = self.expiration_timestamp
        return expiry is not None and expiry < datetime.now(UTC) + EXPIRY_MARGIN


class _Output(msgspec.Struct):
    status: Credential


# By source name, with the plugin and cluster that each was issued for. Only ever in memory.
_issued: dict[str, tuple[object, Credential]] = {}
_running: set["subprocess.Popen[bytes]"] = set()


def credential(
    source: str, user: UserEntry, plugin: Plugin, cluster: dict[str, Any], seconds: float
) -> Credential:
    """The plugin's last answer for this source, or a new one if that is about to expire."""
    request = (user.folder, plugin, cluster)
    last_request, last = _issued.get(source, (None, None))
    if last is None or last.expiring or last_request != request:
        last = _decode(plugin, _run(user, plugin, cluster, seconds))
        _issued[source] = request, last
    return last


def remembers(source: str) -> bool:
    return source in _issued


def forget(source: str) -> None:
    _issued.pop(source, None)


def stop_plugins() -> None:
    """For a process that is about to exit: plugins run in sessions of their own, and would outlive it."""
    for process in list(_running):
        _kill(process)


def _run(user: UserEntry, plugin: Plugin, cluster: dict[str, Any], seconds: float) -> bytes:
    spec = {"interactive": False} | ({"cluster": cluster} if plugin.provide_cluster_info else {})
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    environment["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    is_path = Path(plugin.command).name != plugin.command
    try:
        # Its own session leaves it no terminal to prompt on, and lets a timeout end its children too.
        process = subprocess.Popen(
            [str(user.path(plugin.command)) if is_path else plugin.command, *plugin.args],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # What a plugin prints can hold a credential.
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "its arguments are not valid")
        raise SourceError(
            f"{_name(plugin)} could not be started: {cause}. Install it where capiscope runs."
        ) from None
    _running.add(process)
    with process:
        try:
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise _failure(plugin, f"did not finish within {seconds:.0f} s") from None
        finally:
            _running.discard(process)
            if process.returncode is None:
                _kill(process)
    if process.returncode:
        raise _failure(plugin, f"failed with exit status {process.returncode}")
    return output


def _kill(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _decode(plugin: Plugin, output: bytes) -> Credential:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        status = msgspec.json.decode(output, type=_Output).status
        if status.token or (status.client_certificate_data and status.client_key_data):
            return status
    raise _failure(plugin, "gave no token and no client certificate")


def _name(plugin: Plugin) -> str:
    # Never its arguments, which can hold a secret.
    return f"The credential plugin {Path(plugin.command.partition(' ')[0]).name!r}"


def _failure(plugin: Plugin, what: str) -> SourceError:
    return SourceError(
        f"{_name(plugin)} {what}. Run `kubectl version` in this context to see why, and sign in again "
        "if it asks: capiscope cannot answer prompts."
    )
