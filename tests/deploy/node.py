"""Stands in for a container engine: builds what the Dockerfile builds, and runs pods as plain processes.

Mount paths move into a scratch folder and ports to free ones, reached on loopback. Nothing is isolated.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import urllib3

from tests.deploy.chart import DEPLOY, only, pods
from tests.end_to_end.installation import Process
from tests.support.needs import ROOT, program
from tests.support.processes import free_port, wait_until

POD_IP = "10.0.0.7"
POD_IPV6 = "fd00:10::7"


class Image:
    def __init__(self, folder):
        lines = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").splitlines()
        steps = [line.split(" ", 1) for line in lines if line and not line.startswith("#")]
        last = max(index for index, (word, _) in enumerate(steps) if word == "FROM")
        self.root = folder / "opt"
        self._build(steps[:last], folder / "src")
        self.settings = dict(steps[last:])
        self.command = json.loads(self.settings["ENTRYPOINT"]) + json.loads(self.settings["CMD"])
        self.environment = dict(pair.split("=") for pair in self.settings["ENV"].split())

    def _build(self, steps, folder):
        folder.mkdir()
        sent = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
        for name in (name for word, rest in steps if word == "COPY" for name in rest.split()[:-1]):
            assert f"!{name}" in sent
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
        uv, *arguments = shlex.split(dict(steps)["RUN"])
        environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(self.root), "UV_PYTHON": sys.executable}
        done = subprocess.run([program(uv), *arguments], cwd=folder, env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        # As the second stage leaves it behind.
        shutil.rmtree(folder)


class Node:
    def __init__(self, folder, image):
        self.folder, self.image = folder, image
        # The home and working folder. It stands for the read-only root, so it has to stay empty.
        self.read_only = folder / "read-only"
        self.read_only.mkdir()
        self.ports = {8000: free_port(), 4180: free_port()}
        self.secrets = {}
        self.processes = []

    def run(self, objects, component):
        """Starts a pod of a rendered chart, and waits for its probes or, if it is a job, its end."""
        spec, root = pods(objects)[component], self.folder / component
        self.mount(objects, component)
        for container in spec.get("initContainers", ()):
            self._finish(self.start(container, root))
        for container in spec["containers"]:
            process = self.start(container, root)
            if spec.get("restartPolicy") == "Never":
                self._finish(process)
            ports = {port["name"]: port["containerPort"] for port in container.get("ports", ())}
            for probe in (value["httpGet"] for key, value in container.items() if key.endswith("Probe")):
                self._probe(process, ports[probe["port"]], probe["path"])

    def exec(self, objects, component, *command):
        """The output of a command that must succeed, as `kubectl exec` runs it."""
        container = pods(objects)[component]["containers"][0] | {"command": command}
        process = self.start(container, self.folder / component)
        self._finish(process)
        return process.output

    def mount(self, objects, component):
        """Fills a pod's volumes, or brings them up to date."""
        spec, root = pods(objects)[component], self.folder / component
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in (mount for container in spec["containers"] for mount in container["volumeMounts"]):
            volume, folder = volumes[mount["name"]], root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            files = self.secrets.get(volume.get("secret", {}).get("secretName"), {})
            if "configMap" in volume:
                # Beat hands the paths in its source list to the workers.
                reader = self.folder / "worker" if component == "beat" else root
                files = {k: self._moved(v, reader) for k, v in only(objects, "ConfigMap")["data"].items()}
            for name, content in files.items():
                (folder / "..draft").write_text(content)
                (folder / "..draft").replace(folder / name)

    def start(self, container, root):
        own = container["image"].startswith("capiscope:")
        name, *arguments = container.get("command") or (self.image.command if own else ["oauth2-proxy"])
        given = self.image.environment if own else {}
        environment = {key: self._moved(value, root) for key, value in given.items()}
        for variable in container.get("env", ()):
            environment[variable["name"]] = self._value(variable, environment, root)
        environment |= {"PATH": os.defpath, "HOME": str(self.read_only), "TMPDIR": str(root / "tmp")}
        environment["KUBECONFIG"] = os.devnull
        command = [self.image.root / "bin" / name if own else program(name)]
        command += [self._moved(text, root) for text in (*arguments, *container.get("args", ()))]
        log = self.folder / f"{len(self.processes)}-{root.name}-{name}.log"
        self.processes.append(Process(command, environment, self.read_only, log))
        return self.processes[-1]

    def get(self, path, *, port=8000, host=POD_IP, headers=None, address="127.0.0.1"):
        url = f"http://{address}:{self.ports[port]}{path}"
        return urllib3.request(
            "GET", url, headers={"Host": host, **(headers or {})}, retries=False, timeout=60
        )

    def close(self):
        for process in self.processes:
            process.popen.terminate()
        for process in self.processes:
            process.popen.wait()
            # Shown if the test failed.
            print(f"--- {process.popen.args}\n{process.output[-5000:]}")

    def _value(self, variable, environment, root):
        match variable:
            case {"valueFrom": {"secretKeyRef": {"name": name, "key": key}}}:
                return self.secrets[name][key]
            case {"valueFrom": {"fieldRef": {"fieldPath": "status.podIPs"}}}:
                return f"{POD_IP},{POD_IPV6}"
        return re.sub(r"\$\((\w+)\)", lambda name: environment[name[1]], self._moved(variable["value"], root))

    def _moved(self, text, root):
        text = re.sub(r"\b(8000|4180)\b", lambda port: str(self.ports[int(port[0])]), text)
        return re.sub(r"(?<![^\s=])/(etc/capiscope|data|tmp)\b", lambda path: f"{root}{path[0]}", text)

    def _finish(self, process):
        assert process.popen.wait(120) == 0, process.output

    def _probe(self, process, port, path):
        def passes():
            assert process.popen.poll() is None, process.output
            try:
                return self.get(path, port=port).status == 200
            except urllib3.exceptions.HTTPError:
                return False

        wait_until(passes, path)
