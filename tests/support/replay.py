"""A light stand-in for many API servers: it asks a real one each question once, and repeats the answer.

So nothing ever changes on it, and a request costs a fraction of what it costs a real server.
"""

import base64
import ssl
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.support.servers import write_kubeconfig


class Replay(ThreadingTCPServer):
    """With `hangs`, it answers discovery and then nothing, like an API server that has lost its etcd."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, api_server, *, hangs=False):
        super().__init__(("127.0.0.1", 0), _Caller)
        self.hangs = hangs
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(api_server.ca_file, api_server.folder / "server.key")
        self._api_server = api_server
        self._replies = {}
        self._locks = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def kubeconfig(self, path):
        ca = base64.b64encode(self._api_server.ca_file.read_bytes()).decode()
        cluster = {"server": f"https://127.0.0.1:{self.server_address[1]}", "certificate-authority-data": ca}
        return write_kubeconfig(path, cluster, {"token": "unused"})

    def reply(self, path, accept):
        with self._locks.setdefault((path, accept), threading.Lock()):
            if (path, accept) not in self._replies:
                real = self._api_server.request("GET", path, headers={"Accept": accept})
                # A client leaves a real watch before its end, and so has to connect again.
                connection = "close" if "allowWatchBookmarks" in path else "keep-alive"
                head = f"HTTP/1.1 {real.status} \r\nContent-Length: {len(real.data)}\r\n"
                self._replies[path, accept] = f"{head}Connection: {connection}\r\n\r\n".encode() + real.data
            return self._replies[path, accept]


class _Caller(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with (
            suppress(OSError),
            self.server.tls.wrap_socket(self.request.dup(), server_side=True) as secure,
            secure.makefile("rb") as lines,
        ):
            while request := lines.readline().decode():
                headers = dict(line.decode().strip().split(": ", 1) for line in _until_blank(lines))
                path = request.split()[1]
                if path == "/apis" or not self.server.hangs:
                    secure.sendall(self.server.reply(path, headers["Accept"]))


def _until_blank(lines):
    while (line := lines.readline()).strip():
        yield line
