"""A webhook receiver on loopback, for Apprise's real plugins to send to."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

SECRET = "s3cr3tT0ken"


class Webhook(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status = 200
        self.before_answer = lambda: None
        # The path, the body and the status that was answered.
        self.requests = []
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, route, scheme="json"):
        return f"{scheme}://127.0.0.1:{self.server_port}/{route}/{SECRET}"

    def messages(self, route):
        """The bodies that json:// delivered."""
        taken = [body for path, body, status in self.requests if status == 200 and f"/{route}/" in path]
        return [json.loads(body)["message"] for body in taken]

    def handle_error(self, *_):
        """A sender that gave up, or was killed, has closed its connection."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status = self.server.status
        self.server.requests.append((self.path, body, status))
        self.server.before_answer()
        self.send_response(status)
        self.send_header("Location", self.path)
        # A malformed header makes urllib3 log the URL.
        self.flush_headers()
        self.wfile.write(f"Content-Length: {len(self.path)}\r\nmalformed\r\n\r\n{self.path}".encode())

    def log_message(self, *_):
        pass
