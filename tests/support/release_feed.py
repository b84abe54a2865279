"""A release feed on loopback, with replies in the shape of endoflife.date's."""

import json
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

# By product: each minor, its last day and its latest release.
RELEASES = {
    "kubernetes": [("1.33", "2026-06-01", "1.33.9"), ("1.34", None, None), ("1.99", "2026-01-20", "1.99.0")],
    "amazon-eks": [("1.33", "2026-01-05", "1.33-eks-6")],
    "azure-kubernetes-service": [("1.33", "2026-02-05", None)],
    "google-kubernetes-engine": [("1.33", "2026-03-05", "1.33.20-gke.100")],
}


def reply(product, releases=None):
    cycles = [
        {
            "name": name,
            "codename": None,
            "label": name,
            "releaseDate": "2025-01-01",
            "isLts": False,
            "ltsFrom": None,
            "isEol": False,
            "eolFrom": last_day,
            "eoesFrom": "2030-01-01",
            "isMaintained": True,
            "latest": latest and {"name": latest, "date": None, "link": None},
        }
        for name, last_day, latest in (RELEASES[product] if releases is None else releases)
    ]
    result = {
        "name": product,
        "label": product,
        "aliases": [],
        "category": "server-app",
        "tags": ["server-app"],
        "identifiers": [],
        "labels": {"eol": "Support"},
        "links": {"html": "https://example.com/"},
        "releases": cycles,
    }
    made = "2026-01-09T12:00:00+01:00"
    document = {"schema_version": "1.2.0", "generated_at": made, "last_modified": made, "result": result}
    return json.dumps(document).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if not self.path.endswith("/"):
            self.answer(301, Location=f"{self.path}/")
            return
        product = self.path.split("/")[-2]
        with suppress(ConnectionError):
            self.server.answers.get(product, lambda handler: handler.answer(200, reply(product)))(self)

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def feed_server():
    """Set `answers[product]` to a function of the handler, to have it answer otherwise."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/api/v1"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
