"""One simulated cluster before, during and after an upgrade, and a server that never answers."""

import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from collector.sources.demo import story
from tests.support.servers import write_kubeconfig

NAME, OLD, NEW = "web-prod-euw1", story.V36, story.V37


def stages(**changes):
    now = datetime.now(UTC).replace(microsecond=0)
    site = story.site(story.CLOUD, now, now)
    plan = replace(next(plan for plan in site.plans if plan.name == NAME), groups=(("general", 2),))
    plan = replace(plan, **changes)
    times = (now - timedelta(minutes=10), now - timedelta(minutes=7), now)
    classes = [obj for obj in site.shared_objects(now) if obj["kind"] == "ClusterClass"]
    return [[*classes, *site.objects_of([plan], at)] for at in times]


class SilentServer:
    """The kernel accepts its connections, and nothing ever reads them."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.socket.settimeout(120)
        self._callers = []

    def kubeconfig(self, path, user=None):
        cluster = {"server": f"https://127.0.0.1:{self.socket.getsockname()[1]}"}
        return write_kubeconfig(path, cluster, user or {"token": "unused"})

    def wait_for_a_caller(self):
        self._callers.append(self.socket.accept()[0])

    def close(self):
        for each in (self.socket, *self._callers):
            each.close()
