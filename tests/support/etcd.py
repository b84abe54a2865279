"""A real etcd, written to directly so that objects keep their uid, timestamps and status."""

import base64
import shutil

import urllib3

from tests.support.needs import program
from tests.support.processes import Server, free_port

# etcd takes 128 operations and 1.5 MB in one transaction.
OPERATIONS_AT_ONCE = 50


def _encode(text):
    return base64.b64encode(text.encode()).decode()


class Etcd(Server):
    def __init__(self):
        super().__init__()
        # Added to the command at the next start.
        self.options = []
        self.url = f"http://127.0.0.1:{self.port}"
        self._peer_url = f"http://127.0.0.1:{free_port()}"
        self._http = urllib3.PoolManager(retries=False, timeout=60)

    def command(self):
        return [
            program("etcd"),
            f"--data-dir={self.folder / 'data'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={self._peer_url}",
            f"--initial-advertise-peer-urls={self._peer_url}",
            f"--initial-cluster=default={self._peer_url}",
            "--heartbeat-interval=20",
            "--election-timeout=200",
            *self.options,
        ]

    def is_ready(self):
        try:
            return self._http.request("GET", f"{self.url}/health").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def write(self, values):
        """Puts each value at its key, or deletes the key where the value is None. Gives their revisions."""
        operations = [
            {"requestDeleteRange": {"key": _encode(key)}}
            if value is None
            else {"requestPut": {"key": _encode(key), "value": _encode(value)}}
            for key, value in values.items()
        ]
        revisions = []
        for start in range(0, len(operations), OPERATIONS_AT_ONCE):
            together = operations[start : start + OPERATIONS_AT_ONCE]
            revisions += [self._call("txn", {"success": together})["header"]["revision"]] * len(together)
        return dict(zip(values, revisions, strict=True))

    def delete_folder(self, path):
        # "0" is the character after "/".
        self._call("deleterange", {"key": _encode(f"{path}/"), "range_end": _encode(f"{path}0")})

    def compact(self):
        """Forgets every revision but the newest."""
        revision = self._call("put", {"key": _encode("/compacted"), "value": ""})["header"]["revision"]
        self._call("compaction", {"revision": revision, "physical": True})

    def back_up(self):
        self.stop()
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        shutil.copytree(self.folder / "data", self.folder / "backup")
        self.start()

    def restore(self):
        """Goes back to the backup, revision numbers included."""
        self.stop()
        shutil.rmtree(self.folder / "data")
        shutil.copytree(self.folder / "backup", self.folder / "data")
        self.start()

    def _call(self, method, body):
        response = self._http.request("POST", f"{self.url}/v3/kv/{method}", json=body)
        assert response.status == 200, response.data
        return response.json()
