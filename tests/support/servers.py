"""Real servers for tests and benchmarks. Each is a context manager; conftest.py offers them as fixtures.

with ApiServer() as server:
    server.put(objects)
    path = server.kubeconfig(folder / "kubeconfig")
"""

import base64
import json
import os
import secrets
import shutil
import signal
import subprocess

import psycopg
import redis
import urllib3

from collector.objects.kinds import ALL_KINDS, kind_of
from tests.support.certificates import self_signed
from tests.support.etcd import Etcd
from tests.support.needs import program
from tests.support.processes import Server, wait_until

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
RBAC = "rbac.authorization.k8s.io"
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "None", "userGroups": ["system:masters"]},
        {"level": "Metadata", "omitStages": ["ResponseStarted", "ResponseComplete"]},
    ],
}


def write_kubeconfig(path, cluster, user, *, context="test", namespace=None):
    """A kubeconfig of one context, from the bodies of its cluster and user entries."""
    entry = {"cluster": context, "user": context} | ({"namespace": namespace} if namespace else {})
    config = {
        "current-context": context,
        "contexts": [{"name": context, "context": entry}],
        "clusters": [{"name": context, "cluster": cluster}],
        "users": [{"name": context, "user": user}],
    }
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    return path


def kind_and_version(obj):
    group, _, version = obj["apiVersion"].rpartition("/")
    known = (kind for kind in ALL_KINDS if (kind.group, kind.kind) == (group, obj["kind"]))
    return next(known, kind_of(group, obj["kind"], namespaced="namespace" in obj["metadata"])), version


def _etcd_key(obj):
    kind, _ = kind_and_version(obj)
    folder = "minions" if kind.kind == "Node" else kind.plural
    parts = (kind.group, folder, kind.namespaced and obj["metadata"]["namespace"], obj["metadata"]["name"])
    return "/".join(["/registry", *filter(None, parts)])


def _as_stored(obj):
    metadata = {key: value for key, value in obj["metadata"].items() if key != "resourceVersion"}
    return json.dumps({**obj, "metadata": metadata})


