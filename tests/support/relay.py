"""What can stand between capiscope and a real API server: a front end with faults, and a proxy."""

import base64
import json
import select
import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress
from http.client import HTTPSConnection, IncompleteRead
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

from tests.support.servers import write_kubeconfig


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port = self.server_address[1]
        self.closed = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        # Clients hang up whenever they like, and tests stop the API server.
        with suppress(OSError, IncompleteRead):
            super().finish_request(request, client_address)


class Relay(_Listener):
    """Passes requests on to the API server, as a load balancer that ends TLS does.

    `fault` is called with each Exchange first. If it returns true, it has dealt with the request.
    """

    def __init__(self, api_server):
        super().__init__(Exchange)
        self.lead_to(api_server)
        self.fault = None
        self.requests = []
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(api_server.ca_file, api_server.folder / "server.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def lead_to(self, api_server):
        """The relay keeps its own URL and certificate."""
        self.api_server = api_server
        self.upstream_tls = ssl.create_default_context(cafile=api_server.ca_file)

    def kubeconfig(self, path, user="reader", *, ca_file=None):
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": str(ca_file or self.api_server.ca_file),
        }
        return write_kubeconfig(path, cluster, {"token": self.api_server.tokens[user]})


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        self.resource, self.query = parts.path.rpartition("/")[2], dict(parse_qsl(parts.query))
        self.server.requests.append(self.path)
        if not (self.server.fault and self.server.fault(self)):
            self.forward()

    def log_message(self, *_):
        pass

    def forward(self, alter=lambda pieces: pieces):
        """`alter` maps the pieces of the API server's body, which is not compressed, to those to send."""
        upstream = HTTPSConnection("127.0.0.1", self.server.api_server.port, context=self.server.upstream_tls)
        try:
            headers = {name: value for name, value in self.headers.items() if name != "Accept-Encoding"}
            upstream.request("GET", self.path, headers=headers)
            response = upstream.getresponse()
            kept = {name: value for name, value in response.getheaders() if name == "Retry-After"}
            return self.stream(response.status, alter(iter(response.read1, b"")), kept)
        finally:
            upstream.close()

    def stream(self, status, pieces, headers=None):
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")
        return True

    def status(self, code, message, headers=None):
        body = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "message": message, "code": code}
        return self.stream(code, [json.dumps(body).encode()], headers)

    def hang(self):
        self.server.closed.wait()
        self.close_connection = True
        return True

    def trickle(self):
        def slowly(pieces):
            for byte in b"".join(pieces):
                yield bytes([byte])
                if self.server.closed.wait(0.1):
                    return

        return self.forward(slowly)

    def cut_short(self, *, cleanly=False):
        """Half of the first piece. Cleanly, HTTP ends as it should and only the JSON is unfinished."""

        def half(pieces):
            piece = next(pieces, b"")
            yield piece[: len(piece) // 2]
            if not cleanly:
                raise ConnectionAbortedError

        return self.forward(half)


class Proxy(_Listener):
    """Speaks HTTP CONNECT and SOCKS5. Whatever host is asked for, it connects to this port on loopback."""

    def __init__(self, target_port, login=None):
        super().__init__(_Tunnel)
        self.target_port = target_port
        self.login = login
        self.hosts = []


class _Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        if not (self._socks() if self.rfile.peek(1).startswith(b"\x05") else self._connect()):
            return
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            other = {self.connection: upstream, upstream: self.connection}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def _connect(self):
        head = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n"))
        if self.server.login and base64.b64encode(self.server.login.encode()) not in head:
            self.wfile.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            return False
        self.server.hosts.append(head.split()[1].decode().rpartition(":")[0])
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return True

    def _socks(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        by_name = self.rfile.read(4)[3] == 3
        host = self.rfile.read(self.rfile.read(1)[0] if by_name else 4)
        self.rfile.read(2)
        self.server.hosts.append(host.decode() if by_name else socket.inet_ntoa(host))
        self.wfile.write(struct.pack("!4B4sH", 5, 0, 0, 1, bytes(4), 0))
        return True
