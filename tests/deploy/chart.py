"""helm and kubectl, kept away from the user's own configuration."""

import json
import os
import subprocess

import yaml

from tests.support.needs import ROOT, program

DEPLOY = ROOT / "deploy"
SCALED = {"profile": "scaled", "databaseSecret": "database", "brokerSecret": "broker"}
PUBLIC_HOST, PREFIX = "tools.example.com", "/fleet/capiscope"
BEHIND_PROXY = {
    "publicUrl": f"https://{PUBLIC_HOST}{PREFIX}",
    "access": {"mode": "proxy", "groups": {"platform": "everything", "a": [{"namespaces": ["team-a"]}]}},
    "oauth2Proxy": {
        "enabled": True,
        "issuerUrl": "https://id.example.com",
        "clientId": "id",
        "secret": "oidc",
    },
}


class Tools:
    def __init__(self, folder, kubeconfig=os.devnull):
        self._environment = {"HOME": str(folder), "KUBECONFIG": str(kubeconfig)}

    def attempt(self, name, *arguments, stdin=""):
        command = [program(name), *map(str, arguments)]
        return subprocess.run(command, env=self._environment, input=stdin, capture_output=True, text=True)

    def run(self, name, *arguments, stdin=""):
        done = self.attempt(name, *arguments, stdin=stdin)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def render(self, values, namespace="tools"):
        arguments = ("template", "capiscope", DEPLOY, "--namespace", namespace, "--values", "-")
        return list(filter(None, yaml.safe_load_all(self.run("helm", *arguments, stdin=json.dumps(values)))))

    def apply(self, objects, *options):
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        self.run(
            "kubectl", "apply", "--validate=strict", "--warnings-as-errors", *options, "-f-", stdin=listed
        )


def only(objects, kind):
    (found,) = (obj for obj in objects if obj["kind"] == kind)
    return found


def source_list(objects):
    (found,) = (obj["data"]["sources.yaml"] for obj in objects if "sources.yaml" in obj.get("data", {}))
    return found


def pods(objects):
    """The spec of each pod, by component."""
    templates = [obj["spec"]["template"] for obj in objects if obj["kind"] in ("Deployment", "Job")]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["spec"] for pod in templates}