class ApiServer(Server):
    """kube-apiserver with its own etcd.

    Its users: `admin`, whom this class acts as; `reader`, who may do anything, so that only the audit log
    keeps it honest; and `limited`, who may do what `grant` gave.
    """

    def __init__(self):
        super().__init__()
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd = Etcd()
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", "reader", "limited")}
        self.ca_file = self.folder / "server.crt"
        self.reader_certificate = self_signed("reader")
        self._versions = {}
        # The Kind of each object, by its key in etcd.
        self._keys = {}
        self._grants = []
        self._audit_start = 0

    def prepare(self):
        pair = self_signed("kubernetes")
        self.ca_file.write_text(pair.certificate)
        (self.folder / "server.key").write_text(pair.key)
        (self.folder / "clients.crt").write_text(self.reader_certificate.certificate)
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        groups = {"admin": "system:masters"}
        (self.folder / "tokens.csv").write_text(
            "".join(
                f"{token},{user},{user},{groups.get(user, user)}\n" for user, token in self.tokens.items()
            )
        )
        self._http = urllib3.PoolManager(ca_certs=self.ca_file, retries=False, timeout=60)
        self.etcd.start()
        self.start()
        self._bind("reader", "reader", "cluster-admin", None)

    def command(self):
        return [
            program("kube-apiserver"),
            f"--etcd-servers={self.etcd.url}",
            f"--secure-port={self.port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=clients.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
        ]

    def is_ready(self):
        try:
            return self.request("GET", "/readyz").status == 200 and self._discovery_is_current()
        except urllib3.exceptions.HTTPError:
            return False

    def close(self):
        super().close()
        self.etcd.close()

    def request(self, method, path, body=None, *, token=None, headers=None):
        """One request, as `admin` unless a token is given."""
        headers = {"Authorization": f"Bearer {token or self.tokens['admin']}", **(headers or {})}
        return self._http.request(method, self.url + path, json=body, headers=headers)

    def call(self, method, path, body=None, **options):
        """The JSON reply of a request that must succeed."""
        response = self.request(method, path, body, **options)
        assert response.status < 300, response.data
        return response.json()

    def kubeconfig(self, path, user="reader", *, context="test", namespace=None):
        """Writes a kubeconfig and gives its path. `user` is a name, or the body of a user entry."""
        ca = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": ca}
        entry = {"token": self.tokens[user]} if isinstance(user, str) else user
        return write_kubeconfig(path, cluster, entry, context=context, namespace=namespace)

    def define(self, kind, version, labels=None):
        """Serves a Kind at this version alone, from a CRD that keeps every field."""
        self._define(kind, version, labels)
        self._wait_for_definitions()

    def put(self, objects):
        """Creates or replaces objects exactly as given. Their kinds are defined at their versions."""
        objects = list(objects)
        wanted = dict(map(kind_and_version, objects))
        new = {kind: v for kind, v in wanted.items() if kind.group and self._served(kind) != v}
        for kind, version in new.items():
            self._define(kind, version, None)
        if new:
            self._wait_for_definitions()
        self._keys |= {_etcd_key(obj): kind_and_version(obj)[0] for obj in objects}
        self._write({_etcd_key(obj): _as_stored(obj) for obj in objects})

    def delete(self, objects):
        self._delete_keys({_etcd_key(obj) for obj in objects})

    def hold(self, objects):
        """Leaves these objects and no others."""
        objects = list(objects)
        self.put(objects)
        self._delete_keys(self._keys.keys() - {_etcd_key(obj) for obj in objects})

    def grant(self, rules, namespace=None):
        """Gives `limited` these RBAC rules, in one namespace or in all."""
        name = f"limited-{secrets.token_hex(4)}"
        self.call("POST", f"/apis/{RBAC}/v1/clusterroles", {"metadata": {"name": name}, "rules": rules})
        if namespace:
            self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
        self._grants += [self._bind(name, "limited", name, namespace), f"/apis/{RBAC}/v1/clusterroles/{name}"]
        wait_until(lambda: all(rule in self._rules_of_limited(namespace) for rule in rules), "the grant")

    def apply_grants(self, manifests):
        """Creates roles and bindings for `limited`, until `revoke`."""
        for manifest in manifests:
            namespace = manifest["metadata"].get("namespace")
            if namespace:
                self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            scope = f"namespaces/{namespace}/" if namespace else ""
            path = f"/apis/{RBAC}/v1/{scope}{manifest['kind'].lower()}s"
            self.call("POST", path, manifest)
            self._grants.append(f"{path}/{manifest['metadata']['name']}")
        for manifest in manifests:
            for rule in manifest.get("rules", []):
                namespace = manifest["metadata"].get("namespace")
                wait_until(lambda r=rule, n=namespace: r in self._rules_of_limited(n), "the grant")

    def revoke(self):
        """Takes back every grant."""
        namespaces = {path.split("/")[5] for path in self._grants if "/namespaces/" in path}
        while self._grants:
            self.call("DELETE", self._grants.pop())
        for namespace in (None, *namespaces):
            wait_until(lambda n=namespace: not self._rules_of_limited(n), "the grants to end")

    def audit(self):
        """The requests of everybody but `admin` since `clear_audit`: `verb`, `requestURI`, `user`, ..."""
        with (self.folder / "audit.log").open("rb") as log:
            log.seek(self._audit_start)
            return [json.loads(line) for line in log if line.endswith(b"\n")]

    def clear_audit(self):
        self._audit_start = (self.folder / "audit.log").stat().st_size

    def reset(self):
        """Running, with no objects, CRDs or grants, and an empty audit log."""
        self.etcd.start()
        self.start()
        self.revoke()
        self._delete_keys(self._keys.keys())
        self.etcd.delete_folder("/registry/apiextensions.k8s.io/customresourcedefinitions")
        gone, self._versions = self._versions, {}
        groups = {kind.group for kind in gone}
        wait_until(lambda: not groups & self._discovered().keys(), "the CRDs to go")
        self.clear_audit()

    def _delete_keys(self, keys):
        self._write(dict.fromkeys(keys & self._keys.keys()))
        self._keys = {key: kind for key, kind in self._keys.items() if key not in keys}

    def _write(self, values):
        """Returns once the server's caches have seen the changes, however busy the machine is."""
        newest = {self._keys[key]: revision for key, revision in self.etcd.write(values).items()}
        for kind, revision in newest.items() if self.process else ():
            root = f"/apis/{kind.group}/{self._served(kind)}" if kind.group else "/api/v1"
            query = f"resourceVersion={revision}&resourceVersionMatch=NotOlderThan&labelSelector=none"
            self.request("GET", f"{root}/{kind.plural}?{query}")

    def _served(self, kind):
        return self._versions.get(kind, [None])[-1]

    def _define(self, kind, version, labels):
        # A version that was ever stored has to stay listed.
        versions = [*(old for old in self._versions.get(kind, []) if old != version), version]
        self._versions[kind] = versions
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {
                "name": kind.resource,
                "labels": labels or {},
                "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
            },
            "spec": {
                "group": kind.group,
                "scope": "Namespaced" if kind.namespaced else "Cluster",
                "names": {"kind": kind.kind, "plural": kind.plural},
                "versions": [
                    {"name": name, "served": name == version, "storage": name == version, "schema": schema}
                    for name in versions
                ],
            },
        }
        apply = {"Content-Type": "application/apply-patch+yaml"}
        self.call("PATCH", f"{CRDS}/{kind.resource}?fieldManager=tests&force=true", definition, headers=apply)

    def _wait_for_definitions(self):
        wait_until(self._discovery_is_current, "discovery")
        for kind in self._versions:
            # From the cache, so that it has started.
            path = (
                f"/apis/{kind.group}/{self._served(kind)}/{kind.plural}?resourceVersion=0&labelSelector=none"
            )
            wait_until(lambda path=path: self.request("GET", path).status == 200, kind.resource)

    def _discovered(self):
        groups = self.request("GET", "/apis", headers={"Accept": DISCOVERY}).json().get("items", [])
        return {group["metadata"]["name"]: group.get("versions", []) for group in groups}

    def _discovery_is_current(self):
        discovered = self._discovered()
        return all(
            [self._served(kind)]
            == [
                version["version"]
                for version in discovered.get(kind.group, [])
                if any(resource["resource"] == kind.plural for resource in version.get("resources", []))
            ]
            and all(version["freshness"] == "Current" for version in discovered[kind.group])
            for kind in self._versions
        )

    def _bind(self, name, user, role, namespace):
        path = f"/apis/{RBAC}/v1/" + (f"namespaces/{namespace}/" if namespace else "cluster") + "rolebindings"
        binding = {
            "metadata": {"name": name},
            "subjects": [{"kind": "User", "name": user}],
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        }
        self.call("POST", path, binding)
        return f"{path}/{name}"

    def _rules_of_limited(self, namespace):
        """Less what every user may do."""
        review = self.call(
            "POST",
            "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
            {"spec": {"namespace": namespace or "default"}},
            token=self.tokens["limited"],
        )
        return [rule for rule in review["status"]["resourceRules"] if "selfsubject" not in str(rule)]


class Redis(Server):
    def __init__(self):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None)

    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def is_ready(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

    def reset(self):
        self.start()
        self.client.flushall()


class Postgres(Server):
    # A fast shutdown, which ends the sessions and takes the child processes along.
    stop_signal = signal.SIGINT

    def prepare(self):
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        options = ["--username=capiscope", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        subprocess.run(
            [program("initdb"), *options, "data"],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def is_ready(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"capiscope_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database):
        return f"postgres://capiscope@127.0.0.1:{self.port}/{database}"
