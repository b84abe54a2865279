"""An OpenID Connect provider on loopback, which vouches for whomever a test names."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class IdentityProvider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = rsa.generate_private_key(65537, 2048)
        self.id_tokens = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def approve(self, request, groups):
        """The code that a browser brings back for this authorization request."""
        claims = {"iss": self.url, "aud": request["client_id"], "nonce": request["nonce"], "groups": groups}
        claims |= {
            "sub": "ada",
            "email": "ada@example.com",
            "email_verified": True,
            "exp": int(time.time()) + 3600,
        }
        signed = ".".join(_base64(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
        self.id_tokens.append(
            f"{signed}.{_base64(self.key.sign(signed.encode(), padding.PKCS1v15(), SHA256()))}"
        )
        return len(self.id_tokens) - 1

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, modulus = self.server.url, self.server.key.public_key().public_numbers().n
        if self.path == "/keys":
            self._reply({"keys": [{"kty": "RSA", "e": "AQAB", "n": _base64(modulus.to_bytes(256))}]})
        else:
            endpoints = {"authorization_endpoint": f"{url}/authorize", "token_endpoint": f"{url}/token"}
            self._reply({"issuer": url, "jwks_uri": f"{url}/keys", **endpoints})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        token = self.server.id_tokens[int(form["code"])]
        self._reply({"access_token": "unused", "token_type": "Bearer", "expires_in": 3600, "id_token": token})

    def _reply(self, document):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
